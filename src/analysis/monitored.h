/* The part of a report that only a monitor's tape fills, but for the events. Devices go by the report's numbers. */
#ifndef WT_ANALYSIS_MONITORED_H
#define WT_ANALYSIS_MONITORED_H

#include "base/array.h"
#include "tape/records.h"

struct wt_report_health {
    uint64_t device;
    struct wt_gpu_health latest; /* of each column that was ever read */
    struct wt_gpu_health growth; /* of running totals, between their first and last readings; the rest is absent */
};

/* A process on a GPU, or a MIG device. */
struct wt_report_tenant {
    uint64_t device, pid, instance;
    const char *name, *uuid;
    uint64_t first_ns, last_ns, peak_bytes;
    uint64_t sm_activity_sum, sm_activity_samples;
};

struct wt_report_monitored {
    bool present, alone;       /* some, or all, of the chosen processes are monitors */
    uint64_t start_ns, end_ns; /* of their samples that are still on the tape */
    WT_ARRAY(struct wt_report_health) health;
    WT_ARRAY(struct wt_gpu_event) events;                   /* the latest, oldest first */
    WT_ARRAY(struct wt_report_tenant) processes, instances; /* the former by peak memory */
    uint64_t earlier_events, more_processes;                /* that were too many to list */
};

void wt_monitored_deinit(struct wt_report_monitored *monitored);

#endif
