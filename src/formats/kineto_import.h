/* Imports the traces of PyTorch's profiler, and of anything else that uses Kineto. */
#ifndef WT_FORMATS_KINETO_IMPORT_H
#define WT_FORMATS_KINETO_IMPORT_H

#include "formats/import_stream.h"

/* Whether it is a trace, by its content, or a folder that holds one, or a pipe. */
bool wt_kineto_knows(const char *path);
/* Each file becomes a process. All traces of one target are one run. */
struct wt_error *wt_kineto_import(const char *path, struct wt_import_target *target);

#endif
