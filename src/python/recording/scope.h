/* warptape.scope and the objects that it returns. */
#ifndef WT_PYTHON_RECORDING_SCOPE_H
#define WT_PYTHON_RECORDING_SCOPE_H

#include <Python.h>

#include <stdbool.h>

/* Adds `scope` and `Scope` to the module. False with an exception. */
bool wt_scope_add_to(PyObject *module);

#endif
