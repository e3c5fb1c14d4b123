#include "analysis/filter_flags.h"

#include <string.h>

static bool parse_window(const char *text, void *field) {
    *(uint64_t *)field = WT_LAST_WINDOW;
    return strcmp(text, "last") == 0 || wt_value_count.parse(text, field);
}

const struct wt_value wt_value_window = {parse_window, "a number from 1, or `last`"};
