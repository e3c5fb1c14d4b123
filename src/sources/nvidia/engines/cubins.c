#include "sources/nvidia/engines/cubins.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "sources/nvidia/engines/ledger.h"
#include "sources/nvidia/engines/results.h"
#include "tape/files.h"

#define MAX_KEPT_BYTES WT_GIB

static _Atomic(struct wt_loaded_cubin *) loaded;
static _Atomic uint64_t kept_bytes;

static struct wt_loaded_cubin *find(uint64_t id) {
    struct wt_loaded_cubin *cubin = loaded;
    while (cubin && cubin->id != id) cubin = cubin->next;
    return cubin;
}

/* On the thread that loads it. cuptiGetCubinCrc would deadlock here, and our own hash does not. */
static void CUPTIAPI on_cubin(const void *bytes, size_t size, uint64_t *id) {
    *id = wt_file_id(bytes, size);
    /* A kernel may use what another has put on the device's heap, which cannot be saved. This finds the symbol. */
    if (memmem(bytes, size, "\0malloc", sizeof "\0malloc"))
        wt_ledger_forbid_replay("the process has kernels that allocate memory");
    if (find(*id) || kept_bytes + size > MAX_KEPT_BYTES) return;
    const int saved_errno = errno;
    struct wt_loaded_cubin *cubin = malloc(sizeof *cubin + size);
    errno = saved_errno;
    if (!cubin) return;
    *cubin = (struct wt_loaded_cubin){.next = loaded, .id = *id, .size = size};
    memcpy(cubin->bytes, bytes, size);
    kept_bytes += size;
    while (!atomic_compare_exchange_weak(&loaded, &cubin->next, cubin)) continue;
}

void wt_cubins_listen(void) { wt_perf.RegisterComputeCrcCallback(on_cubin); }

const struct wt_loaded_cubin *wt_cubins_loaded(void) { return loaded; }

void wt_cubins_want(uint64_t id) {
    struct wt_loaded_cubin *cubin = find(id);
    if (cubin)
        cubin->wanted = true;
    else
        wt_results_note("some kernels have no SASS or lines on this tape, as their cubins were not kept: %s",
                        kept_bytes > MAX_KEPT_BYTES / 2
                            ? "too many were loaded; set CUDA_MODULE_LOADING=LAZY"
                            : "they were loaded before profiling began; use `warptape profile` to keep them all");
}

static void store(const struct wt_loaded_cubin *cubin) {
    struct wt_bytes text = {0};
    struct wt_file_part part = {wt_wall_ns(), cubin->id, WT_FILE_CUBIN, .bytes = cubin->size};
    for (; part.offset < cubin->size && wt_file_part_encode(cubin->bytes, cubin->size, part.offset, &text);
         part.offset += WT_FILE_PART_BYTES) {
        part.data = wt_results_string((const char *)text.items);
        wt_results_add(WT_KIND_FILE_PART, &part);
    }
    free(text.items);
}

void wt_cubins_store_wanted(void) {
    for (struct wt_loaded_cubin *cubin = loaded; cubin; cubin = cubin->next) {
        if (cubin->wanted && !cubin->stored) store(cubin);
        cubin->stored = cubin->wanted;
    }
}

void wt_cubins_forget_stored(void) {
    for (struct wt_loaded_cubin *cubin = loaded; cubin; cubin = cubin->next) cubin->wanted = cubin->stored = false;
}
