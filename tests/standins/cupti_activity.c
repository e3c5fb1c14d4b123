/* Which activity records are made, in which clock, and how they are spoilt on request. */
#include "profiler.h"

#include <stdatomic.h>
#include <stddef.h>
#include <string.h>

static const struct {
    size_t size, times_offset;
} layouts[CUPTI_ACTIVITY_KIND_COUNT] = {
    [CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL] = {sizeof(CUpti_ActivityKernel10), offsetof(CUpti_ActivityKernel10, start)},
    [CUPTI_ACTIVITY_KIND_MEMCPY] = {sizeof(CUpti_ActivityMemcpy6), offsetof(CUpti_ActivityMemcpy6, start)},
    [CUPTI_ACTIVITY_KIND_MEMCPY2] = {sizeof(CUpti_ActivityMemcpyPtoP4), offsetof(CUpti_ActivityMemcpyPtoP4, start)},
    [CUPTI_ACTIVITY_KIND_MEMSET] = {sizeof(CUpti_ActivityMemset4), offsetof(CUpti_ActivityMemset4, start)},
    [CUPTI_ACTIVITY_KIND_GRAPH_TRACE] = {sizeof(CUpti_ActivityGraphTrace2), offsetof(CUpti_ActivityGraphTrace2, start)},
    [CUPTI_ACTIVITY_KIND_MEMORY2] = {sizeof(CUpti_ActivityMemory4), 0},
    [CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER] = {sizeof(CUpti_ActivityUnifiedMemoryCounter3),
                                                    offsetof(CUpti_ActivityUnifiedMemoryCounter3, start)},
    [CUPTI_ACTIVITY_KIND_SYNCHRONIZATION] = {sizeof(CUpti_ActivitySynchronization2),
                                             offsetof(CUpti_ActivitySynchronization2, start)},
    [CUPTI_ACTIVITY_KIND_DRIVER] = {sizeof(CUpti_ActivityAPI), offsetof(CUpti_ActivityAPI, start)},
    [CUPTI_ACTIVITY_KIND_RUNTIME] = {sizeof(CUpti_ActivityAPI), offsetof(CUpti_ActivityAPI, start)},
};

static atomic_bool enabled[CUPTI_ACTIVITY_KIND_COUNT], allowed_driver[CALLBACK_IDS], allowed_runtime[CALLBACK_IDS];
static atomic_bool counters[CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_COUNT];
static _Atomic uint64_t kernels, drop_every, zero_every, reverse_every, fail_at;
static atomic_bool failed;

/* The client's clock, and one reading of it beside the wall clock. */
static _Atomic(CUpti_TimestampCallbackFunc) client_clock;
static uint64_t origin_ns, origin_ticks;

size_t record_size(CUpti_ActivityKind kind) { return kind < CUPTI_ACTIVITY_KIND_COUNT ? layouts[kind].size : 0; }

size_t record_times_offset(CUpti_ActivityKind kind) { return layouts[kind].times_offset; }

bool activity_enabled(CUpti_ActivityKind kind) { return enabled[kind]; }

static bool wanted(const standin_record *record) {
    switch (record->any.kind) {
    case CUPTI_ACTIVITY_KIND_DRIVER: return enabled[record->any.kind] || allowed_driver[record->api.cbid];
    case CUPTI_ACTIVITY_KIND_RUNTIME: return enabled[record->any.kind] || allowed_runtime[record->api.cbid];
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
        return enabled[record->any.kind] && counters[record->unified.counterKind];
    default: return enabled[record->any.kind];
    }
}

static void convert_times(standin_record *record, CUpti_TimestampCallbackFunc clock) {
    size_t offset = record_times_offset(record->any.kind);
    if (!offset) return;
    uint64_t times[2], ticks = clock();
    double rate = (double)(ticks - origin_ticks) / (double)(standin_now_ns() - origin_ns);
    memcpy(times, (char *)record + offset, sizeof times);
    for (int i = 0; i < 2; i++) times[i] = origin_ticks + (uint64_t)((double)(times[i] - origin_ns) * rate);
    memcpy((char *)record + offset, times, sizeof times);
}

static bool due(uint64_t number, uint64_t every) { return every && number % every == 0; }

void activity_report(const standin_record *record, uint64_t ready_ns) {
    if (record->any.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) engines_note_kernel(&record->kernel);
    if (!wanted(record)) return;
    if (record->any.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && record->kernel.graphId && engines_hide_graphs())
        return;
    if (record->any.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && record->kernel.graphId &&
        !(enabled[CUPTI_ACTIVITY_KIND_MEMCPY] && enabled[CUPTI_ACTIVITY_KIND_MEMSET]) &&
        standin_setting("STANDIN_REFUSE_LEAK", 0))
        standin_fatal("a graph's kernels were traced without copies and memsets, which leaks");
    standin_record made = *record;
    CUpti_TimestampCallbackFunc clock = client_clock;
    if (clock) convert_times(&made, clock);
    uint64_t number = made.any.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? ++kernels : 0;
    if (number && number == fail_at) {
        for (size_t kind = 0; kind < CUPTI_ACTIVITY_KIND_COUNT; kind++) enabled[kind] = false;
        failed = true;
        profiler_fail();
        return;
    }
    if (number && due(number, zero_every)) made.kernel.start = made.kernel.end = 0;
    if (number && due(number, reverse_every)) made.kernel.end = made.kernel.start - 1;
    if (number && due(number, drop_every))
        buffers_drop();
    else
        buffers_append(&made, ready_ns);
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) engines_note_tracing();
    CUptiResult refusal = (CUptiResult)standin_setting("STANDIN_ENABLE_ERROR", CUPTI_SUCCESS);
    if (refusal) return refusal;
    if (kind == CUPTI_ACTIVITY_KIND_KERNEL) standin_fatal("KERNEL records serialize the GPU");
    if (!record_size(kind)) return CUPTI_ERROR_NOT_COMPATIBLE;

    static atomic_bool graphs_prepared;
    if (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE && !atomic_exchange(&graphs_prepared, true) &&
        standin_has_instantiated_graph())
        standin_fatal("GRAPH_TRACE was first enabled after a graph was instantiated");

    if (failed) standin_fatal("CUPTI was started again after it had shut down");
    fail_at = standin_setting("STANDIN_FAIL_AT_KERNEL", 0);
    drop_every = standin_setting("STANDIN_DROP_EVERY", 0);
    zero_every = standin_setting("STANDIN_ZERO_TIME_EVERY", 0);
    reverse_every = standin_setting("STANDIN_REVERSE_TIME_EVERY", 0);
    profiler_attach();
    enabled[kind] = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    standin_refuse_forked_child();
    if (!record_size(kind)) return CUPTI_ERROR_INVALID_KIND;
    enabled[kind] = false;
    if (kind == CUPTI_ACTIVITY_KIND_MEMCPY) enabled[CUPTI_ACTIVITY_KIND_MEMSET] = false; /* as seen with 13.0 */
    return CUPTI_SUCCESS;
}

static CUptiResult allow(atomic_bool *list, CUpti_CallbackId id, bool on) {
    if (id >= CALLBACK_IDS) return CUPTI_ERROR_INVALID_PARAMETER;
    profiler_attach();
    list[id] = on;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId cbid, uint8_t enable) {
    return allow(allowed_driver, cbid, enable);
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId cbid, uint8_t enable) {
    return allow(allowed_runtime, cbid, enable);
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig *config,
                                                       uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (config[i].kind >= CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_COUNT) return CUPTI_ERROR_INVALID_PARAMETER;
        counters[config[i].kind] = config[i].enable;
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize, void *value) {
    if (!valueSize || !value) return CUPTI_ERROR_INVALID_PARAMETER;
    if (attr == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER) buffers_promise_zeroed(*(uint8_t *)value);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
    return type < CUPTI_ACTIVITY_THREAD_ID_TYPE_SIZE ? CUPTI_SUCCESS : CUPTI_ERROR_NOT_SUPPORTED;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp) {
    if (!funcTimestamp) return CUPTI_ERROR_INVALID_PARAMETER;
    if (funcTimestamp == client_clock) return CUPTI_SUCCESS;
    origin_ticks = funcTimestamp();
    origin_ns = standin_now_ns();
    client_clock = funcTimestamp;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp) {
    CUpti_TimestampCallbackFunc clock = client_clock;
    *timestamp = clock ? clock() : standin_now_ns();
    return CUPTI_SUCCESS;
}
