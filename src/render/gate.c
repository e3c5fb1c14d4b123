#include "render/gate.h"

#include <string.h>

#include "render/comparison.h"
#include "render/json.h"
#include "render/sheet.h"
#include "render/short_name.h"

enum { SCHEMA = 1, NAME_WIDTH = 70 };

static const char *const standards[] = {
    [WT_AGAINST_TAPE] = "recording", [WT_AGAINST_BASELINE] = "baseline", [WT_AGAINST_BUDGET] = "budget"};
static const char *const subjects[] = {[WT_OF_RUN] = "run", [WT_OF_KERNEL] = "kernel", [WT_OF_SCOPE] = "scope"};

/* A check in clean text. */
struct words {
    char *title, *outcome;
};

static int title_of_build(char **title, const struct wt_check *check, const char *name) {
    return asprintf(title, "%s%s%s%s%s", check->build.label, *name ? " of kernel " : "", name,
                    *check->build.arch.text ? " on " : "", check->build.arch.text);
}

static char *title_of(const struct wt_check *check, bool whole_names) {
    const char *given = check->name ? check->name : "";
    const bool shortened = !whole_names && check->standard == WT_AGAINST_BASELINE;
    char *name = shortened ? wt_short_name_of(given, NAME_WIDTH) : wt_text_clean(given), *title = NULL;
    const char *label = wt_measures[check->measure].label, *per = check->per_step ? " per step" : "";
    const int length =
        !name                                ? -1
        : check->build.key                   ? title_of_build(&title, check, name)
        : check->standard == WT_AGAINST_TAPE ? asprintf(&title, "the recording %s", name)
        : check->subject == WT_OF_RUN
            ? asprintf(&title, "%s%s", label, per)
            : asprintf(&title, "%s%s of %s %s",
                       check->measure == WT_MEASURE_KERNEL_TIME && check->subject == WT_OF_KERNEL ? "time" : label, per,
                       subjects[check->subject], name);
    free(name);
    return length < 0 ? NULL : title;
}

static char *outcome_of(const struct wt_check *check) {
    if (check->trouble || check->standard == WT_AGAINST_TAPE)
        return wt_text_clean(check->trouble ? check->trouble : "complete, nothing lost");
    const enum wt_unit unit = wt_measures[check->measure].unit;
    const struct wt_figure growth = wt_show_growth(check->reference, check->value);
    const bool grown = check->reference > 0;
    char *text;
    const int length =
        asprintf(&text, "%s against %s %s%s%s%s%s%s", wt_show_amount(check->value, unit).text,
                 check->standard == WT_AGAINST_BUDGET ? "a budget of" : "the baseline's",
                 wt_show_amount(check->reference, unit).text, grown ? " (" : "", grown ? growth.text : "",
                 grown ? ")" : "", check->remark ? ", " : "", check->remark ? check->remark : "");
    return length < 0 ? NULL : text;
}

/* The many kernels that hold are only counted. */
static bool is_listed(const struct wt_check *check) {
    return !check->passed || check->remark || check->standard != WT_AGAINST_BASELINE || check->subject == WT_OF_RUN;
}

/* Failures first. */
static struct wt_error *each_check(const struct wt_gate *gate, bool all, void *context,
                                   void (*put)(void *context, const struct wt_check *check,
                                               const struct words *words)) {
    bool done = true;
    for (int passed = 0; passed <= 1; passed++)
        for (size_t i = 0; done && i < gate->checks.count; i++) {
            const struct wt_check *check = &gate->checks.items[i];
            if (check->passed != passed || (!all && !is_listed(check))) continue;
            const struct words words = {title_of(check, all), outcome_of(check)};
            if ((done = words.title && words.outcome)) put(context, check, &words);
            free(words.title);
            free(words.outcome);
        }
    return done ? NULL : wt_error_no_memory();
}

static struct wt_phrase verdict_of(const struct wt_gate *gate) {
    struct wt_phrase phrase;
    if (gate->failures)
        snprintf(phrase.text, sizeof phrase.text, "Failed: %zu of %zu checks", gate->failures, gate->checks.count);
    else if (gate->skipped)
        snprintf(phrase.text, sizeof phrase.text, "Passed: %zu checks, with %zu skipped",
                 gate->checks.count - gate->skipped, gate->skipped);
    else
        snprintf(phrase.text, sizeof phrase.text, "Passed: all %zu checks", gate->checks.count);
    return phrase;
}

static void put_line(void *sheet, const struct wt_check *check, const struct words *words) {
    wt_sheet_say(sheet, check->passed && !check->skipped ? WT_PLAIN : WT_WARNING,
                 check->skipped  ? "skipped"
                 : check->passed ? "ok"
                                 : "FAILED",
                 "%s: %s", words->title, words->outcome);
}

struct wt_error *wt_render_gate(FILE *out, const struct wt_gate *gate, const struct wt_page_options *options) {
    struct wt_sheet sheet = wt_sheet_begin(out, options);
    const struct wt_phrase verdict = verdict_of(gate);
    wt_sheet_put(&sheet, WT_BOLD, verdict.text, strlen(verdict.text));
    fputc('\n', out);
    struct wt_error *error = each_check(gate, false, &sheet, put_line);
    if (!error && sheet.failed) error = wt_error_no_memory();
    wt_sheet_deinit(&sheet);
    return error;
}

static void put_build(struct wt_json *json, const struct wt_check *check) {
    if (check->skipped) wt_json_boolean(json, "skipped", true);
    wt_json_text(json, "kernel", check->name);
    if (*check->build.arch.text) wt_json_text(json, "arch", check->build.arch.text);
    wt_json_text(json, "measure", check->build.key);
    if (!check->measured) return;
    wt_json_exact_real(json, "value", check->value);
    wt_json_exact_real(json, "reference", check->reference);
}

static void put_object(void *json, const struct wt_check *check, const struct words *words) {
    const enum wt_unit unit = wt_measures[check->measure].unit;
    wt_json_open(json, NULL, '{');
    wt_json_boolean(json, "passed", check->passed);
    wt_json_text(json, "against", standards[check->standard]);
    wt_json_text(json, "title", words->title);
    wt_json_text(json, "message", words->outcome);
    if (check->build.key) {
        put_build(json, check);
    } else if (check->standard != WT_AGAINST_TAPE) {
        if (check->subject != WT_OF_RUN) wt_json_text(json, subjects[check->subject], check->name);
        wt_json_text(json, "measure", wt_measures[check->measure].key);
        wt_json_boolean(json, "per_step", check->per_step);
        if (check->measured) wt_json_amount(json, "value", check->value, unit);
        wt_json_amount(json, "reference", check->reference, unit);
    }
    wt_json_close(json, '}');
}

struct wt_error *wt_render_gate_json(FILE *out, const struct wt_gate *gate,
                                     const struct wt_page_options *options WT_UNUSED) {
    struct wt_json json = {.out = out};
    wt_json_open(&json, NULL, '{');
    wt_json_integer(&json, "schema", SCHEMA);
    wt_json_boolean(&json, "passed", !gate->failures);
    wt_json_open(&json, "checks", '[');
    struct wt_error *error = each_check(gate, true, &json, put_object);
    wt_json_close(&json, ']');
    wt_json_close(&json, '}');
    return error;
}

/* Numeric references are text in both XML and Markdown. Neither has a place for the last two characters of Unicode's
 * first plane. */
static void put_escaped(FILE *out, const char *text, const char *special) {
    while (*text) {
        const char *start = text;
        const uint32_t character = wt_text_next(&text);
        if (character == 0xfffe || character == 0xffff)
            fputs("&#65533;", out);
        else if (character < 0x80 && strchr(special, (int)character))
            fprintf(out, "&#%u;", character);
        else
            fwrite(start, 1, (size_t)(text - start), out);
    }
}

static void put_row(void *out, const struct wt_check *check, const struct words *words) {
    static const char special[] = "&<>|\\`*_[]~$@#!";
    fputs(check->skipped ? "| **skipped** | " : check->passed ? "| ok | " : "| **failed** | ", out);
    put_escaped(out, words->title, special);
    fputs(" | ", out);
    put_escaped(out, words->outcome, special);
    fputs(" |\n", out);
}

struct wt_error *wt_render_gate_markdown(FILE *out, const struct wt_gate *gate,
                                         const struct wt_page_options *options WT_UNUSED) {
    fprintf(out, WT_GATE_MARKDOWN_START "\n**%s**\n\n| | Check | Result |\n|---|---|---|\n", verdict_of(gate).text);
    return each_check(gate, false, out, put_row);
}

static void put_case(void *out, const struct wt_check *check, const struct words *words) {
    static const char special[] = "&<>\"'";
    fprintf(out, "    <testcase classname=\"warptape.%s\" name=\"", standards[check->standard]);
    put_escaped(out, words->title, special);
    const char *verdict = check->skipped ? "skipped" : check->passed ? NULL : "failure";
    fprintf(out, verdict ? "\"><%s message=\"" : "\"><%s>", verdict ? verdict : "system-out");
    put_escaped(out, words->outcome, special);
    fputs(verdict ? "\"/></testcase>\n" : "</system-out></testcase>\n", out);
}

struct wt_error *wt_render_gate_junit(FILE *out, const struct wt_gate *gate,
                                      const struct wt_page_options *options WT_UNUSED) {
    fprintf(out, WT_GATE_JUNIT_START " tests=\"%zu\" failures=\"%zu\" errors=\"0\">\n", gate->checks.count,
            gate->failures);
    struct wt_error *error = each_check(gate, true, out, put_case);
    fputs("  </testsuite>\n</testsuites>\n", out);
    return error;
}
