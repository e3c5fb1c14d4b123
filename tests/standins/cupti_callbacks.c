/* CUPTI's one subscriber, and its queries. */
#include "profiler.h"

#include <stdatomic.h>

struct CUpti_Subscriber_st {
    atomic_bool taken;
    _Atomic(CUpti_CallbackFunc) function;
    void *_Atomic data;
    atomic_bool enabled[CUPTI_CB_DOMAIN_SIZE][CALLBACK_IDS];
};

_Thread_local int callback_depth;

static struct CUpti_Subscriber_st client;

static const char *const driver_names[CALLBACK_IDS] = {
#include <driver_names.inc>
};
static const char *const runtime_names[CALLBACK_IDS] = {
#include <runtime_names.inc>
};

static void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, void *data) {
    CUpti_CallbackFunc function = client.function;
    if (!function || !client.enabled[domain][id]) return;
    callback_depth++;
    function(client.data, domain, id, data);
    callback_depth--;
}

void profiler_fail(void) {
    CUpti_StateData state = {.notification = {CUPTI_ERROR_UNKNOWN, "planted failure"}};
    call_back(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &state);
    client.function = NULL;
}

void profiler_attach(void) {
    static const struct standin_tool tool = {call_back, activity_report, activity_enabled, engines_note_cubin};
    standin_refuse_forked_child();
    standin_attach(&tool);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback, void *userdata) {
    standin_misbehave("cuptiSubscribe");
    CUptiResult refusal = (CUptiResult)standin_setting("STANDIN_SUBSCRIBE_ERROR", CUPTI_SUCCESS);
    if (refusal) return refusal;
    if (atomic_exchange(&client.taken, true)) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    client.data = userdata;
    client.function = callback;
    *subscriber = &client;
    profiler_attach();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback, void *userdata,
                              CUpti_SubscriberParams *pParams) {
    (void)pParams;
    return cuptiSubscribe(subscriber, callback, userdata);
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) {
    if (subscriber != &client) return CUPTI_ERROR_INVALID_PARAMETER;
    for (int domain = 1; domain < CUPTI_CB_DOMAIN_SIZE; domain++) cuptiEnableDomain(0, subscriber, domain);
    client.function = NULL;
    client.taken = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain,
                                CUpti_CallbackId cbid) {
    if (subscriber != &client || !domain || domain >= CUPTI_CB_DOMAIN_SIZE || cbid >= CALLBACK_IDS)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (atomic_exchange(&client.enabled[domain][cbid], enable) && !enable &&
        standin_setting("STANDIN_KEEP_CALLBACKS", 0))
        standin_fatal("a callback was disabled");
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain) {
    CUptiResult result = CUPTI_SUCCESS;
    for (uint32_t id = 1; id < CALLBACK_IDS && !result; id++)
        result = cuptiEnableCallback(enable, subscriber, domain, id);
    return result;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name) {
    bool driver = domain == CUPTI_CB_DOMAIN_DRIVER_API;
    if (cbid >= CALLBACK_IDS || (!driver && domain != CUPTI_CB_DOMAIN_RUNTIME_API))
        return CUPTI_ERROR_INVALID_PARAMETER;
    *name = (driver ? driver_names : runtime_names)[cbid];
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiFinalize(void) { standin_fatal("cuptiFinalize was reached in a live process"); }

/* Only its presence matters, as a mark of CUPTI 13.2. */
CUptiResult cuptiActivityGetStructSize(CUpti_ActivityKind kind, uint32_t version, size_t *size);
CUptiResult cuptiActivityGetStructSize(CUpti_ActivityKind kind, uint32_t version, size_t *size) {
    (void)kind, (void)version, (void)size;
    return CUPTI_ERROR_NOT_SUPPORTED;
}

CUptiResult cuptiGetVersion(uint32_t *version) {
    standin_misbehave("cuptiGetVersion");
    *version = (uint32_t)standin_setting("STANDIN_CUPTI_VERSION", CUPTI_API_VERSION);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str) {
    switch (result) {
    case CUPTI_SUCCESS: *str = "CUPTI_SUCCESS"; break;
    case CUPTI_ERROR_INVALID_PARAMETER: *str = "CUPTI_ERROR_INVALID_PARAMETER"; break;
    case CUPTI_ERROR_NOT_INITIALIZED: *str = "CUPTI_ERROR_NOT_INITIALIZED"; break;
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES: *str = "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"; break;
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED: *str = "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED"; break;
    default: *str = "CUPTI_ERROR_UNKNOWN"; break;
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t *nodeId) {
    if (!node) return CUPTI_ERROR_INVALID_PARAMETER;
    *nodeId = node->id;
    return CUPTI_SUCCESS;
}

/* An executable graph begins with its id. */
CUptiResult cuptiGetGraphExecId(CUgraphExec graphExec, uint32_t *pId) {
    if (!graphExec) return CUPTI_ERROR_INVALID_PARAMETER;
    memcpy(pId, graphExec, sizeof *pId);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t perThreadStream, uint32_t *streamId) {
    bool is_default = !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
    if (is_default && !context) return CUPTI_ERROR_INVALID_PARAMETER;
    if (!is_default && context && stream->context != context) return CUPTI_ERROR_INVALID_STREAM;
    *streamId = standin_stream(context, stream, perThreadStream)->id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *deviceId) {
    if (!context) return CUPTI_ERROR_INVALID_CONTEXT;
    *deviceId = context->device;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t *contextId) {
    if (!context) return CUPTI_ERROR_INVALID_CONTEXT;
    *contextId = context->id;
    return CUPTI_SUCCESS;
}
