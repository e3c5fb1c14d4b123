/* CUDA as a runtime to watch. */
#ifndef WT_SOURCES_NVIDIA_WATCHER_H
#define WT_SOURCES_NVIDIA_WATCHER_H

#include "watch/watcher.h"

extern const struct wt_vendor wt_cuda_vendor;

/* Wraps those of NVIDIA's libraries that are loaded, and are not wrapped yet. It starts nothing. */
void wt_cuda_attach(void);
/* Fills wt_driver from behind our wrappers, if that has not been done. */
void wt_cuda_bind(void);

#endif
