/* The two ways in which a host is shown. */
#ifndef WT_MONITOR_SHOW_H
#define WT_MONITOR_SHOW_H

#include "monitor/jobs.h"
#include "render/sheet.h"

struct wt_picture {
    struct wt_host_state host;
    struct wt_jobs jobs;
    struct wt_gpus_state gpus;
};

/* In Prometheus's text format. Write errors stay on the FILE. */
void wt_show_metrics(FILE *out, const struct wt_picture *picture);
void wt_show_page(struct wt_sheet *sheet, const struct wt_picture *picture);

#endif
