/* How events add up to summaries. Aging and the report both go through here, so their figures agree. */
#ifndef WT_TAPE_SUMMARY_H
#define WT_TAPE_SUMMARY_H

#include "tape/dictionary.h"

#define WT_SUMMARIZED_KINDS                                                                                            \
    (WT_KIND_BIT(WT_KIND_OPERATION) | WT_KIND_BIT(WT_KIND_COLLECTIVE) | WT_KIND_BIT(WT_KIND_COUNTER) |                 \
     WT_KIND_BIT(WT_KIND_RANGE) | WT_KIND_BIT(WT_KIND_MARK))
/* The samples that the summary series holds on behalf of the segments that it stands for. */
#define WT_CARRIED_KINDS                                                                                               \
    (WT_KIND_BIT(WT_KIND_GRAPH_KERNEL) | WT_KIND_BIT(WT_KIND_GPU_SAMPLE) | WT_KIND_BIT(WT_KIND_HOST_SAMPLE) |          \
     WT_KIND_BIT(WT_KIND_XID) | WT_KIND_BIT(WT_KIND_GPU_EVENT) | WT_KIND_BIT(WT_KIND_INCIDENT))

/* The summary of one event, whose kind is among those. */
struct wt_summary wt_summary_of(const struct wt_dictionary *dictionary, enum wt_kind kind, const void *row);

#endif
