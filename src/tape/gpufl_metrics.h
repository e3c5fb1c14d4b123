/* The counters that gpufl's logs know, and their places on a tape. */
#ifndef WT_TAPE_GPUFL_METRICS_H
#define WT_TAPE_GPUFL_METRICS_H

#include <string.h>

#include "tape/records.h"

#define WT_GPUFL_STALL_PREFIX "smsp__pcsamp_warps_issue_stalled_"
#define WT_GPUFL_NOT_ISSUED "_not_issued"

enum { WT_GPUFL_PC_SAMPLE, WT_GPUFL_SASS_SAMPLE };

/* The members of kernel_perf_metric_event. The first six are those of perf_metric_event too. */
enum { WT_GPUFL_RANGE_COUNTERS = 6, WT_GPUFL_CONFLICTS = 9, WT_GPUFL_WAVEFRONTS, WT_GPUFL_COUNTERS };
static const struct wt_gpufl_counter {
    const char *member, *name, *heading;
    bool percent;
} wt_gpufl_counters[WT_GPUFL_COUNTERS] = {
    {"sm_throughput_pct", "sm__throughput.avg.pct_of_peak_sustained_elapsed", "SM", true},
    {"l1_hit_rate_pct", "l1tex__t_sector_hit_rate.pct", "L1 Hit", true},
    {"l2_hit_rate_pct", "lts__t_sector_hit_rate.pct", "L2 Hit", true},
    {"dram_read_bytes", "dram__bytes_read.sum", "DRAM Read", false},
    {"dram_write_bytes", "dram__bytes_write.sum", "DRAM Write", false},
    {"tensor_active_pct", "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active", "Tensor", true},
    {"achieved_occupancy_pct", "sm__warps_active.avg.pct_of_peak_sustained_active", "Occupancy", true},
    {"shared_load_bank_conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum", NULL, false},
    {"shared_store_bank_conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum", NULL, false},
    {"shared_bank_conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", NULL, false},
    {"shared_wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum", NULL, false},
};

/* WT_GPUFL_COUNTERS if it is none of them. */
static inline size_t wt_gpufl_counter_place(const char *name) {
    size_t place = 0;
    while (place < WT_GPUFL_COUNTERS && strcmp(wt_gpufl_counters[place].name, name) != 0) place++;
    return place;
}

enum { WT_GPUFL_EXECUTIONS, WT_GPUFL_THREADS, WT_GPUFL_SECTORS, WT_GPUFL_IDEAL_SECTORS, WT_GPUFL_SASS_METRICS_COUNT };
static const struct {
    const char *name;
    size_t cell; /* of struct wt_instruction_counts */
} wt_gpufl_sass_metrics[WT_GPUFL_SASS_METRICS_COUNT] = {
    {"smsp__sass_inst_executed", offsetof(struct wt_instruction_counts, executions) / sizeof(uint64_t)},
    {"smsp__sass_thread_inst_executed", offsetof(struct wt_instruction_counts, active_threads) / sizeof(uint64_t)},
    {"smsp__sass_sectors_mem_global", offsetof(struct wt_instruction_counts, global_sectors) / sizeof(uint64_t)},
    {"smsp__sass_sectors_mem_global_ideal",
     offsetof(struct wt_instruction_counts, ideal_global_sectors) / sizeof(uint64_t)},
};

static inline double wt_gpufl_real(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#endif
