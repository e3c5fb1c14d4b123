#include "sources/nvidia/engines/counters.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "sources/nvidia/engines/results.h"

static struct {
    struct wt_metrics metrics; /* kept from one session to the next, for this chip */
    const char *chip;
    CUpti_RangeProfiler_Object *object;
    enum wt_engine engine;
    uint32_t device;
    size_t passes_left;
    bool whole;
    struct wt_bytes counters;
} session;

static bool check(CUptiResult result) { return wt_results_check(session.engine, session.device, result); }

static CUptiResult configure(void) {
    const struct wt_metrics *metrics = &session.metrics;
    CUpti_RangeProfiler_GetCounterDataSize_Params size = WT_PARAMS(
        RangeProfiler_GetCounterDataSize, .pRangeProfilerObject = session.object, .pMetricNames = metrics->names.items,
        .numMetrics = metrics->names.count, .maxNumOfRanges = 1, .maxNumRangeTreeNodes = 1);
    CUptiResult result = wt_perf.RangeProfilerGetCounterDataSize(&size);
    if (result != CUPTI_SUCCESS) return result;
    wt_bytes_clear(&session.counters);
    if (!wt_bytes_extend(&session.counters, size.counterDataSize)) return CUPTI_ERROR_OUT_OF_MEMORY;
    memset(session.counters.items, 0, session.counters.count);
    result = wt_perf.RangeProfilerCounterDataImageInitialize(
        &WT_PARAMS(RangeProfiler_CounterDataImage_Initialize, .pRangeProfilerObject = session.object,
                   .counterDataSize = session.counters.count, .pCounterData = session.counters.items));
    if (result != CUPTI_SUCCESS) return result;
    return wt_perf.RangeProfilerSetConfig(&WT_PARAMS(
        RangeProfiler_SetConfig, .pRangeProfilerObject = session.object, .configSize = metrics->config_bytes,
        .pConfig = metrics->config, .counterDataImageSize = session.counters.count,
        .pCounterDataImage = session.counters.items,
        .range = session.engine == WT_ENGINE_SCOPES ? CUPTI_UserRange : CUPTI_AutoRange, .replayMode = CUPTI_UserReplay,
        .maxRangesPerPass = 1, .numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1));
}

bool wt_counters_open(const struct wt_engine_gpu *gpu, enum wt_engine engine) {
    if (session.chip && strcmp(session.chip, gpu->chip) != 0) wt_counters_forget();
    if (!session.chip && !wt_results_metrics(&session.metrics, engine, gpu->device, gpu->chip)) return false;
    session.chip = gpu->chip;
    session.engine = engine;
    session.device = gpu->device;
    CUpti_RangeProfiler_Enable_Params enabling = WT_PARAMS(RangeProfiler_Enable, .ctx = gpu->context);
    if (!check(wt_perf.RangeProfilerEnable(&enabling))) return false;
    session.object = enabling.pRangeProfilerObject;
    session.whole = false;
    session.passes_left = session.metrics.passes;
    if (!check(configure())) wt_counters_close(0);
    return session.object;
}

size_t wt_counters_passes_left(void) { return session.object ? session.passes_left : 0; }

static bool fail(void) {
    session.passes_left = 0;
    return session.whole = false;
}

bool wt_counters_begin_pass(void) {
    if (!check(wt_perf.RangeProfilerStart(&WT_PARAMS(RangeProfiler_Start, .pRangeProfilerObject = session.object))))
        return fail();
    if (session.engine != WT_ENGINE_SCOPES ||
        check(wt_perf.RangeProfilerPushRange(
            &WT_PARAMS(RangeProfiler_PushRange, .pRangeProfilerObject = session.object, .pRangeName = "scope"))))
        return true;
    wt_perf.RangeProfilerStop(&WT_PARAMS(RangeProfiler_Stop, .pRangeProfilerObject = session.object));
    return fail();
}

bool wt_counters_end_pass(void) {
    const bool popped = session.engine != WT_ENGINE_SCOPES ||
                        check(wt_perf.RangeProfilerPopRange(
                            &WT_PARAMS(RangeProfiler_PopRange, .pRangeProfilerObject = session.object)));
    CUpti_RangeProfiler_Stop_Params stopping = WT_PARAMS(RangeProfiler_Stop, .pRangeProfilerObject = session.object);
    if (!check(wt_perf.RangeProfilerStop(&stopping)) || !popped) return fail();
    session.whole = stopping.isAllPassSubmitted;
    session.passes_left = session.whole ? 0 : session.passes_left - 1;
    return true;
}

static bool store(uint64_t measurement) {
    CUpti_RangeProfiler_DecodeData_Params decoding =
        WT_PARAMS(RangeProfiler_DecodeData, .pRangeProfilerObject = session.object);
    if (!check(wt_perf.RangeProfilerDecodeData(&decoding))) return false;
    double *values = calloc(session.metrics.names.count, sizeof *values);
    const bool evaluated =
        check(values ? wt_metrics_evaluate(&session.metrics, &session.counters, 0, values) : CUPTI_ERROR_OUT_OF_MEMORY);
    bool stored = false;
    const uint64_t now_ns = wt_wall_ns();
    for (size_t i = 0; evaluated && values && i < session.metrics.names.count; i++) {
        if (!isfinite(values[i])) continue;
        struct wt_metric_value row = {now_ns, measurement, wt_results_string(session.metrics.names.items[i]), 0};
        memcpy(&row.value, &values[i], sizeof row.value);
        wt_results_add(WT_KIND_METRIC, &row);
        wt_results_yielded(session.engine);
        stored = true;
    }
    free(values);
    return stored;
}

bool wt_counters_close(uint64_t measurement) {
    if (!session.object) return false;
    const bool stored = session.whole && measurement && store(measurement);
    wt_perf.RangeProfilerDisable(&WT_PARAMS(RangeProfiler_Disable, .pRangeProfilerObject = session.object));
    session.object = NULL;
    return stored;
}

void wt_counters_forget(void) {
    if (session.object) return;
    wt_metrics_deinit(&session.metrics);
    session.chip = NULL;
}
