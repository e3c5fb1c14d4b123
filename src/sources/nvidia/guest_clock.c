#include <string.h>

#include "base/clock.h"
#include "sources/nvidia/guest.h"

/* Long enough to hide the jitter of a reading, and short enough to follow a wall clock that is being slewed. */
#define BASELINE_NS (2 * WT_SECOND)

#define SPAN(type)                                                                                                     \
    { offsetof(type, start), offsetof(type, end) }
#define KERNEL_TIMES                                                                                                   \
    {                                                                                                                  \
        offsetof(CUpti_ActivityKernel9, start), offsetof(CUpti_ActivityKernel9, end),                                  \
            offsetof(CUpti_ActivityKernel9, completed), offsetof(CUpti_ActivityKernel9, queued),                       \
            offsetof(CUpti_ActivityKernel9, submitted)                                                                 \
    }

/* Where each kind keeps its times. 0 ends a list. */
static const uint16_t time_offsets[][6] = {
    [CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL] = KERNEL_TIMES,
    [CUPTI_ACTIVITY_KIND_MEMCPY] = SPAN(CUpti_ActivityMemcpy5),
    [CUPTI_ACTIVITY_KIND_MEMCPY2] = SPAN(CUpti_ActivityMemcpyPtoP4),
    [CUPTI_ACTIVITY_KIND_MEMSET] = SPAN(CUpti_ActivityMemset4),
    [CUPTI_ACTIVITY_KIND_DRIVER] = SPAN(CUpti_ActivityAPI),
    [CUPTI_ACTIVITY_KIND_RUNTIME] = SPAN(CUpti_ActivityAPI),
    [CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API] = SPAN(CUpti_ActivityAPI),
    [CUPTI_ACTIVITY_KIND_SYNCHRONIZATION] = SPAN(CUpti_ActivitySynchronization2),
    [CUPTI_ACTIVITY_KIND_OVERHEAD] = SPAN(CUpti_ActivityOverhead3),
    [CUPTI_ACTIVITY_KIND_GRAPH_TRACE] = SPAN(CUpti_ActivityGraphTrace2),
    [CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER] = SPAN(CUpti_ActivityUnifiedMemoryCounter2),
    [CUPTI_ACTIVITY_KIND_MEMORY] = SPAN(CUpti_ActivityMemory),
    [CUPTI_ACTIVITY_KIND_JIT] = SPAN(CUpti_ActivityJit2),
    [CUPTI_ACTIVITY_KIND_MEMORY2] = {offsetof(CUpti_ActivityMemory3, timestamp)},
    [CUPTI_ACTIVITY_KIND_MEMORY_POOL] = {offsetof(CUpti_ActivityMemoryPool3, timestamp)},
    [CUPTI_ACTIVITY_KIND_MARKER] = {offsetof(CUpti_ActivityMarker2, timestamp)},
    [CUPTI_ACTIVITY_KIND_ENVIRONMENT] = {offsetof(CUpti_ActivityEnvironment, timestamp)},
    [CUPTI_ACTIVITY_KIND_CUDA_EVENT] = {offsetof(CUpti_ActivityCudaEvent2, deviceTimestamp)},
};

/* The tightest of a few tries, since any one may be interrupted. */
static struct wt_clock_pair read_pair(CUpti_TimestampCallbackFunc read) {
    struct wt_clock_pair best = {0};
    uint64_t best_width_ns = UINT64_MAX;
    for (int i = 0; i < 5; i++) {
        const uint64_t before_ns = wt_wall_ns(), ticks = read(), width_ns = wt_wall_ns() - before_ns;
        if (width_ns >= best_width_ns) continue;
        best = (struct wt_clock_pair){before_ns + width_ns / 2, ticks};
        best_width_ns = width_ns;
    }
    return best;
}

void wt_guest_clock_init(struct wt_guest_clock *clock, CUpti_TimestampCallbackFunc read) {
    clock->older = clock->newer = clock->latest = read_pair(read);
    clock->read = read;
}

void wt_guest_clock_update(struct wt_guest_clock *clock) {
    if (!clock->read) return;
    clock->latest = read_pair(clock->read);
    if (clock->latest.wall_ns - clock->newer.wall_ns < BASELINE_NS) return;
    clock->older = clock->newer;
    clock->newer = clock->latest;
}

void wt_guest_clock_convert(const struct wt_guest_clock *clock, CUpti_Activity *record, size_t size) {
    const int64_t span_ns = (int64_t)(clock->latest.wall_ns - clock->older.wall_ns);
    if (!clock->read || !span_ns || (unsigned)record->kind >= WT_COUNT(time_offsets)) return;
    const double ticks_per_ns = (double)(int64_t)(clock->latest.ticks - clock->older.ticks) / (double)span_ns;
    for (const uint16_t *offset = time_offsets[record->kind]; *offset && *offset + sizeof(uint64_t) <= size; offset++) {
        uint64_t time;
        memcpy(&time, (char *)record + *offset, sizeof time);
        if (time == CUPTI_TIMESTAMP_UNKNOWN) continue;
        time =
            clock->latest.ticks + (uint64_t)(int64_t)((double)(int64_t)(time - clock->latest.wall_ns) * ticks_per_ns);
        memcpy((char *)record + *offset, &time, sizeof time);
    }
}
