#include "reading/feed.h"

#include <string.h>

#include "tape/summary.h"

enum { DICTIONARY_CHUNK_ROWS = 4096 };

bool wt_feed_add(struct wt_feed *feed, const void *row) {
    const size_t width = feed->table.schema->width;
    if (!WT_RESERVE(&feed->values, (feed->count + 1) * width)) return false;
    memcpy(feed->values.items + feed->count++ * width, row, width * sizeof(uint64_t));
    return true;
}

/* ---- Kinds of record ---- */

static struct wt_error *begin_scan(struct wt_feed *feed) {
    const struct wt_pass *pass = feed->pass;
    const enum wt_kind kind = feed->table.kind;
    feed->scan.kinds = WT_KIND_BIT(kind);
    if (feed->table.schema->role == WT_ROLE_FACT) return NULL;
    feed->scan.from_ns = pass->from_ns;
    feed->scan.to_ns = pass->work_to_ns;
    /* A summary is a row of another table, so it takes the place of no event that still exists. */
    feed->scan.detail = (WT_KIND_BIT(kind) & WT_SUMMARIZED_KINDS) || (pass->in_detail && kind != WT_KIND_SUMMARY);
    return NULL;
}

/* Each segment states the facts again. */
static bool add_fact(struct wt_feed *feed, const uint64_t *row) {
    const size_t width = feed->table.schema->width, seen = wt_intern_count(&feed->seen);
    uint64_t tagged[1 + WT_MAX_WIDTH] = {feed->stream};
    memcpy(tagged + 1, row, width * sizeof *row);
    const uint32_t id = wt_intern_add(&feed->seen, tagged, (1 + width) * sizeof *row);
    return id && (id <= seen || wt_feed_add(feed, row));
}

static struct wt_error *pull_scan(struct wt_feed *feed) {
    struct wt_batch batch;
    struct wt_error *error = wt_tape_next(feed->pass->tape, &feed->scan, &feed->place, &batch);
    if (error) return error;
    feed->done = !batch.count;
    feed->stream = batch.stream;
    const struct wt_schema *schema = feed->table.schema;
    const struct wt_narrowing narrowing = wt_narrowing_of(feed->table.kind);
    for (size_t i = 0; i < batch.count; i++) {
        const uint64_t *row = (const uint64_t *)batch.rows + i * schema->width;
        if (wt_narrowing_keeps(&narrowing, feed->pass, batch.stream, row) &&
            !(schema->role == WT_ROLE_FACT ? add_fact(feed, row) : wt_feed_add(feed, row)))
            return wt_error_no_memory();
    }
    return NULL;
}

static struct wt_error *pull_dictionary(struct wt_feed *feed) {
    const struct wt_intern *entries = &feed->pass->dictionary->tables[feed->table.kind];
    feed->done = feed->position == wt_intern_count(entries);
    while (feed->count < DICTIONARY_CHUNK_ROWS && feed->position < wt_intern_count(entries)) {
        size_t size;
        const void *entry = wt_intern_get(entries, ++feed->position, &size);
        const struct wt_string string = {size};
        if (!wt_feed_add(feed, feed->table.kind == WT_KIND_STRING ? &string : entry)) return wt_error_no_memory();
    }
    return NULL;
}

/* NULL after the last that was chosen. */
static const struct wt_source *next_source(struct wt_feed *feed) {
    while (feed->position < feed->pass->source_count) {
        const struct wt_source *source = feed->pass->ordered[feed->position++];
        feed->stream = source->index;
        if (feed->pass->chosen_streams[source->index]) return source;
    }
    feed->done = true;
    return NULL;
}

/* The stored rows are running totals, and lack what was evicted or damaged. */
static struct wt_error *pull_losses(struct wt_feed *feed) {
    const struct wt_source *source = next_source(feed);
    for (size_t i = 0; source && i < source->stream->losses.count; i++) {
        const struct wt_loss *loss = &source->stream->losses.items[i];
        if (loss->count && !wt_feed_add(feed, loss)) return wt_error_no_memory();
    }
    return NULL;
}

struct wt_table_kind wt_table_of_kind(enum wt_kind kind) {
    const struct wt_schema *schema = wt_schema_of(kind);
    /* All processes share the dictionary, and its entries hold at all times. */
    if (schema->role == WT_ROLE_DICTIONARY)
        return (struct wt_table_kind){schema, kind, .filters = "from to", .pull = pull_dictionary};
    if (kind == WT_KIND_LOSS) return (struct wt_table_kind){schema, kind, .of_processes = true, .pull = pull_losses};
    return (struct wt_table_kind){schema, kind, .of_processes = true, .begin = begin_scan, .pull = pull_scan};
}

/* ---- Processes ---- */

/* The value is a string. */
static uint64_t label_of(const struct wt_pass *pass, const struct wt_stream *stream, const char *key) {
    for (size_t i = stream->labels.count; i-- > 0;)
        if (strcmp(wt_dictionary_string(pass->dictionary, stream->labels.items[i].key), key) == 0)
            return stream->labels.items[i].value;
    return 0;
}

static const struct wt_column process_columns[] = {
    {.name = "rank"},
    {.name = "host", .refers_to = WT_KIND_STRING},
    {.name = "role", .refers_to = WT_KIND_STRING},
    {.name = "run"},
    {.name = "command", .refers_to = WT_KIND_STRING},
    {.name = "start_ns"},
    {.name = "end_ns"},
    {.name = "ending"},
    {.name = "damaged"},
    {.name = "watched"},
    {.name = "lost"},
};

static struct wt_error *pull_process(struct wt_feed *feed) {
    const struct wt_source *source = next_source(feed);
    if (!source) return NULL;
    const struct wt_stream *stream = source->stream;
    const uint64_t lost = wt_losses_in(stream);
    const uint64_t row[WT_COUNT(process_columns)] = {
        source->rank,
        label_of(feed->pass, stream, "host"),
        label_of(feed->pass, stream, "role"),
        stream->run,
        label_of(feed->pass, stream, "command"),
        source->start_ns,
        stream->end.ending ? source->end_ns : WT_ABSENT,
        stream->end.ending ? stream->end.ending : WT_ABSENT,
        stream->damaged,
        wt_source_is_watched(source),
        lost,
    };
    return wt_feed_add(feed, row) ? NULL : wt_error_no_memory();
}

const struct wt_table_kind wt_table_process = {
    &(const struct wt_schema){"process", WT_ROLE_FACT, WT_UNTIMED, process_columns, WT_COUNT(process_columns)},
    .of_processes = true,
    .pull = pull_process,
};

/* ---- Any table ---- */

struct wt_error *wt_feed_begin(struct wt_feed *feed, const struct wt_table_kind *table, struct wt_pass *pass) {
    feed->table = *table;
    feed->pass = pass;
    feed->scan.streams = pass->chosen_streams;
    struct wt_error *error = table->begin ? table->begin(feed) : NULL;
    /* So that the caller can learn of damage before it hands the table to a library that will not ask. */
    return error || !feed->scan.kinds ? error : wt_tape_verify(pass->tape, &feed->scan);
}

static bool copy_gpus(struct wt_feed *feed) {
    struct wt_pass *pass = feed->pass;
    const struct wt_schema *schema = feed->table.schema;
    for (unsigned column = 0; column < schema->width; column++) {
        if (!wt_column_is_device(&schema->columns[column])) continue;
        for (size_t i = 0; i < feed->count; i++)
            wt_pass_gpu(pass, feed->stream, feed->values.items[i * schema->width + column]);
    }
    const struct wt_source *source = &pass->sources[feed->stream];
    feed->gpus.count = 0;
    for (size_t ordinal = 0; ordinal < source->gpus.count; ordinal++) {
        const struct wt_report_device *device = &pass->report->devices.items[source->gpus.items[ordinal]];
        if (!WT_PUSH(&feed->gpus, (struct wt_feed_gpu){device->number, device->properties})) return false;
    }
    return true;
}

struct wt_error *wt_feed_pull(struct wt_feed *feed) {
    struct wt_error *error = NULL;
    for (feed->count = 0; !error && !feed->count && !feed->done;) error = feed->table.pull(feed);
    if (!error && feed->count && feed->table.of_processes && !copy_gpus(feed)) error = wt_error_no_memory();
    return !error && feed->pass->failed ? wt_error_no_memory() : error;
}

void wt_feed_deinit(struct wt_feed *feed) {
    if (feed->state && feed->table.deinit) feed->table.deinit(feed);
    free(feed->state);
    free(feed->values.items);
    free(feed->gpus.items);
    wt_intern_deinit(&feed->seen);
}
