/* The job, its GPUs, and samples. */
#include <string.h>

#include "base/sums.h"
#include "formats/gpufl_importing.h"
#include "formats/import_device.h"

static uint64_t bytes_of(uint64_t mib) { return mib == WT_ABSENT ? WT_ABSENT : wt_product(mib, WT_MIB); }

static void read_gpu(struct wt_gpufl_run *run, const struct wt_node *gpu, const struct wt_node *snapshots) {
    struct wt_device row;
    memset(&row, 0xff, sizeof row);
    row.device = wt_node_number(gpu, "id");
    row.name = wt_import_string(&run->stream, wt_node_text(gpu, "name"));
    row.uuid = wt_import_string(&run->stream, wt_node_text(gpu, "uuid"));
    row.compute_major = wt_node_number(gpu, "compute_major");
    row.compute_minor = wt_node_number(gpu, "compute_minor");
    row.l2_bytes = wt_node_number(gpu, "l2_cache_size_bytes");
    row.sm_count = wt_node_number(gpu, "multi_processor_count");
    row.warp_size = wt_node_number(gpu, "warp_size");
    row.registers_per_sm = wt_node_number(gpu, "regs_per_block");
    for (const struct wt_node *snapshot = NULL; (snapshot = wt_node_next(snapshots, snapshot));)
        if (wt_node_number(snapshot, "id") == row.device)
            row.memory_bytes = bytes_of(wt_node_number(snapshot, "total_mib"));
    run->amd |= strcmp(wt_node_text(gpu, "vendor"), "AMD") == 0;
    if (!run->amd) wt_import_complete_device(&row);
    if (row.device != WT_ABSENT) wt_gpufl_add(run, WT_KIND_DEVICE, &row);
}

/* "nvidia.pc_sampling" is PcSampling. */
static void state_engine(struct wt_gpufl_run *run, const char *engine) {
    char name[64];
    size_t length = 0;
    for (const char *c = strchr(engine, '.'); c && *++c && length + 1 < sizeof name;) {
        const bool begins_word = (c[-1] == '.' || c[-1] == '_') && *c >= 'a' && *c <= 'z';
        if (*c != '_') name[length++] = (char)(begins_word ? *c - 'a' + 'A' : *c);
    }
    name[length] = '\0';
    wt_import_label(&run->stream, WT_GPUFL_ENGINE, name);
}

/* Every file may repeat it. */
bool wt_gpufl_read_job(struct wt_gpufl_run *run, const struct wt_node *record) {
    const uint64_t start_ns = wt_node_number(record, "ts_ns");
    if (start_ns > INT64_MAX) return false;
    run->start_ns = start_ns;
    wt_import_number_label(&run->stream, "start_ns", start_ns);
    wt_import_label(&run->stream, "host", wt_node_text(record, "hostname"));
    wt_import_number_label(&run->stream, WT_GPUFL_HOST_MEMORY,
                           bytes_of(wt_node_number(wt_node_find(record, "host"), "ram_total_mib")));
    state_engine(run, wt_node_text(record, "profiling_engine"));
    const struct wt_node *snapshots = wt_node_find(record, "devices"),
                         *gpus = wt_node_find(record, "gpu_static_devices");
    if (!wt_node_next(gpus, NULL)) gpus = wt_node_find(record, "cuda_static_devices");
    if (!wt_node_next(gpus, NULL)) gpus = snapshots;
    size_t count = 0;
    for (const struct wt_node *gpu = NULL; (gpu = wt_node_next(gpus, gpu)); count++) read_gpu(run, gpu, snapshots);
    run->gpu_count = wt_max(run->gpu_count, count);
    return true;
}

bool wt_gpufl_read_shutdown(struct wt_gpufl_run *run, const struct wt_node *record) {
    const uint64_t end_ns = wt_node_number(record, "ts_ns");
    if (end_ns <= INT64_MAX) run->end_ns = end_ns;
    return end_ns <= INT64_MAX;
}

bool wt_gpufl_read_gpu_sample(struct wt_gpufl_run *run, const uint64_t *cells) {
    enum { TIME, DEVICE, UTILIZATION, MEMORY_UTILIZATION, USED, POWER, TEMPERATURE, SM_CLOCK, MEMORY_CLOCK };
    /* gpufl writes 0 for what it could not read, and no GPU runs without these. */
    const struct wt_gpu_sample sample = {
        .time_ns = cells[TIME],
        .device = cells[DEVICE],
        .utilization_percent = cells[UTILIZATION],
        .memory_utilization_percent = cells[MEMORY_UTILIZATION],
        .memory_used_bytes = bytes_of(cells[USED]),
        .power_mw = cells[POWER] ? cells[POWER] : WT_ABSENT,
        .power_limit_mw = WT_ABSENT,
        .temperature_c = cells[TEMPERATURE] ? cells[TEMPERATURE] : WT_ABSENT,
        .sm_clock_mhz = cells[SM_CLOCK] ? cells[SM_CLOCK] : WT_ABSENT,
        .memory_clock_mhz = cells[MEMORY_CLOCK] ? cells[MEMORY_CLOCK] : WT_ABSENT,
        .throttle = WT_ABSENT,
        WT_NO_GPU_ACTIVITY,
    };
    wt_gpufl_add(run, WT_KIND_GPU_SAMPLE, &sample);
    return true;
}

/* A tape has running totals where the log has a load. They count as for one CPU, so only their ratio means anything. */
bool wt_gpufl_read_host_sample(struct wt_gpufl_run *run, const uint64_t *cells) {
    enum { TIME, LOAD, USED, TOTAL, FULL_LOAD = 10000 };
    struct wt_host_sample *host = &run->host;
    if (!host->time_ns) wt_import_number_label(&run->stream, WT_GPUFL_HOST_MEMORY, bytes_of(cells[TOTAL]));
    if (host->time_ns && cells[TIME] > host->time_ns && cells[LOAD] <= FULL_LOAD) {
        const uint64_t units = (cells[TIME] - host->time_ns) / FULL_LOAD;
        host->host_total_ns += units * FULL_LOAD;
        host->host_busy_ns += units * cells[LOAD];
    }
    host->time_ns = cells[TIME];
    host->process_cpu_ns = host->process_rss_bytes = WT_ABSENT;
    host->host_available_bytes =
        cells[TOTAL] != WT_ABSENT && cells[USED] <= cells[TOTAL] ? bytes_of(cells[TOTAL] - cells[USED]) : WT_ABSENT;
    wt_gpufl_add(run, WT_KIND_HOST_SAMPLE, host);
    return true;
}
