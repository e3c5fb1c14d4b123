/* What the recorder tells the writer. Private to one release: the ring's magic number changes with it.
 *
 * One thread's events arrive in the order they happened, and a call's entry precedes the GPU work it caused. So the
 * writer can attribute work to scopes in one pass. Text follows an event's fixed part, ended by a NUL or
 * by the record.
 */
#ifndef WT_RING_EVENTS_H
#define WT_RING_EVENTS_H

#include "base/common.h"

enum wt_event_type {
    WT_EVENT_PARCEL = 1, /* finished rows: see parcel.h */
    WT_EVENT_FUNCTION,
    WT_EVENT_CALL_ENTER,
    WT_EVENT_CALL_EXIT,
    WT_EVENT_RANGE_PUSH,
    WT_EVENT_RANGE_POP,
    WT_EVENT_RANGE_START,
    WT_EVENT_RANGE_END,
    WT_EVENT_SPAN_BEGIN,
    WT_EVENT_SWITCH,
    WT_EVENT_BORROW,
    WT_EVENT_MARK,
    WT_EVENT_COUNTER,
    WT_EVENT_ORIGIN,
    WT_EVENT_NODE_CREATED,
    WT_EVENT_NODE_CLONED,
    WT_EVENT_NODE_DESTROYED,
    WT_EVENT_OPERATION,
    WT_EVENT_KERNEL_NAME,
    WT_EVENT_GRAPH_CONTENTS,
    WT_EVENT_COLLECTIVE,
    WT_EVENT_STACK,
    WT_EVENT_CONTEXTS_ENDED,
    WT_EVENT_GRAPH_CHANGE,
    WT_EVENT_TYPE_COUNT
};

enum { WT_MAX_RANGE_DEPTH = 128, WT_MAX_CALL_DEPTH = 4, WT_MAX_FRAMES = 64, WT_MAX_STACK_FRAMES = 128 };
enum { WT_MAX_NAME_BYTES = 4096, WT_MAX_ORIGINS = 1 << 18 };
/* CUPTI's functions are numbered below those that we wrap ourselves. */
enum { WT_FIRST_WRAPPED_FUNCTION = 4096, WT_MAX_FUNCTIONS = WT_FIRST_WRAPPED_FUNCTION + 1024 };

/* In the catalog: gives an API function a number. Its name follows. */
struct wt_function_event {
    uint16_t function;
    uint16_t category; /* enum wt_category */
};

/* `depth` is how many of the thread's pushed ranges are open and were sent. It lets a writer that started late keep
 * its place. */
struct wt_thread_state {
    uint32_t thread;
    uint16_t depth;
    uint16_t detail; /* what it is depends on the event */
};

/* `detail` is the function. Return addresses may follow, innermost first. */
struct wt_call_enter_event {
    struct wt_thread_state state;
    uint64_t start_ns, correlation, origin;
};

/* Repeats the entry, which an earlier writer may have taken. The handle of a CUDA event may follow. */
struct wt_call_exit_event {
    struct wt_call_enter_event enter;
    uint64_t end_ns, stream;
    uint32_t result, captured;
};

/* For what has a name, that, the domain and the tag follow. For pop, `detail` is the range's place among the pushed
 * ones, from the outermost: each domain has its own stack, so it need not be the last. `depth` is that before the
 * event. */
struct wt_range_event {
    struct wt_thread_state state;
    uint64_t time_ns;
    /* The id of a start/end range or a span; for a borrow, the lending thread; for a mark or a counter, the bits of its
     * number, or WT_ABSENT. */
    uint64_t range;
};

struct wt_node_event {
    struct wt_thread_state state;
    uint64_t node, original, origin;
};

/* With the rows that each comes with. */
enum wt_graph_change {
    WT_CHANGE_INSTANTIATED,  /* all nodes and edges */
    WT_CHANGE_UPDATED,       /* those of the graph that it is updated from */
    WT_CHANGE_NODE_SET,      /* the node's work, or for a child node the new graph */
    WT_CHANGE_NODE_SWITCHED, /* a node that only says whether it is enabled */
    WT_CHANGE_DESTROYED,
};

/* A parcel's items follow. A large graph comes in several parts, counted from 0. */
struct wt_graph_change_event {
    uint64_t time_ns, exec;
    uint64_t id; /* of a new executable graph, or of the original of the node that changes */
    uint32_t part;
    uint16_t change, last;
};

/* Defines one link, after those outside it. Its name and its place follow. */
struct wt_origin_event {
    uint32_t origin, outer;
    uint32_t role, line;
};

/* Virtual memory is allocated, and freed, in two steps. */
enum wt_memory_step { WT_STEP_WHOLE, WT_STEP_PHYSICAL, WT_STEP_MAPPING };

/* A wrapped call that has returned: see struct wt_operation. `detail` is the function, whose category says which part
 * of the union holds. The name of its error may follow. */
struct wt_operation_event {
    struct wt_thread_state state;
    uint64_t start_ns, end_ns; /* the end is absent if it was not timed */
    uint64_t stream, sequence;
    uint32_t graph; /* that it launched or was captured into */
    uint16_t result;
    uint8_t failure;
    bool captured : 1, checkpoint : 1;
    union {
        struct {
            uint64_t name; /* 0 if unknown */
            uint32_t grid[3], shared_bytes;
            uint16_t block[3];
            uint16_t cluster; /* five bits each for x, y and z, from the lowest */
        } launch;
        struct {
            uint64_t contents, kernels;
        } replay;
        struct {
            uint64_t bytes, address;
            uint64_t handle; /* of physical memory that is created, mapped or released; else 0 */
            uint8_t direction, kind, step;
            uint8_t context; /* that an allocation goes with: the number of its bit, plus 1; else 0 */
        } memory;
        struct {
            uint64_t stream, sequence;
        } awaited;
    };
};

struct wt_contexts_ended_event {
    uint64_t contexts; /* a bit for each */
};

/* These two are sent with wt_ring_define. Both numbers are hashes, and never 0. */

/* The text follows. */
struct wt_kernel_name_event {
    uint64_t name;
};

struct wt_kernel_count {
    uint64_t name, count;
};

/* Its kernels' counts follow. */
struct wt_graph_contents_event {
    uint64_t contents, conditional;
};

/* `detail` is the function. See struct wt_collective. */
struct wt_collective_event {
    struct wt_thread_state state;
    uint64_t time_ns, communicator, rank, ranks, sequence, bytes, root, peer, stream, captured;
};

/* The return addresses follow, and then for each Python frame its line, file and function as text; both innermost
 * first. */
struct wt_stack_event {
    uint64_t time_ns; /* of the incident */
    uint32_t thread, address_count;
    char name[16];
};

#endif
