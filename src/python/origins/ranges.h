/* PyTorch's named ranges, which become scopes, and the steps that its optimizers' ranges show. */
#ifndef WT_PYTHON_ORIGINS_RANGES_H
#define WT_PYTHON_ORIGINS_RANGES_H

#include "python/origins/threads.h"

/* Before any range. The code that wraps each optimizer's step, and the index of its variable `self`. */
void wt_ranges_init(const void *step_code, unsigned optimizer_index);
void wt_ranges_begin(const void *record);
void wt_ranges_end(const void *record);
/* torch.compile drops an optimizer's range. With the GIL, as a compiled region begins inside `record`: if that is an
 * optimizer's step, opens a range for it, which has no scope, and returns true. */
bool wt_ranges_begin_compiled_step(struct wt_origin_thread *thread, const void *record);
/* Closes the scopes of ranges that have ended, perhaps on another thread. */
void wt_ranges_tidy(struct wt_origin_thread *thread);

#endif
