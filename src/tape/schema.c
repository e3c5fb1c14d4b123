#include "tape/schema.h"

#define AT(row, field) (offsetof(struct row, field) / sizeof(uint64_t))
#define NUMBER(row, field) [AT(row, field)] = {.name = #field}
#define REFERENCE(row, field, kind) [AT(row, field)] = {.name = #field, .refers_to = WT_KIND_##kind}
#define PREDICTED(row, field, how, from) [AT(row, field)] = {.name = #field, .predictor = (how), .basis = (from)}
#define START(row) PREDICTED(row, start_ns, WT_PREDICT_PREVIOUS_SUM, AT(row, duration_ns))
#define LIKE_FUNCTION(field) PREDICTED(wt_operation, field, WT_PREDICT_BY_KEY, AT(wt_operation, function))
#define LIKE_CALLS(field) PREDICTED(wt_summary, field, WT_PREDICT_BY_KEY, AT(wt_summary, calls))
#define LIKE_DEVICE(row, field) PREDICTED(row, field, WT_PREDICT_BY_KEY, AT(row, device))
#define WORK_EXCEPT_DURATION                                                                                           \
    START(wt_work), NUMBER(wt_work, device), NUMBER(wt_work, context), NUMBER(wt_work, stream),                        \
        NUMBER(wt_work, correlation), REFERENCE(wt_work, scope, SCOPE), NUMBER(wt_work, graph),                        \
        NUMBER(wt_work, graph_node)

// clang-format off
static const struct wt_column string[] = {NUMBER(wt_string, length)};
static const struct wt_column shape[] = {
    REFERENCE(wt_shape, name, STRING),
    NUMBER(wt_shape, grid_x), NUMBER(wt_shape, grid_y), NUMBER(wt_shape, grid_z),
    NUMBER(wt_shape, block_x), NUMBER(wt_shape, block_y), NUMBER(wt_shape, block_z),
    NUMBER(wt_shape, cluster_x), NUMBER(wt_shape, cluster_y), NUMBER(wt_shape, cluster_z),
    NUMBER(wt_shape, registers), NUMBER(wt_shape, static_shared_bytes), NUMBER(wt_shape, dynamic_shared_bytes),
    NUMBER(wt_shape, local_bytes), NUMBER(wt_shape, carveout_bytes),
};
static const struct wt_column scope[] = {
    REFERENCE(wt_scope, parent, SCOPE), REFERENCE(wt_scope, name, STRING), REFERENCE(wt_scope, domain, STRING),
};
static const struct wt_column frame[] = {
    REFERENCE(wt_frame, caller, FRAME), REFERENCE(wt_frame, module, STRING), NUMBER(wt_frame, offset),
    REFERENCE(wt_frame, symbol, STRING), NUMBER(wt_frame, role),
};
static const struct wt_column label[] = {REFERENCE(wt_label, key, STRING), REFERENCE(wt_label, value, STRING)};
static const struct wt_column device[] = {
    NUMBER(wt_device, device), REFERENCE(wt_device, name, STRING), REFERENCE(wt_device, uuid, STRING),
    NUMBER(wt_device, compute_major), NUMBER(wt_device, compute_minor),
    NUMBER(wt_device, memory_bytes), NUMBER(wt_device, l2_bytes),
    NUMBER(wt_device, sm_count), NUMBER(wt_device, warp_size),
    NUMBER(wt_device, threads_per_sm), NUMBER(wt_device, blocks_per_sm), NUMBER(wt_device, registers_per_sm),
    NUMBER(wt_device, shared_bytes_per_sm), NUMBER(wt_device, reserved_shared_bytes),
    NUMBER(wt_device, clock_khz), NUMBER(wt_device, memory_clock_khz), NUMBER(wt_device, memory_bus_bits),
};
static const struct wt_column note[] = {
    NUMBER(wt_note, time_ns), REFERENCE(wt_note, topic, STRING), REFERENCE(wt_note, message, STRING),
};
static const struct wt_column loss[] = {REFERENCE(wt_loss, reason, STRING), NUMBER(wt_loss, count)};
static const struct wt_column tracing[] = {
    NUMBER(wt_tracing, time_ns), NUMBER(wt_tracing, on), REFERENCE(wt_tracing, reason, STRING),
};
static const struct wt_column clock_pair[] = {NUMBER(wt_clock, time_ns), NUMBER(wt_clock, monotonic_ns)};
static const struct wt_column end[] = {
    NUMBER(wt_end, time_ns), NUMBER(wt_end, ending), NUMBER(wt_end, exit_status), NUMBER(wt_end, signal),
};
static const struct wt_column thread[] = {NUMBER(wt_thread, thread), REFERENCE(wt_thread, name, STRING)};
static const struct wt_column kernel[] = {
    WORK_EXCEPT_DURATION, PREDICTED(wt_work, duration_ns, WT_PREDICT_BY_KEY, AT(wt_kernel, shape)),
    REFERENCE(wt_kernel, shape, SHAPE), REFERENCE(wt_kernel, origin, FRAME),
};
static const struct wt_column copy[] = {
    WORK_EXCEPT_DURATION, NUMBER(wt_work, duration_ns), NUMBER(wt_copy, bytes), NUMBER(wt_copy, direction),
    NUMBER(wt_copy, from_memory), NUMBER(wt_copy, to_memory), NUMBER(wt_copy, from_device), NUMBER(wt_copy, to_device),
    REFERENCE(wt_copy, origin, FRAME),
};
static const struct wt_column fill[] = {
    WORK_EXCEPT_DURATION, NUMBER(wt_work, duration_ns), NUMBER(wt_memset, bytes), NUMBER(wt_memset, value),
    NUMBER(wt_memset, memory), REFERENCE(wt_memset, origin, FRAME),
};
static const struct wt_column graph[] = {
    WORK_EXCEPT_DURATION, PREDICTED(wt_work, duration_ns, WT_PREDICT_BY_KEY, AT(wt_work, graph)),
    REFERENCE(wt_graph, origin, FRAME),
};
static const struct wt_column call[] = {
    START(wt_call), PREDICTED(wt_call, duration_ns, WT_PREDICT_BY_KEY, AT(wt_call, function)),
    REFERENCE(wt_call, function, STRING), PREDICTED(wt_call, category, WT_PREDICT_BY_KEY, AT(wt_call, function)),
    NUMBER(wt_call, thread), NUMBER(wt_call, correlation), REFERENCE(wt_call, scope, SCOPE), NUMBER(wt_call, result),
    NUMBER(wt_call, captured), PREDICTED(wt_call, stream, WT_PREDICT_BY_KEY, AT(wt_call, function)),
    REFERENCE(wt_call, stack, FRAME), REFERENCE(wt_call, origin, FRAME),
    PREDICTED(wt_call, cuda_event, WT_PREDICT_BY_KEY, AT(wt_call, function)),
};
static const struct wt_column memory[] = {
    NUMBER(wt_memory, time_ns), NUMBER(wt_memory, freed), NUMBER(wt_memory, bytes), NUMBER(wt_memory, address),
    NUMBER(wt_memory, memory), NUMBER(wt_memory, device), NUMBER(wt_memory, stream), NUMBER(wt_memory, correlation),
    REFERENCE(wt_memory, scope, SCOPE), NUMBER(wt_memory, variable), REFERENCE(wt_memory, origin, FRAME),
};
static const struct wt_column range[] = {
    START(wt_range), PREDICTED(wt_range, duration_ns, WT_PREDICT_BY_KEY, AT(wt_range, scope)),
    REFERENCE(wt_range, scope, SCOPE), NUMBER(wt_range, thread), NUMBER(wt_range, style),
    REFERENCE(wt_range, tag, STRING),
};
static const struct wt_column mark[] = {
    NUMBER(wt_mark, time_ns), REFERENCE(wt_mark, name, STRING), REFERENCE(wt_mark, domain, STRING),
    REFERENCE(wt_mark, scope, SCOPE), NUMBER(wt_mark, thread),
};
static const struct wt_column unified[] = {
    NUMBER(wt_unified, start_ns), NUMBER(wt_unified, duration_ns), NUMBER(wt_unified, event),
    NUMBER(wt_unified, bytes), NUMBER(wt_unified, address), NUMBER(wt_unified, device),
};
static const struct wt_column gpu_sample[] = {
    NUMBER(wt_gpu_sample, time_ns), NUMBER(wt_gpu_sample, device), NUMBER(wt_gpu_sample, utilization_percent),
    NUMBER(wt_gpu_sample, memory_utilization_percent), NUMBER(wt_gpu_sample, memory_used_bytes),
    NUMBER(wt_gpu_sample, power_mw), NUMBER(wt_gpu_sample, power_limit_mw), NUMBER(wt_gpu_sample, temperature_c),
    NUMBER(wt_gpu_sample, sm_clock_mhz), NUMBER(wt_gpu_sample, memory_clock_mhz), NUMBER(wt_gpu_sample, throttle),
    NUMBER(wt_gpu_sample, sm_activity_percent), NUMBER(wt_gpu_sample, sm_occupancy_percent),
    NUMBER(wt_gpu_sample, tensor_activity_percent), NUMBER(wt_gpu_sample, dram_activity_percent),
    NUMBER(wt_gpu_sample, pcie_tx_bytes_per_s), NUMBER(wt_gpu_sample, pcie_rx_bytes_per_s),
    NUMBER(wt_gpu_sample, nvlink_tx_bytes_per_s), NUMBER(wt_gpu_sample, nvlink_rx_bytes_per_s),
};
static const struct wt_column host_sample[] = {
    NUMBER(wt_host_sample, time_ns), NUMBER(wt_host_sample, process_cpu_ns), NUMBER(wt_host_sample, process_rss_bytes),
    NUMBER(wt_host_sample, host_busy_ns), NUMBER(wt_host_sample, host_total_ns),
    NUMBER(wt_host_sample, host_available_bytes),
};
static const struct wt_column operation[] = {
    START(wt_operation), PREDICTED(wt_operation, duration_ns, WT_PREDICT_BY_KEY, AT(wt_operation, function)),
    REFERENCE(wt_operation, function, STRING), LIKE_FUNCTION(category), NUMBER(wt_operation, thread),
    REFERENCE(wt_operation, scope, SCOPE), NUMBER(wt_operation, result), REFERENCE(wt_operation, error, STRING),
    NUMBER(wt_operation, failure), NUMBER(wt_operation, captured), NUMBER(wt_operation, stream),
    LIKE_FUNCTION(sequence), NUMBER(wt_operation, checkpoint), REFERENCE(wt_operation, shape, SHAPE),
    LIKE_FUNCTION(graph), LIKE_FUNCTION(contents), LIKE_FUNCTION(kernels), LIKE_FUNCTION(bytes), LIKE_FUNCTION(address),
    LIKE_FUNCTION(direction), LIKE_FUNCTION(memory), LIKE_FUNCTION(awaited_stream), LIKE_FUNCTION(awaited_sequence),
};
static const struct wt_column collective[] = {
    NUMBER(wt_collective, time_ns), REFERENCE(wt_collective, function, STRING), NUMBER(wt_collective, thread),
    REFERENCE(wt_collective, scope, SCOPE), NUMBER(wt_collective, communicator), NUMBER(wt_collective, rank),
    NUMBER(wt_collective, ranks), NUMBER(wt_collective, sequence), NUMBER(wt_collective, bytes),
    NUMBER(wt_collective, root), NUMBER(wt_collective, peer), NUMBER(wt_collective, stream),
    NUMBER(wt_collective, captured),
};
static const struct wt_column counter[] = {
    NUMBER(wt_counter, time_ns), REFERENCE(wt_counter, name, STRING), NUMBER(wt_counter, value),
    NUMBER(wt_counter, thread),
};
static const struct wt_column graph_kernel[] = {
    NUMBER(wt_graph_kernel, time_ns), NUMBER(wt_graph_kernel, contents), REFERENCE(wt_graph_kernel, name, STRING),
    NUMBER(wt_graph_kernel, count), NUMBER(wt_graph_kernel, conditional),
};
static const struct wt_column progress[] = {
    NUMBER(wt_progress, time_ns), NUMBER(wt_progress, stream), NUMBER(wt_progress, device), NUMBER(wt_progress, issued),
    NUMBER(wt_progress, finished), NUMBER(wt_progress, state), NUMBER(wt_progress, since_ns),
};
static const struct wt_column xid[] = {NUMBER(wt_xid, time_ns), NUMBER(wt_xid, device), NUMBER(wt_xid, xid)};
static const struct wt_column incident[] = {
    NUMBER(wt_incident, time_ns), NUMBER(wt_incident, cause), NUMBER(wt_incident, since_ns),
    NUMBER(wt_incident, stream), NUMBER(wt_incident, thread), REFERENCE(wt_incident, scope, SCOPE),
    REFERENCE(wt_incident, function, STRING), REFERENCE(wt_incident, error, STRING), NUMBER(wt_incident, result),
    NUMBER(wt_incident, bytes),
};
static const struct wt_column waiting[] = {
    NUMBER(wt_waiting, time_ns), NUMBER(wt_waiting, thread), REFERENCE(wt_waiting, scope, SCOPE),
    REFERENCE(wt_waiting, function, STRING), NUMBER(wt_waiting, since_ns), NUMBER(wt_waiting, stream),
};
static const struct wt_column stack[] = {
    NUMBER(wt_stack, time_ns), NUMBER(wt_stack, thread), REFERENCE(wt_stack, name, STRING),
    REFERENCE(wt_stack, native, FRAME), REFERENCE(wt_stack, python, FRAME),
};
static const struct wt_column holding[] = {
    NUMBER(wt_holding, time_ns), REFERENCE(wt_holding, scope, SCOPE), NUMBER(wt_holding, bytes),
    NUMBER(wt_holding, allocations), NUMBER(wt_holding, largest_bytes), NUMBER(wt_holding, all_bytes),
    NUMBER(wt_holding, lower_bound),
};
static const struct wt_column summary[] = {
    START(wt_summary), NUMBER(wt_summary, duration_ns), NUMBER(wt_summary, kind),
    REFERENCE(wt_summary, name, STRING), REFERENCE(wt_summary, function, STRING), NUMBER(wt_summary, category),
    REFERENCE(wt_summary, scope, SCOPE), NUMBER(wt_summary, graph), NUMBER(wt_summary, contents),
    NUMBER(wt_summary, direction), NUMBER(wt_summary, captured), REFERENCE(wt_summary, error, STRING),
    NUMBER(wt_summary, calls), LIKE_CALLS(kernels), NUMBER(wt_summary, bytes), LIKE_CALLS(timed_calls),
    NUMBER(wt_summary, total_ns), NUMBER(wt_summary, min_ns), NUMBER(wt_summary, max_ns),
};
static const struct wt_column summarized[] = {NUMBER(wt_summarized, sequence), NUMBER(wt_summarized, damaged)};
static const struct wt_column graph_node[] = {
    NUMBER(wt_graph_node, time_ns), NUMBER(wt_graph_node, graph), NUMBER(wt_graph_node, graph_node),
    NUMBER(wt_graph_node, node), NUMBER(wt_graph_node, parent), NUMBER(wt_graph_node, original),
    REFERENCE(wt_graph_node, scope, SCOPE), NUMBER(wt_graph_node, type), NUMBER(wt_graph_node, enabled),
    REFERENCE(wt_graph_node, name, STRING),
    NUMBER(wt_graph_node, grid_x), NUMBER(wt_graph_node, grid_y), NUMBER(wt_graph_node, grid_z),
    NUMBER(wt_graph_node, block_x), NUMBER(wt_graph_node, block_y), NUMBER(wt_graph_node, block_z),
    NUMBER(wt_graph_node, dynamic_shared_bytes), NUMBER(wt_graph_node, bytes),
};
static const struct wt_column graph_edge[] = {
    NUMBER(wt_graph_edge, time_ns), NUMBER(wt_graph_edge, graph), NUMBER(wt_graph_edge, from_node),
    NUMBER(wt_graph_edge, to_node), NUMBER(wt_graph_edge, programmatic),
};
static const struct wt_column gpu_health[] = {
    NUMBER(wt_gpu_health, time_ns), NUMBER(wt_gpu_health, device), LIKE_DEVICE(wt_gpu_health, energy_mj),
    LIKE_DEVICE(wt_gpu_health, memory_temperature_c), LIKE_DEVICE(wt_gpu_health, junction_temperature_c),
    LIKE_DEVICE(wt_gpu_health, fan_percent), LIKE_DEVICE(wt_gpu_health, voltage_mv),
    LIKE_DEVICE(wt_gpu_health, ecc_corrected), LIKE_DEVICE(wt_gpu_health, ecc_uncorrected),
    LIKE_DEVICE(wt_gpu_health, remap_pending), LIKE_DEVICE(wt_gpu_health, remap_failed),
    LIKE_DEVICE(wt_gpu_health, pcie_generation), LIKE_DEVICE(wt_gpu_health, pcie_width),
    LIKE_DEVICE(wt_gpu_health, pcie_replays), LIKE_DEVICE(wt_gpu_health, nvlinks_up),
    LIKE_DEVICE(wt_gpu_health, nvlink_errors), LIKE_DEVICE(wt_gpu_health, mig_enabled),
};
static const struct wt_column gpu_process[] = {
    NUMBER(wt_gpu_process, time_ns), NUMBER(wt_gpu_process, device), NUMBER(wt_gpu_process, process_id),
    REFERENCE(wt_gpu_process, command, STRING), NUMBER(wt_gpu_process, memory_bytes), NUMBER(wt_gpu_process, instance),
};
static const struct wt_column gpu_instance[] = {
    NUMBER(wt_gpu_instance, time_ns), NUMBER(wt_gpu_instance, device), NUMBER(wt_gpu_instance, instance),
    REFERENCE(wt_gpu_instance, name, STRING), REFERENCE(wt_gpu_instance, uuid, STRING),
    NUMBER(wt_gpu_instance, memory_bytes), NUMBER(wt_gpu_instance, memory_used_bytes),
    NUMBER(wt_gpu_instance, sm_activity_percent), NUMBER(wt_gpu_instance, sm_occupancy_percent),
    NUMBER(wt_gpu_instance, tensor_activity_percent), NUMBER(wt_gpu_instance, dram_activity_percent),
};
static const struct wt_column gpu_event[] = {
    NUMBER(wt_gpu_event, time_ns), NUMBER(wt_gpu_event, device), NUMBER(wt_gpu_event, event),
    NUMBER(wt_gpu_event, code),
};
static const struct wt_column measurement[] = {
    NUMBER(wt_measurement, start_ns), NUMBER(wt_measurement, duration_ns), NUMBER(wt_measurement, measurement),
    NUMBER(wt_measurement, device), NUMBER(wt_measurement, correlation), NUMBER(wt_measurement, thread),
    REFERENCE(wt_measurement, scope, SCOPE), REFERENCE(wt_measurement, shape, SHAPE),
    REFERENCE(wt_measurement, range, STRING), NUMBER(wt_measurement, method),
    NUMBER(wt_measurement, passes), NUMBER(wt_measurement, cold), REFERENCE(wt_measurement, reason, STRING),
};
static const struct wt_column metric[] = {
    NUMBER(wt_metric_value, time_ns), NUMBER(wt_metric_value, measurement), REFERENCE(wt_metric_value, name, STRING),
    NUMBER(wt_metric_value, value),
};
static const struct wt_column pc_sample[] = {
    NUMBER(wt_pc_sample, time_ns), NUMBER(wt_pc_sample, device), NUMBER(wt_pc_sample, measurement),
    NUMBER(wt_pc_sample, file), REFERENCE(wt_pc_sample, function, STRING), NUMBER(wt_pc_sample, offset),
    REFERENCE(wt_pc_sample, reason, STRING), NUMBER(wt_pc_sample, samples), NUMBER(wt_pc_sample, not_issued),
};
static const struct wt_column instruction[] = {
    NUMBER(wt_instruction_counts, time_ns), NUMBER(wt_instruction_counts, measurement),
    NUMBER(wt_instruction_counts, file), REFERENCE(wt_instruction_counts, function, STRING),
    NUMBER(wt_instruction_counts, offset), NUMBER(wt_instruction_counts, executions),
    NUMBER(wt_instruction_counts, active_threads), NUMBER(wt_instruction_counts, predicated_threads),
    NUMBER(wt_instruction_counts, global_sectors), NUMBER(wt_instruction_counts, ideal_global_sectors),
    NUMBER(wt_instruction_counts, shared_wavefronts), NUMBER(wt_instruction_counts, ideal_shared_wavefronts),
    NUMBER(wt_instruction_counts, local_sectors), NUMBER(wt_instruction_counts, divergent_branches),
};
static const struct wt_column pm_sample[] = {
    NUMBER(wt_pm_sample, start_ns), NUMBER(wt_pm_sample, duration_ns), NUMBER(wt_pm_sample, device),
    REFERENCE(wt_pm_sample, name, STRING), NUMBER(wt_pm_sample, value),
};
static const struct wt_column sampling[] = {
    NUMBER(wt_sampling, start_ns), NUMBER(wt_sampling, duration_ns), NUMBER(wt_sampling, device),
    REFERENCE(wt_sampling, engine, STRING), NUMBER(wt_sampling, measurement), NUMBER(wt_sampling, period),
    NUMBER(wt_sampling, samples), NUMBER(wt_sampling, dropped), NUMBER(wt_sampling, foreign),
};
static const struct wt_column file_part[] = {
    NUMBER(wt_file_part, time_ns), NUMBER(wt_file_part, file), NUMBER(wt_file_part, type),
    REFERENCE(wt_file_part, path, STRING), NUMBER(wt_file_part, bytes), NUMBER(wt_file_part, offset),
    REFERENCE(wt_file_part, data, STRING),
};
// clang-format on

/* The division fails to compile when a row gains a field and its table does not. */
#define COLUMNS(table, row) table, WT_COUNT(table) / (WT_COUNT(table) * sizeof(uint64_t) == sizeof(struct row))

static const struct wt_schema schemas[WT_KIND_COUNT] = {
    [WT_KIND_STRING] = {"string", WT_ROLE_DICTIONARY, WT_UNTIMED, COLUMNS(string, wt_string)},
    [WT_KIND_SHAPE] = {"shape", WT_ROLE_DICTIONARY, WT_UNTIMED, COLUMNS(shape, wt_shape)},
    [WT_KIND_SCOPE] = {"scope", WT_ROLE_DICTIONARY, WT_UNTIMED, COLUMNS(scope, wt_scope)},
    [WT_KIND_FRAME] = {"frame", WT_ROLE_DICTIONARY, WT_UNTIMED, COLUMNS(frame, wt_frame)},
    [WT_KIND_LABEL] = {"label", WT_ROLE_FACT, WT_UNTIMED, COLUMNS(label, wt_label)},
    [WT_KIND_DEVICE] = {"device", WT_ROLE_FACT, WT_UNTIMED, COLUMNS(device, wt_device)},
    [WT_KIND_NOTE] = {"note", WT_ROLE_FACT, WT_INSTANT, COLUMNS(note, wt_note)},
    [WT_KIND_LOSS] = {"loss", WT_ROLE_FACT, WT_UNTIMED, COLUMNS(loss, wt_loss)},
    [WT_KIND_TRACING] = {"tracing", WT_ROLE_FACT, WT_INSTANT, COLUMNS(tracing, wt_tracing)},
    [WT_KIND_CLOCK] = {"clock", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(clock_pair, wt_clock)},
    [WT_KIND_END] = {"end", WT_ROLE_FACT, WT_INSTANT, COLUMNS(end, wt_end)},
    [WT_KIND_THREAD] = {"thread", WT_ROLE_FACT, WT_UNTIMED, COLUMNS(thread, wt_thread)},
    [WT_KIND_OPEN_RANGE] = {"open_range", WT_ROLE_FACT, WT_INTERVAL, COLUMNS(range, wt_range)},
    [WT_KIND_KERNEL] = {"kernel", WT_ROLE_EVENT, WT_INTERVAL, COLUMNS(kernel, wt_kernel)},
    [WT_KIND_COPY] = {"copy", WT_ROLE_EVENT, WT_INTERVAL, COLUMNS(copy, wt_copy)},
    [WT_KIND_MEMSET] = {"memset", WT_ROLE_EVENT, WT_INTERVAL, COLUMNS(fill, wt_memset)},
    [WT_KIND_GRAPH] = {"graph", WT_ROLE_EVENT, WT_INTERVAL, COLUMNS(graph, wt_graph)},
    [WT_KIND_CALL] = {"call", WT_ROLE_EVENT, WT_INTERVAL, COLUMNS(call, wt_call)},
    [WT_KIND_MEMORY] = {"memory", WT_ROLE_EVENT, WT_INSTANT, COLUMNS(memory, wt_memory)},
    [WT_KIND_RANGE] = {"range", WT_ROLE_EVENT, WT_INTERVAL, COLUMNS(range, wt_range)},
    [WT_KIND_MARK] = {"mark", WT_ROLE_EVENT, WT_INSTANT, COLUMNS(mark, wt_mark)},
    [WT_KIND_UNIFIED] = {"unified", WT_ROLE_EVENT, WT_INTERVAL, COLUMNS(unified, wt_unified)},
    [WT_KIND_GPU_SAMPLE] = {"gpu_sample", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(gpu_sample, wt_gpu_sample)},
    [WT_KIND_HOST_SAMPLE] = {"host_sample", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(host_sample, wt_host_sample)},
    [WT_KIND_OPERATION] = {"operation", WT_ROLE_EVENT, WT_INTERVAL, COLUMNS(operation, wt_operation)},
    [WT_KIND_COLLECTIVE] = {"collective", WT_ROLE_EVENT, WT_INSTANT, COLUMNS(collective, wt_collective)},
    [WT_KIND_COUNTER] = {"counter", WT_ROLE_EVENT, WT_INSTANT, COLUMNS(counter, wt_counter)},
    [WT_KIND_GRAPH_KERNEL] = {"graph_kernel", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(graph_kernel, wt_graph_kernel)},
    [WT_KIND_PROGRESS] = {"progress", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(progress, wt_progress)},
    [WT_KIND_XID] = {"xid", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(xid, wt_xid)},
    [WT_KIND_INCIDENT] = {"incident", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(incident, wt_incident)},
    [WT_KIND_WAITING] = {"waiting", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(waiting, wt_waiting)},
    [WT_KIND_STACK] = {"stack", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(stack, wt_stack)},
    [WT_KIND_HOLDING] = {"holding", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(holding, wt_holding)},
    [WT_KIND_COMMUNICATOR] = {"communicator", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(collective, wt_collective)},
    [WT_KIND_SUMMARY] = {"summary", WT_ROLE_SAMPLE, WT_INTERVAL, COLUMNS(summary, wt_summary)},
    [WT_KIND_SUMMARIZED] = {"summarized", WT_ROLE_FACT, WT_UNTIMED, COLUMNS(summarized, wt_summarized)},
    [WT_KIND_GRAPH_NODE] = {"graph_node", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(graph_node, wt_graph_node)},
    [WT_KIND_GRAPH_EDGE] = {"graph_edge", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(graph_edge, wt_graph_edge)},
    [WT_KIND_GPU_HEALTH] = {"gpu_health", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(gpu_health, wt_gpu_health)},
    [WT_KIND_GPU_PROCESS] = {"gpu_process", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(gpu_process, wt_gpu_process)},
    [WT_KIND_GPU_INSTANCE] = {"gpu_instance", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(gpu_instance, wt_gpu_instance)},
    [WT_KIND_GPU_EVENT] = {"gpu_event", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(gpu_event, wt_gpu_event)},
    [WT_KIND_MEASUREMENT] = {"measurement", WT_ROLE_SAMPLE, WT_INTERVAL, COLUMNS(measurement, wt_measurement)},
    [WT_KIND_METRIC] = {"metric", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(metric, wt_metric_value)},
    [WT_KIND_PC_SAMPLE] = {"pc_sample", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(pc_sample, wt_pc_sample)},
    [WT_KIND_INSTRUCTION] = {"instruction", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(instruction, wt_instruction_counts)},
    [WT_KIND_PM_SAMPLE] = {"pm_sample", WT_ROLE_SAMPLE, WT_INTERVAL, COLUMNS(pm_sample, wt_pm_sample)},
    [WT_KIND_SAMPLING] = {"sampling", WT_ROLE_SAMPLE, WT_INTERVAL, COLUMNS(sampling, wt_sampling)},
    [WT_KIND_FILE_PART] = {"file_part", WT_ROLE_SAMPLE, WT_INSTANT, COLUMNS(file_part, wt_file_part)},
};

const struct wt_schema *wt_schema_of(uint64_t kind) {
    return kind > WT_KIND_NONE && kind < WT_KIND_COUNT ? &schemas[kind] : NULL;
}
