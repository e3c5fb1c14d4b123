/* Binaries, listings of SASS, and all that shows them. */
#include "binary/changes.h"
#include "binary/overview.h"
#include "binary/sass_saved.h"
#include "render/binary.h"
#include "render/binary_changes.h"
#include "render/sass.h"
#include "targets.h"

static const struct wt_page_options page = {80, 10, false};

/* Whatever was read can be shown. */
static void show(struct wt_inventory *inventory, size_t choice) {
    struct wt_compatibility compatibility;
    const bool known = fuzz_ok(wt_compatibility_init(&compatibility, inventory, 90));
    const struct wt_binary_view view = {
        {choice & 1 ? 128 : 0, 0, 0}, known ? &compatibility : NULL, choice & 2, choice & 4};
    wt_inventory_sort(inventory, choice % WT_KERNEL_ORDERS);
    fuzz_must(wt_render_binary(fuzz_out(), inventory, &view, &page));
    fuzz_expect_page();
    fuzz_must(wt_render_binary_json(fuzz_out(), inventory, &view));
    fuzz_expect_json();
    wt_compatibility_deinit(&compatibility);

    /* No code is hashed, so none differs, and nvdisasm is not run. */
    const struct wt_inventory both[2] = {*inventory, *inventory};
    struct wt_changes changes;
    fuzz_must(wt_changes_init(&changes, both, 0));
    FUZZ_CHECK(changes.counts[WT_KERNEL_SAME] == inventory->kernels.count);
    fuzz_must(wt_render_changes(fuzz_out(), &changes, &page));
    fuzz_expect_page();
    wt_changes_deinit(&changes);
}

void fuzz_binary(struct wt_cursor input) {
    struct wt_binary *binary;
    if (!fuzz_ok(wt_binary_open_memory("input", input.at, input.left, &binary))) return;
    const size_t choice = input.left + input.at[input.left - 1];
    const struct wt_inventory_query query = {
        .symbols = choice & 8, .attributes = true, .callees = choice & 16, .entries = true};
    struct wt_inventory inventory;
    fuzz_must(wt_inventory_init(&inventory, binary, &query));
    show(&inventory, choice);
    fuzz_ok(wt_inventory_check(&inventory));
    wt_inventory_deinit(&inventory);
    wt_binary_close(binary);
}

static struct wt_error *print_each_way(void *context WT_UNUSED, struct wt_listing *listing) {
    for (enum wt_sass_format format = WT_SASS_PAGE; format <= WT_SASS_MERMAID; format++) {
        struct wt_sass_printer printer = {.out = fuzz_out(), .options = {format, true, true, true, true, page, NULL}};
        fuzz_must(wt_sass_print(&printer, listing));
        wt_sass_print_end(&printer);
        (format == WT_SASS_JSON ? fuzz_expect_json : fuzz_expect_page)();
    }
    return NULL;
}

void fuzz_sass(struct wt_cursor input) {
    FILE *in = input.left ? fmemopen((void *)input.at, input.left, "r") : NULL;
    if (!in) return;
    fuzz_ok(wt_sass_read_saved(in, "input", &(struct wt_inventory_query){0},
                               (struct wt_listing_visitor){print_each_way, NULL}));
    fclose(in);
}
