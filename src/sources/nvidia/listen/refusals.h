/* The errors that listeners and subscribers have in common. */
#ifndef WT_SOURCES_NVIDIA_LISTEN_REFUSALS_H
#define WT_SOURCES_NVIDIA_LISTEN_REFUSALS_H

#include "base/error.h"

static inline struct wt_error *wt_refuse_null(const char *function, const char *argument) {
    return wt_error_new(WT_ERROR_USAGE, "%s: %s is NULL", function, argument);
}

static inline struct wt_error *wt_refuse_inherited(const char *function) {
    return wt_error_new(WT_ERROR_STATE, "%s: this was created before a fork, and is the parent's; create another",
                        function);
}

#endif
