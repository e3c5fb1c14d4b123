/* A libFuzzer target for the readers of binaries and all that shows them. docs/inspect.md says how to run it, and
 * tests/unit/test_binary.c runs it briefly. */
#include <stdlib.h>

#include "binary/changes.h"
#include "binary/overview.h"
#include "render/binary.h"
#include "render/binary_changes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever was read can be shown. */
static void must(struct wt_error *error) {
    if (error) abort();
}

static void show(FILE *out, struct wt_inventory *inventory, size_t choice) {
    static const struct wt_page_options page = {80, 10, true};
    struct wt_compatibility compatibility;
    struct wt_error *error = wt_compatibility_init(&compatibility, inventory, 90);
    const struct wt_binary_view view = {
        {choice & 1 ? 128 : 0, 0, 0}, error ? NULL : &compatibility, choice & 2, choice & 4};
    wt_inventory_sort(inventory, choice % WT_KERNEL_ORDERS);
    must(wt_render_binary(out, inventory, &view, &page));
    must(wt_render_binary_json(out, inventory, &view));
    wt_error_free(error);
    wt_compatibility_deinit(&compatibility);

    /* No code is hashed, so none differs, and nvdisasm is not run. */
    const struct wt_inventory both[2] = {*inventory, *inventory};
    struct wt_changes changes;
    must(wt_changes_init(&changes, both, 0));
    if (changes.counts[WT_KERNEL_SAME] != inventory->kernels.count) abort();
    must(wt_render_changes(out, &changes, &page));
    wt_changes_deinit(&changes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct wt_binary *binary;
    wt_error_free(wt_binary_open_memory("input", data, size, &binary));
    if (!binary) return 0;
    const size_t choice = size + data[size - 1];
    const struct wt_inventory_query query = {
        .symbols = choice & 8, .attributes = true, .callees = choice & 16, .entries = true};
    struct wt_inventory inventory;
    FILE *out = fopen("/dev/null", "we");
    if (!out) abort();
    must(wt_inventory_init(&inventory, binary, &query));
    show(out, &inventory, choice);
    wt_error_free(wt_inventory_check(&inventory));
    wt_inventory_deinit(&inventory);
    wt_binary_close(binary);
    fclose(out);
    return 0;
}
