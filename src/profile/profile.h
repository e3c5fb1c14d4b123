/* Why each kernel is slow: what the profiling engines measured, placed at instructions and source lines, and judged.
 * docs/kernels.md defines the figures.
 *
 * The rules of analysis/report.h hold here, and a real number that was not measured is NAN. A profile belongs to its
 * report, and lasts as long.
 */
#ifndef WT_PROFILE_PROFILE_H
#define WT_PROFILE_PROFILE_H

#include "analysis/report.h"

/* ---- Code ---- */

struct wt_stall {
    const char *reason; /* as long_scoreboard; `selected` means that the warp issued */
    uint64_t samples, not_issued;
};

struct wt_stalls {
    uint64_t samples, not_issued;
    WT_ARRAY(struct wt_stall) reasons; /* most frequent first */
};

/* Of one launch, as in struct wt_instruction_counts. All are absent if the sass engine did not measure it. */
struct wt_counts {
    uint64_t executions, active_threads, predicated_threads;
    uint64_t global_sectors, ideal_global_sectors;
    uint64_t shared_wavefronts, ideal_shared_wavefronts;
    uint64_t local_sectors, divergent_branches;
};

#define WT_NO_COUNTS                                                                                                   \
    ((struct wt_counts){WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT,        \
                        WT_ABSENT})

struct wt_profile_line {
    struct wt_report_place place; /* the innermost that is the program's own, and not a toolkit header's */
    const char *text;             /* without its newline; NULL if the source is not at hand */
    const struct wt_source_text *source;
    struct wt_stalls stalls;
    struct wt_counts counts;
};

struct wt_profile_instruction {
    const char *callee; /* NULL in the kernel itself; else the symbol of a function that it called */
    uint64_t offset;
    const char *text;                   /* NULL until wt_profile_disassemble */
    const struct wt_profile_line *line; /* NULL without line information */
    struct wt_stalls stalls;
    struct wt_counts counts;
};

struct wt_profile_code {
    bool dense; /* the samples are a replay's, and cannot be compared with another kernel's */
    struct wt_stalls stalls;
    struct wt_counts counts;
    WT_ARRAY(struct wt_profile_instruction) instructions; /* that were sampled or counted, by callee and offset */
    WT_ARRAY(struct wt_profile_line) lines;               /* of those, by file and number */
};

/* ---- Counters ---- */

/* One of config/metrics.h has both names, any other only the vendor's, and one that is worked out only a key. */
struct wt_profile_counter {
    const char *key, *name;
    double value; /* finite */
};

enum wt_bound {
    WT_BOUND_UNKNOWN,
    WT_BOUND_DRAM,
    WT_BOUND_CACHE,
    WT_BOUND_SHARED_MEMORY,
    WT_BOUND_TENSOR,
    WT_BOUND_COMPUTE,
    WT_BOUND_PARALLELISM,
    WT_BOUND_LATENCY,
    WT_BOUND_SHORT, /* too little work to load anything */
    WT_BOUND_COUNT
};

/* For JSON; the first is NULL. */
extern const char *const wt_bound_keys[WT_BOUND_COUNT];

struct wt_bottleneck {
    enum wt_bound bound;
    const char *sentence; /* NULL if nothing was measured that could tell */
};

/* Of the kind of arithmetic that took most of the launch's time. The peaks are the GPU's own, at the measured clock. */
struct wt_roofline {
    const char *type; /* as "fp32" or "tensor_bf16"; NULL if there is no roofline, and then nothing else is set */
    double operations, dram_bytes;
    double intensity; /* operations a byte; NAN if no byte went to or from DRAM */
    double operations_per_s, peak_operations_per_s, peak_bytes_per_s;
    double roof_operations_per_s; /* the lower of the two roofs at that intensity */
};

/* What a launch does wrong, whether or not the program's time suffers enough for a finding. */
struct wt_fault {
    const char *rule, *title; /* as "bank_conflicts" and "bank conflicts" */
    const char *message, *evidence, *remedy;
    double share;                 /* of the launch's time that is at stake: an estimate */
    struct wt_report_place place; /* it has no file if the line is unknown */
    bool for_callers;             /* one who cannot change the kernel has a remedy too */
};

struct wt_faults {
    struct wt_fault *items; /* costliest first */
    size_t count, capacity;
};

/* Of one launch of a kernel, or of a scope. */
struct wt_profile_measurement {
    const struct wt_report_process *process;
    uint64_t device; /* the report's number */
    struct wt_device gpu;
    uint64_t start_ns, held_ns;
    enum wt_method method;
    uint64_t passes;
    bool cold;
    bool unequal;       /* its passes came from launches that did different work, so it is given no counters */
    const char *reason; /* why it was not replayed */
    uint64_t scope;     /* in the dictionary: the launch's, or the measured one itself */
    const char *path;   /* of that scope, as "step/forward"; NULL outside any */

    /* These are of a kernel alone. */
    const struct wt_shape
        *launch; /* a traced launch's if there is one; else only name, grid, block and dynamic memory */
    struct wt_occupancy occupancy;
    uint64_t calls, total_ns; /* of all traced launches with this name, grid and block */
    struct wt_profile_code code;
    struct wt_roofline roofline;
    struct wt_faults faults;

    WT_ARRAY(struct wt_profile_counter) counters;
    struct wt_bottleneck bottleneck;
};

/* Why one that is `unequal` has no counters, with the remedy. */
#define WT_UNEQUAL_PASSES                                                                                              \
    "its passes did different work, and gave impossible figures; name few enough --metrics for one pass"

/* By either name. NAN if it was not measured. */
double wt_profile_value(const struct wt_profile_measurement *measurement, const char *name);

static inline bool wt_measurement_yielded(const struct wt_profile_measurement *measurement) {
    return measurement->counters.count || measurement->code.counts.executions != WT_ABSENT;
}

/* "none", "replay", "launches" and "scope" */
extern const char *const wt_method_keys[WT_METHOD_SCOPE + 1];

/* ---- Kernels ---- */

/* One function of one cubin. Several may share a name. */
struct wt_profile_kernel {
    const char *name, *symbol;
    uint64_t file;                                        /* the cubin's id; 0 if only counters were collected */
    uint64_t calls, total_ns;                             /* traced */
    uint64_t samples;                                     /* in the job's own launches */
    WT_ARRAY(struct wt_profile_measurement) measurements; /* those that yielded something first, by total time */
    struct wt_profile_code *code;                         /* the first one's, or else `sampled`; never NULL */
    struct wt_profile_code sampled;                       /* the job's own launches, of any grid */
    struct wt_bottleneck bottleneck;                      /* the first one's, or what the samples say */
    struct wt_faults sampled_faults;                      /* what those show, if no measurement yielded anything */
    const char *no_lines;                                 /* why there are none, with the remedy; else NULL */
    const char *no_sass;                                  /* likewise, after wt_profile_detail */
    const char *no_counters;                              /* likewise */
};

/* Those that go with its `code`. */
static inline const struct wt_faults *wt_kernel_faults(const struct wt_profile_kernel *kernel) {
    const bool measured = kernel->measurements.count && wt_measurement_yielded(kernel->measurements.items);
    return measured ? &kernel->measurements.items->faults : &kernel->sampled_faults;
}

struct wt_profile_source {
    const char *path;
    const struct wt_source_text *text; /* see binary/source_text.h, which says where it is from, or why there is none */
};

struct wt_profile {
    unsigned engines;           /* bits of enum wt_engine: those that were asked for */
    const char *cache, *clocks; /* the policy */
    uint64_t passes;            /* runs of the program */
    uint64_t held_ns;           /* for which measurements held up processes whose times are used */
    uint64_t pc_period, samples, dropped_samples, foreign_samples, pm_samples;
    bool uncounted_drops; /* the hardware dropped more, and did not say how many */
    /* Of the report's kernel time: that of launches like a measured one, and that of kernels with samples. */
    uint64_t measured_ns, sampled_ns;

    WT_ARRAY(struct wt_profile_kernel) kernels;     /* by total time */
    WT_ARRAY(struct wt_profile_measurement) scopes; /* by path and time */
    WT_ARRAY(struct wt_profile_source) sources;     /* of the kernels' lines */
    WT_ARRAY(const char *) missing;                 /* what an engine did not yield and why, in sentences */

    bool detailed;                  /* by wt_profile_detail */
    struct wt_profile_store *store; /* its own */
};

/* Whether an engine was asked for, or left rows. It reads nothing. */
bool wt_tape_is_profiled(const struct wt_tape *tape);

/* Sets `report->profile` if the tape is profiled, and adds the findings about kernels to the report's. The report's
 * filter applies. */
struct wt_error *wt_profile_attach(struct wt_tape *tape, struct wt_report *report);
/* wt_report_create, and then that. */
struct wt_error *wt_profiled_report_create(struct wt_tape *tape, const struct wt_filter *filter,
                                           const struct wt_report_progress *progress, struct wt_report **report);

/* Runs nvdisasm, and leaves in `kernel->code` every instruction of the function, with its text and line. It moves that
 * code's instructions and lines. WT_ERROR_UNAVAILABLE says what is missing, and changes nothing. */
struct wt_error *wt_profile_disassemble(struct wt_profile *profile, struct wt_profile_kernel *kernel);

/* Has the page and JSON show each kernel instruction by instruction, and disassembles the first `count`. Fails only
 * when out of memory. */
struct wt_error *wt_profile_detail(struct wt_profile *profile, size_t count);

/* What a warp is waiting for, as "a load from global or local memory". NULL for an unknown reason. */
const char *wt_stall_meaning(const char *reason);

#endif
