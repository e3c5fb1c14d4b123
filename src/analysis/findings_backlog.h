/* What a process's host did, in the order of its starts, kept until the GPU's work has caught up with it. */
#ifndef WT_ANALYSIS_FINDINGS_BACKLOG_H
#define WT_ANALYSIS_FINDINGS_BACKLOG_H

#include "base/common.h"

/* A call, a range or the edge of a step. Identities keep their low bits. */
struct wt_deed {
    uint64_t start_ns, end_ns;
    uint32_t thread, scope;
    uint32_t name; /* string */
    uint32_t correlation, origin;
    uint16_t stream;
    uint8_t category;
    uint8_t blame; /* of a copy call that blocked: the rule that answers for it */
};

/* A zeroed one is empty; free(items) releases it. */
struct wt_backlog {
    struct wt_deed *items;
    size_t count, capacity;
    size_t next; /* the reader's place */
};

/* Room for up to `count` more. It forgets all but `kept` of those before `next`, and the oldest if the reader has
 * fallen absurdly far behind. NULL when out of memory. */
struct wt_deed *wt_backlog_room(struct wt_backlog *backlog, size_t count, size_t kept);
/* Sorts in the first `count` of that room, though none before `next`. False when out of memory. */
bool wt_backlog_commit(struct wt_backlog *backlog, size_t count);

#endif
