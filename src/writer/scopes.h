/* The ranges that are open on each of the job's threads, and the scope that they add up to. */
#ifndef WT_WRITER_SCOPES_H
#define WT_WRITER_SCOPES_H

#include "ring/events.h"
#include "writer/generations.h"
#include "writer/journal.h"

/* Set `journal` and `pid` in a zeroed one. */
struct wt_scopes {
    struct wt_journal *journal;
    uint64_t pid;
    struct wt_map threads;       /* id -> its ranges */
    size_t swept_threads;        /* how many were left when those with nothing open were last dropped */
    struct wt_map started;       /* id -> the row of a start/end range or a span */
    struct wt_generations ended; /* id -> scope, of the latest spans: a task may outlive the one that it inherited */
    uint64_t paused_since_ns;    /* ranges and marks that lie wholly in a pause are not stored; 0 while tracing */
    uint64_t counted_pushes, counted_starts; /* open ranges that are not kept, and have been counted as lost */
    bool started_late;                       /* an earlier writer saw the opening of some ranges */
    bool used;                               /* the job has opened a range */
};

/* Leaves it empty and usable. */
void wt_scopes_deinit(struct wt_scopes *scopes);

uint64_t wt_scopes_current(struct wt_scopes *scopes, struct wt_thread_state state);

/* Strings of the journal's builder, for the events that have them. */
struct wt_range_texts {
    uint64_t name, domain, tag;
};

void wt_scopes_apply(struct wt_scopes *scopes, enum wt_event_type type, const struct wt_range_event *event,
                     struct wt_range_texts texts);

/* Stands in for a scope that is no longer known. */
uint64_t wt_scopes_unknown(struct wt_scopes *scopes, uint64_t parent);
/* How many pushed ranges the thread has open. */
size_t wt_scopes_depth(struct wt_scopes *scopes, uint64_t thread);
/* Visits each thread's enclosing ranges, outermost first. `id` is 0 for a pushed one, and `depth` counts the pushed
 * ones outside it. */
void wt_scopes_visit(struct wt_scopes *scopes,
                     void (*visit)(void *context, const struct wt_range *row, uint64_t id, size_t depth),
                     void *context);

/* Adds a row without a duration for each open range, as WT_KIND_OPEN_RANGE or WT_KIND_RANGE. */
void wt_scopes_list_open(struct wt_scopes *scopes, enum wt_kind kind);
/* Counts every open range as lost for want of memory. What follows inside a pushed one is in an unknown scope. */
void wt_scopes_forget(struct wt_scopes *scopes);
void wt_scopes_carry_over(struct wt_scopes *scopes, const struct wt_dictionary *old);

#endif
