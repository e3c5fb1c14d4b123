/* `with scope("x"):` allocates nothing. Left to the interpreter it would make three objects: the scope and its two
 * bound methods. So scopes are cached by the identity of their arguments, the cache holds their bound methods too, and
 * the descriptors of __enter__ and __exit__ hand those out. The GIL guards all of it. */
#include "python/recording/scope.h"

#include <string.h>

#include <warptape/record.h>

#include "python/recording/arguments.h"
#include "python/recording/tasks.h"

enum { CACHE_BITS = 10 };
enum method { ENTER, EXIT, METHODS };

/* One use of a scope that somebody listened to, until its exit. */
struct use {
    struct wt_task_span *span; /* or else: */
    const PyThreadState *thread;
    uint64_t token;
};

struct label {
    PyObject *name, *tag;
    struct wt_text name_text, tag_text;
};

struct scope {
    PyObject base;
    struct label label;
    PyObject *bound[METHODS]; /* owned by the cache, and NULL outside it, so that there is no cycle */
    size_t unheard;           /* uses that began while nobody was listening */
    size_t count, capacity;
    struct use *uses, first_use;
};

struct descriptor {
    PyObject base;
    enum method method;
    PyObject *unbound;
};

static PyTypeObject *scope_type;
static PyObject *scope_function;
static struct scope *cache[1 << CACHE_BITS];
static const struct wt_signature signature = {"scope", 1, 2, {"name", "tag"}};

/* ---- Entering and leaving ---- */

static bool make_room(struct scope *scope) {
    if (scope->count < scope->capacity) return true;
    struct use *uses = PyMem_Malloc(2 * scope->capacity * sizeof *uses);
    if (!uses) return false;
    memcpy(uses, scope->uses, scope->count * sizeof *uses);
    if (scope->uses != &scope->first_use) PyMem_Free(scope->uses);
    scope->uses = uses;
    scope->capacity *= 2;
    return true;
}

static bool end_use(struct use use) {
    if (use.span) return wt_task_span_end(use.span);
    /* A thread's scope can be ended by no other. */
    if (use.thread == PyThreadState_Get()) wt_scope_end(use.token);
    return true;
}

static PyObject *scope_enter(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    struct scope *scope = (struct scope *)self;
    PyThreadState *thread = PyThreadState_Get();
    struct use use = {.thread = thread};
    if (!wt_task_is_running(thread))
        use.token = wt_scope_begin(scope->label.name_text.bytes, scope->label.tag_text.bytes);
    else if (!wt_task_span_begin(scope->label.name_text.bytes, scope->label.tag_text.bytes, &use.span))
        return NULL;
    if (!use.span && !use.token) {
        scope->unheard++;
    } else if (make_room(scope)) {
        scope->uses[scope->count++] = use;
    } else {
        end_use(use);
        return PyErr_NoMemory();
    }
    Py_RETURN_NONE;
}

/* The caller's newest use. If it has none, and none went unheard, it is a generator that another task or thread began.
 * NULL if there is nothing to end. */
static struct use *use_to_end(struct scope *scope) {
    for (struct use *use = scope->uses + scope->count; use != scope->uses;) {
        use--;
        if (use->span ? wt_task_span_is_own(use->span) : use->thread == PyThreadState_Get()) return use;
    }
    if (!scope->unheard) return scope->count ? scope->uses : NULL;
    scope->unheard--;
    return NULL;
}

static PyObject *scope_exit(PyObject *self, PyObject *const *Py_UNUSED(exception), Py_ssize_t Py_UNUSED(count)) {
    struct scope *scope = (struct scope *)self;
    struct use *found = use_to_end(scope);
    if (found) {
        const struct use use = *found, *last = scope->uses + --scope->count;
        if (found != last) memmove(found, found + 1, (size_t)(last - found) * sizeof use);
        if (!end_use(use)) return NULL;
    }
    Py_RETURN_NONE;
}

/* ---- The object ---- */

static void label_deinit(struct label *label) {
    wt_text_deinit(&label->name_text);
    wt_text_deinit(&label->tag_text);
    Py_DECREF(label->name);
    Py_DECREF(label->tag);
}

static void scope_dealloc(PyObject *self) {
    struct scope *scope = (struct scope *)self;
    /* Uses that never had their exit stay open on the tape. */
    for (size_t i = 0; i < scope->count; i++) Py_XDECREF((PyObject *)scope->uses[i].span);
    if (scope->uses != &scope->first_use) PyMem_Free(scope->uses);
    label_deinit(&scope->label);
    PyObject_Free(self);
    Py_DECREF((PyObject *)scope_type);
}

static bool init_tag_text(struct wt_text *text, PyObject *tag) {
    if (tag == Py_None) return true;
    if (PyUnicode_Check(tag)) return wt_text_init(text, tag);
    PyObject *digits = PyObject_Str(tag);
    const bool done = digits && wt_text_init(text, digits);
    Py_XDECREF(digits);
    return done;
}

static bool label_init(struct label *label, PyObject *name, PyObject *tag) {
    *label = (struct label){.name = name, .tag = tag};
    Py_INCREF(name);
    Py_INCREF(tag);
    if (wt_text_init(&label->name_text, name) && init_tag_text(&label->tag_text, tag)) return true;
    label_deinit(label);
    return false;
}

/* It takes the label over, also when it fails. */
static struct scope *scope_new(struct label *label) {
    struct scope *scope = PyObject_New(struct scope, scope_type);
    if (scope)
        *scope = (struct scope){.base = scope->base, .label = *label, .capacity = 1, .uses = &scope->first_use};
    else
        label_deinit(label);
    return scope;
}

static PyObject *decorate(PyObject *function, PyObject *name, PyObject *tag) {
    PyObject *module = PyImport_ImportModule("warptape._decorator");
    PyObject *result = module ? PyObject_CallMethod(module, "decorate", "OOO", function, name, tag) : NULL;
    Py_XDECREF(module);
    return result;
}

static PyObject *scope_call(PyObject *self, PyObject *arguments, PyObject *keywords) {
    const struct scope *scope = (struct scope *)self;
    PyObject *function;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O:scope", (char *[]){"function", NULL}, &function))
        return NULL;
    return decorate(function, scope->label.name, scope->label.tag);
}

static PyObject *scope_repr(PyObject *self) {
    const struct scope *scope = (struct scope *)self;
    return scope->label.tag == Py_None
               ? PyUnicode_FromFormat("warptape.scope(%R)", scope->label.name)
               : PyUnicode_FromFormat("warptape.scope(%R, tag=%R)", scope->label.name, scope->label.tag);
}

static PyObject *scope_reduce(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    const struct scope *scope = (struct scope *)self;
    return Py_BuildValue("O(OO)", scope_function, scope->label.name, scope->label.tag);
}

static PyMethodDef methods[] = {
    [ENTER] = {"__enter__", scope_enter, METH_NOARGS, NULL},
    [EXIT] = {"__exit__", (PyCFunction)(void (*)(void))scope_exit, METH_FASTCALL, NULL},
    {"__reduce__", scope_reduce, METH_NOARGS, NULL},
    {0},
};

static PyObject *descriptor_get(PyObject *self, PyObject *object, PyObject *Py_UNUSED(type)) {
    const struct descriptor *descriptor = (struct descriptor *)self;
    PyObject *method = descriptor->unbound;
    if (object && Py_TYPE(object) == scope_type && !(method = ((struct scope *)object)->bound[descriptor->method]))
        return PyCFunction_NewEx(&methods[descriptor->method], object, NULL);
    Py_INCREF(method);
    return method;
}

/* ---- The cache ---- */

static struct scope **slot_of(const PyObject *name, const PyObject *tag) {
    const uint64_t key = (uintptr_t)name + 31 * (uint64_t)(uintptr_t)tag;
    return &cache[(key * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - CACHE_BITS)];
}

static void unbind(struct scope *scope) {
    PyObject *enter = scope->bound[ENTER], *exit = scope->bound[EXIT];
    scope->bound[ENTER] = scope->bound[EXIT] = NULL;
    Py_XDECREF(enter);
    Py_XDECREF(exit);
}

static bool is_only_cached(const struct scope *scope) {
    return !scope->count && Py_REFCNT(&scope->base) == METHODS && Py_REFCNT(scope->bound[ENTER]) == 1 &&
           Py_REFCNT(scope->bound[EXIT]) == 1;
}

/* For names and tags that never repeat. */
static PyObject *relabel(struct scope *scope, const struct label *label) {
    struct label old = scope->label;
    scope->label = *label;
    scope->unheard = 0;
    Py_INCREF(&scope->base);
    label_deinit(&old);
    return &scope->base;
}

static PyObject *cache_new(struct scope **slot, PyObject *name, PyObject *tag) {
    struct label label;
    if (!label_init(&label, name, tag)) return NULL;
    if (*slot && is_only_cached(*slot)) return relabel(*slot, &label);
    struct scope *scope = scope_new(&label);
    if (!scope) return NULL;
    for (enum method method = ENTER; method < METHODS; method++) {
        if ((scope->bound[method] = PyCFunction_NewEx(&methods[method], &scope->base, NULL))) continue;
        unbind(scope);
        Py_DECREF(&scope->base);
        return NULL;
    }
    struct scope *evicted = *slot;
    *slot = scope;
    if (evicted) unbind(evicted);
    return &scope->base;
}

/* For NumPy's integers and the like. The cache goes by identity, and such an object may change, so it holds the int. */
static PyObject *cache_by_index(PyObject *name, PyObject *tag) {
    PyObject *number = PyNumber_Index(tag);
    if (!number) {
        if (!PyErr_ExceptionMatches(PyExc_TypeError)) return NULL;
        PyErr_Clear();
        return wt_argument_refuse(&signature, 1, "str, int or None", tag);
    }
    PyObject *scope = cache_new(slot_of(name, number), name, number);
    Py_DECREF(number);
    return scope;
}

static bool is_plain_tag(PyObject *tag) { return tag == Py_None || PyUnicode_Check(tag) || PyLong_Check(tag); }

static PyObject *scope_get(PyObject *Py_UNUSED(module), PyObject *const *given, Py_ssize_t count, PyObject *keywords) {
    PyObject *sorted[WT_MAX_PARAMETERS] = {NULL, Py_None};
    if (count == 1 && !keywords)
        sorted[0] = given[0];
    else if (!wt_arguments_sort(&signature, given, count, keywords, sorted))
        return NULL;
    PyObject *name = sorted[0], *tag = sorted[1];
    struct scope **slot = slot_of(name, tag), *scope = *slot;
    /* One that is in use is not handed out again, so that each `with` knows which use its exit ends. */
    if (scope && scope->label.name == name && scope->label.tag == tag && !scope->count) {
        Py_INCREF(&scope->base);
        return &scope->base;
    }
    if (PyUnicode_Check(name)) return is_plain_tag(tag) ? cache_new(slot, name, tag) : cache_by_index(name, tag);
    if (tag == Py_None) return decorate(name, Py_None, Py_None);
    return wt_argument_refuse(&signature, 0, "str", name);
}

/* ---- Setting up ---- */

static bool replace_descriptor(PyTypeObject *type, enum method method) {
    struct descriptor *descriptor = PyObject_New(struct descriptor, type);
    if (!descriptor) return false;
    const char *name = methods[method].ml_name;
    descriptor->method = method;
    descriptor->unbound = PyObject_GetAttrString((PyObject *)scope_type, name);
    const bool done = descriptor->unbound && !PyObject_SetAttrString((PyObject *)scope_type, name, &descriptor->base);
    Py_DECREF(&descriptor->base);
    return done;
}

bool wt_scope_add_to(PyObject *module) {
    const unsigned flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION;
    static PyMethodDef functions[] = {
        {"scope", (PyCFunction)(void (*)(void))scope_get, METH_FASTCALL | METH_KEYWORDS,
         "scope(name, tag=None)\n--\n\n"
         "A context manager or decorator that names the GPU work launched inside it, by this thread or task.\n\n"
         "The tag, such as a request's id, is stored with the range and does not split the report's tree."},
        {0},
    };
    PyType_Slot scope_slots[] = {
        {Py_tp_doc, "What warptape.scope() returns. It can be used again, inside itself, and by several threads."},
        {Py_tp_dealloc, scope_dealloc},
        {Py_tp_call, scope_call},
        {Py_tp_repr, scope_repr},
        {Py_tp_methods, methods},
        {0},
    };
    PyType_Slot descriptor_slots[] = {{Py_tp_descr_get, descriptor_get}, {0}};
    PyType_Spec scope_spec = {"warptape.Scope", sizeof(struct scope), 0, flags, scope_slots};
    PyType_Spec descriptor_spec = {"warptape._recording.Method", sizeof(struct descriptor), 0, flags, descriptor_slots};
    if (!(scope_type = (PyTypeObject *)PyType_FromSpec(&scope_spec))) return false;
    PyTypeObject *descriptor_type = (PyTypeObject *)PyType_FromSpec(&descriptor_spec);
    const bool done = descriptor_type && replace_descriptor(descriptor_type, ENTER) &&
                      replace_descriptor(descriptor_type, EXIT) && !PyModule_AddType(module, scope_type) &&
                      !PyModule_AddFunctions(module, functions) &&
                      (scope_function = PyObject_GetAttrString(module, "scope"));
    Py_XDECREF((PyObject *)descriptor_type);
    return done;
}
