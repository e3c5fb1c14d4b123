/* What a kernel would do on a GPU, told from its compute capability alone. */
#ifndef WT_BINARY_GPUS_H
#define WT_BINARY_GPUS_H

#include "binary/inventory.h"
#include "tape/occupancy.h"

/* A compute capability as wt_arch_parse takes it, or a model such as "H100" or "NVIDIA GeForce RTX 4090". */
bool wt_gpu_parse(const char *text, uint32_t *cc);
/* Whether the driver loads the cubin, or compiles the PTX. */
bool wt_gpu_takes(uint32_t cc, const struct wt_image *image);

/* From best to worst. */
enum wt_support { WT_SUPPORT_NATIVE, WT_SUPPORT_JIT, WT_SUPPORT_NONE, WT_SUPPORT_KINDS };

struct wt_compatibility {
    uint32_t cc;
    size_t kernels[WT_SUPPORT_KINDS]; /* distinct ones, by the best way in which each runs */
    uint64_t ptx_version;             /* that the driver must know for the JIT; absent if none is needed */
    WT_ARRAY(struct wt_kernel_name) missing;
    struct wt_inventory unfiltered; /* its own */
};

/* The inventory must have been taken with `entries`. Of its filters only the name counts. Deinit it also if this fails.
 */
struct wt_error *wt_compatibility_init(struct wt_compatibility *compatibility, const struct wt_inventory *inventory,
                                       uint32_t cc);
/* Accepts a zeroed one. */
void wt_compatibility_deinit(struct wt_compatibility *compatibility);
/* "native", "jit", "partly" or "none" */
const char *wt_compatibility_verdict(const struct wt_compatibility *compatibility);

/* Zeros leave each choice to the kernel: its launch bounds, no dynamic shared memory, and its own architecture. */
struct wt_launch_plan {
    uint64_t block_threads, dynamic_shared_bytes;
    uint32_t cc;
};

struct wt_planned_occupancy {
    uint64_t block_threads; /* 0 if the block size, the GPU's limits or a figure of the kernel is unknown */
    uint32_t cc;
    struct wt_occupancy occupancy; /* not `known` if such a launch would fail */
    bool by_barriers;              /* which then stand behind WT_LIMITER_BLOCKS */
    const char *obstacle;          /* why it would fail */
};

struct wt_planned_occupancy wt_planned_occupancy_of(const struct wt_listed_kernel *kernel,
                                                    const struct wt_launch_plan *plan);

#endif
