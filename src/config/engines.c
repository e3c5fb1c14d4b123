#include "config/engines.h"

#include <stdio.h>
#include <string.h>

enum { BY_KERNEL = WT_ENGINE_PC | WT_ENGINE_COUNTERS | WT_ENGINE_SASS };

static const struct {
    const char *name;
    unsigned engines;
} names[] = {
    {"pc", WT_ENGINE_PC}, {"counters", WT_ENGINE_COUNTERS}, {"sass", WT_ENGINE_SASS},
    {"pm", WT_ENGINE_PM}, {"scopes", WT_ENGINE_SCOPES},     {"all", BY_KERNEL | WT_ENGINE_PM | WT_ENGINE_SCOPES},
    {"none", 0},
};
enum { SINGLE_NAMES = 5 };

bool wt_list_next(const char **list, char *word, size_t size) {
    *list += strspn(*list, ", ");
    const size_t length = strcspn(*list, ", ");
    snprintf(word, size, "%.*s", (int)length, *list);
    *list += length;
    return length;
}

struct wt_error *wt_engines_parse(const char *text, unsigned *engines) {
    *engines = 0;
    for (char word[32]; wt_list_next(&text, word, sizeof word);) {
        size_t i = 0;
        while (i < WT_COUNT(names) && strcasecmp(word, names[i].name) != 0) i++;
        if (i == WT_COUNT(names))
            return wt_error_new(WT_ERROR_USAGE, "engines: '%s' is not pc, counters, sass, pm, scopes, all or none",
                                word);
        *engines |= names[i].engines;
    }
    return NULL;
}

void wt_engines_format(unsigned engines, char text[WT_ENGINES_TEXT_BYTES]) {
    int used = 0;
    for (size_t i = 0; i < SINGLE_NAMES; i++)
        if (engines & names[i].engines)
            used += snprintf(text + used, WT_ENGINES_TEXT_BYTES - (size_t)used, "%s%s", used ? "," : "", names[i].name);
    if (!used) snprintf(text, WT_ENGINES_TEXT_BYTES, "none");
}

/* The GPU's counters serve one engine at a time. Those for kernels take turns, and the others need them throughout. */
unsigned wt_engines_first_pass(unsigned engines) {
    return engines & BY_KERNEL ? engines & BY_KERNEL : engines & WT_ENGINE_PM ? WT_ENGINE_PM : engines;
}
