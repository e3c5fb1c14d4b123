#include "analysis/match.h"

#include <fnmatch.h>
#include <string.h>

#include "analysis/pass.h"

bool wt_match_kernel(const char *pattern, const char *name, const char *symbol) {
    return strcasestr(name, pattern) || fnmatch(pattern, name, FNM_CASEFOLD) == 0 || strstr(symbol, pattern) ||
           fnmatch(pattern, symbol, 0) == 0;
}

/* The plain comparison is for names such as "layer[0]", which as globs do not match themselves. */
static bool matches_whole(const char *pattern, const char *text) {
    return strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0;
}

bool wt_match_scope(const char *pattern, const struct wt_dictionary *dictionary, uint64_t scope) {
    const struct wt_scope *node = wt_dictionary_scope(dictionary, scope);
    if (matches_whole(pattern, wt_name_text(dictionary, node->name))) return true;
    /* Built from its end. Names may hold slashes too, so each length up to the pattern's is tried. */
    char buffer[4096], *path = buffer + sizeof buffer;
    const char *slash = pattern;
    for (char separator = '\0'; node; separator = '/', node = wt_dictionary_scope(dictionary, node->parent)) {
        if (separator && !(slash = strchr(slash, '/'))) break;
        const char *name = wt_name_text(dictionary, node->name);
        const size_t length = strlen(name);
        if (length >= (size_t)(path - buffer)) break;
        path -= length + 1;
        *(char *)mempcpy(path, name, length) = separator;
        if (separator && matches_whole(pattern, path)) return true;
        slash += separator != '\0';
    }
    return false;
}
