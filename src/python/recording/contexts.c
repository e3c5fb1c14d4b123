#include "python/recording/contexts.h"

#include <string.h>

/* A thread's state has its context within the first 300 bytes, and has been growing with each release. */
enum { MAX_THREAD_OFFSET = 512, MAX_NODE_TYPES = 8 };

static struct layout {
    size_t context_offset; /* in a thread's state */
    size_t entered_offset; /* of an int in a context */
    traverseproc traverse_context;
    size_t node_count;
    struct node_type {
        PyTypeObject *type;
        traverseproc traverse;
    } nodes[MAX_NODE_TYPES];
} layout;

static PyObject *object_at(const void *base, size_t offset) {
    return *(PyObject *const *)((const char *)base + offset);
}

static int int_at(const void *base, size_t offset) {
    int value;
    memcpy(&value, (const char *)base + offset, sizeof value);
    return value;
}

static size_t find_context_offset(PyObject *entered) {
    const PyThreadState *thread = PyThreadState_Get();
    for (size_t offset = 0; offset < MAX_THREAD_OFFSET; offset += sizeof(void *))
        if (object_at(thread, offset) == entered) return offset;
    return 0;
}

/* From the end, since the pointers that come before it differ too. */
static size_t find_entered_offset(PyObject *entered, PyObject *unused) {
    PyObject *size = PyObject_GetAttrString((PyObject *)Py_TYPE(entered), "__basicsize__");
    const Py_ssize_t end = size ? PyLong_AsSsize_t(size) : 0;
    Py_XDECREF(size);
    PyErr_Clear();
    for (size_t offset = end > 0 ? (size_t)end : 0; offset >= sizeof(PyObject) + sizeof(int);) {
        offset -= sizeof(int);
        if (int_at(entered, offset) == 1 && int_at(unused, offset) == 0) return offset;
    }
    return 0;
}

static traverseproc traverse_of(PyTypeObject *type) { return (traverseproc)PyType_GetSlot(type, Py_tp_traverse); }

bool wt_contexts_learn(PyObject *entered, PyObject *unused, PyObject *node_types) {
    if (Py_TYPE(entered) != Py_TYPE(unused)) return false;
    layout = (struct layout){
        .context_offset = find_context_offset(entered),
        .entered_offset = find_entered_offset(entered, unused),
        .traverse_context = traverse_of(Py_TYPE(entered)),
    };
    for (Py_ssize_t i = 0; i < PyTuple_Size(node_types); i++) {
        PyTypeObject *type = (PyTypeObject *)PyTuple_GetItem(node_types, i);
        if (i == MAX_NODE_TYPES || !PyType_Check((PyObject *)type) || !traverse_of(type)) return false;
        layout.nodes[layout.node_count++] = (struct node_type){type, traverse_of(type)};
    }
    return layout.context_offset && layout.entered_offset && layout.traverse_context;
}

PyObject *wt_context_entered(PyThreadState *thread) {
    PyObject *context = object_at(thread, layout.context_offset);
    return context && int_at(context, layout.entered_offset) ? context : NULL;
}

static int has_type(PyObject *object, void *type) { return Py_TYPE(object) == type; }

bool wt_context_is_nested(PyObject *context) { return layout.traverse_context(context, has_type, Py_TYPE(context)); }

struct search {
    PyTypeObject *type;
    PyObject *found;
    bool *unshared;
};

/* It enters the tree's nodes alone. Keys, values and the outer context may be changed by other threads. */
static int visit(PyObject *object, void *argument) {
    struct search *search = argument;
    const PyTypeObject *type = Py_TYPE(object);
    if (type == search->type) search->found = object;
    for (size_t i = 0; !search->found && i < layout.node_count; i++) {
        if (type != layout.nodes[i].type) continue;
        layout.nodes[i].traverse(object, visit, search);
        break;
    }
    if (search->found && search->unshared && Py_REFCNT(object) != 1) *search->unshared = false;
    return search->found != NULL;
}

PyObject *wt_context_find(PyObject *context, PyTypeObject *type, bool *unshared) {
    struct search search = {.type = type, .unshared = unshared};
    if (unshared) *unshared = true;
    layout.traverse_context(context, visit, &search);
    return search.found;
}
