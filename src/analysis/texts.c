#include <string.h>

#include "analysis/demangle.h"
#include "analysis/match.h"
#include "analysis/pass.h"

const char *wt_optional_text(const struct wt_dictionary *dictionary, uint64_t string) {
    return string ? wt_dictionary_string(dictionary, string) : NULL;
}

const char *wt_name_text(const struct wt_dictionary *dictionary, uint64_t string) {
    return string ? wt_dictionary_string(dictionary, string) : WT_UNKNOWN_NAME;
}

const char *wt_pass_keep(struct wt_pass *pass, char *text) {
    if (text && WT_PUSH(&pass->report->owned_texts, text)) return text;
    free(text);
    pass->failed = true;
    return "";
}

const char *wt_pass_readable(struct wt_pass *pass, uint64_t string) {
    if (!pass->readable[string])
        pass->readable[string] = wt_pass_keep(pass, wt_demangle(wt_name_text(pass->dictionary, string)));
    return pass->readable[string];
}

uint64_t wt_pass_kernel_of(const struct wt_pass *pass, uint64_t shape) {
    const struct wt_shape *launch = wt_dictionary_shape(pass->dictionary, shape);
    return launch ? launch->name : 0;
}

const char *wt_pass_pattern(struct wt_pass *pass, const char *text) {
    struct wt_bytes pattern = {0};
    wt_append_pattern(&pattern, text);
    if (!pattern.failed) return wt_pass_keep(pass, (char *)pattern.items);
    free(pattern.items);
    return wt_pass_keep(pass, NULL);
}

const char *wt_step_name(const struct wt_dictionary *dictionary, uint64_t string) {
    return string ? wt_dictionary_string(dictionary, string) : "step";
}

struct wt_report_place wt_pass_place(const struct wt_pass *pass, const struct wt_origin_parts *parts) {
    return (struct wt_report_place){wt_optional_text(pass->dictionary, parts->file),
                                    wt_optional_text(pass->dictionary, parts->function), parts->line};
}

uint64_t wt_find_string(const struct wt_dictionary *dictionary, const char *text) {
    for (size_t id = 1; id <= wt_dictionary_count(dictionary, WT_KIND_STRING); id++)
        if (strcmp(wt_dictionary_string(dictionary, id), text) == 0) return id;
    return 0;
}

int wt_compare_texts(const char *a, const char *b) { return strcmp(a ? a : "", b ? b : ""); }
