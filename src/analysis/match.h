/* How the text of a filter is compared with names. */
#ifndef WT_ANALYSIS_MATCH_H
#define WT_ANALYSIS_MATCH_H

#include "tape/dictionary.h"

/* Whether the pattern is part of the name or symbol, or a glob that matches all of one. Case counts only in the symbol,
 * whose mangling would otherwise match by chance. */
bool wt_match_kernel(const char *pattern, const char *name, const char *symbol);
/* Whether the pattern is, or as a glob matches, the scope's name or the last few names of its path, joined by "/". */
bool wt_match_scope(const char *pattern, const struct wt_dictionary *dictionary, uint64_t scope);

#endif
