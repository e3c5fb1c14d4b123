/* Scopes whose paths differ only in their numbers, such as "step 1" and "step 2", are one family. */
#ifndef WT_ANALYSIS_FAMILIES_H
#define WT_ANALYSIS_FAMILIES_H

#include "analysis/pass.h"

struct wt_family {
    uint32_t parent, first_scope; /* a parent's number is below its child's */
    bool several;
};

/* Families count from 1, and 0 is that of no scope. Start from zero. */
struct wt_families {
    uint32_t *of_scope;
    WT_ARRAY(struct wt_family) list;
};

bool wt_families_find(struct wt_families *families, const struct wt_dictionary *dictionary);
void wt_families_deinit(struct wt_families *families);

/* The name of its first scope. */
const char *wt_family_name(const struct wt_dictionary *dictionary, const struct wt_family *family);
/* With * for the numbers, if they vary. */
const char *wt_family_title(struct wt_pass *pass, const struct wt_family *family);

#endif
