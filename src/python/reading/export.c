#include "python/reading/module.h"

#include <stdlib.h>

#include "base/clock.h"

/* To take the GIL from a busy thread takes milliseconds. */
#define POLL_PERIOD_NS (WT_SECOND / 10)

struct pause {
    PyThreadState *thread;
    uint64_t polled_ns;
};

/* Runs Python's signal handlers, so that Ctrl-C ends a long export. */
static bool has_raised(void *context) {
    struct pause *pause = context;
    if (wt_monotonic_ns() - pause->polled_ns < POLL_PERIOD_NS) return false;
    PyEval_RestoreThread(pause->thread);
    const bool raised = PyErr_CheckSignals() != 0;
    *pause = (struct pause){PyEval_SaveThread(), wt_monotonic_ns()};
    return raised;
}

PyObject *wt_py_export(PyObject *Py_UNUSED(module), PyObject *arguments) {
    struct wt_reader *reader;
    struct pause pause;
    struct wt_export_options options = {sizeof options, .stops = has_raised, .context = &pause};
    int replace;
    if (!PyArg_ParseTuple(arguments, "O&yzzp", wt_py_reader, &reader, &options.output, &options.format, &options.table,
                          &replace))
        return NULL;
    options.flags = replace ? WT_EXPORT_REPLACE : 0;
    char *warnings;
    pause = (struct pause){PyEval_SaveThread(), wt_monotonic_ns()};
    struct wt_error *error = wt_reader_export(reader, &options, &warnings);
    PyEval_RestoreThread(pause.thread);
    if (error && PyErr_Occurred()) {
        wt_error_free(error);
        return NULL;
    }
    if (error) return wt_python_raise(error);
    PyObject *result = PyUnicode_FromString(warnings ? warnings : "");
    free(warnings);
    return result;
}
