#include "base/thread.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"

bool wt_thread_start_joinable(const char *name, void *(*run)(void *argument), void *argument, pthread_t *thread) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const int result = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (result != 0) {
        errno = result;
        return false;
    }
    pthread_setname_np(*thread, name);
    /* A caller that is pinned to one CPU must not have to share it with us. Its cpuset still applies. */
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1) {
        memset(&cpus, 0xff, sizeof cpus);
        pthread_setaffinity_np(*thread, sizeof cpus, &cpus);
    }
    return true;
}

bool wt_thread_start(const char *name, void *(*run)(void *argument), void *argument) {
    pthread_t thread;
    if (!wt_thread_start_joinable(name, run, argument, &thread)) return false;
    pthread_detach(thread);
    return true;
}

/* It polls, since before glibc 2.31 a timed join goes by the wall clock, which can step. */
bool wt_thread_join(pthread_t thread, uint64_t deadline_ns) {
    while (pthread_tryjoin_np(thread, NULL) != 0) {
        if (wt_monotonic_ns() >= deadline_ns) {
            pthread_detach(thread);
            return false;
        }
        wt_sleep_ns(WT_MS);
    }
    return true;
}
