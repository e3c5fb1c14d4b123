#include "python/recording/arguments.h"

#include <string.h>

static bool place_keyword(const struct wt_signature *signature, PyObject *keyword, PyObject *value, PyObject **sorted) {
    for (Py_ssize_t i = 0; i < signature->count; i++) {
        if (PyUnicode_CompareWithASCIIString(keyword, signature->names[i]) != 0) continue;
        if (sorted[i]) {
            PyErr_Format(PyExc_TypeError, "%s() got multiple values for argument %R", signature->function, keyword);
            return false;
        }
        sorted[i] = value;
        return true;
    }
    PyErr_Format(PyExc_TypeError, "%s() got an unexpected keyword argument %R", signature->function, keyword);
    return false;
}

bool wt_arguments_sort(const struct wt_signature *signature, PyObject *const *given, Py_ssize_t positional,
                       PyObject *keywords, PyObject *sorted[WT_MAX_PARAMETERS]) {
    if (positional > signature->count) {
        PyErr_Format(PyExc_TypeError, "%s() takes no argument after '%s', but got %zd", signature->function,
                     signature->names[signature->count - 1], positional - signature->count);
        return false;
    }
    for (Py_ssize_t i = 0; i < WT_MAX_PARAMETERS; i++) sorted[i] = i < positional ? given[i] : NULL;
    for (Py_ssize_t i = 0, count = keywords ? PyTuple_Size(keywords) : 0; i < count; i++)
        if (!place_keyword(signature, PyTuple_GetItem(keywords, i), given[positional + i], sorted)) return false;
    for (Py_ssize_t i = positional; i < WT_MAX_PARAMETERS; i++) {
        if (sorted[i]) continue;
        if (i < signature->required) {
            PyErr_Format(PyExc_TypeError, "%s() is missing the argument '%s'", signature->function,
                         signature->names[i]);
            return false;
        }
        sorted[i] = Py_None;
    }
    return true;
}

PyObject *wt_argument_refuse(const struct wt_signature *signature, int index, const char *expected, PyObject *value) {
    PyObject *type = PyObject_GetAttrString((PyObject *)Py_TYPE(value), "__name__");
    if (type)
        PyErr_Format(PyExc_TypeError, "%s() argument '%s' must be %s, not %S", signature->function,
                     signature->names[index], expected, type);
    Py_XDECREF(type);
    return NULL;
}

static PyObject *escaped(PyObject *string) {
    PyObject *bytes = PyUnicode_AsEncodedString(string, "utf-8", "backslashreplace");
    PyObject *result = bytes ? PyObject_CallMethod(bytes, "replace", "y#y", "", (Py_ssize_t)1, "\\x00") : NULL;
    Py_XDECREF(bytes);
    return result;
}

bool wt_text_init(struct wt_text *text, PyObject *string) {
    Py_ssize_t size;
    text->bytes = PyUnicode_AsUTF8AndSize(string, &size);
    if (text->bytes && strlen(text->bytes) == (size_t)size) {
        Py_INCREF(string);
        text->holder = string;
        return true;
    }
    PyErr_Clear();
    text->holder = escaped(string);
    text->bytes = text->holder ? PyBytes_AsString(text->holder) : NULL;
    return text->bytes != NULL;
}
