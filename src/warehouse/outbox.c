#include "warehouse/outbox.h"

#include <stdio.h>
#include <stdlib.h>

#define BATCH_BYTES (8 * WT_MIB)
/* ClickHouse makes a part of each insert, and wants few. */
#define SEND_EVERY_NS WT_SECOND
#define COMPLAIN_EVERY_NS (60 * WT_SECOND)
#define LONGEST_REST_NS (300 * WT_SECOND)

/* This thread also makes the rollups, which must be done before segments expire. So that a server that hangs cannot
 * take up its time, a failure is followed by a rest this many times as long. */
enum { REST_FACTOR = 5 };

struct wt_error *wt_outbox_init(struct wt_outbox *outbox, const char *data, const char *address,
                                const atomic_bool *stopping) {
    *outbox = (struct wt_outbox){.open = address, .waiting = true, .data = data, .stopping = stopping};
    if (!address) return wt_shelf_prepare(data, NULL);
    struct wt_clickhouse *clickhouse = &outbox->clickhouse;
    struct wt_error *error = wt_clickhouse_init(clickhouse, address);
    if (error) return error;
    if (clickhouse->servers.count > 1 && !*clickhouse->cluster)
        return wt_error_new(WT_ERROR_USAGE, "ClickHouse's address has several servers but no cluster; add "
                                            "/?cluster=NAME, as `remote_servers` in their configuration has it");
    char destination[sizeof clickhouse->servers.items->url + WT_CLICKHOUSE_NAME_BYTES + 1];
    snprintf(destination, sizeof destination, "%s/%s", clickhouse->servers.items->url, clickhouse->database);
    return wt_shelf_prepare(data, destination);
}

void wt_outbox_deinit(struct wt_outbox *outbox) {
    wt_clickhouse_deinit(&outbox->clickhouse);
    free(outbox->lines.items);
    free(outbox->batch.items);
}

static struct wt_error *flush(struct wt_outbox *outbox) {
    struct wt_error *error = outbox->batch.count ? wt_clickhouse_insert(&outbox->clickhouse, &outbox->lines) : NULL;
    for (size_t i = 0; !error && i < outbox->batch.count; i++)
        wt_shelf_mark_sent(outbox->data, &outbox->batch.items[i]);
    return error;
}

static void begin_batch(struct wt_outbox *outbox) {
    outbox->batch.count = outbox->day_count = 0;
    wt_bytes_clear(&outbox->lines);
}

static void count_day(struct wt_outbox *outbox, uint64_t day) {
    for (size_t i = 0; i < outbox->day_count; i++)
        if (outbox->days[i] == day) return;
    outbox->days[outbox->day_count++] = day;
}

/* One that is gone has expired, or a crash came before it was stored. One that is damaged must not hold up the rest. */
static struct wt_error *take(void *context, const struct wt_shelved *which) {
    struct wt_outbox *outbox = context;
    if (*outbox->stopping) return NULL;
    struct wt_error *error = wt_shelf_read(outbox->data, which, &outbox->lines);
    if (error && (error->code == WT_ERROR_NOT_FOUND || error->code == WT_ERROR_FORMAT)) {
        if (error->code == WT_ERROR_FORMAT) fprintf(stderr, "warptape: %s\n", error->message);
        wt_shelf_mark_sent(outbox->data, which);
        wt_error_free(error);
        return NULL;
    }
    if (error) return error;
    if (!WT_PUSH(&outbox->batch, *which)) return wt_error_no_memory();
    count_day(outbox, which->period_ns / WT_DAY_NS);
    if (outbox->lines.count < BATCH_BYTES && outbox->day_count < WT_COUNT(outbox->days)) return NULL;
    error = flush(outbox);
    begin_batch(outbox);
    return error;
}

/* Tables that are missing were dropped, or their server was replaced: they get all that the shelf has. */
static struct wt_error *prepare_tables(struct wt_outbox *outbox) {
    bool fresh = false;
    struct wt_error *error = wt_clickhouse_check_tables(&outbox->clickhouse, &fresh);
    if (!error && fresh) error = wt_shelf_mark_all_unsent(outbox->data);
    outbox->waiting |= fresh;
    return error ? error : wt_clickhouse_create_tables(&outbox->clickhouse);
}

static struct wt_error *send_unsent(struct wt_outbox *outbox) {
    begin_batch(outbox);
    struct wt_error *error = wt_shelf_each_unsent(outbox->data, take, outbox);
    return error ? error : flush(outbox);
}

/* A server may refuse for good to drop a day: one of over 50 GB, or any for a user who may only insert. */
static struct wt_error *catch_up(struct wt_outbox *outbox, uint64_t first_ns) {
    struct wt_error *error = outbox->has_tables ? NULL : prepare_tables(outbox);
    if (error) return error;
    struct wt_error *kept = first_ns == outbox->first_ns ? NULL : wt_clickhouse_expire(&outbox->clickhouse, first_ns);
    if (kept && !outbox->clickhouse.reply.status) return kept;
    error = send_unsent(outbox);
    if (kept && !error)
        fprintf(stderr, "warptape: %s; old days stay there, and it will be tried again tomorrow\n", kept->message);
    if (!kept || !error) outbox->first_ns = first_ns;
    wt_error_free(kept);
    return error;
}

void wt_outbox_serve(struct wt_outbox *outbox, uint64_t first_ns) {
    if (!outbox->open || *outbox->stopping || wt_monotonic_ns() < outbox->next_ns) return;
    if (!outbox->waiting && first_ns == outbox->first_ns) return;
    const uint64_t start_ns = wt_monotonic_ns();
    struct wt_error *error = catch_up(outbox, first_ns);
    const uint64_t now_ns = wt_monotonic_ns(), rest_ns = wt_min((now_ns - start_ns) * REST_FACTOR, LONGEST_REST_NS);
    if (error && (!outbox->failures || now_ns >= outbox->complain_ns)) {
        fprintf(stderr, "warptape: %s; rollups wait on disk, and it will be tried again\n", error->message);
        outbox->complain_ns = now_ns + COMPLAIN_EVERY_NS;
    }
    if (!error && outbox->failures) fputs("warptape: ClickHouse has caught up\n", stderr);
    outbox->failures = error ? outbox->failures + 1 : 0;
    outbox->waiting = error;
    outbox->has_tables = !error;
    const uint64_t least_ns = wt_max(rest_ns, outbox->clickhouse.reply.retry_after_ns);
    outbox->next_ns = now_ns + (error ? wt_backoff_ns(outbox->failures, least_ns) : SEND_EVERY_NS);
    wt_error_free(error);
}
