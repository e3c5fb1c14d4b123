/* What a profile adds to a listing on a terminal. */
#include <string.h>

#include "base/sums.h"
#include "binary/source_text.h"
#include "profile/listed.h"
#include "render/sass.h"

static bool is_counted(const struct wt_profile_code *code) { return code->counts.executions != WT_ABSENT; }

static void say_sources(struct wt_sheet *sheet, const struct wt_profile_code *code) {
    static const char *const origins[WT_SOURCE_ORIGINS] = {
        [WT_SOURCE_LOCAL] = "is read from this machine, not from the tape",
        [WT_SOURCE_CHANGED] = "has changed on this machine since it was compiled; --source stores the text",
        [WT_SOURCE_MISSING] = "is not at hand; --source stores the text"};
    for (size_t i = 0; i < code->lines.count; i++) {
        const struct wt_profile_line *line = &code->lines.items[i];
        if ((!i || line[-1].source != line->source) && origins[line->source->origin])
            wt_sheet_say(sheet, WT_DIM, "Source", "%s %s", line->place.file, origins[line->source->origin]);
    }
}

/* A warp that waits for its stores at exit is seen in the padding, which the listing leaves out. */
static void say_samples(struct wt_sheet *sheet, const struct wt_profile_code *code, const struct wt_listing *listing) {
    if (!code->stalls.samples) return;
    const size_t length = wt_listing_length(listing);
    uint64_t in_callees = 0, at_exit = 0;
    for (size_t i = 0; i < code->instructions.count; i++) {
        const struct wt_profile_instruction *instruction = &code->instructions.items[i];
        if (instruction->callee)
            in_callees += instruction->stalls.samples;
        else if (wt_listing_find(listing, (int64_t)instruction->offset) >= length)
            at_exit += instruction->stalls.samples;
    }
    wt_sheet_item(sheet, "%s in %s", wt_format_count(code->stalls.samples).text,
                  code->dense ? "a replay" : "the job's own launches");
    if (in_callees)
        wt_sheet_item(sheet, "%s in functions that it calls", wt_format_share(in_callees, code->stalls.samples).text);
    if (at_exit)
        wt_sheet_item(sheet, "%s after its last instruction", wt_format_share(at_exit, code->stalls.samples).text);
    wt_sheet_say_list(sheet, WT_PLAIN, "Samples");
}

void wt_sass_say_profile(struct wt_sheet *sheet, const struct wt_sass_facts *facts) {
    const struct wt_profile_kernel *kernel = facts->profiled;
    const struct wt_profile_code *code = kernel->code;
    if (kernel->bottleneck.sentence) wt_sheet_say(sheet, WT_PLAIN, "Bottleneck", "%s", kernel->bottleneck.sentence);
    say_samples(sheet, code, facts->listing);
    if (is_counted(code))
        wt_sheet_say(sheet, WT_PLAIN, "Executed", "%s by warps, in one launch",
                     wt_format_counted(code->counts.executions, "instruction").text);
    if (kernel->no_lines) wt_sheet_say(sheet, WT_WARNING, "No lines", "%s", kernel->no_lines);
    say_sources(sheet, code);
}

struct wt_phrase wt_sass_profile_titles(const struct wt_profile_kernel *kernel) {
    struct wt_phrase titles = {""};
    if (kernel)
        snprintf(titles.text, sizeof titles.text, "%s%s", kernel->code->stalls.samples ? "samples  " : "",
                 is_counted(kernel->code) ? "     executed threads  " : "");
    return titles;
}

struct wt_phrase wt_sass_profile_columns(const struct wt_profile_code *code, const struct wt_profile_instruction *ran) {
    struct wt_phrase columns = {""};
    const uint64_t samples = ran ? ran->stalls.samples : 0, executions = ran ? wt_or_zero(ran->counts.executions) : 0;
    if (code->stalls.samples)
        snprintf(columns.text, sizeof columns.text, "%7.8s  ",
                 samples ? wt_format_share(samples, code->stalls.samples).text : "");
    const size_t length = strlen(columns.text);
    const bool has_threads = executions && ran->counts.active_threads != WT_ABSENT;
    if (is_counted(code))
        snprintf(columns.text + length, sizeof columns.text - length, "%13.26s %7.12s  ",
                 wt_format_count(executions).text,
                 has_threads ? wt_format_real((double)ran->counts.active_threads / (double)executions, 3).text : "");
    return columns;
}

static size_t say_excess(char *text, size_t size, uint64_t actual, uint64_t ideal, const char *noun) {
    if (actual == WT_ABSENT || !wt_or_zero(ideal) || actual <= ideal + ideal / 20) return 0;
    return wt_min((size_t)snprintf(text, size, " %sx %s", wt_format_real((double)actual / (double)ideal, 2).text, noun),
                  size - 1);
}

struct wt_phrase wt_sass_profile_remarks(const struct wt_profile_code *code, const struct wt_profile_instruction *ran) {
    enum { NOTABLE_PARTS = 100 };
    struct wt_phrase remarks = {""};
    if (!ran) return remarks;
    const struct wt_counts *counts = &ran->counts;
    char *text = remarks.text;
    size_t length = say_excess(text, sizeof remarks, counts->global_sectors, counts->ideal_global_sectors, "sectors");
    length += say_excess(text + length, sizeof remarks - length, counts->shared_wavefronts,
                         counts->ideal_shared_wavefronts, "wavefronts");
    const bool notable = ran->stalls.samples && ran->stalls.samples >= code->stalls.samples / NOTABLE_PARTS;
    snprintf(text + length, sizeof remarks - length, "%s%s%.40s",
             wt_or_zero(counts->divergent_branches) ? " diverges" : "", notable ? " " : "",
             notable ? ran->stalls.reasons.items->reason : "");
    return remarks;
}
