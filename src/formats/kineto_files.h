/* Finds Kineto's traces, by their content. */
#ifndef WT_FORMATS_KINETO_FILES_H
#define WT_FORMATS_KINETO_FILES_H

#include <limits.h>

#include "base/array.h"
#include "base/error.h"

/* A trace, a pipe, or a folder that holds a trace. */
bool wt_kineto_knows(const char *path);
/* A folder of such folders, as for TensorBoard. */
bool wt_kineto_knows_subfolders(const char *path);

struct wt_kineto_files {
    WT_ARRAY(char *) paths; /* also of what a killed rank may have left */
    char passed[PATH_MAX];  /* a subfolder whose traces are not among them, or "" */
};

/* Zero `files` first. Anything but a folder is taken as it is. Subfolders count only if the folder has no trace. */
struct wt_error *wt_kineto_files_find(struct wt_kineto_files *files, const char *path);
void wt_kineto_files_deinit(struct wt_kineto_files *files);

#endif
