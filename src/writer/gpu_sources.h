/* Each vendor's source of GPU telemetry. */
#ifndef WT_WRITER_GPU_SOURCES_H
#define WT_WRITER_GPU_SOURCES_H

#include "sources/gpu/source.h"

/* Ends with NULL. */
extern const struct wt_gpu_source *const wt_gpu_sources[];

const struct wt_gpu_source *wt_gpu_source_of(const char *uuid);

#endif
