/* Which track a row goes on, and as what piece. */
#include <math.h>
#include <string.h>

#include "config/metrics.h"
#include "render/words.h"
#include "view/internal.h"

uint16_t wt_view_track(struct wt_view *view, struct wt_track track) {
    const uint64_t key =
        wt_pair_key(wt_pair_key(track.stream * WT_TRACK_TYPE_COUNT + track.type, track.owner), track.level);
    uint64_t number = wt_map_get(&view->track_numbers, key);
    if (number == WT_ABSENT) {
        number = view->tracks.count;
        if (number == WT_MAX_TRACKS) {
            view->too_many_tracks = true;
            return WT_NO_TRACK;
        }
        if (!WT_PUSH(&view->tracks, track) || !wt_map_put(&view->track_numbers, key, number)) {
            view->failed = true;
            return WT_NO_TRACK;
        }
    }
    return (uint16_t)number;
}

/* A chunk's rows take turns on a few tracks, which mostly differ in their level. */
static inline uint16_t recent_track(struct wt_view *view, const struct wt_track *track) {
    uint16_t *number = &view->recent_tracks[track->level % WT_COUNT(view->recent_tracks)];
    if (*number < view->tracks.count) {
        const struct wt_track *known = &view->tracks.items[*number];
        if (track->owner == known->owner && track->level == known->level && track->type == known->type &&
            track->stream == known->stream)
            return *number;
    }
    return *number = wt_view_track(view, *track);
}

/* ---- Rows that take time, or mark a moment. The piece comes with its times; these add the rest. ---- */

static uint32_t link_of(uint64_t correlation) { return (uint32_t)wt_or_zero(correlation); }

static uint32_t scope_name(const struct wt_view *view, uint64_t id) {
    const struct wt_scope *scope = wt_dictionary_scope(view->dictionary, id);
    return scope ? (uint32_t)scope->name : 0;
}

static uint8_t call_flavor(uint64_t category, bool failed) {
    if (failed) return WT_FLAVOR_FAILED;
    if (category == WT_CATEGORY_SYNC) return WT_FLAVOR_WAIT;
    return category == WT_CATEGORY_COPY || category == WT_CATEGORY_MEMSET ? WT_FLAVOR_TRANSFER : WT_FLAVOR_PLAIN;
}

static struct wt_track place_work(const struct wt_view *view, enum wt_kind kind, const void *row,
                                  struct wt_piece *piece) {
    const struct wt_work *work = row;
    piece->name = wt_view_work_name(view, kind, row);
    piece->link = link_of(work->correlation);
    piece->flavor = kind == WT_KIND_COPY || kind == WT_KIND_MEMSET ? WT_FLAVOR_TRANSFER : WT_FLAVOR_PLAIN;
    return (struct wt_track){WT_TRACK_STREAM, 0, work->device, work->stream};
}

static struct wt_track place_call(const struct wt_view *view WT_UNUSED, enum wt_kind kind WT_UNUSED, const void *row,
                                  struct wt_piece *piece) {
    const struct wt_call *call = row;
    piece->name = (uint32_t)call->function;
    piece->link = link_of(call->correlation);
    piece->flavor = call_flavor(call->category, wt_or_zero(call->result));
    /* A runtime call has no category, and lies around the driver's. */
    return (struct wt_track){WT_TRACK_CALLS, 0, call->thread, call->category != WT_CATEGORY_OTHER};
}

static struct wt_track place_operation(const struct wt_view *view, enum wt_kind kind WT_UNUSED, const void *row,
                                       struct wt_piece *piece) {
    const struct wt_operation *operation = row;
    const struct wt_shape *shape = wt_dictionary_shape(view->dictionary, operation->shape);
    piece->name = (uint32_t)(shape && shape->name ? shape->name : operation->function);
    piece->flavor = call_flavor(operation->category, wt_or_zero(operation->failure));
    return (struct wt_track){WT_TRACK_CALLS, 0, operation->thread, 2};
}

static struct wt_track place_range(const struct wt_view *view, enum wt_kind kind WT_UNUSED, const void *row,
                                   struct wt_piece *piece) {
    const struct wt_range *range = row;
    piece->name = scope_name(view, range->scope);
    return (struct wt_track){wt_or_zero(range->style) == WT_RANGE_PUSH_POP ? WT_TRACK_SCOPES : WT_TRACK_SPANS, 0,
                             range->thread, view->depths[range->scope]};
}

static struct wt_track place_mark(const struct wt_view *view WT_UNUSED, enum wt_kind kind WT_UNUSED, const void *row,
                                  struct wt_piece *piece) {
    const struct wt_mark *mark = row;
    piece->name = (uint32_t)mark->name;
    return (struct wt_track){WT_TRACK_MARKS, 0, mark->thread, 0};
}

static struct wt_track place_collective(const struct wt_view *view WT_UNUSED, enum wt_kind kind WT_UNUSED,
                                        const void *row, struct wt_piece *piece) {
    const struct wt_collective *collective = row;
    piece->name = (uint32_t)collective->function;
    return (struct wt_track){WT_TRACK_COLLECTIVES, 0, collective->thread, 0};
}

static struct wt_track place_unified(const struct wt_view *view, enum wt_kind kind WT_UNUSED, const void *row,
                                     struct wt_piece *piece) {
    const struct wt_unified *unified = row;
    piece->name = wt_view_unified_name(view, unified->event);
    piece->flavor = WT_FLAVOR_TRANSFER;
    return (struct wt_track){WT_TRACK_UNIFIED, 0, unified->device, 0};
}

static struct wt_track place_summary(const struct wt_view *view, enum wt_kind kind WT_UNUSED, const void *row,
                                     struct wt_piece *piece) {
    const struct wt_summary *summary = row;
    const bool range = summary->kind == WT_KIND_RANGE;
    piece->name =
        range ? scope_name(view, summary->scope) : (uint32_t)(summary->name ? summary->name : summary->function);
    piece->count = (uint32_t)wt_min(wt_or_zero(summary->calls), UINT32_MAX);
    piece->busy_ns = wt_or_zero(summary->total_ns);
    piece->longest_ns = piece->count; /* so that a second is named after its most frequent event */
    return (struct wt_track){WT_TRACK_SUMMARIES, 0, 0, !range};
}

/* ---- Rows that hold values ---- */

static bool add_value(struct wt_view *view, struct wt_track track, uint64_t time_ns, double value) {
    if (!isfinite(value)) return true;
    const int64_t at = wt_view_offset(view, time_ns);
    const struct wt_piece piece = {
        at, at, 1, wt_view_track(view, track), WT_FLAVOR_VALUE, .low = value, .high = value, .last = value};
    return WT_PUSH(&view->scratch, piece);
}

static double measured(uint64_t value) { return value == WT_ABSENT ? NAN : (double)value; }

static bool take_counter(struct wt_view *view, size_t stream, const void *row) {
    const struct wt_counter *counter = row;
    double value;
    memcpy(&value, &counter->value, sizeof value);
    return add_value(view, (struct wt_track){WT_TRACK_COUNTER, stream, counter->name, 0}, counter->time_ns, value);
}

static const struct gauge {
    const char *unit; /* NULL if it is not drawn */
    double scale;
} gauges[WT_GAUGE_COUNT] = {
    [WT_GAUGE_UTILIZATION] = {"%", 1},    [WT_GAUGE_MEMORY_USED] = {"bytes", 1}, [WT_GAUGE_POWER] = {"W", 1000},
    [WT_GAUGE_TEMPERATURE] = {"°C", 1},   [WT_GAUGE_SM_CLOCK] = {"MHz", 1},      [WT_GAUGE_SM_ACTIVITY] = {"%", 1},
    [WT_GAUGE_SM_OCCUPANCY] = {"%", 1},   [WT_GAUGE_TENSOR_ACTIVITY] = {"%", 1}, [WT_GAUGE_DRAM_ACTIVITY] = {"%", 1},
    [WT_GAUGE_PCIE_TX] = {"MB/s", 1e6},   [WT_GAUGE_PCIE_RX] = {"MB/s", 1e6},    [WT_GAUGE_NVLINK_TX] = {"MB/s", 1e6},
    [WT_GAUGE_NVLINK_RX] = {"MB/s", 1e6},
};

static bool take_gpu_sample(struct wt_view *view, size_t stream, const void *row) {
    const struct wt_gpu_sample *sample = row;
    for (uint64_t i = 0; i < WT_GAUGE_COUNT; i++)
        if (gauges[i].unit && !(view->processes[stream].sampled_gauges >> i & 1) &&
            !add_value(view, (struct wt_track){WT_TRACK_GAUGE, stream, sample->device, i}, sample->time_ns,
                       measured(wt_gauge_of(sample, i)) / gauges[i].scale))
            return false;
    return true;
}

/* PM samples and NVML's GPM both measure these, the first far more finely. */
static uint64_t sampled_level(const struct wt_view *view, uint64_t name) {
    static const char *const keys[WT_GAUGE_COUNT] = {[WT_GAUGE_SM_ACTIVITY] = "sm_active_percent",
                                                     [WT_GAUGE_SM_OCCUPANCY] = "warps_percent",
                                                     [WT_GAUGE_TENSOR_ACTIVITY] = "tensor_busy_percent",
                                                     [WT_GAUGE_DRAM_ACTIVITY] = "dram_throughput_percent"};
    const struct wt_known_metric *metric = wt_known_metric_find(wt_dictionary_string(view->dictionary, name));
    for (uint64_t i = 0; metric && i < WT_GAUGE_COUNT; i++)
        if (keys[i] && strcmp(keys[i], metric->key) == 0) return i;
    return WT_GAUGE_COUNT + name;
}

static bool take_pm_sample(struct wt_view *view, size_t stream, const void *row) {
    const struct wt_pm_sample *sample = row;
    uint64_t level = wt_map_get(&view->sampled_levels, sample->name);
    if (level == WT_ABSENT &&
        !wt_map_put(&view->sampled_levels, sample->name, level = sampled_level(view, sample->name)))
        return false;
    double value;
    memcpy(&value, &sample->value, sizeof value);
    if (!isfinite(value)) return true;
    if (!add_value(view, (struct wt_track){WT_TRACK_SAMPLED, stream, sample->device, level}, sample->start_ns, value))
        return false;
    view->scratch.items[view->scratch.count - 1].end_ns =
        wt_view_offset(view, sample->start_ns + wt_or_zero(sample->duration_ns));
    return true;
}

/* A process samples the same metrics throughout. A watched one does so only in windows, and keeps GPM's tracks too. */
bool wt_view_find_sampled_gauges(struct wt_view *view) {
    for (size_t i = 0; i < view->chunks.count; i++) {
        const struct wt_view_chunk *chunk = &view->chunks.items[i];
        uint32_t *found = &view->processes[chunk->stream].sampled_gauges;
        if (chunk->kind != WT_KIND_PM_SAMPLE || *found || wt_tape_stream(view->tape, chunk->stream)->watched) continue;
        struct wt_batch batch;
        if (!wt_view_decode(view, chunk, &batch)) return false;
        for (size_t j = 0; j < view->scratch.count; j++) {
            const uint16_t track = view->scratch.items[j].track;
            if (track != WT_NO_TRACK) *found |= 1U << wt_min(view->tracks.items[track].level, WT_GAUGE_COUNT);
        }
    }
    return true;
}

static bool take_host_sample(struct wt_view *view, size_t stream, const void *row) {
    const struct wt_host_sample *sample = row;
    return add_value(view, (struct wt_track){WT_TRACK_RSS, stream, 0, 0}, sample->time_ns,
                     measured(sample->process_rss_bytes));
}

static const struct conversion {
    struct wt_track (*place)(const struct wt_view *view, enum wt_kind kind, const void *row, struct wt_piece *piece);
    bool (*take)(struct wt_view *view, size_t stream, const void *row);
    bool may_be_unfinished; /* without a duration; GPU work has then only lost its time */
} conversions[WT_KIND_COUNT] = {
    [WT_KIND_KERNEL] = {.place = place_work},
    [WT_KIND_COPY] = {.place = place_work},
    [WT_KIND_MEMSET] = {.place = place_work},
    [WT_KIND_GRAPH] = {.place = place_work},
    [WT_KIND_CALL] = {.place = place_call, .may_be_unfinished = true},
    [WT_KIND_RANGE] = {.place = place_range, .may_be_unfinished = true},
    [WT_KIND_MARK] = {.place = place_mark},
    [WT_KIND_UNIFIED] = {.place = place_unified},
    [WT_KIND_OPERATION] = {.place = place_operation},
    [WT_KIND_COLLECTIVE] = {.place = place_collective},
    [WT_KIND_SUMMARY] = {.place = place_summary},
    [WT_KIND_COUNTER] = {.take = take_counter},
    [WT_KIND_GPU_SAMPLE] = {.take = take_gpu_sample},
    [WT_KIND_HOST_SAMPLE] = {.take = take_host_sample},
    [WT_KIND_PM_SAMPLE] = {.take = take_pm_sample},
};

bool wt_view_is_series(enum wt_kind kind) { return kind < WT_KIND_COUNT && conversions[kind].take; }

bool wt_view_shows(enum wt_kind kind) {
    return kind < WT_KIND_COUNT && (conversions[kind].place || conversions[kind].take);
}

bool wt_view_convert(struct wt_view *view, const struct wt_batch *batch) {
    const struct conversion *conversion = &conversions[batch->kind];
    const struct wt_schema *schema = wt_schema_of(batch->kind);
    view->scratch.count = 0;
    if (!WT_RESERVE(&view->scratch, batch->count)) return false;
    for (size_t i = 0; i < batch->count; i++) {
        const uint64_t *row = (const uint64_t *)batch->rows + i * schema->width;
        if (conversion->take) {
            if (!conversion->take(view, batch->stream, row)) return false;
            continue;
        }
        const uint64_t duration_ns = schema->timing == WT_INTERVAL ? row[1] : 0, ns = wt_or_zero(duration_ns);
        struct wt_piece *piece = &view->scratch.items[view->scratch.count++];
        *piece = (struct wt_piece){wt_view_offset(view, row[0]), wt_view_offset(view, row[0] + ns), 1, .busy_ns = ns,
                                   .longest_ns = ns};
        struct wt_track track = conversion->place(view, batch->kind, row, piece);
        track.stream = batch->stream;
        piece->track = recent_track(view, &track);
        if (WT_RARELY(duration_ns == WT_ABSENT && conversion->may_be_unfinished)) {
            piece->flavor = WT_FLAVOR_UNFINISHED;
            const int64_t end_ns = view->processes[batch->stream].end_ns;
            if (end_ns > piece->end_ns) piece->end_ns = end_ns;
        }
    }
    return !view->failed;
}

bool wt_view_decode(struct wt_view *view, const struct wt_view_chunk *chunk, struct wt_batch *batch) {
    return wt_tape_load_rows(view->tape, chunk->index, &view->loader, batch) && wt_view_convert(view, batch);
}

/* ---- What the page is told of a track ---- */

static const char *const type_words[WT_TRACK_TYPE_COUNT] = {
    "coarse_scopes", "coarse_calls", "coarse_work", "scopes", "spans",   "marks", "calls", "collectives", "summaries",
    "stream",        "unified",      "counter",     "gauge",  "sampled", "cpu",   "rss",   "memory",
};

static void put_thread(struct wt_view *view, struct wt_json *json, const struct wt_track *track) {
    const struct wt_stream *stream = wt_tape_stream(view->tape, track->stream);
    wt_json_integer(json, "thread", track->owner);
    for (size_t i = stream->threads.count; i-- > 0;) {
        if (stream->threads.items[i].thread != track->owner || !stream->threads.items[i].name) continue;
        wt_json_text(json, "name", wt_view_name(view, (uint32_t)stream->threads.items[i].name).brief);
        return;
    }
}

static void put_gpu(const struct wt_view *view, struct wt_json *json, uint32_t gpu) {
    wt_json_integer(json, "device", view->pass.report->devices.items[gpu].number);
}

void wt_view_put_track(struct wt_view *view, struct wt_json *json, uint16_t number) {
    const struct wt_track *track = &view->tracks.items[number];
    const uint64_t type = track->type;
    wt_json_integer(json, "id", number);
    wt_json_text(json, "type", type_words[type]);
    wt_json_integer(json, "level", track->level);
    if (type == WT_TRACK_MEMORY) {
        wt_json_text(json, "name", wt_memory_words[track->level].label);
        put_gpu(view, json, (uint32_t)track->owner);
    } else {
        wt_json_integer(json, "process", view->processes[track->stream].place);
    }
    if (type >= WT_TRACK_SCOPES && type <= WT_TRACK_COLLECTIVES) put_thread(view, json, track);
    if (type == WT_TRACK_STREAM || type == WT_TRACK_UNIFIED || type == WT_TRACK_GAUGE || type == WT_TRACK_SAMPLED)
        put_gpu(view, json, wt_pass_gpu(&view->pass, track->stream, track->owner));
    if (type == WT_TRACK_CPU) wt_json_text(json, "unit", "%");
    if (type == WT_TRACK_RSS || type == WT_TRACK_MEMORY) wt_json_text(json, "unit", "bytes");
    if (type == WT_TRACK_SAMPLED && track->level >= WT_GAUGE_COUNT) {
        const char *name = wt_view_name(view, (uint32_t)(track->level - WT_GAUGE_COUNT)).whole;
        wt_json_text(json, "name", name);
        wt_json_text(json, "unit", strstr(name, ".pct") ? "%" : "");
    } else if (type == WT_TRACK_GAUGE || type == WT_TRACK_SAMPLED) {
        wt_json_text(json, "name", wt_gauge_words[track->level].label);
        wt_json_text(json, "unit", gauges[track->level].unit);
    }
    if (type == WT_TRACK_COUNTER) {
        const char *name = wt_view_name(view, (uint32_t)track->owner).brief;
        wt_json_text(json, "name", name);
        wt_json_text(json, "unit", strstr(name, "_bytes") ? "bytes" : "");
    }
}
