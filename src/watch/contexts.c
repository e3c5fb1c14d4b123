#include "watch/contexts.h"

#include <sys/mman.h>

#include "recorder/emit.h"
#include "recorder/session.h"
#include "watch/failures.h"
#include "watch/runtime.h"

enum { MAX_CONTEXTS = 64, PAGE_BYTES = WT_MAX_LANES * sizeof(uint64_t) };

static struct wt_context contexts[MAX_CONTEXTS];

bool wt_context_is_alive(const struct wt_context *context) {
    unsigned long long id;
    wt_handle handle = context->handle;
    if (!handle) return false;
    const int result = wt_runtime.get_context_id(handle, &id);
    if (result != WT_RESULT_SUCCESS) wt_failure_notice(result);
    return result == WT_RESULT_SUCCESS && id == context->id;
}

static uint64_t device_of(wt_handle handle) {
    int device;
    if (wt_runtime.push_context(handle) != WT_RESULT_SUCCESS) return WT_ABSENT;
    const bool known = wt_runtime.get_context_device(&device) == WT_RESULT_SUCCESS;
    wt_runtime.pop_context(&handle);
    if (known) wt_emit_device_used((uint32_t)device);
    return known ? (uint64_t)device : WT_ABSENT;
}

struct wt_context *wt_contexts_add(wt_handle handle) {
    unsigned long long id;
    if (wt_runtime.get_context_id(handle, &id) != WT_RESULT_SUCCESS) return NULL;
    struct wt_context *context = NULL;
    for (size_t i = MAX_CONTEXTS; i-- > 0;) {
        if (contexts[i].handle == handle && contexts[i].id == id) return &contexts[i];
        if (!contexts[i].handle) context = &contexts[i];
    }
    if (context && !context->page) {
        /* Shared, so that a fork does not move the job to a copy which the GPU knows nothing of. */
        void *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (page != MAP_FAILED) context->page = page;
    }
    if (!context || !context->page) return NULL;
    context->id = id;
    context->number = (unsigned)(context - contexts) + 1;
    context->device = device_of(handle);
    context->address = 0;
    context->handle = handle;
    return context;
}

uint64_t wt_contexts_sweep(wt_handle doomed) {
    uint64_t ended = 0;
    for (struct wt_context *context = contexts; context < contexts + MAX_CONTEXTS; context++) {
        if (!context->handle) continue;
        if (doomed ? doomed != context->handle : wt_context_is_alive(context)) continue;
        context->address = WT_ABSENT;
        context->handle = NULL;
        ended |= UINT64_C(1) << (context - contexts);
    }
    return ended;
}

void wt_context_give_up(struct wt_context *context, int result) {
    static atomic_bool noted;
    context->address = WT_ABSENT;
    if (wt_failure_notice(result) == WT_FAILURE_FAULT || result == WT_RESULT_DEINITIALIZED ||
        atomic_exchange(&noted, true))
        return;
    wt_session_note("checkpoints",
                    "the driver refused a checkpoint (error %d), so the GPU's progress shows only at "
                    "synchronizations and on quiet streams",
                    (int)result);
}

void wt_context_register(struct wt_context *context) {
    wt_handle handle = context->handle;
    if (!handle || context->address || wt_runtime.push_context(handle) != WT_RESULT_SUCCESS) return;
    uint64_t address = 0;
    void *page = (void *)context->page;
    const bool was_muted = wt_emit_mute_thread(true); /* a window may be open */
    int result = wt_runtime.register_host(page, PAGE_BYTES, WT_REGISTER_MAPPED);
    if (result == WT_RESULT_SUCCESS || result == WT_RESULT_ALREADY_REGISTERED)
        result = wt_runtime.get_device_pointer(&address, page, 0);
    wt_runtime.pop_context(&handle);
    wt_emit_mute_thread(was_muted);
    if (result == WT_RESULT_SUCCESS)
        context->address = address;
    else
        wt_context_give_up(context, result);
}
