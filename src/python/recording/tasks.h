/* Scopes inside an event loop. There a scope is a span, kept in a context variable: so it is set aside at each await,
 * and inherited by child tasks and by asyncio.to_thread. Everything here needs the GIL. */
#ifndef WT_PYTHON_RECORDING_TASKS_H
#define WT_PYTHON_RECORDING_TASKS_H

#include <Python.h>

#include <stdbool.h>

struct wt_task_span;

bool wt_tasks_init(void);
/* Has the recorder ask which task is running, once wt_contexts_learn has taken these arguments and a trial has passed.
 * Without that, spans still nest but hold no GPU work. */
bool wt_tasks_follow(PyObject *entered, PyObject *unused, PyObject *node_types);
/* Returns once no thread is reading its context. For before the interpreter frees the states of daemon threads. */
void wt_tasks_unfollow(void);

/* Whether a scope that begins now belongs to a task, and not to `thread`, which is the caller's. */
bool wt_task_is_running(PyThreadState *thread);

/* False with an exception. `*span` is NULL if nobody is listening. */
bool wt_task_span_begin(const char *name, const char *tag, struct wt_task_span **span);
/* Whether the running task began it. */
bool wt_task_span_is_own(const struct wt_task_span *span);
/* Any task or thread may end it, in any order. False with an exception, though it has ended then too. */
bool wt_task_span_end(struct wt_task_span *span);

#endif
