/* GPM: the activity of a GPU's units and links, on Hopper and later, without a profiling session. */
#include "base/clock.h"
#include "sources/nvidia/nvml_internal.h"

/* The driver refreshes the counters this often, and asks for snapshots that lie further apart. */
#define REFRESH_NS (100 * WT_MS)

#define METRIC(id, field, scale)                                                                                       \
    { NVML_GPM_METRIC_##id, offsetof(struct wt_gpu_sample, field) / sizeof(uint64_t), scale }
/* Links belong to the whole GPU, so an instance has only the first few. */
enum { INSTANCE_METRICS = 4 };
static const struct {
    nvmlGpmMetricId_t id;
    size_t column;
    double scale;
} metrics[] = {
    METRIC(SM_UTIL, sm_activity_percent, 1),
    METRIC(SM_OCCUPANCY, sm_occupancy_percent, 1),
    METRIC(ANY_TENSOR_UTIL, tensor_activity_percent, 1),
    METRIC(DRAM_BW_UTIL, dram_activity_percent, 1),
    METRIC(PCIE_TX_PER_SEC, pcie_tx_bytes_per_s, WT_MIB),
    METRIC(PCIE_RX_PER_SEC, pcie_rx_bytes_per_s, WT_MIB),
    METRIC(NVLINK_TOTAL_TX_PER_SEC, nvlink_tx_bytes_per_s, WT_MIB),
    METRIC(NVLINK_TOTAL_RX_PER_SEC, nvlink_rx_bytes_per_s, WT_MIB),
};

static nvmlReturn_t take_snapshot(struct wt_gpm *gpm, nvmlDevice_t whole, uint64_t instance) {
    if (!wt_nvml.gpm_allocate || !wt_nvml.gpm_sample || !wt_nvml.gpm_instance_sample)
        return NVML_ERROR_FUNCTION_NOT_FOUND;
    const nvmlReturn_t result = gpm->later ? NVML_SUCCESS : wt_nvml.gpm_allocate(&gpm->later);
    if (result != NVML_SUCCESS) return result;
    return instance == WT_ABSENT ? wt_nvml.gpm_sample(whole, gpm->later)
                                 : wt_nvml.gpm_instance_sample(whole, (unsigned)instance, gpm->later);
}

static void compare_snapshots(const struct wt_gpm *gpm, unsigned count, struct wt_gpu_sample *sample) {
    nvmlGpmMetricsGet_t query = {
        .version = NVML_GPM_METRICS_GET_VERSION, .numMetrics = count, .sample1 = gpm->earlier, .sample2 = gpm->later};
    for (unsigned i = 0; i < count; i++) query.metrics[i].metricId = metrics[i].id;
    if (!WT_NVML(gpm_metrics, &query)) return;
    for (unsigned i = 0; i < count; i++) {
        const double value = query.metrics[i].value * metrics[i].scale + 0.5;
        /* Two snapshots of one refresh give NaN, and counters that were reset give nonsense. */
        if (query.metrics[i].nvmlReturn == NVML_SUCCESS && value >= 0 && value < (i < INSTANCE_METRICS ? 200 : 1e15))
            ((uint64_t *)sample)[metrics[i].column] = (uint64_t)value;
    }
}

void wt_gpm_read(struct wt_gpm *gpm, nvmlDevice_t whole, uint64_t instance, struct wt_gpu_sample *sample) {
    if (gpm->earlier_ns && wt_monotonic_ns() - gpm->earlier_ns <= REFRESH_NS) return;
    if (take_snapshot(gpm, whole, instance) != NVML_SUCCESS) {
        *gpm = (struct wt_gpm){.earlier = gpm->earlier, .later = gpm->later};
        return;
    }
    if (gpm->earlier_ns) compare_snapshots(gpm, instance == WT_ABSENT ? WT_COUNT(metrics) : INSTANCE_METRICS, sample);
    *gpm = (struct wt_gpm){.earlier = gpm->later,
                           .later = gpm->earlier,
                           .earlier_ns = wt_monotonic_ns(),
                           .has_traffic = !gpm->earlier_ns || sample->pcie_tx_bytes_per_s != WT_ABSENT};
}

void wt_gpm_deinit(struct wt_gpm *gpm) {
    if (gpm->earlier && wt_nvml.gpm_free) wt_nvml.gpm_free(gpm->earlier);
    if (gpm->later && wt_nvml.gpm_free) wt_nvml.gpm_free(gpm->later);
    *gpm = (struct wt_gpm){0};
}

struct wt_error *wt_nvml_measure_activity(struct wt_gpu *source_gpu) {
    struct wt_nvml_gpu *gpu = wt_nvml_gpu(source_gpu);
    nvmlGpmSupport_t support = {.version = NVML_GPM_SUPPORT_VERSION};
    nvmlDevice_t whole;
    unsigned instance;
    if (WT_NVML(instance_id, gpu->handle, &instance) && WT_NVML(parent, gpu->handle, &whole)) {
        gpu->whole = whole;
        gpu->instance = instance;
    }
    gpu->measures_activity = WT_NVML(gpm_support, gpu->whole, &support) && support.isSupportedDevice;
    if (!gpu->measures_activity)
        return wt_error_new(WT_ERROR_VERSION, "this GPU has no GPM, which needs a data-centre GPU from Hopper on");
    /* A guest or a container may be told of GPM and then be refused it. Samples go on trying. */
    const nvmlReturn_t result = take_snapshot(&gpu->gpm, gpu->whole, gpu->instance);
    if (result == NVML_SUCCESS) return NULL;
    return wt_error_new(WT_ERROR_SYSTEM, "the driver refuses this GPU's GPM: %s", wt_nvml.describe(result));
}
