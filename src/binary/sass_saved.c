#include "binary/sass_saved.h"

#include <string.h>
#include <sys/stat.h>

#include "analysis/match.h"
#include "base/files.h"

bool wt_sass_recognize(const char *path) {
    static const char *const signs[] = {
        "Function : ", "code for sm_", "Fatbin elf code", "Fatbin ptx code", ".elftype", ".headerflags",
        "0*/ ",        "0*/\t"};
    char start[8192];
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || wt_read_file(path, start, sizeof start) < 0)
        return false;
    /* A binary has a NUL within its first bytes, and the search ends there. */
    for (size_t i = 0; i < WT_COUNT(signs); i++)
        if (strstr(start, signs[i])) return true;
    return strncmp(start, "\xff\xfe", 2) == 0; /* what PowerShell saves, for the reader to explain */
}

struct filter {
    const struct wt_inventory_query *query;
    struct wt_listing_visitor visitor;
    size_t seen, passed;
};

static struct wt_error *pass_on(void *context, struct wt_listing *listing) {
    struct filter *filter = context;
    const struct wt_inventory_query *query = filter->query;
    bool wanted = true;
    filter->seen++;
    if (query->arches && !wt_arch_list_has(query->arches, listing->arch, &wanted))
        return wt_error_new(WT_ERROR_USAGE, "`%s` is no list of architectures, such as sm_90,sm_100a", query->arches);
    if (query->arches && !listing->arch.cc) {
        wanted = true;
        if (!wt_arch_parse(query->arches, &listing->arch)) listing->arch = (struct wt_arch){0};
    }
    if (!wanted || (query->name && !wt_match_kernel(query->name, listing->name, listing->symbol))) return NULL;
    filter->passed++;
    return filter->visitor.visit(filter->visitor.context, listing);
}

struct wt_error *wt_sass_read_saved(FILE *in, const char *name, const struct wt_inventory_query *query,
                                    struct wt_listing_visitor visitor) {
    struct filter filter = {.query = query, .visitor = visitor};
    struct wt_error *error = wt_sass_read(in, name, (struct wt_listing_visitor){pass_on, &filter});
    if (error || filter.passed) return error;
    return wt_error_new(WT_ERROR_NOT_FOUND,
                        "no function of the %zu in %s has that name and architecture; loosen the filters", filter.seen,
                        name);
}
