/* Reads gpufl's logs into a tape, with a run for each session. */
#ifndef WT_FORMATS_GPUFL_IMPORT_H
#define WT_FORMATS_GPUFL_IMPORT_H

#include "formats/import_stream.h"

bool wt_gpufl_knows(const char *logs);
struct wt_error *wt_gpufl_import(const char *logs, struct wt_import_target *target);

/* The first eight digits of a UUID. */
uint32_t wt_gpufl_run_of(const char *session_id);

#endif
