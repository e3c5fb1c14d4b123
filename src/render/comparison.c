#include "render/comparison.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "render/profile_differences.h"
#include "render/report_json_parts.h"
#include "render/sheet.h"
#include "render/words.h"
#include "tape/layout.h"

enum { SCHEMA = 1 };

static const struct {
    const char *key, *of_time;
    enum wt_style style;
} verdicts[WT_TREND_COUNT] = {
    [WT_TREND_UNMEASURED] = {"unmeasured", "unmeasured", WT_DIM},
    [WT_TREND_SAME] = {"same", "same", WT_DIM},
    [WT_TREND_UNCLEAR] = {"unclear", "unclear", WT_PLAIN},
    [WT_TREND_MORE] = {"more", "slower", WT_WARNING},
    [WT_TREND_LESS] = {"less", "faster", WT_ACCENT},
    [WT_TREND_NEW] = {"new", "new", WT_WARNING},
    [WT_TREND_GONE] = {"gone", "gone", WT_ACCENT},
};

static const struct wt_word bases[] = {
    [WT_BY_RUN] = {"none", ""},
    [WT_BY_MARKS] = {"marks", "between step marks"},
    [WT_BY_SCOPE] = {"scope", "of the scope "},
    [WT_BY_GRAPH] = {"graph", "between graph launches"},
};

static uint64_t rounded(double value) { return value < 0x1p63 ? (uint64_t)(value + 0.5) : INT64_MAX; }

struct wt_figure wt_show_amount(double value, enum wt_unit unit) {
    if (unit == WT_UNIT_NS) return wt_format_duration(rounded(value));
    if (unit == WT_UNIT_BYTES) return wt_format_bytes(rounded(value));
    return value >= 100 ? wt_format_count(rounded(value)) : wt_format_real(value, 3);
}

struct wt_figure wt_show_growth(double before, double after) {
    struct wt_figure figure = {"-"};
    if (before <= 0) return figure;
    const uint64_t tenths = rounded(fabs(after / before - 1) * 1000);
    snprintf(figure.text, sizeof figure.text, "%s%" PRIu64 ".%" PRIu64 "%%",
             !tenths          ? ""
             : after < before ? "-"
                              : "+",
             tenths / 10, tenths % 10);
    return figure;
}

static const char *unit_suffix(enum wt_unit unit) {
    return unit == WT_UNIT_NS ? "_ns" : unit == WT_UNIT_BYTES ? "_bytes" : "";
}

void wt_json_amount(struct wt_json *json, const char *key, double value, enum wt_unit unit) {
    char full[32];
    snprintf(full, sizeof full, "%s%s", key, unit_suffix(unit));
    if (unit == WT_UNIT_COUNT)
        wt_json_real(json, full, value);
    else
        wt_json_integer(json, full, rounded(value));
}

/* ---- The page ---- */

static void say_side(struct wt_sheet *sheet, const char *label, const char *name, const struct wt_digest *digest) {
    const struct wt_report *report = digest->report;
    wt_sheet_item(sheet, "%s", name);
    if (report->runs.count == 1 && report->runs.items[0].id)
        wt_sheet_item(sheet, "run " WT_RUN_FORMAT, report->runs.items[0].id);
    if (wt_digest_gpu(digest)) wt_sheet_item(sheet, "%s", wt_digest_gpu(digest));
    if (report->processes.count > 1)
        wt_sheet_item(sheet, "%s", wt_format_counted(report->processes.count, "process").text);
    if (digest->basis)
        wt_sheet_item(sheet, "%s %s%s", wt_format_counted(digest->steps, "step").text, bases[digest->basis].label,
                      digest->basis == WT_BY_SCOPE ? digest->step_scope : "");
    wt_sheet_say_list(sheet, WT_PLAIN, label);
    if (!report->complete || report->totals.lost)
        wt_sheet_say(sheet, WT_WARNING, "", "The tape is %s, with %s.", wt_tape_state_of(report),
                     wt_losses_of(report).text);
    if (digest->partial) wt_sheet_say(sheet, WT_WARNING, "", "Only part of the run was traced, and only that counts.");
}

static void add_amount(struct wt_sheet *sheet, const struct wt_amount *amount, enum wt_unit unit, bool present) {
    wt_sheet_cell(sheet, WT_PLAIN, "%s", amount->known && present ? wt_show_amount(amount->mean, unit).text : "-");
}

static void add_change(struct wt_sheet *sheet, const struct wt_shift *change, enum wt_unit unit) {
    const enum wt_trend verdict = change->verdict;
    const bool both = verdict != WT_TREND_UNMEASURED && verdict < WT_TREND_NEW;
    const enum wt_style style = verdicts[verdict].style;
    add_amount(sheet, &change->before, unit, verdict != WT_TREND_NEW);
    add_amount(sheet, &change->after, unit, verdict != WT_TREND_GONE);
    wt_sheet_cell(sheet, style, "%s", both ? wt_show_growth(change->before.mean, change->after.mean).text : "-");
    if (both && change->noise > 0 && change->before.mean > 0)
        wt_sheet_cell(sheet, WT_DIM, "±%s",
                      wt_format_share(rounded(change->noise * 1024), rounded(change->before.mean * 1024)).text);
    else
        wt_sheet_cell(sheet, WT_DIM, "-");
    wt_sheet_cell(sheet, style, "%s%s", unit == WT_UNIT_NS ? verdicts[verdict].of_time : verdicts[verdict].key,
                  change->by_medians ? " (median)" : "");
}

static void show_totals(struct wt_sheet *sheet, const struct wt_comparison *comparison) {
    static const struct wt_heading headings[] = {{"A", WT_NUMBERS, 0},      {"B", WT_NUMBERS, 0},
                                                 {"change", WT_NUMBERS, 0}, {"noise", WT_NUMBERS, 1},
                                                 {"verdict", WT_WORDS, 0},  {"of", WT_WORDS, 0}};
    wt_sheet_section(sheet, "Totals", "%s",
                     comparison->after->basis ? "for each step, but for memory"
                                              : "of the whole runs; time is from the first GPU work to the last");
    for (int measure = 0; measure < WT_MEASURE_COUNT; measure++) {
        const struct wt_shift *change = &comparison->totals[measure];
        if (!change->before.mean && !change->after.mean && (change->wavers || !change->verdict)) continue;
        add_change(sheet, change, wt_measures[measure].unit);
        wt_sheet_cell(sheet, WT_PLAIN, "%s", change->name);
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
}

static void add_calls(struct wt_sheet *sheet, const struct wt_shift *change) {
    const struct wt_figure before = wt_show_amount(change->before.calls, WT_UNIT_COUNT),
                           after = wt_show_amount(change->after.calls, WT_UNIT_COUNT);
    if (strcmp(before.text, after.text) == 0)
        wt_sheet_figure(sheet, after);
    else
        wt_sheet_cell(sheet, WT_PLAIN, "%s → %s", before.text, after.text);
}

static void show_changes(struct wt_sheet *sheet, const struct wt_shifts *changes, const char *title, const char *noun,
                         enum wt_content content) {
    const struct wt_heading headings[] = {{"A", WT_NUMBERS, 0},     {"B", WT_NUMBERS, 0},     {"change", WT_NUMBERS, 0},
                                          {"noise", WT_NUMBERS, 2}, {"verdict", WT_WORDS, 0}, {"calls", WT_NUMBERS, 1},
                                          {noun, content, 0}};
    if (!changes->count) return;
    size_t counts[WT_TREND_COUNT] = {0}, rows = 0, listed = 0;
    wt_sheet_section(sheet, title, "%s",
                     content == WT_SYMBOLS ? "their time, by the size of the change"
                                           : "the time and calls of the kernels inside each");
    for (size_t i = 0; i < changes->count; i++) {
        const struct wt_shift *change = &changes->items[i];
        counts[change->verdict]++;
        if ((change->verdict == WT_TREND_SAME && sheet->top != SIZE_MAX) || listed++ >= sheet->top) continue;
        add_change(sheet, change, WT_UNIT_NS);
        add_calls(sheet, change);
        wt_sheet_cell(sheet, WT_PLAIN, "%s", change->name);
        rows++;
    }
    if (rows) wt_sheet_table(sheet, headings, WT_COUNT(headings));
    wt_sheet_more(sheet, listed - rows, noun);
    for (int verdict = WT_TREND_COUNT; verdict-- > 0;)
        if (counts[verdict])
            wt_sheet_item(sheet, "%s %s", wt_format_count(counts[verdict]).text, verdicts[verdict].of_time);
    wt_sheet_say_list(sheet, WT_DIM, NULL);
}

struct wt_error *wt_render_comparison(FILE *out, const struct wt_comparison *comparison,
                                      const struct wt_profile_differences *profiles, const char *const names[2],
                                      const struct wt_page_options *options) {
    struct wt_sheet sheet = wt_sheet_begin(out, options);
    wt_sheet_put(&sheet, WT_BOLD, "Comparison", strlen("Comparison"));
    fputc('\n', out);
    say_side(&sheet, "A", names[0], comparison->before);
    say_side(&sheet, "B", names[1], comparison->after);
    wt_sheet_say(&sheet, WT_PLAIN, "Tolerance", "%s%%; a change counts if it exceeds both that and the noise",
                 wt_format_real(comparison->tolerance * 100, 3).text);
    if (comparison->steps_differ)
        wt_sheet_say(
            &sheet, WT_WARNING, "Steps",
            "The two do not have the same steps, so whole runs are compared. --step names a scope that both have.");
    if (comparison->gpus_differ) wt_sheet_say(&sheet, WT_WARNING, "GPUs", "They ran on different GPUs.");
    show_totals(&sheet, comparison);
    show_changes(&sheet, &comparison->kernels, "Kernels", "kernel", WT_SYMBOLS);
    show_changes(&sheet, &comparison->scopes, "Scopes", "scope", WT_WORDS);
    if (profiles) wt_section_profile_differences(&sheet, profiles);
    return wt_sheet_end(&sheet);
}

/* ---- JSON ---- */

static void put_side(struct wt_json *json, const char *key, const char *name, const struct wt_digest *digest) {
    const struct wt_report *report = digest->report;
    wt_json_open(json, key, '{');
    wt_json_text(json, "path", name);
    if (report->runs.count == 1) wt_put_run_id(json, "run", report->runs.items[0].id);
    wt_json_text(json, "gpu", wt_digest_gpu(digest));
    wt_json_integer(json, "steps", digest->basis ? digest->steps : WT_ABSENT);
    wt_json_boolean(json, "complete", report->complete);
    wt_json_integer(json, "lost", report->totals.lost);
    if (digest->partial) wt_json_boolean(json, "partial", true);
    wt_json_close(json, '}');
}

static void put_change(struct wt_json *json, const struct wt_shift *change, enum wt_unit unit) {
    wt_json_text(json, "verdict", verdicts[change->verdict].key);
    if (change->before.known) wt_json_amount(json, "a", change->before.mean, unit);
    if (change->after.known) wt_json_amount(json, "b", change->after.mean, unit);
    if (change->noise >= 0) wt_json_amount(json, "noise", change->noise, unit);
    if (change->by_medians) wt_json_boolean(json, "medians", true);
}

static void put_changes(struct wt_json *json, const char *key, const struct wt_shifts *changes, bool with_symbols) {
    wt_json_open(json, key, '[');
    for (size_t i = 0; i < changes->count; i++) {
        const struct wt_shift *change = &changes->items[i];
        wt_json_open(json, NULL, '{');
        wt_json_text(json, "name", change->name);
        if (with_symbols) wt_json_text(json, "symbol", change->symbol);
        put_change(json, change, WT_UNIT_NS);
        wt_json_real(json, "a_calls", change->before.calls);
        wt_json_real(json, "b_calls", change->after.calls);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

void wt_render_comparison_json(FILE *out, const struct wt_comparison *comparison,
                               const struct wt_profile_differences *profiles, const char *const names[2]) {
    struct wt_json json = {.out = out};
    const enum wt_step_basis basis = comparison->after->basis;
    wt_json_open(&json, NULL, '{');
    wt_json_integer(&json, "schema", SCHEMA);
    put_side(&json, "a", names[0], comparison->before);
    put_side(&json, "b", names[1], comparison->after);
    wt_json_text(&json, "step_basis", bases[basis].key);
    if (basis == WT_BY_SCOPE) wt_json_text(&json, "step_scope", comparison->after->step_scope);
    if (comparison->steps_differ) wt_json_boolean(&json, "steps_differ", true);
    wt_json_real(&json, "tolerance", comparison->tolerance);
    wt_json_open(&json, "totals", '{');
    for (int measure = 0; measure < WT_MEASURE_COUNT; measure++) {
        wt_json_open(&json, wt_measures[measure].key, '{');
        put_change(&json, &comparison->totals[measure], wt_measures[measure].unit);
        wt_json_close(&json, '}');
    }
    wt_json_close(&json, '}');
    put_changes(&json, "kernels", &comparison->kernels, true);
    put_changes(&json, "scopes", &comparison->scopes, false);
    if (profiles) wt_put_profile_differences(&json, profiles);
    wt_json_close(&json, '}');
}
