/* CUPTI's profiling functions. Each engine has its own, and a CUPTI may have some engines and not others. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_PERF_H
#define WT_SOURCES_NVIDIA_ENGINES_PERF_H

#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>

#include "config/engines.h"

/* Each with the engines that need it. */
#define WT_PERF_FUNCTIONS(F)                                                                                           \
    F(ProfilerInitialize, ANY)                                                                                         \
    F(DeviceGetChipName, ANY)                                                                                          \
    F(RegisterComputeCrcCallback, ANY)                                                                                 \
    F(ProfilerGetCounterAvailability, PC)                                                                              \
    F(PCSamplingEnable, PC)                                                                                            \
    F(PCSamplingDisable, PC)                                                                                           \
    F(PCSamplingStart, PC)                                                                                             \
    F(PCSamplingStop, PC)                                                                                              \
    F(PCSamplingGetData, PC)                                                                                           \
    F(PCSamplingGetNumStallReasons, PC)                                                                                \
    F(PCSamplingGetStallReasons, PC)                                                                                   \
    F(PCSamplingSetConfigurationAttribute, PC)                                                                         \
    F(ProfilerHostInitialize, HOST)                                                                                    \
    F(ProfilerHostDeinitialize, HOST)                                                                                  \
    F(ProfilerHostGetBaseMetrics, HOST)                                                                                \
    F(ProfilerHostGetSubMetrics, HOST)                                                                                 \
    F(ProfilerHostConfigAddMetrics, HOST)                                                                              \
    F(ProfilerHostGetConfigImageSize, HOST)                                                                            \
    F(ProfilerHostGetConfigImage, HOST)                                                                                \
    F(ProfilerHostGetNumOfPasses, HOST)                                                                                \
    F(ProfilerHostEvaluateToGpuValues, HOST)                                                                           \
    F(RangeProfilerEnable, RANGE)                                                                                      \
    F(RangeProfilerDisable, RANGE)                                                                                     \
    F(RangeProfilerGetCounterDataSize, RANGE)                                                                          \
    F(RangeProfilerCounterDataImageInitialize, RANGE)                                                                  \
    F(RangeProfilerSetConfig, RANGE)                                                                                   \
    F(RangeProfilerStart, RANGE)                                                                                       \
    F(RangeProfilerStop, RANGE)                                                                                        \
    F(RangeProfilerPushRange, RANGE)                                                                                   \
    F(RangeProfilerPopRange, RANGE)                                                                                    \
    F(RangeProfilerDecodeData, RANGE)                                                                                  \
    F(SassMetricsGetProperties, SASS)                                                                                  \
    F(SassMetricsSetConfig, SASS)                                                                                      \
    F(SassMetricsEnable, SASS)                                                                                         \
    F(SassMetricsDisable, SASS)                                                                                        \
    F(SassMetricsGetDataProperties, SASS)                                                                              \
    F(SassMetricsFlushData, SASS)                                                                                      \
    F(PmSamplingEnable, PM)                                                                                            \
    F(PmSamplingDisable, PM)                                                                                           \
    F(PmSamplingSetConfig, PM)                                                                                         \
    F(PmSamplingStart, PM)                                                                                             \
    F(PmSamplingStop, PM)                                                                                              \
    F(PmSamplingDecodeData, PM)                                                                                        \
    F(PmSamplingGetCounterDataSize, PM)                                                                                \
    F(PmSamplingCounterDataImageInitialize, PM)                                                                        \
    F(PmSamplingGetCounterDataInfo, PM)                                                                                \
    F(PmSamplingCounterDataGetSampleInfo, PM)

#define WT_PERF_FIELD(name, engines) __typeof__(cupti##name) *(name);
extern struct wt_perf { WT_PERF_FUNCTIONS(WT_PERF_FIELD) } wt_perf;

/* Later headers add fields to these, and an older CUPTI refuses a size that it does not know. These are 12.6's. */
#undef CUpti_PmSampling_SetConfig_Params_STRUCT_SIZE
#define CUpti_PmSampling_SetConfig_Params_STRUCT_SIZE                                                                  \
    CUPTI_PROFILER_STRUCT_SIZE(CUpti_PmSampling_SetConfig_Params, triggerMode)
#undef CUpti_Profiler_Host_Initialize_Params_STRUCT_SIZE
#define CUpti_Profiler_Host_Initialize_Params_STRUCT_SIZE                                                              \
    CUPTI_PROFILER_STRUCT_SIZE(CUpti_Profiler_Host_Initialize_Params, pHostObject)
#undef CUpti_Profiler_GetCounterAvailability_Params_STRUCT_SIZE
#define CUpti_Profiler_GetCounterAvailability_Params_STRUCT_SIZE                                                       \
    CUPTI_PROFILER_STRUCT_SIZE(CUpti_Profiler_GetCounterAvailability_Params, pCounterAvailabilityImage)
#undef CUpti_RangeProfiler_Enable_Params_STRUCT_SIZE
#define CUpti_RangeProfiler_Enable_Params_STRUCT_SIZE                                                                  \
    CUPTI_PROFILER_STRUCT_SIZE(CUpti_RangeProfiler_Enable_Params, pRangeProfilerObject)

/* An initializer for CUpti_<type>_Params. */
#define WT_PARAMS(type, ...)                                                                                           \
    (CUpti_##type##_Params) { .structSize = CUpti_##type##_Params_STRUCT_SIZE, __VA_ARGS__ }

/* From the handle of libcupti. Returns the engines that it has. */
unsigned wt_perf_bind(void *cupti);

#endif
