/* What the GPU's work was for: operators, modules and source lines. */
#include <string.h>

#include "base/sums.h"
#include "render/page_sections.h"
#include "render/tree.h"

#define LOAD_HEADINGS                                                                                                  \
    {"share", WT_NUMBERS, 0}, {"GPU", WT_NUMBERS, 0}, {"forward", WT_NUMBERS, 3}, {"backward", WT_NUMBERS, 1}, {       \
        "kernels", WT_NUMBERS, 2                                                                                       \
    }

static uint64_t unless_zero(uint64_t value) { return value ? value : WT_ABSENT; }

/* `in_model` if all that is not of the backward pass is of the forward one, and there is both. */
static void add_load(struct wt_sheet *sheet, const struct wt_report *report, const struct wt_report_load *load,
                     bool in_model) {
    wt_sheet_cell(sheet, WT_ACCENT, "%s", wt_format_share(load->gpu_ns, report->totals.gpu_ns).text);
    wt_sheet_figure(sheet, wt_show_duration(unless_zero(load->gpu_ns)));
    wt_sheet_figure(sheet, wt_show_duration(in_model ? unless_zero(load->gpu_ns - load->backward_gpu_ns) : WT_ABSENT));
    wt_sheet_figure(sheet, wt_show_duration(unless_zero(load->backward_gpu_ns)));
    wt_sheet_figure(sheet, wt_show_count(unless_zero(load->kernels)));
}

static bool is_any(const struct wt_report_load *load) { return load->kernels || load->gpu_ns; }

static void say_rest(struct wt_sheet *sheet, const struct wt_report *report, size_t hidden, const char *noun,
                     uint64_t rest_ns) {
    if (hidden)
        wt_sheet_say(sheet, WT_DIM, NULL, "and %s with %s of the time (--all)", wt_format_counted(hidden, noun).text,
                     wt_format_share(rest_ns, report->totals.gpu_ns).text);
}

void wt_section_operators(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {LOAD_HEADINGS, {"operator", WT_WORDS, 0}};
    const struct wt_report_origins *origins = &report->origins;
    if (!origins->operators.count) return;
    wt_sheet_section(sheet, "Operators", "GPU time of the work that each launched itself%s",
                     wt_windows_caveat(report, true));
    const size_t rows = wt_sheet_rows(sheet, origins->operators.count);
    uint64_t rest_ns = 0;
    for (size_t i = rows; i < origins->operators.count; i++) wt_sum(&rest_ns, origins->operators.items[i].load.gpu_ns);
    for (size_t i = 0; i < rows; i++) {
        add_load(sheet, report, &origins->operators.items[i].load, false);
        wt_sheet_cell(sheet, WT_PLAIN, "%s", origins->operators.items[i].name);
    }
    if (is_any(&origins->without_operator)) {
        add_load(sheet, report, &origins->without_operator, false);
        wt_sheet_cell(sheet, WT_DIM, "(outside any operator)");
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    say_rest(sheet, report, origins->operators.count - rows, "more operator", rest_ns);
}

/* Returns the number of rows. */
static size_t add_modules(struct wt_sheet *sheet, const struct wt_report *report,
                          const struct wt_report_module *modules, size_t count) {
    uint64_t *weights = calloc(count, sizeof *weights);
    sheet->failed |= !weights;
    if (!weights) return 0;
    bool trained = false;
    for (size_t i = 0; i < count; i++) {
        weights[i] = modules[i].load.gpu_ns;
        trained |= modules[i].load.backward_gpu_ns != 0;
    }
    struct wt_cut cut = wt_cut_of(sheet, weights, count);
    size_t rows = 0;
    for (const struct wt_report_module *module = modules; module < modules + count; module++) {
        if (!wt_cut_keeps(&cut, module->load.gpu_ns, module->depth)) continue;
        rows++;
        const bool classed = module->class_name && strcmp(module->class_name, module->name) != 0;
        add_load(sheet, report, &module->load, trained);
        wt_sheet_cell(sheet, module->depth ? WT_PLAIN : WT_BOLD, "%*s%s%s%s%s%s%s",
                      wt_tree_indent(sheet, module->depth), "", module->name, module->folded ? " ×" : "",
                      module->folded ? wt_show_count(module->folded).text : "", classed ? " (" : "",
                      classed ? module->class_name : "", classed ? ")" : "");
    }
    free(weights);
    return rows;
}

void wt_section_modules(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {LOAD_HEADINGS, {"module", WT_WORDS, 0}};
    const struct wt_report_origins *origins = &report->origins;
    if (!origins->modules.count) return;
    const bool folded = sheet->top != SIZE_MAX && origins->folded_modules.count < origins->modules.count;
    const size_t count = folded ? origins->folded_modules.count : origins->modules.count;
    wt_sheet_section(sheet, "Modules", "each with all inside it%s%s", folded ? "; * adds up numbered siblings" : "",
                     wt_windows_caveat(report, true));
    const size_t rows =
        add_modules(sheet, report, folded ? origins->folded_modules.items : origins->modules.items, count);
    if (is_any(&origins->without_module)) {
        add_load(sheet, report, &origins->without_module, false);
        wt_sheet_cell(sheet, WT_DIM, "(outside any module)");
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    wt_sheet_more(sheet, count - rows, "module");
}

/* A file's name, and as many folders as tell it from the report's other files. */
static const char *short_path(const struct wt_report *report, const char *file) {
    /* Bounds the work where --all lists a great many lines. */
    enum { MAX_RIVALS = 1000 };
    const char *start = basename(file), *end = file + strlen(file);
    for (size_t i = 0; i < wt_min(report->origins.lines.count, MAX_RIVALS); i++) {
        const char *rival = report->origins.lines.items[i].place.file;
        if (!rival || rival == file || strcmp(basename(rival), basename(file)) != 0) continue;
        const char *at = end, *other = rival + strlen(rival);
        while (at > file && other > rival && at[-1] == other[-1]) at--, other--;
        if (at > file) at--;
        while (at > file && at[-1] != '/') at--;
        if (at < start) start = at;
    }
    return start;
}

static void add_place(struct wt_sheet *sheet, const struct wt_report *report, const struct wt_report_place *place,
                      bool with_function) {
    const bool numbered = place->line != WT_ABSENT, named = place->function && with_function;
    if (place->file)
        wt_sheet_cell(sheet, WT_PLAIN, "%s%s%s%s%s", short_path(report, place->file), numbered ? ":" : "",
                      numbered ? wt_show_id(place->line).text : "", named ? " in " : "", named ? place->function : "");
    else
        wt_sheet_cell(sheet, place->function ? WT_PLAIN : WT_DIM, "%s", place->function ? place->function : "-");
}

void wt_section_lines(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {LOAD_HEADINGS, {"line", WT_WORDS, 0}};
    const struct wt_report_origins *origins = &report->origins;
    size_t count = 0;
    uint64_t rest_ns = 0;
    bool backward = false;
    for (size_t i = 0; i < origins->lines.count; i++) {
        const struct wt_report_line *line = &origins->lines.items[i];
        if (!is_any(&line->load)) continue;
        backward |= line->load.backward_gpu_ns != 0;
        if (count++ >= sheet->top) {
            wt_sum(&rest_ns, line->load.gpu_ns);
            continue;
        }
        add_load(sheet, report, &line->load, false);
        add_place(sheet, report, &line->place, true);
    }
    if (!count) return;
    wt_sheet_section(sheet, "Source lines", "the program's innermost%s%s",
                     backward ? "; backward work is at its forward call's" : "", wt_windows_caveat(report, true));
    if (is_any(&origins->without_line)) {
        add_load(sheet, report, &origins->without_line, false);
        wt_sheet_cell(sheet, WT_DIM, "(no line is known)");
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    say_rest(sheet, report, count - wt_sheet_rows(sheet, count), "more line", rest_ns);
}

static void add_text(struct wt_sheet *sheet, const char *text) {
    wt_sheet_cell(sheet, text ? WT_PLAIN : WT_DIM, "%s", text ? text : "-");
}

void wt_section_kernel_origins(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {{"#", WT_NUMBERS, 0},  {"share", WT_NUMBERS, 1},
                                                 {"pass", WT_WORDS, 2}, {"operator", WT_NAMES, 0},
                                                 {"line", WT_NAMES, 0}, {"module", WT_WORDS, 1}};
    const size_t per_kernel = sheet->top == SIZE_MAX || report->filter.name ? sheet->top : 1;
    /* The last column is always shown. */
    const bool modules = report->origins.modules.count;
    for (size_t i = 0; i < wt_sheet_rows(sheet, report->kernels.count); i++) {
        const struct wt_report_kernel *kernel = &report->kernels.items[i];
        for (size_t j = 0; j < wt_min(kernel->origins.count, per_kernel); j++) {
            const struct wt_report_kernel_origin *origin = &kernel->origins.items[j];
            wt_sheet_cell(sheet, WT_DIM, "%zu", i + 1);
            wt_sheet_cell(sheet, WT_ACCENT, "%s", wt_format_share(origin->total_ns, kernel->durations.total_ns).text);
            add_text(sheet, origin->backward ? "back" : NULL);
            add_text(sheet, origin->operator_name ? origin->operator_name : origin->backward);
            add_place(sheet, report, &origin->place, !modules);
            if (modules) add_text(sheet, origin->module);
        }
    }
    if (!sheet->cells.count) return;
    wt_sheet_section(sheet, "Kernel origins", "each kernel's costliest; share is of that kernel's time");
    wt_sheet_table(sheet, headings, WT_COUNT(headings) - !modules);
}

static uint64_t blocked_ns(const struct wt_report_line *line) {
    return wt_or_zero(line->sync_ns) + wt_or_zero(line->copy_ns);
}

static int compare_blocked(const void *left, const void *right) {
    const struct wt_report_line *a = *(const struct wt_report_line *const *)left;
    const struct wt_report_line *b = *(const struct wt_report_line *const *)right;
    return blocked_ns(a) != blocked_ns(b) ? wt_descending(blocked_ns(a), blocked_ns(b)) : (a > b) - (a < b);
}

void wt_section_waiting_lines(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {
        {"waiting", WT_NUMBERS, 0}, {"copying", WT_NUMBERS, 0}, {"line", WT_WORDS, 0}};
    WT_ARRAY(const struct wt_report_line *) lines = {0};
    for (size_t i = 0; i < report->origins.lines.count; i++)
        if (blocked_ns(&report->origins.lines.items[i]))
            sheet->failed |= !WT_PUSH(&lines, &report->origins.lines.items[i]);
    if (!lines.count) return;
    WT_SORT(&lines, compare_blocked);
    wt_sheet_section(sheet, "Host by line", "time in synchronization, and in copies, which can block too%s",
                     wt_windows_caveat(report, true));
    const size_t rows = wt_sheet_rows(sheet, lines.count);
    for (size_t i = 0; i < rows; i++) {
        wt_sheet_figure(sheet, wt_show_duration(lines.items[i]->sync_ns));
        wt_sheet_figure(sheet, wt_show_duration(lines.items[i]->copy_ns));
        add_place(sheet, report, &lines.items[i]->place, true);
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    wt_sheet_more(sheet, lines.count - rows, "line");
    free(lines.items);
}
