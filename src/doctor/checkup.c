#include "doctor/checkup.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void wt_checkup_init(struct wt_checkup *checkup) {
    memset(checkup, 0, sizeof *checkup);
    checkup->driver_cuda = checkup->cupti_version = checkup->cupti_cuda = WT_ABSENT;
}

bool wt_checkup_passed(const struct wt_checkup *checkup) {
    for (size_t i = 0; i < WT_CHECK_COUNT; i++)
        if (checkup->checks[i].state == WT_CHECK_FAILED) return false;
    return true;
}

void wt_check_set(struct wt_check *check, enum wt_check_state state, const char *remedy, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(check->found, sizeof check->found, format, arguments);
    va_end(arguments);
    snprintf(check->remedy, sizeof check->remedy, "%s", remedy ? remedy : "");
    check->state = state;
}

void wt_check_set_error(struct wt_check *check, enum wt_check_state state, const char *remedy, struct wt_error *error) {
    const char *own = strstr(error->message, "; ");
    const size_t length = own ? (size_t)(own - error->message) : strlen(error->message);
    wt_check_set(check, state, own ? own + 2 : remedy, "%.*s", (int)length, error->message);
    wt_error_free(error);
}
