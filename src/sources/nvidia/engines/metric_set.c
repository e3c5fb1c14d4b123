#include "sources/nvidia/engines/metric_set.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/spelling.h"

static CUptiResult open_host(const char *chip, enum wt_metric_set set, CUpti_Profiler_Host_Object **host) {
    CUpti_Profiler_Host_Initialize_Params opening = WT_PARAMS(
        Profiler_Host_Initialize, .pChipName = chip,
        .profilerType = set == WT_METRICS_PM ? CUPTI_PROFILER_TYPE_PM_SAMPLING : CUPTI_PROFILER_TYPE_RANGE_PROFILER);
    const CUptiResult result = wt_perf.ProfilerHostInitialize(&opening);
    *host = result == CUPTI_SUCCESS ? opening.pHostObject : NULL;
    return result;
}

static void close_host(CUpti_Profiler_Host_Object *host) {
    if (host) wt_perf.ProfilerHostDeinitialize(&WT_PARAMS(Profiler_Host_Deinitialize, .pHostObject = host));
}

/* One name that is refused spoils the host object, so each attempt has a new one. */
static CUptiResult try_names(const char *chip, enum wt_metric_set set, const char **names, size_t count,
                             CUpti_Profiler_Host_Object **host) {
    close_host(*host);
    const CUptiResult result = open_host(chip, set, host);
    return result != CUPTI_SUCCESS
               ? result
               : wt_perf.ProfilerHostConfigAddMetrics(&WT_PARAMS(Profiler_Host_ConfigAddMetrics, .pHostObject = *host,
                                                                 .ppMetricNames = names, .numMetrics = count));
}

static void suggest(CUpti_Profiler_Host_Object *host, const char *name, char text[WT_METRIC_NAME_BYTES]) {
    char base[WT_METRIC_NAME_BYTES];
    const size_t length = strcspn(name, ".");
    snprintf(base, sizeof base, "%.*s", (int)length, name);
    struct wt_spelling bases = {.wanted = base}, endings = {.wanted = name[length] ? name + length : ".sum"};
    for (const struct wt_known_metric *known = wt_known_metrics; known->key; known++)
        wt_spelling_offer(&bases, known->key);
    CUpti_MetricType type = CUPTI_METRIC_TYPE__COUNT;
    for (CUpti_MetricType each = 0; each < CUPTI_METRIC_TYPE__COUNT; each++) {
        CUpti_Profiler_Host_GetBaseMetrics_Params all =
            WT_PARAMS(Profiler_Host_GetBaseMetrics, .pHostObject = host, .metricType = each);
        if (wt_perf.ProfilerHostGetBaseMetrics(&all) != CUPTI_SUCCESS) continue;
        for (size_t i = 0; i < all.numMetrics; i++)
            if (wt_spelling_offer(&bases, all.ppMetricNames[i])) type = each;
    }
    if (!bases.nearest) return;
    CUpti_Profiler_Host_GetSubMetrics_Params parts =
        WT_PARAMS(Profiler_Host_GetSubMetrics, .pHostObject = host, .metricType = type, .pMetricName = bases.nearest);
    snprintf(text, WT_METRIC_NAME_BYTES, "%s", bases.nearest);
    if (type == CUPTI_METRIC_TYPE__COUNT || wt_perf.ProfilerHostGetSubMetrics(&parts) != CUPTI_SUCCESS) return;
    for (size_t i = 0; i < parts.numOfSubmetrics; i++) wt_spelling_offer(&endings, parts.ppSubMetrics[i]);
    if (endings.nearest) snprintf(text + strlen(text), WT_METRIC_NAME_BYTES - strlen(text), "%s", endings.nearest);
}

static bool add(struct wt_metrics *metrics, const char *name) {
    for (size_t i = 0; i < metrics->names.count; i++)
        if (strcmp(metrics->names.items[i], name) == 0) return true;
    char *copy = strdup(name);
    if (copy && WT_PUSH(&metrics->names, copy)) return true;
    free(copy);
    return false;
}

/* Those that the user named come first, and `named` counts them. */
static bool gather(struct wt_metrics *metrics, enum wt_metric_set set, const char *list, size_t *named) {
    bool whole = true, defaults = !*list;
    for (char word[WT_METRIC_NAME_BYTES]; whole && wt_list_next(&list, word, sizeof word);) {
        const struct wt_known_metric *known = wt_known_metric_find(word);
        if (strcmp(word, "default") == 0)
            defaults = true;
        else
            whole = add(metrics, known ? known->name : word);
    }
    *named = metrics->names.count;
    for (const struct wt_known_metric *known = wt_known_metrics; whole && defaults && known->key; known++)
        if (known->sets & set) whole = add(metrics, known->name);
    return whole;
}

static void drop_unknown(struct wt_metrics *metrics, const char *chip, enum wt_metric_set set, size_t named,
                         void (*unknown)(const char *name, const char *nearest)) {
    size_t kept = 0;
    for (size_t i = 0; i < metrics->names.count; i++) {
        const char *name = metrics->names.items[i];
        if (try_names(chip, set, &name, 1, &metrics->host) == CUPTI_SUCCESS) {
            metrics->names.items[kept++] = name;
            continue;
        }
        char nearest[WT_METRIC_NAME_BYTES] = "";
        if (i < named && metrics->host) suggest(metrics->host, name, nearest);
        if (i < named) unknown(name, nearest);
        free((char *)name);
    }
    metrics->names.count = kept;
}

static CUptiResult schedule(struct wt_metrics *metrics) {
    CUpti_Profiler_Host_GetConfigImageSize_Params size =
        WT_PARAMS(Profiler_Host_GetConfigImageSize, .pHostObject = metrics->host);
    CUptiResult result = wt_perf.ProfilerHostGetConfigImageSize(&size);
    if (result != CUPTI_SUCCESS) return result;
    if (!(metrics->config = calloc(metrics->config_bytes = size.configImageSize, 1))) return CUPTI_ERROR_OUT_OF_MEMORY;
    result = wt_perf.ProfilerHostGetConfigImage(&WT_PARAMS(Profiler_Host_GetConfigImage, .pHostObject = metrics->host,
                                                           .configImageSize = metrics->config_bytes,
                                                           .pConfigImage = metrics->config));
    CUpti_Profiler_Host_GetNumOfPasses_Params passes = WT_PARAMS(
        Profiler_Host_GetNumOfPasses, .configImageSize = metrics->config_bytes, .pConfigImage = metrics->config);
    if (result == CUPTI_SUCCESS) result = wt_perf.ProfilerHostGetNumOfPasses(&passes);
    metrics->passes = passes.numOfPasses;
    return result;
}

CUptiResult wt_metrics_init(struct wt_metrics *metrics, const char *chip, enum wt_metric_set set, const char *list,
                            void (*unknown)(const char *name, const char *nearest)) {
    *metrics = (struct wt_metrics){0};
    size_t named;
    if (!gather(metrics, set, list, &named)) return CUPTI_ERROR_OUT_OF_MEMORY;
    CUptiResult result = try_names(chip, set, metrics->names.items, metrics->names.count, &metrics->host);
    if (result != CUPTI_SUCCESS && metrics->host) {
        drop_unknown(metrics, chip, set, named, unknown);
        if (!metrics->names.count) return CUPTI_SUCCESS;
        result = try_names(chip, set, metrics->names.items, metrics->names.count, &metrics->host);
    }
    return result == CUPTI_SUCCESS ? schedule(metrics) : result;
}

void wt_metrics_deinit(struct wt_metrics *metrics) {
    close_host(metrics->host);
    for (size_t i = 0; i < metrics->names.count; i++) free((char *)metrics->names.items[i]);
    free(metrics->names.items);
    free(metrics->config);
    *metrics = (struct wt_metrics){0};
}

CUptiResult wt_metrics_evaluate(const struct wt_metrics *metrics, const struct wt_bytes *counters, size_t index,
                                double *values) {
    return wt_perf.ProfilerHostEvaluateToGpuValues(
        &WT_PARAMS(Profiler_Host_EvaluateToGpuValues, .pHostObject = metrics->host,
                   .pCounterDataImage = counters->items, .counterDataImageSize = counters->count, .rangeIndex = index,
                   .ppMetricNames = metrics->names.items, .numMetrics = metrics->names.count, .pMetricValues = values));
}
