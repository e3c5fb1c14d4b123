/* CPU time and memory of a process and its host, from /proc. */
#ifndef WT_SOURCES_HOST_USAGE_H
#define WT_SOURCES_HOST_USAGE_H

#include "tape/records.h"

/* What cannot be read is absent. */
struct wt_host_sample wt_host_usage(uint64_t pid);

#endif
