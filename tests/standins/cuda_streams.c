/* Streams and events. As in NVIDIA's driver, the handle of a destroyed stream is given out again, with a new id. */
#include "driver.h"

enum { INTERNAL_STREAMS = 5, NAP_NS = 200000 };

struct CUevent_st {
    CUcontext context;
    uint64_t reached_ns;
    uint32_t capture_id; /* 0 if it was last recorded outside a capture */
    struct after captured;
    uint32_t id;
    CUevent next;
};

static CUstream streams;
static CUevent events;
static uint32_t last_stream_id = 6;

void streams_start(CUcontext context) {
    context->legacy = (struct CUstream_st){.context = context, .id = ++last_stream_id};
    last_stream_id += INTERNAL_STREAMS;
}

void streams_destroy(CUcontext context) {
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->context == context) stream->destroyed = true;
}

void streams_end_capture(CUgraph graph) {
    pthread_mutex_lock(&driver_lock);
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->capture == graph) stream->captured.count = 0, stream->capture = NULL;
    pthread_mutex_unlock(&driver_lock);
}

/* Needs driver_lock. */
static CUstream stream_create(CUcontext context, uint64_t owner) {
    CUstream *link = &streams;
    while (*link && !(*link)->destroyed) link = &(*link)->next;
    if (!*link) *link = standin_new(sizeof **link);
    **link = (struct CUstream_st){.context = context, .id = ++last_stream_id, .owner = owner, .next = (*link)->next};
    return *link;
}

static CUstream own_stream(CUcontext context) {
    static uint64_t last_owner;
    static _Thread_local uint64_t owner;
    pthread_mutex_lock(&driver_lock);
    if (!owner) owner = ++last_owner;
    CUstream stream = streams;
    while (stream && (stream->owner != owner || stream->context != context || stream->destroyed)) stream = stream->next;
    if (!stream) stream = stream_create(context, owner);
    pthread_mutex_unlock(&driver_lock);
    return stream;
}

static bool is_default(CUstream handle) {
    return !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

CUstream standin_stream(CUcontext context, CUstream handle, bool per_thread) {
    if (handle == CU_STREAM_PER_THREAD || (!handle && per_thread)) return own_stream(context);
    if (is_default(handle)) return &context->legacy;
    if (handle->destroyed) standin_fatal("a destroyed stream was used");
    return handle;
}

CUstream stream_resolve(CUstream handle) { return standin_stream(current_context, handle, call_is_per_thread()); }

CUresult stream_health(CUstream handle) {
    return context_health(is_default(handle) ? current_context : stream_resolve(handle)->context);
}

uint64_t stream_book(CUstream stream, uint64_t duration_ns) {
    pthread_mutex_lock(&driver_lock);
    uint64_t start_ns = standin_now_ns();
    if (start_ns < stream->idle_ns) start_ns = stream->idle_ns;
    stream->idle_ns = duration_ns == NEVER_NS ? NEVER_NS : start_ns + duration_ns;
    if (stream->context->idle_ns < stream->idle_ns) stream->context->idle_ns = stream->idle_ns;
    pthread_mutex_unlock(&driver_lock);
    return start_ns;
}

CUresult wait_until(CUcontext context, uint64_t time_ns) {
    while (standin_now_ns() < time_ns && !context_health(context))
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    writes_settle();
    return context_health(context);
}

CUresult stream_wait(CUstream stream) {
    if (stream->capture) standin_fatal("a capturing stream was synchronized");
    return wait_until(stream->context, stream_book(stream, 0));
}

static CUresult query(CUcontext context, const uint64_t *time_ns) {
    capture_check_query();
    pthread_mutex_lock(&driver_lock);
    bool reached = standin_now_ns() >= *time_ns;
    pthread_mutex_unlock(&driver_lock);
    return reached ? wait_until(context, 0) : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags) {
    ENTER(cuStreamCreate, phStream, Flags);
    pthread_mutex_lock(&driver_lock);
    *phStream = stream_create(current_context, 0);
    pthread_mutex_unlock(&driver_lock);
    tool_stream(CUPTI_CBID_RESOURCE_STREAM_CREATED, *phStream);
    return LEAVE(CUDA_SUCCESS);
}

/* Its work goes on. */
CUresult cuStreamDestroy(CUstream hStream) {
    ENTER_ANYWAY(cuStreamDestroy_v2, hStream);
    if (is_default(hStream)) return LEAVE(CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(stream_health(hStream));
    tool_stream(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, hStream);
    hStream->destroyed = true;
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuStreamGetId(CUstream hStream, unsigned long long *streamId) {
    ENTER_ANYWAY(cuStreamGetId, hStream, streamId);
    REQUIRE(stream_health(hStream));
    CUstream stream = stream_resolve(hStream);
    if (stream->capture) standin_fatal("cuStreamGetId invalidated a capture");
    *streamId = stream->id;
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx) {
    ENTER_ANYWAY(cuStreamGetCtx, hStream, pctx);
    REQUIRE(stream_health(hStream));
    *pctx = stream_resolve(hStream)->context;
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuStreamQuery(CUstream hStream) {
    ENTER_ANYWAY(cuStreamQuery, hStream);
    REQUIRE(stream_health(hStream));
    CUstream stream = stream_resolve(hStream);
    if (stream->capture) standin_fatal("a capturing stream was queried");
    if (stream == &stream->context->legacy && capture_in_progress())
        standin_fatal("the legacy stream was queried during a capture");
    return LEAVE(query(stream->context, &stream->idle_ns));
}

CUresult cuStreamSynchronize(CUstream hStream) {
    ENTER(cuStreamSynchronize, hStream);
    CUstream stream = stream_resolve(hStream);
    REQUIRE(stream_wait(stream));
    tool_synchronized(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE, stream->context, stream, 0);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuEventCreate(CUevent *phEvent, unsigned int Flags) {
    ENTER(cuEventCreate, phEvent, Flags);
    CUevent event = standin_new(sizeof *event);
    pthread_mutex_lock(&driver_lock);
    *event = (struct CUevent_st){.context = current_context, .id = events ? events->id + 1 : 1, .next = events};
    *phEvent = events = event;
    pthread_mutex_unlock(&driver_lock);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    ENTER(cuEventRecord, hEvent, hStream);
    CUstream stream = stream_resolve(hStream);
    CUgraph capture = stream->capture;
    hEvent->capture_id = capture ? graph_id(capture) : 0;
    if (capture) hEvent->captured = stream->captured;
    hEvent->reached_ns = capture ? 0 : stream_book(stream, 0);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent) {
    ENTER(cuCtxRecordEvent, hCtx, hEvent);
    if (capture_in_progress()) standin_fatal("a whole context was waited for during a capture");
    pthread_mutex_lock(&driver_lock);
    hEvent->reached_ns = hCtx->idle_ns;
    pthread_mutex_unlock(&driver_lock);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuEventQuery(CUevent hEvent) {
    ENTER(cuEventQuery, hEvent);
    return LEAVE(query(hEvent->context, &hEvent->reached_ns));
}

CUresult cuEventSynchronize(CUevent hEvent) {
    ENTER(cuEventSynchronize, hEvent);
    REQUIRE(wait_until(hEvent->context, hEvent->reached_ns));
    tool_synchronized(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE, hEvent->context, NULL, hEvent->id);
    return LEAVE(CUDA_SUCCESS);
}

/* A stream that waits for a captured event joins that capture. */
CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned int Flags) {
    ENTER(cuStreamWaitEvent, hStream, hEvent, Flags);
    CUstream stream = stream_resolve(hStream);
    CUgraph capture = capture_find(hEvent->capture_id);
    pthread_mutex_lock(&driver_lock);
    if (capture) stream->capture = capture;
    if (capture) after_add(&stream->captured, hEvent->captured.nodes, hEvent->captured.count);
    if (stream->idle_ns < hEvent->reached_ns) stream->idle_ns = hEvent->reached_ns;
    pthread_mutex_unlock(&driver_lock);
    if (!capture)
        tool_synchronized(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT, stream->context, stream, hEvent->id);
    return LEAVE(CUDA_SUCCESS);
}
