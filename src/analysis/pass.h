/* The one pass over a tape that makes a report.
 *
 * streams.c and devices.c say who is on the tape, and selection.c which of their rows count. report.c then hands each
 * batch to the parts, each of which fills its own fields of the report. Functions that return bool give false when
 * memory runs out.
 *
 * A watched process's operations, collectives, counters, ranges and marks reach the parts as summaries, aged or not.
 */
#ifndef WT_ANALYSIS_PASS_H
#define WT_ANALYSIS_PASS_H

#include "analysis/busy.h"
#include "analysis/contents.h"
#include "analysis/intervals.h"
#include "analysis/origins.h"
#include "analysis/report.h"
#include "base/map.h"
#include "base/sums.h"

/* A stream of the tape, with its labels parsed. */
struct wt_source {
    const struct wt_stream *stream;
    size_t index;
    bool launcher;
    bool began_untraced; /* its first tracing row is off, and only states that */
    uint64_t pid, rank;
    uint64_t start_ns, end_ns, run_start_ns; /* starts are absent if the stream has no time at all */
    struct wt_report_process *process;       /* NULL for a launcher, and for a stream that was not chosen */
    WT_ARRAY(uint32_t) gpus;                 /* by the process's own ordinal */
    size_t first_window, window_count;       /* among the pass's */
    struct wt_periods still;                 /* when it stood still for a measurement */
};

static inline bool wt_source_is_watched(const struct wt_source *source) {
    return source->stream->watched && !source->launcher;
}

struct wt_window {
    size_t stream;
    uint64_t number, start_ns, end_ns;
    uint64_t reach_ns; /* when the process's next one opens: GPU work that starts before then is this one's */
    uint64_t reason;   /* string */
    bool open;
};

/* GPUs are indices into the report's devices, which holds all of them until the pass ends. */
enum { WT_UNKNOWN_GPU = 0 };

struct wt_pass {
    struct wt_tape *tape;
    const struct wt_dictionary *dictionary;
    struct wt_report *report;
    bool failed; /* memory ran out where it could not be returned */

    size_t source_count;
    struct wt_source *sources;  /* by stream */
    struct wt_source **ordered; /* by run, rank and start */
    struct wt_intern gpu_identities;
    struct wt_map gpu_numbers; /* those that are taken */
    uint64_t spare_gpu_number; /* all below it are */
    const char **readable;     /* by string: demangled, once asked for */
    uint64_t step_domain;      /* the string WT_STEP_DOMAIN; 0 if the tape lacks it */
    uint64_t step_scope;       /* one of the family that step_scope.c has chosen, or 0 */
    bool step_numbers_recur;   /* in its names, which may then be those of a model's layers */

    WT_ARRAY(struct wt_window) windows; /* of the chosen runs, by process and start */
    struct wt_contents_table contents;
    /* When a measurement held up any process of the chosen runs. The others may have been waiting for it. */
    struct wt_periods held;

    bool *chosen_streams;
    bool *chosen_scopes, *chosen_shapes, *chosen_names; /* NULL without that filter */
    bool *chosen_origins;
    uint64_t from_ns, to_ns; /* on the tape's clock */
    uint64_t work_to_ns;     /* takes the place of to_ns for GPU work */
    bool in_detail;          /* the chosen period is one whose events have been kept */
    bool unsummarized;       /* in this scan, watched processes' events reach the parts as they are */
    WT_ARRAY(uint64_t) chosen_rows;
    WT_ARRAY(struct wt_summary) summaries;
    WT_ARRAY(struct wt_clock_tally) clocks; /* by GPU: for the findings, which may come of a later scan */

    /* If set, it is told of every change in the memory that is held, also before from_ns. */
    void (*on_level)(void *observer, uint64_t time_ns, enum wt_memory_kind kind, uint32_t gpu, uint64_t live_bytes);
    void *observer;
    /* If set, it is told of all GPU work that counts, in the order of its starts. */
    void (*on_work)(void *work_observer, const struct wt_busy_work *work, const struct wt_busy_gain *gain);
    void *work_observer;
};

struct wt_part {
    uint64_t kinds;     /* WT_KIND_BIT of those it takes */
    bool unfiltered;    /* it takes every row of the chosen streams, from their start */
    size_t state_bytes; /* zeroed for it */
    bool (*begin)(struct wt_pass *pass, void *state);
    bool (*take)(struct wt_pass *pass, void *state, const struct wt_batch *batch);
    bool (*finish)(struct wt_pass *pass, void *state);
    void (*deinit)(void *state); /* may be NULL, as may `begin`; called even if that was not */
};

extern const struct wt_part wt_part_busy, wt_part_kernels, wt_part_stacks, wt_part_graphs, wt_part_scopes,
    wt_part_transfers, wt_part_calls, wt_part_marks, wt_part_memory, wt_part_telemetry, wt_part_launches,
    wt_part_other_calls, wt_part_rates, wt_part_steps, wt_part_incidents, wt_part_windows, wt_part_attribution,
    wt_part_kernel_origins, wt_part_marked_steps, wt_part_counters, wt_part_clocks, wt_part_monitored, wt_part_findings;

/* For a map. Pairs collide too rarely to matter. */
static inline uint64_t wt_pair_key(uint64_t first, uint64_t second) {
    return wt_hash_integer(wt_hash_integer(first + 1)) ^ second;
}

static inline bool wt_summary_ends_steps(const struct wt_pass *pass, const struct wt_summary *row) {
    return row->kind == WT_KIND_MARK && pass->step_domain && row->function == pass->step_domain;
}

#define WT_WORK_KINDS                                                                                                  \
    (WT_KIND_BIT(WT_KIND_KERNEL) | WT_KIND_BIT(WT_KIND_COPY) | WT_KIND_BIT(WT_KIND_MEMSET) | WT_KIND_BIT(WT_KIND_GRAPH))

#define WT_NO_TIME ((struct wt_report_time){WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT})

/* ---- report.c ---- */

/* Says who is on the tape and applies the filter, but for its kernels' names. End the pass also if this fails. */
struct wt_error *wt_pass_begin(struct wt_tape *tape, const struct wt_filter *filter, struct wt_pass *pass);
/* Takes over `error`, the outcome so far. Without one, the report is the caller's. */
struct wt_error *wt_pass_end(struct wt_pass *pass, struct wt_error *error, struct wt_report **report);

/* ---- texts.c ---- */

/* NULL for 0. */
const char *wt_optional_text(const struct wt_dictionary *dictionary, uint64_t string);
/* WT_UNKNOWN_NAME for 0. */
const char *wt_name_text(const struct wt_dictionary *dictionary, uint64_t string);
/* Likewise, and demangled. */
const char *wt_pass_readable(struct wt_pass *pass, uint64_t string);
/* A text with * for each of its numbers, which the report owns. */
const char *wt_pass_pattern(struct wt_pass *pass, const char *text);
const char *wt_step_name(const struct wt_dictionary *dictionary, uint64_t string);
struct wt_report_place wt_pass_place(const struct wt_pass *pass, const struct wt_origin_parts *parts);
/* The number of a string, or 0. It looks at every one. */
uint64_t wt_find_string(const struct wt_dictionary *dictionary, const char *text);
/* As strcmp, and NULL is "". */
int wt_compare_texts(const char *a, const char *b);
/* The string that names a shape's kernel. */
uint64_t wt_pass_kernel_of(const struct wt_pass *pass, uint64_t shape);
/* Makes the report own a text from malloc, and returns it. If that or the text failed, gives "" and sets `failed`. */
const char *wt_pass_keep(struct wt_pass *pass, char *text);

/* ---- streams.c ---- */

/* Absent if there is no such label, or it is no number. */
uint64_t wt_number_label(const struct wt_tape *tape, const struct wt_stream *stream, const char *key);
/* What the stream alone says. */
struct wt_source wt_source_describe(const struct wt_tape *tape, size_t index);
bool wt_streams_survey(struct wt_pass *pass);
/* Lists the chosen runs and processes. */
bool wt_streams_list(struct wt_pass *pass);
/* Widens the period to hold all GPU work of the stream. Start from WT_ABSENT and 0. */
void wt_stream_work_period(const struct wt_stream *stream, uint64_t *start_ns, uint64_t *end_ns);

/* ---- holds.c ---- */

/* Call it once the streams are chosen. */
bool wt_holds_survey(struct wt_pass *pass);
/* Adds the pass's held periods to others. */
bool wt_holds_add_to(const struct wt_pass *pass, struct wt_periods *periods);

static inline bool wt_pass_is_held(const struct wt_pass *pass, uint64_t from_ns, uint64_t to_ns) {
    return WT_RARELY(pass->held.count) && wt_periods_within(&pass->held, from_ns, to_ns);
}

/* The duration of a call or a range, which may be absent, less the time for which its process stood still. Absent if
 * that is all of it. */
static inline uint64_t wt_own_time(const struct wt_source *source, uint64_t start_ns, uint64_t duration_ns) {
    if (!WT_RARELY(source->still.count) || duration_ns == WT_ABSENT) return duration_ns;
    const uint64_t still_ns = wt_periods_within(&source->still, start_ns, start_ns + duration_ns);
    return still_ns && still_ns == duration_ns ? WT_ABSENT : duration_ns - still_ns;
}

/* ---- coverage.c ---- */

struct wt_stretch {
    uint64_t start_ns, end_ns;
    bool traced;
    uint64_t reason; /* string */
};

/* Divides a process's life into traced and untraced stretches: start `*position` at 0 and call until it is false. */
bool wt_source_next_stretch(const struct wt_source *source, size_t *position, struct wt_stretch *stretch);
/* Whether a watched process was logging its calls then. */
bool wt_stretch_is_logged(const struct wt_pass *pass, const struct wt_stretch *stretch);
/* Of a tracing row: whether no event at all is stored from then on. */
bool wt_reason_stops_storing(const char *reason);
/* Whether a process of either mode had stopped storing its events then. */
bool wt_stretch_is_interruption(const struct wt_pass *pass, const struct wt_stretch *stretch);
/* Says what is missing from the chosen streams. Call it after the scan, which can find more damage. */
bool wt_coverage_finish(struct wt_pass *pass);
/* The records that it lost, for any reason. */
uint64_t wt_losses_in(const struct wt_stream *stream);

/* ---- calls.c ---- */

/* `function` is a string. */
bool wt_calls_add_unfinished(struct wt_pass *pass, size_t stream, uint64_t thread, uint64_t start_ns,
                             uint64_t function);

/* ---- marked_steps.c ---- */

/* Whether that part has anything to look for in the stream. */
bool wt_source_may_mark_steps(const struct wt_pass *pass, const struct wt_source *source);

/* ---- windows.c ---- */

/* Numbers the windows of the streams that are chosen so far. */
bool wt_windows_survey(struct wt_pass *pass);
/* Lists those that the filter leaves, without what was in them. */
bool wt_windows_list(struct wt_pass *pass);

/* ---- devices.c ---- */

bool wt_devices_survey(struct wt_pass *pass);
/* For an ordinal that no device row has described. It may move the report's devices. */
uint32_t wt_devices_discover(struct wt_pass *pass, size_t stream, uint64_t ordinal);
/* Leaves those to be listed, in order. GPU indices mean nothing after this. */
void wt_devices_finish(struct wt_pass *pass);

static inline uint32_t wt_pass_gpu(struct wt_pass *pass, size_t stream, uint64_t ordinal) {
    const struct wt_source *source = &pass->sources[stream];
    if (ordinal < source->gpus.count && source->gpus.items[ordinal]) return source->gpus.items[ordinal];
    return wt_devices_discover(pass, stream, ordinal);
}

/* ---- selection.c ---- */

struct wt_error *wt_selection_begin(struct wt_pass *pass);
/* Call it once the contents of graphs are loaded. */
struct wt_error *wt_selection_choose_kernels(struct wt_pass *pass);
/* The kinds that the filter can tell apart; the others are left out of the report. */
uint64_t wt_selection_kinds(const struct wt_pass *pass);
bool wt_selection_has_gpu(const struct wt_pass *pass, uint32_t gpu);
/* Whether the filter can tell a watched process's launches apart. */
bool wt_selection_has_launches(const struct wt_pass *pass);
bool wt_selection_has_steps(const struct wt_pass *pass);
bool wt_selection_has_window(const struct wt_pass *pass, const struct wt_window *window);
/* Narrows the batch to the rows that count. They last until the next call. */
bool wt_selection_apply(struct wt_pass *pass, struct wt_batch *batch);
/* Checks what only the scan could show. */
struct wt_error *wt_selection_finish(const struct wt_pass *pass);

#endif
