/* The level-of-detail index: for each chunk, its pieces reduced to its share of a fixed number of cells. */
#include <math.h>
#include <string.h>

#include "view/internal.h"

/* Memory and CPU levels cannot be had from one chunk, so theirs is all the detail there is. */
enum { LEVEL_SHARE = 4 };
/* Samples that take no more than this share of the index are kept whole: their chunks are small, and dear to decode. */
enum { SERIES_SHARE = 16 };

bool wt_view_list_chunks(struct wt_view *view) {
    double weights = 0;
    uint64_t series_rows = 0;
    for (size_t i = 0; i < wt_tape_chunk_count(view->tape); i++) {
        const struct wt_chunk_place place = wt_tape_chunk(view->tape, i);
        const struct wt_chunk_header *header = place.header;
        if (!wt_view_shows(header->kind) || view->processes[place.stream].place == WT_ABSENT) continue;
        /* One that ends before the period stays, since it may hold a range that never closed. */
        if (header->first_ns >= view->pass.work_to_ns) break;
        const struct wt_view_chunk chunk = {
            i,
            place.stream,
            header->kind,
            header->rows,
            .first_ns = wt_view_offset(view, header->first_ns),
            .last_ns = wt_view_offset(view, header->last_ns),
            .busy_ns = header->summary,
            .superseded = place.superseded,
        };
        if (!WT_PUSH(&view->chunks, chunk)) return false;
        view->rows += header->rows;
        if (wt_view_is_series(header->kind)) series_rows += header->rows;
        weights += sqrt(header->rows);
    }
    /* By the root, so that the few ranges beside many kernels keep their shape. */
    for (size_t i = 0; view->rows > view->limits.index_cells && i < view->chunks.count; i++) {
        struct wt_view_chunk *chunk = &view->chunks.items[i];
        if (wt_view_is_series(chunk->kind) && series_rows <= view->limits.index_cells / SERIES_SHARE) continue;
        const uint64_t cells = (uint64_t)(sqrt(chunk->rows) / weights * (double)view->limits.index_cells) + 1;
        chunk->cells = (uint32_t)wt_min(cells, UINT32_MAX);
    }
    return true;
}

/* ---- Digests ---- */

struct extent {
    int64_t from_ns, to_ns;
    uint32_t pieces;
};

struct indexer {
    struct wt_chunk_loader loader;
    WT_ARRAY(struct extent) extents; /* by track; empty between chunks */
    WT_ARRAY(uint16_t) used;
};

/* Each track gets cells over its own starts, which one long range must not stretch. */
static bool measure(struct wt_view *view, struct indexer *indexer, struct wt_view_chunk *chunk) {
    indexer->used.count = 0;
    if (!WT_COVER(&indexer->extents, view->tracks.count)) return false;
    for (size_t i = 0; i < view->scratch.count; i++) {
        const struct wt_piece *piece = &view->scratch.items[i];
        if (piece->track == WT_NO_TRACK) continue;
        struct extent *extent = &indexer->extents.items[piece->track];
        if (!extent->pieces++) {
            extent->from_ns = extent->to_ns = piece->start_ns;
            if (!WT_PUSH(&indexer->used, piece->track)) return false;
        }
        if (piece->start_ns < extent->from_ns) extent->from_ns = piece->start_ns;
        if (piece->start_ns > extent->to_ns) extent->to_ns = piece->start_ns;
        if (piece->end_ns > chunk->last_ns) chunk->last_ns = piece->end_ns;
        if (piece->flavor != WT_FLAVOR_VALUE)
            chunk->names[piece->name % WT_NAME_BITS / 64] |= UINT64_C(1) << piece->name % 64;
    }
    return true;
}

static bool open_lanes(struct wt_view *view, struct indexer *indexer, struct wt_view_chunk *chunk) {
    wt_reducer_restart(&view->reducer);
    for (size_t i = 0; i < indexer->used.count; i++) {
        const uint16_t track = indexer->used.items[i];
        struct extent *extent = &indexer->extents.items[track];
        const uint32_t share = (uint32_t)wt_max(chunk->cells / indexer->used.count, 1);
        const uint32_t cells = chunk->cells && extent->pieces > share ? share : 0;
        if (!wt_reducer_open(&view->reducer, track, extent->from_ns, extent->to_ns, cells)) return false;
        chunk->grain_ns = fmax(chunk->grain_ns, view->reducer.lanes.items[track].cell_ns);
        extent->pieces = 0;
    }
    return true;
}

static bool digest(struct wt_view *view, struct indexer *indexer, struct wt_view_chunk *chunk,
                   const struct wt_batch *batch) {
    if (!wt_view_convert(view, batch) || !measure(view, indexer, chunk) || !open_lanes(view, indexer, chunk))
        return false;
    if (!wt_reducer_add(&view->reducer, view->scratch.items, view->scratch.count, 0, 0, 0)) return false;
    const struct wt_pieces *pieces = &view->reducer.pieces;
    if (pieces->count) {
        if (!(chunk->digest = malloc(pieces->count * sizeof *pieces->items))) return false;
        memcpy(chunk->digest, pieces->items, pieces->count * sizeof *pieces->items);
    }
    chunk->pieces = pieces->count;
    chunk->indexed = true;
    view->indexed_rows += chunk->rows;
    return !wt_kind_is_work(batch->kind) || chunk->superseded || wt_view_add_to_flames(view, *batch);
}

/* Decoding, which is most of the work, needs no lock. */
static bool index_chunks(struct wt_view *view, struct indexer *indexer, bool series) {
    bool done = true;
    for (size_t i = 0; done && i < view->chunks.count; i++) {
        struct wt_view_chunk *chunk = &view->chunks.items[i];
        struct wt_batch batch;
        if (wt_view_is_series(chunk->kind) != series) continue;
        if (!wt_tape_load_rows(view->tape, chunk->index, &indexer->loader, &batch)) return false;
        pthread_mutex_lock(&view->lock);
        done = digest(view, indexer, chunk, &batch);
        pthread_mutex_unlock(&view->lock);
    }
    return done;
}

/* ---- Levels ---- */

struct leveller {
    struct wt_view *view;
    int64_t grain_ns;
    WT_ARRAY(size_t) latest;        /* by track: its last piece, from 1 */
    struct wt_host_sample *samples; /* by stream: the last one */
    void *replay;
};

static void add_level(struct leveller *leveller, struct wt_track track, uint64_t time_ns, uint64_t end_ns,
                      double value) {
    struct wt_view *view = leveller->view;
    const int64_t at = wt_view_offset(view, time_ns);
    const struct wt_piece piece = {at,
                                   wt_view_offset(view, end_ns),
                                   1,
                                   wt_view_track(view, track),
                                   WT_FLAVOR_VALUE,
                                   .low = value,
                                   .high = value,
                                   .last = value};
    if (piece.track == WT_NO_TRACK) return;
    if (!WT_COVER(&leveller->latest, (size_t)piece.track)) {
        view->failed = true;
        return;
    }
    size_t *latest = &leveller->latest.items[piece.track];
    if (*latest && at - view->levels.items[*latest - 1].start_ns < leveller->grain_ns)
        wt_piece_merge(&view->levels.items[*latest - 1], &piece);
    else if (WT_PUSH(&view->levels, piece))
        *latest = view->levels.count;
    else
        view->failed = true;
}

static void take_memory_level(void *context, uint64_t time_ns, enum wt_memory_kind kind, uint32_t gpu, uint64_t bytes) {
    struct leveller *leveller = context;
    /* The replay frees what is left just after a process ends, which the program did not do. */
    if (wt_view_offset(leveller->view, time_ns) <= leveller->view->to_ns)
        add_level(leveller, (struct wt_track){WT_TRACK_MEMORY, 0, gpu, kind}, time_ns, time_ns, (double)bytes);
}

static void take_cpu(struct leveller *leveller, const struct wt_batch *batch) {
    struct wt_host_sample *last = &leveller->samples[batch->stream];
    for (size_t i = 0; i < batch->count; i++) {
        const struct wt_host_sample *sample = (const struct wt_host_sample *)batch->rows + i;
        if (sample->process_cpu_ns == WT_ABSENT || sample->time_ns <= last->time_ns) continue;
        if (last->time_ns && sample->process_cpu_ns >= last->process_cpu_ns)
            add_level(
                leveller, (struct wt_track){WT_TRACK_CPU, batch->stream, 0, 0}, last->time_ns, sample->time_ns,
                (double)wt_ratio(sample->process_cpu_ns - last->process_cpu_ns, sample->time_ns - last->time_ns, 100));
        *last = *sample;
    }
}

static int64_t level_grain(const struct wt_view *view) {
    uint64_t rows = 0, tracks = view->pass.report->devices.count + WT_MEMORY_MANAGED;
    for (size_t i = 0; i < view->pass.source_count; i++) {
        const struct wt_tally *tallies = wt_tape_stream(view->tape, i)->tallies;
        rows += tallies[WT_KIND_MEMORY].rows + tallies[WT_KIND_HOST_SAMPLE].rows;
        tracks++;
    }
    const uint64_t cells = view->limits.index_cells / LEVEL_SHARE;
    return rows <= cells ? 0 : view->to_ns / (int64_t)wt_max(cells / tracks, 1) + 1;
}

static bool replay_levels(struct leveller *leveller, struct wt_chunk_loader *loader) {
    struct wt_view *view = leveller->view;
    bool done = true;
    for (size_t i = 0; done && i < wt_tape_chunk_count(view->tape); i++) {
        const struct wt_chunk_place place = wt_tape_chunk(view->tape, i);
        const bool memory = place.header->kind == WT_KIND_MEMORY;
        if ((!memory && place.header->kind != WT_KIND_HOST_SAMPLE) || view->processes[place.stream].place == WT_ABSENT)
            continue;
        struct wt_batch batch;
        if (!wt_tape_load_rows(view->tape, i, loader, &batch)) return false;
        if (!batch.count) continue;
        batch.watermark_ns = place.header->first_ns;
        pthread_mutex_lock(&view->lock);
        if (memory)
            done = wt_part_memory.take(&view->pass, leveller->replay, &batch);
        else
            take_cpu(leveller, &batch);
        pthread_mutex_unlock(&view->lock);
    }
    return done;
}

static bool index_levels(struct wt_view *view, struct wt_chunk_loader *loader) {
    struct leveller leveller = {.view = view,
                                .samples = calloc(wt_tape_stream_count(view->tape), sizeof *leveller.samples),
                                .replay = calloc(1, wt_part_memory.state_bytes)};
    pthread_mutex_lock(&view->lock);
    leveller.grain_ns = level_grain(view);
    view->pass.on_level = take_memory_level;
    view->pass.observer = &leveller;
    bool done = leveller.samples && leveller.replay && wt_part_memory.begin(&view->pass, leveller.replay);
    pthread_mutex_unlock(&view->lock);
    done = done && replay_levels(&leveller, loader);
    pthread_mutex_lock(&view->lock);
    const struct wt_batch rest = {.rows = &leveller, .watermark_ns = UINT64_MAX};
    done = done && wt_part_memory.take(&view->pass, leveller.replay, &rest) && !view->failed;
    view->pass.on_level = NULL;
    view->pass.observer = NULL;
    pthread_mutex_unlock(&view->lock);
    if (leveller.replay) wt_part_memory.deinit(leveller.replay);
    free(leveller.replay);
    free(leveller.samples);
    free(leveller.latest.items);
    return done;
}

struct wt_error *wt_view_build_index(struct wt_view *view) {
    struct indexer indexer = {0};
    /* Answers look at the families only once the index is whole. */
    const bool done = wt_families_find(&view->families, view->dictionary) && index_chunks(view, &indexer, true) &&
                      index_levels(view, &indexer.loader) && index_chunks(view, &indexer, false);
    wt_chunk_loader_deinit(&indexer.loader);
    free(indexer.extents.items);
    free(indexer.used.items);
    pthread_mutex_lock(&view->lock);
    view->indexed = done;
    if (!done && !view->failure) view->failure = wt_error_no_memory();
    pthread_mutex_unlock(&view->lock);
    return done ? NULL : wt_error_no_memory();
}
