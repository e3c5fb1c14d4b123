/* Each watched process's steps: those that it marks, or else the repeating scope that looks most like one, or else a
 * repeating graph launch. */
#include "analysis/census.h"
#include "analysis/families.h"
#include "analysis/pass.h"
#include "analysis/reorder.h"
#include "analysis/series.h"
#include "analysis/step_scope.h"

enum {
    MIN_GRAPH_LAUNCHES = 3,
    MAX_CANDIDATES = 1 << 16, /* of each sort; a step begins to repeat long before there are that many */
};

enum sort { SCOPE, GRAPH, MARK, SORTS };

struct candidate {
    size_t stream;
    enum sort sort;
    uint64_t id; /* a family, a graph, or a mark's name */
    uint64_t kernels;
    struct wt_series series;
};

struct steps {
    struct wt_families families;
    struct wt_map launching; /* the pairs of a stream and a family that have launches inside */
    struct wt_map places[SORTS];
    WT_ARRAY(struct candidate) candidates;
    struct wt_reorder queue;
    WT_ARRAY(struct wt_periods) pauses; /* by stream */
};

/* A row's figures take two queued events, which stay together because their times are equal. */
enum { CANDIDATE, COUNT, LAST_NS };
enum { TOTAL_NS, MIN_NS, MAX_NS };

static bool begin(struct wt_pass *pass, void *state) {
    struct steps *steps = state;
    if (!WT_COVER(&steps->pauses, pass->source_count - 1)) return false;
    for (size_t i = 0; i < pass->source_count; i++) {
        struct wt_stretch stretch;
        for (size_t position = 0; wt_source_next_stretch(&pass->sources[i], &position, &stretch);)
            if (!wt_stretch_is_logged(pass, &stretch) &&
                !wt_periods_add(&steps->pauses.items[i], stretch.start_ns, stretch.end_ns))
                return false;
        if (!wt_holds_add_to(pass, &steps->pauses.items[i])) return false;
        wt_periods_merge(&steps->pauses.items[i]);
    }
    return wt_families_find(&steps->families, pass->dictionary);
}

static bool enqueue(struct steps *steps, size_t stream, enum sort sort, const struct wt_summary *row) {
    const uint64_t ids[SORTS] = {
        [SCOPE] = steps->families.of_scope[row->scope], [GRAPH] = row->graph, [MARK] = row->name};
    struct wt_map *places = &steps->places[sort];
    const uint64_t id = ids[sort], key = wt_pair_key(stream, id);
    const uint64_t count = wt_or_zero(sort == SCOPE ? row->timed_calls : row->calls);
    if ((!wt_or_zero(id) && sort != MARK) || !count) return true;
    if (wt_map_get(places, key) == WT_ABSENT) {
        if (places->count >= MAX_CANDIDATES) return true;
        struct candidate candidate = {stream, sort, id, 0, WT_NO_SERIES};
        candidate.series.of_intervals = sort != SCOPE;
        if (!WT_PUSH(&steps->candidates, candidate) || !wt_map_put(places, key, steps->candidates.count - 1))
            return false;
    }
    const uint64_t place = wt_map_get(places, key);
    wt_sum(&steps->candidates.items[place].kernels, row->kernels);
    struct wt_timed *events = wt_reorder_extend(&steps->queue, 2);
    if (!events) return false;
    events[0] = (struct wt_timed){row->start_ns, {place, count, row->start_ns + wt_or_zero(row->duration_ns)}};
    events[1] = (struct wt_timed){row->start_ns, {row->total_ns, row->min_ns, row->max_ns}};
    return true;
}

static bool retire(struct steps *steps, uint64_t watermark_ns) {
    const struct wt_timed *events;
    const size_t count = wt_reorder_release(&steps->queue, watermark_ns, &events);
    for (size_t i = 0; i + 1 < count; i += 2) {
        const uint64_t *head = events[i].data, *times = events[i + 1].data;
        struct candidate *candidate = &steps->candidates.items[head[CANDIDATE]];
        const struct wt_beats beats = {head[COUNT],     events[i].time_ns, head[LAST_NS],
                                       times[TOTAL_NS], times[MIN_NS],     times[MAX_NS]};
        if (!wt_series_add(&candidate->series, &beats, &steps->pauses.items[candidate->stream])) return false;
    }
    return true;
}

static bool mark_launching(struct steps *steps, size_t stream, uint64_t scope) {
    for (uint32_t family = steps->families.of_scope[scope];
         family && wt_map_get(&steps->launching, wt_pair_key(stream, family)) == WT_ABSENT;
         family = steps->families.list.items[family].parent)
        if (!wt_map_put(&steps->launching, wt_pair_key(stream, family), 1)) return false;
    return true;
}

static bool take(struct wt_pass *pass, void *state, const struct wt_batch *batch) {
    struct steps *steps = state;
    if (!wt_selection_has_steps(pass)) return true;
    for (const struct wt_summary *row = batch->rows, *end = row + batch->count; row < end; row++) {
        const bool launches = wt_summary_launches(row);
        if (launches && !mark_launching(steps, batch->stream, row->scope)) return false;
        enum sort sort = SORTS;
        if (row->kind == WT_KIND_RANGE) sort = SCOPE;
        if (launches && row->category == WT_CATEGORY_GRAPH_LAUNCH) sort = GRAPH;
        /* --scope is the way to pick another step. */
        if (wt_summary_ends_steps(pass, row) && !pass->report->filter.scope) sort = MARK;
        if (sort != SORTS && !enqueue(steps, batch->stream, sort, row)) return false;
    }
    return retire(steps, batch->watermark_ns);
}

/* How much like a step it looks, among its own sort. 0 for not at all. */
static double score_of(const struct wt_pass *pass, const struct steps *steps, const struct candidate *candidate) {
    const struct wt_series *series = &candidate->series;
    if (series->of_intervals)
        return series->count < MIN_GRAPH_LAUNCHES ? 0 : (double)wt_max(candidate->kernels, series->count);
    const uint64_t scope = steps->families.list.items[candidate->id].first_scope;
    if (!pass->report->filter.scope && wt_scope_is_of_a_library(pass->dictionary, scope)) return 0;
    const bool launching = wt_map_get(&steps->launching, wt_pair_key(candidate->stream, candidate->id)) != WT_ABSENT;
    return wt_step_likeness(pass->dictionary,
                            &(struct wt_repetition){scope, series->count, series->total_ns, launching});
}

struct best {
    const struct candidate *candidate;
    double score;
};

struct choice {
    struct best scope, graph;
    bool marked;
};

/* A scope says what the program means by a step, unless it lasted for little of the time, as a warm-up does. */
static const struct candidate *chosen(const struct choice *choice) {
    const struct candidate *scope = choice->scope.candidate, *graph = choice->graph.candidate;
    if (!scope || !graph) return scope ? scope : graph;
    return scope->series.interval_ns >= graph->series.interval_ns / 2 ? scope : graph;
}

static struct wt_report_steps result_of(struct wt_pass *pass, const struct steps *steps, const struct candidate *step) {
    const struct wt_series *series = &step->series;
    return (struct wt_report_steps){
        .process = pass->sources[step->stream].process,
        .name = step->sort == MARK ? wt_step_name(pass->dictionary, step->id) : NULL,
        .scope = step->sort == SCOPE ? wt_family_title(pass, &steps->families.list.items[step->id]) : NULL,
        .graph = step->sort == GRAPH ? step->id : WT_ABSENT,
        .count = series->count,
        .mean_ns = wt_ratio(series->total_ns, series->count, 1),
        .typical_ns = wt_histogram_percentile(&series->means, 50),
        .min_ns = series->min_ns,
        .max_ns = series->max_ns,
        .slowest_ns = wt_max(series->slowest_ns, wt_max(pass->from_ns, pass->report->start_ns)),
        .period_ns = wt_ratio(series->interval_ns, series->intervals, 1),
        .traced_count = WT_ABSENT,
        .kernels = WT_ABSENT,
        .gpu_ns = WT_ABSENT,
    };
}

static bool finish(struct wt_pass *pass, void *state) {
    struct steps *steps = state;
    struct choice *choices = calloc(pass->source_count, sizeof *choices);
    bool done = choices && retire(steps, UINT64_MAX);
    for (size_t i = 0; done && i < steps->candidates.count; i++) {
        struct candidate *candidate = &steps->candidates.items[i];
        done = wt_series_finish(&candidate->series, &steps->pauses.items[candidate->stream]);
        struct choice *choice = &choices[candidate->stream];
        if (candidate->sort == MARK) {
            if (!done || !candidate->series.count) continue;
            choice->marked = true;
            done = WT_PUSH(&pass->report->steps, result_of(pass, steps, candidate));
            continue;
        }
        struct best *best = candidate->series.of_intervals ? &choice->graph : &choice->scope;
        const double score = score_of(pass, steps, candidate);
        if (score > best->score || (best->candidate && score == best->score && candidate->id < best->candidate->id))
            *best = (struct best){candidate, score};
    }
    for (size_t i = 0; done && i < pass->source_count; i++) {
        const struct candidate *step = choices[i].marked ? NULL : chosen(&choices[i]);
        if (step) done = WT_PUSH(&pass->report->steps, result_of(pass, steps, step));
    }
    free(choices);
    return done;
}

static void deinit(void *state) {
    struct steps *steps = state;
    for (size_t i = 0; i < steps->candidates.count; i++) wt_histogram_deinit(&steps->candidates.items[i].series.means);
    for (size_t i = 0; i < steps->pauses.count; i++) free(steps->pauses.items[i].items);
    free(steps->pauses.items);
    free(steps->candidates.items);
    wt_families_deinit(&steps->families);
    wt_map_deinit(&steps->launching);
    for (int sort = 0; sort < SORTS; sort++) wt_map_deinit(&steps->places[sort]);
    wt_reorder_deinit(&steps->queue);
}

const struct wt_part wt_part_steps = {
    .kinds = WT_KIND_BIT(WT_KIND_SUMMARY),
    .state_bytes = sizeof(struct steps),
    .begin = begin,
    .take = take,
    .finish = finish,
    .deinit = deinit,
};
