/* The private line between the stand-in driver and the stand-in CUPTI. */
#ifndef STANDIN_TOOL_H
#define STANDIN_TOOL_H

#include "standin.h"

#include <cupti.h>

/* The nodes that something comes after. */
struct after {
    CUgraphNode nodes[8];
    size_t count;
};

struct CUstream_st {
    CUcontext context;
    uint32_t id;
    uint64_t idle_ns; /* when all its work so far has ended */
    uint64_t owner;   /* the thread whose default stream it is, or 0 */
    _Atomic(CUgraph) capture;
    struct after captured; /* what the next node of its capture comes after */
    _Atomic bool destroyed;
    CUstream next;
};

struct CUctx_st {
    uint32_t id, device;
    _Atomic enum { CONTEXT_LIVE, CONTEXT_RESET, CONTEXT_DESTROYED } state;
    uint64_t idle_ns;
    _Atomic uint64_t fault_ns; /* when a kernel faults, or 0 */
    struct CUstream_st legacy;
    CUcontext next;
};

typedef union {
    CUpti_Activity any;
    CUpti_ActivityKernel10 kernel;
    CUpti_ActivityMemcpy6 copy;
    CUpti_ActivityMemcpyPtoP4 peer;
    CUpti_ActivityMemset4 memset;
    CUpti_ActivityGraphTrace2 graph;
    CUpti_ActivityMemory4 memory;
    CUpti_ActivityUnifiedMemoryCounter3 unified;
    CUpti_ActivitySynchronization2 sync;
    CUpti_ActivityAPI api;
} standin_record;

struct CUgraphNode_st {
    uint64_t id, original_id, duration_ns;
    standin_record record;
    CUfunction function; /* of a kernel */
    CUgraph child;
    bool disabled;
    struct after after;
    CUgraphNode next, clone; /* the latest */
};

struct standin_tool {
    void (*callback)(CUpti_CallbackDomain domain, CUpti_CallbackId id, void *data);
    /* `ready_ns` is when the GPU finishes the work, and 0 for a record that is complete already. */
    void (*activity)(const standin_record *record, uint64_t ready_ns);
    bool (*enabled)(CUpti_ActivityKind kind);
    void (*cubin)(const void *image, size_t size);
};

void standin_attach(const struct standin_tool *tool);
/* The stream that a handle means on this thread, which may be one of the default streams. */
CUstream standin_stream(CUcontext context, CUstream handle, bool per_thread);
bool standin_has_instantiated_graph(void);
/* Aborts in the forked child of a process that had initialized CUDA. */
void standin_refuse_forked_child(void);

#endif
