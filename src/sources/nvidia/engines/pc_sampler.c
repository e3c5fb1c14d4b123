#include "sources/nvidia/engines/pc_sampler.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "sources/nvidia/engines/cubins.h"
#include "sources/nvidia/engines/results.h"

#define STALL_PREFIX "smsp__pcsamp_warps_issue_stalled_"
#define NOT_ISSUED "_not_issued"
#define PC_PARAMS(type, ...)                                                                                           \
    (CUpti_PCSampling##type##Params) { .size = CUpti_PCSampling##type##ParamsSize, __VA_ARGS__ }
#define SETTING(type, member, ...)                                                                                     \
    {                                                                                                                  \
        CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##type, .attributeData.member = { __VA_ARGS__ }                      \
    }

enum { PLACES = 2048, MAX_REASONS = 128, SHORTEST_PERIOD_LOG = 5, LONGEST_PERIOD_LOG = 31 };
/* CUPTI's worker empties the hardware's buffer this often. Starting takes 0.5 ms longer for each MiB of that. */
enum { WORKER_PERIOD_MS = 20 };
#define SMALL_BUFFER_BYTES (32 * WT_MIB)
#define LARGE_BUFFER_BYTES (512 * WT_MIB)

struct batch {
    CUpti_PCSamplingData data;
    CUpti_PCSamplingPCData places[PLACES];
    CUpti_PCSamplingStallReason counts[PLACES][MAX_REASONS];
};

struct reason {
    const char *name; /* NULL for what is no stall, such as the count of all samples */
    uint32_t stall;   /* its own index, or for a not-issued one that of the stall which it is part of */
};

struct wt_pc_buffers {
    struct batch given, read; /* CUPTI fills the first by itself, as it stops */
    size_t reason_count;
    uint32_t indices[MAX_REASONS];
    char names[MAX_REASONS][CUPTI_STALL_REASON_STRING_SIZE];
    struct reason reasons[MAX_REASONS]; /* by index */
};

static void ready(struct batch *batch) {
    batch->data = (CUpti_PCSamplingData){sizeof batch->data, PLACES, .pPcData = batch->places};
    for (size_t i = 0; i < PLACES; i++)
        batch->places[i] = (CUpti_PCSamplingPCData){sizeof *batch->places, .stallReason = batch->counts[i]};
}

static void relate_reasons(struct wt_pc_buffers *buffers) {
    for (size_t i = 0; i < buffers->reason_count; i++)
        for (size_t k = 0; k < buffers->reason_count; k++) {
            const char *name = buffers->names[i], *whole = buffers->names[k];
            const size_t length = strlen(whole);
            if (buffers->indices[i] < MAX_REASONS && buffers->indices[k] < MAX_REASONS && !strstr(whole, NOT_ISSUED) &&
                strncmp(whole, STALL_PREFIX, strlen(STALL_PREFIX)) == 0 && strncmp(name, whole, length) == 0 &&
                (!name[length] || strcmp(name + length, NOT_ISSUED) == 0))
                buffers->reasons[buffers->indices[i]] =
                    (struct reason){whole + strlen(STALL_PREFIX), buffers->indices[k]};
        }
}

static CUptiResult learn_reasons(struct wt_pc_buffers *buffers, CUcontext context) {
    size_t count = 0;
    CUptiResult result =
        wt_perf.PCSamplingGetNumStallReasons(&PC_PARAMS(GetNumStallReasons, .ctx = context, .numStallReasons = &count));
    if (result != CUPTI_SUCCESS) return result;
    /* So it is with a CUPTI that is older than the driver. */
    if (!count || count > MAX_REASONS) return CUPTI_ERROR_NOT_COMPATIBLE;
    char *names[MAX_REASONS];
    for (size_t i = 0; i < count; i++) names[i] = buffers->names[i];
    result = wt_perf.PCSamplingGetStallReasons(&PC_PARAMS(GetStallReasons, .ctx = context, .numStallReasons = count,
                                                          .stallReasonIndex = buffers->indices, .stallReasons = names));
    if (result == CUPTI_SUCCESS) buffers->reason_count = count;
    relate_reasons(buffers);
    return result;
}

static CUptiResult configure(struct wt_pc_buffers *buffers, CUcontext context, unsigned period_log, bool brief) {
    const CUptiResult result = buffers->reason_count ? CUPTI_SUCCESS : learn_reasons(buffers, context);
    if (result != CUPTI_SUCCESS) return result;
    const size_t bytes = brief ? 0 : (size_t)1 << (41 - period_log);
    CUpti_PCSamplingConfigurationInfo settings[] = {
        SETTING(SAMPLING_PERIOD, samplingPeriodData, period_log),
        SETTING(STALL_REASON, stallReasonData, buffers->reason_count, buffers->indices),
        SETTING(HARDWARE_BUFFER_SIZE, hardwareBufferSizeData,
                wt_min(wt_max(bytes, SMALL_BUFFER_BYTES), LARGE_BUFFER_BYTES)),
        SETTING(COLLECTION_MODE, collectionModeData, CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS),
        SETTING(ENABLE_START_STOP_CONTROL, enableStartStopControlData, 1),
        SETTING(SAMPLING_DATA_BUFFER, samplingDataBufferData, &buffers->given.data),
        SETTING(WORKER_THREAD_PERIODIC_SLEEP_SPAN, workerThreadPeriodicSleepSpanData, WORKER_PERIOD_MS),
    };
    return wt_perf.PCSamplingSetConfigurationAttribute(&PC_PARAMS(ConfigurationInfo, .ctx = context,
                                                                  .numAttributes = WT_COUNT(settings),
                                                                  .pPCSamplingConfigurationInfo = settings));
}

bool wt_pc_sampler_start(struct wt_pc_sampler *sampler, CUcontext context, uint32_t device, uint64_t cycles,
                         uint64_t measurement) {
    if (!sampler->buffers && !(sampler->buffers = calloc(1, sizeof *sampler->buffers)))
        return wt_results_check(WT_ENGINE_PC, device, CUPTI_ERROR_OUT_OF_MEMORY);
    ready(&sampler->buffers->given);
    ready(&sampler->buffers->read);
    unsigned period_log = SHORTEST_PERIOD_LOG;
    while (period_log < LONGEST_PERIOD_LOG && UINT64_C(2) << period_log <= cycles) period_log++;
    if (!wt_results_check(WT_ENGINE_PC, device, wt_perf.PCSamplingEnable(&PC_PARAMS(Enable, .ctx = context))))
        return false;
    CUptiResult result = configure(sampler->buffers, context, period_log, measurement);
    if (result == CUPTI_SUCCESS && (result = wt_perf.PCSamplingStart(&PC_PARAMS(Start, .ctx = context))))
        wt_results_note("GPU work may be missing from here on: CUPTI shuts itself down when PC sampling cannot start");
    if (!wt_results_check(WT_ENGINE_PC, device, result)) {
        wt_perf.PCSamplingDisable(&PC_PARAMS(Disable, .ctx = context));
        return false;
    }
    sampler->context = context;
    sampler->period = (struct wt_sampling){
        .start_ns = wt_wall_ns(), .device = device, .measurement = measurement, .period = UINT64_C(1) << period_log};
    return true;
}

static void take_place(struct wt_pc_sampler *sampler, const CUpti_PCSamplingPCData *place, uint64_t now_ns) {
    const struct reason *reasons = sampler->buffers->reasons;
    const size_t count = wt_min(place->stallReasonCount, MAX_REASONS);
    uint32_t not_issued[MAX_REASONS] = {0};
    for (size_t i = 0; i < count; i++) {
        const uint32_t index = place->stallReason[i].pcSamplingStallReasonIndex;
        if (index < MAX_REASONS && reasons[index].name && reasons[index].stall != index)
            not_issued[reasons[index].stall] = place->stallReason[i].samples;
    }
    for (size_t i = 0; i < count; i++) {
        const uint32_t index = place->stallReason[i].pcSamplingStallReasonIndex,
                       samples = place->stallReason[i].samples;
        if (index >= MAX_REASONS || !reasons[index].name || reasons[index].stall != index || !samples) continue;
        wt_results_add(WT_KIND_PC_SAMPLE,
                       &(struct wt_pc_sample){now_ns, sampler->period.device, sampler->period.measurement,
                                              place->cubinCrc, wt_results_string(place->functionName), place->pcOffset,
                                              wt_results_string(reasons[index].name), samples, not_issued[index]});
        sampler->period.samples += samples;
    }
}

static void take(struct wt_pc_sampler *sampler, CUpti_PCSamplingData *data) {
    const uint64_t now_ns = wt_wall_ns();
    for (size_t i = 0; i < wt_min(data->totalNumPcs, PLACES); i++) {
        take_place(sampler, &data->pPcData[i], now_ns);
        if (!i || data->pPcData[i].cubinCrc != data->pPcData[i - 1].cubinCrc) wt_cubins_want(data->pPcData[i].cubinCrc);
    }
    sampler->period.foreign += data->nonUsrKernelsTotalSamples;
    if (sampler->period.dropped != WT_ABSENT) sampler->period.dropped += data->droppedSamples;
    if (data->hardwareBufferFull) sampler->period.dropped = WT_ABSENT;
    *data = (CUpti_PCSamplingData){sizeof *data, PLACES, .pPcData = data->pPcData};
}

static void take_all(struct wt_pc_sampler *sampler) {
    CUpti_PCSamplingData *data = &sampler->buffers->read.data;
    for (bool more = true; more;) {
        const CUptiResult result =
            wt_perf.PCSamplingGetData(&PC_PARAMS(GetData, .ctx = sampler->context, .pcSamplingData = data));
        more = result == CUPTI_SUCCESS && data->totalNumPcs && data->remainingNumPcs;
        if (result != CUPTI_SUCCESS) sampler->period.dropped = WT_ABSENT;
        take(sampler, data);
    }
}

static void end_period(struct wt_pc_sampler *sampler) {
    struct wt_sampling *period = &sampler->period;
    const uint64_t now_ns = wt_max(wt_wall_ns(), period->start_ns);
    if (period->samples) wt_results_yielded(WT_ENGINE_PC);
    if (period->dropped && !period->measurement) wt_results_note("the GPU dropped PC samples; raise --pc-period");
    period->duration_ns = now_ns - period->start_ns;
    period->engine = wt_results_string("pc");
    wt_results_add(WT_KIND_SAMPLING, period);
    period->start_ns = now_ns;
    period->samples = period->dropped = period->foreign = 0;
}

void wt_pc_sampler_read(struct wt_pc_sampler *sampler) {
    if (!sampler->context) return;
    take_all(sampler);
    end_period(sampler);
}

void wt_pc_sampler_stop(struct wt_pc_sampler *sampler) {
    if (!sampler->context) return;
    wt_perf.PCSamplingStop(&PC_PARAMS(Stop, .ctx = sampler->context));
    take_all(sampler);
    wt_perf.PCSamplingDisable(&PC_PARAMS(Disable, .ctx = sampler->context));
    take(sampler, &sampler->buffers->given.data);
    end_period(sampler);
    sampler->context = NULL;
}
