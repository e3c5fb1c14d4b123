#include "config/metrics.h"

#include <string.h>

enum { KERNEL = WT_METRICS_KERNEL, SCOPE = WT_METRICS_SCOPE, PM = WT_METRICS_PM };

const struct wt_known_metric wt_known_metrics[] = {
    {"duration_ns", "gpu__time_duration.sum", KERNEL | SCOPE},
    {"sm_clock_hz", "sm__cycles_elapsed.avg.per_second", KERNEL},
    {"sm_throughput_percent", "sm__throughput.avg.pct_of_peak_sustained_elapsed", KERNEL},
    {"memory_throughput_percent", "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed", KERNEL},
    {"dram_throughput_percent", "dram__throughput.avg.pct_of_peak_sustained_elapsed", KERNEL | SCOPE | PM},
    {"dram_read_bytes", "dram__bytes_read.sum", KERNEL | SCOPE},
    {"dram_written_bytes", "dram__bytes_write.sum", KERNEL | SCOPE},
    {"dram_peak_bytes_per_s", "dram__bytes.sum.peak_sustained_elapsed.per_second", KERNEL},
    {"l1_hit_percent", "l1tex__t_sector_hit_rate.pct", KERNEL},
    {"l2_hit_percent", "lts__t_sector_hit_rate.pct", KERNEL},
    {"occupancy_percent", "sm__warps_active.avg.pct_of_peak_sustained_active", KERNEL | SCOPE},
    {"sm_active_percent", "sm__cycles_active.avg.pct_of_peak_sustained_elapsed", KERNEL | SCOPE | PM},
    {"tensor_active_percent", "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed", KERNEL | SCOPE},
    {"tensor_busy_percent", "sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_elapsed", PM},
    {"warps_percent", "tpc__warps_active_shader_cs_realtime.avg.pct_of_peak_sustained_elapsed", PM},
    {"ipc", "sm__inst_executed.avg.per_cycle_active", KERNEL | SCOPE},
    {"instructions", "smsp__inst_executed.sum", KERNEL},
    {"threads_per_instruction", "smsp__thread_inst_executed_per_inst_executed.ratio", KERNEL},
    {"uniform_branch_percent", "smsp__sass_average_branch_targets_threads_uniform.pct", KERNEL},
    {"fp16_add", "smsp__sass_thread_inst_executed_op_hadd_pred_on.sum", KERNEL},
    {"fp16_mul", "smsp__sass_thread_inst_executed_op_hmul_pred_on.sum", KERNEL},
    {"fp16_fma", "smsp__sass_thread_inst_executed_op_hfma_pred_on.sum", KERNEL},
    {"fp16_peak_fma_per_cycle", "sm__sass_thread_inst_executed_op_hfma_pred_on.sum.peak_sustained", KERNEL},
    {"fp32_add", "smsp__sass_thread_inst_executed_op_fadd_pred_on.sum", KERNEL},
    {"fp32_mul", "smsp__sass_thread_inst_executed_op_fmul_pred_on.sum", KERNEL},
    {"fp32_fma", "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum", KERNEL},
    {"fp32_peak_fma_per_cycle", "sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained", KERNEL},
    {"fp64_add", "smsp__sass_thread_inst_executed_op_dadd_pred_on.sum", KERNEL},
    {"fp64_mul", "smsp__sass_thread_inst_executed_op_dmul_pred_on.sum", KERNEL},
    {"fp64_fma", "smsp__sass_thread_inst_executed_op_dfma_pred_on.sum", KERNEL},
    {"fp64_peak_fma_per_cycle", "sm__sass_thread_inst_executed_op_dfma_pred_on.sum.peak_sustained", KERNEL},
    {"tensor_fp16_operations", "sm__ops_path_tensor_src_fp16.sum", KERNEL},
    {"tensor_fp16_peak_per_cycle", "sm__ops_path_tensor_src_fp16.sum.peak_sustained", KERNEL},
    {"tensor_bf16_operations", "sm__ops_path_tensor_src_bf16_dst_fp32.sum", KERNEL},
    {"tensor_bf16_peak_per_cycle", "sm__ops_path_tensor_src_bf16_dst_fp32.sum.peak_sustained", KERNEL},
    {"tensor_tf32_operations", "sm__ops_path_tensor_src_tf32_dst_fp32.sum", KERNEL},
    {"tensor_tf32_peak_per_cycle", "sm__ops_path_tensor_src_tf32_dst_fp32.sum.peak_sustained", KERNEL},
    {"tensor_fp8_operations", "sm__ops_path_tensor_src_fp8.sum", KERNEL},
    {"tensor_fp8_peak_per_cycle", "sm__ops_path_tensor_src_fp8.sum.peak_sustained", KERNEL},
    {"tensor_int8_operations", "sm__ops_path_tensor_src_int8.sum", KERNEL},
    {"tensor_int8_peak_per_cycle", "sm__ops_path_tensor_src_int8.sum.peak_sustained", KERNEL},
    {"tensor_fp64_operations", "sm__ops_path_tensor_src_fp64.sum", KERNEL},
    {"tensor_fp64_peak_per_cycle", "sm__ops_path_tensor_src_fp64.sum.peak_sustained", KERNEL},
    {"load_requests", "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum", KERNEL},
    {"load_sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", KERNEL},
    {"load_efficiency_percent", "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct", KERNEL},
    {"local_loads", "smsp__inst_executed_op_local_ld.sum", KERNEL},
    {"store_requests", "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum", KERNEL},
    {"store_sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", KERNEL},
    {"store_efficiency_percent", "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct", KERNEL},
    {"local_stores", "smsp__inst_executed_op_local_st.sum", KERNEL},
    {"bank_conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", KERNEL},
    {"shared_wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum", KERNEL},
    {0},
};

const struct wt_known_metric *wt_known_metric_find(const char *name) {
    for (const struct wt_known_metric *metric = wt_known_metrics; metric->key; metric++)
        if (strcmp(metric->key, name) == 0 || strcmp(metric->name, name) == 0) return metric;
    return NULL;
}
