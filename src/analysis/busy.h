/* The GPU's work as busy.c replays it, in the order of its starts, for whoever explains the gaps. */
#ifndef WT_ANALYSIS_BUSY_H
#define WT_ANALYSIS_BUSY_H

#include "base/common.h"

enum wt_activity { WT_COMPUTING, WT_COMMUNICATING, WT_COPYING, WT_OTHER_ACTIVITY };

/* Of a copy between host and GPU. */
enum wt_copy_trait { WT_UPLOAD = 1, WT_DOWNLOAD = 2, WT_PAGEABLE = 4, WT_TINY = 8 };

enum { WT_TINY_COPY_BYTES = 16384, WT_STREAM_BITS = 12 };

/* It travels through a queue as a wt_timed. */
struct __attribute__((may_alias)) wt_busy_work {
    uint64_t start_ns, end_ns;
    uint32_t correlation; /* its low bits */
    uint32_t detail;      /* a kernel's shape, or a copy's traits */
    uint32_t source : 28, activity : 2, in_graph : 1, in_window : 1;
    uint32_t gpu : 32 - WT_STREAM_BITS, stream : WT_STREAM_BITS;
};

/* What one piece of work added to its GPU's figures. */
struct wt_busy_gain {
    uint64_t reach_ns; /* the end of all earlier work */
    uint64_t idle_ns, busy_ns;
    uint64_t exposed_ns; /* communication without compute. It wraps: a kernel that covers some takes it back. */
};

#endif
