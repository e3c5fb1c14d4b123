/* For those who build tools: the GPU's records, and CUDA's callbacks, in the process. Link with -lwarptape.
 *
 * Listeners and subscribers need no recording and disturb none. Each gets only what it asked for. Every function may be
 * called from any thread, before or after CUDA has started, and preserves errno. None may be called from a signal
 * handler. The first that needs CUPTI before CUDA has started sets CUDA_INJECTION64_PATH, so no other thread may be
 * reading the environment.
 *
 * A function that you hand in must return: no exception and no longjmp may leave it. What it is given lasts until then.
 * It is not called in a forked child, where what the parent created can only be destroyed, nor once exit has run the
 * handlers that were registered after its creation.
 */
#ifndef WARPTAPE_LISTEN_H
#define WARPTAPE_LISTEN_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Records ----
 *
 * An integer that was not measured, or does not apply, is WT_ABSENT, and such a double is NaN. */

/* Bits, so that a set of kinds is their sum. */
enum wt_activity_kind {
    WT_ACTIVITY_KERNEL = 1 << 0,
    WT_ACTIVITY_COPY = 1 << 1, /* also between GPUs */
    WT_ACTIVITY_MEMSET = 1 << 2,
    WT_ACTIVITY_SYNC = 1 << 3,
    WT_ACTIVITY_STREAM = 1 << 4,
    WT_ACTIVITY_CONTEXT = 1 << 5,
    WT_ACTIVITY_UNIFIED = 1 << 6, /* migrations and page faults; ask before the first context is created */
    WT_ACTIVITY_ALLOCATION = 1 << 7
};

enum wt_activity_memory {
    WT_ACTIVITY_MEMORY_UNKNOWN,
    WT_ACTIVITY_MEMORY_PAGEABLE,
    WT_ACTIVITY_MEMORY_PINNED,
    WT_ACTIVITY_MEMORY_DEVICE,
    WT_ACTIVITY_MEMORY_MANAGED
};

enum wt_activity_direction {
    WT_ACTIVITY_DIRECTION_UNKNOWN,
    WT_ACTIVITY_HOST_TO_DEVICE,
    WT_ACTIVITY_DEVICE_TO_HOST,
    WT_ACTIVITY_DEVICE_TO_DEVICE,
    WT_ACTIVITY_HOST_TO_HOST,
    WT_ACTIVITY_PEER_TO_PEER
};

struct wt_activity_kernel {
    const char *name; /* as the compiler mangled it */
    uint32_t grid[3], block[3];
    uint32_t cluster[3];                                              /* 0 without clusters */
    uint32_t registers;                                               /* per thread */
    uint64_t threads;                                                 /* in the whole grid */
    uint64_t static_shared_bytes, dynamic_shared_bytes, shared_bytes; /* per block; the last is their sum */
    uint64_t local_bytes;                                             /* per thread */
    uint64_t carveout_bytes; /* shared memory per multiprocessor, where the program chose it */
    double occupancy;        /* theoretical: the share of a multiprocessor's warps that it can fill, up to 1 */
};

struct wt_activity_copy {
    uint64_t bytes;
    double gb_per_second; /* 10^9 bytes */
    enum wt_activity_direction direction;
    enum wt_activity_memory from_memory, to_memory;
    uint64_t from_device, to_device; /* of a copy between GPUs */
};

struct wt_activity_memset {
    uint64_t bytes;
    double gb_per_second;
    uint32_t value;
    enum wt_activity_memory memory;
};

enum wt_activity_wait {
    WT_ACTIVITY_WAIT_UNKNOWN,
    WT_ACTIVITY_WAIT_DEVICE, /* a thread waits for a context, */
    WT_ACTIVITY_WAIT_STREAM, /* for a stream, */
    WT_ACTIVITY_WAIT_EVENT,  /* or for an event */
    WT_ACTIVITY_STREAM_WAITS_EVENT
};

/* Its times are those of the call. CUPTI also counts a query that finds the work done. */
struct wt_activity_sync {
    enum wt_activity_wait wait;
    uint64_t event; /* CUPTI's number for it */
};

/* Of a stream or a context. */
struct wt_activity_lifetime {
    bool destroyed; /* or else created */
    void *handle;   /* CUstream or CUcontext, which may be gone by now */
};

struct wt_activity_unified {
    bool fault;                           /* or else a migration. A fault on the host has no device and no end */
    enum wt_activity_direction direction; /* of a migration */
    uint64_t address, bytes;
    double gb_per_second;
};

struct wt_activity_allocation {
    bool freed;
    bool variable; /* a module's static variable, which the program did not ask for */
    enum wt_activity_memory memory;
    uint64_t address, bytes;
};

/* Later releases make it longer, so reach records only through their pointers. */
struct wt_activity {
    size_t size;
    enum wt_activity_kind kind;
    uint64_t start_ns, end_ns, duration_ns; /* since 1970. What happens in an instant has only a start */
    uint64_t device;                        /* the process's own ordinal */
    uint64_t context, stream;               /* CUPTI's numbers */
    uint64_t correlation;                   /* of the call that caused it, as callbacks and tapes have it */
    uint64_t graph, graph_node;             /* CUPTI's numbers, for work that a graph ran */
    union {
        struct wt_activity_kernel kernel;
        struct wt_activity_copy copy;
        struct wt_activity_memset memset;
        struct wt_activity_sync sync;
        struct wt_activity_lifetime stream, context;
        struct wt_activity_unified unified;
        struct wt_activity_allocation allocation;
    } as;
};

/* ---- Listeners ----
 *
 * Up to 16 at once. Inside a subscriber's callback from CUDA, only wt_listener_get_status and wt_listener_destroy work,
 * and the others fail with WT_ERROR_STATE. */

struct wt_listener;

struct wt_listener_options {
    size_t size;
    /* Gets one batch at a time, on a thread that is the listener's own. Records are not in order of time. */
    void (*receive)(void *user, const struct wt_activity *const *records, size_t count);
    void *user;
    uint64_t kinds; /* bits of enum wt_activity_kind; with none, it begins stopped */
    /* A batch is handed over when it holds this many bytes of CUPTI's records: 4 KiB to 64 MiB, and 512 KiB by default.
     * A kernel takes about 200. CUPTI's buffers get the smallest size among the listeners and a recording. */
    uint64_t buffer_bytes;
    /* It is also handed over this long after the last one: 1 ms to an hour, and 300 ms by default. CUPTI is flushed
     * at the shortest period among the listeners and a recording. */
    uint64_t flush_period_ns;
};

/* WT_ERROR_UNAVAILABLE without a driver or CUPTI, or under another profiler. Before CUDA has started, some of that
 * cannot be known: it is then said on stderr, and by wt_listener_flush. */
WT_API struct wt_error *wt_listener_create(const struct wt_listener_options *options, struct wt_listener **listener);

/* Holds for the calls that begin after it has returned. With 0 it stops the listener, and with more starts it again.
 * After an error the kinds are as they were. */
WT_API struct wt_error *wt_listener_set_kinds(struct wt_listener *listener, uint64_t kinds);
/* As in the options, where 0 is the default too. */
WT_API struct wt_error *wt_listener_set_buffering(struct wt_listener *listener, uint64_t buffer_bytes,
                                                  uint64_t flush_period_ns);

/* Returns once `receive` has had all that has finished so far. It does not wait for the GPU, so synchronize first.
 * WT_ERROR_STATE from within any listener's `receive`. */
WT_API struct wt_error *wt_listener_flush(struct wt_listener *listener);

struct wt_listener_status {
    size_t size;
    uint64_t kinds, buffer_bytes, flush_period_ns;
    uint64_t delivered; /* records that `receive` has had */
    uint64_t untimed;   /* those among them to which CUPTI gave no valid times, which are then absent */
    uint64_t dropped;   /* because `receive` fell 256 Ki records behind, or for lack of memory */
    uint64_t lost;      /* what CUPTI dropped meanwhile. It does not say of which kinds, or whose they were */
};

WT_API struct wt_error *wt_listener_get_status(struct wt_listener *listener, struct wt_listener_status *status);

/* Flushes where it may. Once it returns, `receive` is not running and never runs again. `receive` may call it, and is
 * then the one exception; but two callbacks must not destroy each other. Accepts NULL. */
WT_API void wt_listener_destroy(struct wt_listener *listener);

/* ---- Callbacks ---- */

/* Domains and ids are CUPTI's: see its cupti_driver_cbid.h, cupti_runtime_cbid.h, cupti_callbacks.h and
 * cupti_nvtx_cbid.h. */
enum wt_callback_domain {
    WT_CALLBACK_DRIVER = 1,
    WT_CALLBACK_RUNTIME,
    WT_CALLBACK_RESOURCE,
    WT_CALLBACK_SYNC,
    WT_CALLBACK_NVTX
};

enum wt_callback_site {
    WT_CALLBACK_ENTRY,
    WT_CALLBACK_EXIT, /* only for a call whose entry this subscriber has had */
    WT_CALLBACK_EVENT /* the one site of the resource and synchronization domains */
};

/* What does not apply is NULL or WT_ABSENT. */
struct wt_callback {
    size_t size;
    enum wt_callback_domain domain;
    uint32_t id;
    enum wt_callback_site site;
    const char *function;     /* "cudaMalloc", "cuMemAlloc_v2", "nvtxRangePushA", or an event: "stream_created" */
    uint64_t correlation;     /* of a driver or runtime call. One that the runtime makes has that of its caller */
    void *context;            /* CUcontext */
    uint64_t context_id;      /* as in records */
    void *stream;             /* CUstream, of an event */
    const void *parameters;   /* CUPTI's struct for it, such as cudaMalloc_v3020_params or CUpti_ModuleResourceData */
    const void *return_value; /* at exit */
    uint64_t result;          /* at exit: the CUresult or cudaError_t, where the function returns one */
    const char *name;         /* of the kernel that is launched; or of NVTX's range, mark, thread or string, in UTF-8 */
    const char *nvtx_domain;  /* NULL for the default one */
    uint64_t *scratch;        /* this subscriber's own, from a call's entry to its exit; 0 at first */
};

/* Finds "cuMemAlloc_v2" exactly, or "cudaMalloc" and "cuMemAlloc" in their newest version. It needs no CUPTI, and knows
 * the functions of the CUDA release that warptape was built with. WT_ERROR_NOT_FOUND otherwise. */
WT_API struct wt_error *wt_callback_find(const char *name, enum wt_callback_domain *domain, uint32_t *id);

/* ---- Subscribers ----
 *
 * Up to 16 at once. */

struct wt_subscriber;

struct wt_subscriber_options {
    size_t size;
    /* Runs on the program's threads, several at once, inside their calls. It may call this header's functions but, by
     * CUPTI's rules, not CUDA's. What it calls causes no callbacks. */
    void (*callback)(void *user, const struct wt_callback *call);
    void *user;
};

/* It has selected nothing, and is disabled. */
WT_API struct wt_error *wt_subscriber_create(const struct wt_subscriber_options *options,
                                             struct wt_subscriber **subscriber);

#define WT_CALLBACK_WHOLE_DOMAIN 0

/* Adds a callback to the selection, or with `selected` false removes it, at any time. */
WT_API struct wt_error *wt_subscriber_select(struct wt_subscriber *subscriber, enum wt_callback_domain domain,
                                             uint32_t id, bool selected);
/* By name, with wildcards as in the shell. "cuMemcpyHtoD" also means its versions and its per-thread forms.
 * WT_ERROR_NOT_FOUND if nothing matches. */
WT_API struct wt_error *wt_subscriber_select_name(struct wt_subscriber *subscriber, const char *name, bool selected);

/* The first three are of both the driver and the runtime, so one launch through the runtime comes twice. */
enum wt_callback_preset {
    WT_PRESET_LAUNCHES = 1, /* of kernels and graphs */
    WT_PRESET_MEMORY,       /* allocations, frees, copies and memsets */
    WT_PRESET_SYNC,         /* waits for a device, a stream or an event, by a thread or a stream */
    WT_PRESET_RUNTIME,
    WT_PRESET_DRIVER
};

WT_API struct wt_error *wt_subscriber_select_preset(struct wt_subscriber *subscriber, enum wt_callback_preset preset,
                                                    bool selected);

/* It fails as wt_listener_create does, and so does selecting while enabled; but NVTX needs no GPU. A library settles
 * at its first NVTX call who gets them, so enable before that, or run under `warptape record` or `watch`. */
WT_API struct wt_error *wt_subscriber_enable(struct wt_subscriber *subscriber);
/* Keeps the selection. It does not wait for callbacks that are running. */
WT_API void wt_subscriber_disable(struct wt_subscriber *subscriber);

/* Once it returns, `callback` is not running and never runs again. `callback` may call it, and is then the one
 * exception; but two callbacks must not destroy each other. Accepts NULL. */
WT_API void wt_subscriber_destroy(struct wt_subscriber *subscriber);

#ifdef __cplusplus
}
#endif

#endif
