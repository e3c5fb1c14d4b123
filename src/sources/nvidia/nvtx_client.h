/* Sends the API's scopes, spans and marks through NVTX, if that leads to a tool other than us. */
#ifndef WT_SOURCES_NVIDIA_NVTX_CLIENT_H
#define WT_SOURCES_NVIDIA_NVTX_CLIENT_H

#include "base/common.h"

/* Settled as the library is loaded. The rest are only for when it is set. */
extern bool wt_nvtx_has_other_tool;

void wt_nvtx_push(const char *name);
void wt_nvtx_pop(void);
/* `span` is our own id. */
void wt_nvtx_start(uint64_t span, const char *name);
void wt_nvtx_end(uint64_t span);
void wt_nvtx_mark(const char *name);

#endif
