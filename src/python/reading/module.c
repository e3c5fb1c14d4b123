#include "python/reading/module.h"

#include <stdlib.h>

static const char reader_name[] = "warptape.reader";

int wt_py_reader(PyObject *capsule, void *reader) {
    return (*(struct wt_reader **)reader = PyCapsule_GetPointer(capsule, reader_name)) != NULL;
}

int wt_py_texts(PyObject *tuple, void *result) {
    *(const char ***)result = NULL;
    if (tuple == Py_None) return 1;
    const Py_ssize_t count = PyTuple_Size(tuple);
    const char **texts = count < 0 ? NULL : PyMem_Calloc((size_t)count + 1, sizeof *texts);
    if (!texts && count >= 0) PyErr_NoMemory();
    for (Py_ssize_t i = 0; texts && i < count; i++) {
        if (PyArg_Parse(PyTuple_GetItem(tuple, i), "y", &texts[i])) continue;
        PyMem_Free(texts);
        return 0;
    }
    return (*(const char ***)result = texts) != NULL;
}

void wt_py_append(PyObject **list, PyObject *item) {
    if (*list && (!item || PyList_Append(*list, item) != 0)) Py_CLEAR(*list);
    Py_XDECREF(item);
}

static void close_reader(PyObject *capsule) { wt_reader_close(PyCapsule_GetPointer(capsule, reader_name)); }

static PyObject *open_reader(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *path, **filters;
    unsigned long long start_ns, end_ns;
    int skip_bad_lines;
    if (!PyArg_ParseTuple(arguments, "yKKpO&", &path, &start_ns, &end_ns, &skip_bad_lines, wt_py_texts, &filters))
        return NULL;
    const struct wt_reader_options options = {sizeof options, filters, start_ns, end_ns,
                                              skip_bad_lines ? WT_READER_SKIP_BAD_LINES : 0};
    struct wt_reader *reader;
    PyThreadState *thread = PyEval_SaveThread();
    struct wt_error *error = wt_reader_open(path, &options, &reader);
    PyEval_RestoreThread(thread);
    PyMem_Free(filters);
    if (error) return wt_python_raise(error);
    PyObject *capsule = PyCapsule_New(reader, reader_name, close_reader);
    if (!capsule) wt_reader_close(reader);
    return capsule;
}

/* The reader's lock may be held for as long as a report takes, so this too lets go of the GIL. */
static PyObject *problems_of(struct wt_reader *reader, size_t count) {
    PyObject *problems = PyList_New(0);
    for (size_t i = 0; problems && i < count; i++) {
        PyThreadState *thread = PyEval_SaveThread();
        const char *problem = wt_reader_problem(reader, i);
        PyEval_RestoreThread(thread);
        wt_py_append(&problems, PyUnicode_DecodeUTF8(problem, (Py_ssize_t)strlen(problem), "replace"));
    }
    return problems;
}

static PyObject *status(PyObject *Py_UNUSED(module), PyObject *capsule) {
    struct wt_reader *reader;
    if (!wt_py_reader(capsule, &reader)) return NULL;
    struct wt_reader_status found = {.size = sizeof found};
    PyThreadState *thread = PyEval_SaveThread();
    struct wt_error *error = wt_reader_check(reader, &found);
    PyEval_RestoreThread(thread);
    if (error) return wt_python_raise(error);
    if (found.origin_ns == WT_ABSENT) found.origin_ns = found.start_ns = found.end_ns = 0;
    PyObject *problems = problems_of(reader, found.problems);
    if (!problems) return NULL;
    return Py_BuildValue("KKKKKNN", (unsigned long long)found.origin_ns, (unsigned long long)found.start_ns,
                         (unsigned long long)found.end_ns, (unsigned long long)found.processes,
                         (unsigned long long)found.lost, problems, PyBool_FromLong(found.complete));
}

PyObject *wt_py_take_text(struct wt_error *error, char *text) {
    if (error) return wt_python_raise(error);
    PyObject *result = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
    free(text);
    return result;
}

static PyObject *text(PyObject *Py_UNUSED(module), PyObject *arguments) {
    struct wt_reader *reader;
    int postmortem, json, all, color, instructions = 0;
    unsigned long long width, top;
    if (!PyArg_ParseTuple(arguments, "O&ppppKK|p", wt_py_reader, &reader, &postmortem, &json, &all, &color, &width,
                          &top, &instructions))
        return NULL;
    const uint64_t flags = (json ? WT_TEXT_JSON : 0) | (all ? WT_TEXT_ALL : 0) | (color ? WT_TEXT_COLOR : 0) |
                           (instructions ? WT_TEXT_INSTRUCTIONS : 0);
    const struct wt_text_options options = {sizeof options, flags, width, top};
    char *made = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    struct wt_error *error = (postmortem ? wt_reader_postmortem : wt_reader_report)(reader, &options, &made);
    PyEval_RestoreThread(thread);
    return wt_py_take_text(error, made);
}

static PyObject *tables(PyObject *Py_UNUSED(module), PyObject *capsule) {
    struct wt_reader *reader;
    if (!wt_py_reader(capsule, &reader)) return NULL;
    PyObject *names = PyList_New(0);
    const char *name;
    for (size_t i = 0; names && (name = wt_reader_table(reader, i)); i++)
        wt_py_append(&names, PyUnicode_FromString(name));
    return names;
}

static PyObject *columns(PyObject *Py_UNUSED(module), PyObject *arguments) {
    struct wt_reader *reader;
    const char *table, **wanted;
    if (!PyArg_ParseTuple(arguments, "O&yO&", wt_py_reader, &reader, &table, wt_py_texts, &wanted)) return NULL;
    const struct wt_table_options options = {.size = sizeof options, .columns = wanted};
    struct wt_rows *rows;
    PyThreadState *thread = PyEval_SaveThread();
    struct wt_error *error = wt_rows_open(reader, table, &options, &rows);
    PyEval_RestoreThread(thread);
    PyMem_Free(wanted);
    if (error) return wt_python_raise(error);
    PyObject *names = PyList_New(0);
    const char *name;
    for (size_t i = 0; names && (name = wt_rows_column(rows, i, NULL)); i++)
        wt_py_append(&names, PyUnicode_FromString(name));
    wt_rows_close(rows);
    return names;
}

static PyMethodDef functions[] = {
    {"open", open_reader, METH_VARARGS, NULL},
    {"status", status, METH_O, NULL},
    {"text", text, METH_VARARGS, NULL},
    {"tables", tables, METH_O, NULL},
    {"columns", columns, METH_VARARGS, NULL},
    {"stream", wt_py_stream, METH_VARARGS, NULL},
    {"schema", wt_py_schema, METH_O, NULL},
    {"next_rows", wt_py_next_rows, METH_O, NULL},
    {"bins", wt_py_bins, METH_VARARGS, NULL},
    {"export", wt_py_export, METH_VARARGS, NULL},
    {"inspect", wt_py_inspect, METH_VARARGS, NULL},
    {"inspection_summary", wt_py_inspection_summary, METH_VARARGS, NULL},
    {"inspection_sass", wt_py_inspection_sass, METH_VARARGS, NULL},
    {"inspection_image", wt_py_inspection_image, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "warptape._reading", .m_methods = functions};

PyMODINIT_FUNC PyInit__reading(void);
PyMODINIT_FUNC PyInit__reading(void) { return PyModuleDef_Init(&definition); }
