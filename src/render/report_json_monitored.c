/* The report's `monitor` member. */
#include "base/sums.h"
#include "render/report_json_parts.h"
#include "render/words.h"
#include "tape/schema.h"

static void put_columns(struct wt_json *json, const char *key, const struct wt_gpu_health *row) {
    const struct wt_schema *schema = wt_schema_of(WT_KIND_GPU_HEALTH);
    wt_json_open(json, key, '{');
    for (size_t i = offsetof(struct wt_gpu_health, energy_mj) / sizeof(uint64_t); i < schema->width; i++)
        wt_json_integer(json, schema->columns[i].name, ((const uint64_t *)row)[i]);
    wt_json_close(json, '}');
}

static void put_health(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_health *health = item;
    wt_json_integer(json, "device", health->device);
    put_columns(json, "latest", &health->latest);
    put_columns(json, "growth", &health->growth);
}

static void put_event(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_gpu_event *event = item;
    wt_json_integer(json, "time_ns", event->time_ns);
    wt_json_integer(json, "device", event->device);
    wt_json_text(json, "event", wt_gpu_event_words[event->event].key);
    wt_json_integer(json, "code", event->code);
}

static void put_tenant(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_tenant *tenant = item;
    wt_json_integer(json, "device", tenant->device);
    wt_json_integer(json, "instance", tenant->instance);
    wt_json_integer(json, "pid", tenant->pid);
    wt_json_text(json, "name", tenant->name);
    wt_json_text(json, "uuid", tenant->uuid);
    wt_json_integer(json, "start_ns", tenant->first_ns);
    wt_json_integer(json, "end_ns", tenant->last_ns);
    wt_json_integer(json, "peak_bytes", tenant->peak_bytes);
    wt_json_integer(json, "sm_activity_percent", wt_ratio(tenant->sm_activity_sum, tenant->sm_activity_samples, 1));
}

void wt_put_monitored(struct wt_json *json, const struct wt_report *report) {
    const struct wt_report_monitored *monitored = &report->monitored;
    if (!monitored->present && !monitored->events.count) return;
    wt_json_open(json, "monitor", '{');
    wt_json_integer(json, "start_ns", monitored->start_ns);
    wt_json_integer(json, "end_ns", monitored->end_ns);
    WT_PUT_OBJECTS(json, report, "health", monitored->health, put_health);
    WT_PUT_OBJECTS(json, report, "events", monitored->events, put_event);
    if (monitored->earlier_events) wt_json_integer(json, "earlier_events", monitored->earlier_events);
    WT_PUT_OBJECTS(json, report, "processes", monitored->processes, put_tenant);
    if (monitored->more_processes) wt_json_integer(json, "more_processes", monitored->more_processes);
    WT_PUT_OBJECTS(json, report, "instances", monitored->instances, put_tenant);
    wt_json_close(json, '}');
}
