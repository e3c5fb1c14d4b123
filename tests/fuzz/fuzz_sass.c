/* A libFuzzer target for the reader of listings, the analyses and every format. docs/sass.md says how to run it, and
 * tests/unit/test_sass.c runs it briefly. */
#include <stdlib.h>

#include "render/sass.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct wt_error *print_each_way(void *out, struct wt_listing *listing) {
    for (enum wt_sass_format format = WT_SASS_PAGE; format <= WT_SASS_MERMAID; format++) {
        struct wt_sass_printer printer = {.out = out,
                                          .options = {format, true, true, true, true, {80, 10, true}, NULL}};
        /* Whatever was read can be shown. */
        if (wt_sass_print(&printer, listing)) abort();
        wt_sass_print_end(&printer);
    }
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FILE *in = fmemopen((void *)data, size, "r"), *out = fopen("/dev/null", "we");
    if (!in || !out) abort();
    wt_error_free(wt_sass_read(in, "input", (struct wt_listing_visitor){print_each_way, out}));
    fclose(in);
    fclose(out);
    return 0;
}
