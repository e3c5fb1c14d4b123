/* warptape._recording: record.h for Python. _recording.pyi describes each function. */
#include <Python.h>

#include <stdlib.h>
#include <string.h>

#include <warptape/record.h>

#include "config/options.h"
#include "python/errors.h"
#include "python/recording/arguments.h"
#include "python/recording/scope.h"
#include "python/recording/tasks.h"

#define FAST(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL | METH_KEYWORDS

static PyObject *none_or_raise(struct wt_error *error) {
    if (error) return wt_python_raise(error);
    Py_RETURN_NONE;
}

/* ---- Starting and stopping ---- */

/* Into the caller's list, and not as a result: a KeyboardInterrupt that came during the wait would discard that. */
static bool append_recording(PyObject *list, const struct wt_recording *recording) {
    PyObject *facts =
        Py_BuildValue("NKKN", PyUnicode_DecodeFSDefault(recording->path), (unsigned long long)recording->start_ns,
                      (unsigned long long)recording->end_ns, PyBool_FromLong(recording->joined));
    const bool done = facts && PyList_Append(list, facts) == 0;
    Py_XDECREF(facts);
    return done;
}

/* Borrows from the tuple. NULL with an exception. */
static const char **texts_of(PyObject *tuple) {
    const Py_ssize_t count = PyTuple_Size(tuple);
    const char **texts = (const char **)calloc((size_t)count + 1, sizeof *texts);
    if (!texts) PyErr_NoMemory();
    for (Py_ssize_t i = 0; texts && i < count; i++) {
        if ((texts[i] = PyBytes_AsString(PyTuple_GetItem(tuple, i)))) continue;
        free((void *)texts);
        return NULL;
    }
    return texts;
}

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *arguments) {
    struct wt_start_options options = {.size = sizeof options};
    PyObject *facts, *output, *settings;
    int traced;
    if (!PyArg_ParseTuple(arguments, "O!OO!p", &PyList_Type, &facts, &output, &PyTuple_Type, &settings, &traced))
        return NULL;
    if (output != Py_None && !(options.output = PyBytes_AsString(output))) return NULL;
    const char **texts = texts_of(settings);
    if (!texts) return NULL;
    options.settings = texts;
    options.flags = traced ? 0 : WT_START_UNTRACED;
    PyThreadState *thread = PyEval_SaveThread();
    struct wt_error *error = wt_start(&options);
    PyEval_RestoreThread(thread);
    free((void *)texts);
    struct wt_recording recording = {.size = sizeof recording};
    if (!error) wt_is_recording(&recording);
    return error || append_recording(facts, &recording) ? none_or_raise(error) : NULL;
}

static PyObject *stop(PyObject *Py_UNUSED(module), PyObject *facts) {
    struct wt_recording recording = {.size = sizeof recording};
    PyThreadState *thread = PyEval_SaveThread();
    struct wt_error *error = wt_stop(&recording);
    PyEval_RestoreThread(thread);
    if (!*recording.path || append_recording(facts, &recording)) return none_or_raise(error);
    wt_error_free(error);
    return NULL;
}

static PyObject *without_gil(struct wt_error *(*function)(void)) {
    PyThreadState *thread = PyEval_SaveThread();
    struct wt_error *error = function();
    PyEval_RestoreThread(thread);
    return none_or_raise(error);
}

static PyObject *flush(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) { return without_gil(wt_flush); }

static PyObject *check_gpu(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    return without_gil(wt_gpu_check);
}

static PyObject *is_recording(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    return PyBool_FromLong(wt_is_recording(NULL));
}

static PyObject *trace_begin(PyObject *Py_UNUSED(module), PyObject *arguments) {
    unsigned long long duration_ns, launches;
    if (!PyArg_ParseTuple(arguments, "KK", &duration_ns, &launches)) return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    struct wt_error *error = wt_trace_begin(duration_ns, launches);
    PyEval_RestoreThread(thread);
    return none_or_raise(error);
}

static PyObject *trace_end(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    PyThreadState *thread = PyEval_SaveThread();
    wt_trace_end();
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

/* ---- The options of `warptape record` ---- */

static PyObject *option_kinds(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    static const char *const names[] = {
        [WT_OPTION_SWITCH] = "switch",     [WT_OPTION_CHOICE] = "text", [WT_OPTION_SIZE] = "size",
        [WT_OPTION_DURATION] = "duration", [WT_OPTION_COUNT] = "count", [WT_OPTION_PATH] = "path",
        [WT_OPTION_TEXT] = "text",         [WT_OPTION_RULES] = "text",
    };
    PyObject *kinds = PyDict_New();
    for (const struct wt_option *option = wt_option_table; kinds && option->name; option++) {
        if (!(option->modes & WT_MODE_RECORD)) continue;
        PyObject *kind = PyUnicode_FromString(names[option->type]);
        if (!kind || PyDict_SetItemString(kinds, option->name, kind) != 0) Py_CLEAR(kinds);
        Py_XDECREF(kind);
    }
    return kinds;
}

static PyObject *parse_option(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *name, *text, *origin;
    if (!PyArg_ParseTuple(arguments, "sys", &name, &text, &origin)) return NULL;
    struct wt_options *options = calloc(1, sizeof *options);
    if (!options) return PyErr_NoMemory();
    const struct wt_option *option = wt_option_find(options, name, strlen(name));
    struct wt_error *error = option ? wt_option_set(options, option, text, origin) : NULL;
    uint64_t number = 0;
    if (option &&
        (option->type == WT_OPTION_DURATION || option->type == WT_OPTION_COUNT || option->type == WT_OPTION_SIZE))
        memcpy(&number, (const char *)options + option->offset, sizeof number);
    free(options);
    return error ? wt_python_raise(error) : PyLong_FromUnsignedLongLong(number);
}

/* ---- Marks, steps and counters ---- */

static PyObject *call_with_name(const struct wt_signature *signature, void (*function)(const char *name),
                                PyObject *const *given, Py_ssize_t count, PyObject *keywords) {
    PyObject *sorted[WT_MAX_PARAMETERS];
    struct wt_text name = {0};
    if (!wt_arguments_sort(signature, given, count, keywords, sorted)) return NULL;
    if (signature->required || sorted[0] != Py_None) {
        if (!PyUnicode_Check(sorted[0])) return wt_argument_refuse(signature, 0, "str", sorted[0]);
        if (!wt_text_init(&name, sorted[0])) return NULL;
    }
    function(name.bytes);
    wt_text_deinit(&name);
    Py_RETURN_NONE;
}

static PyObject *mark(PyObject *Py_UNUSED(module), PyObject *const *given, Py_ssize_t count, PyObject *keywords) {
    static const struct wt_signature signature = {"mark", 1, 1, {"name"}};
    return call_with_name(&signature, wt_mark, given, count, keywords);
}

static PyObject *step(PyObject *Py_UNUSED(module), PyObject *const *given, Py_ssize_t count, PyObject *keywords) {
    static const struct wt_signature signature = {"step", 0, 1, {"name"}};
    return call_with_name(&signature, wt_step_end, given, count, keywords);
}

/* Names the argument in the exception of a failed conversion, as that of a tensor with several elements. */
static PyObject *refuse_value(void) {
    if (!PyErr_ExceptionMatches(PyExc_Exception)) return NULL;
    PyObject *type, *cause, *traceback;
    PyErr_Fetch(&type, &cause, &traceback);
    PyErr_NormalizeException(&type, &cause, &traceback);
    PyObject *message = PyUnicode_FromFormat("counter() argument 'value' must be one number: %S", cause);
    PyObject *text = message ? PyUnicode_EncodeFSDefault(message) : NULL;
    if (text) wt_python_raise(wt_error_new(WT_ERROR_USAGE, "%s", PyBytes_AsString(text)));
    Py_XDECREF(text);
    Py_XDECREF(message);
    Py_XDECREF(type);
    Py_XDECREF(cause);
    Py_XDECREF(traceback);
    return NULL;
}

/* PyTorch warns when a tensor that requires a gradient, such as a loss, is converted as it is. */
static double value_of(PyObject *number) {
    if (PyFloat_Check(number) || PyLong_Check(number) || !PyObject_HasAttrString(number, "detach"))
        return PyFloat_AsDouble(number);
    PyObject *detached = PyObject_CallMethod(number, "detach", NULL);
    const double value = detached ? PyFloat_AsDouble(detached) : -1;
    Py_XDECREF(detached);
    return value;
}

static PyObject *counter(PyObject *Py_UNUSED(module), PyObject *const *given, Py_ssize_t count, PyObject *keywords) {
    static const struct wt_signature signature = {"counter", 2, 2, {"name", "value"}};
    PyObject *sorted[WT_MAX_PARAMETERS];
    if (!wt_arguments_sort(&signature, given, count, keywords, sorted)) return NULL;
    if (!PyUnicode_Check(sorted[0])) return wt_argument_refuse(&signature, 0, "str", sorted[0]);
    if (!PyNumber_Check(sorted[1])) return wt_argument_refuse(&signature, 1, "a number", sorted[1]);
    /* To convert a tensor waits for the GPU. */
    if (!wt_is_recording(NULL)) Py_RETURN_NONE;
    const double value = value_of(sorted[1]);
    if (value == -1 && PyErr_Occurred()) return refuse_value();
    struct wt_text name;
    if (!wt_text_init(&name, sorted[0])) return NULL;
    wt_counter_set(name.bytes, value);
    wt_text_deinit(&name);
    Py_RETURN_NONE;
}

/* ---- The module ---- */

static PyObject *follow_tasks(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *entered, *unused, *node_types;
    if (!PyArg_ParseTuple(arguments, "OOO!", &entered, &unused, &PyTuple_Type, &node_types)) return NULL;
    return PyBool_FromLong(wt_tasks_follow(entered, unused, node_types));
}

static PyObject *unfollow_tasks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    wt_tasks_unfollow();
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"mark", FAST(mark), "mark(name)\n--\n\nPuts a named instant on the tape."},
    {"step", FAST(step), "step(name=None)\n--\n\nEnds one step of the program's main loop, and begins the next."},
    {"counter", FAST(counter),
     "counter(name, value)\n--\n\nRecords the value that a quantity has from now on, such as a loss.\n\n"
     "The value is converted to a float only while recording."},
    {"is_recording", is_recording, METH_NOARGS,
     "is_recording()\n--\n\nWhether this process is being recorded, by record() or by a launcher."},
    {"start", start, METH_VARARGS, NULL},
    {"stop", stop, METH_O, NULL},
    {"flush", flush, METH_NOARGS, NULL},
    {"check_gpu", check_gpu, METH_NOARGS, NULL},
    {"trace_begin", trace_begin, METH_VARARGS, NULL},
    {"trace_end", trace_end, METH_NOARGS, NULL},
    {"option_kinds", option_kinds, METH_NOARGS, NULL},
    {"parse_option", parse_option, METH_VARARGS, NULL},
    {"follow_tasks", follow_tasks, METH_VARARGS, NULL},
    {"unfollow_tasks", unfollow_tasks, METH_NOARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__recording(void);

PyMODINIT_FUNC PyInit__recording(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "warptape._recording", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && wt_tasks_init() && wt_scope_add_to(module) &&
        PyModule_AddStringConstant(module, "version", WT_VERSION) == 0)
        return module;
    Py_XDECREF(module);
    return NULL;
}
