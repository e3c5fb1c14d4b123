#include "python/origins/frames.h"

#include <dlfcn.h>

#include "base/map.h"

enum { SEEN_BITS = 17, MOST_LOCALS_OFFSET = 512 };
/* Of tp_dealloc in a type, which the stable ABI lets be read but not written. */
enum { TYPE_DEALLOCATOR = 48 };

struct wt_frames wt_frames;

/* By a hash of the address: code that an origin was made from. */
static atomic_bool seen[1 << SEEN_BITS];
static destructor deallocate_code;

void wt_frames_depend_on(const void *code) { seen[wt_hash_place((uintptr_t)code, SEEN_BITS)] = true; }

/* A notebook's next cell tends to get the address of the last. A reference would prevent that, but needs the GIL, and
 * code watchers need Python 3.12. */
static void on_code_freed(PyObject *code) {
    atomic_bool *was_seen = &seen[wt_hash_place((uintptr_t)code, SEEN_BITS)];
    if (*was_seen) {
        *was_seen = false;
        wt_frames.generation++;
    }
    deallocate_code(code);
}

static bool watch_code(PyTypeObject *type) {
    void *published = PyType_GetSlot(type, Py_tp_dealloc), *slot = (char *)type + TYPE_DEALLOCATOR;
    if (memcmp(slot, &published, sizeof published) != 0) return false;
    memcpy(&deallocate_code, slot, sizeof deallocate_code);
    memcpy(slot, &(destructor){on_code_freed}, sizeof(destructor));
    return true;
}

/* Reads through the kernel, since the layout is what is in doubt. */
static uint64_t find_locals(struct wt_peek *peek, PyObject *code, PyObject *local) {
    const struct wt_python_layout *layout = &wt_frames.python.layout;
    uint64_t frame = wt_peek_word(peek, (uintptr_t)PyThreadState_Get() + layout->offsets[WT_PY_THREAD_FRAME]);
    if (layout->has_c_frame) frame = wt_peek_word(peek, frame + layout->c_frame_frame);
    if ((wt_peek_word(peek, frame + layout->offsets[WT_PY_FRAME_CODE]) ^ (uintptr_t)code) > WT_PY_REFERENCE_TAGS)
        return 0;
    for (uint64_t offset = layout->offsets[WT_PY_FRAME_INSTRUCTION] + 8; offset < MOST_LOCALS_OFFSET; offset += 8)
        if ((wt_peek_word(peek, frame + offset) ^ (uintptr_t)local) <= WT_PY_REFERENCE_TAGS) return offset;
    return 0;
}

bool wt_frames_init(PyObject *code, PyObject *local) {
    const char *version = Py_GetVersion();
    const uint64_t minor = strncmp(version, "3.", 2) == 0 ? strtoul(version + 2, NULL, 10) : 0;
    struct wt_peek *peek = calloc(1, sizeof *peek);
    if (peek &&
        wt_python_layout_of(minor, (uintptr_t)dlsym(RTLD_DEFAULT, "_PyRuntime"), NULL, &wt_frames.python.layout))
        wt_frames.locals = find_locals(peek, code, local);
    free(peek);
    return wt_frames.locals && watch_code(Py_TYPE(code));
}

PyObject *wt_frames_find_local(const void *code, unsigned index) {
    const void *frame = wt_frames_top();
    for (unsigned i = 0; frame && i < WT_MAX_FRAMES; i++, frame = wt_frames_caller(frame))
        if (wt_frames_code(frame) == code) return wt_frames_local(frame, index);
    return NULL;
}
