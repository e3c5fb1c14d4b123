#include "base/thread.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>

bool wt_thread_start(const char *name, void *(*run)(void *argument), void *argument) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    const int result = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (result != 0) {
        errno = result;
        return false;
    }
    pthread_setname_np(thread, name);
    /* A caller that is pinned to one CPU must not have to share it with us. Its cpuset still applies. */
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1) {
        memset(&cpus, 0xff, sizeof cpus);
        pthread_setaffinity_np(thread, sizeof cpus, &cpus);
    }
    pthread_detach(thread);
    return true;
}
