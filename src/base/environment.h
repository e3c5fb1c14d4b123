/* Environment variables. */
#ifndef WT_BASE_ENVIRONMENT_H
#define WT_BASE_ENVIRONMENT_H

#include <stdlib.h>

/* One that is empty counts as unset. `otherwise` may be NULL. */
static inline const char *wt_variable(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

#endif
