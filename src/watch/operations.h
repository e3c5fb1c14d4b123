/* The course of a call that is logged. A vendor's table of rules says where each call keeps what we want to know. */
#ifndef WT_WATCH_OPERATIONS_H
#define WT_WATCH_OPERATIONS_H

#include "watch/streams.h"
#include "watch/wrappers.h"

/* Places of arguments count from 1, and 0 is none. A stream may also be the default one, or be in a struct that the
 * first argument points to. */
enum { WT_DEFAULT_STREAM = 100, WT_CONFIGURED_STREAM };

struct wt_watched_call {
    struct wt_wrapper *wrapper;
    const struct wt_operation_form *form;
    const uint64_t *arguments;
    int result;
    struct wt_gpu_stream *stream;
    uint64_t ahead; /* the last work that was on it before the call */
    struct wt_operation_event event;
};

struct wt_operation_form {
    void (*describe)(struct wt_watched_call *operation); /* after the call, which may have failed */
    uint8_t stream, stream_offset;
    uint8_t bytes, rows, unit; /* the size is the product of those that are not 0 */
    uint8_t address, handle;   /* what holds them; for a call that returns one, what points to it */
    uint8_t direction, kind, step;
    bool returns, queues;
    bool blocks;    /* until the data is there, if it copies to the host */
    uint8_t detail; /* the place of whatever else `describe` reads */
    /* For wt_launch_on_devices. Returns that launch's stream. */
    wt_handle (*describe_part)(struct wt_watched_call *operation, unsigned index);
};

static inline uint64_t wt_argument(const struct wt_watched_call *operation, unsigned place) {
    return operation->arguments[place - 1];
}

/* ---- Handlers ---- */

int wt_handle_call(struct wt_wrapper *wrapper, const uint64_t *arguments);
int wt_handle_wide_call(struct wt_wrapper *wrapper, const uint64_t *arguments);
/* (launches, count) */
int wt_launch_on_devices(struct wt_wrapper *wrapper, const uint64_t *arguments);
int wt_await_stream(struct wt_wrapper *wrapper, const uint64_t *arguments);
int wt_await_event(struct wt_wrapper *wrapper, const uint64_t *arguments);
/* The current one, unless the form has a `handle`. */
int wt_await_context(struct wt_wrapper *wrapper, const uint64_t *arguments);

/* ---- Describers, with the arguments that each expects first ---- */

void wt_describe_launch(struct wt_watched_call *operation);     /* (function, the seven of a shape) */
void wt_describe_replay(struct wt_watched_call *operation);     /* (executable graph) */
void wt_describe_memory(struct wt_watched_call *operation);     /* as the form says */
void wt_describe_pitched(struct wt_watched_call *operation);    /* (address *, pitch *, width, height) */
void wt_describe_batch(struct wt_watched_call *operation);      /* (to, from, sizes, count) */
void wt_describe_wait(struct wt_watched_call *operation);       /* for something unknown */
void wt_describe_event_wait(struct wt_watched_call *operation); /* (stream, event) */
/* Parts for a vendor's own. */
void wt_describe_kernel(struct wt_watched_call *operation, wt_handle function, const uint64_t shape[7]);
void wt_describe_sides(struct wt_watched_call *operation, bool from_host, bool to_host);

/* ---- Rows of a table, which end in fields of the form ---- */

#define WT_RULE(pattern, handler, category, ...)                                                                       \
    {                                                                                                                  \
        pattern, handler, WT_CATEGORY_##category, &(const struct wt_operation_form) { __VA_ARGS__ }                    \
    }
#define WT_WORK_RULE(pattern, handler, category, describer, place, ...)                                                \
    WT_RULE(pattern, handler, category, .describe = (describer), .stream = (place), .queues = true, __VA_ARGS__)
#define WT_FILL_RULE(pattern, place, ...)                                                                              \
    WT_WORK_RULE(pattern, wt_handle_call, MEMSET, wt_describe_memory, place, .address = 1, __VA_ARGS__)
#define WT_MEMORY_RULE(pattern, category, what, ...)                                                                   \
    WT_RULE(pattern, wt_handle_call, category, .describe = wt_describe_memory, .kind = WT_MEMORY_##what, __VA_ARGS__)
#define WT_ALLOCATE_RULE(pattern, what, ...)                                                                           \
    WT_MEMORY_RULE(pattern, ALLOCATE, what, .address = 1, .returns = true, __VA_ARGS__)

/* ---- What the shortcut for launches shares with them ---- */

WT_COLD void wt_operation_checkpoint(struct wt_wrapper *wrapper, struct wt_stream_place place);
/* Logs a call on a stream that has been made, and has failed. */
WT_COLD void wt_operation_fail(struct wt_wrapper *wrapper, const uint64_t *arguments, struct wt_log_call call,
                               uint64_t end_ns, int result);

/* A shape is the grid, the block and the bytes of shared memory. */
#define WT_SHAPE_OF(p)                                                                                                 \
    ((const uint64_t[]){(p)->gridDimX, (p)->gridDimY, (p)->gridDimZ, (p)->blockDimX, (p)->blockDimY, (p)->blockDimZ,   \
                        (p)->sharedMemBytes})

static inline void wt_launch_describe(struct wt_operation_event *event, uint64_t name, const uint64_t shape[7]) {
    event->launch.name = name;
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++) {
        event->launch.grid[i] = (uint32_t)shape[i];
        event->launch.block[i] = (uint16_t)shape[3 + i];
    }
    event->launch.shared_bytes = (uint32_t)shape[6];
}

#endif
