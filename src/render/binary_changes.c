#include "render/binary_changes.h"

#include <stdlib.h>

#include "render/short_name.h"

enum { SCHEMA = 1, HEADING_WIDTH = 30 };

static const struct {
    const char *key;
    enum wt_style style;
} outcomes[WT_KERNEL_OUTCOMES] = {
    [WT_KERNEL_WORSE] = {"worse", WT_WARNING}, [WT_KERNEL_CHANGED] = {"changed", WT_BOLD},
    [WT_KERNEL_NEW] = {"new", WT_BOLD},        [WT_KERNEL_GONE] = {"gone", WT_BOLD},
    [WT_KERNEL_SAME] = {"same", WT_DIM},
};

static const char *const sides[2] = {"a", "b"};

void wt_say_change(struct wt_sheet *sheet, const struct wt_kernel_change *change, const char *label) {
    unsigned said = 0;
    for (size_t i = 0; i < change->regressions.count; i++) {
        wt_sheet_say(sheet, WT_WARNING, label, "%s", change->regressions.items[i].text);
        label = "";
        said |= 1U << change->regressions.items[i].trait;
    }
    if (!change->builds[0].kernel || !change->builds[1].kernel) return;
    for (int trait = 0; trait < WT_TRAITS; trait++) {
        const uint64_t before = change->builds[0].traits[trait], after = change->builds[1].traits[trait];
        if (before != after && !(said >> trait & 1))
            wt_sheet_item(sheet, "%s %s to %s", wt_traits[trait].label, wt_show_count(before).text,
                          wt_show_count(after).text);
    }
    if (change->outcome == WT_KERNEL_CHANGED && !sheet->list.count)
        wt_sheet_item(sheet, "other code, with the same figures");
    wt_sheet_say_list(sheet, WT_PLAIN, label);
}

static void show_change(struct wt_sheet *sheet, const struct wt_kernel_change *change) {
    const struct wt_listed_kernel *kernel = wt_changed_kernel(change);
    char *name = wt_short_name_of(kernel->name, sheet->width - HEADING_WIDTH);
    sheet->failed |= !name;
    if (name)
        wt_sheet_say(sheet, outcomes[change->outcome].style, outcomes[change->outcome].key, "%s on %s", name,
                     wt_arch_name(kernel->arch).text);
    free(name);
    wt_say_change(sheet, change, "");
}

struct wt_error *wt_render_changes(FILE *out, const struct wt_changes *changes, const struct wt_page_options *options) {
    struct wt_sheet sheet = wt_sheet_begin(out, options);
    wt_sheet_say(&sheet, WT_PLAIN, "before", "%s", changes->inventories[0]->binary->path);
    wt_sheet_say(&sheet, WT_PLAIN, "after", "%s", changes->inventories[1]->binary->path);
    for (int outcome = 0; outcome < WT_KERNEL_OUTCOMES; outcome++)
        if (changes->counts[outcome])
            wt_sheet_item(&sheet, "%s %s", wt_format_count(changes->counts[outcome]).text, outcomes[outcome].key);
    wt_sheet_say_list(&sheet, WT_PLAIN, "kernels");
    const size_t listed = changes->kernels.count - (options->top == SIZE_MAX ? 0 : changes->counts[WT_KERNEL_SAME]);
    const size_t rows = wt_sheet_rows(&sheet, listed);
    if (rows) wt_sheet_section(&sheet, "Kernels", "%s", "");
    for (size_t i = 0; i < rows; i++) show_change(&sheet, &changes->kernels.items[i]);
    wt_sheet_more(&sheet, listed - rows, "kernel");
    return wt_sheet_end(&sheet);
}

void wt_put_change(struct wt_json *json, const struct wt_kernel_change *change) {
    const struct wt_listed_kernel *kernel = wt_changed_kernel(change);
    wt_json_text(json, "arch", wt_arch_name(kernel->arch).text);
    if (kernel->callee) wt_json_boolean(json, "device_function", true);
    wt_json_text(json, "verdict", outcomes[change->outcome].key);
    for (int side = 0; side < 2; side++) {
        if (!change->builds[side].kernel) continue;
        wt_json_open(json, sides[side], '{');
        for (int trait = 0; trait < WT_TRAITS; trait++)
            wt_json_integer(json, wt_traits[trait].key, change->builds[side].traits[trait]);
        wt_json_close(json, '}');
    }
    wt_json_open(json, "regressions", '[');
    for (size_t i = 0; i < change->regressions.count; i++) {
        wt_json_open(json, NULL, '{');
        wt_json_text(json, "measure", wt_traits[change->regressions.items[i].trait].key);
        wt_json_text(json, "message", change->regressions.items[i].text);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

static void put_change(struct wt_json *json, const struct wt_kernel_change *change) {
    wt_json_open(json, NULL, '{');
    wt_json_text(json, "name", wt_changed_kernel(change)->name);
    wt_json_text(json, "symbol", wt_changed_kernel(change)->symbol);
    wt_put_change(json, change);
    wt_json_close(json, '}');
}

void wt_render_changes_json(FILE *out, const struct wt_changes *changes) {
    struct wt_json json = {.out = out};
    wt_json_open(&json, NULL, '{');
    wt_json_integer(&json, "schema", SCHEMA);
    for (int side = 0; side < 2; side++) {
        wt_json_open(&json, sides[side], '{');
        wt_json_text(&json, "path", changes->inventories[side]->binary->path);
        wt_json_close(&json, '}');
    }
    if (changes->not_disassembled) wt_json_text(&json, "not_disassembled", changes->not_disassembled->message);
    wt_json_open(&json, "kernels", '[');
    for (size_t i = 0; i < changes->kernels.count; i++) put_change(&json, &changes->kernels.items[i]);
    wt_json_close(&json, ']');
    wt_json_close(&json, '}');
}
