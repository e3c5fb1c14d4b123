/* From the engines' rows to kernels and measurements. */
#include <string.h>

#include "analysis/match.h"
#include "config/metrics.h"
#include "profile/study.h"

/* Fewer samples than this say little about an instruction. */
enum { ENOUGH_SAMPLES = 2000 };

/* A measurement, until it is known which cubin its kernel is from. */
struct draft {
    struct wt_profile_measurement measurement;
    uint64_t symbol, file;
};

struct gathering {
    struct wt_profile *profile;
    const struct wt_report *report;
    struct wt_pass *pass;
    WT_ARRAY(struct draft) drafts;
    struct wt_map draft_places;       /* by stream and number */
    struct wt_map kernel_places;      /* by symbol and file */
    struct wt_map files;              /* by symbol: its cubin, or 0 if it is in several */
    struct wt_map instruction_places; /* by code, function and offset */
    struct wt_map traced;             /* by a symbol's address, its place among the report's kernels */
};

static const struct wt_report_kernel *traced_kernel(const struct gathering *all, const char *symbol) {
    const uint64_t place = wt_map_get(&all->traced, (uintptr_t)symbol);
    return place == WT_ABSENT ? NULL : &all->report->kernels.items[place];
}

/* Samples have no scope or origin, so such a filter can only choose among whole kernels. */
static bool is_chosen(struct gathering *all, uint64_t symbol) {
    const struct wt_filter *filter = &all->report->filter;
    const char *text = wt_name_text(all->pass->dictionary, symbol);
    if (!wt_filter_picks_work(filter) || traced_kernel(all, text)) return true;
    return !filter->scope && !wt_filter_has_origin(filter) &&
           wt_match_kernel(filter->name, wt_pass_readable(all->pass, symbol), text);
}

static bool is_in_view(struct gathering *all, size_t stream, uint64_t time_ns, uint64_t device) {
    struct wt_pass *pass = all->pass;
    return time_ns >= pass->from_ns && time_ns < pass->work_to_ns &&
           wt_selection_has_gpu(pass, wt_pass_gpu(pass, stream, device));
}

static const char *path_of(struct gathering *all, uint64_t scope) {
    const char *names[WT_MAX_SCOPE_PATH], *path = NULL;
    for (size_t i = 0, count = wt_scope_path(all->report->dictionary, scope, names); i < count; i++)
        path = i ? wt_profile_format(all->profile, "%s/%s", path, names[i]) : names[i];
    return path;
}

static bool take_measurement(struct gathering *all, size_t stream, const struct wt_measurement *row) {
    struct wt_pass *pass = all->pass;
    const struct wt_shape *launch = wt_dictionary_shape(pass->dictionary, row->shape);
    const struct wt_report_process *process = pass->sources[stream].process;
    if (!process || !is_in_view(all, stream, row->start_ns, row->device)) return true;
    if (pass->chosen_scopes && !pass->chosen_scopes[row->scope]) return true;
    if (launch ? !is_chosen(all, launch->name) : pass->report->filter.name != NULL) return true;
    const uint32_t gpu = wt_pass_gpu(pass, stream, row->device);
    const struct draft draft = {
        .symbol = launch ? launch->name : 0,
        .measurement = {
            .process = all->report->processes.items + (process - pass->report->processes.items),
            .device = pass->report->devices.items[gpu].number,
            .gpu = pass->report->devices.items[gpu].properties,
            .start_ns = row->start_ns,
            .held_ns = row->duration_ns,
            .method = row->method <= WT_METHOD_SCOPE ? row->method : WT_METHOD_NONE,
            .passes = row->passes,
            .cold = row->cold == 1,
            .reason = wt_optional_text(pass->dictionary, row->reason),
            .scope = row->scope,
            .path = row->scope || launch ? path_of(all, row->scope) : wt_name_text(pass->dictionary, row->range),
            .launch = launch,
            .calls = WT_ABSENT,
            .total_ns = WT_ABSENT,
            .code.counts = WT_NO_COUNTS,
        }};
    return wt_map_put(&all->draft_places, wt_pair_key(stream, row->measurement), all->drafts.count) &&
           WT_PUSH(&all->drafts, draft);
}

/* NULL if the filter left it out, or the job died before it was complete. */
static struct draft *draft_of(const struct gathering *all, size_t stream, uint64_t number) {
    const uint64_t place = wt_map_get(&all->draft_places, wt_pair_key(stream, number));
    return place == WT_ABSENT ? NULL : &all->drafts.items[place];
}

/* It lasts until the next is added. */
static struct wt_profile_kernel *kernel_of(struct gathering *all, uint64_t symbol, uint64_t file) {
    struct wt_profile *profile = all->profile;
    const uint64_t key = wt_pair_key(symbol, file), place = wt_map_get(&all->kernel_places, key);
    if (place != WT_ABSENT) return &profile->kernels.items[place];
    const struct wt_profile_kernel kernel = {
        .name = wt_profile_format(profile, "%s", wt_pass_readable(all->pass, symbol)),
        .symbol = wt_name_text(all->pass->dictionary, symbol),
        .file = file,
        .calls = WT_ABSENT,
        .total_ns = WT_ABSENT,
        .sampled.counts = WT_NO_COUNTS,
    };
    const uint64_t sole_file = wt_map_get(&all->files, symbol) == WT_ABSENT ? file : 0;
    if (!wt_map_put(&all->kernel_places, key, profile->kernels.count) || !wt_map_put(&all->files, symbol, sole_file) ||
        !WT_PUSH(&profile->kernels, kernel))
        return NULL;
    return &profile->kernels.items[profile->kernels.count - 1];
}

/* `owner` tells the code from all others. */
static struct wt_profile_instruction *instruction_of(struct gathering *all, struct wt_profile_code *code,
                                                     uint64_t owner, uint64_t callee, uint64_t offset) {
    const uint64_t key = wt_pair_key(wt_pair_key(owner, callee), offset);
    const uint64_t place = wt_map_get(&all->instruction_places, key);
    if (place < code->instructions.count) return &code->instructions.items[place];
    if (!wt_map_put(&all->instruction_places, key, code->instructions.count)) return NULL;
    return wt_code_append(code, wt_optional_text(all->pass->dictionary, callee), offset);
}

static struct wt_profile_instruction *measured_instruction(struct gathering *all, struct draft *draft, uint64_t file,
                                                           uint64_t function, uint64_t offset) {
    if (function == draft->symbol || !draft->file) draft->file = wt_or_zero(file);
    return instruction_of(all, &draft->measurement.code, 2 * (uint64_t)(draft - all->drafts.items),
                          function == draft->symbol ? 0 : function, offset);
}

static bool take_sample(struct gathering *all, size_t stream, const struct wt_pc_sample *row) {
    if (!wt_or_zero(row->samples)) return true;
    struct wt_profile_instruction *instruction;
    if (wt_or_zero(row->measurement)) {
        struct draft *draft = draft_of(all, stream, row->measurement);
        if (!draft) return true;
        instruction = measured_instruction(all, draft, row->file, row->function, row->offset);
    } else {
        if (!is_in_view(all, stream, row->time_ns, row->device) || !is_chosen(all, row->function)) return true;
        struct wt_profile_kernel *kernel = kernel_of(all, row->function, wt_or_zero(row->file));
        if (!kernel) return false;
        instruction = instruction_of(all, &kernel->sampled, 2 * (uint64_t)(kernel - all->profile->kernels.items) + 1, 0,
                                     row->offset);
    }
    const struct wt_stall stall = {wt_name_text(all->pass->dictionary, row->reason), row->samples, row->not_issued};
    return instruction && wt_stalls_add(&instruction->stalls, stall);
}

static bool take_counts(struct gathering *all, size_t stream, const struct wt_instruction_counts *row) {
    struct draft *draft = draft_of(all, stream, row->measurement);
    if (!draft) return true;
    struct wt_profile_instruction *instruction =
        measured_instruction(all, draft, row->file, row->function, row->offset);
    if (!instruction) return false;
    const struct wt_counts counts = {
        row->executions,           row->active_threads,    row->predicated_threads,      row->global_sectors,
        row->ideal_global_sectors, row->shared_wavefronts, row->ideal_shared_wavefronts, row->local_sectors,
        row->divergent_branches};
    wt_counts_add(&instruction->counts, &counts);
    return true;
}

static bool take_metric(struct gathering *all, size_t stream, const struct wt_metric_value *row) {
    struct draft *draft = draft_of(all, stream, row->measurement);
    struct wt_profile_counter counter = {.name = wt_name_text(all->pass->dictionary, row->name)};
    memcpy(&counter.value, &row->value, sizeof counter.value);
    if (!draft || !isfinite(counter.value) || !isnan(wt_profile_value(&draft->measurement, counter.name))) return true;
    const struct wt_known_metric *known = wt_known_metric_find(counter.name);
    counter.key = known ? known->key : NULL;
    return WT_PUSH(&draft->measurement.counters, counter);
}

static void take_sampling(struct gathering *all, size_t stream, const struct wt_sampling *row) {
    struct wt_profile *profile = all->profile;
    const uint64_t time_ns =
        wt_max(row->start_ns, wt_min(row->start_ns + wt_or_zero(row->duration_ns), all->pass->from_ns));
    if (wt_or_zero(row->measurement) || !is_in_view(all, stream, time_ns, row->device)) return;
    if (strcmp(wt_name_text(all->pass->dictionary, row->engine), "pm") == 0) {
        wt_sum(&profile->pm_samples, row->samples);
        return;
    }
    wt_keep_max(&profile->pc_period, row->period);
    wt_sum(&profile->samples, row->samples);
    wt_sum(&profile->dropped_samples, row->dropped);
    wt_sum(&profile->foreign_samples, row->foreign);
    profile->uncounted_drops |= row->dropped == WT_ABSENT;
}

static struct wt_error *visit(void *context, const struct wt_batch *batch) {
    const size_t width = wt_schema_of(batch->kind)->width;
    bool done = true;
    for (size_t i = 0; done && i < batch->count; i++) {
        const void *row = (const uint64_t *)batch->rows + i * width;
        switch (batch->kind) {
        case WT_KIND_MEASUREMENT: done = take_measurement(context, batch->stream, row); break;
        case WT_KIND_METRIC: done = take_metric(context, batch->stream, row); break;
        case WT_KIND_PC_SAMPLE: done = take_sample(context, batch->stream, row); break;
        case WT_KIND_INSTRUCTION: done = take_counts(context, batch->stream, row); break;
        default: take_sampling(context, batch->stream, row);
        }
    }
    return done ? NULL : wt_error_no_memory();
}

/* ---- Joining with the trace ---- */

bool wt_same_launch(const struct wt_shape *a, const struct wt_shape *b) {
    return a->grid_x == b->grid_x && a->grid_y == b->grid_y && a->grid_z == b->grid_z && a->block_x == b->block_x &&
           a->block_y == b->block_y && a->block_z == b->block_z;
}

static void join_trace(const struct wt_report_kernel *traced, struct wt_profile_measurement *measurement) {
    const struct wt_shape *measured = measurement->launch;
    for (size_t i = 0; traced && i < traced->shapes.count; i++) {
        const struct wt_report_shape *shape = &traced->shapes.items[i];
        if (!wt_same_launch(shape->launch, measured)) continue;
        wt_sum(&measurement->calls, shape->calls);
        wt_sum(&measurement->total_ns, shape->total_ns);
        if (measurement->launch != measured || shape->launch->dynamic_shared_bytes != measured->dynamic_shared_bytes)
            continue;
        measurement->launch = shape->launch;
        measurement->occupancy = shape->occupancy;
    }
}

/* Takes over what the draft owns. */
static bool place_draft(struct gathering *all, struct draft *draft) {
    struct wt_profile_measurement *measurement = &draft->measurement;
    bool done;
    wt_counters_discard_unequal(measurement);
    if (measurement->launch) {
        const uint64_t file = draft->file ? draft->file : wt_or_zero(wt_map_get(&all->files, draft->symbol));
        struct wt_profile_kernel *kernel = kernel_of(all, draft->symbol, file);
        if (kernel) join_trace(traced_kernel(all, kernel->symbol), measurement);
        done = kernel && WT_PUSH(&kernel->measurements, *measurement);
    } else {
        done = WT_PUSH(&all->profile->scopes, *measurement);
    }
    if (done) *measurement = (struct wt_profile_measurement){0};
    return done;
}

static int compare_measurements(const void *left, const void *right) {
    const struct wt_profile_measurement *a = left, *b = right;
    int order = wt_measurement_yielded(b) - wt_measurement_yielded(a);
    if (!order) order = wt_descending(a->total_ns, b->total_ns);
    if (!order) order = !a->counters.count - !b->counters.count;
    return order ? order : wt_ascending(a->start_ns, b->start_ns);
}

/* Whether a measurement of such a launch yielded anything. */
static bool is_measured(const struct wt_profile_kernel *kernel, const struct wt_shape *launch) {
    for (size_t i = 0; i < kernel->measurements.count; i++)
        if (wt_measurement_yielded(&kernel->measurements.items[i]) &&
            wt_same_launch(kernel->measurements.items[i].launch, launch))
            return true;
    return false;
}

/* An attempt that came to nothing is of no interest once another like it has succeeded. */
static void drop_failed_attempts(struct wt_profile_kernel *kernel) {
    for (size_t i = kernel->measurements.count; i-- > 0;) {
        struct wt_profile_measurement *attempt = &kernel->measurements.items[i];
        if (attempt->method != WT_METHOD_NONE || wt_measurement_yielded(attempt) ||
            !is_measured(kernel, attempt->launch))
            continue;
        wt_measurement_deinit(attempt);
        memmove(attempt, attempt + 1, (--kernel->measurements.count - i) * sizeof *attempt);
    }
}

static bool settle_kernel(struct wt_profile *profile, struct wt_profile_kernel *kernel) {
    wt_kernel_drop_foreign_samples(profile, kernel);
    bool done = wt_code_settle(&kernel->sampled);
    kernel->samples = kernel->sampled.stalls.samples;
    for (size_t i = 0; done && i < kernel->measurements.count; i++) {
        struct wt_profile_code *code = &kernel->measurements.items[i].code;
        done = wt_code_settle(code);
        code->dense = code->stalls.samples >= wt_min(kernel->samples + 1, ENOUGH_SAMPLES);
        if (done && !code->dense && kernel->samples)
            done = wt_code_take_samples(code, &kernel->sampled) && wt_code_settle(code);
    }
    drop_failed_attempts(kernel);
    WT_SORT(&kernel->measurements, compare_measurements);
    return done;
}

/* Launches do not say which cubin they ran. Of kernels that share a name, each gets those like its measurements. */
static void add_times(const struct wt_profile *profile, const struct wt_report_kernel *traced,
                      struct wt_profile_kernel *kernel) {
    size_t namesakes = 0;
    for (size_t i = 0; i < profile->kernels.count; i++) namesakes += profile->kernels.items[i].symbol == kernel->symbol;
    if (namesakes == 1) {
        kernel->calls = traced->durations.calls;
        kernel->total_ns = traced->durations.total_ns;
        return;
    }
    for (size_t i = 0; i < traced->shapes.count; i++) {
        if (!is_measured(kernel, traced->shapes.items[i].launch)) continue;
        wt_sum(&kernel->calls, traced->shapes.items[i].calls);
        wt_sum(&kernel->total_ns, traced->shapes.items[i].total_ns);
    }
}

static bool assemble(struct gathering *all) {
    struct wt_profile *profile = all->profile;
    /* Those that name their cubin come first, so that the others can tell whether their kernel has only one. */
    for (int named = 1; named >= 0; named--)
        for (size_t i = 0; i < all->drafts.count; i++)
            if ((all->drafts.items[i].file != 0) == named && !place_draft(all, &all->drafts.items[i])) return false;
    for (size_t i = 0; i < profile->kernels.count; i++) {
        struct wt_profile_kernel *kernel = &profile->kernels.items[i];
        const struct wt_report_kernel *traced = traced_kernel(all, kernel->symbol);
        if (!settle_kernel(profile, kernel)) return false;
        if (traced) add_times(profile, traced, kernel);
    }
    return true;
}

struct wt_error *wt_profile_gather(struct wt_profile *profile, const struct wt_report *report, struct wt_pass *pass) {
    struct gathering all = {.profile = profile, .report = report, .pass = pass};
    struct wt_error *error = NULL;
    for (size_t i = 0; !error && i < report->kernels.count; i++)
        if (!wt_map_put(&all.traced, (uintptr_t)report->kernels.items[i].symbol, i)) error = wt_error_no_memory();
    struct wt_scan scan = {
        .kinds = WT_KIND_BIT(WT_KIND_MEASUREMENT), .streams = pass->chosen_streams, .visit = visit, .context = &all};
    if (!error) error = wt_tape_scan(pass->tape, &scan);
    scan.kinds = WT_KIND_BIT(WT_KIND_METRIC) | WT_KIND_BIT(WT_KIND_PC_SAMPLE) | WT_KIND_BIT(WT_KIND_INSTRUCTION) |
                 WT_KIND_BIT(WT_KIND_SAMPLING);
    if (!error) error = wt_tape_scan(pass->tape, &scan);
    if (!error && !assemble(&all)) error = wt_error_no_memory();
    for (size_t i = 0; i < all.drafts.count; i++) wt_measurement_deinit(&all.drafts.items[i].measurement);
    free(all.drafts.items);
    struct wt_map *const maps[] = {&all.draft_places, &all.kernel_places, &all.files, &all.instruction_places,
                                   &all.traced};
    for (size_t i = 0; i < WT_COUNT(maps); i++) wt_map_deinit(maps[i]);
    return error;
}
