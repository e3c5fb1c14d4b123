#include "profile/profile.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "analysis/match.h"
#include "config/engines.h"
#include "profile/study.h"

const char *const wt_method_keys[WT_METHOD_SCOPE + 1] = {"none", "replay", "launches", "scope"};

const char *wt_profile_format(struct wt_profile *profile, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) text = NULL;
    va_end(arguments);
    if (text && WT_PUSH(&profile->store->texts, text)) return text;
    free(text);
    profile->store->failed = true;
    return "";
}

/* With lines, a kernel was built from source, and so can be changed whatever its name. */
bool wt_kernel_is_of_a_library(const struct wt_profile_kernel *kernel) {
    static const char *const frameworks[] = {"at::native::", "at_cuda_detail::", "c10::", "cub::", "thrust::", "cupy_"};
    if (kernel->code->lines.count) return false;
    for (size_t i = 0; i < WT_COUNT(frameworks); i++)
        if (strstr(kernel->name, frameworks[i])) return true;
    return wt_kernel_is_tuned(kernel->name) || wt_kernel_communicates(kernel->name);
}

static unsigned engines_of(const struct wt_tape *tape, const struct wt_stream *stream) {
    const char *label = wt_tape_label(tape, stream, "engines");
    unsigned engines = 0;
    if (label) wt_error_free(wt_engines_parse(label, &engines));
    return engines;
}

bool wt_tape_is_profiled(const struct wt_tape *tape) {
    for (size_t i = 0; i < wt_tape_stream_count(tape); i++) {
        const struct wt_stream *stream = wt_tape_stream(tape, i);
        for (int kind = WT_KIND_MEASUREMENT; kind <= WT_KIND_SAMPLING; kind++)
            if (stream->tallies[kind].rows) return true;
        if (engines_of(tape, stream)) return true;
    }
    return false;
}

static void keep_policy(const char **policy, const char *label) {
    if (label) *policy = !*policy || strcmp(*policy, label) == 0 ? label : "mixed";
}

static void read_labels(struct wt_profile *profile, const struct wt_pass *pass) {
    for (size_t i = 0; i < pass->source_count; i++) {
        const struct wt_stream *stream = pass->sources[i].stream;
        if (!pass->chosen_streams[i]) continue;
        profile->engines |= engines_of(pass->tape, stream);
        keep_policy(&profile->cache, wt_tape_label(pass->tape, stream, "cache"));
        keep_policy(&profile->clocks, wt_tape_label(pass->tape, stream, "clocks"));
        wt_keep_max(&profile->passes, wt_number_label(pass->tape, stream, "pass"));
    }
}

static int compare_kernels(const void *left, const void *right) {
    const struct wt_profile_kernel *a = left, *b = right;
    int order = wt_descending(a->total_ns, b->total_ns);
    if (!order) order = wt_descending(a->samples, b->samples);
    if (!order) order = strcmp(a->symbol, b->symbol);
    return order ? order : wt_ascending(a->file, b->file);
}

static int compare_scopes(const void *left, const void *right) {
    const struct wt_profile_measurement *a = left, *b = right;
    const int order = wt_compare_texts(a->path, b->path);
    return order ? order : wt_ascending(a->start_ns, b->start_ns);
}

static const char *why_no_counters(struct wt_profile *profile, const struct wt_profile_kernel *kernel) {
    const struct wt_profile_measurement *first = kernel->measurements.count ? kernel->measurements.items : NULL;
    if (first && first->counters.count) return NULL;
    if (first && first->unequal) return WT_UNEQUAL_PASSES;
    if (!(profile->engines & WT_ENGINE_COUNTERS)) return "the counters engine was not asked for";
    if (!first) return "it was not chosen, or ran only in graphs; name it with --kernel, and launch it outside a graph";
    if (first->method != WT_METHOD_NONE || !first->reason) return "its measurement yielded nothing; see the notes";
    return wt_profile_format(
        profile, "it was not replayed, because %s, and too few launches followed for one pass each", first->reason);
}

static void judge_kernel(struct wt_profile *profile, struct wt_profile_kernel *kernel) {
    const bool measured = kernel->measurements.count && wt_measurement_yielded(kernel->measurements.items);
    kernel->code = kernel->measurements.count ? &kernel->measurements.items->code : &kernel->sampled;
    kernel->no_counters = why_no_counters(profile, kernel);
    wt_kernel_place(profile, kernel);
    for (size_t i = 0; i < kernel->measurements.count && wt_measurement_yielded(&kernel->measurements.items[i]); i++) {
        struct wt_profile_measurement *measurement = &kernel->measurements.items[i];
        profile->store->failed |= !wt_counters_derive(measurement);
        wt_faults_find(profile, kernel, measurement, &measurement->faults);
        measurement->bottleneck = wt_bottleneck_of(profile, measurement);
    }
    if (measured) {
        kernel->bottleneck = kernel->measurements.items->bottleneck;
        return;
    }
    struct wt_profile_measurement samples = {
        .calls = kernel->calls, .total_ns = kernel->total_ns, .code = *kernel->code};
    wt_faults_find(profile, kernel, &samples, &kernel->sampled_faults);
    samples.faults = kernel->sampled_faults;
    kernel->bottleneck = wt_bottleneck_of(profile, &samples);
}

static void judge_scope(struct wt_profile *profile, struct wt_profile_measurement *scope) {
    profile->store->failed |= !wt_counters_derive(scope);
    scope->bottleneck = wt_bottleneck_of(profile, scope);
    if (!scope->unequal) return;
    const char *sentence = wt_profile_format(profile, "A measurement of %s has no counters: " WT_UNEQUAL_PASSES ".",
                                             scope->path ? scope->path : "a scope");
    if (!profile->missing.count || strcmp(profile->missing.items[profile->missing.count - 1], sentence) != 0)
        profile->store->failed |= !WT_PUSH(&profile->missing, sentence);
}

/* One whose counters were discarded may still have the sass engine's counts, but explains little. */
static bool covers(const struct wt_profile_kernel *kernel, const struct wt_shape *launch) {
    for (size_t i = 0; i < kernel->measurements.count; i++) {
        const struct wt_profile_measurement *measurement = &kernel->measurements.items[i];
        if (wt_same_launch(measurement->launch, launch))
            return wt_measurement_yielded(measurement) && !measurement->unequal;
    }
    return false;
}

static void add_coverage(struct wt_profile *profile, const struct wt_report_kernel *traced) {
    for (size_t i = 0; i < traced->shapes.count; i++) {
        bool measured = false, sampled = false;
        for (size_t j = 0; j < profile->kernels.count; j++) {
            const struct wt_profile_kernel *kernel = &profile->kernels.items[j];
            if (kernel->symbol != traced->symbol) continue;
            measured |= covers(kernel, traced->shapes.items[i].launch);
            sampled |= kernel->code->stalls.samples > 0;
        }
        if (profile->engines & (WT_ENGINE_COUNTERS | WT_ENGINE_SASS) || measured)
            wt_sum(&profile->measured_ns, measured ? traced->shapes.items[i].total_ns : 0);
        if (profile->engines & WT_ENGINE_PC || sampled)
            wt_sum(&profile->sampled_ns, sampled ? traced->shapes.items[i].total_ns : 0);
    }
}

/* It goes by the whole of the chosen streams, so that a filter is not taken for an engine's failure. */
static void list_missing(struct wt_profile *profile, const struct wt_pass *pass) {
    static const struct {
        enum wt_engine engine;
        enum wt_kind kind;
        const char *sentence;
    } yields[] = {
        {WT_ENGINE_PC, WT_KIND_PC_SAMPLE,
         "The pc engine took no samples. Unless a note says why, the kernels were too short for its period: lower "
         "--pc-period."},
        {WT_ENGINE_COUNTERS, WT_KIND_METRIC,
         "The counters engine measured nothing. Unless a note says why, no launch outside a graph passed --kernel and "
         "--skip."},
        {WT_ENGINE_SASS, WT_KIND_INSTRUCTION,
         "The sass engine counted nothing. Unless a note says why, no launch outside a graph passed --kernel and "
         "--skip."},
        {WT_ENGINE_PM, WT_KIND_PM_SAMPLE, "The pm engine took no samples. --gpm fills the same tracks from NVML."},
        {WT_ENGINE_SCOPES, WT_KIND_METRIC,
         "The scopes engine measured nothing. Unless a note says why, no range matched --counter-scope."},
    };
    bool done = true;
    for (size_t i = 0; i < WT_COUNT(yields); i++) {
        bool asked = false, yielded = false;
        for (size_t j = 0; j < pass->source_count; j++) {
            const struct wt_stream *stream = pass->sources[j].stream;
            if (!pass->chosen_streams[j] || !(engines_of(pass->tape, stream) & yields[i].engine)) continue;
            asked = true;
            yielded |= stream->tallies[yields[i].kind].rows > 0;
        }
        if (asked && !yielded) done &= WT_PUSH(&profile->missing, yields[i].sentence);
    }
    profile->store->failed |= !done;
}

static void study(struct wt_profile *profile, struct wt_report *report) {
    WT_SORT(&profile->kernels, compare_kernels);
    WT_SORT(&profile->scopes, compare_scopes);
    for (size_t i = 0; i < profile->kernels.count; i++) judge_kernel(profile, &profile->kernels.items[i]);
    for (size_t i = 0; i < profile->scopes.count; i++) judge_scope(profile, &profile->scopes.items[i]);
    for (size_t i = 0; i < report->kernels.count; i++) add_coverage(profile, &report->kernels.items[i]);
    wt_profile_add_findings(profile, report);
}

void wt_measurement_deinit(struct wt_profile_measurement *measurement) {
    wt_code_deinit(&measurement->code);
    free(measurement->counters.items);
    free(measurement->faults.items);
}

static void destroy(struct wt_profile *profile) {
    for (size_t i = 0; i < profile->kernels.count; i++) {
        struct wt_profile_kernel *kernel = &profile->kernels.items[i];
        for (size_t j = 0; j < kernel->measurements.count; j++) wt_measurement_deinit(&kernel->measurements.items[j]);
        wt_code_deinit(&kernel->sampled);
        free(kernel->measurements.items);
        free(kernel->sampled_faults.items);
    }
    for (size_t i = 0; i < profile->scopes.count; i++) wt_measurement_deinit(&profile->scopes.items[i]);
    struct wt_profile_store *store = profile->store;
    wt_places_deinit(store);
    for (size_t i = 0; i < store->texts.count; i++) free(store->texts.items[i]);
    void *const owned[] = {profile->kernels.items,
                           profile->scopes.items,
                           profile->sources.items,
                           profile->missing.items,
                           store->texts.items,
                           store,
                           profile};
    for (size_t i = 0; i < WT_COUNT(owned); i++) free(owned[i]);
}

static struct wt_profile *new_profile(const struct wt_report *report) {
    struct wt_profile *profile = malloc(sizeof *profile);
    struct wt_profile_store *store = calloc(1, sizeof *store);
    if (!profile || !store) {
        free(profile);
        free(store);
        return NULL;
    }
    *profile = (struct wt_profile){.passes = 1,
                                   .held_ns = report->held_ns,
                                   .pc_period = WT_ABSENT,
                                   .samples = WT_ABSENT,
                                   .dropped_samples = WT_ABSENT,
                                   .foreign_samples = WT_ABSENT,
                                   .pm_samples = WT_ABSENT,
                                   .measured_ns = WT_ABSENT,
                                   .sampled_ns = WT_ABSENT,
                                   .store = store};
    return profile;
}

struct wt_error *wt_profile_attach(struct wt_tape *tape, struct wt_report *report) {
    if (report->profile || !wt_tape_is_profiled(tape)) return NULL;
    struct wt_profile *profile = report->profile = new_profile(report);
    if (!profile) return wt_error_no_memory();
    report->destroy_profile = destroy;
    struct wt_pass pass;
    struct wt_error *error = wt_pass_begin(tape, &report->filter, &pass);
    if (!error) error = wt_stored_init(&profile->store->stored, tape);
    if (!error) error = wt_profile_gather(profile, report, &pass);
    if (!error) {
        read_labels(profile, &pass);
        list_missing(profile, &pass);
        study(profile, report);
    }
    struct wt_report *outline = NULL;
    error = wt_pass_end(&pass, error, &outline);
    wt_report_destroy(outline);
    if (!error && profile->store->failed) return wt_error_no_memory();
    /* Another run in the same directory may be the profiled one. */
    if (!error && !profile->engines && !profile->kernels.count && !profile->scopes.count &&
        profile->pm_samples == WT_ABSENT) {
        destroy(profile);
        report->profile = NULL;
    }
    return error;
}

struct wt_error *wt_profiled_report_create(struct wt_tape *tape, const struct wt_filter *filter,
                                           const struct wt_report_progress *progress, struct wt_report **report) {
    struct wt_error *error = wt_report_create(tape, filter, progress, report);
    if (error || !(error = wt_profile_attach(tape, *report))) return error;
    wt_report_destroy(*report);
    *report = NULL;
    return error;
}
