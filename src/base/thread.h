/* Background threads that stay out of the program's way. */
#ifndef WT_BASE_THREAD_H
#define WT_BASE_THREAD_H

#include <pthread.h>

#include "base/common.h"

/* Starts a detached thread with every signal blocked. `name` has at most 15 characters. False with errno set. */
bool wt_thread_start(const char *name, void *(*run)(void *argument), void *argument);

/* Likewise, but it must be joined. That is for a thread that uses a loaded library: after its function returns it still
 * runs the library's thread destructors, which must end before the library or the process does. */
bool wt_thread_start_joinable(const char *name, void *(*run)(void *argument), void *argument, pthread_t *thread);
/* False if it has not ended by that monotonic time. It is then detached, and what it uses must stay. */
bool wt_thread_join(pthread_t thread, uint64_t deadline_ns);

#endif
