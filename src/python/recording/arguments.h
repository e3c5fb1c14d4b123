/* Arguments of the functions that are called too often for PyArg_ParseTupleAndKeywords. */
#ifndef WT_PYTHON_RECORDING_ARGUMENTS_H
#define WT_PYTHON_RECORDING_ARGUMENTS_H

#include <Python.h>

#include <stdbool.h>

enum { WT_MAX_PARAMETERS = 2 };

struct wt_signature {
    const char *function;
    Py_ssize_t required, count;
    const char *names[WT_MAX_PARAMETERS];
};

/* Puts a METH_FASTCALL | METH_KEYWORDS call's arguments in the signature's order, borrowed, and None for those that
 * were left out. False with an exception. */
bool wt_arguments_sort(const struct wt_signature *signature, PyObject *const *given, Py_ssize_t positional,
                       PyObject *keywords, PyObject *sorted[WT_MAX_PARAMETERS]);

/* Sets a TypeError, and returns NULL. */
PyObject *wt_argument_refuse(const struct wt_signature *signature, int index, const char *expected, PyObject *value);

/* A string as UTF-8, with surrogates and NULs written as escapes. `holder` keeps `bytes` alive. */
struct wt_text {
    const char *bytes;
    PyObject *holder;
};

/* False with an exception. */
bool wt_text_init(struct wt_text *text, PyObject *string);
static inline void wt_text_deinit(struct wt_text *text) { Py_XDECREF(text->holder); }

#endif
