#include "analysis/digest.h"

#include <math.h>
#include <string.h>

#include "analysis/batches.h"
#include "analysis/match.h"

#define WHOLE_GRAPHS "(whole graphs)"
/* Batches of a step that does not count. */
#define OUTSIDE WT_BATCHES

const struct wt_measure_facts wt_measures[WT_MEASURE_COUNT] = {
    [WT_MEASURE_TIME] = {"time", "time", WT_UNIT_NS, true},
    [WT_MEASURE_KERNEL_TIME] = {"kernel_time", "kernel time", WT_UNIT_NS, false},
    [WT_MEASURE_COMMUNICATION_TIME] = {"communication_time", "communication time", WT_UNIT_NS, true},
    [WT_MEASURE_KERNELS] = {"kernels", "kernels", WT_UNIT_COUNT, false},
    [WT_MEASURE_LAUNCHES] = {"launches", "launches", WT_UNIT_COUNT, false},
    [WT_MEASURE_SYNCHRONIZATIONS] = {"synchronizations", "synchronizations", WT_UNIT_COUNT, false},
    [WT_MEASURE_COPIED] = {"copied", "bytes copied", WT_UNIT_BYTES, false},
    [WT_MEASURE_MEMORY] = {"memory", "peak memory", WT_UNIT_BYTES, false},
};

struct kernel {
    const char *name;
    uint64_t symbol; /* WT_ABSENT for whole graphs */
    bool communicates;
    struct wt_batches time;
};

struct gathering {
    struct wt_pass pass;
    struct wt_cadence cadence;
    uint64_t steps[WT_BATCHES];
    struct wt_batches totals[WT_MEASURE_COUNT];
    struct wt_map places;   /* by symbol */
    struct wt_intern names; /* numbered as the kernels are */
    WT_ARRAY(struct kernel) kernels;
    struct wt_batches *scopes; /* by family */
    uint64_t outside_ns;       /* of kernels that no step launched */
};

static unsigned batch_of(const struct gathering *all, size_t stream, uint64_t step) {
    if (!all->cadence.basis) return 0;
    return step == WT_ABSENT ? OUTSIDE : (unsigned)(step * WT_BATCHES / all->cadence.streams[stream].steps.count);
}

static void add(const struct gathering *all, struct wt_batches *batches, unsigned batch, uint64_t amount) {
    if (all->cadence.basis)
        wt_batches_add(batches, batch, amount);
    else
        wt_batches_append(batches, amount);
}

/* Kernels go by name. A symbol would not do: in an anonymous namespace it holds a hash that changes with the build. */
static struct kernel *kernel_of(struct gathering *all, uint64_t symbol) {
    const uint64_t place = wt_map_get(&all->places, symbol);
    if (place != WT_ABSENT) return &all->kernels.items[place];
    const char *name = symbol == WT_ABSENT ? WHOLE_GRAPHS : wt_pass_readable(&all->pass, symbol);
    const size_t number = wt_intern_add(&all->names, name, strlen(name));
    if (!number || !wt_map_put(&all->places, symbol, number - 1)) return NULL;
    const struct kernel first = {.name = name, .symbol = symbol, .communicates = wt_kernel_communicates(name)};
    if (number > all->kernels.count && !WT_PUSH(&all->kernels, first)) return NULL;
    return &all->kernels.items[number - 1];
}

static bool take_work(struct gathering *all, const struct wt_batch *batch, const struct wt_work *work) {
    const unsigned place = batch_of(all, batch->stream, wt_cadence_step_of(&all->cadence, batch->stream, work));
    if (batch->kind == WT_KIND_COPY) {
        if (place != OUTSIDE) add(all, &all->totals[WT_MEASURE_COPIED], place, ((const struct wt_copy *)work)->bytes);
        return true;
    }
    const bool whole = batch->kind == WT_KIND_GRAPH;
    struct kernel *kernel =
        kernel_of(all, whole ? WT_ABSENT : wt_pass_kernel_of(&all->pass, ((const struct wt_kernel *)work)->shape));
    if (!kernel) return false;
    if (place == OUTSIDE) {
        if (!kernel->communicates) wt_sum(&all->outside_ns, work->duration_ns);
        return true;
    }
    add(all, &kernel->time, place, work->duration_ns);
    add(all, &all->totals[WT_MEASURE_KERNELS], place, !whole);
    add(all, &all->totals[kernel->communicates ? WT_MEASURE_COMMUNICATION_TIME : WT_MEASURE_KERNEL_TIME], place,
        work->duration_ns);
    const struct wt_scope_paths *families = &all->cadence.families;
    for (uint32_t family = families->of_scope[work->scope]; family && !kernel->communicates;
         family = families->parents.items[family])
        add(all, &all->scopes[family], place, work->duration_ns);
    return true;
}

static void take_call(struct gathering *all, size_t stream, const struct wt_call *call) {
    const bool launches = call->category == WT_CATEGORY_LAUNCH || call->category == WT_CATEGORY_GRAPH_LAUNCH;
    if ((!launches && call->category != WT_CATEGORY_SYNC) || wt_or_zero(call->result) || wt_or_zero(call->captured))
        return;
    const unsigned place = batch_of(all, stream, wt_cadence_step_at(&all->cadence, stream, call->start_ns));
    if (place != OUTSIDE)
        add(all, &all->totals[launches ? WT_MEASURE_LAUNCHES : WT_MEASURE_SYNCHRONIZATIONS], place, 1);
}

static bool take(void *context, const struct wt_batch *whole) {
    struct gathering *all = context;
    struct wt_batch batch = *whole;
    bool done = wt_selection_apply(&all->pass, &batch);
    const size_t width = wt_schema_of(batch.kind)->width;
    for (size_t i = 0; done && i < batch.count; i++) {
        const void *row = (const uint64_t *)batch.rows + i * width;
        if (batch.kind == WT_KIND_CALL)
            take_call(all, batch.stream, row);
        else
            done = take_work(all, &batch, row);
    }
    return done;
}

static struct wt_error *gather(struct gathering *all) {
    const size_t families = wt_intern_count(&all->cadence.families.paths) + 1;
    free(all->scopes);
    if (!(all->scopes = calloc(families, sizeof *all->scopes))) return wt_error_no_memory();
    memset(all->totals, 0, sizeof all->totals);
    wt_map_clear(&all->places);
    wt_intern_clear(&all->names);
    all->kernels.count = all->outside_ns = 0;
    for (size_t stream = 0; stream < all->cadence.stream_count; stream++)
        for (size_t i = 0; i < all->cadence.streams[stream].steps.count; i++) {
            const struct wt_beat *step = &all->cadence.streams[stream].steps.items[i];
            all->steps[batch_of(all, stream, i)]++;
            add(all, &all->totals[WT_MEASURE_TIME], batch_of(all, stream, i), step->end_ns - step->start_ns);
        }
    const uint64_t kinds = (WT_WORK_KINDS & ~WT_KIND_BIT(WT_KIND_MEMSET)) | WT_KIND_BIT(WT_KIND_CALL);
    return wt_cadence_scan(&all->pass, kinds & wt_selection_kinds(&all->pass), take, all);
}

static struct wt_amount amount_of(const struct gathering *all, const struct wt_batches *batches) {
    return all->cadence.basis ? wt_batches_per_step(batches, all->steps) : wt_batches_in_all(batches);
}

static bool is_mostly_outside(const struct gathering *all) {
    const double inside_ns =
        amount_of(all, &all->totals[WT_MEASURE_KERNEL_TIME]).mean * (double)all->cadence.step_count;
    return inside_ns < (double)all->outside_ns;
}

static struct wt_amount exactly(uint64_t value) {
    if (value == WT_ABSENT) return (struct wt_amount){0};
    return (struct wt_amount){.known = true, .mean = (double)value, .median = (double)value, .samples = WT_BATCHES};
}

/* Over a whole run, batches of different kernels say nothing of noise. That of the kernels adds up instead. */
static void pool_noise(struct wt_amount *total, const struct wt_digest_entries *kernels, bool wavers) {
    double squares = 0, unsampled = 0;
    for (size_t i = 0; i < kernels->count; i++) {
        const struct wt_digest_entry *kernel = &kernels->items[i];
        if (kernel->wavers != wavers) continue;
        squares += kernel->time.error * kernel->time.error;
        if (kernel->time.samples < WT_ENOUGH_SAMPLES) unsampled += kernel->time.mean;
    }
    total->median = total->mean;
    total->error = total->robust_error = sqrt(squares);
    total->samples = unsampled > total->mean / 10 ? 1 : WT_BATCHES;
}

static uint64_t peak_memory(const struct wt_report *report) {
    uint64_t peak = WT_ABSENT;
    for (size_t i = 0; !wt_filter_picks_work(&report->filter) && i < report->memory.count; i++)
        if (report->memory.items[i].kind == WT_MEMORY_DEVICE) wt_keep_max(&peak, report->memory.items[i].peak_bytes);
    return peak;
}

static void list_totals(const struct gathering *all, struct wt_digest *digest) {
    struct wt_amount *totals = digest->totals;
    for (int measure = 0; measure < WT_MEASURE_COUNT; measure++) {
        totals[measure] = amount_of(all, &all->totals[measure]);
        if (!digest->basis && wt_measures[measure].unit != WT_UNIT_NS)
            totals[measure] = exactly((uint64_t)fmin(totals[measure].mean, 0x1p63));
    }
    if (!digest->basis) {
        totals[WT_MEASURE_TIME] = exactly(digest->report->time.span_ns);
        totals[WT_MEASURE_TIME].samples = 1;
        if (digest->report->held_ns) totals[WT_MEASURE_TIME] = (struct wt_amount){0};
        pool_noise(&totals[WT_MEASURE_KERNEL_TIME], &digest->kernels, false);
        pool_noise(&totals[WT_MEASURE_COMMUNICATION_TIME], &digest->kernels, true);
    }
    totals[WT_MEASURE_MEMORY] = exactly(peak_memory(digest->report));
    /* None is a measurement only if they were being looked for. */
    static const struct {
        enum wt_measure measure;
        enum wt_kind kind;
        const char *capture;
    } optional[] = {{WT_MEASURE_LAUNCHES, WT_KIND_CALL, "calls"},
                    {WT_MEASURE_SYNCHRONIZATIONS, WT_KIND_CALL, "calls"},
                    {WT_MEASURE_COPIED, WT_KIND_COPY, "copies"}};
    for (size_t i = 0; i < WT_COUNT(optional); i++)
        if (!all->totals[optional[i].measure].calls &&
            (!wt_report_captured(digest->report, optional[i].capture) ||
             !(wt_selection_kinds(&all->pass) & WT_KIND_BIT(optional[i].kind))))
            totals[optional[i].measure] = (struct wt_amount){0};
    const uint64_t graphs = wt_map_get(&all->places, WT_ABSENT);
    if (graphs != WT_ABSENT && all->kernels.items[graphs].time.calls)
        totals[WT_MEASURE_KERNELS] = (struct wt_amount){0};
}

/* A window that was asked for is all that was meant. */
static bool has_gaps(const struct wt_report *report) {
    for (size_t i = 0; report->filter.window == WT_ABSENT && i < report->processes.count; i++)
        if (report->processes.items[i].watched) return true;
    return wt_report_interruptions(report) > 0;
}

static const char *gap_in(const struct wt_report *report) {
    if (wt_report_has_note(report, WT_LOOPS_TOPIC))
        return "it lacks GPU work, since a graph has branches or loops; record it with --graphs launches";
    bool stopped = wt_report_has_note(report, WT_SHUT_DOWN_TOPIC);
    for (size_t i = 0; i < report->untraced.count; i++)
        stopped |= strcmp(report->untraced.items[i].reason, WT_TRACING_CUPTI) == 0;
    return stopped ? "it lacks GPU work, since CUPTI stopped tracing" : NULL;
}

static int compare_entries(const void *left, const void *right) {
    return strcmp(((const struct wt_digest_entry *)left)->name, ((const struct wt_digest_entry *)right)->name);
}

static bool list(struct gathering *all, struct wt_digest *digest) {
    struct wt_pass *pass = &all->pass;
    const struct wt_intern *paths = &all->cadence.families.paths;
    digest->basis = all->cadence.basis;
    digest->steps = all->cadence.step_count;
    digest->partial = !digest->basis && has_gaps(digest->report);
    digest->gap = gap_in(digest->report);
    digest->mostly_outside = is_mostly_outside(all);
    if (digest->basis == WT_BY_SCOPE && all->cadence.family)
        digest->step_scope = wt_pass_keep(pass, strdup(wt_intern_get(paths, all->cadence.family, NULL)));
    for (size_t i = 0; i < all->kernels.count; i++) {
        const struct kernel *kernel = &all->kernels.items[i];
        if (!kernel->time.calls) continue;
        const char *symbol =
            kernel->symbol == WT_ABSENT ? kernel->name : wt_name_text(pass->dictionary, kernel->symbol);
        const struct wt_digest_entry entry = {kernel->name, symbol, kernel->communicates,
                                              amount_of(all, &kernel->time)};
        if (!WT_PUSH(&digest->kernels, entry)) return false;
    }
    for (size_t family = 1; family <= wt_intern_count(paths); family++) {
        if (!all->scopes[family].calls) continue;
        const char *path = wt_pass_keep(pass, strdup(wt_intern_get(paths, family, NULL)));
        if (!WT_PUSH(&digest->scopes,
                     (struct wt_digest_entry){path, path, false, amount_of(all, &all->scopes[family])}))
            return false;
    }
    WT_SORT(&digest->kernels, compare_entries);
    WT_SORT(&digest->scopes, compare_entries);
    list_totals(all, digest);
    return true;
}

static struct wt_error *read_rows(struct gathering *all, const struct wt_digest_query *query) {
    struct wt_pass *pass = &all->pass;
    struct wt_error *error = wt_contents_load(&pass->contents, pass->tape, pass->chosen_streams);
    if (!error) error = wt_selection_choose_kernels(pass);
    if (!error) error = wt_cadence_begin(&all->cadence, pass);
    if (!error && !query->whole_run) error = wt_cadence_find_steps(&all->cadence, pass, query->step_scope);
    if (!error) error = gather(all);
    /* Something that merely repeats is the program's step only if most of the work lies in it. */
    if (error || all->cadence.certain || wt_filter_picks_work(&query->filter) || !is_mostly_outside(all)) return error;
    wt_cadence_forget_steps(&all->cadence);
    return gather(all);
}

struct wt_error *wt_digest_create(struct wt_tape *tape, const struct wt_digest_query *query,
                                  struct wt_digest **result) {
    struct wt_digest *digest = calloc(1, sizeof *digest);
    if (!digest) return wt_error_no_memory();
    digest->step_scope = query->step_scope;
    struct wt_error *error = wt_report_create(tape, &query->filter, NULL, &digest->report);
    if (!error) {
        struct gathering all = {0};
        error = wt_pass_begin(tape, &query->filter, &all.pass);
        if (!error) error = read_rows(&all, query);
        if (!error && !list(&all, digest)) error = wt_error_no_memory();
        error = wt_pass_end(&all.pass, error, &digest->texts);
        wt_cadence_deinit(&all.cadence);
        wt_map_deinit(&all.places);
        wt_intern_deinit(&all.names);
        free(all.kernels.items);
        free(all.scopes);
    }
    if (error) wt_digest_destroy(digest);
    *result = error ? NULL : digest;
    return error;
}

void wt_digest_destroy(struct wt_digest *digest) {
    if (!digest) return;
    wt_report_destroy(digest->report);
    wt_report_destroy(digest->texts);
    free(digest->kernels.items);
    free(digest->scopes.items);
    free(digest);
}
