/* Our function in front of each of a runtime's.
 *
 * Every argument is passed on as the register or stack word that it is, so one wrapper serves any function of any
 * version. Most only notice a failure. Those that have a rule, by their exact name, read some of the words.
 */
#ifndef WT_WATCH_WRAPPERS_H
#define WT_WATCH_WRAPPERS_H

#include "recorder/log.h"
#include "watch/runtime.h"

enum { WT_WRAPPER_NAME_BYTES = 128 };

struct wt_operation_form;

struct wt_wrapper_rule {
    const char *pattern; /* of the exported name, less the ending of a per-thread form */
    /* Calls wt_wrapper_call. The upper half of an argument that is narrower than its word means nothing. */
    int (*handle)(struct wt_wrapper *wrapper, const uint64_t *arguments);
    enum wt_category category;
    const struct wt_operation_form *form;
};

struct wt_wrapper {
    _Atomic(void *) real; /* set last */
    void *front;          /* what the program calls instead */
    const struct wt_wrapper_rule *rule;
    bool per_thread;         /* its default stream is the thread's own */
    atomic_bool passed_over; /* its rule is, as wt_watcher_passes_over says */
    struct wt_log_function function;
    const struct wt_vendor *vendor;
};

/* The first match in a table, which ends with a row that has no pattern; or NULL. */
const struct wt_wrapper_rule *wt_wrapper_rule_for(const struct wt_wrapper_rule *table, const char *stem);

/* Any number of threads may add wrappers at once. `name` must last, and `rule` may be NULL. The wrapper's front is
 * its thunk, and may be changed until it is published, which returns that. NULL if there is no room. */
struct wt_wrapper *wt_wrappers_add(const struct wt_vendor *vendor, const char *name, const struct wt_wrapper_rule *rule,
                                   bool per_thread);
void *wt_wrapper_publish(struct wt_wrapper *wrapper, void *real);

/* For a function of the runtime, or for one of ours; NULL if it has none. */
void *wt_wrappers_front(const struct wt_vendor *vendor, const void *address);
/* The runtime's own function, or NULL. */
void *wt_wrappers_original(const struct wt_vendor *vendor, const char *name);
/* After the answer of wt_watcher_passes_over has changed. */
void wt_wrappers_review(void);

#define WT_SIX_WORDS uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t

/* A handler gets 12 words of CUDA's calls. */
static inline int wt_wrapper_call(const struct wt_wrapper *wrapper, const uint64_t *a) {
    typedef int function(WT_SIX_WORDS, WT_SIX_WORDS);
    return ((function *)atomic_load_explicit(&wrapper->real, memory_order_relaxed))(
        a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
}

/* And 14 of HIP's. */
static inline int wt_wrapper_call_wide(const struct wt_wrapper *wrapper, const uint64_t *a) {
    typedef int function(WT_SIX_WORDS, WT_SIX_WORDS, uint64_t, uint64_t);
    return ((function *)atomic_load_explicit(&wrapper->real, memory_order_relaxed))(
        a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13]);
}

/* 0 is not a stream, but a choice between two. */
static inline wt_handle wt_wrapper_stream(const struct wt_wrapper *wrapper, uint64_t argument) {
    return argument ? (wt_handle)argument : wrapper->per_thread ? WT_PER_THREAD_STREAM : WT_LEGACY_STREAM;
}

#endif
