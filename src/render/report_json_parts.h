/* What the files that write the report's JSON share. */
#ifndef WT_RENDER_REPORT_JSON_PARTS_H
#define WT_RENDER_REPORT_JSON_PARTS_H

#include "analysis/report.h"
#include "render/json.h"

typedef void wt_put_members(struct wt_json *json, const struct wt_report *report, const void *item);

void wt_put_objects(struct wt_json *json, const struct wt_report *report, const char *key, const void *items,
                    size_t count, size_t item_bytes, wt_put_members *put);
#define WT_PUT_OBJECTS(json, report, key, array, put)                                                                  \
    wt_put_objects(json, report, key, (array).items, (array).count, sizeof *(array).items, put)

void wt_put_texts(struct wt_json *json, const char *key, const char *const *texts, size_t count);
void wt_put_run_id(struct wt_json *json, const char *key, uint32_t run);

/* The members for origins, steps and counters. */
void wt_put_program(struct wt_json *json, const struct wt_report *report);
wt_put_members wt_put_kernel_origin;
void wt_put_steps(struct wt_json *json, const struct wt_report *report, bool watched_only);

void wt_put_findings(struct wt_json *json, const struct wt_report *report);
void wt_put_idle_causes(struct wt_json *json, const struct wt_report_idle *idle);
void wt_put_warm_up_and_clock(struct wt_json *json, const struct wt_report_process *process);

/* The `watch` member, if the report has anything for it. */
void wt_put_watch(struct wt_json *json, const struct wt_report *report);
/* Likewise `monitor`. */
void wt_put_monitored(struct wt_json *json, const struct wt_report *report);

#endif
