#include "sources/nvidia/listen/attachment.h"

#include <pthread.h>
#include <stdatomic.h>

#include "sources/nvidia/cupti_buffers.h"
#include "sources/nvidia/demand.h"
#include "sources/nvidia/devices.h"
#include "sources/nvidia/driver.h"
#include "sources/nvidia/listen/listeners.h"
#include "sources/nvidia/listen/subscribers.h"

/* Taken before the listeners' locks. With it, a second caller returns only once the first has attached. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool made;

/* They were never announced. */
static void note_older_contexts(void) {
    int count = 0;
    if (wt_driver.get_count(&count) != CUDA_SUCCESS) return;
    for (int device = 0; device < count; device++)
        if (wt_devices_is_active(device)) wt_buffers_note_context();
}

static void on_attached(bool inside_cuinit) {
    if (!inside_cuinit) note_older_contexts();
    made = true;
    wt_listeners_attach(inside_cuinit);
    wt_subscribers_attach();
    /* Again, since a handler from before main, as in a preloaded tool, runs only after that tool's destructors. */
    wt_subscribers_guard_exit();
    wt_listeners_guard_exit();
}

static void reset_in_child(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    made = false;
}

static void guard_fork(void) { pthread_atfork(NULL, NULL, reset_in_child); }

struct wt_error *wt_attachment_demand(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (made) return NULL;
    pthread_once(&once, guard_fork);
    pthread_mutex_lock(&lock);
    struct wt_error *error = made ? NULL : wt_tracer_demand(on_attached);
    pthread_mutex_unlock(&lock);
    if (error && error->code != WT_ERROR_NO_MEMORY) error->code = WT_ERROR_UNAVAILABLE;
    return error;
}

bool wt_attachment_is_made(void) { return made; }
