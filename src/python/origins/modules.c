#include "python/origins/modules.h"

#include <search.h>
#include <warptape/record.h>

#include "base/map.h"
#include "python/origins/frames.h"

enum { BUCKET_BITS = 12, MAX_PATH_BYTES = 1024, MAX_DEPTH = 64, MAX_RUNNING = 128 };

/* Never freed, so that readers need no lock: the next module of its bucket takes it over. */
struct known_module {
    struct known_module *next;
    _Atomic(const void *) module; /* NULL once it has been freed */
    _Atomic(const struct wt_module_name *) name;
    /* With the GIL. */
    const void *root; /* that the path starts from */
    PyObject *weak_reference;
    uint64_t visit;
};

_Atomic(const void *) wt_modules_call;

static _Atomic(struct known_module *) buckets[1 << BUCKET_BITS];
static PyObject *base_type, *cell, *wrapped_children;

void wt_modules_init(PyObject *module_type, PyObject *cell_type, PyObject *wrappers) {
    base_type = Py_NewRef(module_type);
    cell = Py_NewRef(cell_type);
    wrapped_children = Py_NewRef(wrappers);
}

static _Atomic(struct known_module *) *bucket_of(const void *module) {
    return &buckets[wt_hash_place((uintptr_t)module, BUCKET_BITS)];
}

static struct known_module *search(struct known_module *entry, const void *module) {
    while (entry && entry->module != module) entry = entry->next;
    return entry;
}

static struct known_module *find(const void *module) { return search(*bucket_of(module), module); }

const struct wt_module_name *wt_modules_find(const void *module) {
    const struct known_module *entry = module ? find(module) : NULL;
    return entry ? entry->name : NULL;
}

static int compare_names(const void *left, const void *right) {
    const struct wt_module_name *a = left, *b = right;
    const int order = strcmp(a->path, b->path);
    return order ? order : strcmp(a->type, b->type);
}

/* Equal names are kept once, so a program that builds modules for ever needs no more memory for it. */
static const struct wt_module_name *keep_name(const char *path, const char *type) {
    static void *kept;
    struct wt_module_name **found = tfind(&(struct wt_module_name){path, type}, &kept, compare_names);
    if (found) return *found;
    const size_t path_bytes = strlen(path) + 1, type_bytes = strlen(type) + 1;
    struct wt_module_name *name = malloc(sizeof *name + path_bytes + type_bytes);
    if (!name) return NULL;
    name->path = memcpy(name + 1, path, path_bytes);
    name->type = memcpy((char *)(name + 1) + path_bytes, type, type_bytes);
    if (tsearch(name, &kept, compare_names)) return name;
    free(name);
    return NULL;
}

static PyObject *on_module_freed(PyObject *capsule, PyObject *reference WT_UNUSED) {
    struct known_module *entry = PyCapsule_GetPointer(capsule, NULL);
    entry->module = NULL;
    Py_CLEAR(entry->weak_reference);
    Py_RETURN_NONE;
}

static struct known_module *add(PyObject *module) {
    static PyMethodDef freed = {"on_module_freed", on_module_freed, METH_O, NULL};
    _Atomic(struct known_module *) *bucket = bucket_of(module);
    struct known_module *entry = search(*bucket, NULL);
    if (!entry && (entry = calloc(1, sizeof *entry))) {
        entry->next = *bucket;
        *bucket = entry;
    }
    PyObject *capsule = entry ? PyCapsule_New(entry, NULL, NULL) : NULL;
    PyObject *callback = capsule ? PyCFunction_New(&freed, capsule) : NULL;
    PyObject *reference = callback ? PyWeakref_NewRef(module, callback) : NULL;
    Py_XDECREF(callback);
    Py_XDECREF(capsule);
    if (!reference) return NULL;
    entry->weak_reference = reference;
    entry->root = NULL;
    entry->name = NULL;
    entry->module = module;
    return entry;
}

static bool is_module(PyObject *object) { return object && PyObject_TypeCheck(object, (PyTypeObject *)base_type); }

static const char *text_of(PyObject *string) {
    const char *text = string ? PyUnicode_AsUTF8AndSize(string, NULL) : NULL;
    if (!text) PyErr_Clear();
    return text ? text : "?";
}

/* Borrowed. NULL for a TorchScript module, whose children do not run in Python. */
static PyObject *children_of(PyObject *module) {
    PyObject *attributes = PyObject_GenericGetDict(module, NULL);
    PyObject *children = attributes ? PyDict_GetItemString(attributes, "_modules") : NULL;
    if (!attributes) PyErr_Clear();
    Py_XDECREF(attributes);
    return children && PyDict_Check(children) ? children : NULL;
}

/* Borrowed. NULL if the module is no wrapper. */
static PyObject *wrapped_by(PyObject *module) {
    for (PyTypeObject *type = Py_TYPE(module); type; type = PyType_GetSlot(type, Py_tp_base)) {
        PyObject *key = PyDict_GetItemString(wrapped_children, wt_frames_type_name(type));
        PyObject *children = key ? children_of(module) : NULL;
        PyObject *child = children ? PyDict_GetItem(children, key) : NULL;
        if (is_module(child)) return child;
    }
    return NULL;
}

static const char *class_of(PyObject *module) {
    PyObject *inner;
    for (unsigned i = 0; i < MAX_DEPTH && (inner = wrapped_by(module)); i++) module = inner;
    return wt_frames_type_name(Py_TYPE(module));
}

struct descent {
    const void *root;
    uint64_t visit;
    char path[MAX_PATH_BYTES];
};

/* A path holds, unless its root has been freed or has turned out to be part of this one. `absorbed` is such a root. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static bool descend(struct descent *descent, PyObject *module, const void *absorbed, unsigned depth) {
    struct known_module *entry = find(module);
    if (!entry && !(entry = add(module))) return false;
    if (entry->visit == descent->visit) return true;
    entry->visit = descent->visit;
    if (entry->root == module) absorbed = module;
    if (!entry->root || entry->root == absorbed || !find(entry->root)) {
        const struct wt_module_name *name = keep_name(descent->path, class_of(module));
        if (!name) return false;
        entry->root = descent->root;
        entry->name = name;
    }
    PyObject *children = depth < MAX_DEPTH ? children_of(module) : NULL, *wrapped = wrapped_by(module), *key, *child;
    const size_t length = strlen(descent->path);
    for (Py_ssize_t position = 0; children && PyDict_Next(children, &position, &key, &child);) {
        if (!is_module(child)) continue;
        if (child != wrapped) snprintf(descent->path + length, sizeof descent->path - length, ".%s", text_of(key));
        if (!descend(descent, child, absorbed, depth + 1)) return false;
        descent->path[length] = '\0';
    }
    return true;
}

static struct descent *begin_descent(const void *root) {
    static struct descent descent;
    descent.root = root;
    descent.visit++;
    return &descent;
}

/* `caller` is the named module that is running around it, or NULL. */
static bool name_module(PyObject *module, PyObject *caller) {
    const struct known_module *outer = caller ? find(caller) : NULL;
    if (outer && !find(module)) { /* it may have been added since */
        struct descent *descent = begin_descent(outer->root);
        snprintf(descent->path, sizeof descent->path, "%s", outer->name->path);
        if (!descend(descent, caller, NULL, 0)) return false;
    }
    if (find(module)) return true;
    struct descent *descent = begin_descent(module);
    if (outer)
        snprintf(descent->path, sizeof descent->path, "%s.(%s)", outer->name->path, class_of(module));
    else
        snprintf(descent->path, sizeof descent->path, "%s", class_of(module));
    return descend(descent, module, NULL, 0);
}

/* Python 3.10 moves an argument that a closure uses into a cell behind the variables. -1 if it has not. */
static long place_of_moved_argument(PyObject *code) {
    PyObject *names = PyObject_GetAttrString(code, "co_varnames");
    PyObject *cells = names ? PyObject_GetAttrString(code, "co_cellvars") : NULL;
    const long index = cells ? PySequence_Index(cells, PyTuple_GetItem(names, 0)) : -1;
    const long place = index < 0 ? -1 : PyTuple_Size(names) + index;
    PyErr_Clear();
    Py_XDECREF(cells);
    Py_XDECREF(names);
    return place;
}

/* Borrowed. Any method counts, so that a model is the root also when `generate` or `forward` was called directly. */
static PyObject *module_of(const void *frame) {
    struct wt_python_names names;
    if (wt_python_read_frame(&wt_frames.python, (uintptr_t)frame, &names, &(uint32_t){0}) != WT_PYTHON_READ)
        return NULL;
    PyObject *code = (PyObject *)wt_frames_code(frame), *count = PyObject_GetAttrString(code, "co_argcount");
    long place = count && PyLong_AsLong(count) > 0 ? 0 : -1;
    Py_XDECREF(count);
    if (!place && !wt_frames_local(frame, 0) && wt_frames.python.layout.has_frame_objects)
        place = place_of_moved_argument(code);
    PyObject *first = place < 0 ? NULL : wt_frames_local(frame, (unsigned)place);
    if (first && (PyObject *)Py_TYPE(first) == cell) {
        first = PyObject_GetAttrString(first, "cell_contents");
        Py_XDECREF(first);
    }
    PyErr_Clear();
    return is_module(first) ? first : NULL;
}

static bool name_running_modules(void) {
    PyObject *running[MAX_RUNNING];
    size_t count = 0;
    const void *frame = wt_frames_top();
    for (unsigned i = 0; frame && i < WT_MAX_FRAMES; i++, frame = wt_frames_caller(frame)) {
        PyObject *module = module_of(frame);
        if (!module || (count && module == running[count - 1])) continue;
        /* Where there are too many, the last place goes to the outermost. */
        count -= count == MAX_RUNNING;
        running[count++] = module;
    }
    for (size_t i = count; i-- > 0;)
        if (!name_module(running[i], i + 1 < count ? running[i + 1] : NULL)) return false;
    return true;
}

void wt_modules_name(void) {
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    /* A collection would run finalizers, which could free what is borrowed here or let another thread in. */
    const int was_collecting = PyGC_Disable();
    if (wt_modules_call && !name_running_modules()) {
        wt_modules_call = NULL;
        wt_note_add("origins", "kernels have no module paths from here on: there was no memory to name a module");
    }
    if (was_collecting) PyGC_Enable();
    PyErr_Restore(type, value, traceback);
    PyGILState_Release(state);
}
