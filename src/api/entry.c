/* The entry point for the driver, and for the library that `watch` preloads. */
#include <link.h>

#include "config/tools.h"
#include "sources/amd/hip.h"
#include "sources/nvidia/capture.h"
#include "sources/nvidia/demand.h"
#include "sources/nvidia/watcher.h"

WT_API int InitializeInjection(void);

static int count_loads(struct dl_phdr_info *object, size_t size WT_UNUSED, void *loads) {
    *(uint64_t *)loads = object->dlpi_adds;
    return 1;
}

/* Wraps the vendors' libraries that have been loaded since the last call. Without a lock, since a caller may hold the
 * loader's. Threads that race each do the work, and none goes on before it is done. */
static void attach(void) {
    static _Thread_local bool attaching; /* our own lookups come back here */
    static _Atomic uint64_t loads_seen;
    uint64_t loads = 0;
    if (attaching || (dl_iterate_phdr(count_loads, &loads) && loads == loads_seen)) return;
    attaching = true;
    wt_cuda_attach();
    wt_hip_attach();
    loads_seen = loads;
    attaching = false;
}

/* cuInit calls this in the library that CUDA_INJECTION64_PATH names. It always succeeds: the job must go on. */
int InitializeInjection(void) {
    const int saved_errno = errno;
    int cancellable;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    int (*const other_copy)(void) = (int (*)(void))wt_home_enter("InitializeInjection", WT_CUDA_VARIABLE);
    if (other_copy) {
        other_copy();
    } else if (wt_watcher_is_on()) {
        attach();
    } else {
        wt_session_start();
        wt_capture_begin(true);
        wt_demand_serve(true);
    }
    pthread_setcancelstate(cancellable, NULL);
    errno = saved_errno;
    return 1;
}
