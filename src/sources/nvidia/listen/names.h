/* The names of callbacks, from the headers of the build. They are needed before CUPTI may be loaded. */
#ifndef WT_SOURCES_NVIDIA_LISTEN_NAMES_H
#define WT_SOURCES_NVIDIA_LISTEN_NAMES_H

#include <warptape/listen.h>

enum { WT_LAST_DOMAIN = WT_CALLBACK_NVTX };

/* Of a valid domain, as "cudaMalloc_v3020". NULL for an id that it lacks, or that is NVTX's and not served. */
const char *wt_names_get(enum wt_callback_domain domain, uint32_t id);
/* Whether the wildcards match that name, as it is or without its version and per-thread ending. */
bool wt_names_match(const char *pattern, const char *name);

#endif
