/* The capsules of Arrow's PyCapsule interface, and a stream's batches as dicts for those who have no Arrow. */
#include "python/reading/module.h"

#include <stdlib.h>

static const char stream_name[] = "arrow_array_stream", schema_name[] = "arrow_schema";

/* A consumer moves the struct out, and leaves it without a `release`. */
static void drop_stream(struct ArrowArrayStream *stream) {
    if (stream->release) stream->release(stream);
    free(stream);
}

static void drop_schema(struct ArrowSchema *schema) {
    if (schema->release) schema->release(schema);
    free(schema);
}

static void destroy_stream(PyObject *capsule) { drop_stream(PyCapsule_GetPointer(capsule, stream_name)); }
static void destroy_schema(PyObject *capsule) { drop_schema(PyCapsule_GetPointer(capsule, schema_name)); }

PyObject *wt_py_stream(PyObject *Py_UNUSED(module), PyObject *arguments) {
    struct wt_reader *reader;
    const char *table, **columns;
    int categorical;
    unsigned long long batch_rows;
    if (!PyArg_ParseTuple(arguments, "O&ypKO&", wt_py_reader, &reader, &table, &categorical, &batch_rows, wt_py_texts,
                          &columns))
        return NULL;
    const struct wt_table_options options = {sizeof options, columns, categorical ? WT_TABLE_CATEGORICAL : 0,
                                             batch_rows};
    struct ArrowArrayStream *stream = calloc(1, sizeof *stream);
    PyThreadState *thread = PyEval_SaveThread();
    struct wt_error *error = stream ? wt_reader_arrow(reader, table, &options, stream) : NULL;
    PyEval_RestoreThread(thread);
    PyMem_Free(columns);
    if (!stream) return PyErr_NoMemory();
    PyObject *capsule = error ? wt_python_raise(error) : PyCapsule_New(stream, stream_name, destroy_stream);
    if (!capsule) drop_stream(stream);
    return capsule;
}

PyObject *wt_py_schema(PyObject *Py_UNUSED(module), PyObject *stream_capsule) {
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(stream_capsule, stream_name);
    if (!stream) return NULL;
    struct ArrowSchema *schema = calloc(1, sizeof *schema);
    if (!schema) return PyErr_NoMemory();
    PyObject *capsule =
        stream->get_schema(stream, schema) ? PyErr_NoMemory() : PyCapsule_New(schema, schema_name, destroy_schema);
    if (!capsule) drop_schema(schema);
    return capsule;
}

static bool bit(const void *bits, int64_t index) { return ((const uint8_t *)bits)[index / 8] >> index % 8 & 1; }

static PyObject *texts_of(const struct ArrowArray *dictionary) {
    const int32_t *offsets = dictionary->buffers[1];
    const char *bytes = dictionary->buffers[2];
    PyObject *texts = PyList_New(0);
    for (int64_t i = 0; texts && i < dictionary->length; i++)
        wt_py_append(&texts, PyUnicode_FromStringAndSize(bytes + offsets[i], offsets[i + 1] - offsets[i]));
    return texts;
}

static PyObject *value_of(const struct ArrowArray *array, char format, PyObject *texts, int64_t row) {
    const void *values = array->buffers[1];
    if (!bit(array->buffers[0], row)) return Py_NewRef(Py_None);
    switch (format) {
    case 'l': return PyLong_FromLongLong(((const int64_t *)values)[row]);
    case 'L': return PyLong_FromUnsignedLongLong(((const uint64_t *)values)[row]);
    case 'g': return PyFloat_FromDouble(((const double *)values)[row]);
    case 'b': return PyBool_FromLong(bit(values, row));
    default: return Py_XNewRef(PyList_GetItem(texts, ((const int32_t *)values)[row]));
    }
}

static bool set_column(PyObject *rows, const struct ArrowSchema *schema, const struct ArrowArray *array) {
    PyObject *name = PyUnicode_FromString(schema->name);
    PyObject *texts = !name ? NULL : array->dictionary ? texts_of(array->dictionary) : Py_NewRef(Py_None);
    bool done = texts;
    for (int64_t row = 0; done && row < array->length; row++) {
        PyObject *value = value_of(array, *schema->format, texts, row);
        done = value && PyDict_SetItem(PyList_GetItem(rows, row), name, value) == 0;
        Py_XDECREF(value);
    }
    Py_XDECREF(texts);
    Py_XDECREF(name);
    return done;
}

PyObject *wt_py_next_rows(PyObject *Py_UNUSED(module), PyObject *capsule) {
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, stream_name);
    if (!stream) return NULL;
    struct ArrowSchema schema = {0};
    struct ArrowArray batch = {0};
    PyThreadState *thread = PyEval_SaveThread();
    /* Damage is counted and passed over, so only memory can fail. */
    const bool failed = stream->get_schema(stream, &schema) || stream->get_next(stream, &batch);
    PyEval_RestoreThread(thread);
    PyObject *rows = failed ? PyErr_NoMemory() : PyList_New(0);
    for (int64_t i = 0; rows && i < batch.length; i++) wt_py_append(&rows, PyDict_New());
    for (int64_t i = 0; rows && i < batch.n_children; i++)
        if (!set_column(rows, schema.children[i], batch.children[i])) Py_CLEAR(rows);
    if (batch.release) batch.release(&batch);
    if (schema.release) schema.release(&schema);
    return rows;
}
