/* Pairs the entry and exit of each API call into a row. */
#ifndef WT_WRITER_CALLS_H
#define WT_WRITER_CALLS_H

#include "writer/launches.h"
#include "writer/scopes.h"
#include "writer/stacks.h"

struct wt_function {
    const char *name; /* in the ring's catalog */
    size_t length;
    enum wt_category category;
    uint64_t string; /* its number in this segment; 0 until used */
};

/* Set `scopes` and `launches` in a zeroed one, and ready `stacks` and `origins`. */
struct wt_calls {
    struct wt_scopes *scopes;
    struct wt_launches *launches;
    struct wt_stacks stacks;
    struct wt_origins origins;
    struct wt_function functions[WT_MAX_FUNCTIONS];
    WT_ARRAY(struct wt_call) open; /* at most a few for each thread */
    uint64_t forgotten; /* are open too. An exit alone makes the row, so only those that never return are lost */
};

void wt_calls_deinit(struct wt_calls *calls);

/* Its name, as a string of the builder. */
uint64_t wt_calls_function(struct wt_calls *calls, uint32_t number);

void wt_calls_enter(struct wt_calls *calls, const struct wt_call_enter_event *event, const uint64_t *addresses,
                    size_t count);
void wt_calls_exit(struct wt_calls *calls, const struct wt_call_exit_event *event, uint64_t cuda_event);
/* Stores the calls that never returned. */
void wt_calls_finish(struct wt_calls *calls);
void wt_calls_forget(struct wt_calls *calls);
void wt_calls_carry_over(struct wt_calls *calls, const struct wt_dictionary *old);

#endif
