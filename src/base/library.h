/* Fills a struct of function pointers from a library that was loaded at run time. */
#ifndef WT_BASE_LIBRARY_H
#define WT_BASE_LIBRARY_H

#include <dlfcn.h>
#include <string.h>

#include "base/common.h"

struct wt_import {
    const char *name;
    size_t offset; /* of its pointer */
    bool optional;
};

/* Returns the name of the first required function that is missing, or NULL. Missing optional ones are NULL. */
static inline const char *wt_library_import(void *library, const struct wt_import *imports, size_t count, void *table) {
    const char *missing = NULL;
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, imports[i].name);
        memcpy((char *)table + imports[i].offset, &address, sizeof address);
        if (!address && !imports[i].optional && !missing) missing = imports[i].name;
    }
    dlerror(); /* ours, not the program's */
    return missing;
}

#endif
