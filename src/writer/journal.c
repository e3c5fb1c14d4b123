#include "writer/journal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tape/layout.h"

#define MAX_DICTIONARY_BYTES (4 * WT_MIB)
#define MAX_FACT_BYTES (64 * WT_KIB)
#define FIRST_REPORT_PAUSE_NS (10 * WT_SECOND)
/* A watched job has little memory to spare. */
#define MAX_WATCHED_DICTIONARY_BYTES (256 * WT_KIB)
enum { MAX_WATCHED_EVENTS = 1 << 11 };
enum { MAX_GATHERED_EVENTS = 1 << 15, BYTES_PER_EVENT = 16 /* at worst, roughly */ };

enum { OUT_OF_MEMORY = WT_LOSS_REASON_COUNT };

static const char starved_note[] =
    "the writer ran out of memory; records that it dropped are counted, and what was then open, in flight or captured "
    "in graphs has lost its scopes";

static const char *const loss_names[OUT_OF_MEMORY + 1] = {
    [WT_LOSS_RING_FULL] = "ring_full",
    [WT_LOSS_CUPTI_DROPPED] = "cupti_dropped",
    [WT_LOSS_NO_TIMESTAMP] = "no_timestamp",
    [WT_LOSS_UNFINISHED] = "unfinished",
    [WT_LOSS_TOO_DEEP] = "too_deep",
    [WT_LOSS_DISK_FULL] = "disk_full",
    [WT_LOSS_WRITER_RESTART] = "writer_restart",
    [WT_LOSS_MEASURED] = "measured",
    [OUT_OF_MEMORY] = "out_of_memory",
};

void wt_journal_init(struct wt_journal *journal, const struct wt_destination *destination,
                     const struct wt_stream_progress *progress) {
    *journal = (struct wt_journal){.segment_started_ns = wt_monotonic_ns(), .committed_ns = wt_wall_ns()};
    wt_store_init(&journal->store, destination, progress);
    wt_retention_enforce(&journal->retention, destination);
    wt_journal_forgive(journal);
}

void wt_journal_deinit(struct wt_journal *journal) {
    wt_store_deinit(&journal->store);
    wt_builder_deinit(&journal->builder);
    wt_dictionary_deinit(&journal->fact_dictionary);
    free(journal->facts.items);
}

static bool is_watched(const struct wt_journal *journal) { return journal->store.destination.history_bytes; }

static uint64_t segment_bytes(const struct wt_journal *journal) {
    return wt_retention_raw_bytes(&journal->retention, &journal->store.destination);
}

static void copy_row(void *copy, struct wt_dictionary *to, enum wt_kind kind, const void *row,
                     const struct wt_dictionary *from) {
    memcpy(copy, row, wt_schema_of(kind)->width * sizeof(uint64_t));
    wt_dictionary_import_row(to, from, kind, copy);
}

static void state(struct wt_journal *journal, enum wt_kind kind, const void *row, const struct wt_dictionary *from) {
    uint64_t copy[WT_MAX_WIDTH];
    copy_row(copy, &journal->builder.dictionary, kind, row, from);
    wt_builder_add(&journal->builder, kind, copy);
}

void wt_journal_add_fact(struct wt_journal *journal, enum wt_kind kind, const void *row,
                         const struct wt_dictionary *from) {
    if (kind == WT_KIND_END) {
        journal->end = *(const struct wt_end *)row;
        return;
    }
    /* These two kinds have no bound in number. Only the last change of tracing, and the first threads, are repeated. */
    const bool repeated = kind != WT_KIND_TRACING && (kind != WT_KIND_THREAD || journal->facts.count < MAX_FACT_BYTES);
    if (kind == WT_KIND_TRACING) copy_row(&journal->tracing, &journal->fact_dictionary, kind, row, from);
    if (!repeated) {
        state(journal, kind, row, from);
        return;
    }
    uint64_t tagged[1 + WT_MAX_WIDTH] = {kind};
    copy_row(tagged + 1, &journal->fact_dictionary, kind, row, from);
    if (!journal->fact_dictionary.failed)
        wt_bytes_append(&journal->facts, tagged, (1 + wt_schema_of(kind)->width) * sizeof *tagged);
    journal->fact_dictionary.failed = journal->facts.failed = false;
}

void wt_journal_label(struct wt_journal *journal, const char *key, const char *value) {
    struct wt_dictionary *dictionary = &journal->fact_dictionary;
    const struct wt_label label = {wt_dictionary_add_string(dictionary, key),
                                   wt_dictionary_add_string(dictionary, value)};
    wt_journal_add_fact(journal, WT_KIND_LABEL, &label, dictionary);
}

const char *wt_journal_find_label(const struct wt_journal *journal, const char *key) {
    const struct wt_dictionary *dictionary = &journal->fact_dictionary;
    const char *value = "";
    for (size_t at = 0; at < journal->facts.count;) {
        const uint64_t *tagged = (const uint64_t *)(journal->facts.items + at);
        const struct wt_label *label = (const struct wt_label *)(tagged + 1);
        if (*tagged == WT_KIND_LABEL && strcmp(wt_dictionary_string(dictionary, label->key), key) == 0)
            value = wt_dictionary_string(dictionary, label->value);
        at += (1 + wt_schema_of(*tagged)->width) * sizeof *tagged;
    }
    return value;
}

void wt_journal_note(struct wt_journal *journal, const char *topic, const char *format, ...) {
    char message[WT_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    struct wt_dictionary *dictionary = &journal->fact_dictionary;
    const struct wt_note note = {wt_wall_ns(), wt_dictionary_add_string(dictionary, topic),
                                 wt_dictionary_add_string(dictionary, message)};
    wt_journal_add_fact(journal, WT_KIND_NOTE, &note, dictionary);
    journal->tell_user(journal->context, message);
}

static void state_tracing(struct wt_journal *journal, uint64_t time_ns, bool on) {
    const struct wt_tracing row = {time_ns, on,
                                   wt_dictionary_add_string(&journal->builder.dictionary, journal->failing_for)};
    const struct wt_tracing resumed = {time_ns, journal->tracing.on, journal->tracing.reason};
    /* A watched job logs with tracing off too, and its reason says so. */
    if (is_watched(journal) && on)
        state(journal, WT_KIND_TRACING, &resumed, &journal->fact_dictionary);
    else if (is_watched(journal) || journal->tracing.on)
        wt_builder_add(&journal->builder, WT_KIND_TRACING, &row);
}

static uint64_t lost_for(const struct wt_journal *journal, int reason) {
    const uint64_t *job = journal->recorder_losses, *own = journal->store.progress.losses;
    if (reason == OUT_OF_MEMORY) return job[WT_LOSS_JOB_OUT_OF_MEMORY] + own[WT_LOSS_WRITER_OUT_OF_MEMORY];
    return (reason == WT_LOSS_JOB_OUT_OF_MEMORY ? 0 : job[reason]) +
           (reason == WT_LOSS_WRITER_OUT_OF_MEMORY ? 0 : own[reason]);
}

static void state_facts(struct wt_journal *journal) {
    struct wt_dictionary *dictionary = &journal->builder.dictionary;
    const bool anew = !journal->facts_stated || journal->failing_since_ns;
    if (anew && journal->tracing.time_ns) state(journal, WT_KIND_TRACING, &journal->tracing, &journal->fact_dictionary);
    /* Not among the facts, which would take memory. */
    if (anew && journal->starved_ns)
        wt_builder_add(&journal->builder, WT_KIND_NOTE,
                       &(struct wt_note){journal->starved_ns, wt_dictionary_add_string(dictionary, "memory"),
                                         wt_dictionary_add_string(dictionary, starved_note)});
    while (journal->facts_stated < journal->facts.count) {
        const uint64_t *tagged = (const uint64_t *)(journal->facts.items + journal->facts_stated);
        state(journal, tagged[0], tagged + 1, &journal->fact_dictionary);
        journal->facts_stated += (1 + wt_schema_of(tagged[0])->width) * sizeof *tagged;
    }
    for (int reason = 0; reason <= OUT_OF_MEMORY; reason++) {
        const uint64_t count = lost_for(journal, reason);
        if (count == journal->stated_losses[reason]) continue;
        const struct wt_loss loss = {wt_dictionary_add_string(dictionary, loss_names[reason]), count};
        wt_builder_add(&journal->builder, WT_KIND_LOSS, &loss);
        journal->stated_losses[reason] = count;
    }
}

static void forget_stated(struct wt_journal *journal, size_t facts_stored) {
    journal->facts_stated = facts_stored;
    memset(journal->stated_losses, 0, sizeof journal->stated_losses);
}

static struct wt_error *store_rows(struct wt_journal *journal, bool essential, bool last) {
    struct wt_stream_progress *progress = &journal->store.progress;
    const size_t facts_stored = journal->facts_stated;
    state_facts(journal);
    if (journal->end.ending) wt_builder_add(&journal->builder, WT_KIND_END, &journal->end);
    const struct wt_mirror *mirror = essential ? NULL : journal->mirror;
    const char *message = mirror ? mirror->take(mirror->context, &journal->builder, last) : NULL;
    if (message) {
        wt_journal_note(journal, "logs", "%s", message);
        state_facts(journal);
    }
    if (journal->failing_since_ns) state_tracing(journal, journal->failing_since_ns, false);
    if (journal->failing_since_ns && !essential) state_tracing(journal, journal->committed_ns, true);
    struct wt_bytes bytes = {0};
    wt_store_begin_append(&journal->store, &bytes);
    wt_builder_encode(&journal->builder, &bytes);
    journal->lacked_memory = bytes.failed || journal->builder.dictionary.failed;
    struct wt_error *error = journal->lacked_memory ? wt_error_no_memory()
                             : bytes.count ? wt_store_append(&journal->store, bytes.items, bytes.count, essential)
                                           : NULL;
    free(bytes.items);
    if (error) {
        wt_journal_count_loss(journal, journal->lacked_memory ? WT_LOSS_WRITER_OUT_OF_MEMORY : WT_LOSS_DISK_FULL,
                              journal->builder.events);
        forget_stated(journal, facts_stored);
    } else {
        progress->events += journal->builder.events;
        wt_builder_stored(&journal->builder);
    }
    wt_builder_clear(&journal->builder);
    return error;
}

static void carry_over(struct wt_journal *journal, struct wt_dictionary *old) {
    if (journal->carry_over) journal->carry_over(journal->holder, old);
    wt_dictionary_deinit(old);
    journal->carried_bytes = wt_dictionary_bytes(&journal->builder.dictionary);
}

static bool dictionary_is_large(const struct wt_journal *journal) {
    /* The next segment would repeat the facts. */
    return wt_dictionary_bytes(&journal->builder.dictionary) >
           journal->carried_bytes * 2 + wt_dictionary_bytes(&journal->fact_dictionary) +
               (is_watched(journal) ? MAX_WATCHED_DICTIONARY_BYTES : MAX_DICTIONARY_BYTES);
}

/* Gets the note and the counts onto the tape, ever more seldom while the failure lasts. */
static void report_failure(struct wt_journal *journal, bool last) {
    const bool due = last || wt_monotonic_ns() >= journal->next_report_ns;
    if (!due && !dictionary_is_large(journal)) return;
    /* The names of the lost rows must not go along: only a little room is set aside. */
    struct wt_dictionary old;
    wt_builder_restart(&journal->builder, false, &old);
    if (due) {
        const uint64_t lasted_ns = journal->committed_ns - wt_min(journal->committed_ns, journal->failing_since_ns);
        journal->next_report_ns = wt_monotonic_ns() + wt_max(FIRST_REPORT_PAUSE_NS, lasted_ns);
        wt_error_free(store_rows(journal, true, last));
    }
    carry_over(journal, &old);
}

/* The rows since the last commit are lost. */
static void begin_failing(struct wt_journal *journal, bool for_memory) {
    if (!journal->failing_since_ns) journal->failing_since_ns = journal->committed_ns;
    journal->failing_for = loss_names[for_memory ? OUT_OF_MEMORY : WT_LOSS_DISK_FULL];
    journal->committed_ns = wt_wall_ns();
    if (!for_memory || journal->starved_ns) return;
    journal->starved_ns = journal->committed_ns;
    journal->tell_user(journal->context, starved_note);
}

static void start_afresh(struct wt_journal *journal) {
    wt_journal_count_loss(journal, WT_LOSS_WRITER_OUT_OF_MEMORY, journal->builder.events);
    wt_builder_release(&journal->builder);
    begin_failing(journal, true);
    journal->fact_dictionary.failed = false;
    journal->builder.dictionary.failed = true;
    wt_journal_next_segment(journal);
}

void wt_journal_commit(struct wt_journal *journal, bool last) {
    if (wt_journal_is_starved(journal)) start_afresh(journal);
    const bool opens_segment = !journal->store.progress.segment_bytes;
    struct wt_error *error = store_rows(journal, false, last);
    /* Now that the segment before is no longer the newest. */
    if (opens_segment || last) wt_retention_enforce(&journal->retention, &journal->store.destination);
    wt_journal_forgive(journal);
    if (!error) {
        journal->failing_since_ns = journal->next_report_ns = 0;
        journal->committed_ns = wt_wall_ns();
        return;
    }
    begin_failing(journal, journal->lacked_memory);
    if (!journal->lacked_memory && !journal->disk_noted) {
        journal->disk_noted = true;
        wt_journal_note(journal, "disk", "records are not being stored, only counted: %s", error->message);
    }
    wt_error_free(error);
    report_failure(journal, last);
}

bool wt_journal_is_loaded(const struct wt_journal *journal) {
    return journal->builder.events >= wt_min(is_watched(journal) ? MAX_WATCHED_EVENTS : MAX_GATHERED_EVENTS,
                                             segment_bytes(journal) / BYTES_PER_EVENT);
}

bool wt_journal_segment_is_due(const struct wt_journal *journal) {
    if (wt_store_is_unfit(&journal->store)) return true;
    /* On a full disk, stay where room is set aside. */
    return !journal->failing_since_ns &&
           (dictionary_is_large(journal) || journal->store.progress.segment_bytes >= segment_bytes(journal) ||
            wt_retention_is_old(&journal->store.destination, journal->segment_started_ns));
}

void wt_journal_next_segment(struct wt_journal *journal) {
    struct wt_dictionary old;
    wt_store_next_segment(&journal->store);
    wt_builder_restart(&journal->builder, true, &old);
    carry_over(journal, &old);
    forget_stated(journal, 0);
    journal->segment_started_ns = wt_monotonic_ns();
}
