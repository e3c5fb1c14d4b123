/* The private line between the stand-in driver and the stand-in CUPTI. */
#ifndef STANDIN_TOOL_H
#define STANDIN_TOOL_H

#include "standin.h"

#include <cupti.h>

struct CUstream_st {
    CUcontext context;
    uint32_t id;
    uint64_t idle_ns; /* when all its work so far has ended */
    CUgraph capture;
    CUstream next;
};

struct CUctx_st {
    uint32_t id, device;
    struct CUstream_st streams; /* the default stream, and from it the others */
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
    CUpti_ActivityAPI api;
} standin_record;

struct CUgraphNode_st {
    uint64_t id, duration_ns;
    standin_record record;
    CUgraphNode next;
};

struct standin_tool {
    void (*callback)(CUpti_CallbackDomain domain, CUpti_CallbackId id, void *data);
    /* `ready_ns` is when the GPU finishes the work, and 0 for a record that is complete already. */
    void (*activity)(const standin_record *record, uint64_t ready_ns);
    bool (*enabled)(CUpti_ActivityKind kind);
};

void standin_attach(const struct standin_tool *tool);
bool standin_has_instantiated_graph(void);
/* Aborts in the forked child of a process that had initialized CUDA. */
void standin_refuse_forked_child(void);

#endif
