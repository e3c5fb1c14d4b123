/* warptape/inspect.h. An inspection is a capsule, as a reader is. */
#include "python/reading/module.h"

#include <stdlib.h>
#include <warptape/inspect.h>

static const char capsule_name[] = "warptape.inspection";

static int inspection_of(PyObject *capsule, void *inspection) {
    return (*(struct wt_inspection **)inspection = PyCapsule_GetPointer(capsule, capsule_name)) != NULL;
}

static int optional_text(PyObject *object, void *text) { return object == Py_None || PyArg_Parse(object, "y", text); }

static void close_inspection(PyObject *capsule) { wt_inspection_close(PyCapsule_GetPointer(capsule, capsule_name)); }

PyObject *wt_py_inspect(PyObject *Py_UNUSED(module), PyObject *arguments) {
    struct wt_inspection_options options = {.size = sizeof options};
    const char *path;
    Py_ssize_t bytes = 0;
    if (!PyArg_ParseTuple(arguments, "yz#O&O&O&", &path, &options.listing, &bytes, optional_text, &options.name,
                          optional_text, &options.arch, optional_text, &options.nvdisasm))
        return NULL;
    options.listing_bytes = (size_t)bytes;
    struct wt_inspection *inspection;
    PyThreadState *thread = PyEval_SaveThread();
    struct wt_error *error = wt_inspection_open(path, &options, &inspection);
    PyEval_RestoreThread(thread);
    if (error) return wt_python_raise(error);
    PyObject *capsule = PyCapsule_New(inspection, capsule_name, close_inspection);
    if (!capsule) wt_inspection_close(inspection);
    return capsule;
}

PyObject *wt_py_inspection_summary(PyObject *Py_UNUSED(module), PyObject *arguments) {
    struct wt_inspection *inspection;
    unsigned long long block, dynamic_shared_bytes;
    int details;
    const char *gpu = NULL;
    if (!PyArg_ParseTuple(arguments, "O&pKKO&", inspection_of, &inspection, &details, &block, &dynamic_shared_bytes,
                          optional_text, &gpu))
        return NULL;
    const struct wt_summary_options options = {sizeof options, details ? WT_SUMMARY_DETAILS : 0, block,
                                               dynamic_shared_bytes, gpu};
    char *json;
    PyThreadState *thread = PyEval_SaveThread();
    struct wt_error *error = wt_inspection_summary(inspection, &options, &json);
    PyEval_RestoreThread(thread);
    return wt_py_take_text(error, json);
}

PyObject *wt_py_inspection_sass(PyObject *Py_UNUSED(module), PyObject *arguments) {
    struct wt_inspection *inspection;
    int format;
    PyObject *tuple;
    if (!PyArg_ParseTuple(arguments, "O&iO!", inspection_of, &inspection, &format, &PyTuple_Type, &tuple)) return NULL;
    const size_t count = (size_t)PyTuple_Size(tuple);
    size_t *kernels = PyMem_Calloc(count + 1, sizeof *kernels);
    if (!kernels) return PyErr_NoMemory();
    for (size_t i = 0; i < count && !PyErr_Occurred(); i++)
        kernels[i] = PyLong_AsSize_t(PyTuple_GetItem(tuple, (Py_ssize_t)i));
    PyObject *result = NULL;
    if (!PyErr_Occurred()) {
        char *text;
        PyThreadState *thread = PyEval_SaveThread();
        struct wt_error *error =
            wt_inspection_sass(inspection, kernels, count, (enum wt_inspection_format)format, &text);
        PyEval_RestoreThread(thread);
        result = wt_py_take_text(error, text);
    }
    PyMem_Free(kernels);
    return result;
}

PyObject *wt_py_inspection_image(PyObject *Py_UNUSED(module), PyObject *arguments) {
    struct wt_inspection *inspection;
    Py_ssize_t image;
    if (!PyArg_ParseTuple(arguments, "O&n", inspection_of, &inspection, &image)) return NULL;
    void *data;
    size_t size;
    PyThreadState *thread = PyEval_SaveThread();
    struct wt_error *error = wt_inspection_image(inspection, (size_t)image, &data, &size);
    PyEval_RestoreThread(thread);
    if (error) return wt_python_raise(error);
    PyObject *result = PyBytes_FromStringAndSize(data, (Py_ssize_t)size);
    free(data);
    return result;
}
