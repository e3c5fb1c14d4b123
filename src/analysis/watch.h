/* The figures that only a watched job has. Part of report.h, whose rules hold here. */
#ifndef WT_ANALYSIS_WATCH_H
#define WT_ANALYSIS_WATCH_H

#include "base/array.h"
#include "tape/records.h"

struct wt_report_process;

/* ---- What was asked of the driver ---- */

struct wt_report_launched {
    const char *name, *symbol;
    uint64_t count, in_graphs; /* the first includes the second */
};

struct wt_report_replayed {
    uint64_t pid, id; /* no id for a process's graphs beyond WT_MAX_GRAPHS */
    uint64_t launches, kernels;
    bool lower_bound;
};

enum wt_other_kind {
    WT_OTHER_COPY,
    WT_OTHER_MEMSET,
    WT_OTHER_ALLOCATE,
    WT_OTHER_FREE,
    WT_OTHER_COLLECTIVE,
    WT_OTHER_FAILURE,
    WT_OTHER_COUNTER,
    WT_OTHER_COUNT
};

/* Like calls that are not launches. */
struct wt_report_other_call {
    enum wt_other_kind kind;
    enum wt_direction direction;
    const char *name; /* the function of a collective or a failure, or a counter's name */
    const char *error;
    bool captured;
    uint64_t calls, bytes;
};

/* ---- Pace ---- */

enum { WT_MAX_BUCKETS = 72 };

struct wt_report_rate {
    uint64_t logged_ns;               /* from the first launch to the last, less pauses */
    uint64_t peak_launches, peak_ns;  /* of the busiest second, and its start */
    uint64_t start_ns, bucket_ns;     /* whole seconds */
    uint64_t buckets[WT_MAX_BUCKETS]; /* launches; absent where nothing was being logged */
    size_t bucket_count;
};

/* ---- Windows ---- */

enum wt_change { WT_CHANGE_NONE, WT_CHANGE_NEW, WT_CHANGE_MORE, WT_CHANGE_GONE, WT_CHANGE_SLOWER, WT_CHANGE_COUNT };

struct wt_report_window_kernel {
    const char *name, *symbol;
    uint64_t calls, total_ns;
    uint64_t calls_before; /* set running by its process before the window */
    enum wt_change change;
    uint64_t earlier_window, earlier_mean_ns; /* where it was fastest, of the windows before this one */
};

struct wt_report_window {
    uint64_t number; /* from 1, by start, over the chosen runs */
    const struct wt_report_process *process;
    const char *reason;
    uint64_t start_ns, duration_ns;
    bool open;     /* at the end of the tape */
    bool compared; /* enough is known of the kernels before it to tell what changed */
    /* Absent without GPU work. */
    uint64_t span_ns, busy_ns, kernel_count, kernel_time_ns, kernels_before;
    WT_ARRAY(struct wt_report_window_kernel) kernels; /* by total time; those that are gone come last */
};

/* ---- Trouble ---- */

struct wt_report_incident {
    const struct wt_report_process *process;
    enum wt_cause cause;
    uint64_t time_ns, since_ns, stream, bytes;
    uint64_t ended_ns; /* of a stall */
    const char *function, *error;
};

struct wt_report_xid {
    uint64_t time_ns, device, xid;
};

struct wt_report_watch {
    bool present; /* some chosen process was watched */
    bool alone;   /* all were */
    bool aged;    /* some figures come from per-second summaries */

    uint64_t launches, graph_launches; /* the first includes the second; absent if a filter cannot tell them apart */
    uint64_t kernels;
    bool lower_bound; /* on kernels */
    struct wt_report_rate rate;
    WT_ARRAY(struct wt_report_launched) launched;      /* most frequent first */
    WT_ARRAY(struct wt_report_replayed) replayed;      /* by kernels */
    WT_ARRAY(struct wt_report_other_call) other_calls; /* by kind, then most frequent first */
    WT_ARRAY(struct wt_report_window) windows;         /* by number */

    WT_ARRAY(struct wt_report_incident) incidents; /* oldest first; a tape full of them loses its earliest */
    uint64_t incident_counts[WT_CAUSE_END];        /* by cause, of all */
    uint64_t earlier_incidents;                    /* that are not listed */
    WT_ARRAY(struct wt_report_xid) xids;           /* likewise */
    bool xids_cut; /* earlier ones are not listed, nor counted: which of those were echoes is not known */
};

/* Whether the job itself went wrong, as opposed to being looked at or being held up by another. */
static inline bool wt_cause_is_trouble(enum wt_cause cause) {
    return cause == WT_CAUSE_STALL || cause == WT_CAUSE_FAULT || cause == WT_CAUSE_OUT_OF_MEMORY;
}

#endif
