/* HIP's header, and the forms that differ between its releases or that older ones lack. One build runs on ROCm 5, 6 and
 * 7 whichever headers it had, so those forms are declared here, and checked against the headers that have them. */
#ifndef WT_SOURCES_AMD_HIP_ABI_H
#define WT_SOURCES_AMD_HIP_ABI_H

#include <hip/hip_runtime_api.h>
#include <stddef.h>

/* hipMemoryType, which ROCm 6 numbered anew. */
enum { WT_HIP5_HOST = 0, WT_HIP5_UNIFIED = 3, WT_HIP6_HOST = 1, WT_HIP6_MANAGED = 3, WT_HIP6_UNIFIED = 11 };
/* hipGraphNodeType. Early releases of ROCm 5 count from 1. */
enum { WT_HIP_NODE_KERNEL = 0, WT_HIP_NODE_CHILD = 4, WT_HIP_NODE_EMPTY = 5 };
/* hipMemcpyDeviceToDeviceNoCU, and hipMemLocationTypeDevice */
enum { WT_HIP_COPY_WITHOUT_KERNEL = 1024, WT_HIP_LOCATION_DEVICE = 1 };

/* HIP_MEMCPY3D, whose sizes ROCm 6 widened. */
#define WT_HIP_COPY_3D(size)                                                                                           \
    {                                                                                                                  \
        size from_position[4];                                                                                         \
        unsigned from_type;                                                                                            \
        const void *from[3];                                                                                           \
        size from_layout[2], to_position[4];                                                                           \
        unsigned to_type;                                                                                              \
        void *to[3];                                                                                                   \
        size to_layout[2], width_bytes, height, depth;                                                                 \
    }
struct wt_hip5_copy_3d WT_HIP_COPY_3D(unsigned);
struct wt_hip6_copy_3d WT_HIP_COPY_3D(size_t);

/* The beginning of hipLaunchConfig_t. */
struct wt_hip_config {
    dim3 grid, block;
    size_t shared_bytes;
    hipStream_t stream;
};

/* That of HIP_LAUNCH_CONFIG. */
struct wt_hip_module_config {
    unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
    hipStream_t stream;
};

/* hipFunctionLaunchParams */
struct wt_hip_module_launch {
    hipFunction_t function;
    struct wt_hip_module_config config;
    void **parameters;
};

/* The beginning of hipGraphNodeParams. */
struct wt_hip_node_parameters {
    unsigned type, reserved[3];
    union {
        hipKernelNodeParams kernel;
        hipGraph_t child;
    };
};

/* That of hipMemAllocationProp in ROCm 7, the first that makes physical memory on the host. */
struct wt_hip7_allocation {
    unsigned type, handle_types, location;
};

#define WT_HIP_SAME(ours, theirs) _Static_assert((size_t)(ours) == (size_t)(theirs), #theirs)

#if HIP_VERSION_MAJOR < 6
WT_HIP_SAME(offsetof(struct wt_hip5_copy_3d, to_type), offsetof(HIP_MEMCPY3D, dstMemoryType));
WT_HIP_SAME(offsetof(struct wt_hip5_copy_3d, depth), offsetof(HIP_MEMCPY3D, Depth));
WT_HIP_SAME(WT_HIP5_HOST, hipMemoryTypeHost);
WT_HIP_SAME(WT_HIP5_UNIFIED, hipMemoryTypeUnified);
#else
WT_HIP_SAME(offsetof(struct wt_hip6_copy_3d, to_type), offsetof(HIP_MEMCPY3D, dstMemoryType));
WT_HIP_SAME(offsetof(struct wt_hip6_copy_3d, depth), offsetof(HIP_MEMCPY3D, Depth));
WT_HIP_SAME(WT_HIP6_HOST, hipMemoryTypeHost);
WT_HIP_SAME(WT_HIP6_MANAGED, hipMemoryTypeManaged);
WT_HIP_SAME(WT_HIP6_UNIFIED, hipMemoryTypeUnified);
WT_HIP_SAME(WT_HIP_NODE_KERNEL, hipGraphNodeTypeKernel);
WT_HIP_SAME(sizeof(struct wt_hip_module_launch), sizeof(hipFunctionLaunchParams));
#endif
WT_HIP_SAME(WT_HIP_NODE_CHILD, hipGraphNodeTypeGraph - hipGraphNodeTypeKernel);
WT_HIP_SAME(WT_HIP_NODE_EMPTY, hipGraphNodeTypeEmpty - hipGraphNodeTypeKernel);
WT_HIP_SAME(WT_HIP_LOCATION_DEVICE, hipMemLocationTypeDevice);
#if HIP_VERSION_MAJOR >= 7
WT_HIP_SAME(WT_HIP_COPY_WITHOUT_KERNEL, hipMemcpyDeviceToDeviceNoCU);
WT_HIP_SAME(offsetof(struct wt_hip_config, stream), offsetof(hipLaunchConfig_t, stream));
WT_HIP_SAME(offsetof(struct wt_hip_module_config, stream), offsetof(HIP_LAUNCH_CONFIG, hStream));
WT_HIP_SAME(offsetof(struct wt_hip_node_parameters, kernel), offsetof(hipGraphNodeParams, kernel));
WT_HIP_SAME(offsetof(struct wt_hip7_allocation, location), offsetof(hipMemAllocationProp, location.type));
#endif

#endif
