/* Reads the stacks of the CPython in this process, without the GIL. What is torn by a running thread ends a stack. */
#ifndef WT_SOURCES_HOST_PYTHON_H
#define WT_SOURCES_HOST_PYTHON_H

#include "sources/host/python_layout.h"
#include "sources/host/threads.h"

enum { WT_PYTHON_MAX_THREADS = 4096 };

/* Longer ones are cut. */
struct wt_python_names {
    char file[512], function[256];
};

struct wt_python {
    struct wt_python_layout layout;
    struct wt_peek *peek;
    size_t thread_count;
    struct {
        uint64_t thread, pthread, state;
    } threads[WT_PYTHON_MAX_THREADS];
    /* The stack that was read last. */
    struct wt_python_frame frames[WT_THREAD_MAX_FRAMES];
    struct wt_python_names names[WT_THREAD_MAX_FRAMES];
};

/* Finds the interpreter's threads, if there is one. `python` must be zeroed. */
void wt_python_init(struct wt_python *python, struct wt_images *images, struct wt_peek *peek);
/* Fills `frames` for a kernel thread id, and returns their number. */
size_t wt_python_read(struct wt_python *python, uint32_t thread);

enum wt_python_reading { WT_PYTHON_READ, WT_PYTHON_INTERNAL, WT_PYTHON_UNREADABLE };

/* Reads one frame. Of `python`, it needs only `layout` and `peek`. */
enum wt_python_reading wt_python_read_frame(const struct wt_python *python, uint64_t frame,
                                            struct wt_python_names *names, uint32_t *line);

#endif
