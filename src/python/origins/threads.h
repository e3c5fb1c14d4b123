/* What each thread has open. A thread's state is its own, except where a field is atomic, and is never freed: another
 * thread takes it over. So all states can be gone through without a lock. */
#ifndef WT_PYTHON_ORIGINS_THREADS_H
#define WT_PYTHON_ORIGINS_THREADS_H

#include <stdatomic.h>

#include "base/common.h"

enum { WT_MAX_OPEN = 64, WT_NAME_BYTES = 128 };

/* Records that have begun. They can end in any order and on any thread, so each leaves a gap until it is on top. */
struct wt_nest {
    unsigned depth;
    _Atomic(const void *) records[WT_MAX_OPEN];
};

struct wt_open_operator {
    uint64_t first_node;  /* the thread's next sequence number when it began */
    uint32_t backward;    /* the origin of the node that it is part of, or 0 */
    bool evaluates;       /* it is the engine's record around a node */
    bool is_step;         /* it is a compiled optimizer step, and so a range too */
    const void *boundary; /* with `backward`: the Python frame that was running when the node began */
    char name[WT_NAME_BYTES];
};

struct wt_open_range {
    uint64_t scope;
    const void *optimizer; /* if it is the outermost step of one */
    char optimizer_name[WT_NAME_BYTES];
};

/* Which of several optimizers ends a step of the program. */
struct wt_step_choice {
    const void *leader, *rival, *latest;
    uint64_t rounds, waited;
};

struct wt_origin_thread {
    struct wt_origin_thread *next;
    _Atomic uint32_t id; /* the kernel's, or 0 if the state is free */
    _Atomic uint64_t torch_id;
    atomic_bool in_python;

    /* These start afresh with each recording. */
    unsigned epoch;
    bool wants_names;
    uint32_t last_forward;
    int borrowed_for; /* 1 + the backward pass */
    struct wt_step_choice steps;

    struct wt_nest operator_nest, range_nest;
    struct wt_open_operator operators[WT_MAX_OPEN];
    struct wt_open_range ranges[WT_MAX_OPEN];
};

bool wt_threads_init(void);
/* NULL when out of memory. */
struct wt_origin_thread *wt_threads_own(void);
/* The kernel's id for a living thread, or 0. */
uint32_t wt_threads_find(uint64_t torch_id);
/* For a new recording. What is open stays, as its end is still reported. */
void wt_threads_reset(void);

/* Frames may be read, and the GIL taken, only between these two. The first fails once the interpreter is closing. */
bool wt_threads_enter_python(struct wt_origin_thread *thread);
void wt_threads_leave_python(struct wt_origin_thread *thread);
/* Call it without the GIL. It waits for the threads that have entered. */
void wt_threads_close_python(void);

/* Whether this process is known to be recorded. Under a launcher, an event would start a stream in one that is not. */
extern atomic_bool wt_threads_may_emit;

/* The record's place, or -1 if the nest is full. */
static inline int wt_nest_push(struct wt_nest *nest, const void *record) {
    if (nest->depth == WT_MAX_OPEN) return -1;
    atomic_store_explicit(&nest->records[nest->depth], record, memory_order_relaxed);
    return (int)nest->depth++;
}

/* Takes the top off if it has ended. */
static inline bool wt_nest_pop(struct wt_nest *nest) {
    if (!nest->depth || atomic_load_explicit(&nest->records[nest->depth - 1], memory_order_relaxed)) return false;
    nest->depth--;
    return true;
}

/* Marks the record as ended. Returns its place in `nest`, which is one of the two of `thread`, or else -1. */
int wt_nest_end(struct wt_origin_thread *thread, struct wt_nest *nest, const void *record);

#endif
