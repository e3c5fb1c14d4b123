#include "tape/schema.h"

#define AT(row, field) (offsetof(struct row, field) / sizeof(uint64_t))
#define NUMBER(row, field) [AT(row, field)] = {.name = #field}
#define REFERENCE(row, field, kind) [AT(row, field)] = {.name = #field, .refers_to = WT_KIND_##kind}
#define PREDICTED(row, field, how, from) [AT(row, field)] = {.name = #field, .predictor = (how), .basis = (from)}
#define START(row) PREDICTED(row, start_ns, WT_PREDICT_PREVIOUS_SUM, AT(row, duration_ns))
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
    REFERENCE(wt_frame, symbol, STRING),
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
    REFERENCE(wt_kernel, shape, SHAPE),
};
static const struct wt_column copy[] = {
    WORK_EXCEPT_DURATION, NUMBER(wt_work, duration_ns), NUMBER(wt_copy, bytes), NUMBER(wt_copy, direction),
    NUMBER(wt_copy, from_memory), NUMBER(wt_copy, to_memory), NUMBER(wt_copy, from_device), NUMBER(wt_copy, to_device),
};
static const struct wt_column fill[] = {
    WORK_EXCEPT_DURATION, NUMBER(wt_work, duration_ns), NUMBER(wt_memset, bytes), NUMBER(wt_memset, value),
    NUMBER(wt_memset, memory),
};
static const struct wt_column graph[] = {
    WORK_EXCEPT_DURATION, PREDICTED(wt_work, duration_ns, WT_PREDICT_BY_KEY, AT(wt_work, graph)),
};
static const struct wt_column call[] = {
    START(wt_call), PREDICTED(wt_call, duration_ns, WT_PREDICT_BY_KEY, AT(wt_call, function)),
    REFERENCE(wt_call, function, STRING), PREDICTED(wt_call, category, WT_PREDICT_BY_KEY, AT(wt_call, function)),
    NUMBER(wt_call, thread), NUMBER(wt_call, correlation), REFERENCE(wt_call, scope, SCOPE), NUMBER(wt_call, result),
    NUMBER(wt_call, captured), PREDICTED(wt_call, stream, WT_PREDICT_BY_KEY, AT(wt_call, function)),
    REFERENCE(wt_call, stack, FRAME),
};
static const struct wt_column memory[] = {
    NUMBER(wt_memory, time_ns), NUMBER(wt_memory, freed), NUMBER(wt_memory, bytes), NUMBER(wt_memory, address),
    NUMBER(wt_memory, memory), NUMBER(wt_memory, device), NUMBER(wt_memory, stream), NUMBER(wt_memory, correlation),
    REFERENCE(wt_memory, scope, SCOPE), NUMBER(wt_memory, variable),
};
static const struct wt_column range[] = {
    START(wt_range), PREDICTED(wt_range, duration_ns, WT_PREDICT_BY_KEY, AT(wt_range, scope)),
    REFERENCE(wt_range, scope, SCOPE), NUMBER(wt_range, thread), NUMBER(wt_range, style),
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
};
static const struct wt_column host_sample[] = {
    NUMBER(wt_host_sample, time_ns), NUMBER(wt_host_sample, process_cpu_ns), NUMBER(wt_host_sample, process_rss_bytes),
    NUMBER(wt_host_sample, host_busy_ns), NUMBER(wt_host_sample, host_total_ns),
    NUMBER(wt_host_sample, host_available_bytes),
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
};

const struct wt_schema *wt_schema_of(uint64_t kind) {
    return kind > WT_KIND_NONE && kind < WT_KIND_COUNT ? &schemas[kind] : NULL;
}
