#include "sources/nvidia/cupti_calls.h"

#include <errno.h>
#include <execinfo.h>
#include <fnmatch.h>
#include <stdatomic.h>
#include <string.h>

#include "recorder/emit.h"
#include "recorder/window.h"
#include "sources/nvidia/cupti_buffers.h"
#include "sources/nvidia/cupti_gate.h"
#include "sources/nvidia/cupti_kinds.h"
#include "sources/nvidia/cupti_stalls.h"
#include "sources/nvidia/engines/calls.h"
#include "sources/nvidia/engines/engines.h"
#include "sources/nvidia/functions.h"
#include "sources/nvidia/graph_forms.h"
#include "sources/nvidia/guest.h"
#include "sources/nvidia/listen/activity.h"
#include "sources/nvidia/listen/listeners.h"
#include "sources/nvidia/listen/subscribers.h"

_Static_assert(2 * WT_CALLBACK_IDS <= WT_FIRST_WRAPPED_FUNCTION, "driver and runtime calls all have a function number");

/* What a call needs beyond being recorded. */
enum treatment {
    PLAIN,
    NAMES_STREAM, /* its first parameter */
    NAMES_THREAD_STREAM,
    RECORDS_EVENT, /* its first parameter, on the second */
    RECORDS_THREAD_EVENT,
    AWAITS_EVENT,
    STARTS_PROFILER,
    STOPS_PROFILER,
    LAUNCHES_FIRST, /* the function is its first parameter */
    LAUNCHES_SECOND,
    INSTANTIATES,
};

/* By name, so that variants which a later CUDA adds are covered. The first match holds. */
static const struct rule {
    const char *pattern;
    enum wt_category category;
    enum treatment treatment;
} rules[] = {
    {"cuLaunchHostFunc*", WT_CATEGORY_OTHER, PLAIN},
    {"cuLaunchKernelEx*", WT_CATEGORY_LAUNCH, LAUNCHES_SECOND},
    {"cuLaunchKernel*", WT_CATEGORY_LAUNCH, LAUNCHES_FIRST},
    {"cuLaunchCooperativeKernelMultiDevice", WT_CATEGORY_LAUNCH, PLAIN},
    {"cuLaunchCooperativeKernel*", WT_CATEGORY_LAUNCH, LAUNCHES_FIRST},
    {"cuLaunch*", WT_CATEGORY_LAUNCH, PLAIN},
    {"cuGraphLaunch*", WT_CATEGORY_GRAPH_LAUNCH, PLAIN},
    {"cuMemcpy*", WT_CATEGORY_COPY, PLAIN},
    {"cuMemset*", WT_CATEGORY_MEMSET, PLAIN},
    {"cuStreamSynchronize", WT_CATEGORY_SYNC, NAMES_STREAM},
    {"cuStreamSynchronize_ptsz", WT_CATEGORY_SYNC, NAMES_THREAD_STREAM},
    {"cuStreamSynchronize*", WT_CATEGORY_SYNC, PLAIN},
    {"cuCtxSynchronize*", WT_CATEGORY_SYNC, PLAIN},
    {"cuEventSynchronize", WT_CATEGORY_SYNC, AWAITS_EVENT},
    {"cuEventSynchronize*", WT_CATEGORY_SYNC, PLAIN},
    {"cuEventRecord", WT_CATEGORY_OTHER, RECORDS_EVENT},
    {"cuEventRecordWithFlags", WT_CATEGORY_OTHER, RECORDS_EVENT},
    {"cuEventRecord_ptsz", WT_CATEGORY_OTHER, RECORDS_THREAD_EVENT},
    {"cuEventRecordWithFlags_ptsz", WT_CATEGORY_OTHER, RECORDS_THREAD_EVENT},
    {"cuStreamWaitEvent", WT_CATEGORY_STREAM_WAIT, NAMES_STREAM},
    {"cuStreamWaitEvent_ptsz", WT_CATEGORY_STREAM_WAIT, NAMES_THREAD_STREAM},
    {"cuMemAlloc*", WT_CATEGORY_ALLOCATE, PLAIN},
    {"cuMemHostAlloc*", WT_CATEGORY_ALLOCATE, PLAIN},
    {"cuMemHostRegister*", WT_CATEGORY_ALLOCATE, PLAIN},
    {"cu*Array*Create*", WT_CATEGORY_ALLOCATE, PLAIN},
    {"cuMemFree*", WT_CATEGORY_FREE, PLAIN},
    {"cuMemHostUnregister*", WT_CATEGORY_FREE, PLAIN},
    {"cu*ArrayDestroy*", WT_CATEGORY_FREE, PLAIN},
    /* CUPTI counts virtual memory as allocated from cuMemSetAccess to cuMemUnmap. */
    {"cuMemCreate", WT_CATEGORY_ALLOCATE, PLAIN},
    {"cuMemMap", WT_CATEGORY_ALLOCATE, PLAIN},
    {"cuMemSetAccess", WT_CATEGORY_ALLOCATE, PLAIN},
    {"cuMemUnmap", WT_CATEGORY_FREE, PLAIN},
    {"cuMemRelease", WT_CATEGORY_FREE, PLAIN},
    {"cuGraphInstantiate*", WT_CATEGORY_OTHER, INSTANTIATES},
    {"cuProfilerStart", WT_CATEGORY_OTHER, STARTS_PROFILER},
    {"cuProfilerStop", WT_CATEGORY_OTHER, STOPS_PROFILER},
};

static const struct {
    CUpti_CallbackIdResource id;
    enum wt_event_type event;
} resources[] = {
    {CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, 0},
    {CUPTI_CBID_RESOURCE_CONTEXT_CREATED, 0},
    {CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, 0},
    {CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, WT_EVENT_NODE_CREATED},
    {CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, WT_EVENT_NODE_CLONED},
    {CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING, WT_EVENT_NODE_DESTROYED},
};

struct function {
    const char *name; /* NULL for a number that CUPTI does not use */
    atomic_bool enabled;
    bool launches, causes_work, returns_status;
    uint8_t category, treatment, graph_concern, engine_concern;
};

/* Driver calls, then runtime calls. Described before any is enabled. */
static struct function functions[2 * WT_CALLBACK_IDS];
static CUpti_SubscriberHandle own_subscriber;
static struct wt_call_alarms alarms;
static _Atomic(void (*)(void)) driver_ready;
static _Atomic(void (*)(bool)) profiler_switched;
static atomic_bool records_all, records_stacks, has_engines;
static _Atomic uint64_t recording_after = WT_ABSENT; /* the latest correlation when recording began, if it is on */

static uint16_t number_of(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return (uint16_t)(domain == CUPTI_CB_DOMAIN_RUNTIME_API ? WT_CALLBACK_IDS + id : id);
}

static bool is_api(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return (domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RUNTIME_API) && id < WT_CALLBACK_IDS;
}

static uint64_t stream_of(const CUpti_CallbackData *call, enum treatment treatment) {
    const bool second = treatment == RECORDS_EVENT || treatment == RECORDS_THREAD_EVENT;
    if (!second && treatment != NAMES_STREAM && treatment != NAMES_THREAD_STREAM) return WT_ABSENT;
    const bool per_thread = treatment == NAMES_THREAD_STREAM || treatment == RECORDS_THREAD_EVENT;
    CUstream stream = ((const CUstream *)call->functionParams)[second];
    uint32_t id;
    return wt_cupti.get_stream_id(call->context, stream, per_thread, &id) == CUPTI_SUCCESS ? id : WT_ABSENT;
}

static uint64_t event_of(const CUpti_CallbackData *call, enum wt_category category, enum treatment treatment) {
    const CUevent *parameters = call->functionParams;
    if (category == WT_CATEGORY_STREAM_WAIT && treatment != PLAIN) return (uintptr_t)parameters[1];
    const bool first = treatment == RECORDS_EVENT || treatment == RECORDS_THREAD_EVENT || treatment == AWAITS_EVENT;
    return first ? (uintptr_t)parameters[0] : 0;
}

static bool is_recorded(const struct function *function, uint64_t correlation) {
    const uint64_t after = atomic_load_explicit(&recording_after, memory_order_relaxed);
    if (after == WT_ABSENT) return false;
    /* CUPTI numbers a call before it tells us. If a later one overtook it as the window opened, its work is outside. */
    if (function->causes_work) return correlation > after;
    return function->category || records_all;
}

static void on_call(uint16_t number, const CUpti_CallbackData *call) {
    const struct function *function = &functions[number];
    if (call->callbackSite == CUPTI_API_ENTER) {
        wt_guest_keep_buffer_open();
        if (function->causes_work) wt_gate_enter();
        if (WT_RARELY(function->graph_concern)) {
            if (function->treatment == INSTANTIATES) alarms.instantiating(call);
            wt_graph_forms_call(function->graph_concern, call);
        }
        if (function->category == WT_CATEGORY_SYNC || function->category == WT_CATEGORY_STREAM_WAIT)
            wt_activity_note_context(call);
        /* Work that waits at the gate has an earlier id, and must still fall inside the window that is opening. */
        const uint64_t correlation = function->causes_work || !wt_gate_is_closed()
                                         ? wt_correlation_note(call->correlationId)
                                         : wt_correlation_widen(call->correlationId);
        if (is_recorded(function, correlation))
            wt_emit_call_enter(number, correlation, function->launches && records_stacks);
        return;
    }
    if (function->causes_work) wt_gate_leave();
    uint32_t result = 0;
    if (function->returns_status && call->functionReturnValue)
        memcpy(&result, call->functionReturnValue, sizeof result);
    const enum treatment treatment = result == CUDA_SUCCESS ? function->treatment : PLAIN;
    const uint64_t stream = stream_of(call, treatment);
    const uint64_t event = records_all ? event_of(call, function->category, treatment) : 0;
    const bool ran = wt_emit_call_exit(number, result, stream, event) && result == CUDA_SUCCESS;
    if (function->category == WT_CATEGORY_SYNC && result == CUDA_SUCCESS)
        wt_stalls_note_sync(stream, wt_correlation_widen(call->correlationId));
    if (treatment == LAUNCHES_FIRST || treatment == LAUNCHES_SECOND)
        wt_functions_note(((const CUfunction *)call->functionParams)[treatment == LAUNCHES_SECOND], call);
    if ((treatment == STARTS_PROFILER || treatment == STOPS_PROFILER) && profiler_switched)
        profiler_switched(treatment == STARTS_PROFILER);
    if (ran && function->launches) wt_window_count_launch();
    if (WT_RARELY(function->graph_concern)) wt_graph_forms_call(function->graph_concern, call);
}

static void on_node(enum wt_event_type event, const CUpti_GraphData *graph) {
    uint64_t node, original = 0;
    if (wt_cupti.get_graph_node_id(graph->node, &node) != CUPTI_SUCCESS) return;
    if (event == WT_EVENT_NODE_CLONED) wt_cupti.get_graph_node_id(graph->originalNode, &original);
    if (original) wt_graph_forms_note_clone(node, original);
    wt_emit_node(event, node, original);
}

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource) {
    uint32_t device;
    if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED && driver_ready) driver_ready();
    if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED) wt_listeners_driver_ready();
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) wt_buffers_note_context();
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) wt_engines_context_begins();
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) wt_engines_context_ends(resource->context);
    wt_routing_resource(id, resource);
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED &&
        wt_cupti.get_device_id(resource->context, &device) == CUPTI_SUCCESS)
        wt_emit_device_used(device);
    for (size_t i = 0; i < WT_COUNT(resources); i++)
        if (resources[i].id == id && resources[i].event) on_node(resources[i].event, resource->resourceDescriptor);
}

static void on_fatal_error(const CUpti_StateData *state) {
    const char *message = state->notification.message;
    alarms.failed(message && *message ? message : wt_cupti_describe(state->notification.result));
}

static void dispatch(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    /* What subscribers do is not part of the call's time, and holds up no switch at the gate. */
    const bool subscribed = wt_subscribers_exist();
    const bool before =
        subscribed && is_api(domain, id) && ((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_ENTER;
    if (before) wt_dispatch_cupti(domain, id, data);
    if (is_api(domain, id) && functions[number_of(domain, id)].enabled)
        on_call(number_of(domain, id), data);
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        on_resource(id, data);
    if (subscribed && !before) wt_dispatch_cupti(domain, id, data);
    wt_guest_callback(domain, id, data);
}

WT_COLD static void dispatch_with_engines(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    if (wt_engines_own_thread()) return;
    const uint8_t concern = is_api(domain, id) ? functions[number_of(domain, id)].engine_concern : 0;
    const CUpti_CallbackData *call = data;
    if (concern && call->callbackSite == CUPTI_API_ENTER) wt_engine_calls_take(concern, call);
    dispatch(domain, id, data);
    if (concern && call->callbackSite == CUPTI_API_EXIT) wt_engine_calls_take(concern, call);
}

static void CUPTIAPI on_callback(void *unused WT_UNUSED, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *data) {
    const int saved_errno = errno;
    if (WT_RARELY(domain == CUPTI_CB_DOMAIN_STATE) && id == CUPTI_CBID_STATE_FATAL_ERROR) on_fatal_error(data);
    if (WT_RARELY(atomic_load_explicit(&has_engines, memory_order_relaxed)))
        dispatch_with_engines(domain, id, data);
    else
        dispatch(domain, id, data);
    errno = saved_errno;
}

CUptiResult wt_calls_subscribe(CUpti_SubscriberHandle *subscriber, struct wt_call_alarms raised) {
    alarms = raised;
    return wt_cupti.subscribe(subscriber, on_callback, NULL);
}

static CUpti_CallbackDomain domain_of(size_t number) {
    return number < WT_CALLBACK_IDS ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
}

bool wt_calls_returns_status(const char *name) {
    return strncmp(name, "cudaGetError", 12) != 0 && strncmp(name, "cudaCreateChannelDesc", 21) != 0;
}

static void describe(size_t number) {
    struct function *function = &functions[number];
    const char *name = NULL;
    if (wt_cupti.get_callback_name(domain_of(number), number % WT_CALLBACK_IDS, &name) != CUPTI_SUCCESS || !name)
        return;
    struct rule rule = {0};
    for (size_t i = 0; number < WT_CALLBACK_IDS && !rule.pattern && i < WT_COUNT(rules); i++)
        if (fnmatch(rules[i].pattern, name, 0) == 0) rule = rules[i];
    function->name = name;
    function->category = rule.category;
    function->treatment = rule.treatment;
    function->graph_concern = wt_graph_forms_concern(name);
    function->engine_concern = wt_engine_calls_concern(name);
    function->launches = rule.category == WT_CATEGORY_LAUNCH || rule.category == WT_CATEGORY_GRAPH_LAUNCH;
    function->causes_work =
        function->launches || rule.category == WT_CATEGORY_COPY || rule.category == WT_CATEGORY_MEMSET;
    function->returns_status = wt_calls_returns_status(name);
}

static void enable(size_t number) {
    if (!atomic_exchange(&functions[number].enabled, true))
        wt_cupti.enable_callback(1, own_subscriber, domain_of(number), number % WT_CALLBACK_IDS);
}

void wt_calls_enable(CUpti_SubscriberHandle subscriber) {
    own_subscriber = subscriber;
    for (size_t number = 1; number < WT_COUNT(functions); number++) {
        if (number != WT_CALLBACK_IDS) describe(number);
        const enum treatment treatment = functions[number].treatment;
        if (functions[number].category || treatment == STARTS_PROFILER || treatment == STOPS_PROFILER ||
            treatment == INSTANTIATES)
            enable(number);
    }
    for (size_t i = 0; i < WT_COUNT(resources); i++)
        wt_cupti.enable_callback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, resources[i].id);
    wt_cupti.enable_callback(1, subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR); /* since 12.2 */
}

static void announce(size_t number) {
    const char *name = functions[number].name;
    /* The runtime's names end in the version that introduced them, as in cudaMalloc_v3020. */
    const char *version = domain_of(number) == CUPTI_CB_DOMAIN_RUNTIME_API ? strrchr(name, '_') : NULL;
    const bool versioned = version && fnmatch("_v[0-9][0-9][0-9][0-9]*", version, 0) == 0;
    wt_emit_function((uint16_t)number, name, versioned ? (size_t)(version - name) : strlen(name),
                     functions[number].category);
}

void wt_calls_serve(const struct wt_options *options, struct wt_call_handlers handlers) {
    driver_ready = handlers.driver_ready;
    profiler_switched = handlers.profiler_switched;
    /* The first backtrace loads the unwinder, which must not happen inside a launch. */
    if (options->stacks) backtrace((void *[1]){0}, 1);
    for (size_t number = 1; number < WT_COUNT(functions); number++) {
        if (functions[number].graph_concern && !options->watching) enable(number);
        if (!functions[number].name || (!functions[number].category && !options->all_calls)) continue;
        announce(number);
        enable(number);
    }
    records_all = options->all_calls;
    records_stacks = options->stacks;
}

void wt_calls_serve_engines(void) {
    has_engines = true;
    for (size_t number = 1; number < WT_CALLBACK_IDS; number++)
        if (functions[number].engine_concern) enable(number);
}

void wt_calls_record(bool on) { recording_after = on ? wt_correlation_latest() : WT_ABSENT; }

void wt_calls_want(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    static atomic_bool wanted[WT_CALLBACK_DOMAINS][WT_CALLBACK_IDS];
    if (wanted[domain][id] || (is_api(domain, id) && !functions[number_of(domain, id)].name)) return;
    wt_cupti.enable_callback(1, own_subscriber, domain, id);
    wanted[domain][id] = true;
}
