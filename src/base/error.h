/* Errors outside the job's process. A function that can fail returns NULL, or an error that the caller frees. */
#ifndef WT_BASE_ERROR_H
#define WT_BASE_ERROR_H

#include "base/common.h"

enum wt_error_code {
    WT_ERROR_NO_MEMORY = 1,
    WT_ERROR_SYSTEM,    /* a system call failed */
    WT_ERROR_FORMAT,    /* the input is not what it should be */
    WT_ERROR_VERSION,   /* the input comes from a later release */
    WT_ERROR_USAGE,     /* the caller's argument is wrong */
    WT_ERROR_NOT_FOUND, /* the input is sound, but lacks what the caller asked for */
};

struct wt_error {
    enum wt_error_code code;
    const char *message; /* names the thing, the cause and, where there is one, the remedy */
};

/* None of these returns NULL. */
struct wt_error *wt_error_new(enum wt_error_code code, const char *format, ...) WT_PRINTF(2, 3)
    __attribute__((returns_nonnull));
/* Appends the text of the current errno. */
struct wt_error *wt_error_system(const char *format, ...) WT_PRINTF(1, 2) __attribute__((returns_nonnull));
struct wt_error *wt_error_no_memory(void) __attribute__((returns_nonnull));

void wt_error_free(struct wt_error *error);

#endif
