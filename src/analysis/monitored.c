/* GPUs' health, events, processes and MIG devices. */
#include <string.h>

#include "analysis/pass.h"

#define COLUMN(field) (offsetof(struct wt_gpu_health, field) / sizeof(uint64_t))
#define TOTALS                                                                                                         \
    (1U << COLUMN(energy_mj) | 1U << COLUMN(ecc_corrected) | 1U << COLUMN(ecc_uncorrected) |                           \
     1U << COLUMN(pcie_replays) | 1U << COLUMN(nvlink_errors))
enum { MAX_EVENTS = 2048, MAX_PROCESSES = 2048 };

struct monitored {
    struct wt_map health, processes, instances; /* to places in the report's arrays */
};

static uint64_t number_of(struct wt_pass *pass, size_t stream, uint64_t device) {
    const uint32_t gpu = wt_pass_gpu(pass, stream, device);
    return pass->report->devices.items[gpu].number;
}

static bool add_health(struct wt_report_monitored *result, struct monitored *state, uint64_t device,
                       const uint64_t *row) {
    uint64_t place = wt_map_get(&state->health, device);
    if (place == WT_ABSENT) {
        struct wt_report_health unread;
        memset(&unread, 0xff, sizeof unread);
        unread.device = device;
        unread.latest.time_ns = 0;
        if (!wt_map_put(&state->health, device, place = result->health.count) || !WT_PUSH(&result->health, unread))
            return false;
    }
    uint64_t *latest = (uint64_t *)&result->health.items[place].latest,
             *growth = (uint64_t *)&result->health.items[place].growth;
    if (row[0] < latest[0]) return true;
    latest[0] = row[0];
    for (size_t i = COLUMN(energy_mj); i < sizeof(struct wt_gpu_health) / sizeof *row; i++) {
        if (row[i] == WT_ABSENT) continue;
        /* A total that has fallen has begun again from 0. */
        if (TOTALS >> i & 1 && latest[i] != WT_ABSENT)
            wt_sum(&growth[i], row[i] - (row[i] < latest[i] ? 0 : latest[i]));
        latest[i] = row[i];
    }
    return true;
}

static void see(struct wt_report_tenant *tenant, uint64_t time_ns, uint64_t bytes) {
    tenant->first_ns = wt_min(tenant->first_ns, time_ns);
    tenant->last_ns = wt_max(tenant->last_ns, time_ns);
    wt_keep_max(&tenant->peak_bytes, bytes);
}

static bool add_process(struct wt_pass *pass, struct monitored *state, uint64_t device,
                        const struct wt_gpu_process *row) {
    struct wt_report_monitored *result = &pass->report->monitored;
    const uint64_t key = wt_pair_key(device, row->process_id);
    uint64_t place = wt_map_get(&state->processes, key);
    if (place == WT_ABSENT &&
        (!wt_map_put(&state->processes, key, place = result->processes.count) ||
         !WT_PUSH(&result->processes, (struct wt_report_tenant){device, row->process_id, row->instance,
                                                                .first_ns = WT_ABSENT, .peak_bytes = WT_ABSENT})))
        return false;
    if (row->command) result->processes.items[place].name = wt_optional_text(pass->dictionary, row->command);
    see(&result->processes.items[place], row->time_ns, row->memory_bytes);
    return true;
}

static bool add_instance(struct wt_pass *pass, struct monitored *state, uint64_t device,
                         const struct wt_gpu_instance *row) {
    struct wt_report_monitored *result = &pass->report->monitored;
    const uint64_t key = wt_pair_key(wt_pair_key(device, row->instance), row->uuid);
    const struct wt_report_tenant fresh = {device,
                                           WT_ABSENT,
                                           row->instance,
                                           wt_optional_text(pass->dictionary, row->name),
                                           wt_optional_text(pass->dictionary, row->uuid),
                                           .first_ns = WT_ABSENT,
                                           .peak_bytes = WT_ABSENT};
    uint64_t place = wt_map_get(&state->instances, key);
    if (place == WT_ABSENT &&
        (!wt_map_put(&state->instances, key, place = result->instances.count) || !WT_PUSH(&result->instances, fresh)))
        return false;
    struct wt_report_tenant *instance = &result->instances.items[place];
    see(instance, row->time_ns, row->memory_used_bytes);
    wt_sum(&instance->sm_activity_sum, row->sm_activity_percent);
    instance->sm_activity_samples += row->sm_activity_percent != WT_ABSENT;
    return true;
}

static int compare_events(const void *left, const void *right) {
    const struct wt_gpu_event *a = left, *b = right;
    const int order = wt_ascending(a->time_ns, b->time_ns);
    return order ? order : wt_ascending(a->device, b->device);
}

static void keep_latest_events(struct wt_report_monitored *result) {
    WT_SORT(&result->events, compare_events);
    if (result->events.count <= MAX_EVENTS) return;
    const size_t earlier = result->events.count - MAX_EVENTS;
    memmove(result->events.items, result->events.items + earlier, MAX_EVENTS * sizeof *result->events.items);
    result->events.count = MAX_EVENTS;
    result->earlier_events += earlier;
}

static bool add_event(struct wt_report_monitored *result, uint64_t device, struct wt_gpu_event event) {
    if (!event.event || event.event >= WT_GPU_EVENT_COUNT) return true;
    if (result->events.count == 2 * (size_t)MAX_EVENTS) keep_latest_events(result);
    event.device = device;
    return WT_PUSH(&result->events, event);
}

static bool take(struct wt_pass *pass, void *state, const struct wt_batch *batch) {
    struct wt_report_monitored *result = &pass->report->monitored;
    const size_t width = wt_schema_of(batch->kind)->width;
    bool done = true;
    for (const uint64_t *row = batch->rows, *end = row + batch->count * width; done && row < end; row += width) {
        const uint64_t device = number_of(pass, batch->stream, row[1]);
        switch (batch->kind) {
        case WT_KIND_GPU_HEALTH: done = add_health(result, state, device, row); break;
        case WT_KIND_GPU_PROCESS: done = add_process(pass, state, device, (const void *)row); break;
        case WT_KIND_GPU_INSTANCE: done = add_instance(pass, state, device, (const void *)row); break;
        default: done = add_event(result, device, *(const struct wt_gpu_event *)row);
        }
    }
    return done;
}

static int compare_health(const void *left, const void *right) {
    return wt_ascending(((const struct wt_report_health *)left)->device,
                        ((const struct wt_report_health *)right)->device);
}

static int compare_places(const void *left, const void *right) {
    const struct wt_report_tenant *a = left, *b = right;
    int order = wt_ascending(a->device, b->device);
    if (!order) order = wt_ascending(a->instance, b->instance);
    return order ? order : wt_ascending(a->pid, b->pid);
}

static int compare_peaks(const void *left, const void *right) {
    const struct wt_report_tenant *a = left, *b = right;
    const int order = wt_descending(a->peak_bytes, b->peak_bytes);
    return order ? order : compare_places(a, b);
}

static void find_monitors(struct wt_pass *pass) {
    struct wt_report_monitored *result = &pass->report->monitored;
    size_t monitors = 0;
    result->start_ns = result->end_ns = WT_ABSENT;
    for (const struct wt_source *source = pass->sources; source < pass->sources + pass->source_count; source++) {
        const struct wt_tally *samples = &source->stream->tallies[WT_KIND_HOST_SAMPLE];
        const char *mode = wt_tape_label(pass->tape, source->stream, "mode");
        if (!source->process || !mode || strcmp(mode, "monitor") != 0) continue;
        monitors++;
        if (!samples->rows) continue;
        result->start_ns = wt_min(result->start_ns, samples->first_ns);
        wt_keep_max(&result->end_ns, samples->last_ns);
    }
    result->present = monitors > 0;
    result->alone = monitors && monitors == pass->report->processes.count;
}

static bool finish(struct wt_pass *pass, void *state WT_UNUSED) {
    struct wt_report_monitored *result = &pass->report->monitored;
    find_monitors(pass);
    keep_latest_events(result);
    WT_SORT(&result->health, compare_health);
    WT_SORT(&result->instances, compare_places);
    WT_SORT(&result->processes, compare_peaks);
    result->more_processes = result->processes.count - wt_min(result->processes.count, MAX_PROCESSES);
    result->processes.count -= result->more_processes;
    return true;
}

static void deinit(void *state) {
    struct monitored *monitored = state;
    wt_map_deinit(&monitored->health);
    wt_map_deinit(&monitored->processes);
    wt_map_deinit(&monitored->instances);
}

const struct wt_part wt_part_monitored = {
    .kinds = WT_KIND_BIT(WT_KIND_GPU_HEALTH) | WT_KIND_BIT(WT_KIND_GPU_PROCESS) | WT_KIND_BIT(WT_KIND_GPU_INSTANCE) |
             WT_KIND_BIT(WT_KIND_GPU_EVENT),
    .state_bytes = sizeof(struct monitored),
    .take = take,
    .finish = finish,
    .deinit = deinit,
};

void wt_monitored_deinit(struct wt_report_monitored *monitored) {
    free(monitored->health.items);
    free(monitored->events.items);
    free(monitored->processes.items);
    free(monitored->instances.items);
}
