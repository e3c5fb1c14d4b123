/* Reads the calling thread's contextvars.Context without the GIL.
 *
 * An event loop switches tasks without telling anyone, and a framework launches with the GIL released. What says which
 * task is running is the context that the thread has entered. Only that thread can leave it or change its mapping, the
 * mapping's tree is immutable, and the thread keeps both alive. So the thread itself may walk it at any time, as long
 * as it touches no reference count.
 *
 * Nothing here is compiled against an interpreter's private headers: the two offsets are found by looking. */
#ifndef WT_PYTHON_RECORDING_CONTEXTS_H
#define WT_PYTHON_RECORDING_CONTEXTS_H

#include <Python.h>

#include <stdbool.h>

/* Needs the GIL, and `entered` to be entered. `unused` is another context, and `node_types` the tuple of the types of
 * which mappings are built. False if the interpreter is not laid out as expected. */
bool wt_contexts_learn(PyObject *entered, PyObject *unused, PyObject *node_types);

/* The rest needs that to have succeeded. Results are borrowed. */

/* NULL if the thread is in no Context.run. `thread` is the caller's own. */
PyObject *wt_context_entered(PyThreadState *thread);
/* Whether the thread had a context before it entered this one. */
bool wt_context_is_nested(PyObject *context);
/* A variable's value that has exactly this type, or NULL. `unshared` may be NULL, and otherwise needs the GIL: it says
 * whether the value can be reached through this context alone, and so by no copy of it. */
PyObject *wt_context_find(PyObject *context, PyTypeObject *type, bool *unshared);

#endif
