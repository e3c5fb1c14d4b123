#include "analysis/filter_flags.h"

#include <string.h>

static bool parse_window(const char *text, void *field) {
    *(uint64_t *)field = WT_LAST_WINDOW;
    return strcmp(text, "last") == 0 || wt_value_count.parse(text, field);
}

const struct wt_value wt_value_window = {parse_window, "a number from 1, or `last`"};

struct wt_error *wt_filter_check_flags(const struct wt_filter *filter) {
    if (filter->from_ns == WT_ABSENT || filter->from_ns < filter->to_ns) return NULL;
    return wt_error_new(WT_ERROR_USAGE, "--from must come before --to");
}
