/* Who this process is: the labels of its stream. */
#ifndef WT_SOURCES_HOST_IDENTITY_H
#define WT_SOURCES_HOST_IDENTITY_H

#include "base/common.h"

/* `chosen` if it is not empty, else the scheduler's job id, else "". */
const char *wt_identity_job(const char *chosen);

/* Calls `label` for each one that is known. With `command`, these are a launcher's labels for that command; with NULL,
 * they are this process's own. */
void wt_identity_labels(const char *job, char *const *command,
                        void (*label)(void *context, const char *key, const char *value), void *context);

#endif
