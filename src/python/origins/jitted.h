/* JAX's jitted functions, which launch their kernels from C++ and leave no Python frame of their own. */
#ifndef WT_PYTHON_ORIGINS_JITTED_H
#define WT_PYTHON_ORIGINS_JITTED_H

#include <Python.h>

/* A `__call__` for their type, which keeps an operator open around the type's own. NULL with an exception. */
PyObject *wt_jitted_wrap(PyTypeObject *type);

#endif
