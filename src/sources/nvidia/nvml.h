/* GPU telemetry through NVML, loaded at run time. For the writer: these calls can block when a GPU is in trouble. */
#ifndef WT_SOURCES_NVIDIA_NVML_H
#define WT_SOURCES_NVIDIA_NVML_H

#include "base/error.h"
#include "tape/records.h"

struct nvmlDevice_st;

struct wt_error *wt_nvml_init(void);
void wt_nvml_deinit(void);

struct wt_error *wt_nvml_find(const char *uuid, struct nvmlDevice_st **gpu);
/* What the GPU does not report is absent. */
struct wt_gpu_sample wt_nvml_sample(struct nvmlDevice_st *gpu, uint64_t device);

#endif
