#include "sources/nvidia/functions.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/map.h"
#include "recorder/emit.h"
#include "sources/nvidia/driver.h"

enum { SEEN_SLOTS = 1 << 14, MAX_KERNELS = 1 << 18 };
#define AMBIGUOUS (WT_ABSENT - 1)

/* A function can be in either slot of a pair. One that is pushed out is only asked about again. */
static _Atomic uint64_t seen[SEEN_SLOTS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct wt_map local_bytes;

/* A record names no function. Kernels that share a name, as an autotuner's do, mostly differ in their registers,
 * which CUPTI rounds up to at least 16. */
static uint64_t key_of(const char *name, unsigned registers) {
    return wt_hash_bytes(name, strlen(name)) + wt_max(registers, 16);
}

/* The launch calls take a CUkernel in place of a CUfunction too, and the runtime passes one. */
static bool ask(CUfunction function, CUcontext context, CUfunction_attribute attribute, int *value) {
    uint32_t ordinal;
    CUdevice device;
    return wt_driver.get_function_attribute(value, attribute, function) == CUDA_SUCCESS ||
           (wt_driver.get_kernel_attribute && wt_cupti.get_device_id(context, &ordinal) == CUPTI_SUCCESS &&
            wt_driver.get(&device, (int)ordinal) == CUDA_SUCCESS &&
            wt_driver.get_kernel_attribute(value, attribute, (CUkernel)function, device) == CUDA_SUCCESS);
}

static void learn(CUfunction function, const CUpti_CallbackData *launch) {
    int bytes, registers;
    const bool was_muted = wt_emit_mute_thread(true);
    const bool known = ask(function, launch->context, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, &bytes) &&
                       ask(function, launch->context, CU_FUNC_ATTRIBUTE_NUM_REGS, &registers);
    wt_emit_mute_thread(was_muted);
    if (!known) return;
    const uint64_t key = key_of(launch->symbolName, (unsigned)registers);
    pthread_mutex_lock(&lock);
    const uint64_t before = wt_map_get(&local_bytes, key);
    if (before != WT_ABSENT || local_bytes.count < MAX_KERNELS)
        wt_map_put(&local_bytes, key, before == WT_ABSENT || before == (uint64_t)bytes ? (uint64_t)bytes : AMBIGUOUS);
    pthread_mutex_unlock(&lock);
}

void wt_functions_note(CUfunction function, const CUpti_CallbackData *launch) {
    /* With the name's address, since a handle may be used again once its module is unloaded. */
    const uint64_t tag = wt_hash_integer(wt_hash_integer((uintptr_t)function) ^ (uintptr_t)launch->symbolName);
    _Atomic uint64_t *pair = &seen[tag % SEEN_SLOTS & ~UINT64_C(1)];
    const uint64_t first = atomic_load_explicit(&pair[0], memory_order_relaxed);
    if (first == tag || atomic_load_explicit(&pair[1], memory_order_relaxed) == tag || !launch->symbolName) return;
    learn(function, launch);
    atomic_store_explicit(&pair[1], first, memory_order_relaxed);
    atomic_store_explicit(&pair[0], tag, memory_order_relaxed);
}

uint64_t wt_functions_local_bytes(const char *name, unsigned registers) {
    if (!name) return WT_ABSENT;
    const uint64_t key = key_of(name, registers);
    pthread_mutex_lock(&lock);
    const uint64_t bytes = wt_map_get(&local_bytes, key);
    pthread_mutex_unlock(&lock);
    return bytes == AMBIGUOUS ? WT_ABSENT : bytes;
}
