/* One kernel in full: its counters, its stalls, and its source beside its SASS. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/sums.h"
#include "binary/source_text.h"
#include "render/profile_page.h"

/* Short of --all, longer code is cut down to what is hot, with its neighbours. */
enum { SHORT_CODE = 48, NEIGHBOURS = 2, HOT_PER_MILLE = 10, SHADE_WIDTH = 4, WIDE_SHEET = 130 };

/* ---- The launch and its counters ---- */

static void say_measurement(struct wt_sheet *sheet, const struct wt_profile_measurement *measurement) {
    const struct wt_shape *launch = measurement->launch;
    wt_sheet_item(sheet, "grid %" PRIu64 "x%" PRIu64 "x%" PRIu64 ", block %" PRIu64 "x%" PRIu64 "x%" PRIu64,
                  launch->grid_x, launch->grid_y, launch->grid_z, launch->block_x, launch->block_y, launch->block_z);
    if (wt_or_zero(launch->registers))
        wt_sheet_item(sheet, "%s", wt_format_counted(launch->registers, "register").text);
    if (measurement->total_ns != WT_ABSENT)
        wt_sheet_item(sheet, "%s in %s", wt_show_duration(measurement->total_ns).text,
                      wt_format_counted(measurement->calls, "call").text);
    if (measurement->path) wt_sheet_item(sheet, "scope %s", measurement->path);
    if (measurement->method != WT_METHOD_NONE)
        wt_sheet_item(sheet, "%s %s", wt_format_counted(wt_or_zero(measurement->passes), "pass").text,
                      measurement->method == WT_METHOD_REPLAY ? "by replay" : "over successive launches");
    if (measurement->unequal) wt_sheet_item(sheet, "which did different work");
    if (measurement->reason) wt_sheet_item(sheet, "not replayed because %s", measurement->reason);
    wt_sheet_say_list(sheet, WT_PLAIN, "Launch");
}

static void say_counters(struct wt_sheet *sheet, const struct wt_profile_measurement *measurement) {
    static const struct {
        const char *group, *label, *key, *unit;
    } rows[] = {
        {"Throughput", "SM", "sm_throughput_percent", "%"},
        {NULL, "memory", "memory_throughput_percent", "%"},
        {NULL, "DRAM", "dram_throughput_percent", "%"},
        {NULL, "DRAM traffic", "dram_bytes_per_s", "B/s"},
        {NULL, "tensor cores", "tensor_active_percent", "%"},
        {"Warps", "occupancy", "occupancy_percent", "%"},
        {NULL, "possible", "theoretical_occupancy_percent", "%"},
        {NULL, "IPC", "ipc", NULL},
        {NULL, "instructions", "instructions", NULL},
        {NULL, "warp efficiency", "warp_efficiency_percent", "%"},
        {NULL, "branch efficiency", "uniform_branch_percent", "%"},
        {"Memory", "L1 hits", "l1_hit_percent", "%"},
        {NULL, "L2 hits", "l2_hit_percent", "%"},
        {NULL, "sectors a load", "load_sectors_per_request", NULL},
        {NULL, "sectors a store", "store_sectors_per_request", NULL},
        {NULL, "bank conflicts", "bank_conflicts", NULL},
        {NULL, "local loads", "local_loads", NULL},
        {NULL, "local stores", "local_stores", NULL},
    };
    const char *group = NULL;
    for (size_t i = 0; i < WT_COUNT(rows); i++) {
        if (rows[i].group) wt_sheet_say_list(sheet, WT_PLAIN, group);
        if (rows[i].group) group = rows[i].group;
        const double value = wt_profile_value(measurement, rows[i].key);
        if (isnan(value)) continue;
        const char *unit = rows[i].unit;
        wt_sheet_item(sheet, "%s %s", rows[i].label,
                      (!unit          ? wt_show_real(value)
                       : *unit == '%' ? wt_show_percent(value)
                                      : wt_show_scaled(value, unit))
                          .text);
    }
    wt_sheet_say_list(sheet, WT_PLAIN, group);
    for (size_t i = 0; i < measurement->counters.count; i++) {
        const struct wt_profile_counter *counter = &measurement->counters.items[i];
        const char *end = counter->key ? strstr(counter->key, "_operations") : NULL;
        if (end && counter->value > 0)
            wt_sheet_item(sheet, "%.*s %s", (int)(end - counter->key), counter->key,
                          wt_show_scaled(counter->value, "op").text);
    }
    wt_sheet_say_list(sheet, WT_PLAIN, "Arithmetic");
}

static void say_faults(struct wt_sheet *sheet, const struct wt_faults *faults) {
    for (size_t i = 0; i < faults->count; i++) {
        const struct wt_fault *fault = &faults->items[i];
        if (fault->place.file)
            wt_sheet_say(sheet, WT_WARNING, "Fault", "%s:%" PRIu64 ": %s", basename(fault->place.file),
                         fault->place.line, fault->message);
        else
            wt_sheet_say(sheet, WT_WARNING, "Fault", "%s", fault->message);
        wt_sheet_say(sheet, WT_PLAIN, "  remedy", "%s", fault->remedy);
    }
}

/* ---- Shading ---- */

/* Without samples, executions stand in. */
static uint64_t weight_of(const struct wt_profile_code *code, const struct wt_stalls *stalls,
                          const struct wt_counts *counts) {
    return code->stalls.samples ? stalls->samples : wt_or_zero(counts->executions);
}

static bool is_hot(const struct wt_profile_code *code, const struct wt_stalls *stalls, const struct wt_counts *counts) {
    return wt_or_zero(wt_ratio(weight_of(code, stalls, counts), weight_of(code, &code->stalls, &code->counts), 1000)) >=
           HOT_PER_MILLE;
}

/* Two cells. The bar grows with the root of the share, so that a share of 1% shows. */
static void add_shade(struct wt_sheet *sheet, uint64_t part, uint64_t whole) {
    static const char *const shades[] = {"", "░", "▒", "▓", "█"};
    const double share = whole ? (double)part / (double)whole : 0;
    char bar[SHADE_WIDTH * sizeof "█"] = "", *end = bar;
    for (long left = lround(sqrt(fmin(share, 1)) * SHADE_WIDTH * 4); left > 0; left -= 4)
        end = stpcpy(end, shades[left < 4 ? left : 4]);
    wt_sheet_cell(sheet, WT_PLAIN, "%s", part ? wt_format_share(part, whole).text : "");
    wt_sheet_cell(sheet, share >= 0.1 ? WT_WARNING : WT_ACCENT, "%s", bar);
}

static void add_waste(struct wt_sheet *sheet, const struct wt_counts *counts) {
    const uint64_t sectors = wt_or_zero(wt_ratio(counts->global_sectors, counts->ideal_global_sectors, 1));
    const uint64_t wavefronts = wt_or_zero(wt_ratio(counts->shared_wavefronts, counts->ideal_shared_wavefronts, 1));
    const uint64_t threads = wt_ratio(counts->active_threads, counts->executions, 1);
    if (sectors > 1)
        wt_sheet_cell(sheet, WT_WARNING, "%" PRIu64 "x sectors", sectors);
    else if (wavefronts > 1)
        wt_sheet_cell(sheet, WT_WARNING, "%" PRIu64 "-way banks", wavefronts);
    else if (wt_or_zero(counts->local_sectors))
        wt_sheet_cell(sheet, WT_WARNING, "local");
    else if (threads <= 24)
        wt_sheet_cell(sheet, WT_WARNING, "%" PRIu64 "/32 threads", threads);
    else
        wt_sheet_cell(sheet, WT_DIM, "-");
}

#define PART_HEADINGS(code)                                                                                            \
    {(code)->stalls.samples ? "samples" : "runs", WT_NUMBERS, 0}, {"", WT_WORDS, 0}, {"mostly", WT_WORDS, 2},          \
        {"executed", WT_NUMBERS, 4}, {                                                                                 \
        "waste", WT_WORDS, 3                                                                                           \
    }

static void add_part(struct wt_sheet *sheet, const struct wt_profile_code *code, const struct wt_stalls *stalls,
                     const struct wt_counts *counts, bool terse) {
    add_shade(sheet, weight_of(code, stalls, counts), weight_of(code, &code->stalls, &code->counts));
    wt_sheet_cell(sheet, WT_DIM, "%s", stalls->samples ? stalls->reasons.items->reason : "-");
    wt_sheet_figure(sheet, wt_show_count(terse ? WT_ABSENT : counts->executions));
    add_waste(sheet, counts);
}

/* A row that stands for what is left out. */
static void add_gap(struct wt_sheet *sheet, size_t cells) {
    for (size_t i = 0; i < cells; i++) wt_sheet_cell(sheet, WT_DIM, "%s", i == 0 ? WT_ELLIPSIS : i == 1 ? "" : "-");
}

/* Its indentation would take the room of its words. */
static const char *words_of(const struct wt_profile_line *line) {
    return line->text ? line->text + strspn(line->text, " \t") : "";
}

/* ---- Tables ---- */

static void show_stalls(struct wt_sheet *sheet, const struct wt_profile_code *code) {
    static const struct wt_heading headings[] = {
        {"samples", WT_NUMBERS, 0}, {"", WT_WORDS, 1}, {"reason", WT_WORDS, 0}, {"the warp waits for", WT_WORDS, 1}};
    if (!code->stalls.samples) return;
    wt_sheet_section(sheet, "Stalls", "%s %s", wt_format_counted(code->stalls.samples, "sample").text,
                     code->dense ? "of a replay" : "of the job's own launches");
    for (size_t i = 0; i < code->stalls.reasons.count; i++) {
        const struct wt_stall *stall = &code->stalls.reasons.items[i];
        if (stall->samples < code->stalls.samples / 100 && sheet->top != SIZE_MAX) break;
        const char *meaning = wt_stall_meaning(stall->reason);
        add_shade(sheet, stall->samples, code->stalls.samples);
        wt_sheet_cell(sheet, WT_PLAIN, "%s", stall->reason);
        wt_sheet_cell(sheet, WT_DIM, "%s", meaning ? meaning : "-");
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
}

static void show_file(struct wt_sheet *sheet, const struct wt_profile_code *code, const struct wt_profile_line *first,
                      const struct wt_profile_line *end) {
    static const char *const origins[WT_SOURCE_ORIGINS] = {
        [WT_SOURCE_STORED] = "as stored on the tape",
        [WT_SOURCE_LOCAL] = "as it now is on this machine",
        [WT_SOURCE_CHANGED] = "which has changed since; profile --source stores the text",
        [WT_SOURCE_MISSING] = "which is not on this machine; profile --source stores the text",
    };
    const struct wt_heading headings[] = {PART_HEADINGS(code), {"line", WT_NUMBERS, 0}, {"source", WT_TEXTS, 0}};
    const bool whole = sheet->top == SIZE_MAX || code->lines.count <= SHORT_CODE;
    for (const struct wt_profile_line *line = first; line < end; line++) {
        if (!whole && !is_hot(code, &line->stalls, &line->counts)) continue;
        add_part(sheet, code, &line->stalls, &line->counts, line->text && sheet->width < WIDE_SHEET);
        wt_sheet_cell(sheet, WT_DIM, "%" PRIu64, line->place.line);
        wt_sheet_cell(sheet, WT_PLAIN, "%s", line->text ? words_of(line) : "-");
    }
    if (!sheet->cells.count) return;
    wt_sheet_section(sheet, "Source", "%s, %s%s", first->place.file, origins[first->source->origin],
                     whole ? "" : "; the hot lines (--all)");
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
}

static void show_source(struct wt_sheet *sheet, const struct wt_profile_code *code) {
    for (size_t first = 0, end = 0; first < code->lines.count; first = end) {
        while (end < code->lines.count && code->lines.items[end].source == code->lines.items[first].source) end++;
        show_file(sheet, code, code->lines.items + first, code->lines.items + end);
    }
}

/* A stall shows at the instruction that waits, so the one that wastes may have few samples itself. */
static bool is_near_heat(const struct wt_profile_code *code, size_t index) {
    const struct wt_counts *own = &code->instructions.items[index].counts;
    if (wt_or_zero(own->global_sectors) -
            wt_min(wt_or_zero(own->global_sectors), wt_or_zero(own->ideal_global_sectors)) >
        wt_or_zero(code->counts.global_sectors) / 50)
        return true;
    for (size_t i = index - wt_min(index, NEIGHBOURS); i <= index + NEIGHBOURS && i < code->instructions.count; i++)
        if (is_hot(code, &code->instructions.items[i].stalls, &code->instructions.items[i].counts)) return true;
    return false;
}

static void add_instruction(struct wt_sheet *sheet, const struct wt_profile_code *code,
                            const struct wt_profile_instruction *instruction, bool new_line) {
    const bool terse = code->instructions.items->text && code->lines.count && sheet->width < WIDE_SHEET;
    add_part(sheet, code, &instruction->stalls, &instruction->counts, terse);
    if (terse)
        wt_sheet_cell(sheet, WT_DIM, "-");
    else
        wt_sheet_cell(sheet, WT_DIM, "%04" PRIx64, instruction->offset);
    wt_sheet_cell(sheet, WT_PLAIN, "%s",
                  instruction->text     ? instruction->text
                  : instruction->callee ? instruction->callee
                                        : "-");
    if (!code->lines.count) return;
    if (instruction->line && new_line)
        wt_sheet_cell(sheet, WT_PLAIN, "%" PRIu64 "  %s", instruction->line->place.line, words_of(instruction->line));
    else
        wt_sheet_cell(sheet, WT_DIM, "%s", instruction->line ? "\"" : "-");
}

static void show_instructions(struct wt_sheet *sheet, const struct wt_profile_code *code) {
    const struct wt_heading headings[] = {
        PART_HEADINGS(code), {"at", WT_NUMBERS, 1}, {"SASS", WT_TEXTS, 0}, {"source", WT_TEXTS, 1}};
    const size_t columns = WT_COUNT(headings) - !code->lines.count;
    size_t hot = 0;
    for (size_t i = 0; i < code->instructions.count; i++) hot += is_near_heat(code, i);
    const bool whole = sheet->top == SIZE_MAX || code->instructions.count <= SHORT_CODE;
    const struct wt_profile_instruction *previous = NULL;
    for (size_t i = 0; i < code->instructions.count; i++) {
        const struct wt_profile_instruction *instruction = &code->instructions.items[i];
        if (!whole && !is_near_heat(code, i)) continue;
        const bool follows = previous && previous + 1 == instruction;
        if (previous && !follows) add_gap(sheet, columns);
        add_instruction(sheet, code, instruction, !follows || previous->line != instruction->line);
        previous = instruction;
    }
    if (!code->instructions.count) return;
    if (whole)
        wt_sheet_section(sheet, "Instructions", "%s", "a stall shows at the one that waits");
    else
        wt_sheet_section(sheet, "Instructions",
                         "%zu of %zu, around those with 1%% or more (--all); a stall shows at the one that waits", hot,
                         code->instructions.count);
    wt_sheet_table(sheet, headings, columns);
}

static void show_kernel(struct wt_sheet *sheet, const struct wt_profile_kernel *kernel, size_t number) {
    wt_sheet_section(sheet, "Kernel", "%zu", number);
    wt_say_kernel_name(sheet, "", kernel->name, "");
    if (kernel->bottleneck.sentence) wt_sheet_say(sheet, WT_ACCENT, "Bottleneck", "%s", kernel->bottleneck.sentence);
    say_faults(sheet, wt_kernel_faults(kernel));
    const size_t shown = wt_sheet_rows(sheet, kernel->measurements.count);
    for (size_t i = 0; i < shown; i++) {
        const struct wt_profile_measurement *measurement = &kernel->measurements.items[i];
        say_measurement(sheet, measurement);
        if (i && measurement->bottleneck.sentence)
            wt_sheet_say(sheet, WT_PLAIN, "", "%s", measurement->bottleneck.sentence);
        if (!i || sheet->top == SIZE_MAX) say_counters(sheet, measurement);
    }
    wt_sheet_more(sheet, kernel->measurements.count - shown, "measurement");
    if (kernel->no_counters) wt_sheet_say(sheet, WT_WARNING, "No counters", "%s", kernel->no_counters);
    if (kernel->no_lines) wt_sheet_say(sheet, WT_WARNING, "No lines", "%s", kernel->no_lines);
    if (kernel->no_sass) wt_sheet_say(sheet, WT_WARNING, "No SASS", "%s", kernel->no_sass);
    show_stalls(sheet, kernel->code);
    show_source(sheet, kernel->code);
    show_instructions(sheet, kernel->code);
}

void wt_section_code(struct wt_sheet *sheet, const struct wt_report *report) {
    const size_t count = report->profile->kernels.count, shown = wt_sheet_rows(sheet, count);
    for (size_t i = 0; i < shown; i++) show_kernel(sheet, &report->profile->kernels.items[i], i + 1);
    wt_sheet_more(sheet, count - shown, "kernel");
}
