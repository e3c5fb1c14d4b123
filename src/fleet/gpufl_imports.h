/* A thread that makes tapes of the spool, so that no request waits for one. It begins with what an earlier collector
 * left undone. */
#ifndef WT_FLEET_GPUFL_IMPORTS_H
#define WT_FLEET_GPUFL_IMPORTS_H

#include "base/error.h"

struct wt_gpufl_imports;

enum wt_gpufl_news {
    WT_GPUFL_GREW,
    WT_GPUFL_SHUT_DOWN, /* its other channels may yet come */
    WT_GPUFL_COMPLETE,
};

/* `data` must outlast it. */
struct wt_error *wt_gpufl_imports_start(const char *data, struct wt_gpufl_imports **started);
/* Waits for the import that is running. */
void wt_gpufl_imports_stop(struct wt_gpufl_imports *imports);
/* False when out of memory. */
bool wt_gpufl_imports_tell(struct wt_gpufl_imports *imports, const char *id, enum wt_gpufl_news news);

#endif
