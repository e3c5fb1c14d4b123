/* Stream capture, and which calls it forbids. */
#include "driver.h"

enum { MAX_CAPTURES = 16 };

/* Guarded by driver_lock. */
static struct capture {
    CUgraph graph; /* NULL for a free slot */
    CUstreamCaptureMode mode;
    pthread_t thread;
} captures[MAX_CAPTURES];

static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

bool capture_in_progress(void) {
    bool any = false;
    pthread_mutex_lock(&driver_lock);
    for (size_t i = 0; i < MAX_CAPTURES; i++) any |= captures[i].graph != NULL;
    pthread_mutex_unlock(&driver_lock);
    return any;
}

static bool forbids_queries(const struct capture *capture) {
    if (!capture->graph || thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
    if (pthread_equal(capture->thread, pthread_self())) return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

void capture_check_query(void) {
    pthread_mutex_lock(&driver_lock);
    for (size_t i = 0; i < MAX_CAPTURES; i++)
        if (forbids_queries(&captures[i])) standin_fatal("a query outside the relaxed mode invalidated a capture");
    pthread_mutex_unlock(&driver_lock);
}

CUgraph capture_find(uint32_t id) {
    CUgraph found = NULL;
    pthread_mutex_lock(&driver_lock);
    for (size_t i = 0; i < MAX_CAPTURES; i++)
        if (captures[i].graph && graph_id(captures[i].graph) == id) found = captures[i].graph;
    pthread_mutex_unlock(&driver_lock);
    return found;
}

static void replace(CUgraph old, struct capture new) {
    size_t i = 0;
    pthread_mutex_lock(&driver_lock);
    while (i < MAX_CAPTURES && captures[i].graph != old) i++;
    if (i == MAX_CAPTURES) standin_fatal("too many captures");
    captures[i] = new;
    pthread_mutex_unlock(&driver_lock);
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
    ENTER(cuStreamBeginCapture_v2, hStream, mode);
    CUstream stream = stream_resolve(hStream);
    if (stream == &stream->context->legacy) return LEAVE(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    CUgraph graph = graph_create();
    replace(NULL, (struct capture){graph, mode, pthread_self()});
    stream->capture = graph;
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    ENTER(cuStreamEndCapture, hStream, phGraph);
    *phGraph = stream_resolve(hStream)->capture;
    if (!*phGraph) return LEAVE(CUDA_ERROR_ILLEGAL_STATE);
    streams_end_capture(*phGraph);
    replace(*phGraph, (struct capture){0});
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
    ENTER_ANYWAY(cuStreamIsCapturing, hStream, captureStatus);
    REQUIRE(stream_health(hStream));
    if (hStream == CU_STREAM_LEGACY && capture_in_progress()) return LEAVE(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    *captureStatus = stream_resolve(hStream)->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuStreamGetCaptureInfo_v2(CUstream hStream, CUstreamCaptureStatus *captureStatus, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies, size_t *numDependencies) {
    ENTER_ANYWAY(cuStreamGetCaptureInfo_v2, hStream, captureStatus, id, graph, dependencies, numDependencies);
    REQUIRE(stream_health(hStream));
    CUgraph capture = stream_resolve(hStream)->capture;
    *captureStatus = capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    if (capture && id) *id = graph_id(capture);
    if (capture && graph) *graph = capture;
    if (capture && numDependencies) *numDependencies = 0;
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    ENTER_ANYWAY(cuThreadExchangeStreamCaptureMode, mode);
    CUstreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return LEAVE(CUDA_SUCCESS);
}
