/* The pass has chosen streams, scopes, kernels and a period. This finds them in any kind's columns. */
#include <stdio.h>
#include <string.h>

#include "analysis/census.h"
#include "reading/feed.h"

bool wt_column_is_device(const struct wt_column *column) {
    const char *last_word = strrchr(column->name, '_');
    return strcmp(last_word ? last_word + 1 : column->name, "device") == 0;
}

struct wt_narrowing wt_narrowing_of(enum wt_kind kind) {
    const struct wt_schema *schema = wt_schema_of(kind);
    const bool fact = schema->role == WT_ROLE_FACT;
    struct wt_narrowing narrowing = {kind, !fact && schema->timing != WT_UNTIMED, -1, -1, -1, -1, -1, -1};
    for (int i = 0; i < (int)schema->width; i++) {
        const struct wt_column *column = &schema->columns[i];
        if (strcmp(column->name, "device") == 0) narrowing.device = i;
        if (column->refers_to == WT_KIND_SCOPE) narrowing.scope = i;
        if (column->refers_to == WT_KIND_SHAPE) narrowing.shape = i;
        if (strcmp(column->name, "origin") == 0) narrowing.origin = i;
        if (strcmp(column->name, "contents") == 0 && kind != WT_KIND_GRAPH_KERNEL) narrowing.contents = i;
        if (strcmp(column->name, "name") == 0 && (kind == WT_KIND_GRAPH_KERNEL || kind == WT_KIND_SUMMARY))
            narrowing.name = i;
    }
    return narrowing;
}

const char *wt_narrowing_refuses(const struct wt_narrowing *narrowing, const struct wt_filter *filter) {
    char allowed[128];
    snprintf(allowed, sizeof allowed, "run process rank window from to%s%s%s%s", narrowing->scope >= 0 ? " scope" : "",
             narrowing->device >= 0 ? " device" : "", narrowing->shape >= 0 || narrowing->name >= 0 ? " name" : "",
             narrowing->origin >= 0 ? " module operator line" : "");
    return wt_filter_other_than(filter, allowed);
}

/* As in the report, a launch of a graph counts if it runs such a kernel. */
static bool has_chosen_name(const struct wt_narrowing *narrowing, const struct wt_pass *pass, size_t stream,
                            const uint64_t *row) {
    if (narrowing->kind == WT_KIND_SUMMARY && !wt_summary_launches((const struct wt_summary *)row)) return false;
    const struct wt_contents *contents =
        narrowing->contents >= 0 ? wt_contents_find(&pass->contents, stream, row[narrowing->contents]) : NULL;
    if (contents) return contents->total != 0;
    if (narrowing->shape >= 0) return pass->chosen_shapes[row[narrowing->shape]];
    return narrowing->name < 0 || pass->chosen_names[row[narrowing->name]];
}

bool wt_narrowing_keeps(const struct wt_narrowing *narrowing, struct wt_pass *pass, size_t stream,
                        const uint64_t *row) {
    const uint64_t to_ns = wt_kind_is_work(narrowing->kind) ? pass->work_to_ns : pass->to_ns;
    if (narrowing->timed && (row[0] < pass->from_ns || row[0] >= to_ns)) return false;
    if (pass->chosen_scopes && narrowing->scope >= 0 && !pass->chosen_scopes[row[narrowing->scope]]) return false;
    if (pass->chosen_origins && narrowing->origin >= 0 && !pass->chosen_origins[row[narrowing->origin]]) return false;
    if (pass->chosen_names && !has_chosen_name(narrowing, pass, stream, row)) return false;
    return narrowing->device < 0 || wt_selection_has_gpu(pass, wt_pass_gpu(pass, stream, row[narrowing->device]));
}
