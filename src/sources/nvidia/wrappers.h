/* Wraps nearly every function of the driver, however the program reaches it. */
#ifndef WT_SOURCES_NVIDIA_WRAPPERS_H
#define WT_SOURCES_NVIDIA_WRAPPERS_H

#include <cuda.h>

#include "watch/operations.h"

/* Patterns are of the exported name, less _ptsz or _ptds. */
extern const struct wt_wrapper_rule wt_cuda_operation_rules[], wt_cuda_lifetime_rules[];

/* Any number of threads may do this at once. False with errno set. */
bool wt_cuda_wrap(void *library);

static inline uint16_t wt_launch_cluster(const CUlaunchConfig *config) {
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++) {
        const CUlaunchAttributeValue *value = &config->attrs[i].value;
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            return (value->clusterDim.x & 31) | (value->clusterDim.y & 31) << 5 | (value->clusterDim.z & 31) << 10;
    }
    return 0;
}

#endif
