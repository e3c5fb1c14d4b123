/* Where CPython keeps what a stack is read from, for each version that is known. */
#ifndef WT_SOURCES_HOST_PYTHON_LAYOUT_H
#define WT_SOURCES_HOST_PYTHON_LAYOUT_H

#include "sources/host/images.h"

/* Each is a member of the structure that its name starts with. */
enum wt_python_field {
    WT_PY_RUNTIME_INTERPRETERS,
    WT_PY_INTERPRETER_NEXT,
    WT_PY_INTERPRETER_THREADS,
    WT_PY_THREAD_NEXT,
    WT_PY_THREAD_PTHREAD,
    WT_PY_THREAD_FRAME,
    WT_PY_FRAME_CALLER,
    WT_PY_FRAME_CODE,
    WT_PY_FRAME_INSTRUCTION,
    WT_PY_FRAME_OWNER,
    WT_PY_CODE_FILE,
    WT_PY_CODE_NAME,
    WT_PY_CODE_FIRST_LINE,
    WT_PY_CODE_LINES,
    WT_PY_CODE_INSTRUCTIONS,
    WT_PY_STRING_ASCII,
    WT_PY_FIELDS
};

/* These are the same in all of them. */
enum {
    WT_PY_OBJECT_TYPE = 8,
    WT_PY_OBJECT_LENGTH = 16,
    WT_PY_TYPE_NAME = 24,
    WT_PY_BYTES = 32,
    WT_PY_STRING_STATE = 32,
    WT_PY_REFERENCE_TAGS = 3 /* the bits that 3.14 may set in a frame's pointers to objects */
};

struct wt_python_layout {
    unsigned minor;
    bool has_frame_objects; /* with an instruction's index and not its address, no owner, and the older line table */
    bool has_c_frame;       /* between a thread and its frame */
    bool publishes_offsets;
    uint64_t c_frame_frame, wide_string_extra;
    uint64_t offsets[WT_PY_FIELDS];
};

/* For Python 3.`minor`, whose _PyRuntime is at `runtime`. False if it is not a known one. */
bool wt_python_layout_of(uint64_t minor, uint64_t runtime, struct wt_peek *peek, struct wt_python_layout *layout);
/* The address of _PyRuntime, or 0 if no known version is running. */
uint64_t wt_python_layout_find(struct wt_images *images, struct wt_python_layout *layout);

#endif
