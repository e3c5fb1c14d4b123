/* C++ names cut down to what tells them apart. */
#ifndef WT_RENDER_SHORT_NAME_H
#define WT_RENDER_SHORT_NAME_H

#include "base/common.h"

/* The fullest form of a clean name that fits the width, for the caller to free; NULL when out of memory. The return
 * type, parameters and library namespaces always go. Then go the template arguments that are numbers, then those that
 * are types and wrappers, and last the middle of what is left. */
char *wt_short_name(const char *name, size_t width);
/* The same of any text, which it cleans first. NULL also for NULL. */
char *wt_short_name_of(const char *text, size_t width);
/* Replaces those of `shortened` that are alike though their `names` differ. False when out of memory. */
bool wt_short_names_tell_apart(const char *const *names, char **shortened, size_t count, size_t width);
/* For a name that shortens to the same as its rival: its start, and what follows where the two part. */
char *wt_short_name_unlike(const char *name, const char *rival, size_t width);

#endif
