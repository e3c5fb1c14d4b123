#include "recorder/ranges.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "recorder/window.h"

enum { THREAD_ID_BITS = 22 };
/* The flags in an id. */
enum { SENT = 1, IS_WINDOW = 2 };

struct open_range {
    uint64_t key; /* the address of an NVTX domain, or a scope's token */
    bool is_scope, sent, is_window, is_watched;
};

struct wt_thread_ranges {
    unsigned range_count;
    unsigned excess_ranges; /* pushed on top of a full stack */
    uint64_t scopes_begun;
    uint64_t span;     /* that it works for, as the writer knows */
    uint64_t followed; /* the source's last answer */
    struct open_range ranges[WT_MAX_RANGE_DEPTH];
};

atomic_bool wt_ranges_used;

static _Thread_local struct wt_thread_ranges thread_storage;
static _Atomic uint64_t ranges_started;
/* Ranges up to this one were started in an earlier session, or by the parent of this process. */
static _Atomic uint64_t inherited_ranges;

static struct wt_thread_ranges *ranges_of(struct wt_self *self) {
    return WT_RARELY(!self->ranges) ? self->ranges = &thread_storage : self->ranges;
}

static bool is_of_this_session(uint64_t id) {
    return id >> WT_RANGE_FLAG_BITS > atomic_load_explicit(&inherited_ranges, memory_order_relaxed);
}

/* Its number, or 0 if the writer does not know it. */
static uint64_t known_range(uint64_t id) {
    return (id & SENT) && is_of_this_session(id) ? id >> WT_RANGE_FLAG_BITS : 0;
}

static bool send_closing(const struct wt_ring *ring, struct wt_self *self, enum wt_event_type type, unsigned place,
                         uint64_t range) {
    const struct wt_range_event event = {wt_self_state(self, place), wt_self_now_ns(self), range};
    return wt_queue_send(&ring->events, type, WT_PRIORITY_CLOSING, &event, sizeof event, NULL, 0);
}

static bool work_for(const struct wt_ring *ring, struct wt_thread_ranges *thread, uint64_t span) {
    if (!send_closing(ring, wt_self(), WT_EVENT_SWITCH, 0, known_range(span))) return false;
    thread->span = span;
    return true;
}

static void join_session(struct wt_self *self, struct wt_thread_ranges *thread, const struct wt_ring *ring) {
    self->ring = ring;
    self->sent_ranges = 0;
    thread->span = thread->followed = 0;
    for (unsigned i = 0; i < thread->range_count; i++)
        thread->ranges[i].sent = thread->ranges[i].is_window = thread->ranges[i].is_watched = false;
}

void wt_ranges_catch_up(const struct wt_ring *ring) {
    struct wt_self *self = wt_self();
    struct wt_thread_ranges *thread = ranges_of(self);
    if (self->ring != ring) join_session(self, thread, ring);
    uint64_t (*const source)(void) = wt_session_now.span_source;
    const uint64_t span = source ? source() : thread->followed;
    if (span != thread->followed && work_for(ring, thread, span)) thread->followed = span;
}

static const struct wt_ring *settled_ring(const struct wt_self *self) {
    const struct wt_ring *ring = wt_session_ring_or_start();
    if (ring) wt_ranges_settle(self, ring);
    return ring;
}

/* Most names are short, and two moves that overlap cost less than a call. */
static void copy_text(char *to, const char *from, size_t length) {
    if (length >= 8 && length <= 16) {
        memcpy(to, from, 8);
        memcpy(to + length - 8, from + length - 8, 8);
    } else if (length >= 4 && length < 8) {
        memcpy(to, from, 4);
        memcpy(to + length - 4, from + length - 4, 4);
    } else if (length) {
        memcpy(to, from, length);
    }
}

/* `ring` is settled, or NULL. */
static bool send_named(const struct wt_ring *ring, struct wt_self *self, enum wt_event_type type, uint64_t range,
                       const char *name, const char *domain, const char *tag) {
    if (!ring) return false;
    if (!atomic_load_explicit(&wt_ranges_used, memory_order_relaxed)) atomic_store(&wt_ranges_used, true);
    const size_t name_bytes = name ? strnlen(name, WT_MAX_NAME_BYTES) : 0;
    const size_t domain_bytes = domain ? strnlen(domain, WT_MAX_NAME_BYTES) : 0;
    const size_t tag_bytes = tag ? strnlen(tag, WT_MAX_NAME_BYTES) : 0;
    struct wt_range_event *event =
        wt_queue_claim(&ring->events, sizeof *event + name_bytes + domain_bytes + tag_bytes + 3, WT_PRIORITY_OPENING);
    if (WT_RARELY(!event)) {
        wt_ring_count_loss(ring, WT_LOSS_RING_FULL, 1);
        return false;
    }
    *event = (struct wt_range_event){wt_self_state(self, 0), wt_self_now_ns(self), range};
    char *text = (char *)(event + 1); /* zeroed, which ends each string */
    copy_text(text, name, name_bytes);
    copy_text(text + name_bytes + 1, domain, domain_bytes);
    copy_text(text + name_bytes + domain_bytes + 2, tag, tag_bytes);
    wt_queue_commit(&ring->events, event, type);
    return true;
}

static bool is_traced_scope(const struct wt_ring *ring, const char *name) {
    const char *pattern = ring ? wt_session_of(ring)->traced_scope : NULL;
    return WT_RARELY(pattern) && name && (strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0);
}

static bool tell_watcher(const char *name) {
    bool (*const watcher)(const char *name) = atomic_load_explicit(&wt_session_now.scope_watcher, memory_order_relaxed);
    return WT_RARELY(watcher) && watcher(name);
}

static bool push(struct wt_self *self, struct wt_thread_ranges *thread, struct open_range range, const char *name,
                 const char *domain, const char *tag) {
    const struct wt_ring *ring = settled_ring(self);
    if (WT_RARELY(thread->range_count == WT_MAX_RANGE_DEPTH)) {
        if (ring) wt_ring_count_loss(ring, WT_LOSS_TOO_DEEP, 1);
        return false;
    }
    if ((range.is_window = is_traced_scope(ring, name))) wt_window_enter("scope");
    range.sent = send_named(ring, self, WT_EVENT_RANGE_PUSH, 0, name, domain, tag);
    self->sent_ranges += range.sent;
    range.is_watched = name && tell_watcher(name);
    thread->ranges[thread->range_count++] = range;
    return true;
}

static bool pop(struct wt_self *self, uint64_t key, bool is_scope) {
    struct wt_thread_ranges *thread = ranges_of(self);
    const struct wt_ring *ring = wt_session_ring();
    if (WT_RARELY(self->ring != ring)) join_session(self, thread, ring);
    unsigned count = thread->range_count, place = self->sent_ranges;
    for (; count && (thread->ranges[count - 1].key != key || thread->ranges[count - 1].is_scope != is_scope); count--)
        place -= thread->ranges[count - 1].sent;
    if (!count) return false;
    struct open_range *range = &thread->ranges[count - 1];
    if (WT_RARELY(range->is_watched)) tell_watcher(NULL);
    if (ring && range->sent) {
        send_closing(ring, self, WT_EVENT_RANGE_POP, place - 1, 0);
        self->sent_ranges--;
    }
    if (range->is_window) wt_window_leave("scope");
    if (WT_RARELY(count != thread->range_count))
        memmove(range, range + 1, (thread->range_count - count) * sizeof *range);
    thread->range_count--;
    return true;
}

static int level_in(const struct wt_thread_ranges *thread, const char *domain) {
    int level = (int)thread->excess_ranges;
    for (unsigned i = 0; i < thread->range_count; i++)
        level += !thread->ranges[i].is_scope && thread->ranges[i].key == (uintptr_t)domain;
    return level;
}

int wt_emit_push(const char *domain, const char *name) {
    struct wt_self *self = wt_self();
    struct wt_thread_ranges *thread = ranges_of(self);
    const int level = level_in(thread, domain);
    thread->excess_ranges += !push(self, thread, (struct open_range){.key = (uintptr_t)domain}, name, domain, NULL);
    return level;
}

int wt_emit_pop(const char *domain) {
    struct wt_self *self = wt_self();
    struct wt_thread_ranges *thread = ranges_of(self);
    if (thread->excess_ranges)
        thread->excess_ranges--;
    else if (!pop(self, (uintptr_t)domain, false))
        return -1;
    return level_in(thread, domain);
}

/* These two are inlined whole, which drops all that only NVTX needs. */
__attribute__((flatten)) uint64_t wt_emit_scope_begin(const char *name, const char *tag) {
    struct wt_self *self = wt_self();
    struct wt_thread_ranges *thread = ranges_of(self);
    const uint64_t token = ++thread->scopes_begun << THREAD_ID_BITS | wt_self_state(self, 0).thread;
    return push(self, thread, (struct open_range){.key = token, .is_scope = true}, name, NULL, tag) ? token : 0;
}

__attribute__((flatten)) bool wt_emit_scope_end(uint64_t token) { return pop(wt_self(), token, true); }

static uint64_t start(enum wt_event_type type, const char *name, const char *domain, const char *tag) {
    struct wt_self *self = wt_self();
    const struct wt_ring *ring = settled_ring(self);
    const uint64_t range = atomic_fetch_add_explicit(&ranges_started, 1, memory_order_relaxed) + 1;
    const bool is_window = type == WT_EVENT_SPAN_BEGIN && is_traced_scope(ring, name);
    if (is_window) wt_window_enter("scope");
    const bool sent = send_named(ring, self, type, range, name, domain, tag);
    return range << WT_RANGE_FLAG_BITS | (is_window ? IS_WINDOW : 0) | (sent ? SENT : 0);
}

uint64_t wt_emit_range_start(const char *domain, const char *name) {
    return start(WT_EVENT_RANGE_START, name, domain, NULL);
}

uint64_t wt_emit_span_begin(const char *name, const char *tag) { return start(WT_EVENT_SPAN_BEGIN, name, NULL, tag); }

void wt_emit_range_end(uint64_t range) {
    struct wt_self *self = wt_self();
    struct wt_thread_ranges *thread = ranges_of(self);
    const struct wt_ring *ring = wt_session_ring();
    if (!ring || !is_of_this_session(range)) return;
    if (self->ring != ring) join_session(self, thread, ring);
    if (range & SENT) send_closing(ring, self, WT_EVENT_RANGE_END, 0, known_range(range));
    if (range & IS_WINDOW) wt_window_leave("scope");
    if (thread->span == range && thread->followed != range) work_for(ring, thread, 0);
}

void wt_emit_switch(uint64_t span) {
    struct wt_self *self = wt_self();
    const struct wt_ring *ring = settled_ring(self);
    struct wt_thread_ranges *thread = ranges_of(self);
    if (ring && (!span || span != thread->span)) work_for(ring, thread, span);
}

void wt_emit_borrow(uint32_t lender) {
    struct wt_self *self = wt_self();
    const struct wt_ring *ring = settled_ring(self);
    if (ring && send_closing(ring, self, WT_EVENT_BORROW, 0, lender)) ranges_of(self)->span = 0;
}

static uint64_t bits_of(double number) {
    if (isnan(number)) number = NAN; /* one of them has the bits of WT_ABSENT */
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

void wt_emit_mark(const char *domain, const char *name, const double *number) {
    struct wt_self *self = wt_self();
    send_named(settled_ring(self), self, WT_EVENT_MARK, number ? bits_of(*number) : WT_ABSENT, name, domain, NULL);
}

void wt_emit_counter(const char *name, double value) {
    struct wt_self *self = wt_self();
    send_named(settled_ring(self), self, WT_EVENT_COUNTER, bits_of(value), name, NULL, NULL);
}

void wt_ranges_forget(void) { inherited_ranges = ranges_started; }
