/* Keeps what calls knew until their GPU work arrives, which may be many portions later. */
#include <stdlib.h>

#include "base/sums.h"
#include "formats/gpufl_encoding.h"

/* Far more than the GPU's queues and CUPTI's buffers hold. */
enum { MAX_CAUSES = 1 << 18 };

void wt_gpufl_causes_deinit(struct wt_gpufl_causes *causes) {
    wt_map_deinit(&causes->places);
    wt_intern_deinit(&causes->stacks);
    free(causes->list.items);
    *causes = (struct wt_gpufl_causes){0};
}

static int compare_externals(const void *left, const void *right) {
    const struct wt_gpufl_external *a = left, *b = right;
    return a->thread != b->thread ? wt_ascending(a->thread, b->thread) : wt_ascending(a->order, b->order);
}

/* Leaves each thread's state before the portion and its changes in it, by thread and then by time. */
static void take_externals(struct wt_gpufl_encoder *encoder) {
    struct wt_gpufl_external *items = encoder->externals.items;
    size_t kept = 0;
    for (size_t i = 0; i < encoder->externals.count; i++) {
        if (!items[i].kind || (i + 1 < encoder->externals.count && items[i + 1].thread == items[i].thread)) continue;
        items[kept] = items[i];
        items[kept++].order = 0;
    }
    encoder->externals.count = kept;
    const struct wt_mark *marks;
    for (size_t i = 0, count = WT_ROWS(&encoder->portion->rows, WT_KIND_MARK, &marks); i < count; i++) {
        const char *arguments = wt_gpufl_mark_arguments(encoder, &marks[i], WT_GPUFL_EXTERNAL);
        if (!arguments) continue;
        uint64_t numbers[2] = {0};
        wt_gpufl_read_numbers(arguments, numbers, WT_COUNT(numbers));
        const struct wt_gpufl_external change = {marks[i].thread, marks[i].time_ns, i + 1, numbers[0], numbers[1]};
        encoder->failed |= !WT_PUSH(&encoder->externals, change);
    }
    WT_SORT(&encoder->externals, compare_externals);
}

static struct wt_gpufl_external external_of(const struct wt_gpufl_encoder *encoder, const struct wt_call *call) {
    const struct wt_gpufl_external *items = encoder->externals.items;
    size_t low = 0;
    for (size_t high = encoder->externals.count; low < high;) {
        const struct wt_gpufl_external *middle = &items[(low + high) / 2];
        if (middle->thread < call->thread || (middle->thread == call->thread && middle->time_ns <= call->start_ns))
            low = (size_t)(middle - items) + 1;
        else
            high = (size_t)(middle - items);
    }
    return low && items[low - 1].thread == call->thread ? items[low - 1] : (struct wt_gpufl_external){0};
}

static void take_call(struct wt_gpufl_encoder *encoder, const struct wt_call *call) {
    struct wt_gpufl_causes *causes = &encoder->causes[0];
    const struct wt_gpufl_external external = external_of(encoder, call);
    if (!external.kind && !call->stack && call->category != WT_CATEGORY_MEMSET) return;
    const char *stack = wt_gpufl_stack(encoder, call->stack);
    const struct wt_gpufl_cause cause = {
        .start_ns = call->start_ns,
        .end_ns = call->duration_ns == WT_ABSENT ? WT_ABSENT : call->start_ns + call->duration_ns,
        .external_kind = external.kind,
        .external_id = external.id,
        .stack = *stack ? wt_intern_add(&causes->stacks, stack, strlen(stack)) : 0,
    };
    encoder->failed |=
        !WT_PUSH(&causes->list, cause) || !wt_map_put(&causes->places, call->correlation, causes->list.count - 1);
}

void wt_gpufl_causes_take(struct wt_gpufl_encoder *encoder) {
    if (encoder->causes[0].list.count > MAX_CAUSES) {
        wt_gpufl_causes_deinit(&encoder->causes[1]);
        encoder->causes[1] = encoder->causes[0];
        encoder->causes[0] = (struct wt_gpufl_causes){0};
    }
    take_externals(encoder);
    const struct wt_call *calls;
    for (size_t i = 0, count = WT_ROWS(&encoder->portion->rows, WT_KIND_CALL, &calls); i < count; i++)
        if (calls[i].category == WT_CATEGORY_LAUNCH || calls[i].category == WT_CATEGORY_GRAPH_LAUNCH ||
            calls[i].category == WT_CATEGORY_MEMSET)
            take_call(encoder, &calls[i]);
}

struct wt_gpufl_cause wt_gpufl_cause_of(const struct wt_gpufl_encoder *encoder, uint64_t correlation,
                                        const char **stack) {
    *stack = "";
    for (size_t i = 0; i < WT_COUNT(encoder->causes); i++) {
        const struct wt_gpufl_causes *causes = &encoder->causes[i];
        const uint64_t place = wt_map_get(&causes->places, correlation);
        if (place == WT_ABSENT) continue;
        const struct wt_gpufl_cause cause = causes->list.items[place];
        if (cause.stack) *stack = wt_intern_get(&causes->stacks, cause.stack, NULL);
        return cause;
    }
    return (struct wt_gpufl_cause){.start_ns = WT_ABSENT, .end_ns = WT_ABSENT};
}
