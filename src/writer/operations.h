/* Turns what a watched job's wrappers send into rows, and keeps what an incident will need of it. */
#ifndef WT_WRITER_OPERATIONS_H
#define WT_WRITER_OPERATIONS_H

#include "writer/calls.h"
#include "writer/definitions.h"
#include "writer/holdings.h"

/* Set `calls` and ready `definitions` in a zeroed one. */
struct wt_operations {
    struct wt_calls *calls; /* for its functions, scopes and stacks */
    struct wt_definitions definitions;
    struct wt_holdings holdings;
    WT_ARRAY(struct wt_collective) communicators; /* the latest collective of each */
    uint64_t launches, latest_ns;
    uint64_t kernels; /* that were launched since this writer began */
    /* Called after the row of a call that ran out of memory or saw a fault. */
    void (*on_trouble)(void *context, const struct wt_operation *row);
    void *context;
};

void wt_operations_deinit(struct wt_operations *operations);

/* `error` is a string of the builder. */
void wt_operations_add(struct wt_operations *operations, const struct wt_operation_event *event, uint64_t error);
void wt_operations_add_collective(struct wt_operations *operations, const struct wt_collective_event *event);
void wt_operations_carry_over(struct wt_operations *operations, const struct wt_dictionary *old);

#endif
