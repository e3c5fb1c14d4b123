/* The entry point for the driver, and for the library that `watch` preloads. */
#include "config/tools.h"
#include "sources/nvidia/capture.h"
#include "sources/nvidia/demand.h"
#include "sources/nvidia/watcher.h"

WT_API int InitializeInjection(void);

/* cuInit calls this in the library that CUDA_INJECTION64_PATH names. It always succeeds: the job must go on. */
int InitializeInjection(void) {
    const int saved_errno = errno;
    int cancellable;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    int (*const other_copy)(void) = (int (*)(void))wt_home_enter("InitializeInjection", WT_CUDA_VARIABLE);
    if (other_copy) {
        other_copy();
    } else if (wt_watcher_is_on()) {
        wt_watcher_attach();
    } else {
        wt_session_start();
        wt_capture_begin(true);
        wt_demand_serve(true);
    }
    pthread_setcancelstate(cancellable, NULL);
    errno = saved_errno;
    return 1;
}
