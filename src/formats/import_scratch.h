/* The folder of a temporary tape. It is deleted by its owner, or failing that, as after SIGKILL, by the next owner of
 * one. */
#ifndef WT_FORMATS_IMPORT_SCRATCH_H
#define WT_FORMATS_IMPORT_SCRATCH_H

#include "formats/import.h"

/* Makes the result's folder in `parent`, with a name that begins with `prefix`. False with errno set. */
bool wt_import_scratch_create(struct wt_import_result *result, const char *parent, const char *prefix);

#endif
