#include "sources/nvidia/engines/pm_sampler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "sources/nvidia/engines/results.h"

enum { SAMPLES = 1024, BATCHES_AT_A_TIME = 16 };
#define HARDWARE_BUFFER_BYTES (64 * WT_MIB)

static CUptiResult clear_counters(struct wt_pm_sampler *sampler) {
    return wt_perf.PmSamplingCounterDataImageInitialize(
        &WT_PARAMS(PmSampling_CounterDataImage_Initialize, .pPmSamplingObject = sampler->object,
                   .counterDataSize = sampler->counters.count, .pCounterData = sampler->counters.items));
}

static CUptiResult configure(struct wt_pm_sampler *sampler, uint64_t period_ns) {
    const struct wt_metrics *metrics = &sampler->metrics;
    CUpti_PmSampling_SetConfig_Params config =
        WT_PARAMS(PmSampling_SetConfig, .pPmSamplingObject = sampler->object, .configSize = metrics->config_bytes,
                  .pConfig = metrics->config, .hardwareBufferSize = HARDWARE_BUFFER_BYTES,
                  .samplingInterval = period_ns, .triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL);
    CUptiResult result = wt_perf.PmSamplingSetConfig(&config);
    /* Turing and the A100 count the period in cycles of about a nanosecond. Each sample has its own times anyway. */
    config.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL;
    if (result != CUPTI_SUCCESS && wt_perf.PmSamplingSetConfig(&config) != CUPTI_SUCCESS) return result;
    CUpti_PmSampling_GetCounterDataSize_Params size =
        WT_PARAMS(PmSampling_GetCounterDataSize, .pPmSamplingObject = sampler->object,
                  .pMetricNames = metrics->names.items, .numMetrics = metrics->names.count, .maxSamples = SAMPLES);
    if ((result = wt_perf.PmSamplingGetCounterDataSize(&size)) != CUPTI_SUCCESS) return result;
    if (!wt_bytes_extend(&sampler->counters, size.counterDataSize) ||
        !(sampler->values = calloc(metrics->names.count, sizeof *sampler->values)))
        return CUPTI_ERROR_OUT_OF_MEMORY;
    return clear_counters(sampler);
}

static void release(struct wt_pm_sampler *sampler) {
    if (sampler->object)
        wt_perf.PmSamplingDisable(&WT_PARAMS(PmSampling_Disable, .pPmSamplingObject = sampler->object));
    wt_metrics_deinit(&sampler->metrics);
    free(sampler->counters.items);
    free(sampler->values);
    *sampler = (struct wt_pm_sampler){0};
}

bool wt_pm_sampler_start(struct wt_pm_sampler *sampler, uint32_t device, const char *chip, uint64_t period_ns) {
    if (!wt_results_metrics(&sampler->metrics, WT_ENGINE_PM, device, chip)) return false;
    if (sampler->metrics.passes > 1) {
        wt_results_note("the pm engine has one pass, and these metrics need %zu; name fewer in --pm-metrics",
                        sampler->metrics.passes);
        wt_results_give_up(WT_ENGINE_PM);
        release(sampler);
        return false;
    }
    CUpti_PmSampling_Enable_Params enabling = WT_PARAMS(PmSampling_Enable, .deviceIndex = device);
    CUptiResult result = wt_perf.PmSamplingEnable(&enabling);
    if (result == CUPTI_SUCCESS) {
        sampler->object = enabling.pPmSamplingObject;
        result = configure(sampler, period_ns);
    }
    if (result == CUPTI_SUCCESS)
        result = wt_perf.PmSamplingStart(&WT_PARAMS(PmSampling_Start, .pPmSamplingObject = sampler->object));
    sampler->period = (struct wt_sampling){.start_ns = wt_wall_ns(), .device = device, .period = period_ns};
    if (!wt_results_check(WT_ENGINE_PM, device, result)) release(sampler);
    return sampler->object;
}

static void take_sample(struct wt_pm_sampler *sampler, size_t index) {
    CUpti_PmSampling_CounterData_GetSampleInfo_Params times =
        WT_PARAMS(PmSampling_CounterData_GetSampleInfo, .pPmSamplingObject = sampler->object,
                  .pCounterDataImage = sampler->counters.items, .counterDataImageSize = sampler->counters.count,
                  .sampleIndex = index);
    const bool begun = sampler->begun;
    sampler->begun = true;
    if (!begun) return;
    if (wt_perf.PmSamplingCounterDataGetSampleInfo(&times) != CUPTI_SUCCESS ||
        times.endTimestamp <= times.startTimestamp ||
        wt_metrics_evaluate(&sampler->metrics, &sampler->counters, index, sampler->values) != CUPTI_SUCCESS) {
        sampler->period.dropped += sampler->period.dropped != WT_ABSENT;
        return;
    }
    for (size_t i = 0; i < sampler->metrics.names.count; i++) {
        if (!isfinite(sampler->values[i])) continue;
        struct wt_pm_sample row = {times.startTimestamp, times.endTimestamp - times.startTimestamp,
                                   sampler->period.device, wt_results_string(sampler->metrics.names.items[i]), 0};
        memcpy(&row.value, &sampler->values[i], sizeof row.value);
        wt_results_add(WT_KIND_PM_SAMPLE, &row);
    }
    sampler->period.samples++;
}

/* True if there may be more. */
static bool take_batch(struct wt_pm_sampler *sampler) {
    CUpti_PmSampling_DecodeData_Params decoding =
        WT_PARAMS(PmSampling_DecodeData, .pPmSamplingObject = sampler->object,
                  .pCounterDataImage = sampler->counters.items, .counterDataImageSize = sampler->counters.count);
    CUpti_PmSampling_GetCounterDataInfo_Params counts =
        WT_PARAMS(PmSampling_GetCounterDataInfo, .pCounterDataImage = sampler->counters.items,
                  .counterDataImageSize = sampler->counters.count);
    const bool decoded = wt_perf.PmSamplingDecodeData(&decoding) == CUPTI_SUCCESS &&
                         wt_perf.PmSamplingGetCounterDataInfo(&counts) == CUPTI_SUCCESS;
    for (size_t i = 0; decoded && i < counts.numCompletedSamples; i++) take_sample(sampler, i);
    /* An overflow may also show as an unknown error. */
    if (!decoded || decoding.overflow) sampler->period.dropped = WT_ABSENT;
    return clear_counters(sampler) == CUPTI_SUCCESS && decoded &&
           decoding.decodeStopReason == CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
}

void wt_pm_sampler_read(struct wt_pm_sampler *sampler) {
    if (!sampler->object) return;
    for (int batch = 0; batch < BATCHES_AT_A_TIME && take_batch(sampler); batch++) continue;
    struct wt_sampling *period = &sampler->period;
    const uint64_t now_ns = wt_max(wt_wall_ns(), period->start_ns);
    if (period->samples) wt_results_yielded(WT_ENGINE_PM);
    if (period->dropped) wt_results_note("the GPU dropped PM samples; raise --pm-period");
    period->duration_ns = now_ns - period->start_ns;
    period->engine = wt_results_string("pm");
    wt_results_add(WT_KIND_SAMPLING, period);
    period->start_ns = now_ns;
    period->samples = period->dropped = 0;
}

void wt_pm_sampler_stop(struct wt_pm_sampler *sampler) {
    if (!sampler->object) return;
    wt_perf.PmSamplingStop(&WT_PARAMS(PmSampling_Stop, .pPmSamplingObject = sampler->object));
    wt_pm_sampler_read(sampler);
    release(sampler);
}
