#include "python/origins/threads.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

#define CLOSING_PATIENCE_NS (2 * WT_SECOND)

atomic_bool wt_threads_may_emit;

static _Atomic(struct wt_origin_thread *) threads;
static _Thread_local struct wt_origin_thread *own;
static pthread_key_t key;
static atomic_uint epoch = 1;
static atomic_bool closed;

static void release(struct wt_origin_thread *thread) {
    thread->torch_id = 0;
    thread->in_python = false;
    thread->epoch = thread->operator_nest.depth = thread->range_nest.depth = 0;
    thread->id = 0;
}

static void on_thread_exit(void *thread) {
    own = NULL;
    release(thread);
}

static void on_fork(void) {
    for (struct wt_origin_thread *thread = threads; thread; thread = thread->next)
        if (thread != own) release(thread);
    if (own) own->id = (uint32_t)syscall(SYS_gettid);
    wt_threads_may_emit = false;
    wt_threads_reset();
}

bool wt_threads_init(void) {
    return pthread_key_create(&key, on_thread_exit) == 0 && pthread_atfork(NULL, NULL, on_fork) == 0;
}

static struct wt_origin_thread *take(void) {
    const uint32_t id = (uint32_t)syscall(SYS_gettid);
    struct wt_origin_thread *thread = threads;
    while (thread && !atomic_compare_exchange_strong(&thread->id, &(uint32_t){0}, id)) thread = thread->next;
    if (!thread && (thread = calloc(1, sizeof *thread))) {
        thread->id = id;
        while (!atomic_compare_exchange_weak(&threads, &thread->next, thread)) {
        }
    }
    pthread_setspecific(key, thread);
    return thread;
}

static WT_COLD struct wt_origin_thread *renew(void) {
    if (!own && !(own = take())) return NULL;
    memset(&own->epoch, 0, offsetof(struct wt_origin_thread, operator_nest) - offsetof(struct wt_origin_thread, epoch));
    own->epoch = epoch;
    return own;
}

struct wt_origin_thread *wt_threads_own(void) {
    struct wt_origin_thread *thread = own;
    return thread && thread->epoch == atomic_load_explicit(&epoch, memory_order_relaxed) ? thread : renew();
}

uint32_t wt_threads_find(uint64_t torch_id) {
    for (const struct wt_origin_thread *thread = threads; thread && torch_id; thread = thread->next)
        if (thread->torch_id == torch_id) return thread->id;
    return 0;
}

void wt_threads_reset(void) { epoch++; }

bool wt_threads_enter_python(struct wt_origin_thread *thread) {
    /* It is in already if naming a module ran a finalizer that frees GPU memory. */
    if (atomic_exchange(&thread->in_python, true)) return false;
    if (!closed) return true;
    wt_threads_leave_python(thread);
    return false;
}

void wt_threads_leave_python(struct wt_origin_thread *thread) {
    atomic_store_explicit(&thread->in_python, false, memory_order_release);
}

void wt_threads_close_python(void) {
    const uint64_t deadline_ns = wt_monotonic_ns() + CLOSING_PATIENCE_NS;
    closed = true;
    for (const struct wt_origin_thread *thread = threads; thread; thread = thread->next)
        while (thread->in_python && wt_monotonic_ns() < deadline_ns) wt_sleep_ns(100 * WT_US);
}

static WT_COLD void end_elsewhere(size_t nest_offset, const void *record) {
    for (struct wt_origin_thread *thread = threads; thread; thread = thread->next) {
        struct wt_nest *nest = (struct wt_nest *)((char *)thread + nest_offset);
        for (unsigned i = 0; i < WT_MAX_OPEN; i++)
            if (nest->records[i] == record)
                atomic_compare_exchange_strong(&nest->records[i], &(const void *){record}, NULL);
    }
}

int wt_nest_end(struct wt_origin_thread *thread, struct wt_nest *nest, const void *record) {
    for (int i = (int)nest->depth; i-- > 0;) {
        if (atomic_load_explicit(&nest->records[i], memory_order_relaxed) != record) continue;
        atomic_store_explicit(&nest->records[i], NULL, memory_order_relaxed);
        return i;
    }
    end_elsewhere((size_t)((char *)nest - (char *)thread), record);
    return -1;
}
