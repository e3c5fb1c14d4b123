/* CUPTI's profiling engines. One has the counters at a time, and sees the kernels that are launched while it runs. Each
 * kernel gives a PC sample for each of its blocks. */
#include "profiler.h"

#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_range_profiler.h>
#include <cupti_sass_metrics.h>
#include <pthread.h>

enum owner { NOBODY, PC, RANGE, SASS, PM };
enum { MAX_NAMES = 16, STALL = 4, NOT_ISSUED = 5, OFFSET = 0x10 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards `seen` */
static _Atomic enum owner owner;
static _Atomic bool running, hides_graphs;
static _Atomic(CUpti_ComputeCrcCallbackFunc) name_cubin;
static _Atomic uint64_t first_cubin;
static struct seen {
    struct counted all;
    size_t name_count;
    struct {
        const char *name;
        uint64_t blocks;
    } names[MAX_NAMES];
} seen;

static struct {
    size_t passes_left;
    bool one_kernel;
    uint8_t *image;
    struct counted pass;
} range;
static uint64_t sampled_until_ns, period_ns, batch_start_ns;
static size_t sass_metrics;

void engines_note_kernel(const CUpti_ActivityKernel10 *kernel) {
    if (!running) return;
    if ((owner == SASS || (owner == RANGE && range.one_kernel)) &&
        activity_enabled(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
        standin_fatal("a kernel was traced while its instructions were counted");
    pthread_mutex_lock(&lock);
    size_t i = 0;
    while (i < seen.name_count && seen.names[i].name != kernel->name) i++;
    if (i == MAX_NAMES) standin_fatal("too many kernels were sampled");
    seen.name_count += i == seen.name_count;
    seen.names[i].name = kernel->name;
    seen.names[i].blocks += (uint64_t)kernel->gridX;
    seen.all.kernels++;
    seen.all.blocks += (uint64_t)kernel->gridX;
    seen.all.duration_ns += kernel->end - kernel->start;
    pthread_mutex_unlock(&lock);
}

static struct seen take_seen(void) {
    pthread_mutex_lock(&lock);
    const struct seen taken = seen;
    seen = (struct seen){0};
    pthread_mutex_unlock(&lock);
    return taken;
}

void engines_note_tracing(void) { hides_graphs = owner == PC; }
bool engines_hide_graphs(void) { return hides_graphs; }

void engines_note_cubin(const void *image, size_t size) {
    uint64_t id = 0;
    if (name_cubin) name_cubin(image, size, &id);
    if (!first_cubin) first_cubin = id;
}

static CUptiResult claim(enum owner engine) {
    const CUptiResult refusal = (CUptiResult)standin_setting("STANDIN_COUNTERS_ERROR", CUPTI_SUCCESS);
    if (refusal) return refusal;
    if (owner != NOBODY) standin_fatal("two engines had the counters");
    owner = engine;
    take_seen();
    return CUPTI_SUCCESS;
}

static CUptiResult run(enum owner engine, bool on) {
    if (owner != engine) standin_fatal("an engine was used that does not have the counters");
    running = on;
    return CUPTI_SUCCESS;
}

static CUptiResult release(enum owner engine) {
    run(engine, false);
    owner = NOBODY;
    return CUPTI_SUCCESS;
}

/* A function that has nothing to say. */
#define DOES(function, type, result)                                                                                   \
    CUptiResult cupti##function(CUpti_##type *pParams) { return pParams ? (result) : CUPTI_ERROR_INVALID_PARAMETER; }

DOES(ProfilerInitialize, Profiler_Initialize_Params, CUPTI_SUCCESS)
DOES(PCSamplingSetConfigurationAttribute, PCSamplingConfigurationInfoParams, run(PC, false))
DOES(PCSamplingStart, PCSamplingStartParams, run(PC, true))
DOES(PCSamplingStop, PCSamplingStopParams, run(PC, false))
DOES(PCSamplingDisable, PCSamplingDisableParams, release(PC))
DOES(RangeProfilerCounterDataImageInitialize, RangeProfiler_CounterDataImage_Initialize_Params, run(RANGE, false))
DOES(RangeProfilerStart, RangeProfiler_Start_Params, run(RANGE, true))
DOES(RangeProfilerPushRange, RangeProfiler_PushRange_Params, run(RANGE, true))
DOES(RangeProfilerPopRange, RangeProfiler_PopRange_Params, run(RANGE, true))
DOES(RangeProfilerDisable, RangeProfiler_Disable_Params, release(RANGE))
DOES(SassMetricsDisable, SassMetricsDisable_Params, release(SASS))
DOES(PmSamplingCounterDataImageInitialize, PmSampling_CounterDataImage_Initialize_Params, run(PM, running))
DOES(PmSamplingStart, PmSampling_Start_Params, run(PM, true))
DOES(PmSamplingStop, PmSampling_Stop_Params, run(PM, false))
DOES(PmSamplingDisable, PmSampling_Disable_Params, release(PM))

CUptiResult cuptiProfilerGetCounterAvailability(CUpti_Profiler_GetCounterAvailability_Params *pParams) {
    pParams->counterAvailabilityImageSize = 1;
    return pParams->pCounterAvailabilityImage ? (CUptiResult)standin_setting("STANDIN_COUNTERS_ERROR", 0)
                                              : CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams *pParams) {
    if (!pParams || claim(PC)) standin_fatal("PC sampling was refused, and CUPTI shut itself down");
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRegisterComputeCrcCallback(CUpti_ComputeCrcCallbackFunc funcComputeCubinCrc) {
    name_cubin = funcComputeCubinCrc;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams *pParams) {
    *pParams->numStallReasons = 3;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams *pParams) {
    static const char *const names[] = {"warps_issue_stalled_wait_not_issued", "sample_count",
                                        "warps_issue_stalled_wait"};
    memcpy(pParams->stallReasonIndex, (uint32_t[]){NOT_ISSUED, 0, STALL}, 3 * sizeof(uint32_t));
    for (size_t i = 0; i < 3; i++) sprintf(pParams->stallReasons[i], "smsp__pcsamp_%s", names[i]);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams *pParams) {
    CUpti_PCSamplingData *data = pParams->pcSamplingData;
    const struct seen taken = take_seen();
    for (size_t i = 0; i < taken.name_count; i++) {
        const uint32_t samples = (uint32_t)taken.names[i].blocks;
        if (strcmp(taken.names[i].name, "warptape_compare") == 0) standin_fatal("a replay's own kernel was sampled");
        CUpti_PCSamplingPCData *place = &data->pPcData[data->totalNumPcs++];
        *place = (CUpti_PCSamplingPCData){place->size,
                                          first_cubin,
                                          OFFSET,
                                          .functionName = (char *)taken.names[i].name,
                                          .stallReasonCount = 3,
                                          .stallReason = place->stallReason};
        memcpy(place->stallReason, (CUpti_PCSamplingStallReason[]){{0, samples}, {STALL, samples}, {NOT_ISSUED, 1}},
               3 * sizeof *place->stallReason);
    }
    return run(PC, running);
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params *pParams) {
    pParams->pRangeProfilerObject = (CUpti_RangeProfiler_Object *)&range;
    return claim(RANGE);
}

CUptiResult cuptiRangeProfilerGetCounterDataSize(CUpti_RangeProfiler_GetCounterDataSize_Params *pParams) {
    pParams->counterDataSize = sizeof(struct counted);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params *pParams) {
    range.passes_left = *pParams->pConfig;
    range.one_kernel = pParams->range == CUPTI_AutoRange;
    range.image = pParams->pCounterDataImage;
    return run(RANGE, false);
}

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params *pParams) {
    range.pass = take_seen().all;
    if (range.one_kernel && range.pass.kernels > 1) standin_fatal("a kernel's pass held other kernels");
    pParams->isAllPassSubmitted = !--range.passes_left;
    return run(RANGE, false);
}

CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params *pParams) {
    if (!pParams || range.passes_left) standin_fatal("counters were decoded before their last pass");
    memcpy(range.image, &range.pass, sizeof range.pass);
    return CUPTI_SUCCESS;
}

/* It has two, and gives a record for each. */
CUptiResult cuptiSassMetricsGetProperties(CUpti_SassMetrics_GetProperties_Params *pParams) {
    const bool threads = strcmp(pParams->pMetricName, "smsp__sass_thread_inst_executed") == 0;
    pParams->metric.metricId = 7 + threads;
    return threads || strcmp(pParams->pMetricName, "smsp__sass_inst_executed") == 0 ? CUPTI_SUCCESS
                                                                                    : CUPTI_ERROR_INVALID_METRIC_NAME;
}

CUptiResult cuptiSassMetricsSetConfig(CUpti_SassMetricsSetConfig_Params *pParams) {
    if (sass_metrics) return CUPTI_ERROR_OUT_OF_MEMORY;
    sass_metrics = pParams->numOfMetricConfig;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsEnable(CUpti_SassMetricsEnable_Params *pParams) {
    static uint32_t first_context;
    if (!first_context) first_context = pParams->ctx->id;
    if (first_context != pParams->ctx->id) standin_fatal("SASS metrics were enabled in a second context");
    const CUptiResult refusal = claim(SASS);
    return refusal ? refusal : run(SASS, true);
}

CUptiResult cuptiSassMetricsGetDataProperties(CUpti_SassMetricsGetDataProperties_Params *pParams) {
    pParams->numOfPatchedInstructionRecords = sass_metrics;
    pParams->numOfInstances = 1;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsFlushData(CUpti_SassMetricsFlushData_Params *pParams) {
    const struct seen taken = take_seen();
    for (size_t i = 0; i < sass_metrics; i++) {
        CUpti_SassMetrics_Data *data = &pParams->pMetricsData[i];
        data->cubinCrc = (uint32_t)first_cubin;
        data->functionName = taken.names[0].name;
        data->pcOffset = OFFSET;
        *data->pInstanceValues = (CUpti_SassMetrics_InstanceValue){7 + i, taken.all.blocks * (i ? 32 : 1)};
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params *pParams) {
    pParams->pPmSamplingObject = (CUpti_PmSampling_Object *)&period_ns;
    sampled_until_ns = standin_now_ns();
    return claim(PM);
}

CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params *pParams) {
    period_ns = pParams->samplingInterval;
    return run(PM, false);
}

CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params *pParams) {
    pParams->counterDataSize = sizeof(struct counted);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params *pParams) {
    const struct counted counted = take_seen().all;
    memcpy(pParams->pCounterDataImage, &counted, sizeof counted);
    batch_start_ns = sampled_until_ns;
    sampled_until_ns += (standin_now_ns() - sampled_until_ns) / period_ns * period_ns;
    return run(PM, running);
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params *pParams) {
    pParams->numCompletedSamples =
        standin_setting("STANDIN_NO_PM_SAMPLES", 0) ? 0 : (sampled_until_ns - batch_start_ns) / period_ns;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataGetSampleInfo(CUpti_PmSampling_CounterData_GetSampleInfo_Params *pParams) {
    pParams->startTimestamp = batch_start_ns + pParams->sampleIndex * period_ns;
    pParams->endTimestamp = pParams->startTimestamp + period_ns;
    return CUPTI_SUCCESS;
}
