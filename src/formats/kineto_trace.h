/* One Kineto trace on its way to a stream.
 *
 * The file lists events in any order, and may state its clock last. So kineto_parse and kineto_events only sort them;
 * kineto_replay goes through the host's in time order, to learn what each call was made in; and kineto_join goes
 * through calls and GPU work in the order of their correlation, and hands the one's scope and origin to the other.
 */
#ifndef WT_FORMATS_KINETO_TRACE_H
#define WT_FORMATS_KINETO_TRACE_H

#include "base/map.h"
#include "formats/import_sort.h"
#include "formats/import_stream.h"
#include "json/tokens.h"

/* Of events that coincide, the earlier type encloses the later. */
enum wt_kineto_type {
    WT_KINETO_STEP,
    WT_KINETO_RANGE,
    WT_KINETO_MODULE,
    WT_KINETO_FUNCTION,
    WT_KINETO_BACKWARD,
    WT_KINETO_OPERATOR,
    WT_KINETO_RUNTIME_CALL,
    WT_KINETO_DRIVER_CALL,
    WT_KINETO_MEMORY,
    WT_KINETO_MARK,
};

/* Numbers that the file does not give are absent. Times are without `base_ns` until a row is stored. */
struct wt_kineto_host_event {
    uint64_t start_ns, duration_ns, thread;
    uint64_t position; /* in the file */
    uint32_t type;     /* enum wt_kineto_type */
    uint32_t name;     /* string */
    union {
        struct {
            uint64_t sequence; /* shared by an operator and its backward node */
            uint64_t stack;    /* frame */
        } operation;
        struct {
            uint64_t place, line; /* as in a link of an origin */
        } function;
        struct {
            uint64_t correlation, bytes, shape;
            bool captured; /* by the event's own word */
        } call;
        struct {
            uint64_t freed, bytes, address, allocated_bytes, reserved_bytes;
            uint64_t device; /* absent for the host's memory */
        } memory;
    };
};

/* Within one correlation: what the GPU says of a wait, then calls, then work. */
enum wt_kineto_turn { WT_KINETO_WAIT, WT_KINETO_CALL, WT_KINETO_WORK };

struct wt_kineto_correlated {
    uint64_t correlation, position;
    uint32_t turn; /* enum wt_kineto_turn */
    uint32_t kind; /* enum wt_kind */
    union {
        struct wt_work work;
        struct wt_kernel kernel;
        struct wt_copy copy;
        struct wt_memset memset;
        struct wt_graph graph;
        struct {
            struct wt_call call;
            uint64_t bytes, shape; /* AMD's traces have these here, and not with the work */
        };
    };
};

/* The members of an event and of its "args" that say something. */
struct wt_kineto_event {
    struct wt_bytes name, category, call_stack, label, scope; /* each ends in NUL */
    char phase;
    struct wt_kineto_numbers {
        uint64_t start_ns, duration_ns, pid, tid;
        uint64_t correlation, device, context, stream, graph, graph_node, from_device, to_device;
        uint64_t grid[3], block[3], registers, shared_bytes, bytes;
        uint64_t sequence, forward_thread, captured;
        uint64_t device_type, device_id, address, allocated_bytes, reserved_bytes;
        uint64_t change, decrease; /* of memory: its size, and 1 if it is negative */
    } is;
};

struct wt_kineto_trace {
    struct wt_import_stream stream;
    struct wt_sort by_time, by_correlation;
    uint64_t base_ns, first_ns, last_ns;
    uint64_t pid, rank, world_size, host;       /* the last is a string */
    uint64_t step_end_ns, step_thread;          /* of the latest step */
    bool several_pids, has_schema, has_session; /* the last shows a line of gpufl's */
    uint64_t events, untimed;                   /* that were used, and that could not be */
    uint64_t untimed_work;                      /* the GPU's part of those */
    uint64_t lost, complete, work_alone;        /* as an export of warptape's states them; the last two are flags */
    uint64_t kinds;                             /* WT_KIND_BIT of those stored */
    struct wt_map process_names, thread_names, threads;
    struct wt_intern call_stacks;
    WT_ARRAY(uint64_t) call_stack_frames;
    struct wt_error *error;
};

/* Reads until the tokens stop. */
void wt_kineto_parse(struct wt_kineto_trace *trace, struct wt_json_tokens *tokens);
void wt_kineto_take(struct wt_kineto_trace *trace, struct wt_kineto_event *event);
void wt_kineto_replay(struct wt_kineto_trace *trace);
void wt_kineto_join(struct wt_kineto_trace *trace);

/* Adds a row whose first field is a time, to which it adds `base_ns`. */
void wt_kineto_store(struct wt_kineto_trace *trace, enum wt_kind kind, void *row);
void wt_kineto_mark_step(struct wt_kineto_trace *trace, uint64_t time_ns);
/* Sets the trace's error unless `allocated`, which it returns. */
bool wt_kineto_check(struct wt_kineto_trace *trace, bool allocated);

#endif
