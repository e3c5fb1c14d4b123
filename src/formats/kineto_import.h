/* Imports the traces of PyTorch's profiler, and of anything else that uses Kineto. */
#ifndef WT_FORMATS_KINETO_IMPORT_H
#define WT_FORMATS_KINETO_IMPORT_H

#include "formats/import_stream.h"

/* Each file becomes a process. Those of one target are one run, as long as no rank comes twice. */
struct wt_error *wt_kineto_import(const char *path, struct wt_import_target *target);

#endif
