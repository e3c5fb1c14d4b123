/* The records of a tape, as rows in memory. docs/tape-format.md describes them on disk.
 *
 * Every field is a uint64_t, so one table in schema.c drives encoding, decoding and renumbering. A value that was
 * not measured is WT_ABSENT. Fields marked string, shape, scope or frame are numbers in a dictionary, 0 for none.
 * Times are nanoseconds of the host's wall clock.
 *
 * Stored tapes depend on every number here: a field's position is its column id. Only ever append.
 */
#ifndef WT_TAPE_RECORDS_H
#define WT_TAPE_RECORDS_H

#include <warptape/record.h>

#include "base/common.h"
#include "tape/records_monitor.h"
#include "tape/records_profile.h"
#include "tape/records_watch.h"

enum wt_kind {
    WT_KIND_NONE,
    /* The dictionary. */
    WT_KIND_STRING,
    WT_KIND_SHAPE,
    WT_KIND_SCOPE,
    WT_KIND_FRAME,
    /* Facts about the process, which each segment states again. */
    WT_KIND_LABEL,
    WT_KIND_DEVICE,
    WT_KIND_NOTE,
    WT_KIND_LOSS,
    WT_KIND_TRACING,
    WT_KIND_END,
    WT_KIND_THREAD,
    WT_KIND_OPEN_RANGE,
    /* What the job did. These are the records that are either stored or counted as lost. */
    WT_KIND_KERNEL,
    WT_KIND_COPY,
    WT_KIND_MEMSET,
    WT_KIND_GRAPH,
    WT_KIND_CALL,
    WT_KIND_MEMORY,
    WT_KIND_RANGE,
    WT_KIND_MARK,
    WT_KIND_UNIFIED,
    /* Telemetry. */
    WT_KIND_CLOCK,
    WT_KIND_GPU_SAMPLE,
    WT_KIND_HOST_SAMPLE,
    /* What a watched job asked of the driver. */
    WT_KIND_OPERATION,
    WT_KIND_COLLECTIVE,
    WT_KIND_COUNTER,
    WT_KIND_GRAPH_KERNEL,
    /* How it stood. */
    WT_KIND_PROGRESS,
    WT_KIND_XID,
    WT_KIND_INCIDENT,
    WT_KIND_WAITING,
    WT_KIND_STACK,
    WT_KIND_HOLDING,
    WT_KIND_COMMUNICATOR,
    /* What its older events have aged into. */
    WT_KIND_SUMMARY,
    WT_KIND_SUMMARIZED,
    /* What its executable graphs are made of. */
    WT_KIND_GRAPH_NODE,
    WT_KIND_GRAPH_EDGE,
    /* More of a host's GPUs. */
    WT_KIND_GPU_HEALTH,
    WT_KIND_GPU_PROCESS,
    WT_KIND_GPU_INSTANCE,
    WT_KIND_GPU_EVENT,
    /* What the profiling engines measured. */
    WT_KIND_MEASUREMENT,
    WT_KIND_METRIC,
    WT_KIND_PC_SAMPLE,
    WT_KIND_INSTRUCTION,
    WT_KIND_PM_SAMPLE,
    WT_KIND_SAMPLING,
    WT_KIND_FILE_PART,
    WT_KIND_COUNT
};

#define WT_KIND_BIT(kind) (UINT64_C(1) << (kind))

/* ---- The dictionary ---- */

struct wt_string {
    uint64_t length;
};

/* A kernel and how it was launched. */
struct wt_shape {
    uint64_t name; /* string, as the compiler mangled it */
    uint64_t grid_x, grid_y, grid_z;
    uint64_t block_x, block_y, block_z;
    uint64_t cluster_x, cluster_y, cluster_z; /* 0 without clusters */
    uint64_t registers;                       /* per thread */
    uint64_t static_shared_bytes, dynamic_shared_bytes;
    uint64_t local_bytes;    /* per thread */
    uint64_t carveout_bytes; /* shared memory per SM, where the program chose it */
};

/* A node of the tree of nested ranges. A parent's number is below its child's. */
struct wt_scope {
    uint64_t parent; /* scope */
    uint64_t name;   /* string */
    uint64_t domain; /* string */
};

/* A stack or an origin is the number of its innermost frame. A caller's number is below its callee's. */
struct wt_frame {
    uint64_t caller; /* frame */
    uint64_t module; /* string: the file's path */
    uint64_t offset; /* of the return address, in that file */
    uint64_t symbol; /* string, mangled */
    /* In an origin, enum wt_origin_role, and the three above are a link's place, line and name. Else 0 or absent. */
    uint64_t role;
};

/* ---- Facts ---- */

struct wt_label {
    uint64_t key, value; /* strings */
};

struct wt_device {
    uint64_t device;     /* the process's own ordinal, as in every other record of its stream */
    uint64_t name, uuid; /* strings */
    uint64_t compute_major, compute_minor;
    uint64_t memory_bytes, l2_bytes;
    uint64_t sm_count, warp_size;
    uint64_t threads_per_sm, blocks_per_sm, registers_per_sm, shared_bytes_per_sm;
    uint64_t reserved_shared_bytes; /* what the driver adds to each block */
    uint64_t clock_khz, memory_clock_khz, memory_bus_bits;
};

/* Says what is not being recorded, and why. */
struct wt_note {
    uint64_t time_ns;
    uint64_t topic, message; /* strings */
};

struct wt_loss {
    uint64_t reason; /* string */
    uint64_t count;  /* since the stream began */
};

/* Reasons of rows that are off while ranges, marks and counters go on, as they do for WT_TRACING_WATCH. */
#define WT_TRACING_API "api"     /* between the program's own windows, each of which opens for this reason too */
#define WT_TRACING_STOP "stop"   /* the program is ending the recording */
#define WT_TRACING_CUPTI "cupti" /* it can trace no more in this process */

/* A note on these topics says that GPU work is missing, uncounted. */
#define WT_LOOPS_TOPIC "graph_loops"         /* a graph has branches or loops */
#define WT_SHUT_DOWN_TOPIC "cupti_shut_down" /* after an error of its own */

/* GPU work is traced from a row with `on` set until the next without. */
struct wt_tracing {
    uint64_t time_ns, on;
    uint64_t reason; /* string */
};

enum wt_ending {
    WT_ENDING_EXIT = 1, /* the process closed its tape */
    WT_ENDING_VANISHED, /* it was killed, crashed, or called _exit or exec; the writer saw it go */
};

struct wt_end {
    uint64_t time_ns;
    uint64_t ending; /* enum wt_ending */
    uint64_t exit_status, signal;
};

struct wt_thread {
    uint64_t thread;
    uint64_t name; /* string */
};

/* ---- What the job did ---- */

/* Common to everything that occupies the GPU. */
struct wt_work {
    uint64_t start_ns, duration_ns;
    uint64_t device, context, stream;
    uint64_t correlation;       /* of the call that caused it; does not wrap */
    uint64_t scope;             /* open on that call's thread; for a graph node, followed by those it was captured in */
    uint64_t graph, graph_node; /* 0 outside a graph */
};

struct wt_kernel {
    struct wt_work work;
    uint64_t shape;
    uint64_t origin; /* frame: that of its call, or for a graph node that of the call that was captured */
};

enum wt_memory_kind {
    WT_MEMORY_UNKNOWN,
    WT_MEMORY_PAGEABLE,
    WT_MEMORY_PINNED,
    WT_MEMORY_DEVICE,
    WT_MEMORY_MANAGED,
};

enum wt_direction {
    WT_DIRECTION_UNKNOWN,
    WT_DIRECTION_TO_DEVICE,
    WT_DIRECTION_TO_HOST,
    WT_DIRECTION_ON_DEVICE,
    WT_DIRECTION_ON_HOST,
    WT_DIRECTION_PEER,
};

struct wt_copy {
    struct wt_work work;
    uint64_t bytes;
    uint64_t direction;              /* enum wt_direction */
    uint64_t from_memory, to_memory; /* enum wt_memory_kind */
    uint64_t from_device, to_device; /* of a peer copy */
    uint64_t origin;                 /* frame */
};

struct wt_memset {
    struct wt_work work;
    uint64_t bytes, value;
    uint64_t memory; /* enum wt_memory_kind */
    uint64_t origin; /* frame */
};

/* One run of a whole graph, recorded in place of its nodes. */
struct wt_graph {
    struct wt_work work;
    uint64_t origin; /* frame */
};

enum wt_category {
    WT_CATEGORY_OTHER, /* also every runtime call: the driver call inside it has the category */
    WT_CATEGORY_LAUNCH,
    WT_CATEGORY_GRAPH_LAUNCH,
    WT_CATEGORY_COPY,
    WT_CATEGORY_MEMSET,
    WT_CATEGORY_SYNC,        /* the thread waits for the GPU */
    WT_CATEGORY_STREAM_WAIT, /* a stream waits for an event; the thread does not */
    WT_CATEGORY_ALLOCATE,
    WT_CATEGORY_FREE,
};

struct wt_call {
    uint64_t start_ns;
    uint64_t duration_ns; /* absent if the call never returned */
    uint64_t function;    /* string */
    uint64_t category;    /* enum wt_category */
    uint64_t thread, correlation;
    uint64_t scope;
    uint64_t result;     /* the API's own code, 0 for success; absent if the call never returned */
    uint64_t captured;   /* 1 if it added a node to a graph and ran nothing */
    uint64_t stream;     /* of a stream synchronization or wait, or on which it records an event */
    uint64_t stack;      /* frame */
    uint64_t origin;     /* frame */
    uint64_t cuda_event; /* the handle of one that it records or waits for, if all calls are recorded; else 0 */
};

struct wt_memory {
    uint64_t time_ns;
    uint64_t freed; /* 0 for an allocation, 1 for a free */
    uint64_t bytes, address;
    uint64_t memory; /* enum wt_memory_kind */
    uint64_t device, stream, correlation;
    uint64_t scope;
    uint64_t variable; /* 1 for a module's static variable, which the program did not ask for */
    uint64_t origin;   /* frame */
};

enum wt_range_style { WT_RANGE_PUSH_POP, WT_RANGE_START_END, WT_RANGE_SPAN };

/* Also the row of WT_KIND_OPEN_RANGE: a range that was open when the segment began. */
struct wt_range {
    uint64_t start_ns;
    uint64_t duration_ns; /* absent if the range never closed */
    uint64_t scope;       /* the range's own node */
    uint64_t thread;      /* that opened it */
    uint64_t style;       /* enum wt_range_style */
    uint64_t tag;         /* string */
};

/* A mark of this domain ends one step of the program and begins the next. */
#define WT_STEP_DOMAIN "warptape.step"

struct wt_mark {
    uint64_t time_ns;
    uint64_t name, domain; /* strings */
    uint64_t scope, thread;
};

enum wt_unified_event {
    WT_UNIFIED_TO_DEVICE = 1,
    WT_UNIFIED_TO_HOST,
    WT_UNIFIED_BETWEEN_DEVICES,
    WT_UNIFIED_CPU_FAULT,
    WT_UNIFIED_GPU_FAULT,
};

/* A migration or fault of unified memory. */
struct wt_unified {
    uint64_t start_ns, duration_ns;
    uint64_t event; /* enum wt_unified_event */
    uint64_t bytes, address, device;
};

/* ---- Executable graphs ---- */

enum wt_graph_node_type {
    WT_GRAPH_NODE_KERNEL = 1,
    WT_GRAPH_NODE_COPY,
    WT_GRAPH_NODE_MEMSET,
    WT_GRAPH_NODE_HOST,
    WT_GRAPH_NODE_CHILD,
    WT_GRAPH_NODE_EMPTY,
    WT_GRAPH_NODE_EVENT_WAIT,
    WT_GRAPH_NODE_EVENT_RECORD,
    WT_GRAPH_NODE_SEMAPHORE_SIGNAL,
    WT_GRAPH_NODE_SEMAPHORE_WAIT,
    WT_GRAPH_NODE_ALLOCATE,
    WT_GRAPH_NODE_FREE,
    WT_GRAPH_NODE_MEMORY_OPERATIONS,
    WT_GRAPH_NODE_CONDITIONAL,
};

/* A node as it is from this time, until a later row for the same graph and node. Segments repeat these. */
struct wt_graph_node {
    uint64_t time_ns;
    uint64_t graph, graph_node; /* as in its work; the second is 0 if it is not known */
    uint64_t node;              /* counts from 1 in its graph, the nodes of child graphs included */
    uint64_t parent;            /* the child node that it lies in, or 0 */
    uint64_t original;          /* the id of the node that it was instantiated from */
    uint64_t scope;             /* that it was captured or added in */
    uint64_t type;              /* enum wt_graph_node_type */
    uint64_t enabled;
    /* Its work, which an update can change. */
    uint64_t name; /* string, mangled */
    uint64_t grid_x, grid_y, grid_z;
    uint64_t block_x, block_y, block_z;
    uint64_t dynamic_shared_bytes;
    uint64_t bytes; /* that it copies, sets or allocates */
};

static inline void wt_graph_node_forget_work(struct wt_graph_node *node) {
    node->name = 0;
    node->grid_x = node->grid_y = node->grid_z = node->block_x = node->block_y = node->block_z = WT_ABSENT;
    node->dynamic_shared_bytes = node->bytes = WT_ABSENT;
}

struct wt_graph_edge {
    uint64_t time_ns, graph;
    uint64_t from_node, to_node;
    uint64_t programmatic; /* 1 if the second may start before the first has ended */
};

/* ---- Telemetry ---- */

/* Two clocks read together, so that a step of the wall clock shows. */
struct wt_clock {
    uint64_t time_ns, monotonic_ns;
};

enum wt_throttle {
    WT_THROTTLE_POWER_CAP = 1,
    WT_THROTTLE_THERMAL = 2,
    WT_THROTTLE_HARDWARE = 4, /* power brake, or a slowdown of unstated cause */
    WT_THROTTLE_CLOCK_SETTING = 8,
    WT_THROTTLE_SYNC_BOOST = 16,
};

/* Describes the whole GPU, whoever uses it. */
struct wt_gpu_sample {
    uint64_t time_ns, device;
    uint64_t utilization_percent, memory_utilization_percent;
    uint64_t memory_used_bytes;
    uint64_t power_mw, power_limit_mw, temperature_c;
    uint64_t sm_clock_mhz, memory_clock_mhz;
    uint64_t throttle; /* bits of enum wt_throttle */
    /* Means since the last sample that has them. Sent and received are as the GPU sees it. */
    uint64_t sm_activity_percent, sm_occupancy_percent, tensor_activity_percent, dram_activity_percent;
    uint64_t pcie_tx_bytes_per_s, pcie_rx_bytes_per_s, nvlink_tx_bytes_per_s, nvlink_rx_bytes_per_s;
};

/* Ends the initializer of a sample that has none of those. */
#define WT_NO_GPU_ACTIVITY                                                                                             \
    .sm_activity_percent = WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT

struct wt_host_sample {
    uint64_t time_ns;
    uint64_t process_cpu_ns; /* since the process began */
    uint64_t process_rss_bytes;
    uint64_t host_busy_ns, host_total_ns; /* summed over the CPUs, since boot */
    uint64_t host_available_bytes;
};

#endif
