#include "analysis/ranks_ledger.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/pass.h"

/* A scan goes by time, so the rows of one call are close together, and old signatures can be forgotten. Channels grow
 * with the square of the ranks, and a rank that holds up an all-to-all shows in any sample of them. */
enum { MAX_SIGNATURES = 1 << 17, MAX_CHANNELS = 1 << 17 };

static const struct wt_reach unseen = {.at_most = WT_ABSENT, .listed_at_most = WT_ABSENT};

static uint64_t mix(uint64_t hash, uint64_t value) { return wt_hash_integer(wt_hash_integer(hash) + value); }

static bool is_function(const struct wt_ledger *ledger, const struct wt_collective *row, const char *name) {
    return strcmp(wt_dictionary_string(wt_tape_dictionary(ledger->tape), row->function), name) == 0;
}

static bool is_placed(const struct wt_collective *row) {
    return row->communicator != WT_ABSENT && row->ranks <= INT32_MAX && row->rank < row->ranks;
}

bool wt_ledger_name(const struct wt_ledger *ledger, const struct wt_collective *row, struct wt_call_name *name) {
    if (!is_placed(row) || row->sequence == WT_ABSENT || row->captured == 1) return false;
    *name = (struct wt_call_name){row->communicator, WT_ABSENT, WT_ABSENT, row->sequence};
    if (row->peer == WT_ABSENT) return true;
    const bool sends = is_function(ledger, row, "ncclSend");
    name->from = sends ? row->rank : row->peer;
    name->to = sends ? row->peer : row->rank;
    return row->peer < row->ranks;
}

uint64_t wt_ledger_signature(const struct wt_ledger *ledger, const struct wt_collective *row) {
    if (row->peer != WT_ABSENT) return mix(0, row->bytes) >> 1;
    /* Members may create a communicator through different functions. */
    if (!row->sequence) return row->ranks;
    const bool broadcasts = is_function(ledger, row, "ncclBroadcast") || is_function(ledger, row, "ncclBcast");
    return mix(mix(broadcasts ? 0 : row->function, row->bytes), row->root) >> 1;
}

/* ---- The scan ---- */

static struct wt_member *enrol(struct wt_ledger *ledger, size_t stream, const struct wt_collective *row) {
    const uint64_t key = mix(row->communicator, row->rank), place = wt_map_get(&ledger->member_places, key);
    if (place != WT_ABSENT) return &ledger->members.items[place];
    uint64_t group = wt_map_get(&ledger->group_places, row->communicator);
    if (group == WT_ABSENT) {
        group = ledger->groups.count;
        if (!WT_PUSH(&ledger->groups, (struct wt_group){.communicator = row->communicator, .ranks = row->ranks}) ||
            !wt_map_put(&ledger->group_places, row->communicator, group))
            return NULL;
    }
    const struct wt_member member = {row->communicator, row->rank, group, stream, .reach = unseen};
    if (!wt_map_put(&ledger->member_places, key, ledger->members.count) || !WT_PUSH(&ledger->members, member))
        return NULL;
    return &ledger->members.items[ledger->members.count - 1];
}

/* Leaves `reach` NULL once there are too many channels. False when out of memory. */
static bool find_half(struct wt_ledger *ledger, size_t group, const struct wt_call_name *name, bool sends,
                      struct wt_reach **reach) {
    const uint64_t key = mix(mix(name->communicator, name->from), name->to);
    uint64_t place = wt_map_get(&ledger->channel_places, key);
    *reach = NULL;
    if (place == WT_ABSENT) {
        if ((place = ledger->channels.count) == MAX_CHANNELS) return true;
        struct wt_channel channel = {group, name->from, name->to, unseen, unseen};
        channel.sends.next = channel.receives.next = 1;
        if (!WT_PUSH(&ledger->channels, channel) || !wt_map_put(&ledger->channel_places, key, place)) return false;
    }
    *reach = sends ? &ledger->channels.items[place].sends : &ledger->channels.items[place].receives;
    return true;
}

static void advance(struct wt_reach *reach, const struct wt_collective *row, bool listed, uint64_t until_ns) {
    if (listed && row->time_ns >= until_ns) reach->listed_at_most = wt_min(reach->listed_at_most, row->sequence + 1);
    if (!listed && row->time_ns > until_ns) reach->at_most = wt_min(reach->at_most, row->sequence);
    if (row->time_ns > until_ns || row->sequence + 1 < reach->next) return;
    if (row->sequence + 1 > reach->next) reach->called_ns = 0;
    if (!listed) reach->called_ns = row->time_ns;
    reach->next = row->sequence + 1;
    reach->seen_ns = wt_max(reach->seen_ns, row->time_ns);
}

static bool compare_signature(struct wt_ledger *ledger, struct wt_group *group, const struct wt_call_name *name,
                              const struct wt_collective *row) {
    const uint64_t key = mix(mix(mix(name->communicator, name->from), name->to), name->sequence);
    const uint64_t signature = wt_ledger_signature(ledger, row);
    uint64_t first = wt_map_get(&ledger->signatures[0], key);
    if (first == WT_ABSENT) first = wt_map_get(&ledger->signatures[1], key);
    if (first == WT_ABSENT) {
        if (ledger->signatures[0].count == MAX_SIGNATURES) {
            wt_map_deinit(&ledger->signatures[1]);
            ledger->signatures[1] = ledger->signatures[0];
            ledger->signatures[0] = (struct wt_map){0};
        }
        return wt_map_put(&ledger->signatures[0], key, signature);
    }
    if (first == signature) return true;
    struct wt_clash *clash = row->peer == WT_ABSENT ? &group->collective : &group->transfer;
    const bool same_series = clash->call.from == name->from && clash->call.to == name->to;
    if (!clash->time_ns || (same_series ? name->sequence < clash->call.sequence : row->time_ns < clash->time_ns))
        *clash = (struct wt_clash){*name, row->time_ns};
    return true;
}

/* A communicator row has its incident's time, so it counts only where the call's own row is gone. */
static bool is_later(const struct wt_collective *row, bool listed, const struct wt_collective *last) {
    if (!last->time_ns) return true;
    if (row->peer == WT_ABSENT && last->peer == WT_ABSENT) return row->sequence + !listed > last->sequence;
    return !listed && row->time_ns >= last->time_ns;
}

/* False when out of memory. */
static bool take_row(struct wt_ledger *ledger, size_t stream, const struct wt_collective *row, bool listed) {
    struct wt_witness *witness = &ledger->witnesses[stream];
    witness->nameless |= row->communicator == WT_ABSENT;
    if (!is_placed(row)) return true;
    struct wt_member *member = enrol(ledger, stream, row);
    if (!member) return false;
    struct wt_group *group = &ledger->groups.items[member->group];
    group->ambiguous |= member->stream != stream;
    const bool in_time = row->time_ns <= ledger->until_ns;
    member->captures |= in_time && row->captured == 1;
    if (in_time && !listed &&
        (is_function(ledger, row, "ncclCommDestroy") || is_function(ledger, row, "ncclCommAbort")))
        member->closed_ns = row->time_ns;

    struct wt_call_name name;
    if (!wt_ledger_name(ledger, row, &name)) return true;
    struct wt_reach *reach = &member->reach;
    if (row->peer != WT_ABSENT &&
        !find_half(ledger, member->group, &name, is_function(ledger, row, "ncclSend"), &reach))
        return false;
    if (reach) advance(reach, row, listed, ledger->until_ns);
    if (!in_time) return true;
    if (!listed) witness->called_ns = wt_max(witness->called_ns, row->time_ns);
    if (is_later(row, listed, &member->last)) member->last = *row;
    return !reach || compare_signature(ledger, group, &name, row);
}

static struct wt_error *visit(void *context, const struct wt_batch *batch) {
    struct wt_ledger *ledger = context;
    struct wt_witness *witness = &ledger->witnesses[batch->stream];
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->kind == WT_KIND_INCIDENT) {
            const struct wt_incident *incident = (const struct wt_incident *)batch->rows + i;
            if (incident->cause != WT_CAUSE_OUT_OF_MEMORY && incident->cause != WT_CAUSE_STALL_ENDED)
                witness->listed_ns = wt_max(witness->listed_ns, incident->time_ns);
        } else if (!take_row(ledger, batch->stream, (const struct wt_collective *)batch->rows + i,
                             batch->kind == WT_KIND_COMMUNICATOR)) {
            return wt_error_no_memory();
        }
    }
    return NULL;
}

/* After the scan, which adds the damage that it meets. */
static void read_facts(struct wt_ledger *ledger, size_t index) {
    static const char *const reasons[] = {"ring_full", "damaged"};
    const struct wt_dictionary *dictionary = wt_tape_dictionary(ledger->tape);
    const struct wt_stream *stream = wt_tape_stream(ledger->tape, index);
    struct wt_witness *witness = &ledger->witnesses[index];
    for (size_t i = 0; i < stream->losses.count; i++)
        for (size_t j = 0; j < WT_COUNT(reasons); j++)
            witness->lossy |= stream->losses.items[i].count &&
                              strcmp(wt_dictionary_string(dictionary, stream->losses.items[i].reason), reasons[j]) == 0;
    for (size_t i = 0; i < stream->tracing.count && stream->tracing.items[i].time_ns <= ledger->until_ns; i++) {
        const struct wt_tracing *row = &stream->tracing.items[i];
        if (wt_reason_stops_storing(wt_dictionary_string(dictionary, row->reason)))
            witness->paused_until_ns = UINT64_MAX;
        else
            witness->paused_until_ns = wt_min(witness->paused_until_ns, row->time_ns);
    }
}

static int compare_members(const void *left, const void *right) {
    const struct wt_member *a = left, *b = right;
    if (a->group != b->group) return a->group < b->group ? -1 : 1;
    return a->rank < b->rank ? -1 : a->rank > b->rank;
}

static void sort_members(struct wt_ledger *ledger) {
    if (!ledger->members.count) return;
    qsort(ledger->members.items, ledger->members.count, sizeof *ledger->members.items, compare_members);
    for (size_t i = 0; i < ledger->members.count; i++) {
        const struct wt_member *member = &ledger->members.items[i];
        struct wt_group *group = &ledger->groups.items[member->group];
        if (!group->count++) group->first = i;
        wt_map_put(&ledger->member_places, mix(member->communicator, member->rank), i);
    }
}

struct wt_error *wt_ledger_init(struct wt_ledger *ledger, struct wt_tape *tape, const bool *streams,
                                uint64_t until_ns) {
    *ledger = (struct wt_ledger){.tape = tape, .streams = streams, .until_ns = until_ns};
    if (!(ledger->witnesses = calloc(wt_tape_stream_count(tape), sizeof *ledger->witnesses)))
        return wt_error_no_memory();
    const struct wt_scan scan = {
        .kinds = WT_KIND_BIT(WT_KIND_COLLECTIVE) | WT_KIND_BIT(WT_KIND_COMMUNICATOR) | WT_KIND_BIT(WT_KIND_INCIDENT),
        .streams = streams,
        .visit = visit,
        .context = ledger,
        .detail = true,
    };
    struct wt_error *error = wt_tape_scan(tape, &scan);
    if (error) return error;
    for (size_t i = 0; i < wt_tape_stream_count(tape); i++) read_facts(ledger, i);
    sort_members(ledger);
    return NULL;
}

void wt_ledger_deinit(struct wt_ledger *ledger) {
    free(ledger->witnesses);
    free(ledger->groups.items);
    free(ledger->members.items);
    free(ledger->channels.items);
    wt_map_deinit(&ledger->group_places);
    wt_map_deinit(&ledger->member_places);
    wt_map_deinit(&ledger->channel_places);
    wt_map_deinit(&ledger->signatures[0]);
    wt_map_deinit(&ledger->signatures[1]);
}

/* ---- What it proves ---- */

const struct wt_member *wt_ledger_member(const struct wt_ledger *ledger, uint64_t communicator, uint64_t rank) {
    const uint64_t place = wt_map_get(&ledger->member_places, mix(communicator, rank));
    return place == WT_ABSENT ? NULL : &ledger->members.items[place];
}

uint64_t wt_ledger_first_unmade(const struct wt_ledger *ledger, size_t stream, const struct wt_reach *reach) {
    const struct wt_witness *witness = &ledger->witnesses[stream];
    uint64_t first = reach->at_most;
    /* The writer makes communicator rows from the calls that reach it, so they make up for aging alone. */
    if (!witness->lossy && witness->paused_until_ns <= reach->called_ns)
        first = wt_tape_stream(ledger->tape, stream)->unbroken_ns <= reach->seen_ns
                    ? reach->next
                    : wt_min(first, reach->listed_at_most);
    return wt_max(first, reach->next);
}

bool wt_ledger_may_hide(const struct wt_ledger *ledger, size_t stream) {
    const struct wt_witness *witness = &ledger->witnesses[stream];
    const uint64_t unbroken_ns = wt_tape_stream(ledger->tape, stream)->unbroken_ns;
    return witness->lossy || witness->paused_until_ns || witness->listed_ns < wt_min(unbroken_ns, ledger->until_ns);
}
