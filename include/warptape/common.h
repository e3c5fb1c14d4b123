/* Errors and sized structs, which all parts of the API share. */
#ifndef WARPTAPE_COMMON_H
#define WARPTAPE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WT_API __attribute__((visibility("default")))

/* A number that was not measured. */
#define WT_ABSENT UINT64_MAX

/* A struct whose first field is `size` can grow in later releases. Zero it, and set `size` to its sizeof:
 *
 *     struct wt_start_options options = {.size = sizeof options, .output = "run"};
 *
 * A zero field means the default. An older library refuses a newer struct only if a field that it lacks is set. */

#ifdef __cplusplus
extern "C" {
#endif

enum wt_error_code {
    WT_ERROR_NO_MEMORY = 1,
    WT_ERROR_SYSTEM,      /* a system call, the driver or CUPTI failed */
    WT_ERROR_FORMAT,      /* the input is not what it should be */
    WT_ERROR_VERSION,     /* the input comes from a later release, or a library is too old */
    WT_ERROR_USAGE,       /* the caller's argument is wrong */
    WT_ERROR_NOT_FOUND,   /* the input is sound, but lacks what the caller asked for */
    WT_ERROR_STATE,       /* not now: a recording is running already, or none is */
    WT_ERROR_UNAVAILABLE, /* this machine or process cannot trace a GPU */
};

/* A function that can fail returns NULL, or an error that the caller frees. */
struct wt_error {
    enum wt_error_code code;
    const char *message; /* names the thing, the cause and, where there is one, the remedy */
};

/* Accepts NULL. Both libraries have it. */
WT_API void wt_error_free(struct wt_error *error);
/* The library's release, such as "0.1.0". Both libraries have it. */
WT_API const char *wt_version(void);

#ifdef __cplusplus
}
#endif

#endif
