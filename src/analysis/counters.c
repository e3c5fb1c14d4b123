/* The values of a recorded process's counters, and the peaks of those that measure a framework's memory. */
#include <math.h>
#include <string.h>

#include "analysis/pass.h"
#include "base/units.h"

/* Each is followed by the process's ordinal of a GPU. */
static const struct gauge {
    const char *prefix, *framework;
    size_t field;
} gauges[] = {
    {"torch.allocated_bytes:", "torch", offsetof(struct wt_report_framework_memory, allocated_bytes)},
    {"torch.reserved_bytes:", "torch", offsetof(struct wt_report_framework_memory, reserved_bytes)},
};

struct counter {
    struct wt_report_counter figures;
    size_t stream;
    uint64_t last_ns;
};

struct counters {
    struct wt_map places; /* by stream and name */
    WT_ARRAY(struct counter) all;
    struct wt_map memory_places; /* by stream, GPU and framework */
};

static void add_value(struct counter *counter, const struct wt_counter *row) {
    struct wt_report_counter *figures = &counter->figures;
    double value;
    memcpy(&value, &row->value, sizeof value);
    figures->count++;
    if (row->time_ns >= counter->last_ns) {
        counter->last_ns = row->time_ns;
        figures->last = value;
    }
    if (isfinite(value)) {
        figures->min = fmin(figures->min, value);
        figures->max = fmax(figures->max, value);
    } else {
        figures->not_finite++;
    }
}

static bool take(struct wt_pass *pass, void *state, const struct wt_batch *batch) {
    struct counters *counters = state;
    const struct wt_report_process *process = pass->sources[batch->stream].process;
    for (const struct wt_counter *row = batch->rows, *end = row + batch->count; process && row < end; row++) {
        const uint64_t key = (uint64_t)batch->stream << 32 | row->name;
        if (wt_map_get(&counters->places, key) == WT_ABSENT) {
            const struct counter fresh = {
                {process, wt_name_text(pass->dictionary, row->name), .min = NAN, .max = NAN}, batch->stream, 0};
            if (!wt_map_put(&counters->places, key, counters->all.count) || !WT_PUSH(&counters->all, fresh))
                return false;
        }
        add_value(&counters->all.items[wt_map_get(&counters->places, key)], row);
    }
    return true;
}

/* NULL for any other counter, and for one whose values cannot be sizes. */
static const struct gauge *gauge_of(const struct wt_report_counter *counter, uint64_t *ordinal) {
    if (!(counter->min >= 0 && counter->max < 0x1p63)) return NULL;
    for (const struct gauge *gauge = gauges; gauge < gauges + WT_COUNT(gauges); gauge++)
        if (strncmp(counter->name, gauge->prefix, strlen(gauge->prefix)) == 0 &&
            wt_parse_integer(counter->name + strlen(gauge->prefix), ordinal))
            return gauge;
    return NULL;
}

static bool add_peak(struct wt_pass *pass, struct counters *counters, struct counter *counter) {
    struct wt_report *report = pass->report;
    uint64_t ordinal;
    const struct gauge *gauge = gauge_of(&counter->figures, &ordinal);
    if (!gauge) return true;
    counter->figures.of_memory = true;
    const uint32_t gpu = wt_pass_gpu(pass, counter->stream, ordinal);
    if (!wt_selection_has_gpu(pass, gpu)) return true;
    const uint64_t key =
        wt_pair_key((uint64_t)counter->stream << 32 | gpu, wt_hash_bytes(gauge->framework, strlen(gauge->framework)));
    const struct wt_report_framework_memory fresh = {
        counter->figures.process, gauge->framework, report->devices.items[gpu].number, 0, WT_ABSENT, WT_ABSENT};
    if (wt_map_get(&counters->memory_places, key) == WT_ABSENT &&
        !(wt_map_put(&counters->memory_places, key, report->framework_memory.count) &&
          WT_PUSH(&report->framework_memory, fresh)))
        return false;
    struct wt_report_framework_memory *memory =
        &report->framework_memory.items[wt_map_get(&counters->memory_places, key)];
    memory->samples = wt_max(memory->samples, counter->figures.count);
    wt_keep_max((uint64_t *)((char *)memory + gauge->field), (uint64_t)counter->figures.max);
    return true;
}

static int compare_counters(const void *left, const void *right) {
    const struct wt_report_counter *a = &((const struct counter *)left)->figures;
    const struct wt_report_counter *b = &((const struct counter *)right)->figures;
    const int order = wt_ascending((uintptr_t)a->process, (uintptr_t)b->process);
    return order ? order : strverscmp(a->name, b->name);
}

static bool finish(struct wt_pass *pass, void *state) {
    struct counters *counters = state;
    WT_SORT(&counters->all, compare_counters);
    for (size_t i = 0; i < counters->all.count; i++)
        if (!add_peak(pass, counters, &counters->all.items[i]) ||
            !WT_PUSH(&pass->report->counters, counters->all.items[i].figures))
            return false;
    return true;
}

static void deinit(void *state) {
    struct counters *counters = state;
    wt_map_deinit(&counters->places);
    wt_map_deinit(&counters->memory_places);
    free(counters->all.items);
}

const struct wt_part wt_part_counters = {
    .kinds = WT_KIND_BIT(WT_KIND_COUNTER),
    .state_bytes = sizeof(struct counters),
    .take = take,
    .finish = finish,
    .deinit = deinit,
};
