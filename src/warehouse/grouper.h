/* Runs a grouping over rollups that are handed to it one by one. Memory follows the groups. */
#ifndef WT_WAREHOUSE_GROUPER_H
#define WT_WAREHOUSE_GROUPER_H

#include "base/map.h"
#include "warehouse/grouping.h"
#include "json/tree.h"

/* Set the first two, and zero the rest. */
struct wt_grouper {
    struct wt_grouping *grouping;
    struct wt_intern *texts;
    struct wt_map ids;               /* a set of texts */
    struct wt_intern keys;           /* numbers the groups */
    struct wt_intern distinct;       /* a group, a measure and a text */
    struct wt_intern once;           /* a group and the texts of `once_for` */
    WT_ARRAY(uint64_t) once_figures; /* for each of those, the greatest so far of each measure */
    bool failed;                     /* memory ran out */
};

void wt_grouper_begin(struct wt_grouper *grouper);
void wt_grouper_add(struct wt_grouper *grouper, const struct wt_node *rollup);
/* Orders and limits the groups, and frees the rest. */
void wt_grouper_finish(struct wt_grouper *grouper);

#endif
