/* What the public functions owe to whoever calls them. */
#ifndef WT_BASE_CALLER_H
#define WT_BASE_CALLER_H

#include <errno.h>
#include <pthread.h>

struct wt_caller {
    int saved_errno, cancellable;
};

static inline struct wt_caller wt_caller_save(void) {
    struct wt_caller caller = {errno, 0};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancellable);
    return caller;
}

static inline void wt_caller_restore(const struct wt_caller *caller) {
    pthread_setcancelstate(caller->cancellable, NULL);
    errno = caller->saved_errno;
}

/* Until the end of the block the thread is not cancelled, and then it gets its errno back. */
#define WT_SPARE_CALLER                                                                                                \
    __attribute__((cleanup(wt_caller_restore), unused)) const struct wt_caller spared_caller = wt_caller_save()

#endif
