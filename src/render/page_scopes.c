/* What the program said about itself: its ranges and marks. */
#include <stdlib.h>

#include "base/sums.h"
#include "render/page_sections.h"
#include "render/tree.h"

/* A scope that only keeps the host busy, such as a data loader, may be the one that matters. One that is still open has
 * no time of its own, so each weighs at least as much as any inside it. NULL when out of memory. */
static uint64_t *weigh(const struct wt_report *report) {
    const size_t count = report->scopes.count;
    /* After the weights, for each level, the heaviest of the scopes that still lack their parent. */
    uint64_t *weights = calloc(2 * count + 1, sizeof *weights);
    for (size_t i = count; weights && i-- > 0;) {
        const struct wt_report_scope *scope = &report->scopes.items[i];
        uint64_t *heaviest = &weights[count + scope->level];
        weights[i] = wt_max(wt_max(scope->gpu_ns, wt_or_zero(scope->cpu_ns)), heaviest[1]);
        heaviest[0] = wt_max(heaviest[0], weights[i]);
        heaviest[1] = 0;
    }
    return weights;
}

static void add_name(struct wt_sheet *sheet, const struct wt_report *report, const struct wt_report_scope *scope) {
    const int indent = wt_tree_indent(sheet, scope->level);
    const char *path[WT_MAX_SCOPE_PATH], *parent = "";
    /* Under a filter, scopes of one name may head the list from different places. */
    if (!scope->level && scope->depth) parent = path[wt_scope_path(report->dictionary, scope->id, path) - 2];
    wt_sheet_cell(sheet, scope->level ? WT_PLAIN : WT_BOLD, "%*s%s%s%s%s%s%s", indent, "", parent, *parent ? "/" : "",
                  scope->name, scope->domain ? " [" : "", scope->domain ? scope->domain : "", scope->domain ? "]" : "");
}

static bool is_host_only(const struct wt_report *report) {
    return !report->watch.present && report->time.span_ns == WT_ABSENT;
}

static void add_figures(struct wt_sheet *sheet, const struct wt_report *report, const struct wt_report_scope *scope) {
    /* It may have run outside every window. */
    const uint64_t gpu_ns = report->watch.present && !scope->gpu_ns ? WT_ABSENT : scope->gpu_ns;
    wt_sheet_cell(sheet, WT_ACCENT, "%s", wt_format_share(gpu_ns, report->totals.gpu_ns).text);
    wt_sheet_figure(sheet, wt_show_duration(scope->gpu_ns ? scope->gpu_ns : WT_ABSENT));
    wt_sheet_figure(sheet, wt_show_duration(scope->self_gpu_ns ? scope->self_gpu_ns : WT_ABSENT));
    wt_sheet_figure(sheet, wt_show_count(scope->kernels ? scope->kernels : WT_ABSENT));
    wt_sheet_figure(sheet, wt_show_count(scope->launches ? scope->launches : WT_ABSENT));
    wt_sheet_figure(sheet, wt_show_count(scope->calls ? scope->calls : WT_ABSENT));
    wt_sheet_figure(sheet, wt_show_duration(scope->cpu_ns));
    wt_sheet_figure(sheet,
                    wt_show_duration(is_host_only(report) ? wt_ratio(scope->cpu_ns, scope->calls, 1) : WT_ABSENT));
}

/* Returns the number of rows. */
static size_t add_heaviest(struct wt_sheet *sheet, const struct wt_report *report) {
    uint64_t *weights = weigh(report);
    sheet->failed |= !weights;
    if (!weights) return 0;
    struct wt_cut cut = wt_cut_of(sheet, weights, report->scopes.count);
    size_t rows = 0;
    for (size_t i = 0; i < report->scopes.count; i++) {
        const struct wt_report_scope *scope = &report->scopes.items[i];
        if (!wt_cut_keeps(&cut, weights[i], scope->level)) continue;
        rows++;
        add_figures(sheet, report, scope);
        add_name(sheet, report, scope);
    }
    free(weights);
    return rows;
}

static const char *windows_only(const struct wt_report *report) {
    return report->watch.alone ? " are of the windows only" : " are of what was traced";
}

void wt_section_scopes(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {
        {"share", WT_NUMBERS, 0},   {"GPU", WT_NUMBERS, 0},      {"self", WT_NUMBERS, 4},
        {"kernels", WT_NUMBERS, 3}, {"launches", WT_NUMBERS, 2}, {"calls", WT_NUMBERS, 2},
        {"host", WT_NUMBERS, 1},    {"mean", WT_NUMBERS, 3},     {"scope", WT_WORDS, 0},
    };
    if (!report->scopes.count) return;
    const bool mixed = report->totals.gpu_ns && report->filter.window == WT_ABSENT;
    if (report->watch.present)
        wt_sheet_section(sheet, "Scopes", "the launches inside each, and how long it was open on the host%s%s",
                         mixed ? "; GPU time and kernels" : "", mixed ? windows_only(report) : "");
    else if (is_host_only(report))
        wt_sheet_section(sheet, "Scopes", "how long each was open on the host");
    else
        wt_sheet_section(sheet, "Scopes",
                         "GPU time of the %swork launched inside each, and how long it was open on the host",
                         report->untraced.count ? "traced " : "");
    const size_t rows = add_heaviest(sheet, report);
    if (report->totals.unscoped_gpu_ns) {
        const struct wt_report_scope outside = {.calls = WT_ABSENT,
                                                .cpu_ns = WT_ABSENT,
                                                .kernels = report->totals.unscoped_kernels,
                                                .gpu_ns = report->totals.unscoped_gpu_ns};
        add_figures(sheet, report, &outside);
        wt_sheet_cell(sheet, WT_DIM, "(outside any scope)");
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    wt_sheet_more(sheet, report->scopes.count - rows, "scope");
    if (wt_report_has_work_alone(report))
        wt_sheet_say(sheet, WT_DIM, NULL, "Without launch calls, a scope has only the work that the log puts in it.");
}

void wt_section_marks(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {
        {"count", WT_NUMBERS, 0}, {"domain", WT_WORDS, 1}, {"mark", WT_WORDS, 0}};
    if (!report->marks.count) return;
    wt_sheet_section(sheet, "Marks", "%s", "");
    const size_t rows = wt_sheet_rows(sheet, report->marks.count);
    for (size_t i = 0; i < rows; i++) {
        const struct wt_report_mark *mark = &report->marks.items[i];
        wt_sheet_figure(sheet, wt_show_count(mark->count));
        wt_sheet_cell(sheet, WT_PLAIN, "%s", mark->domain ? mark->domain : "-");
        wt_sheet_cell(sheet, WT_PLAIN, "%s", mark->name);
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    wt_sheet_more(sheet, report->marks.count - rows, "mark");
}
