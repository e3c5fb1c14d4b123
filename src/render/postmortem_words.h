/* The phrases of a post-mortem. Those with names from the tape still need cleaning before they are shown. */
#ifndef WT_RENDER_POSTMORTEM_WORDS_H
#define WT_RENDER_POSTMORTEM_WORDS_H

#include "analysis/postmortem.h"
#include "base/sums.h"
#include "render/sheet.h"
#include "render/words.h"

extern const struct wt_word wt_verdict_words[WT_VERDICT_COUNT];
extern const char *const wt_status_words[WT_STATUS_COUNT];

/* Returned by value, so that several fit in one printf. What is longer is cut off. */
struct wt_clause {
    char text[512];
};

struct wt_clause wt_clause(const char *format, ...) WT_PRINTF(1, 2);

/* A kernel's or function's name, demangled and shortened. */
struct wt_clause wt_say_symbol(const struct wt_dictionary *dictionary, uint64_t string, size_t width);
/* "step/forward/attention", less its outer end if that does not fit; empty for none. */
struct wt_clause wt_say_scope(const struct wt_dictionary *dictionary, uint64_t scope, size_t width);
/* ", in step/forward"; empty for none. */
struct wt_clause wt_say_in_scope(const struct wt_dictionary *dictionary, uint64_t scope);
uint64_t wt_common_scope(const struct wt_dictionary *dictionary, uint64_t a, uint64_t b);

/* "rank 3 on node2 (pid 4711)", "process 4711" */
struct wt_clause wt_say_who(const struct wt_last_owner *owner);
/* "exited with status 1", "was killed by SIGTERM", "is running" */
struct wt_clause wt_say_ending(const struct wt_last_owner *owner);
/* A kernel's bare name, "graph 2 (90 kernels: gemm, softmax, …)", "copy of 4.00 MiB, host to device" */
struct wt_clause wt_say_work(const struct wt_dictionary *dictionary, const struct wt_last_process *process,
                             const struct wt_operation *operation, size_t width);
/* Whether two operations are the same kernel, the same graph, or like copies. */
bool wt_same_work(const struct wt_dictionary *dictionary, const struct wt_operation *a, const struct wt_operation *b);
/* "load_batch (data.py:88)" */
struct wt_clause wt_say_python_frame(const struct wt_dictionary *dictionary, const struct wt_frame *frame,
                                     bool whole_path);
/* The innermost Python frame, from this one outwards, that is not of Python or an installed package; or NULL. */
const struct wt_frame *wt_own_python_frame(const struct wt_dictionary *dictionary, uint64_t frame);
/* The innermost function that says more than that the thread waits; 0 if there is none. */
uint64_t wt_telling_function(const struct wt_dictionary *dictionary, const struct wt_last_thread *thread);
/* The innermost frame, from this one outwards, that is not warptape's own; NULL if there is none. */
const struct wt_frame *wt_programs_frame(const struct wt_dictionary *dictionary, uint64_t frame);
/* "in cuStreamSynchronize at step (train.py:41)"; empty if nothing is known. */
struct wt_clause wt_say_whereabouts(const struct wt_dictionary *dictionary, const struct wt_last_process *process);
/* "rank 3 on node2 (pid 4711) has not made ncclAllReduce no. 812 (4.00 MiB), which 7 of 8 ranks have" */
struct wt_clause wt_say_finding(const struct wt_postmortem *postmortem, const struct wt_rank_finding *finding);

/* The error's name, also where no call has seen it. */
const char *wt_fault_name(const struct wt_dictionary *dictionary, const struct wt_last_process *process);
/* "a memory fault" or "a reset", for its `gpu_event` */
const char *wt_gpu_trouble(const struct wt_last_process *process);

struct wt_xid_meaning {
    uint64_t xid;
    bool hardware; /* the machine is at fault, not the program */
    const char *text;
};

/* NULL for a code that is not a common one. */
const struct wt_xid_meaning *wt_xid_meaning(uint64_t xid);

/* ---- postmortem_suspects.c ---- */

enum { WT_LINEUP_NAMES = 3 };

struct wt_lineup {
    const struct wt_operation *unlike[WT_LINEUP_NAMES]; /* one of each of the first few kernels, graphs or copies */
    size_t kinds;                                       /* of those; one more than fit if there are more */
    uint64_t count, missing;
    uint64_t scope; /* that they share */
    bool communicates;
};

/* The suspects of these streams. A wait is none while anything else can be. */
struct wt_lineup wt_lineup_of(const struct wt_dictionary *dictionary, const struct wt_last_stream *items,
                              size_t streams);
/* "kernel spin, in step/forward", "one of 64 launches (gemm, spin, relu)" */
struct wt_clause wt_say_lineup(const struct wt_dictionary *dictionary, const struct wt_last_process *process,
                               const struct wt_lineup *lineup);
struct wt_clause wt_say_culprit(const struct wt_dictionary *dictionary, const struct wt_last_process *process,
                                const struct wt_operation *operation);

/* ---- postmortem_headline.c ---- */

struct wt_headline {
    const char *title;
    char *text, *advice; /* the advice may be empty */
};

/* False when out of memory; deinit it either way. */
bool wt_headline_of(const struct wt_postmortem *postmortem, struct wt_headline *headline);
void wt_headline_deinit(struct wt_headline *headline);

/* ---- postmortem_process.c ---- */

/* How much of a process the page shows. */
struct wt_depth {
    size_t streams, suspects, threads, frames, holdings;
    bool finished, telemetry, folded;
};

void wt_section_process(struct wt_sheet *sheet, const struct wt_postmortem *postmortem,
                        const struct wt_last_process *process, const struct wt_depth *depth);
/* postmortem_streams.c and postmortem_threads.c */
void wt_section_streams(struct wt_sheet *sheet, const struct wt_dictionary *dictionary,
                        const struct wt_last_process *process, const struct wt_depth *depth);
void wt_section_threads(struct wt_sheet *sheet, const struct wt_dictionary *dictionary,
                        const struct wt_last_process *process, const struct wt_depth *depth);

#endif
