/* Which frames are the user's, and their links. */
#ifndef WT_PYTHON_ORIGINS_LINES_H
#define WT_PYTHON_ORIGINS_LINES_H

#include "base/common.h"

/* With the GIL. Leaves out the files under the folder, except packages that are installed there. */
void wt_lines_hide(const char *folder);
/* `outer`, and then the user's lines from `top` out to but not including `boundary`, which may be NULL. */
uint32_t wt_lines_add(uint32_t outer, const void *top, const void *boundary);

#endif
