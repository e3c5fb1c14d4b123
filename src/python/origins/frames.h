/* The calling thread's own Python frames, read without the GIL: they stand still while it is in a call to C. */
#ifndef WT_PYTHON_ORIGINS_FRAMES_H
#define WT_PYTHON_ORIGINS_FRAMES_H

#include <Python.h>

#include <stdatomic.h>
#include <string.h>

#include "sources/host/python.h"

enum { WT_MAX_FRAMES = 1024 };

struct wt_frames {
    uint64_t locals; /* their offset in a frame */
    /* Changes whenever the addresses in frames may have come to mean other lines. */
    _Atomic uint64_t generation;
    struct wt_python python;
};

extern struct wt_frames wt_frames;

/* With the GIL, from a Python function that has this code, and `local` as its first argument. False if the interpreter
 * is not laid out as expected. */
bool wt_frames_init(PyObject *code, PyObject *local);
/* Makes the generation change when the code is freed. */
void wt_frames_depend_on(const void *code);

static inline const void *wt_frames_pointer(const void *object, uint64_t offset) {
    uintptr_t word;
    memcpy(&word, (const char *)object + offset, sizeof word);
    return (const void *)(word & ~(uintptr_t)WT_PY_REFERENCE_TAGS);
}

/* NULL on a thread that is not running Python. */
static inline const void *wt_frames_top(void) {
    const struct wt_python_layout *layout = &wt_frames.python.layout;
    const void *state = PyGILState_GetThisThreadState();
    const void *frame = state ? wt_frames_pointer(state, layout->offsets[WT_PY_THREAD_FRAME]) : NULL;
    return frame && layout->has_c_frame ? wt_frames_pointer(frame, layout->c_frame_frame) : frame;
}

static inline const void *wt_frames_caller(const void *frame) {
    return wt_frames_pointer(frame, wt_frames.python.layout.offsets[WT_PY_FRAME_CALLER]);
}

static inline const void *wt_frames_code(const void *frame) {
    return wt_frames_pointer(frame, wt_frames.python.layout.offsets[WT_PY_FRAME_CODE]);
}

/* With the code, this settles the line. It is an index, or the low half of an address. */
static inline uint32_t wt_frames_instruction(const void *frame) {
    uint32_t value;
    memcpy(&value, (const char *)frame + wt_frames.python.layout.offsets[WT_PY_FRAME_INSTRUCTION], sizeof value);
    return value;
}

/* The code must have that many. Without the GIL, the result serves only as a key. */
static inline PyObject *wt_frames_local(const void *frame, unsigned index) {
    return (PyObject *)wt_frames_pointer(frame, wt_frames.locals + index * sizeof(void *));
}

static inline const char *wt_frames_type_name(const PyTypeObject *type) {
    const char *name;
    memcpy(&name, (const char *)type + WT_PY_TYPE_NAME, sizeof name);
    return name;
}

/* That variable in the innermost frame that runs `code`, or NULL. */
PyObject *wt_frames_find_local(const void *code, unsigned index);

#endif
