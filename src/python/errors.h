/* Turns the libraries' errors into the exceptions of warptape.errors. For all extension modules. */
#ifndef WT_PYTHON_ERRORS_H
#define WT_PYTHON_ERRORS_H

#include <Python.h>

#include <warptape/common.h>

/* Frees the error, sets the exception and returns NULL. */
static inline PyObject *wt_python_raise(struct wt_error *error) {
    PyObject *message = PyUnicode_DecodeFSDefault(error->message);
    PyObject *errors = message ? PyImport_ImportModule("warptape.errors") : NULL;
    PyObject *exception = errors ? PyObject_CallMethod(errors, "_from_code", "iO", (int)error->code, message) : NULL;
    if (exception) PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    Py_XDECREF(errors);
    Py_XDECREF(message);
    wt_error_free(error);
    return NULL;
}

#endif
