/* A copy of a context's memory from before a kernel, so that the kernel can run again and leave no trace.
 *
 * CUPTI's own replay and its checkpoints also put back pinned host memory, which would undo what a data loader's thread
 * wrote meanwhile. This never writes to the host: it only finds out whether the kernel did. All of it runs while the
 * other threads are held and nothing is traced. A text that is returned says why the kernel cannot be replayed.
 */
#ifndef WT_SOURCES_NVIDIA_ENGINES_SNAPSHOT_H
#define WT_SOURCES_NVIDIA_ENGINES_SNAPSHOT_H

#include "base/array.h"
#include "sources/nvidia/engines/gpu.h"

enum wt_place { WT_PLACE_UNKNOWN, WT_PLACE_DEVICE, WT_PLACE_HOST, WT_PLACE_MANAGED, WT_PLACE_ELSEWHERE };

struct wt_span_of_memory {
    uint64_t live, saved, bytes; /* as the comparing kernel reads them */
};

/* Set `gpu` and `stream` in a zeroed one. */
struct wt_snapshot {
    struct wt_engine_gpu *gpu;
    CUstream stream;
    WT_ARRAY(struct wt_span_of_memory) regions, pinned, blocks, written;
    uint64_t pinned_hash;
    CUdeviceptr before, after, table;
    size_t eviction_blocks;
    uint32_t *differs; /* for each block */
};

/* Where an address lies. WT_PLACE_DEVICE is memory of this context that kernels can read and write. */
enum wt_place wt_snapshot_place(const struct wt_snapshot *snapshot, uint64_t address);

/* What is to be saved: all of the ledger, and any more. */
const char *wt_snapshot_list(struct wt_snapshot *snapshot);
const char *wt_snapshot_include(struct wt_snapshot *snapshot, uint64_t address, uint64_t bytes);
bool wt_snapshot_covers(const struct wt_snapshot *snapshot, uint64_t address);

const char *wt_snapshot_take(struct wt_snapshot *snapshot, bool to_evict);
/* After the program's own launch: finds what it wrote, and keeps that too. */
const char *wt_snapshot_keep_result(struct wt_snapshot *snapshot);
/* Before each pass: puts back what that launch wrote, and empties L2 if it was taken `to_evict`. */
bool wt_snapshot_rewind(struct wt_snapshot *snapshot);
/* After the last: memory is again, to the bit, as the program's own launch left it. */
bool wt_snapshot_restore_result(struct wt_snapshot *snapshot);
void wt_snapshot_deinit(struct wt_snapshot *snapshot);

#endif
