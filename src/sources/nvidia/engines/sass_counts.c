#include "sources/nvidia/engines/sass_counts.h"

#include <stdlib.h>

#include "base/clock.h"
#include "sources/nvidia/engines/cubins.h"
#include "sources/nvidia/engines/results.h"

#define COLUMN(field, name)                                                                                            \
    { offsetof(struct wt_instruction_counts, field) / sizeof(uint64_t), "smsp__sass_" name }
static const struct {
    size_t place;
    const char *metric;
} columns[] = {
    COLUMN(executions, "inst_executed"),
    COLUMN(active_threads, "thread_inst_executed"),
    COLUMN(predicated_threads, "thread_inst_executed_pred_on"),
    COLUMN(global_sectors, "sectors_mem_global"),
    COLUMN(ideal_global_sectors, "sectors_mem_global_ideal"),
    COLUMN(shared_wavefronts, "l1tex_pipe_lsu_wavefronts_mem_shared"),
    COLUMN(ideal_shared_wavefronts, "l1tex_pipe_lsu_wavefronts_mem_shared_ideal"),
    COLUMN(local_sectors, "sectors_mem_local"),
    COLUMN(divergent_branches, "branch_targets_threads_divergent"),
};
enum { COLUMNS = WT_COUNT(columns), MAX_DEVICES = 64 };

/* Set once for each GPU: CUPTI 13.0 refuses a second configuration, even after the first was unset. Nor is the first
 * used in another context, where a kernel has hung with it. */
static struct setup {
    unsigned long long context;
    size_t count;
    CUpti_SassMetrics_Config metrics[COLUMNS];
    size_t places[COLUMNS];
} setups[MAX_DEVICES];

static CUptiResult configure(const struct wt_engine_gpu *gpu, struct setup *setup) {
    CUptiResult result = CUPTI_SUCCESS;
    for (size_t i = 0; i < COLUMNS; i++) {
        CUpti_SassMetrics_GetProperties_Params asking =
            WT_PARAMS(SassMetrics_GetProperties, .pChipName = gpu->chip, .pMetricName = columns[i].metric);
        if ((result = wt_perf.SassMetricsGetProperties(&asking)) != CUPTI_SUCCESS) continue;
        setup->places[setup->count] = columns[i].place;
        setup->metrics[setup->count++] =
            (CUpti_SassMetrics_Config){asking.metric.metricId, CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU};
    }
    if (setup->count)
        result = wt_perf.SassMetricsSetConfig(&WT_PARAMS(SassMetricsSetConfig, .numOfMetricConfig = setup->count,
                                                         .pConfigs = setup->metrics, .deviceIndex = gpu->device));
    if (result != CUPTI_SUCCESS) setup->count = 0;
    return result;
}

bool wt_sass_counts_begin(const struct wt_engine_gpu *gpu) {
    unsigned long long context;
    if (gpu->device >= MAX_DEVICES || wt_driver.get_context_id(gpu->context, &context) != CUDA_SUCCESS) return false;
    struct setup *setup = &setups[gpu->device];
    if (setup->count && setup->context != context) {
        wt_results_note(
            "the sass engine serves only the first context on GPU %u; measure the kernels of a later one in "
            "a run of their own, with --kernel",
            gpu->device);
        return false;
    }
    setup->context = context;
    CUptiResult result = setup->count ? CUPTI_SUCCESS : configure(gpu, setup);
    if (result == CUPTI_SUCCESS)
        result = wt_perf.SassMetricsEnable(&WT_PARAMS(SassMetricsEnable, .ctx = gpu->context, .enableLazyPatching = 1));
    return wt_results_check(WT_ENGINE_SASS, gpu->device, result);
}

static int by_place(const void *left, const void *right) {
    const CUpti_SassMetrics_Data *a = left, *b = right;
    if (a->cubinCrc != b->cubinCrc) return a->cubinCrc < b->cubinCrc ? -1 : 1;
    if (a->functionIndex != b->functionIndex) return a->functionIndex < b->functionIndex ? -1 : 1;
    return (a->pcOffset > b->pcOffset) - (a->pcOffset < b->pcOffset);
}

/* CUPTI gives a record for each metric of each instruction. These are one instruction's. */
static bool store_one(const struct setup *setup, const CUpti_SassMetrics_Data *records, size_t count, size_t values,
                      struct wt_instruction_counts row) {
    uint64_t *cells = (uint64_t *)&row;
    for (size_t i = 0; i < COLUMNS; i++) cells[columns[i].place] = WT_ABSENT;
    for (size_t i = 0; i < setup->count; i++) {
        cells[setup->places[i]] = 0;
        for (const CUpti_SassMetrics_Data *record = records; record < records + count; record++)
            for (size_t k = 0; k < values; k++)
                if (record->pInstanceValues[k].metricId == setup->metrics[i].metricId)
                    cells[setup->places[i]] += record->pInstanceValues[k].value;
    }
    if (!row.executions) return false;
    row.file = records->cubinCrc;
    row.function = wt_results_string(records->functionName);
    row.offset = records->pcOffset;
    wt_results_add(WT_KIND_INSTRUCTION, &row);
    wt_cubins_want(row.file);
    return true;
}

static bool store_all(const struct setup *setup, CUpti_SassMetrics_Data *records, size_t count, size_t values,
                      uint64_t measurement) {
    const struct wt_instruction_counts row = {.time_ns = wt_wall_ns(), .measurement = measurement};
    bool stored = false;
    qsort(records, count, sizeof *records, by_place);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && by_place(&records[first], &records[end]) == 0) end++;
        stored |= store_one(setup, &records[first], end - first, values, row);
    }
    return stored;
}

static CUptiResult store(const struct wt_engine_gpu *gpu, uint64_t measurement, bool *stored) {
    const struct setup *setup = &setups[gpu->device];
    CUpti_SassMetricsGetDataProperties_Params sizes = WT_PARAMS(SassMetricsGetDataProperties, .ctx = gpu->context);
    CUptiResult result = wt_perf.SassMetricsGetDataProperties(&sizes);
    const size_t count = sizes.numOfPatchedInstructionRecords, each = sizes.numOfInstances * setup->count;
    if (result != CUPTI_SUCCESS || !count || !each) return result;
    CUpti_SassMetrics_Data *data = calloc(count, sizeof *data);
    CUpti_SassMetrics_InstanceValue *values = calloc(count * each, sizeof *values);
    for (size_t i = 0; data && values && i < count; i++)
        data[i] = (CUpti_SassMetrics_Data){sizeof *data, .pInstanceValues = &values[i * each]};
    result = data && values ? wt_perf.SassMetricsFlushData(&WT_PARAMS(
                                  SassMetricsFlushData, .ctx = gpu->context, .numOfPatchedInstructionRecords = count,
                                  .numOfInstances = sizes.numOfInstances, .pMetricsData = data))
                            : CUPTI_ERROR_OUT_OF_MEMORY;
    if (result == CUPTI_SUCCESS && measurement) *stored = store_all(setup, data, count, each, measurement);
    free(data);
    free(values);
    return result;
}

bool wt_sass_counts_end(const struct wt_engine_gpu *gpu, uint64_t measurement) {
    bool stored = false;
    wt_results_check(WT_ENGINE_SASS, gpu->device, store(gpu, measurement, &stored));
    wt_perf.SassMetricsDisable(&WT_PARAMS(SassMetricsDisable, .ctx = gpu->context));
    if (stored) wt_results_yielded(WT_ENGINE_SASS);
    return stored;
}
