#include "writer/aging_series.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "tape/layout.h"
#include "writer/retention.h"

#define MAX_CARRIED_BYTES (128 * WT_KIB)
#define MAX_NAMES_BYTES (256 * WT_KIB)
#define MAX_SPAN_NS (60 * WT_SECOND)

void wt_summary_series_init(struct wt_summary_series *series, const struct wt_destination *destination,
                            const struct wt_stream_progress *progress) {
    *series = (struct wt_summary_series){.started_ns = wt_monotonic_ns()};
    struct wt_stream_progress start = *progress;
    if (!start.sequence) start.sequence = WT_FIRST_SUMMARY_SEQUENCE;
    wt_store_init(&series->store, destination, &start);
}

static void forget_segment(struct wt_summary_series *series) {
    wt_builder_deinit(&series->builder);
    series->builder = (struct wt_builder){0};
    wt_intern_deinit(&series->facts);
    wt_map_deinit(&series->listings);
    series->first_held_bytes = 0;
    series->started_ns = wt_monotonic_ns();
}

static void forget_taken(struct wt_summary_series *series) {
    wt_dictionary_deinit(&series->names);
    free(series->groups);
    series->groups = NULL;
    series->first_ns = series->last_ns = 0;
    series->spilled = false;
}

void wt_summary_series_deinit(struct wt_summary_series *series) {
    wt_store_deinit(&series->store);
    forget_segment(series);
    forget_taken(series);
    wt_map_deinit(&series->sampled_seconds);
}

static void next_segment(struct wt_summary_series *series) {
    wt_store_next_segment(&series->store);
    forget_segment(series);
}

static bool begin_taking(struct wt_summary_series *series) {
    if (series->groups) return true;
    if (wt_store_is_unfit(&series->store) || wt_retention_is_old(&series->store.destination, series->started_ns))
        next_segment(series);
    series->groups = calloc(1, sizeof *series->groups);
    return series->groups;
}

/* `mark` may be NULL. */
static bool append(struct wt_summary_series *series, const struct wt_summarized *mark) {
    struct wt_builder *builder = &series->builder;
    struct wt_groups *groups = series->groups;
    uint64_t events = 0;
    for (size_t i = 0; i < groups->count; i++) {
        wt_dictionary_import_row(&builder->dictionary, &series->names, WT_KIND_SUMMARY, &groups->rows[i]);
        events += groups->rows[i].calls;
    }
    wt_groups_close(groups);
    struct wt_bytes bytes = {0};
    struct wt_summarized row = mark ? *mark : (struct wt_summarized){0};
    wt_store_begin_append(&series->store, &bytes);
    wt_builder_encode(builder, &bytes);
    if (groups->count)
        wt_encode_chunk(&builder->encoder, &(struct wt_chunk){WT_KIND_SUMMARY, groups->rows, .count = groups->count},
                        &bytes);
    if (mark) wt_encode_chunk(&builder->encoder, &(struct wt_chunk){WT_KIND_SUMMARIZED, &row, .count = 1}, &bytes);
    struct wt_error *error = bytes.failed || builder->dictionary.failed
                                 ? wt_error_no_memory()
                                 : wt_store_append(&series->store, bytes.items, bytes.count, false);
    const bool stored = !error;
    wt_error_free(error);
    free(bytes.items);
    series->store.progress.events += events;
    series->spilled = true;
    wt_builder_stored(builder);
    wt_builder_release(builder);
    wt_groups_clear(groups);
    malloc_trim(0);
    return stored;
}

/* The three below say whether a row is new to the series. If memory runs out, a repeat does no harm. */

static bool is_first_in_its_second(struct wt_summary_series *series, uint64_t device, uint64_t time_ns) {
    if (wt_map_get(&series->sampled_seconds, device) == time_ns / WT_SECOND) return false;
    wt_map_put(&series->sampled_seconds, device, time_ns / WT_SECOND);
    return true;
}

static bool is_of_first_listing(struct wt_summary_series *series, const struct wt_graph_kernel *row,
                                uint64_t sequence) {
    const uint64_t listing = (wt_hash_integer(sequence) ^ row->time_ns) >> 1;
    const uint64_t taken = wt_map_get(&series->listings, row->contents);
    if (taken == WT_ABSENT) wt_map_put(&series->listings, row->contents, listing);
    return taken == WT_ABSENT || taken == listing;
}

static bool is_new_fact(struct wt_summary_series *series, enum wt_kind kind, const void *row) {
    const size_t size = wt_schema_of(kind)->width * sizeof(uint64_t), known = wt_intern_count(&series->facts);
    uint64_t tagged[1 + WT_MAX_WIDTH] = {kind};
    memcpy(tagged + 1, row, size);
    const uint32_t id = wt_intern_add(&series->facts, tagged, sizeof *tagged + size);
    return !id || id > known;
}

static void carry(struct wt_summary_series *series, enum wt_kind kind, void *row, uint64_t sequence) {
    wt_dictionary_import_row(&series->builder.dictionary, &series->names, kind, row);
    const struct wt_gpu_sample *gpu = row;
    const struct wt_host_sample *host = row;
    bool wanted;
    switch (kind) {
    case WT_KIND_INCIDENT:
    case WT_KIND_GPU_EVENT:
    case WT_KIND_XID: wanted = true; break;
    case WT_KIND_GPU_SAMPLE: wanted = is_first_in_its_second(series, gpu->device, gpu->time_ns); break;
    case WT_KIND_HOST_SAMPLE: wanted = is_first_in_its_second(series, WT_ABSENT, host->time_ns); break;
    case WT_KIND_GRAPH_KERNEL: wanted = is_of_first_listing(series, row, sequence); break;
    default: wanted = is_new_fact(series, kind, row);
    }
    if (wanted) wt_builder_add(&series->builder, kind, row);
}

bool wt_summary_series_take(struct wt_summary_series *series, const struct wt_chunk *chunk, uint64_t sequence) {
    if (!begin_taking(series)) return false;
    const size_t width = wt_schema_of(chunk->kind)->width;
    uint64_t *row = chunk->rows;
    if (!(WT_KIND_BIT(chunk->kind) & WT_SUMMARIZED_KINDS)) {
        for (size_t i = 0; i < chunk->count; i++, row += width) carry(series, chunk->kind, row, sequence);
        return series->builder.rows[chunk->kind].count < MAX_CARRIED_BYTES || append(series, NULL);
    }
    /* A range is stored when it ends, which may be long after its start. */
    if (chunk->kind != WT_KIND_RANGE) series->last_ns = *row;
    if (!series->first_ns) series->first_ns = series->last_ns;
    for (size_t i = 0; i < chunk->count; i++, row += width) {
        if (wt_groups_are_full(series->groups) && !append(series, NULL)) return false;
        const struct wt_summary event = wt_summary_of(&series->names, chunk->kind, row);
        wt_groups_add(series->groups, &event);
    }
    return true;
}

bool wt_summary_series_is_loaded(const struct wt_summary_series *series) {
    return series->spilled || (series->groups && series->groups->count > WT_MAX_GROUPS * 3 / 4) ||
           series->last_ns > series->first_ns + MAX_SPAN_NS || wt_dictionary_bytes(&series->names) > MAX_NAMES_BYTES;
}

bool wt_summary_series_mark(struct wt_summary_series *series, const struct wt_summarized *mark,
                            uint64_t segment_bytes) {
    if (!begin_taking(series) || !append(series, mark)) return false;
    forget_taken(series);
    /* What a segment remembers grows with a job whose names never repeat. */
    const size_t held_bytes = wt_dictionary_bytes(&series->builder.dictionary) + series->facts.values.count +
                              series->listings.capacity * sizeof *series->listings.slots;
    if (!series->first_held_bytes) series->first_held_bytes = held_bytes;
    if (series->store.progress.segment_bytes >= segment_bytes ||
        held_bytes > wt_min(series->first_held_bytes, MAX_NAMES_BYTES) + MAX_NAMES_BYTES)
        next_segment(series);
    malloc_trim(0);
    return true;
}
