/* CUPTI's host functions, for a chip with three counters, each of which needs a pass of its own. A counter image is a
 * struct counted. */
#include "profiler.h"

#include <cupti_profiler_host.h>
#include <cupti_target.h>
#include <math.h>

static const char *bases[] = {"gpu__time_duration", "smsp__inst_executed", "sm__cycles_active"};
static const char *endings[] = {".sum", ".avg.pct_of_peak_sustained_elapsed"};

struct CUpti_Profiler_Host_Object {
    size_t passes;
    bool spoiled;
};

/* Its place in `bases`, or -1. */
static int base_of(const char *name) {
    for (int i = 0; i < 3; i++)
        if (strncmp(name, bases[i], strlen(bases[i])) == 0 && strcmp(name + strlen(bases[i]), endings[i == 2]) == 0)
            return i;
    return -1;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params *pParams) {
    pParams->pChipName = "GH100";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params *pParams) {
    pParams->pHostObject = standin_new(sizeof *pParams->pHostObject);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params *pParams) {
    free(pParams->pHostObject);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetBaseMetrics(CUpti_Profiler_Host_GetBaseMetrics_Params *pParams) {
    pParams->ppMetricNames = bases;
    pParams->numMetrics = pParams->metricType == CUPTI_METRIC_TYPE_COUNTER ? 3 : 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetSubMetrics(CUpti_Profiler_Host_GetSubMetrics_Params *pParams) {
    pParams->ppSubMetrics = endings;
    pParams->numOfSubmetrics = 2;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params *pParams) {
    CUpti_Profiler_Host_Object *host = pParams->pHostObject;
    for (size_t i = 0; i < pParams->numMetrics; i++) host->spoiled |= base_of(pParams->ppMetricNames[i]) < 0;
    host->passes += pParams->numMetrics;
    return host->spoiled ? CUPTI_ERROR_INVALID_PARAMETER : CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetConfigImageSize(CUpti_Profiler_Host_GetConfigImageSize_Params *pParams) {
    pParams->configImageSize = 1;
    return pParams->pHostObject->spoiled ? CUPTI_ERROR_UNKNOWN : CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params *pParams) {
    *pParams->pConfigImage = (uint8_t)pParams->pHostObject->passes;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params *pParams) {
    pParams->numOfPasses = *pParams->pConfigImage;
    return CUPTI_SUCCESS;
}

/* Each kernel executes one instruction for each of its blocks. */
CUptiResult cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *pParams) {
    struct counted counted;
    memcpy(&counted, pParams->pCounterDataImage, sizeof counted);
    const double values[] = {NAN, (double)counted.duration_ns, (double)counted.blocks, counted.blocks ? 100 : 0};
    for (size_t i = 0; i < pParams->numMetrics; i++)
        pParams->pMetricValues[i] = values[1 + base_of(pParams->ppMetricNames[i])];
    return CUPTI_SUCCESS;
}
