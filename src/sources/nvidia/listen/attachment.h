/* Gets CUPTI for listeners and subscribers, once. */
#ifndef WT_SOURCES_NVIDIA_LISTEN_ATTACHMENT_H
#define WT_SOURCES_NVIDIA_LISTEN_ATTACHMENT_H

#include "base/error.h"

/* Attaches now or as CUDA starts, and then has listeners and subscribers switch on what they want. Without a lock. */
struct wt_error *wt_attachment_demand(void);
bool wt_attachment_is_made(void);

#endif
