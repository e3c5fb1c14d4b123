#include "analysis/match.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "analysis/pass.h"
#include "base/units.h"

enum { MAX_PATTERN_BYTES = 4096 };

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

/* Tries the whole text, and what follows each separator. */
static bool matches_end(const char *pattern, const char *text, char separator) {
    for (const char *at = text; !matches_whole(pattern, at); at++)
        if (!(at = strchr(at, separator))) return false;
    return true;
}

bool wt_match_module(const char *pattern, const char *path) {
    char inside[MAX_PATTERN_BYTES];
    snprintf(inside, sizeof inside, "%s.*", pattern);
    return matches_end(pattern, path, '.') || matches_end(inside, path, '.');
}

bool wt_match_operator(const char *pattern, const char *name) { return matches_end(pattern, name, ':'); }

bool wt_match_line(const char *pattern, const char *file, uint64_t line) {
    const char *colon = strrchr(pattern, ':');
    uint64_t wanted;
    if (!colon || !wt_parse_integer(colon + 1, &wanted)) return matches_end(pattern, file, '/');
    char name[MAX_PATTERN_BYTES];
    snprintf(name, sizeof name, "%.*s", (int)(colon - pattern), pattern);
    return line == wanted && matches_end(name, file, '/');
}

/* Whether one of the name's words, which may be in camel case, begins with any of those. */
static bool has_word(const char *name, const char *const *starts) {
    for (const unsigned char *first = (const unsigned char *)name, *at = first; *at; at++) {
        if (at > first && isalpha(at[-1]) && !(isupper(*at) && (islower(at[-1]) || islower(at[1])))) continue;
        for (const char *const *start = starts; *start; start++)
            if (strncasecmp((const char *)at, *start, strlen(*start)) == 0) return true;
    }
    return false;
}

#define HAS_WORD(name, ...) has_word(name, (const char *const[]){__VA_ARGS__, NULL})

bool wt_name_suggests_step(const char *name) {
    return (strcasestr(name, "step") || HAS_WORD(name, "iter")) && !HAS_WORD(name, "optim", "iterator") &&
           !wt_name_suggests_input(name);
}

bool wt_name_suggests_input(const char *name) {
    static const char *const wholes[] = {"data", "load", "loading", "input"};
    for (size_t i = 0; i < WT_COUNT(wholes); i++)
        if (strcasecmp(name, wholes[i]) == 0) return true;
    return HAS_WORD(name, "loader", "dataload", "IteratorGetNext", "input_pipeline") ||
           (HAS_WORD(name, "data", "batch") && HAS_WORD(name, "load", "fetch", "get", "next", "read", "wait"));
}

bool wt_name_suggests_warm_up(const char *name) {
    return HAS_WORD(name, "warmup", "warm_up", "warm-up", "warm up", "autotun");
}

bool wt_kernel_communicates(const char *name) { return strncmp(name, "nccl", 4) == 0; }

void wt_append_pattern(struct wt_bytes *bytes, const char *name) {
    for (const char *at = name; *at; at++)
        if (!isdigit((unsigned char)*at))
            wt_bytes_append(bytes, at, 1);
        else if (!isdigit((unsigned char)at[1]))
            wt_bytes_append(bytes, "*", 1);
    wt_bytes_append(bytes, "", 1);
}

bool wt_kernel_is_tuned(const char *name) {
    static const char *const marks[] = {"nvjet", "cutlass", "cudnn", "cublas", "xmma",        "gemm_",
                                        "flash", "fmha",    "Cijk_", "miopen", "grad_engine", "implicit_convolve"};
    for (size_t i = 0; i < WT_COUNT(marks); i++)
        if (strstr(name, marks[i])) return true;
    return false;
}
