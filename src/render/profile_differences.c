#include "render/profile_differences.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/sums.h"
#include "render/binary_changes.h"
#include "render/comparison.h"
#include "render/profile_page.h"

static const char *const sides[2] = {"a", "b"}, *const labels[2] = {"A", "B"};

static const struct wt_bottleneck *bottleneck_of(const struct wt_kernel_difference *pair, int side) {
    return pair->measurements[side] ? &pair->measurements[side]->bottleneck : &pair->kernels[side]->bottleneck;
}

static const char *verdict_of(const struct wt_kernel_difference *pair) {
    if (!pair->kernels[0] || !pair->kernels[1]) return pair->kernels[0] ? "only_a" : "only_b";
    if (pair->differs) return "changed";
    return (pair->measurements[0] && pair->measurements[1]) || pair->stalls.count || pair->code ? "same" : "unmeasured";
}

/* ---- The page ---- */

static struct wt_figure show_counter(const char *name, double value) {
    if (isnan(value)) return (struct wt_figure){"-"};
    if (strstr(name, "_ns") && value >= 0) return wt_show_amount(value, WT_UNIT_NS);
    if (strstr(name, "_bytes_per_s")) return wt_show_scaled(value, "B/s");
    return value >= 100 ? wt_show_amount(value, WT_UNIT_COUNT) : wt_format_real(value, 3);
}

/* The rows that differ come first, and are all that is listed unless everything is. */
static size_t count_listed(const struct wt_sheet *sheet, const struct wt_differences *list) {
    size_t count = 0;
    while (count < list->count && (list->items[count].differs || sheet->top == SIZE_MAX)) count++;
    return count;
}

static void show_figures(struct wt_sheet *sheet, const struct wt_differences *list, bool stalls) {
    const char *noun = stalls ? "stall" : "counter";
    const struct wt_heading headings[] = {
        {"A", WT_NUMBERS, 0}, {"B", WT_NUMBERS, 0}, {"change", WT_NUMBERS, 0}, {noun, WT_WORDS, 0}};
    const size_t listed = count_listed(sheet, list), rows = wt_sheet_rows(sheet, listed);
    for (size_t i = 0; i < rows; i++) {
        const struct wt_difference *figure = &list->items[i];
        const double *values = figure->values;
        const enum wt_style style = figure->differs ? WT_PLAIN : WT_DIM;
        for (int side = 0; side < 2; side++)
            wt_sheet_figure(sheet,
                            stalls ? wt_show_percent(100 * values[side]) : show_counter(figure->name, values[side]));
        if (stalls)
            wt_sheet_cell(sheet, style, "%+ld points", lround(100 * values[1]) - lround(100 * values[0]));
        else
            wt_sheet_cell(sheet, style, "%s",
                          isnan(values[0] + values[1]) ? "-" : wt_show_growth(values[0], values[1]).text);
        wt_sheet_cell(sheet, style, "%s", figure->name);
    }
    if (!rows) return;
    fputc('\n', sheet->out);
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    wt_sheet_more(sheet, listed - rows, noun);
}

static void show_opcodes(struct wt_sheet *sheet, const struct wt_kernel_difference *pair) {
    static const struct wt_heading headings[] = {{"in A", WT_NUMBERS, 0},
                                                 {"in B", WT_NUMBERS, 0},
                                                 {"executed in A", WT_NUMBERS, 1},
                                                 {"executed in B", WT_NUMBERS, 1},
                                                 {"instruction", WT_WORDS, 0}};
    const size_t rows = wt_sheet_rows(sheet, pair->opcodes.count);
    for (size_t i = 0; i < rows; i++) {
        const struct wt_opcode_difference *opcode = &pair->opcodes.items[i];
        for (int side = 0; side < 2; side++) wt_sheet_figure(sheet, wt_show_count(opcode->instructions[side]));
        for (int side = 0; side < 2; side++) wt_sheet_figure(sheet, wt_show_count(opcode->executions[side]));
        wt_sheet_cell(sheet, WT_PLAIN, "%s", opcode->name);
    }
    if (!rows) return;
    fputc('\n', sheet->out);
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    wt_sheet_more(sheet, pair->opcodes.count - rows, "opcode");
}

static void say_caveats(struct wt_sheet *sheet, const struct wt_kernel_difference *pair) {
    for (int side = 0; side < 2; side++) {
        const struct wt_shape *launch = pair->launches_differ ? pair->measurements[side]->launch : NULL;
        if (launch)
            wt_sheet_item(sheet, "%s of %s in %s",
                          wt_format_counted(launch->grid_x * launch->grid_y * launch->grid_z, "block").text,
                          wt_format_counted(launch->block_x * launch->block_y * launch->block_z, "thread").text,
                          labels[side]);
    }
    wt_sheet_say_list(sheet, WT_WARNING, "Launches");
    for (int side = 0; side < 2; side++) {
        const char *cause = pair->kernels[side]->no_counters;
        if (cause && !pair->kernels[!side]->no_counters)
            wt_sheet_say(sheet, WT_WARNING, "Counters", "%s has none: %s", labels[side], cause);
        if (!pair->samples[side] && pair->samples[!side])
            wt_sheet_say(sheet, WT_WARNING, "Samples", "%s has none", labels[side]);
    }
}

static void show_pair(struct wt_sheet *sheet, const struct wt_kernel_difference *pair) {
    fputc('\n', sheet->out);
    wt_say_kernel_name(sheet, "", pair->kernels[1]->name, "");
    if (strcmp(pair->kernels[0]->name, pair->kernels[1]->name) != 0)
        wt_sheet_say(sheet, WT_PLAIN, "Was", "%s", pair->kernels[0]->name);
    for (int side = 0; side < 2; side++) {
        const char *sentence = bottleneck_of(pair, side)->sentence;
        if (sentence) wt_sheet_say(sheet, WT_PLAIN, labels[side], "%s", sentence);
    }
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < pair->faults[side].count; i++) {
            const struct wt_fault *fault = pair->faults[side].items[i];
            const char *file = fault->place.file;
            wt_sheet_say(sheet, side ? WT_WARNING : WT_ACCENT, side ? "New fault" : "Fault gone", "%s%s%s%s%s",
                         fault->title, file ? " at " : "", file ? basename(file) : "", file ? ":" : "",
                         file ? wt_show_id(fault->place.line).text : "");
        }
    say_caveats(sheet, pair);
    if (pair->code && pair->code->outcome == WT_KERNEL_SAME)
        wt_sheet_say(sheet, WT_DIM, "SASS", "the same");
    else if (pair->code)
        wt_say_change(sheet, pair->code, "SASS");
    show_figures(sheet, &pair->counters, false);
    show_figures(sheet, &pair->stalls, true);
    show_opcodes(sheet, pair);
}

static void say_tally(struct wt_sheet *sheet, const struct wt_profile_differences *differences) {
    static const char *const verdicts[][2] = {{"changed", "changed"},
                                              {"same", "same"},
                                              {"unmeasured", "with nothing to compare"},
                                              {"only_a", "profiled only in A"},
                                              {"only_b", "profiled only in B"}};
    for (size_t i = 0; i < WT_COUNT(verdicts); i++) {
        size_t count = 0;
        for (size_t j = 0; j < differences->kernels.count; j++)
            count += strcmp(verdict_of(&differences->kernels.items[j]), verdicts[i][0]) == 0;
        if (count) wt_sheet_item(sheet, "%s %s", wt_format_count(count).text, verdicts[i][1]);
    }
    wt_sheet_say_list(sheet, WT_PLAIN, "Kernels");
}

void wt_section_profile_differences(struct wt_sheet *sheet, const struct wt_profile_differences *differences) {
    if (!differences->reports[0]) return;
    const struct wt_profile *before = differences->reports[0]->profile, *after = differences->reports[1]->profile;
    wt_sheet_section(sheet, "Profiles", "counters of one launch, stalls and SASS");
    if (!before || !after) {
        wt_sheet_say(sheet, WT_WARNING, NULL, "%s is not profiled; `warptape profile` both to compare these.",
                     labels[!after]);
        return;
    }
    say_tally(sheet, differences);
    if (before->cache && after->cache && strcmp(before->cache, after->cache) != 0)
        wt_sheet_say(sheet, WT_WARNING, "Caches", "L2 was %s in A and %s in B, which changes counters too.",
                     before->cache, after->cache);
    if (differences->no_sass)
        wt_sheet_say(sheet, WT_WARNING, "SASS", "not all is compared: %s", differences->no_sass->message);
    size_t listed = 0;
    for (size_t i = 0; i < differences->kernels.count; i++) {
        const struct wt_kernel_difference *pair = &differences->kernels.items[i];
        if (pair->kernels[0] && pair->kernels[1] && (pair->differs || sheet->top == SIZE_MAX) && listed++ < sheet->top)
            show_pair(sheet, pair);
    }
    wt_sheet_more(sheet, listed - wt_sheet_rows(sheet, listed), "changed kernel");
}

/* ---- JSON ---- */

static void put_figures(struct wt_json *json, const char *key, const struct wt_differences *list) {
    wt_json_open(json, key, '{');
    for (size_t i = 0; i < list->count; i++) {
        const struct wt_difference *figure = &list->items[i];
        wt_json_open(json, figure->name, '{');
        for (int side = 0; side < 2; side++) wt_json_exact_real(json, sides[side], figure->values[side]);
        wt_json_text(json, "verdict",
                     isnan(figure->values[0] + figure->values[1]) ? "unmeasured"
                     : !figure->differs                           ? "same"
                     : figure->values[1] > figure->values[0]      ? "more"
                                                                  : "less");
        wt_json_close(json, '}');
    }
    wt_json_close(json, '}');
}

static void put_side(struct wt_json *json, const struct wt_kernel_difference *pair, int side) {
    const struct wt_shape *launch = pair->measurements[side] ? pair->measurements[side]->launch : NULL;
    wt_json_open(json, sides[side], '{');
    wt_json_text(json, "name", pair->kernels[side]->name);
    wt_json_text(json, "bound", wt_bound_keys[bottleneck_of(pair, side)->bound]);
    wt_json_text(json, "bottleneck", bottleneck_of(pair, side)->sentence);
    if (launch) wt_json_integer(json, "blocks", launch->grid_x * launch->grid_y * launch->grid_z);
    if (launch) wt_json_integer(json, "block_threads", launch->block_x * launch->block_y * launch->block_z);
    if (pair->samples[side]) wt_json_integer(json, "samples", pair->samples[side]);
    wt_json_close(json, '}');
    wt_json_open(json, side ? "new_faults" : "gone_faults", '[');
    for (size_t i = 0; i < pair->faults[side].count; i++) wt_json_text(json, NULL, pair->faults[side].items[i]->rule);
    wt_json_close(json, ']');
}

static void put_code(struct wt_json *json, const struct wt_kernel_difference *pair) {
    wt_json_open(json, "sass", '{');
    wt_put_change(json, pair->code);
    wt_json_open(json, "opcodes", '{');
    for (size_t i = 0; i < pair->opcodes.count; i++) {
        const struct wt_opcode_difference *opcode = &pair->opcodes.items[i];
        wt_json_open(json, opcode->name, '{');
        for (int side = 0; side < 2; side++) {
            wt_json_integer(json, sides[side], opcode->instructions[side]);
            wt_json_integer(json, side ? "b_executions" : "a_executions", opcode->executions[side]);
        }
        wt_json_close(json, '}');
    }
    wt_json_close(json, '}');
    wt_json_close(json, '}');
}

static void put_pair(struct wt_json *json, const struct wt_kernel_difference *pair) {
    const struct wt_profile_kernel *kernel = pair->kernels[pair->kernels[1] != NULL];
    wt_json_open(json, NULL, '{');
    wt_json_text(json, "name", kernel->name);
    wt_json_text(json, "symbol", kernel->symbol);
    wt_json_text(json, "verdict", verdict_of(pair));
    if (pair->kernels[0] && pair->kernels[1]) {
        for (int side = 0; side < 2; side++) put_side(json, pair, side);
        put_figures(json, "counters", &pair->counters);
        put_figures(json, "stalls", &pair->stalls);
        if (pair->code) put_code(json, pair);
    }
    wt_json_close(json, '}');
}

void wt_put_profile_differences(struct wt_json *json, const struct wt_profile_differences *differences) {
    if (!differences->reports[0]) return;
    wt_json_open(json, "profile", '{');
    for (int side = 0; side < 2; side++) {
        const struct wt_profile *profile = differences->reports[side]->profile;
        wt_json_open(json, sides[side], '{');
        wt_json_boolean(json, "profiled", profile);
        if (profile) wt_json_text(json, "cache", profile->cache);
        wt_json_close(json, '}');
    }
    if (differences->no_sass) wt_json_text(json, "no_sass", differences->no_sass->message);
    wt_json_open(json, "kernels", '[');
    for (size_t i = 0; i < differences->kernels.count; i++) put_pair(json, &differences->kernels.items[i]);
    wt_json_close(json, ']');
    wt_json_close(json, '}');
}
