#include "writer/gpu_sources.h"

#include "sources/amd/smi.h"
#include "sources/nvidia/nvml.h"

const struct wt_gpu_source *const wt_gpu_sources[] = {&wt_smi_source, &wt_nvml_source, NULL};

const struct wt_gpu_source *wt_gpu_source_of(const char *uuid) {
    const struct wt_gpu_source *const *source = wt_gpu_sources;
    while (source[1] && !(*source)->owns(uuid)) source++;
    return *source;
}
