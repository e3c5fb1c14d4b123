#include "analysis/families.h"

#include "analysis/match.h"

bool wt_families_find(struct wt_families *families, const struct wt_dictionary *dictionary) {
    const size_t count = wt_dictionary_count(dictionary, WT_KIND_SCOPE);
    struct wt_intern patterns = {0};
    struct wt_bytes key = {0};
    bool done = (families->of_scope = calloc(count + 1, sizeof *families->of_scope)) && WT_COVER(&families->list, 0);
    for (uint32_t id = 1; done && id <= count; id++) {
        const struct wt_scope *scope = wt_dictionary_scope(dictionary, id);
        const uint32_t parent = families->of_scope[scope->parent];
        wt_bytes_clear(&key);
        wt_bytes_integer(&key, parent, sizeof parent);
        wt_append_pattern(&key, wt_name_text(dictionary, scope->name));
        const size_t number = families->of_scope[id] = key.failed ? 0 : wt_intern_add(&patterns, key.items, key.count);
        if (!(done = number && WT_COVER(&families->list, number))) break;
        struct wt_family *family = &families->list.items[number];
        if (!family->first_scope) *family = (struct wt_family){parent, id, false};
        family->several |= wt_dictionary_scope(dictionary, family->first_scope)->name != scope->name;
    }
    wt_intern_deinit(&patterns);
    free(key.items);
    return done;
}

void wt_families_deinit(struct wt_families *families) {
    free(families->of_scope);
    free(families->list.items);
}

const char *wt_family_name(const struct wt_dictionary *dictionary, const struct wt_family *family) {
    return wt_name_text(dictionary, wt_dictionary_scope(dictionary, family->first_scope)->name);
}

const char *wt_family_title(struct wt_pass *pass, const struct wt_family *family) {
    const char *name = wt_family_name(pass->dictionary, family);
    return family->several ? wt_pass_pattern(pass, name) : name;
}
