/* What the files that make a profile share.
 *
 * gather.c turns rows into kernels and measurements, places.c gives their instructions lines, counters.c works out what
 * follows from the metrics, faults.c and bottleneck.c judge each measurement, and findings.c tells the report. Running
 * out of memory sets the store's `failed`.
 */
#ifndef WT_PROFILE_STUDY_H
#define WT_PROFILE_STUDY_H

#include <math.h>

#include "analysis/pass.h"
#include "binary/source_text.h"
#include "profile/profile.h"

struct wt_profile_cubin {
    uint64_t id;
    const struct wt_stored_file *file; /* NULL if it is not on the tape */
    const char *problem;               /* why it could not be read */
    struct wt_lines lines;
    struct wt_map code_bytes; /* of each function's section, by the hash of its symbol */
};

struct wt_profile_text {
    const struct wt_line_file *file;
    struct wt_source_text source;
};

/* It lasts as long as the profile. */
struct wt_profile_store {
    bool failed;
    struct wt_stored stored;
    WT_ARRAY(struct wt_profile_cubin *) cubins;
    WT_ARRAY(char *) texts;
    WT_ARRAY(struct wt_profile_text *) sources;
};

/* A text that the profile owns; "" when out of memory. */
const char *wt_profile_format(struct wt_profile *profile, const char *format, ...) WT_PRINTF(2, 3);
void wt_measurement_deinit(struct wt_profile_measurement *measurement);

/* Whether its user cannot change it: it is a vendor's, or a framework's such as PyTorch. */
bool wt_kernel_is_of_a_library(const struct wt_profile_kernel *kernel);

static inline double wt_real(uint64_t value) { return value == WT_ABSENT ? NAN : (double)value; }

/* ---- gather.c ---- */

/* In grid and block. */
bool wt_same_launch(const struct wt_shape *a, const struct wt_shape *b);
/* `pass` has the report's filter. */
struct wt_error *wt_profile_gather(struct wt_profile *profile, const struct wt_report *report, struct wt_pass *pass);

/* ---- code.c ---- */

void wt_counts_add(struct wt_counts *sum, const struct wt_counts *counts);
/* These two give false when out of memory. */
bool wt_stalls_add(struct wt_stalls *stalls, struct wt_stall stall);
bool wt_stalls_add_all(struct wt_stalls *sum, const struct wt_stalls *stalls);
/* Of all their samples; 0 without any. */
double wt_stalls_share(const struct wt_stalls *stalls, const char *reason);
/* The most frequent reason for which a warp could not have issued, or NULL. */
const struct wt_stall *wt_stalls_worst(const struct wt_stalls *stalls);

/* Adds an instruction with no figures. It lasts until the next, and is NULL when out of memory. */
struct wt_profile_instruction *wt_code_append(struct wt_profile_code *code, const char *callee, uint64_t offset);
/* Puts the instructions in order, joins those of one offset, and works out the totals. False when out of memory. */
bool wt_code_settle(struct wt_profile_code *code);
/* Replaces the code's samples by those of `from`. Settle it afterwards. */
bool wt_code_take_samples(struct wt_profile_code *code, const struct wt_profile_code *from);
/* Removes the kernel's own instructions from that offset on, and gives their samples. Settle it afterwards. */
uint64_t wt_code_cut(struct wt_profile_code *code, uint64_t offset);
void wt_code_forget_lines(struct wt_profile_code *code);
void wt_code_deinit(struct wt_profile_code *code);

/* ---- places.c ---- */

/* Samples beyond the end of its code are in what a tool appended, and become the profile's foreign ones. */
void wt_kernel_drop_foreign_samples(struct wt_profile *profile, struct wt_profile_kernel *kernel);
/* Gives the lines to all code of the kernel, or says why there are none. */
void wt_kernel_place(struct wt_profile *profile, struct wt_profile_kernel *kernel);
/* Sets the place of the barrier that an instruction waits for, if it is known. */
void wt_place_barrier(struct wt_profile *profile, const struct wt_profile_kernel *kernel,
                      const struct wt_profile_instruction *waiting, struct wt_report_place *place);
void wt_places_deinit(struct wt_profile_store *store);

/* ---- counters.c ---- */

/* Each kind of arithmetic, by the keys of its counters. */
struct wt_arithmetic {
    const char *type, *operations, *peak_per_cycle;
    /* NULL for a tensor core's. The rival is the type in which those would do the same work. */
    const char *add, *mul, *fma, *rival;
};
/* NULL for NULL. */
const struct wt_arithmetic *wt_arithmetic_named(const char *type);
/* In operations a second, for dense work. */
double wt_peak_per_s(const struct wt_profile_measurement *measurement, const struct wt_arithmetic *kind);

/* Sets `unequal`, and then leaves no counters. Call it before any is derived. */
void wt_counters_discard_unequal(struct wt_profile_measurement *measurement);
/* Drops the ratios of nothing, and adds the derived counters and the roofline. False when out of memory. */
bool wt_counters_derive(struct wt_profile_measurement *measurement);
/* As a share of 1; 0 if it was not measured. */
double wt_load_of(const struct wt_profile_measurement *measurement, const char *percent_key);
/* Of one launch: as measured, or else as traced. NAN if neither. */
double wt_launch_ns(const struct wt_profile_measurement *measurement);
/* In that time, summed over the SMs. */
double wt_launch_cycles(const struct wt_profile_measurement *measurement);

/* ---- faults.c ---- */

enum { WT_SHORT_KERNEL_NS = 10000, WT_FAULT_RULES = 7 };

/* Judges one launch, or with only `code` set, the samples of a kernel that has no measurement. */
void wt_faults_find(struct wt_profile *profile, const struct wt_profile_kernel *kernel,
                    const struct wt_profile_measurement *measurement, struct wt_faults *faults);
/* The line with the most samples of a reason, or of any for NULL. Without samples, that with the most executions. */
const struct wt_profile_line *wt_hottest_line(const struct wt_profile_code *code, const char *reason);

/* ---- bottleneck.c ---- */

struct wt_bottleneck wt_bottleneck_of(struct wt_profile *profile, const struct wt_profile_measurement *measurement);

/* ---- findings.c ---- */

void wt_profile_add_findings(struct wt_profile *profile, struct wt_report *report);

#endif
