/* Calls the subscribers, on the program's threads. */
#include <string.h>

#include "base/caller.h"
#include "recorder/self.h"
#include "sources/nvidia/cupti_kinds.h"
#include "sources/nvidia/listen/subscribers.h"

/* A driver call inside a runtime call makes two. */
enum { MAX_DEPTH = 4 };

/* A call whose entry somebody has had. */
struct frame {
    uint32_t domain, id;
    uint16_t entered;
    uint64_t births;
    uint64_t scratch[WT_SUBSCRIBERS];
};

static _Thread_local struct {
    struct wt_subscriber *current;
    enum wt_callback_domain domain;
    size_t depth;
    struct frame frames[MAX_DEPTH];
} thread;

struct wt_subscriber *wt_dispatch_current(void) {
    return thread.current;
}

bool wt_dispatch_is_inside_cuda(void) { return thread.current && thread.domain != WT_CALLBACK_NVTX; }

static unsigned wanting(enum wt_callback_domain domain, uint32_t id) {
    return wt_subscribers.selected[domain][id] & wt_subscribers.enabled;
}

/* Returns those that were called. A slot may have changed hands since `births`. */
static uint16_t call_each(unsigned slots, uint64_t births, struct wt_callback *call, uint64_t *scratch) {
    WT_SPARE_CALLER;
    uint16_t called = 0;
    thread.domain = call->domain;
    for (; slots; slots &= slots - 1) {
        const int slot = __builtin_ctz(slots);
        struct wt_subscriber *subscriber = &wt_subscribers.slots[slot];
        subscriber->running++;
        if (!subscriber->silenced && wanting(call->domain, call->id) >> slot & 1 && subscriber->birth <= births) {
            call->scratch = scratch ? &scratch[slot] : NULL;
            thread.current = subscriber;
            subscriber->callback(subscriber->user, call);
            thread.current = NULL;
            called |= 1U << slot;
        }
        subscriber->running--;
    }
    return called;
}

static void enter(struct wt_callback *call, unsigned slots) {
    /* An exit that never came must not block the thread's calls for ever. */
    if (thread.depth == MAX_DEPTH) thread.depth = 0;
    struct frame *frame = &thread.frames[thread.depth++];
    *frame = (struct frame){.domain = call->domain, .id = call->id, .births = wt_subscribers.births};
    frame->entered = call_each(slots, frame->births, call, frame->scratch);
}

/* NULL if nobody has had this call's entry. */
static struct frame *pop(enum wt_callback_domain domain, uint32_t id) {
    for (size_t depth = thread.depth; depth-- > 0;)
        if (thread.frames[depth].domain == domain && thread.frames[depth].id == id)
            return &thread.frames[thread.depth = depth];
    return NULL;
}

typedef void describer(struct wt_callback *call, const void *data);

static void dispatch(enum wt_callback_domain domain, uint32_t id, enum wt_callback_site site, describer *describe,
                     const void *data) {
    if (thread.current || wt_self()->muted) return;
    struct frame *frame = site == WT_CALLBACK_EXIT ? pop(domain, id) : NULL;
    const unsigned slots = wanting(domain, id) & (site != WT_CALLBACK_EXIT ? ~0U : frame ? frame->entered : 0);
    if (!slots) return;
    struct wt_callback call = {.size = sizeof call,
                               .domain = domain,
                               .id = id,
                               .site = site,
                               .function = wt_names_get(domain, id),
                               .correlation = WT_ABSENT,
                               .context_id = WT_ABSENT,
                               .result = WT_ABSENT};
    describe(&call, data);
    if (site == WT_CALLBACK_ENTRY)
        enter(&call, slots);
    else
        call_each(slots, frame ? frame->births : UINT64_MAX, &call, frame ? frame->scratch : NULL);
}

static void describe_call(struct wt_callback *call, const void *data) {
    const CUpti_CallbackData *api = data;
    if (api->functionName) call->function = api->functionName;
    if (!call->function) call->function = "";
    call->correlation = wt_correlation_widen(api->correlationId);
    call->context = api->context;
    if (api->context) call->context_id = api->contextUid;
    call->parameters = api->functionParams;
    /* CUPTI leaves the field unset in other calls. */
    if (strstr(call->function, "LaunchKernel") || strstr(call->function, "LaunchCooperativeKernel"))
        call->name = api->symbolName;
    if (call->site == WT_CALLBACK_ENTRY) return;
    call->return_value = api->functionReturnValue;
    uint32_t result;
    if (!api->functionReturnValue || !wt_calls_returns_status(call->function)) return;
    memcpy(&result, api->functionReturnValue, sizeof result);
    call->result = result;
}

static void describe_context(struct wt_callback *call, CUcontext context) {
    uint32_t id;
    call->context = context;
    if (context && wt_cupti.get_context_id(context, &id) == CUPTI_SUCCESS) call->context_id = id;
}

static void describe_resource(struct wt_callback *call, const void *data) {
    const CUpti_ResourceData *resource = data;
    const bool of_stream =
        call->id == CUPTI_CBID_RESOURCE_STREAM_CREATED || call->id == CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING;
    if (!resource || call->id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED) return;
    if (call->id <= CUPTI_CBID_RESOURCE_MODULE_PROFILED)
        describe_context(call, resource->context);
    else /* A graph may outlive the context that CUPTI names. */
        call->context = resource->context;
    if (of_stream) call->stream = resource->resourceHandle.stream;
    if (call->id >= CUPTI_CBID_RESOURCE_MODULE_LOADED) call->parameters = resource->resourceDescriptor;
}

static void describe_sync(struct wt_callback *call, const void *data) {
    const CUpti_SynchronizeData *sync = data;
    describe_context(call, sync->context);
    if (call->id == CUPTI_CBID_SYNCHRONIZE_STREAM_SYNCHRONIZED) call->stream = sync->stream;
    call->parameters = sync;
}

void wt_dispatch_cupti(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    if (id >= WT_CALLBACK_IDS) return;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
        const bool entry = ((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_ENTER;
        dispatch((enum wt_callback_domain)domain, id, entry ? WT_CALLBACK_ENTRY : WT_CALLBACK_EXIT, describe_call,
                 data);
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        dispatch(WT_CALLBACK_RESOURCE, id, WT_CALLBACK_EVENT, describe_resource, data);
    } else if (domain == CUPTI_CB_DOMAIN_SYNCHRONIZE) {
        dispatch(WT_CALLBACK_SYNC, id, WT_CALLBACK_EVENT, describe_sync, data);
    }
}

struct nvtx_site {
    const struct wt_nvtx_call *nvtx;
    const void *returned;
};

static void describe_nvtx(struct wt_callback *call, const void *data) {
    const struct nvtx_site *site = data;
    call->parameters = site->nvtx->parameters;
    call->name = site->nvtx->name;
    call->nvtx_domain = site->nvtx->domain;
    call->return_value = site->returned;
}

void wt_dispatch_nvtx(const struct wt_nvtx_call *nvtx, enum wt_callback_site site, const void *returned) {
    dispatch(WT_CALLBACK_NVTX, nvtx->id, site, describe_nvtx, &(struct nvtx_site){nvtx, returned});
}
