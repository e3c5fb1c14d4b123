#include "sources/nvidia/glossary/glossary.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/library.h"
#include "base/spelling.h"
#include "sources/nvidia/cupti_library.h"
#include "sources/nvidia/engines/metric_set.h"

static const char *const types[CUPTI_METRIC_TYPE__COUNT] = {"counter", "ratio", "throughput"};

/* Those that the engines have no use for. */
static struct lists {
    __typeof__(cuptiProfilerHostGetSupportedChips) *chips;
    __typeof__(cuptiProfilerHostGetMetricProperties) *properties;
    __typeof__(cuptiSassMetricsGetNumOfMetrics) *count_sass;
    __typeof__(cuptiSassMetricsGetMetrics) *sass;
} lists;

static const struct wt_import list_imports[] = {
    {"cuptiProfilerHostGetSupportedChips", offsetof(struct lists, chips), false},
    {"cuptiProfilerHostGetMetricProperties", offsetof(struct lists, properties), false},
    {"cuptiSassMetricsGetNumOfMetrics", offsetof(struct lists, count_sass), false},
    {"cuptiSassMetricsGetMetrics", offsetof(struct lists, sass), false},
};

static struct driver {
    __typeof__(cuInit) *init;
    __typeof__(cuDriverGetVersion) *get_version;
    __typeof__(cuDeviceGetCount) *get_count;
} driver;

static const struct wt_import driver_imports[] = {
    {"cuInit", offsetof(struct driver, init), false},
    {"cuDriverGetVersion", offsetof(struct driver, get_version), false},
    {"cuDeviceGetCount", offsetof(struct driver, get_count), false},
};

/* Returns how many GPUs there are. If there is one, `version` becomes the driver's. */
static int start_driver(int *version) {
    unsetenv("CUDA_INJECTION64_PATH");
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    int count = 0;
    if (!library || wt_library_import(library, driver_imports, WT_COUNT(driver_imports), &driver) ||
        driver.init(0) != CUDA_SUCCESS || driver.get_count(&count) != CUDA_SUCCESS)
        return 0;
    return count && driver.get_version(version) == CUDA_SUCCESS ? count : 0;
}

static struct wt_error *ask_for_chip(enum wt_error_code code, const char *cause) {
    CUpti_Profiler_Host_GetSupportedChips_Params known = WT_PARAMS(Profiler_Host_GetSupportedChips, .pPriv = NULL);
    char names[2048] = "";
    if (lists.chips(&known) != CUPTI_SUCCESS) known.numChips = 0;
    for (size_t i = 0; i < known.numChips; i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), " %s", known.ppChipNames[i]);
    return wt_error_new(code, "%s; name one with --chip, as GA100 for an A100 or GH100 for an H100. CUPTI knows%s",
                        cause, *names ? names : " none");
}

static struct wt_error *take_named_chip(struct wt_glossary *glossary, const char *chip) {
    CUpti_Profiler_Host_GetSupportedChips_Params known = WT_PARAMS(Profiler_Host_GetSupportedChips, .pPriv = NULL);
    const CUptiResult result = lists.chips(&known);
    if (result != CUPTI_SUCCESS) return wt_cupti_refused(result);
    for (size_t i = 0; i < known.numChips; i++)
        if (strcasecmp(known.ppChipNames[i], chip) == 0)
            snprintf(glossary->chip, sizeof glossary->chip, "%s", known.ppChipNames[i]);
    char cause[128];
    snprintf(cause, sizeof cause, "there is no chip '%.64s'", chip);
    return *glossary->chip ? NULL : ask_for_chip(WT_ERROR_USAGE, cause);
}

static struct wt_error *take_chip_of_gpu(struct wt_glossary *glossary, uint64_t device, int gpus) {
    if (!gpus) return ask_for_chip(WT_ERROR_UNAVAILABLE, "CUDA sees no GPU whose chip could be taken");
    if (device >= (uint64_t)gpus)
        return wt_error_new(WT_ERROR_USAGE, "there is no GPU %" PRIu64 "; CUDA sees %d, counted from 0", device, gpus);
    /* This may be refused for lack of a permission that the name does not need. */
    wt_perf.ProfilerInitialize(&WT_PARAMS(Profiler_Initialize, .pPriv = NULL));
    CUpti_Device_GetChipName_Params asking = WT_PARAMS(Device_GetChipName, .deviceIndex = device);
    const CUptiResult result = wt_perf.DeviceGetChipName(&asking);
    if (result == CUPTI_SUCCESS) {
        snprintf(glossary->chip, sizeof glossary->chip, "%s", asking.pChipName);
        return NULL;
    }
    char cause[256];
    snprintf(cause, sizeof cause, "CUPTI does not name the chip of GPU %" PRIu64 ": %s", device,
             wt_cupti_describe(result));
    return ask_for_chip(WT_ERROR_UNAVAILABLE, cause);
}

static char *copy(const char *text, bool *whole) {
    char *copied = text && *text ? strdup(text) : NULL;
    *whole &= copied || !text || !*text;
    return copied;
}

/* CUPTI reuses the memory of its texts. */
static CUptiResult add(struct wt_glossary *glossary, const char *name, const char *description, const char *type,
                       const char *unit, const char *hardware) {
    bool whole = true;
    if (!name || !*name) return CUPTI_SUCCESS;
    if (!WT_RESERVE(&glossary->metrics, glossary->metrics.count + 1)) return CUPTI_ERROR_OUT_OF_MEMORY;
    glossary->metrics.items[glossary->metrics.count++] = (struct wt_base_metric){
        copy(name, &whole), copy(description, &whole), type, copy(unit, &whole), copy(hardware, &whole)};
    return whole ? CUPTI_SUCCESS : CUPTI_ERROR_OUT_OF_MEMORY;
}

static CUptiResult list_sass(struct wt_glossary *glossary) {
    CUpti_SassMetrics_GetNumOfMetrics_Params counting =
        WT_PARAMS(SassMetrics_GetNumOfMetrics, .pChipName = glossary->chip);
    CUptiResult result = lists.count_sass(&counting);
    if (result != CUPTI_SUCCESS || !counting.numOfMetrics) return result;
    CUpti_SassMetrics_MetricDetails *all = calloc(counting.numOfMetrics, sizeof *all);
    if (!all) return CUPTI_ERROR_OUT_OF_MEMORY;
    result = lists.sass(&WT_PARAMS(SassMetrics_GetMetrics, .pChipName = glossary->chip,
                                   .numOfMetrics = counting.numOfMetrics, .pMetricsList = all));
    for (size_t i = 0; result == CUPTI_SUCCESS && i < counting.numOfMetrics; i++)
        result = add(glossary, all[i].pMetricName, all[i].pMetricDescription, NULL, NULL, NULL);
    free(all);
    return result;
}

static CUptiResult list_counters(struct wt_glossary *glossary) {
    CUpti_Profiler_Host_Initialize_Params opening =
        WT_PARAMS(Profiler_Host_Initialize, .pChipName = glossary->chip,
                  .profilerType = glossary->engine == WT_ENGINE_PM ? CUPTI_PROFILER_TYPE_PM_SAMPLING
                                                                   : CUPTI_PROFILER_TYPE_RANGE_PROFILER);
    CUptiResult result = wt_perf.ProfilerHostInitialize(&opening);
    if (result == CUPTI_SUCCESS) glossary->host = opening.pHostObject;
    for (CUpti_MetricType type = 0; result == CUPTI_SUCCESS && type < CUPTI_METRIC_TYPE__COUNT; type++) {
        CUpti_Profiler_Host_GetBaseMetrics_Params all =
            WT_PARAMS(Profiler_Host_GetBaseMetrics, .pHostObject = glossary->host, .metricType = type);
        result = wt_perf.ProfilerHostGetBaseMetrics(&all);
        for (size_t i = 0; result == CUPTI_SUCCESS && i < all.numMetrics; i++) {
            CUpti_Profiler_Host_GetMetricProperties_Params one = WT_PARAMS(
                Profiler_Host_GetMetricProperties, .pHostObject = glossary->host, .pMetricName = all.ppMetricNames[i]);
            if (lists.properties(&one) != CUPTI_SUCCESS) one.pDescription = one.pDimUnit = one.pHwUnit = NULL;
            result = add(glossary, all.ppMetricNames[i], one.pDescription, types[type], one.pDimUnit, one.pHwUnit);
        }
    }
    return result;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct wt_base_metric *)a)->name, ((const struct wt_base_metric *)b)->name);
}

struct wt_error *wt_glossary_init(struct wt_glossary *glossary, const char *cupti, const char *chip, uint64_t device,
                                  enum wt_engine engine) {
    *glossary = (struct wt_glossary){.engine = engine};
    int version = CUDA_VERSION;
    const int gpus = chip ? 0 : start_driver(&version);
    struct wt_error *error = wt_cupti_load(cupti, version / 1000);
    if (error) return error;
    if (!(wt_perf_bind(wt_cupti.library) & engine) ||
        wt_library_import(wt_cupti.library, list_imports, WT_COUNT(list_imports), &lists))
        return wt_error_new(WT_ERROR_VERSION, "this CUPTI cannot list metrics; choose that of CUDA 12.6 or later with "
                                              "--cupti or WARPTAPE_CUPTI");
    if ((error = chip ? take_named_chip(glossary, chip) : take_chip_of_gpu(glossary, device, gpus))) return error;
    const CUptiResult result = engine == WT_ENGINE_SASS ? list_sass(glossary) : list_counters(glossary);
    if (result != CUPTI_SUCCESS || !glossary->metrics.count)
        return wt_error_new(WT_ERROR_UNAVAILABLE,
                            "CUPTI lists no metrics of this engine for %s (%s); try another engine", glossary->chip,
                            wt_cupti_describe(result));
    qsort(glossary->metrics.items, glossary->metrics.count, sizeof *glossary->metrics.items, by_name);
    return NULL;
}

void wt_glossary_deinit(struct wt_glossary *glossary) {
    if (glossary->host)
        wt_perf.ProfilerHostDeinitialize(&WT_PARAMS(Profiler_Host_Deinitialize, .pHostObject = glossary->host));
    for (size_t i = 0; i < glossary->metrics.count; i++) {
        struct wt_base_metric *metric = &glossary->metrics.items[i];
        free(metric->name);
        free(metric->description);
        free(metric->unit);
        free(metric->hardware);
    }
    free(glossary->metrics.items);
    *glossary = (struct wt_glossary){0};
}

enum wt_metric_set wt_glossary_set(const struct wt_glossary *glossary) {
    switch (glossary->engine) {
    case WT_ENGINE_COUNTERS: return WT_METRICS_KERNEL;
    case WT_ENGINE_SCOPES: return WT_METRICS_SCOPE;
    case WT_ENGINE_PM: return WT_METRICS_PM;
    default: return 0;
    }
}

const struct wt_base_metric *wt_glossary_find(const struct wt_glossary *glossary, const char *name) {
    char base[WT_GLOSSARY_NAME_BYTES];
    snprintf(base, sizeof base, "%s", name);
    /* Some base names have a dot themselves. */
    for (char *end = base + strlen(base); end; end = strrchr(base, '.')) {
        *end = '\0';
        const struct wt_base_metric *found = bsearch(&(struct wt_base_metric){.name = base}, glossary->metrics.items,
                                                     glossary->metrics.count, sizeof *found, by_name);
        if (found) return found;
    }
    return NULL;
}

size_t wt_glossary_submetrics(const struct wt_glossary *glossary, const struct wt_base_metric *metric,
                              const char *const **submetrics) {
    for (CUpti_MetricType type = 0; type < CUPTI_METRIC_TYPE__COUNT; type++) {
        CUpti_Profiler_Host_GetSubMetrics_Params all =
            WT_PARAMS(Profiler_Host_GetSubMetrics, .pHostObject = glossary->host, .metricType = type,
                      .pMetricName = metric->name);
        if (metric->type != types[type] || wt_perf.ProfilerHostGetSubMetrics(&all) != CUPTI_SUCCESS) continue;
        *submetrics = all.ppSubMetrics;
        return all.numOfSubmetrics;
    }
    return 0;
}

/* Of the list that is being scheduled. */
static struct {
    bool met;
    char nearest[WT_GLOSSARY_NAME_BYTES];
} unknown;

static void note_unknown(const char *name WT_UNUSED, const char *nearest) {
    if (!unknown.met) snprintf(unknown.nearest, sizeof unknown.nearest, "%s", nearest);
    unknown.met = true;
}

uint64_t wt_glossary_passes(const struct wt_glossary *glossary, const char *list,
                            char nearest[WT_GLOSSARY_NAME_BYTES]) {
    if (glossary->engine == WT_ENGINE_SASS) {
        struct wt_spelling spelling = {.wanted = list};
        for (size_t i = 0; i < glossary->metrics.count; i++)
            wt_spelling_offer(&spelling, glossary->metrics.items[i].name);
        snprintf(nearest, WT_GLOSSARY_NAME_BYTES, "%s", spelling.nearest ? spelling.nearest : "");
        return WT_ABSENT;
    }
    struct wt_metrics metrics;
    memset(&unknown, 0, sizeof unknown);
    const CUptiResult result = wt_metrics_init(&metrics, glossary->chip, wt_glossary_set(glossary), list, note_unknown);
    const uint64_t passes = result == CUPTI_SUCCESS && !unknown.met && metrics.passes ? metrics.passes : WT_ABSENT;
    wt_metrics_deinit(&metrics);
    memcpy(nearest, unknown.nearest, WT_GLOSSARY_NAME_BYTES);
    return passes;
}
