/* Reads gpufl's logs into a tape, with a run for each session. */
#ifndef WT_FORMATS_GPUFL_IMPORT_H
#define WT_FORMATS_GPUFL_IMPORT_H

#include "formats/gpufl_files.h"
#include "formats/import_stream.h"
#include "json/tree.h"

bool wt_gpufl_knows(const char *logs);
struct wt_error *wt_gpufl_import(const char *logs, struct wt_import_target *target);
/* One session, from files that may repeat each other's lines. Of the files, only the paths count. */
struct wt_error *wt_gpufl_import_upload(const char *session_id, const struct wt_gpufl_files *files,
                                        struct wt_import_target *target);

/* NULL if it has the form that gpufl writes. Its times may still be missing. */
const char *wt_gpufl_fault_of(const struct wt_node *record);

/* The first eight digits of a UUID. */
uint32_t wt_gpufl_run_of(const char *session_id);

#endif
