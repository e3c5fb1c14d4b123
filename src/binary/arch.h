/* What device code is compiled for, and which GPUs take it. */
#ifndef WT_BINARY_ARCH_H
#define WT_BINARY_ARCH_H

#include "base/units.h"

struct wt_arch {
    uint32_t cc; /* major * 10 + minor; 0 if unknown */
    char suffix; /* 'a' for this GPU alone, 'f' for its family, or 0 */
};

/* "sm_90a", "compute_90", "90a" or "9.0" */
bool wt_arch_parse(const char *text, struct wt_arch *arch);
/* "sm_90a" */
struct wt_figure wt_arch_name(struct wt_arch arch);
/* "compute_90a" */
struct wt_figure wt_arch_virtual_name(struct wt_arch arch);
/* For sorting. */
int wt_arch_compare(struct wt_arch a, struct wt_arch b);
/* Looks in a list such as "sm_90,sm_100a", where one without a suffix stands for its `a` and `f` targets too. False if
 * it is no such list. */
bool wt_arch_list_has(const char *list, struct wt_arch arch, bool *has);

#endif
