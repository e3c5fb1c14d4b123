/* Recording from inside a program. Link with -lwarptape.
 *
 * Every function may be called from any thread, before or after CUDA has started, with or without a GPU, and preserves
 * errno. None may be called from a signal handler. Texts are copied, and cut at 4,096 bytes.
 */
#ifndef WARPTAPE_RECORD_H
#define WARPTAPE_RECORD_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Starting and stopping ---- */

/* NULL if GPU work can be traced in this process, and otherwise why not. It does not start CUDA, so a driver that has
 * no usable GPU shows only once the program has, and a profiler inside the process only when tracing is tried. */
WT_API struct wt_error *wt_gpu_check(void);

struct wt_start_options {
    size_t size;
    const char *output; /* the recording's directory */
    /* Options of `warptape record` without their dashes, ended by NULL: {"max-size=500M", "stacks", NULL}. Like
     * `output`, they override the WARPTAPE_* variables. "engines=pc,counters,sass" makes it a profile. */
    const char *const *settings;
    uint64_t flags;
};

/* Trace the GPU only between wt_trace_begin and wt_trace_end. Until then CUPTI is not loaded, and costs nothing. */
#define WT_START_UNTRACED UINT64_C(1)

/* Starts a recording, as often as the last one was stopped. `options` may be NULL. Without a GPU it succeeds, and
 * records scopes and host telemetry; the tape then has a note that says what is missing.
 *
 * A process has one recorder. Under `warptape record` or `watch` this joins that recording, whose options stay in
 * force, and traces the GPU until wt_stop. A forked child is not recorded until it calls this itself.
 *
 * Before CUDA has started, this sets CUDA_INJECTION64_PATH, so no other thread may be reading the environment. */
WT_API struct wt_error *wt_start(const struct wt_start_options *options);

struct wt_recording {
    size_t size;
    char path[4096];   /* of this process's stream, which opens as a recording of its own */
    uint64_t start_ns; /* since 1970 */
    uint64_t end_ns;   /* WT_ABSENT while it runs */
    bool joined;       /* it is a launcher's, and `path` also holds what lies outside these times */
};

/* Waits up to ten seconds for GPU work that is still running, and then until all is on the tape. `recording` may be
 * NULL. It is filled in unless the error is WT_ERROR_STATE or WT_ERROR_USAGE. An exit stops a recording too. */
WT_API struct wt_error *wt_stop(struct wt_recording *recording);

/* Whether anything is being recorded, by wt_start or a launcher. `recording` may be NULL. */
WT_API bool wt_is_recording(struct wt_recording *recording);

/* Returns once all that has finished so far can be read from the tape. It does not wait for the GPU. */
WT_API struct wt_error *wt_flush(void);

/* ---- Trace windows ---- */

/* Traces the GPU until wt_trace_end, or until either bound is reached; 0 is no bound. It is for a process that is
 * watched, or was started with WT_START_UNTRACED. WT_ERROR_STATE if nothing is recording or tracing is on already. */
WT_API struct wt_error *wt_trace_begin(uint64_t duration_ns, uint64_t launches);
/* Does nothing if that window has ended. */
WT_API void wt_trace_end(void);
WT_API bool wt_is_tracing(void);

/* ---- Scopes, marks and counters ----
 *
 * They take no lock and allocate nothing, and do nothing while nothing is recording. Under Nsight, scopes, spans and
 * marks are also sent to it through NVTX. A `tag` may be NULL; it is stored with that one range, and does not split
 * the report's tree of names. */

/* GPU work that this thread launches belongs to the scope until it ends. Scopes nest, also with NVTX ranges. One that
 * began before the recording did is not part of it. The result is for wt_scope_end, on the same thread. */
WT_API uint64_t wt_scope_begin(const char *name, const char *tag);
WT_API void wt_scope_end(uint64_t scope);

/* A span is a scope that belongs to no thread: a request, a task, a coroutine. It lies inside what is open on the
 * thread that begins it, and any thread may end it. The result is 0 if nobody is listening. */
WT_API uint64_t wt_span_begin(const char *name, const char *tag);
WT_API void wt_span_end(uint64_t span);
/* From now on this thread works for `span`, in place of the scopes that it has open, or with 0 for itself again. */
WT_API void wt_span_switch(uint64_t span);

WT_API void wt_mark(const char *name);
/* The value that a quantity has from now on, such as a loss or the length of a queue. */
WT_API void wt_counter_set(const char *name, double value);
/* One step of the program's main loop ends here, and the next begins. `name` may be NULL. */
WT_API void wt_step_end(const char *name);

/* These two allocate, and are for a few facts. The last value of a key holds. A note says what is missing from the
 * recording and why, on the tape and on stderr. */
WT_API void wt_label_set(const char *key, const char *value);
WT_API void wt_note_add(const char *topic, const char *message);

/* ---- For frameworks ----
 *
 * The two functions that a framework hands in run on the program's threads, inside calls to the driver. They must not
 * wait, call CUDA, or call any function of this header but wt_origin_add. They may still be running for a moment after
 * they were replaced. */

/* For a scheduler that switches tasks unseen: `current` is asked before each of a thread's events, and a change in its
 * answer acts as wt_span_switch. NULL ends that. */
WT_API void wt_span_follow(uint64_t (*current)(void));
/* As wt_span_switch, to the scopes that another thread has open now. `thread` is the kernel's id, or 0 for none. */
WT_API void wt_scope_borrow(uint32_t thread);

/* An origin says what made a call: a chain of links from the outside in, such as lines, a module, and an operator. */
enum wt_origin_role {
    WT_ORIGIN_LINE = 1, /* `name` is a function, `place` its file */
    WT_ORIGIN_MODULE,   /* `name` is a path such as "blocks.0.mlp", `place` its class */
    WT_ORIGIN_OPERATOR, /* `name` is such as "aten::mm", or a compiled function */
    WT_ORIGIN_BACKWARD, /* `name` is a node of the backward pass, and the links outside it are its forward call's */
};

/* The chain `outer`, which may be 0, with one more link. Equal chains get one number, which lasts as long as the
 * process. It takes a lock and may allocate, so keep the results. Beyond 262,144 links it returns 0. */
WT_API uint32_t wt_origin_add(uint32_t outer, enum wt_origin_role role, const char *name, const char *place,
                              uint32_t line);
/* `current` is asked at each traced launch, copy, allocation and synchronization, and answers 0 if it does not know.
 * NULL ends that. */
WT_API void wt_origin_follow(uint32_t (*current)(void));

#ifdef __cplusplus
}
#endif

#endif
