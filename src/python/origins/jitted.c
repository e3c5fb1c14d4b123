#include "python/origins/jitted.h"

#include <string.h>

#include "python/origins/chain.h"

static ternaryfunc original;

/* As JAX writes it: "jit(step)". One that was compiled ahead of time has that name only in its state. */
static void name_function(PyObject *function, char name[WT_NAME_BYTES]) {
    static PyObject *attribute;
    if (!attribute) attribute = PyUnicode_InternFromString("__name__");
    PyObject *plain = attribute ? PyObject_GetAttr(function, attribute) : NULL;
    PyErr_Clear();
    PyObject *state = plain ? NULL : PyObject_CallMethod(function, "__getstate__", NULL);
    PyObject *found = state && PyDict_Check(state) ? PyDict_GetItemString(state, "function_name") : plain;
    const char *text = found ? PyUnicode_AsUTF8AndSize(found, NULL) : NULL;
    PyErr_Clear();
    if (!text) text = "?";
    snprintf(name, WT_NAME_BYTES, strncmp(text, "jit(", 4) == 0 ? "%s" : "jit(%s)", text);
    Py_XDECREF(state);
    Py_XDECREF(plain);
}

static PyObject *call(PyObject *function, PyObject *arguments, PyObject *keywords) {
    char name[WT_NAME_BYTES];
    name_function(function, name);
    struct wt_origin_thread *thread = wt_threads_own();
    const bool is_open = thread && wt_chain_push(thread, name, name);
    PyObject *result = original(function, arguments, keywords);
    if (is_open) wt_nest_end(thread, &thread->operator_nest, name);
    return result;
}

PyObject *wt_jitted_wrap(PyTypeObject *type) {
    static PyMethodDef method = {"__call__", (PyCFunction)(void (*)(void))call, METH_VARARGS | METH_KEYWORDS, NULL};
    void *slot = original ? NULL : PyType_GetSlot(type, Py_tp_call);
    if (slot) memcpy(&original, &slot, sizeof original);
    return original ? PyDescr_NewMethod(type, &method) : PyErr_Format(PyExc_TypeError, "%R has no call", type);
}
