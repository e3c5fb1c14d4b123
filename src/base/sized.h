/* The public structs that begin with their size, which the caller's release of the header decides. */
#ifndef WT_BASE_SIZED_H
#define WT_BASE_SIZED_H

#include <string.h>

#include "base/error.h"

static inline struct wt_error *wt_sized_check(const void *given, const char *name) {
    const size_t size = given ? *(const size_t *)given : sizeof size;
    if (size >= sizeof size && size <= WT_MIB) return NULL;
    return wt_error_new(WT_ERROR_USAGE, "the size of this struct %s is %zu; set it to the struct's sizeof", name, size);
}

/* Copies the caller's struct, which may be NULL, into ours, and zeroes the fields that it lacks. */
static inline struct wt_error *wt_sized_read(void *own, size_t own_size, const void *given, const char *name) {
    memset(own, 0, own_size);
    struct wt_error *error = wt_sized_check(given, name);
    if (error || !given) return error;
    const size_t size = *(const size_t *)given;
    for (size_t i = own_size; i < size; i++)
        if (((const char *)given)[i])
            return wt_error_new(WT_ERROR_VERSION, "this struct %s sets a field that warptape %s lacks; upgrade it",
                                name, wt_version());
    memcpy(own, given, wt_min(size, own_size));
    return NULL;
}

/* Fills as much of the caller's struct, which may be NULL, as both know. Its size stays. */
static inline void wt_sized_write(void *given, const void *own, size_t own_size) {
    const size_t size = given ? wt_min(*(const size_t *)given, own_size) : 0;
    if (size > sizeof size) memcpy((char *)given + sizeof size, (const char *)own + sizeof size, size - sizeof size);
}

#endif
