#include "python/reading/module.h"

#include <stdlib.h>

/* Runs Python's signal handlers, so that Ctrl-C ends a long export. */
static bool has_raised(void *context) {
    PyThreadState **thread = context;
    PyEval_RestoreThread(*thread);
    const bool raised = PyErr_CheckSignals() != 0;
    *thread = PyEval_SaveThread();
    return raised;
}

PyObject *wt_py_export(PyObject *Py_UNUSED(module), PyObject *arguments) {
    struct wt_reader *reader;
    PyThreadState *thread;
    struct wt_export_options options = {sizeof options, .stops = has_raised, .context = &thread};
    int replace;
    if (!PyArg_ParseTuple(arguments, "O&yzzp", wt_py_reader, &reader, &options.output, &options.format, &options.table,
                          &replace))
        return NULL;
    options.flags = replace ? WT_EXPORT_REPLACE : 0;
    char *warnings;
    thread = PyEval_SaveThread();
    struct wt_error *error = wt_reader_export(reader, &options, &warnings);
    PyEval_RestoreThread(thread);
    if (error && PyErr_Occurred()) {
        wt_error_free(error);
        return NULL;
    }
    if (error) return wt_python_raise(error);
    PyObject *result = PyUnicode_FromString(warnings ? warnings : "");
    free(warnings);
    return result;
}
