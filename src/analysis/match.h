/* How the text of a filter is compared with names. */
#ifndef WT_ANALYSIS_MATCH_H
#define WT_ANALYSIS_MATCH_H

#include "tape/dictionary.h"

/* Whether the pattern is part of the name or symbol, or a glob that matches all of one. Case counts only in the symbol,
 * whose mangling would otherwise match by chance. */
bool wt_match_kernel(const char *pattern, const char *name, const char *symbol);
/* Whether the pattern is, or as a glob matches, the scope's name or the last few names of its path, joined by "/". */
bool wt_match_scope(const char *pattern, const struct wt_dictionary *dictionary, uint64_t scope);
/* Whether the pattern is, or as a glob matches, one or more consecutive names of the dotted path. */
bool wt_match_module(const char *pattern, const char *path);
/* Whether it is, or matches, the name with or without its namespace. */
bool wt_match_operator(const char *pattern, const char *name);
/* Whether it is, or matches, the last few names of the file's path. If it ends in ":" and a number, that is the line.
 */
bool wt_match_line(const char *pattern, const char *file, uint64_t line);

/* What a scope's name says of it. */
bool wt_name_suggests_step(const char *name);
bool wt_name_suggests_input(const char *name);
bool wt_name_suggests_warm_up(const char *name);
/* By its demangled name. */
bool wt_kernel_communicates(const char *name);
/* Whether it is of a library that spends registers and shared memory on large tiles on purpose. */
bool wt_kernel_is_tuned(const char *name);

/* Appends the name with * for each of its numbers, and a NUL. */
void wt_append_pattern(struct wt_bytes *bytes, const char *name);

#endif
