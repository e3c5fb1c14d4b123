#include "recorder/origins.h"

#include <string.h>

#include "base/intern.h"
#include "ring/events.h"

static struct {
    pthread_mutex_t lock;
    struct wt_intern links; /* each as its event, without the number */
    _Atomic(const struct wt_ring *) ring;
    atomic_bool sent[WT_MAX_ORIGINS + 1]; /* to that ring */
} origins = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock(void) { pthread_mutex_lock(&origins.lock); }
static void unlock(void) { pthread_mutex_unlock(&origins.lock); }
static void guard_fork(void) { pthread_atfork(lock, unlock, unlock); }

static void append_text(struct wt_bytes *link, const char *text) {
    if (text) wt_bytes_append(link, text, strnlen(text, WT_MAX_NAME_BYTES));
    wt_bytes_append(link, "", 1);
}

uint32_t wt_origins_add(uint32_t outer, enum wt_origin_role role, const char *name, const char *place, uint32_t line) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static struct wt_bytes link;
    pthread_once(&once, guard_fork);
    lock();
    const size_t count = wt_intern_count(&origins.links);
    wt_bytes_clear(&link);
    wt_bytes_append(&link, &(struct wt_origin_event){0, outer, role, line}, sizeof(struct wt_origin_event));
    append_text(&link, name);
    append_text(&link, place);
    uint32_t id = 0;
    const bool sound = !link.failed && outer <= count, full = count >= WT_MAX_ORIGINS;
    if (sound)
        id = full ? wt_intern_find(&origins.links, link.items, link.count)
                  : wt_intern_add(&origins.links, link.items, link.count);
    unlock();
    static atomic_bool noted;
    if (sound && full && !id && !atomic_exchange(&noted, true))
        wt_session_note("origins", "the process has launched from %d different frames; new ones give no origin",
                        WT_MAX_ORIGINS);
    return id;
}

/* A link counts as sent only once all those outside it are. */
static bool send_chain(const struct wt_ring *ring, uint32_t id) {
    while (!origins.sent[id]) {
        uint32_t next = id;
        size_t size;
        const struct wt_origin_event *link;
        while ((link = wt_intern_get(&origins.links, next, &size)) && link->outer && !origins.sent[link->outer])
            next = link->outer;
        if (!link) return false;
        const struct wt_origin_event event = {next, link->outer, link->role, link->line};
        if (!wt_ring_define(ring, WT_EVENT_ORIGIN, &event, sizeof event, link + 1, size - sizeof event)) return false;
        origins.sent[next] = true;
    }
    return true;
}

WT_COLD static uint32_t define(const struct wt_ring *ring, uint32_t id) {
    lock();
    const bool current = ring == wt_session_ring();
    if (current && origins.ring != ring) {
        for (size_t i = 1; i <= wt_intern_count(&origins.links); i++) origins.sent[i] = false;
        origins.ring = ring;
    }
    if (!current || !send_chain(ring, id)) id = 0;
    unlock();
    return id;
}

uint32_t wt_origins_current(const struct wt_ring *ring) {
    uint32_t (*const source)(void) = atomic_load_explicit(&wt_session_now.origin_source, memory_order_acquire);
    const uint32_t id = source ? source() : 0;
    if (!id || id > WT_MAX_ORIGINS) return 0;
    return origins.ring == ring && origins.sent[id] ? id : define(ring, id);
}

void wt_origins_check_source(const struct wt_ring *ring) {
    static atomic_bool noted;
    if (!WT_RARELY(wt_session_of(ring)->expects_origins) || wt_session_now.origin_source || noted ||
        atomic_exchange(&noted, true))
        return;
    wt_session_note("origins",
                    "kernels have no Python origins: this process is not CPython 3.10 to 3.14, or it ignored "
                    "PYTHONPATH (-I, -E, -S); call warptape.record(torch=True) in it");
}
