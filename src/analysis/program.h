/* The figures that follow from what a program or its framework said of itself: origins, steps and counters. Part of
 * report.h, whose rules hold here. */
#ifndef WT_ANALYSIS_PROGRAM_H
#define WT_ANALYSIS_PROGRAM_H

#include "base/array.h"

struct wt_report_process;

/* ---- Origins ---- */

/* GPU work of all kinds. The figures of the backward pass are part of the others. */
struct wt_report_load {
    uint64_t kernels, gpu_ns, backward_kernels, backward_gpu_ns;
};

struct wt_report_operator {
    const char *name; /* the node's, for work of the backward pass that is in no operator */
    struct wt_report_load load;
};

struct wt_report_module {
    const char *path, *name, *class_name;
    uint32_t depth;             /* 0 at the root */
    uint32_t folded;            /* how many modules it stands for, if its own name has a * for their numbers; else 0 */
    struct wt_report_load load; /* with all modules inside it */
    uint64_t self_gpu_ns;
};

struct wt_report_place {
    const char *file, *function;
    uint64_t line;
};

struct wt_report_line {
    struct wt_report_place place;
    struct wt_report_load load;
    uint64_t sync_ns, copy_ns; /* of the host, inside such calls; absent without any */
};

enum { WT_MAX_KERNEL_ORIGINS = 5 };

/* Calls of one kernel whose origins are alike, but for the numbers in their modules' paths. */
struct wt_report_kernel_origin {
    const char *operator_name, *backward, *module;
    struct wt_report_place place;
    uint64_t calls, total_ns;
};

struct wt_report_origins {
    bool present;                                  /* some row that counts has one; nothing else is set without that */
    WT_ARRAY(struct wt_report_operator) operators; /* this and lines: by GPU time */
    WT_ARRAY(struct wt_report_line) lines;
    /* Each followed by those inside it; siblings by GPU time. The second has one entry for like, numbered siblings. */
    WT_ARRAY(struct wt_report_module) modules, folded_modules;
    struct wt_report_load without_operator, without_module, without_line;
};

/* ---- Steps ---- */

struct wt_report_steps {
    const struct wt_report_process *process;
    const char *name, *scope; /* they end in marks of this name, or are this scope, or lie between a graph's launches */
    uint64_t graph;
    uint64_t count, mean_ns, typical_ns, min_ns, max_ns;
    /* The start of the slowest. In a watched process, that of its second, or of the report if later. */
    uint64_t slowest_ns;
    uint64_t period_ns; /* from one to the next, on average */
    /* The steps that were traced throughout, and the work that all of those launched. Absent without any. */
    uint64_t traced_count, kernels, gpu_ns;
};

/* ---- Counters ---- */

struct wt_report_counter {
    const struct wt_report_process *process;
    const char *name;
    uint64_t count, not_finite; /* the first includes the second */
    double last, min, max;      /* the bounds are of the finite values, and NaN without any */
    bool of_memory;             /* it is also in a wt_report_framework_memory */
};

/* The highest samples of a framework's own allocator, on one GPU. */
struct wt_report_framework_memory {
    const struct wt_report_process *process;
    const char *framework;
    uint64_t device; /* the report's number */
    uint64_t samples, allocated_bytes, reserved_bytes;
};

#endif
