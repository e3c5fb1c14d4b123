/* GPU telemetry through NVML, loaded at run time. Never in the job: these calls can block when a GPU is in trouble. */
#ifndef WT_SOURCES_NVIDIA_NVML_H
#define WT_SOURCES_NVIDIA_NVML_H

#include "sources/gpu/source.h"

extern const struct wt_gpu_source wt_nvml_source;

struct nvmlDevice_st;

/* NVML's own handle, for those who make other calls. */
struct wt_error *wt_nvml_find(const char *uuid, struct nvmlDevice_st **handle);

#endif
