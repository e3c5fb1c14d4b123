/* Ranges, spans, marks and counters from the program's own threads, through NVTX or the API. As for emit.h, there is no
 * lock, allocation or wait. Each starts the session of an injected process. */
#ifndef WT_RECORDER_RANGES_H
#define WT_RECORDER_RANGES_H

#include "recorder/self.h"
#include "recorder/session.h"

/* The id of a start/end range or a span is a count, above this many bits of flags. */
enum { WT_RANGE_FLAG_BITS = 2 };

/* Until a range has been opened, graph nodes have no scope to remember. */
extern atomic_bool wt_ranges_used;

/* `domain` is NULL for the default one, or else a name whose address identifies it. Each has its own stack.
 * Push and pop return the range's level in its domain, from 0, or -1 if there is nothing to pop. */
int wt_emit_push(const char *domain, const char *name);
int wt_emit_pop(const char *domain);
uint64_t wt_emit_range_start(const char *domain, const char *name);
/* Also for a span. */
void wt_emit_range_end(uint64_t range);
/* `number` may be NULL. */
void wt_emit_mark(const char *domain, const char *name, const double *number);
void wt_emit_counter(const char *name, double value);

/* A pushed range that is closed by its token. 0 if it is too deep; false if the thread has no such scope open. */
uint64_t wt_emit_scope_begin(const char *name, const char *tag);
bool wt_emit_scope_end(uint64_t token);

uint64_t wt_emit_span_begin(const char *name, const char *tag);
void wt_emit_switch(uint64_t span);
void wt_emit_borrow(uint32_t lender);

/* As a session opens: what was started before is none of its business. */
void wt_ranges_forget(void);

WT_COLD void wt_ranges_catch_up(const struct wt_ring *ring);

/* Before each event that has a scope, so that the writer knows what the thread works for. */
static inline void wt_ranges_settle(const struct wt_self *self, const struct wt_ring *ring) {
    const wt_span_source *source = &wt_session_now.span_source;
    if (WT_RARELY(self->ring != ring || atomic_load_explicit(source, memory_order_relaxed))) wt_ranges_catch_up(ring);
}

#endif
