#include "analysis/demangle.h"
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
