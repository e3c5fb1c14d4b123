#include "python/recording/tasks.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include <warptape/record.h>

#include "python/recording/contexts.h"

/* One that ends in its turn stays with the child tasks that inherited it. One that ends out of turn, as a generator's
 * can, cannot be taken out of the contexts that hold it: it is abandoned, and stands for its outer span from then on.
 */
struct wt_task_span {
    PyObject base;
    uint64_t id;
    struct wt_task_span *outer; /* read without the GIL only once `abandoned` is set, and never changed after that */
    const PyObject *context;    /* that began it; only compared */
    atomic_bool abandoned;
};

/* The variable's value. To set a variable costs more than all the rest of a scope, so a cell is changed in place for as
 * long as no copy of the context shares it. */
struct cell {
    PyObject base;
    struct wt_task_span *span;
};

/* Where the running task stands. All is borrowed, and holds until Python code runs. */
struct place {
    PyObject *context;
    struct cell *cell;
    bool unshared;
    struct wt_task_span *span;
};

static PyTypeObject *span_type, *cell_type;
static PyObject *get_variable, *set_variable, *asyncio_name, *modules;
static bool readable;  /* contexts.h works on this interpreter */
static bool installed; /* the recorder has been given answer_recorder */
static atomic_bool answering;
static atomic_uint answers_under_way;

static struct wt_task_span *standing_for(struct wt_task_span *span) {
    while (span && atomic_load_explicit(&span->abandoned, memory_order_acquire)) span = span->outer;
    return span;
}

/* On any thread, with or without the GIL. */
static uint64_t answer_recorder(void) {
    uint64_t id = 0;
    atomic_fetch_add(&answers_under_way, 1);
    PyThreadState *thread = atomic_load(&answering) ? PyGILState_GetThisThreadState() : NULL;
    PyObject *context = thread ? wt_context_entered(thread) : NULL;
    const struct cell *cell = context ? (struct cell *)wt_context_find(context, cell_type, NULL) : NULL;
    const struct wt_task_span *span = cell ? standing_for(cell->span) : NULL;
    if (span) id = span->id;
    atomic_fetch_sub_explicit(&answers_under_way, 1, memory_order_release);
    return id;
}

static void forget_other_threads(void) { atomic_store(&answers_under_way, 0); }

static PyObject *current_context(void) { return readable ? wt_context_entered(PyThreadState_Get()) : NULL; }

static struct cell *ask_for_cell(void) {
    PyObject *value = PyObject_CallFunctionObjArgs(get_variable, Py_None, NULL);
    if (!value) PyErr_Clear();
    const bool is_cell = value && Py_TYPE(value) == cell_type;
    Py_XDECREF(value);
    return is_cell ? (struct cell *)value : NULL;
}

static struct place current_place(void) {
    struct place place = {.context = current_context()};
    if (place.context) place.cell = (struct cell *)wt_context_find(place.context, cell_type, &place.unshared);
    if (!readable) place.cell = ask_for_cell();
    if (place.cell) place.span = standing_for(place.cell->span);
    return place;
}

static bool move_to(const struct place *place, struct wt_task_span *span) {
    if (place->cell && place->unshared) {
        PyObject *left = (PyObject *)place->cell->span;
        Py_XINCREF((PyObject *)span);
        place->cell->span = span;
        Py_XDECREF(left);
        return true;
    }
    struct cell *cell = PyObject_New(struct cell, cell_type);
    if (!cell) return false;
    Py_XINCREF((PyObject *)span);
    cell->span = span;
    PyObject *token = PyObject_CallFunctionObjArgs(set_variable, cell, NULL);
    Py_DECREF(&cell->base);
    Py_XDECREF(token);
    return token != NULL;
}

/* Makes it the running task's. NULL with an exception. */
static struct wt_task_span *span_enter(uint64_t id) {
    struct wt_task_span *span = PyObject_New(struct wt_task_span, span_type);
    if (!span) return NULL;
    const struct place place = current_place();
    *span = (struct wt_task_span){.base = span->base, .id = id, .outer = place.span, .context = place.context};
    Py_XINCREF((PyObject *)span->outer);
    if (move_to(&place, span)) return span;
    Py_DECREF(&span->base);
    return NULL;
}

static void cell_dealloc(PyObject *self) {
    Py_XDECREF((PyObject *)((struct cell *)self)->span);
    PyObject_Free(self);
    Py_DECREF((PyObject *)cell_type);
}

/* In a loop, since a chain of abandoned spans can be longer than the stack is deep. */
static void span_dealloc(PyObject *self) {
    for (struct wt_task_span *span = (struct wt_task_span *)self, *outer; span; span = outer) {
        outer = span->outer;
        PyObject_Free(span);
        Py_DECREF((PyObject *)span_type);
        if (outer && Py_REFCNT(&outer->base) > 1) {
            Py_DECREF(&outer->base);
            return;
        }
    }
}

static PyTypeObject *type_new(const char *name, int size, destructor dealloc) {
    PyType_Slot slots[] = {{Py_tp_dealloc, dealloc}, {0}};
    PyType_Spec spec = {name, size, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    return (PyTypeObject *)PyType_FromSpec(&spec);
}

bool wt_tasks_init(void) {
    if (!(span_type = type_new("warptape._recording.Span", sizeof(struct wt_task_span), span_dealloc))) return false;
    if (!(cell_type = type_new("warptape._recording.Cell", sizeof(struct cell), cell_dealloc))) return false;
    if (!(asyncio_name = PyUnicode_InternFromString("asyncio.events"))) return false;
    modules = PyImport_GetModuleDict();
    Py_INCREF(modules);
    PyObject *module = PyImport_ImportModule("contextvars");
    PyObject *variable = module ? PyObject_CallMethod(module, "ContextVar", "s", "warptape.scope") : NULL;
    get_variable = variable ? PyObject_GetAttrString(variable, "get") : NULL;
    set_variable = get_variable ? PyObject_GetAttrString(variable, "set") : NULL;
    Py_XDECREF(variable);
    Py_XDECREF(module);
    pthread_atfork(NULL, NULL, forget_other_threads);
    return set_variable != NULL;
}

void wt_tasks_unfollow(void) {
    if (installed) wt_span_follow(NULL);
    installed = false;
    atomic_store(&answering, false);
    while (atomic_load(&answers_under_way)) sched_yield();
}

/* Whether what is set through the interpreter is seen from outside it, and a copy of the context is noticed. */
static bool passes_trial(PyObject *entered) {
    struct wt_task_span *span = current_context() == entered && !answer_recorder() ? span_enter(UINT64_MAX) : NULL;
    PyObject *copy = span && answer_recorder() == span->id ? PyObject_CallMethod(entered, "copy", NULL) : NULL;
    const struct place place = copy ? current_place() : (struct place){0};
    const bool passed = place.cell && !place.unshared && move_to(&place, NULL) && !answer_recorder();
    Py_XDECREF(copy);
    Py_XDECREF((PyObject *)span);
    PyErr_Clear();
    return passed;
}

bool wt_tasks_follow(PyObject *entered, PyObject *unused, PyObject *node_types) {
    wt_tasks_unfollow();
    readable = wt_contexts_learn(entered, unused, node_types);
    atomic_store(&answering, readable);
    readable = readable && passes_trial(entered);
    atomic_store(&answering, readable);
    return readable;
}

static bool loop_is_running(void) {
    static PyObject *get_loop;
    if (!get_loop) {
        PyObject *events = PyDict_GetItem(modules, asyncio_name);
        if (!events) return false;
        get_loop = PyObject_GetAttrString(events, "_get_running_loop");
    }
    PyObject *loop = get_loop ? PyObject_CallNoArgs(get_loop) : NULL;
    if (!loop) PyErr_Clear();
    const bool running = loop && loop != Py_None;
    Py_XDECREF(loop);
    return running;
}

/* An entered context alone is no proof: from Python 3.14, every thread runs in one. A nested one is nearly always a
 * task's, of asyncio or of another scheduler. */
bool wt_task_is_running(PyThreadState *thread) {
    if (readable) {
        PyObject *context = wt_context_entered(thread);
        if (!context) return false;
        if (wt_context_is_nested(context)) return true;
    }
    return current_place().span || loop_is_running();
}

static void note_unfollowed(void) {
    static uint64_t noted_start_ns;
    struct wt_recording recording = {.size = sizeof recording};
    if (!wt_is_recording(&recording) || recording.start_ns == noted_start_ns) return;
    noted_start_ns = recording.start_ns;
    wt_note_add("asyncio", "scopes inside an event loop hold no GPU work, because this interpreter's tasks cannot be "
                           "followed; use CPython 3.10 to 3.14, or a later warptape");
}

static uint64_t begin_unfollowed(const char *name, const char *tag) {
    const struct wt_task_span *outer = current_place().span;
    wt_span_switch(outer ? outer->id : 0);
    const uint64_t id = wt_span_begin(name, tag);
    wt_span_switch(0);
    if (id) note_unfollowed();
    return id;
}

/* Whether origins have ever followed it, in this package or in a launcher's copy. Only they borrow. */
static bool follows_pytorch(void) {
    static Py_ssize_t modules_seen;
    static bool found;
    if (found) return true;
    const Py_ssize_t count = PyDict_Size(modules);
    if (count != modules_seen)
        found = PyDict_GetItemString(modules, "warptape._torch") ||
                PyDict_GetItemString(modules, "_warptape_launcher._torch");
    modules_seen = count;
    return found;
}

/* The recorder learns of a move at this thread's next event, and a backward pass may borrow its scopes before that. */
static void announce(const struct wt_task_span *span) {
    if (installed && follows_pytorch()) wt_span_switch(span ? span->id : 0);
}

bool wt_task_span_begin(const char *name, const char *tag, struct wt_task_span **span) {
    const uint64_t id = readable ? wt_span_begin(name, tag) : begin_unfollowed(name, tag);
    *span = NULL;
    if (!id) return true;
    /* Not before, so that a program without tasks pays nothing for them. */
    if (!installed && atomic_load(&answering)) {
        wt_span_follow(answer_recorder);
        installed = true;
    }
    if ((*span = span_enter(id)))
        announce(*span);
    else
        wt_span_end(id);
    return *span != NULL;
}

bool wt_task_span_is_own(const struct wt_task_span *span) {
    return readable ? span->context == current_context() : span == current_place().span;
}

bool wt_task_span_end(struct wt_task_span *span) {
    const struct place place = current_place();
    const bool in_turn = span->context == place.context && span == place.span;
    const bool restored = in_turn && move_to(&place, standing_for(span->outer));
    wt_span_end(span->id);
    if (restored) {
        announce(standing_for(span->outer));
        /* Tasks that each start the next inside a scope would otherwise keep all their ancestors. */
        PyObject *outer = (PyObject *)span->outer;
        span->outer = NULL;
        Py_XDECREF(outer);
    } else {
        atomic_store_explicit(&span->abandoned, true, memory_order_release);
    }
    Py_DECREF(&span->base);
    return restored || !in_turn;
}
