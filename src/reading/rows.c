#include <string.h>

#include "analysis/origins.h"
#include "reading/fields.h"

/* With more than this, the texts that are still needed are made anew. */
#define MAX_TEXT_BYTES (32 * WT_MIB)

struct origin {
    bool known;
    struct wt_origin_parts parts;
};

struct wt_rows {
    struct wt_reader *reader;
    const struct wt_dictionary *dictionary;
    struct wt_feed feed;
    size_t next;    /* in the feed's chunk */
    uint64_t given; /* rows, with the current one */
    bool failed;
    struct wt_fields fields;
    struct wt_datum row[WT_MAX_FIELDS];

    struct wt_texts texts;
    WT_ARRAY(struct origin) origins; /* by frame */
    uint64_t occupancy[WT_OCCUPANCY_PARTS], occupancy_row;
};

static uint64_t part_of(const void *entry, unsigned part) {
    uint64_t value = WT_ABSENT;
    if (entry) memcpy(&value, (const char *)entry + part * sizeof value, sizeof value);
    return value;
}

static const struct wt_feed_gpu *gpu_of(const struct wt_rows *rows, uint64_t ordinal) {
    return ordinal < rows->feed.gpus.count ? &rows->feed.gpus.items[ordinal] : NULL;
}

static const struct wt_origin_parts *origin_of(struct wt_rows *rows, uint64_t frame) {
    if (!WT_COVER(&rows->origins, frame)) {
        rows->failed = true;
        return NULL;
    }
    struct origin *origin = &rows->origins.items[frame];
    if (!origin->known) *origin = (struct origin){true, wt_origin_resolve(rows->dictionary, frame)};
    return &origin->parts;
}

static const uint64_t *occupancy_of(struct wt_rows *rows, const struct wt_kernel *kernel) {
    if (rows->occupancy_row == rows->given) return rows->occupancy;
    rows->occupancy_row = rows->given;
    const struct wt_shape *shape = wt_dictionary_shape(rows->dictionary, kernel->shape);
    const struct wt_feed_gpu *gpu = gpu_of(rows, kernel->work.device);
    const struct wt_occupancy occupancy =
        shape && gpu ? wt_occupancy_of(shape, &gpu->properties) : (struct wt_occupancy){0};
    if (!occupancy.known) return memset(rows->occupancy, 0xff, sizeof rows->occupancy);
    memcpy(&rows->occupancy[WT_OCCUPANCY_SHARE], &occupancy.share, sizeof occupancy.share);
    memcpy(&rows->occupancy[WT_OCCUPANCY_WAVES], &occupancy.waves, sizeof occupancy.waves);
    rows->occupancy[WT_OCCUPANCY_LIMITER] = occupancy.limiter;
    rows->occupancy[WT_OCCUPANCY_BLOCKS] = occupancy.blocks_per_sm;
    return rows->occupancy;
}

static uint64_t depth_of(const struct wt_dictionary *dictionary, uint64_t scope) {
    uint64_t depth = 0;
    for (const struct wt_scope *node; (node = wt_dictionary_scope(dictionary, scope)); scope = node->parent) depth++;
    return depth ? depth - 1 : WT_ABSENT;
}

static uint64_t take(struct wt_rows *rows, const struct wt_field *field, const uint64_t *row) {
    const uint64_t value = row[field->column];
    switch (field->source) {
    case WT_FROM_ROW: return value;
    case WT_FROM_DEVICE: return gpu_of(rows, value) ? gpu_of(rows, value)->number : WT_ABSENT;
    case WT_FROM_ID: return rows->given;
    case WT_FROM_PID: return rows->feed.pass->sources[rows->feed.stream].pid;
    case WT_FROM_STREAM: return rows->feed.stream;
    case WT_FROM_DEPTH: return depth_of(rows->dictionary, value);
    case WT_FROM_SCOPE: return part_of(wt_dictionary_scope(rows->dictionary, value), field->part);
    case WT_FROM_SHAPE: return part_of(wt_dictionary_shape(rows->dictionary, value), field->part);
    case WT_FROM_ORIGIN: return part_of(origin_of(rows, value), field->part);
    case WT_FROM_OCCUPANCY: return occupancy_of(rows, (const struct wt_kernel *)row)[field->part];
    }
    return WT_ABSENT;
}

static void show(struct wt_rows *rows, const struct wt_field *field, uint64_t value, struct wt_datum *datum) {
    const enum wt_form form = field->form;
    if (value == WT_ABSENT || (!value && (form == WT_FORM_OPTIONAL || form >= WT_FORM_STRING))) {
        *datum = form >= WT_FORM_WORD ? (struct wt_datum){.as.text = ""} : (struct wt_datum){0};
    } else if (form < WT_FORM_BOOLEAN) {
        *datum = (struct wt_datum){true, 0, {.unsigned_integer = value}};
    } else if (form == WT_FORM_BOOLEAN) {
        *datum = (struct wt_datum){true, 0, {.boolean = value}};
    } else if (form == WT_FORM_WORD) {
        const char *word = value < field->word_count && field->words[value].key ? field->words[value].key : "unknown";
        *datum = (struct wt_datum){true, strlen(word), {.text = word}};
    } else {
        rows->failed |= !wt_texts_show(&rows->texts, rows->dictionary, form, value, datum);
    }
}

struct wt_error *wt_rows_next(struct wt_rows *rows, const struct wt_datum **result) {
    if (result) *result = NULL;
    if (!rows || !result) return wt_error_new(WT_ERROR_USAGE, "wt_rows_next: `%s` is NULL", rows ? "row" : "rows");
    /* Reading fails only for want of memory, and going on would leave a hole. */
    if (rows->failed) return wt_error_no_memory();
    struct wt_feed *feed = &rows->feed;
    if (rows->next == feed->count) {
        rows->next = 0;
        pthread_mutex_lock(&rows->reader->lock);
        struct wt_error *error = wt_feed_pull(feed);
        pthread_mutex_unlock(&rows->reader->lock);
        rows->failed = error;
        if (error || !feed->count) return error;
    }
    if (rows->texts.bytes > MAX_TEXT_BYTES) wt_texts_clear(&rows->texts);
    const uint64_t *row = feed->values.items + rows->next++ * feed->table.schema->width;
    rows->given++;
    for (size_t i = 0; i < rows->fields.count; i++)
        show(rows, &rows->fields.items[i], take(rows, &rows->fields.items[i], row), &rows->row[i]);
    if (rows->failed) return wt_error_no_memory();
    *result = rows->row;
    return NULL;
}

struct wt_error *wt_table_options_copy(const struct wt_table_options *given, struct wt_table_options *options) {
    struct wt_error *error = wt_sized_read(options, sizeof *options, given, "wt_table_options");
    return error ? error : wt_check_flags(options->flags, WT_TABLE_CATEGORICAL, "wt_table_options");
}

struct wt_error *wt_rows_open(struct wt_reader *reader, const char *name, const struct wt_table_options *given,
                              struct wt_rows **result) {
    if (result) *result = NULL;
    if (!reader || !name || !result)
        return wt_error_new(WT_ERROR_USAGE, "`%s` is NULL", !reader ? "reader" : !name ? "table" : "rows");
    struct wt_table_options options;
    struct wt_table_kind table;
    struct wt_error *error = wt_table_options_copy(given, &options);
    if (error || (error = wt_catalog_find(name, &reader->filter, &table))) return error;
    struct wt_rows *rows = calloc(1, sizeof *rows);
    if (!rows) return wt_error_no_memory();
    atomic_fetch_add(&reader->users, 1);
    rows->reader = reader;
    rows->dictionary = wt_tape_dictionary(reader->tape);
    if (!(error = wt_fields_of(&table, options.columns, &rows->fields))) {
        pthread_mutex_lock(&reader->lock);
        error = wt_feed_begin(&rows->feed, &table, &reader->pass);
        pthread_mutex_unlock(&reader->lock);
    }
    if (error)
        wt_rows_close(rows);
    else
        *result = rows;
    return error;
}

const char *wt_rows_column(const struct wt_rows *rows, size_t index, enum wt_datum_type *type) {
    if (!rows || index >= rows->fields.count) return NULL;
    if (type) *type = wt_form_type(rows->fields.items[index].form);
    return rows->fields.items[index].name;
}

void wt_rows_close(struct wt_rows *rows) {
    if (!rows) return;
    wt_feed_deinit(&rows->feed);
    wt_texts_clear(&rows->texts);
    free(rows->origins.items);
    wt_reader_close(rows->reader);
    free(rows);
}
