/* What `watch` needs of a vendor's runtime. CUDA and HIP agree on the forms and numbers here, and each checks that
 * against its own headers. A process watches one runtime: the first that succeeds in starting. */
#ifndef WT_WATCH_RUNTIME_H
#define WT_WATCH_RUNTIME_H

#include "recorder/window.h"

/* A runtime's stream, context, event, kernel, graph or node. */
typedef void *wt_handle;

#define WT_LEGACY_STREAM ((wt_handle)1)
#define WT_PER_THREAD_STREAM ((wt_handle)2)

enum {
    WT_RESULT_SUCCESS = 0,
    WT_RESULT_OUT_OF_MEMORY = 2,
    WT_RESULT_DEINITIALIZED = 4,
    WT_RESULT_NOT_READY = 600,
    WT_RESULT_ALREADY_REGISTERED = 712,
};
enum { WT_NOT_CAPTURING = 0, WT_REGISTER_MAPPED = 2 };

struct wt_listed_node {
    enum { WT_LISTED_OTHER, WT_LISTED_KERNEL, WT_LISTED_CHILD, WT_LISTED_CONDITIONAL } kind;
    uint64_t name;   /* of a kernel; 0 if unknown */
    wt_handle child; /* a graph */
};

/* Our own calls, which go behind our wrappers. Those that return a result are as in CUDA's driver API. */
struct wt_runtime {
    int (*get_context)(wt_handle *context);
    int (*get_context_id)(wt_handle context, unsigned long long *id);
    int (*get_context_device)(int *device);
    int (*push_context)(wt_handle context);
    int (*pop_context)(wt_handle *context);
    int (*get_stream_id)(wt_handle stream, unsigned long long *id); /* asked once for each */
    int (*get_stream_context)(wt_handle stream, wt_handle *context);
    int (*query_stream)(wt_handle stream);
    int (*is_capturing)(wt_handle stream, unsigned *status);
    int (*get_capture)(wt_handle stream, unsigned *status, void *id, wt_handle *graph, void *nodes, void *count);
    int (*register_host)(void *memory, size_t bytes, unsigned flags);
    int (*get_device_pointer)(uint64_t *address, void *memory, unsigned flags);
    int (*write_value)(wt_handle stream, uint64_t address, uint64_t value, unsigned flags);
    int (*get_nodes)(wt_handle graph, wt_handle *nodes, size_t *count); /* NULL if graphs cannot be read */
    bool (*read_node)(wt_handle node, struct wt_listed_node *listed);
    const char *(*kernel_name)(wt_handle function); /* NULL if the runtime cannot be asked */
    const struct wt_vendor *vendor;
};

/* Filled as the watcher starts. */
extern struct wt_runtime wt_runtime;

enum wt_api { WT_API_CUDA, WT_API_HIP };

struct wt_wrapper;

struct wt_vendor {
    enum wt_api api;
    const char *name;
    const int *faults; /* results after which every call in the context fails; ends with 0 */
    /* At any time. NULL if it is not known. */
    const char *(*error_name)(int result);

    /* As the watcher starts, in this order. */
    void (*bind)(struct wt_runtime *runtime);
    struct wt_error *(*declare)(void); /* sends labels and devices; an error if progress cannot be tracked */
    void (*relax_thread)(void);        /* so that our own thread's calls are not held against a capture */
    void (*started)(void);             /* may be NULL, or be called several times */

    /* For windows: see wt_window_start. */
    wt_tracing_switch *switch_tracing;
    void (*deliver)(void); /* may be NULL if no window can be opened */
};

#endif
