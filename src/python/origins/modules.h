/* The paths of PyTorch's modules. A module is named once, with the GIL, and then looked up by its address without.
 *
 * Naming runs no Python code, so torch.compile, debuggers and signal handlers do not see it.
 */
#ifndef WT_PYTHON_ORIGINS_MODULES_H
#define WT_PYTHON_ORIGINS_MODULES_H

#include <Python.h>

#include <stdatomic.h>

/* It lasts as long as the process. */
struct wt_module_name {
    const char *path, *type;
};

/* The code of Module.__call__, whose first variable is the module. NULL while modules are not followed. */
extern _Atomic(const void *) wt_modules_call;

/* With the GIL, once. `wrappers` maps a class's name to the name of the child that it only wraps. */
void wt_modules_init(PyObject *module_type, PyObject *cell_type, PyObject *wrappers);
/* For a module that this thread is running. NULL if it has no name yet. */
const struct wt_module_name *wt_modules_find(const void *module);
/* Names the modules that this thread is running, and all that they hold. It takes the GIL. */
void wt_modules_name(void);

#endif
