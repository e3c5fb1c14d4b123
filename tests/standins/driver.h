/* Inside the stand-in driver. Its GPU is a timetable: work gets its start and end when it is submitted, and has
 * finished once the wall clock passes that end. */
#ifndef STANDIN_DRIVER_H
#define STANDIN_DRIVER_H

#include "tool.h"

#include <pthread.h>

#define NEVER_NS (UINT64_MAX / 2)

/* Brackets an API function with its callbacks: `ENTER(cuMemFree_v2, pointer); ...; return LEAVE(CUDA_SUCCESS);` */
#define ENTER(function, ...)                                                                                           \
    function##_params params = {__VA_ARGS__};                                                                          \
    ENTER_WITH(function, &params)
#define ENTER_WITH(function, arguments)                                                                                \
    struct call call;                                                                                                  \
    call_enter(&call, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##function, #function, arguments)
#define LEAVE(result) call_leave(&call, result)

struct call {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    CUpti_CallbackData data;
    uint64_t start_ns, tool_data;
    CUresult result;
    bool outermost;
};

#pragma GCC visibility push(hidden)

/* Guards contexts, streams and allocations. Never held across a call to the tool. */
extern pthread_mutex_t driver_lock;
extern _Thread_local CUcontext current_context;

void call_enter(struct call *call, CUpti_CallbackDomain domain, CUpti_CallbackId id, const char *name,
                const void *params);
CUresult call_leave(struct call *call, CUresult result);
/* Of the call that this thread is in. */
uint32_t call_correlation(void);

void tool_resource(CUpti_CallbackId id, void *descriptor);
void tool_activity(const standin_record *record, uint64_t ready_ns);
bool tool_wants(CUpti_ActivityKind kind);

CUstream stream_resolve(CUstream stream);
/* Books the stream for that long, and returns when the work starts. */
uint64_t stream_book(CUstream stream, uint64_t duration_ns);
void stream_wait(CUstream stream);
/* Runs the work, or adds it to the graph that the stream is capturing. */
void work_submit(CUstream stream, const standin_record *work, uint64_t duration_ns);
void work_run(CUstream stream, standin_record work, uint64_t duration_ns, uint64_t node_id);

void graph_add_node(CUgraph graph, const standin_record *work, uint64_t duration_ns);
/* A kernel touches managed memory, which faults and migrates. */
void memory_touch(CUdeviceptr address);

#pragma GCC visibility pop

/* Stands in for the CUDA runtime: cudaLaunchKernel, around whatever driver calls `body` makes. */
void standin_runtime_launch(void (*body)(void *), void *argument);

#endif
