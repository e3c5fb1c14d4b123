/* Background threads that stay out of the program's way. */
#ifndef WT_BASE_THREAD_H
#define WT_BASE_THREAD_H

#include "base/common.h"

/* Starts a detached thread with every signal blocked. `name` has at most 15 characters. False with errno set. */
bool wt_thread_start(const char *name, void *(*run)(void *argument), void *argument);

#endif
