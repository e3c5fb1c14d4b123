/* warptape._origins. _origins.pyi says what each function does. */
#include "python/origins/frames.h"

#include <warptape/record.h>

#include "python/origins/allocator.h"
#include "python/origins/chain.h"
#include "python/origins/jitted.h"
#include "python/origins/libtorch.h"
#include "python/origins/lines.h"
#include "python/origins/modules.h"
#include "python/origins/ranges.h"

/* NULL until init_modules. */
static PyObject *module_call;

static PyObject *init(PyObject *self WT_UNUSED, PyObject *arguments) {
    static bool tried, works;
    PyObject *code, *local;
    if (!PyArg_ParseTuple(arguments, "OO", &code, &local)) return NULL;
    if (PyInterpreterState_GetID(PyInterpreterState_Get()) != 0) Py_RETURN_FALSE;
    if (!tried) works = wt_frames_init(code, local) && wt_threads_init();
    tried = true;
    return PyBool_FromLong(works);
}

static PyObject *close_python(PyObject *self WT_UNUSED, PyObject *unused WT_UNUSED) {
    PyThreadState *state = PyEval_SaveThread();
    wt_threads_close_python();
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *hide(PyObject *self WT_UNUSED, PyObject *folder) {
    PyObject *bytes;
    if (!PyUnicode_FSConverter(folder, &bytes)) return NULL;
    wt_lines_hide(PyBytes_AsString(bytes));
    Py_DECREF(bytes);
    Py_RETURN_NONE;
}

static PyObject *follow(PyObject *self WT_UNUSED, PyObject *on) {
    wt_origin_follow(on == Py_True ? wt_chain_current : NULL);
    Py_RETURN_NONE;
}

static PyObject *expect_recording(PyObject *self WT_UNUSED, PyObject *unused WT_UNUSED) {
    wt_threads_may_emit = true;
    Py_RETURN_NONE;
}

static PyObject *note(PyObject *self WT_UNUSED, PyObject *message) {
    const char *text = PyUnicode_AsUTF8AndSize(message, NULL);
    if (!text) return NULL;
    wt_note_add("origins", text);
    Py_RETURN_NONE;
}

static PyObject *load_torch(PyObject *self WT_UNUSED, PyObject *unused WT_UNUSED) {
    return Py_BuildValue("z", wt_libtorch_load());
}

static PyObject *init_nodes(PyObject *self WT_UNUSED, PyObject *arguments) {
    PyObject *node, *gradient;
    unsigned long long sequence;
    if (!PyArg_ParseTuple(arguments, "OOK", &node, &gradient, &sequence)) return NULL;
    wt_libtorch_begin_probe(sequence);
    PyObject *result = PyObject_CallFunctionObjArgs(node, gradient, NULL);
    const bool works = wt_libtorch_end_probe();
    if (!result) return NULL;
    Py_DECREF(result);
    return PyBool_FromLong(works);
}

static PyObject *init_modules(PyObject *self WT_UNUSED, PyObject *arguments) {
    PyObject *code, *module_type, *cell_type, *wrappers;
    if (!PyArg_ParseTuple(arguments, "OO!O!O!", &code, &PyType_Type, &module_type, &PyType_Type, &cell_type,
                          &PyDict_Type, &wrappers))
        return NULL;
    wt_modules_init(module_type, cell_type, wrappers);
    module_call = Py_NewRef(code);
    Py_RETURN_NONE;
}

static PyObject *init_steps(PyObject *self WT_UNUSED, PyObject *arguments) {
    PyObject *code;
    unsigned index;
    if (!PyArg_ParseTuple(arguments, "OI", &code, &index)) return NULL;
    wt_ranges_init(Py_NewRef(code), index);
    Py_RETURN_NONE;
}

static PyObject *init_memory(PyObject *self WT_UNUSED, PyObject *unused WT_UNUSED) {
    return PyBool_FromLong(wt_allocator_init());
}

static PyObject *follow_torch(PyObject *self WT_UNUSED, PyObject *argument) {
    const bool on = argument == Py_True;
    if (on) wt_threads_reset();
    wt_modules_call = on ? module_call : NULL;
    wt_allocator_follow(on);
    wt_libtorch_follow(on);
    Py_RETURN_NONE;
}

static PyObject *set_memory(PyObject *self WT_UNUSED, PyObject *arguments) {
    unsigned device;
    unsigned long long allocated, reserved;
    if (!PyArg_ParseTuple(arguments, "IKK", &device, &allocated, &reserved)) return NULL;
    wt_allocator_set(device, allocated, reserved);
    Py_RETURN_NONE;
}

static PyObject *wrap_jitted(PyObject *self WT_UNUSED, PyObject *arguments) {
    PyObject *type;
    return PyArg_ParseTuple(arguments, "O!", &PyType_Type, &type) ? wt_jitted_wrap((PyTypeObject *)type) : NULL;
}

static PyMethodDef methods[] = {
    {"init", init, METH_VARARGS, NULL},
    {"close", close_python, METH_NOARGS, NULL},
    {"hide", hide, METH_O, NULL},
    {"follow", follow, METH_O, NULL},
    {"expect_recording", expect_recording, METH_NOARGS, NULL},
    {"note", note, METH_O, NULL},
    {"load_torch", load_torch, METH_NOARGS, NULL},
    {"init_nodes", init_nodes, METH_VARARGS, NULL},
    {"init_modules", init_modules, METH_VARARGS, NULL},
    {"init_steps", init_steps, METH_VARARGS, NULL},
    {"init_memory", init_memory, METH_NOARGS, NULL},
    {"follow_torch", follow_torch, METH_O, NULL},
    {"set_memory", set_memory, METH_VARARGS, NULL},
    {"wrap_jitted", wrap_jitted, METH_VARARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__origins(void);

PyMODINIT_FUNC PyInit__origins(void) {
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "warptape._origins", .m_methods = methods};
    return PyModuleDef_Init(&module);
}
