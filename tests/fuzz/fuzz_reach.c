/* A loaded cubin, as the profiler reads it in the job before a replay. This file plays the driver and the snapshot. */
#include <elf.h>

#include "sources/nvidia/engines/cubins.h"
#include "sources/nvidia/engines/reach.h"
#include "targets.h"

enum { MAX_KERNELS = 8 };

static struct wt_loaded_cubin *loaded;

static CUresult get_module(CUmodule *module, CUfunction function WT_UNUSED) {
    *module = NULL;
    return CUDA_SUCCESS;
}

/* What becomes of a variable follows from the length of its name. */
static CUresult get_global(CUdeviceptr *address, size_t *bytes, CUmodule module WT_UNUSED, const char *name) {
    FUZZ_CHECK(!*name || ((const uint8_t *)name >= loaded->bytes &&
                          (const uint8_t *)strchr(name, '\0') < loaded->bytes + loaded->size));
    *address = *bytes = strlen(name);
    return *bytes % 4 ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

struct wt_cuda wt_cuda = {.FuncGetModule = get_module, .ModuleGetGlobal = get_global};

const struct wt_loaded_cubin *wt_cubins_loaded(void) { return loaded; }

uint64_t wt_engine_gpu_attribute(const struct wt_engine_gpu *gpu WT_UNUSED, CUdevice_attribute attribute WT_UNUSED) {
    return 0;
}

bool wt_launch_argument(const struct wt_launch *launch WT_UNUSED, CUfunction function WT_UNUSED, size_t index,
                        const uint8_t **value, size_t *bytes) {
    *value = loaded->bytes;
    *bytes = wt_min(loaded->size, sizeof(Elf64_Ehdr));
    return !index;
}

enum wt_place wt_snapshot_place(const struct wt_snapshot *snapshot WT_UNUSED, uint64_t address) {
    return address % 4 == 1 ? WT_PLACE_UNKNOWN : WT_PLACE_DEVICE;
}

bool wt_snapshot_covers(const struct wt_snapshot *snapshot WT_UNUSED, uint64_t address) { return address % 4 == 3; }

const char *wt_snapshot_include(struct wt_snapshot *snapshot WT_UNUSED, uint64_t address WT_UNUSED,
                                uint64_t bytes WT_UNUSED) {
    return NULL;
}

/* The input is a cubin. The kernels that are launched are those that its texts seem to name. */
void fuzz_reach(struct wt_cursor input) {
    static const char prefix[] = ".nv.info.";
    loaded = fuzz_keep(calloc(1, sizeof *loaded + input.left));
    loaded->size = input.left;
    memcpy(loaded->bytes, input.at, input.left);
    for (unsigned i = 0; i < MAX_KERNELS; i++) {
        const uint8_t *found = memmem(input.at, input.left, prefix, strlen(prefix));
        if (!found) return;
        wt_cursor_take(&input, (size_t)(found - input.at) + strlen(prefix));
        wt_reach_check(&(struct wt_snapshot){0}, &(struct wt_launch){.name = fuzz_string(input)}, NULL);
    }
}
