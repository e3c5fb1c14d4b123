#include <dlfcn.h>
#include <stdatomic.h>

#include "sources/nvidia/cupti_calls.h"
#include "sources/nvidia/guest.h"

static struct {
    CUpti_SubscriberHandle real; /* ours, which the guest is given too */
    bool activity_by_subscriber;
    atomic_bool subscribed;
    _Atomic(CUpti_CallbackFunc) callback;
    _Atomic(void *) userdata;
    atomic_bool enabled[WT_CALLBACK_DOMAINS][WT_CALLBACK_IDS];
} guest;

void wt_guest_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    const CUpti_CallbackFunc callback = atomic_load_explicit(&guest.callback, memory_order_acquire);
    if (callback && (unsigned)domain < WT_CALLBACK_DOMAINS && id < WT_CALLBACK_IDS && guest.enabled[domain][id])
        callback(guest.userdata, domain, id, data);
}

static bool is_valid(CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return guest.subscribed && subscriber == guest.real && domain != CUPTI_CB_DOMAIN_INVALID &&
           (unsigned)domain < WT_CALLBACK_DOMAINS && id < WT_CALLBACK_IDS;
}

static CUptiResult CUPTIAPI subscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback, void *userdata) {
    if (!subscriber) return CUPTI_ERROR_INVALID_PARAMETER;
    if (atomic_exchange(&guest.subscribed, true)) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    guest.userdata = userdata;
    guest.callback = callback;
    *subscriber = guest.real;
    return CUPTI_SUCCESS;
}

/* From CUPTI 13.2, such a subscriber goes on to calls that take its handle, which is ours, and that we do not serve.
 * Refused here, XLA uses the calls that we do. */
static CUptiResult CUPTIAPI subscribe_v2(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                                         void *userdata, void *parameters WT_UNUSED) {
    return guest.activity_by_subscriber ? CUPTI_ERROR_NOT_SUPPORTED : subscribe(subscriber, callback, userdata);
}

static CUptiResult CUPTIAPI enable_callback(uint32_t on, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain,
                                            CUpti_CallbackId id) {
    if (!is_valid(subscriber, domain, id)) return CUPTI_ERROR_INVALID_PARAMETER;
    /* Off is only ever a filter: see wt_calls_enable. */
    const CUptiResult result = on ? wt_cupti.enable_callback(on, subscriber, domain, id) : CUPTI_SUCCESS;
    guest.enabled[domain][id] = on && result == CUPTI_SUCCESS;
    return result;
}

static CUptiResult CUPTIAPI enable_domain(uint32_t on, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain) {
    if (!is_valid(subscriber, domain, 0)) return CUPTI_ERROR_INVALID_PARAMETER;
    const CUptiResult result = on ? wt_cupti.enable_domain(on, subscriber, domain) : CUPTI_SUCCESS;
    for (CUpti_CallbackId id = 1; result == CUPTI_SUCCESS && id < WT_CALLBACK_IDS; id++)
        guest.enabled[domain][id] = on != 0;
    return result;
}

static CUptiResult CUPTIAPI enable_all_domains(uint32_t on, CUpti_SubscriberHandle subscriber) {
    for (int domain = CUPTI_CB_DOMAIN_DRIVER_API + 1; domain < WT_CALLBACK_DOMAINS; domain++)
        enable_domain(on, subscriber, domain);
    return enable_domain(on, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
}

static CUptiResult CUPTIAPI get_callback_state(uint32_t *on, CUpti_SubscriberHandle subscriber,
                                               CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    if (!on || !is_valid(subscriber, domain, id)) return CUPTI_ERROR_INVALID_PARAMETER;
    *on = guest.enabled[domain][id];
    return CUPTI_SUCCESS;
}

static CUptiResult CUPTIAPI unsubscribe(CUpti_SubscriberHandle subscriber) {
    const CUptiResult result = enable_all_domains(0, subscriber);
    if (result != CUPTI_SUCCESS) return result;
    guest.callback = NULL;
    guest.subscribed = false;
    return CUPTI_SUCCESS;
}

void wt_guest_unsubscribe(void) { unsubscribe(guest.real); }

bool wt_guest_interpose_callbacks(CUpti_SubscriberHandle subscriber) {
    static const struct wt_hook hooks[] = {
        {"cuptiSubscribe", subscribe},
        {"cuptiSubscribe_v2", subscribe_v2},
        {"cuptiUnsubscribe", unsubscribe},
        {"cuptiEnableCallback", enable_callback},
        {"cuptiEnableDomain", enable_domain},
        {"cuptiEnableAllDomains", enable_all_domains},
        {"cuptiGetCallbackState", get_callback_state},
    };
    guest.real = subscriber;
    guest.activity_by_subscriber = dlsym(wt_cupti.library, "cuptiActivityEnable_v2");
    dlerror(); /* ours, not the program's */
    return wt_interpose(wt_cupti.library, hooks, WT_COUNT(hooks));
}
