/* What is worth fixing, and why a GPU was idle: see docs/findings.md. Part of report.h, whose rules hold here. */
#ifndef WT_ANALYSIS_FINDINGS_H
#define WT_ANALYSIS_FINDINGS_H

#include "analysis/program.h"
#include "tape/occupancy.h"

enum wt_idle_cause {
    WT_IDLE_HOST_LATE,
    WT_IDLE_HOST_SYNC,
    WT_IDLE_HOST_COPY,
    WT_IDLE_OTHER_STREAM,
    WT_IDLE_QUEUED, /* the work had been launched in time */
    WT_IDLE_WARM_UP,
    WT_IDLE_UNKNOWN,
    WT_IDLE_CAUSES
};

/* The causes add up to the GPU's idle time. */
struct wt_report_idle {
    bool known;
    uint64_t ns[WT_IDLE_CAUSES];
};

/* A process has none if it lasted 0 and tuned nothing. */
struct wt_report_warm_up {
    uint64_t start_ns, duration_ns, autotuned_kernels;
};

/* Add the offset to a process's times to get those of the host of its run's first rank. */
struct wt_report_clock {
    bool apart; /* it is one of a run's processes with GPU work, which may be on several hosts */
    bool aligned;
    int64_t offset_ns;
    uint64_t error_ns;
};

enum { WT_LEADING_FINDINGS = 5, WT_MAX_EVIDENCE = 6 };

struct wt_report_finding {
    const char *rule, *message, *remedy;
    const char *evidence[WT_MAX_EVIDENCE];
    size_t evidence_count;
    uint64_t at_stake_ns; /* summed over GPUs */
    bool estimate;
    bool profiled; /* it comes of the profiling engines, and its time is part of the kernel time */
    uint64_t bytes;

    const char *kernel, *scope, *operator_name, *module;
    uint64_t variant;
    struct wt_report_place place;
    const struct wt_report_process *process; /* if it concerns one alone */
    uint64_t device;
    uint64_t start_ns, duration_ns; /* of its worst instance */
};

struct wt_report_findings {
    bool sought;                             /* not under a filter that hides some of a GPU's work, or the calls */
    uint64_t examined_ns;                    /* the GPUs' busy and idle time after warm-up, summed */
    uint64_t one_off_ns;                     /* of that, what the host caused too seldom for any rule */
    uint64_t unexplained_ns;                 /* of that, idle for an unknown cause, and in no finding */
    uint64_t lossy_processes;                /* too much of their work is lost for its gaps to mean anything */
    WT_ARRAY(struct wt_report_finding) list; /* by time at stake */
};

/* Puts the list in order again. */
void wt_findings_sort(struct wt_report_findings *findings);
/* How many come before the rest is folded away. Those of a profile, which was asked for, take nobody's place. */
size_t wt_findings_leading(const struct wt_report_findings *findings);
/* For an occupancy that is too low. */
const char *wt_limiter_remedy(enum wt_limiter limiter);

#endif
