/* Finds a profile's kernels and instructions from a listing of the tape's cubins. */
#ifndef WT_PROFILE_LISTED_H
#define WT_PROFILE_LISTED_H

#include "binary/inventory.h"
#include "profile/profile.h"

/* Either may be NULL. */
bool wt_kernel_is_listed_as(const struct wt_profile_kernel *kernel, const struct wt_listed_kernel *listed);
/* NULL if it was neither sampled nor counted. */
const struct wt_profile_kernel *wt_profile_find_listed(const struct wt_profile *profile,
                                                       const struct wt_listed_kernel *listed);
/* In the kernel itself. NULL if the code does not have it. */
const struct wt_profile_instruction *wt_code_instruction_at(const struct wt_profile_code *code, uint64_t offset);

#endif
