/* CUPTI's one subscription: API calls, graph nodes and contexts, as they happen on the program's threads.
 *
 * Calls come from callbacks and not from activity records. They cost the same, but reach the ring at once and in
 * order with their thread's ranges, so a kill loses none and attribution needs no clock.
 */
#ifndef WT_SOURCES_NVIDIA_CUPTI_CALLS_H
#define WT_SOURCES_NVIDIA_CUPTI_CALLS_H

#include "config/options.h"
#include "sources/nvidia/cupti_library.h"

enum { WT_CALLBACK_DOMAINS = 8, WT_CALLBACK_IDS = 2048 };

/* What the tracer does at certain calls, on the program's thread. */
struct wt_call_handlers {
    void (*driver_ready)(void);
    void (*profiler_switched)(bool on);
};

/* What may end tracing for the life of the process. */
struct wt_call_alarms {
    /* On any thread and inside CUPTI, as that shuts itself down after an error of its own. */
    void (*failed)(const char *cause);
    /* At the entry of a call that instantiates a graph, which may be one of those of graph_loops.h. */
    void (*instantiating)(const CUpti_CallbackData *call);
};

/* Fails with CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED if another profiler has the subscription. */
CUptiResult wt_calls_subscribe(CUpti_SubscriberHandle *subscriber, struct wt_call_alarms raised);
/* For good: CUPTI 13.0 gives a thread one correlation id for ever after, if a callback is disabled while the thread is
 * in that call. */
void wt_calls_enable(CUpti_SubscriberHandle subscriber);
/* For each session: tells it the functions' names, and enables what more its options need. */
void wt_calls_serve(const struct wt_options *options, struct wt_call_handlers handlers);
/* Whether calls are recorded; they are not at first. */
void wt_calls_record(bool on);
/* For subscribers and listeners: enables that callback for good, if CUPTI has it. */
void wt_calls_want(CUpti_CallbackDomain domain, CUpti_CallbackId id);
/* Whether that function's result is a CUresult or a cudaError_t. */
bool wt_calls_returns_status(const char *name);
/* From now on, for the life of the process, the profiling engines see the calls that concern them. */
void wt_calls_serve_engines(void);

#endif
