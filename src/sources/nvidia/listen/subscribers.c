#include "sources/nvidia/listen/subscribers.h"

#include <stdlib.h>

#include "base/caller.h"
#include "base/clock.h"
#include "base/sized.h"
#include "config/tools.h"
#include "recorder/home.h"
#include "sources/nvidia/listen/attachment.h"
#include "sources/nvidia/listen/refusals.h"
#include "sources/nvidia/tracer.h"

#define POLL_NS (50 * WT_US)
#define EXIT_PATIENCE_NS WT_SECOND

struct wt_subscribers wt_subscribers;

/* Sets of domains. */
enum { DRIVER = 1 << WT_CALLBACK_DRIVER, RUNTIME = 1 << WT_CALLBACK_RUNTIME, NVTX = 1 << WT_CALLBACK_NVTX };
enum { EVERY_DOMAIN = (2 << WT_LAST_DOMAIN) - 2 };

/* Callbacks in those domains: that of one id, or else those whose name matches a pattern, or else all. */
struct choice {
    unsigned domains;
    uint32_t id;
    const char *patterns[20];
};

static const struct choice presets[] = {
    [WT_PRESET_LAUNCHES] = {DRIVER | RUNTIME,
                            0,
                            {"cu*Launch", "cuLaunchGrid*", "cu*LaunchKernel*", "cu*LaunchCooperative*"}},
    [WT_PRESET_MEMORY] = {DRIVER | RUNTIME,
                          0,
                          {"cuMemcpy*", "cudaMemcpy*", "cuMemset*", "cudaMemset*", "cudaMalloc*", "cudaHostAlloc",
                           "cudaFree*", "cuMemAlloc*", "cuMemHostAlloc", "cuMemFree*", "cuMemCreate", "cuMemRelease",
                           "cuMemMap", "cuMemUnmap", "cu*ArrayCreate", "cuArray3DCreate", "cu*ArrayDestroy"}},
    [WT_PRESET_SYNC] = {DRIVER | RUNTIME, 0, {"cu*Synchronize", "cu*StreamWaitEvent"}},
    [WT_PRESET_RUNTIME] = {RUNTIME, 0, {NULL}},
    [WT_PRESET_DRIVER] = {DRIVER, 0, {NULL}},
};

static uint16_t bit_of(const struct wt_subscriber *subscriber) {
    return (uint16_t)(1U << (subscriber - wt_subscribers.slots));
}

static bool includes(const struct choice *choice, enum wt_callback_domain domain, uint32_t id) {
    if (!(choice->domains >> domain & 1)) return false;
    if (choice->id || !choice->patterns[0]) return !choice->id || choice->id == id;
    const char *name = wt_names_get(domain, id);
    for (size_t i = 0; name && i < WT_COUNT(choice->patterns) && choice->patterns[i]; i++)
        if (wt_names_match(choice->patterns[i], name)) return true;
    return false;
}

/* The domains in which those subscribers have selected something. */
static unsigned domains_of(uint16_t bits) {
    unsigned domains = 0;
    for (int domain = WT_CALLBACK_DRIVER; domain <= WT_LAST_DOMAIN; domain++)
        for (uint32_t id = 1; id < WT_CALLBACK_IDS && !(domains >> domain & 1); id++)
            if (wt_subscribers.selected[domain][id] & bits) domains |= 1U << domain;
    return domains;
}

void wt_subscribers_attach(void) {
    const uint16_t enabled = wt_tracer_is_stopping() ? 0 : wt_subscribers.enabled;
    for (int domain = WT_CALLBACK_DRIVER; domain < WT_CALLBACK_NVTX; domain++)
        for (uint32_t id = 1; id < WT_CALLBACK_IDS; id++)
            if (wt_subscribers.selected[domain][id] & enabled &&
                (domain <= WT_CALLBACK_RUNTIME || wt_names_get(domain, id)))
                wt_calls_want((CUpti_CallbackDomain)domain, id);
}

static struct wt_error *obtain(unsigned domains) {
    if (domains & NVTX) {
        const char *rival = wt_tool_in(WT_NVTX_VARIABLE) == WT_TOOL_FOREIGN ? getenv(WT_NVTX_VARIABLE) : NULL;
        if (rival)
            return wt_error_new(WT_ERROR_UNAVAILABLE, "another tool takes NVTX's calls (%s); unset " WT_NVTX_VARIABLE,
                                rival);
        wt_home_invite(WT_NVTX_VARIABLE);
    }
    return domains & ~(unsigned)NVTX ? wt_attachment_demand() : NULL;
}

static struct wt_error *check(const struct wt_subscriber *subscriber, const char *function) {
    return !subscriber             ? wt_refuse_null(function, "subscriber")
           : subscriber->inherited ? wt_refuse_inherited(function)
                                   : NULL;
}

static void mark(uint16_t bit, const struct choice *choice, bool selected) {
    for (int domain = WT_CALLBACK_DRIVER; domain <= WT_LAST_DOMAIN; domain++)
        for (uint32_t id = 1; id < WT_CALLBACK_IDS; id++) {
            _Atomic uint16_t *slots = &wt_subscribers.selected[domain][id];
            if (((*slots & bit) != 0) == selected || !includes(choice, domain, id)) continue;
            if (selected)
                *slots |= bit;
            else
                *slots &= (uint16_t)~bit;
        }
}

static struct wt_error *choose(struct wt_subscriber *subscriber, const struct choice *choice, bool selected) {
    const uint16_t bit = bit_of(subscriber);
    struct wt_error *error = selected && wt_subscribers.enabled & bit ? obtain(choice->domains) : NULL;
    if (error) return error;
    mark(bit, choice, selected);
    if (selected && wt_attachment_is_made()) wt_subscribers_attach();
    return NULL;
}

struct wt_error *wt_subscriber_select(struct wt_subscriber *subscriber, enum wt_callback_domain domain, uint32_t id,
                                      bool selected) {
    WT_SPARE_CALLER;
    struct wt_error *error = check(subscriber, __func__);
    if (error) return error;
    if ((int)domain < WT_CALLBACK_DRIVER || (int)domain > WT_LAST_DOMAIN)
        return wt_error_new(WT_ERROR_USAGE, "%s: domain %d is not one of enum wt_callback_domain", __func__,
                            (int)domain);
    /* The CUPTI that is loaded may know later functions than we do. */
    if (id >= WT_CALLBACK_IDS || (id && domain > WT_CALLBACK_RUNTIME && !wt_names_get(domain, id)))
        return wt_error_new(WT_ERROR_USAGE, "%s: id %u is not a callback that domain %d gives", __func__, id,
                            (int)domain);
    return choose(subscriber, &(struct choice){1U << domain, id, {NULL}}, selected);
}

struct wt_error *wt_subscriber_select_name(struct wt_subscriber *subscriber, const char *name, bool selected) {
    WT_SPARE_CALLER;
    struct wt_error *error = check(subscriber, __func__);
    if (error || !name) return error ? error : wt_refuse_null(__func__, "name");
    const struct choice anywhere = {EVERY_DOMAIN, 0, {name}};
    struct choice choice = {0, 0, {name}};
    for (int domain = WT_CALLBACK_DRIVER; domain <= WT_LAST_DOMAIN; domain++)
        for (uint32_t id = 1; id < WT_CALLBACK_IDS && !(choice.domains >> domain & 1); id++)
            if (includes(&anywhere, domain, id)) choice.domains |= 1U << domain;
    if (!choice.domains)
        return wt_error_new(WT_ERROR_NOT_FOUND, "no callback matches the name '%s'; CUPTI's cupti_*_cbid.h list them",
                            name);
    return choose(subscriber, &choice, selected);
}

struct wt_error *wt_subscriber_select_preset(struct wt_subscriber *subscriber, enum wt_callback_preset preset,
                                             bool selected) {
    WT_SPARE_CALLER;
    struct wt_error *error = check(subscriber, __func__);
    if (error) return error;
    if ((unsigned)preset >= WT_COUNT(presets) || !presets[preset].domains)
        return wt_error_new(WT_ERROR_USAGE, "%s: preset %d is not one of enum wt_callback_preset", __func__,
                            (int)preset);
    return choose(subscriber, &presets[preset], selected);
}

struct wt_error *wt_subscriber_enable(struct wt_subscriber *subscriber) {
    WT_SPARE_CALLER;
    struct wt_error *error = check(subscriber, __func__);
    if (error || (error = obtain(domains_of(bit_of(subscriber))))) return error;
    wt_subscribers.enabled |= bit_of(subscriber);
    if (wt_attachment_is_made()) wt_subscribers_attach();
    return NULL;
}

void wt_subscriber_disable(struct wt_subscriber *subscriber) {
    if (subscriber) wt_subscribers.enabled &= (uint16_t)~bit_of(subscriber);
}

static void silence(struct wt_subscriber *subscriber, uint64_t patience_ns) {
    const uint32_t own = wt_dispatch_current() == subscriber;
    const uint64_t start_ns = wt_monotonic_ns();
    subscriber->silenced = true;
    wt_subscriber_disable(subscriber);
    while (subscriber->running > own && wt_monotonic_ns() - start_ns < patience_ns) wt_sleep_ns(POLL_NS);
    wt_subscriber_disable(subscriber);
}

/* CUDA makes calls as it shuts down, by when what the callback needs may have been destroyed. */
static void silence_at_exit(int status WT_UNUSED, void *argument) {
    struct wt_subscriber *subscriber = argument;
    silence(subscriber, atomic_exchange(&subscriber->awaited_at_exit, true) ? 0 : EXIT_PATIENCE_NS);
}

void wt_subscribers_guard_exit(void) {
    for (size_t i = 0; i < WT_SUBSCRIBERS; i++)
        if (wt_subscribers.slots[i].taken) on_exit(silence_at_exit, &wt_subscribers.slots[i]);
}

static void reset_in_child(void) {
    wt_subscribers.enabled = 0;
    for (size_t i = 0; i < WT_SUBSCRIBERS; i++) {
        struct wt_subscriber *subscriber = &wt_subscribers.slots[i];
        subscriber->inherited = subscriber->taken;
        subscriber->running = wt_dispatch_current() == subscriber;
    }
}

static void guard_fork(void) { pthread_atfork(NULL, NULL, reset_in_child); }

struct wt_error *wt_subscriber_create(const struct wt_subscriber_options *given, struct wt_subscriber **result) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    WT_SPARE_CALLER;
    if (!result) return wt_refuse_null(__func__, "subscriber");
    *result = NULL;
    struct wt_subscriber_options options;
    struct wt_error *error = wt_sized_read(&options, sizeof options, given, "wt_subscriber_options");
    if (error || !options.callback)
        return error ? error : wt_refuse_null(__func__, given ? "options->callback" : "options");
    pthread_once(&once, guard_fork);
    for (size_t i = 0; i < WT_SUBSCRIBERS; i++) {
        struct wt_subscriber *subscriber = &wt_subscribers.slots[i];
        if (atomic_exchange(&subscriber->taken, true)) continue;
        subscriber->inherited = false;
        subscriber->silenced = subscriber->awaited_at_exit = false;
        subscriber->callback = options.callback;
        subscriber->user = options.user;
        subscriber->birth = ++wt_subscribers.births;
        on_exit(silence_at_exit, subscriber);
        *result = subscriber;
        return NULL;
    }
    return wt_error_new(WT_ERROR_STATE, "there are %d subscribers already; destroy one", WT_SUBSCRIBERS);
}

void wt_subscriber_destroy(struct wt_subscriber *subscriber) {
    WT_SPARE_CALLER;
    if (!subscriber) return;
    silence(subscriber, UINT64_MAX);
    mark(bit_of(subscriber), &(struct choice){EVERY_DOMAIN, 0, {NULL}}, false);
    subscriber->taken = false;
}
