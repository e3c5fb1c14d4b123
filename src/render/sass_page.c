/* A listing on a terminal. Lines of code are never wrapped or cut. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "binary/inventory.h"
#include "profile/listed.h"
#include "render/sass.h"
#include "render/sheet.h"

enum { BARRIERS = 6, MOST_BARS = 8, STATEMENT_WIDTH = 56, USUAL_OPCODES = 8 };

static void put(struct wt_sheet *sheet, enum wt_style style, const char *format, ...) WT_PRINTF(3, 4);
static void put(struct wt_sheet *sheet, enum wt_style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = wt_sheet_format(sheet, format, arguments);
    va_end(arguments);
    if (text) wt_sheet_put(sheet, style, text, strlen(text));
    free(text);
}

/* ---- The summary ---- */

static void say_tallies(struct wt_sheet *sheet, const char *label, const struct wt_sort_counts *tallies, size_t shown) {
    for (size_t i = 0; i < shown; i++)
        wt_sheet_item(sheet, "%s %s", tallies->items[i].name, wt_format_count(tallies->items[i].count).text);
    if (shown < tallies->count) wt_sheet_item(sheet, "and %zu more (--all)", tallies->count - shown);
    wt_sheet_say_list(sheet, WT_PLAIN, label);
}

/* A line for each space. */
static void say_accesses(struct wt_sheet *sheet, const struct wt_mix *mix, enum wt_access access, const char *label) {
    for (enum wt_space space = 0; space < WT_SPACES; space++) {
        bool any = false;
        for (unsigned width = WT_WIDTHS; width--;) {
            const uint64_t count = mix->accesses[access][space][width];
            if (!count) continue;
            wt_sheet_item(sheet, "%s%s%s of %u bits", any ? "" : wt_space_names[space], any ? "" : ": ",
                          wt_format_count(count).text, wt_width_bits(width));
            any = true;
        }
        if (access == WT_ACCESS_LOAD && space == WT_SPACE_GLOBAL && mix->read_only_loads)
            wt_sheet_item(sheet, "%s read-only", wt_format_count(mix->read_only_loads).text);
        wt_sheet_say_list(sheet, WT_PLAIN, label);
        if (any) label = "";
    }
}

static void say_spills(struct wt_sheet *sheet, const struct wt_mix *mix) {
    if (mix->spill_stores == WT_ABSENT)
        wt_sheet_say(sheet, WT_DIM, "Spills",
                     "unknown: only a binary from CUDA 13 or later tells them from other local accesses");
    else if (mix->spill_stores || mix->spill_loads)
        wt_sheet_say(sheet, WT_WARNING, "Spills", "%s, %s", wt_format_counted(mix->spill_stores, "store").text,
                     wt_format_counted(mix->spill_loads, "load").text);
    else
        wt_sheet_say(sheet, WT_PLAIN, "Spills", "none");
}

static void say_liveness(struct wt_sheet *sheet, const struct wt_liveness *liveness) {
    const char *label = "Live";
    for (unsigned kind = 0; kind < WT_REGISTER_CLASSES; kind++) {
        const struct wt_register_use *use = &liveness->use[kind];
        if (!use->used) continue;
        const char *prefix = wt_register_prefixes[kind];
        wt_sheet_say(sheet, WT_PLAIN, label, "%-2s  at most %u, first at %04x; %u used, up to %s%u", prefix, use->peak,
                     use->peak_offset, use->used, prefix, use->span - 1);
        label = "";
    }
}

static void say_loops(struct wt_sheet *sheet, const struct wt_flow *flow) {
    const size_t shown = wt_sheet_rows(sheet, flow->loops.count);
    for (size_t i = 0; i < shown; i++) {
        const struct wt_loop *loop = &flow->loops.items[i];
        const struct wt_instruction *first = wt_block_instruction(flow, loop->header, 0);
        wt_sheet_item(sheet, "%s at %04x", wt_format_counted(loop->instructions, "instruction").text, first->offset);
        if (loop->parent != WT_NO_INDEX)
            wt_sheet_item(sheet, "inside %04x",
                          wt_block_instruction(flow, flow->loops.items[loop->parent].header, 0)->offset);
        if (first->outermost.file)
            wt_sheet_item(sheet, "%s:%u", basename(first->outermost.file), first->outermost.line);
        wt_sheet_say_list(sheet, WT_PLAIN, i ? "" : "Loops");
    }
    if (shown < flow->loops.count) wt_sheet_say(sheet, WT_DIM, "", "and %zu more (--all)", flow->loops.count - shown);
}

static void say_heading(struct wt_sheet *sheet, const struct wt_sass_facts *facts) {
    const struct wt_listing *listing = facts->listing;
    put(sheet, WT_BOLD, "%s", *listing->name ? listing->name : "Code");
    fputc('\n', sheet->out);
    if (listing->arch.cc) wt_sheet_item(sheet, "%s", wt_arch_name(listing->arch).text);
    wt_sheet_item(sheet, "%s", wt_format_counted(facts->mix.instructions, "instruction").text);
    wt_sheet_item(sheet, "%s", wt_format_counted(facts->flow.blocks.count, "block").text);
    wt_sheet_item(sheet, "%s", wt_format_counted(facts->flow.loops.count, "loop").text);
    if (listing->kernel && listing->kernel->resources.registers != WT_ABSENT)
        wt_sheet_item(sheet, "%s", wt_format_counted(listing->kernel->resources.registers, "register").text);
    wt_sheet_say_list(sheet, WT_PLAIN, NULL);
}

/* ---- The code ---- */

static void put_control(struct wt_sheet *sheet, const struct wt_instruction *instruction) {
    if (!instruction->encoded) {
        fprintf(sheet->out, "%5s %5s %-17s  ", "-", "-", "");
        return;
    }
    const struct wt_control control = wt_instruction_control(instruction);
    fprintf(sheet->out, "%5u %5u", control.stall, control.yield);
    for (unsigned barrier = 0; barrier < BARRIERS; barrier++) {
        const bool waits = control.wait_mask >> barrier & 1;
        const char *sets = control.write_barrier == barrier  ? "W"
                           : control.read_barrier == barrier ? "R"
                           : waits                           ? " "
                                                             : ".";
        fprintf(sheet->out, " %s%s", waits ? "*" : " ", sets);
    }
    fputs("  ", sheet->out);
}

static void put_column_titles(struct wt_sheet *sheet, const struct wt_sass_options *options,
                              const struct wt_sass_facts *facts) {
    if (!options->control && !options->live && !facts->profiled) return;
    put(sheet, WT_DIM, "  %6s  %s%s%s", "offset", wt_sass_profile_titles(facts->profiled).text,
        options->control ? "stall yield  0  1  2  3  4  5  " : "", options->live ? "  R P UR UP" : "");
    if (options->control) put(sheet, WT_DIM, "  (barriers: * awaited, W set until written, R until read)");
    fputc('\n', sheet->out);
}

static bool same_line(struct wt_source_line a, struct wt_source_line b) {
    return a.line == b.line && a.file && b.file && strcmp(a.file, b.file) == 0;
}

static void put_source(struct wt_sheet *sheet, const struct wt_instruction *instruction) {
    put(sheet, WT_DIM, " %s:%u", basename(instruction->source.file), instruction->source.line);
    if (!same_line(instruction->source, instruction->outermost))
        put(sheet, WT_DIM, " in %s:%u", basename(instruction->outermost.file), instruction->outermost.line);
}

static void put_instruction(struct wt_sheet *sheet, const struct wt_sass_options *options,
                            const struct wt_sass_facts *facts, size_t index, size_t depth) {
    const struct wt_instruction *instruction = &facts->listing->instructions.items[index];
    const struct wt_register_set *live = &facts->liveness.live[index];
    const struct wt_profile_code *code = facts->profiled ? facts->profiled->code : NULL;
    const struct wt_profile_instruction *ran = code ? wt_code_instruction_at(code, instruction->offset) : NULL;
    const struct wt_phrase findings = wt_sass_profile_remarks(code, ran);
    put(sheet, WT_DIM, "  %6.4x  ", instruction->offset);
    if (code) fputs(wt_sass_profile_columns(code, ran).text, sheet->out);
    if (options->control) put_control(sheet, instruction);
    if (options->live)
        fprintf(sheet->out, "%3u %u %2u %2u  ", wt_register_set_count(live, WT_OPERAND_REGISTER),
                wt_register_set_count(live, WT_OPERAND_PREDICATE),
                wt_register_set_count(live, WT_OPERAND_UNIFORM_REGISTER),
                wt_register_set_count(live, WT_OPERAND_UNIFORM_PREDICATE));
    depth = wt_min(depth, MOST_BARS);
    for (size_t i = 0; i < depth; i++) put(sheet, WT_ACCENT, "| ");
    const bool new_line = !(ran && ran->line && ran->line->text) && instruction->source.file &&
                          (!index || !same_line(instruction->source, instruction[-1].source) ||
                           !same_line(instruction->outermost, instruction[-1].outermost));
    const char *remark = !instruction->parsed ? " not understood" : instruction->spill ? " spill" : "";
    put(sheet, instruction->access ? WT_BOLD : WT_PLAIN, "%-*s",
        new_line || *remark || *findings.text ? STATEMENT_WIDTH - 2 * (int)depth : 0,
        wt_format_statement(instruction).text);
    if (*remark || *findings.text) put(sheet, WT_WARNING, "%s%s", remark, findings.text);
    if (new_line) put_source(sheet, instruction);
    fputc('\n', sheet->out);
}

/* The text of an instruction's source line, unless that is the one that was shown last. */
static void put_line_text(struct wt_sheet *sheet, const struct wt_sass_facts *facts, size_t index,
                          const struct wt_profile_line **shown) {
    const uint32_t offset = facts->listing->instructions.items[index].offset;
    const struct wt_profile_instruction *ran = wt_code_instruction_at(facts->profiled->code, offset);
    if (!ran || !ran->line || !ran->line->text || ran->line == *shown) return;
    *shown = ran->line;
    put(sheet, WT_ACCENT, "  %s:%" PRIu64 "  %s", basename(ran->line->place.file), ran->line->place.line,
        ran->line->text + strspn(ran->line->text, " \t"));
    fputc('\n', sheet->out);
}

static void put_code(struct wt_sheet *sheet, const struct wt_sass_options *options, const struct wt_sass_facts *facts) {
    const struct wt_flow *flow = &facts->flow;
    const struct wt_profile_line *shown = NULL;
    for (size_t i = 0; i < flow->blocks.count; i++) {
        const struct wt_block *block = &flow->blocks.items[i];
        fputc('\n', sheet->out);
        if (!i) put_column_titles(sheet, options, facts);
        if (i && block->function == i) wt_sheet_say(sheet, WT_BOLD, NULL, "Called function");
        const size_t depth = block->loop == WT_NO_INDEX ? 0 : flow->loops.items[block->loop].depth;
        for (size_t j = block->first; j < block->first + block->count; j++) {
            if (facts->profiled) put_line_text(sheet, facts, j, &shown);
            put_instruction(sheet, options, facts, j, depth);
        }
    }
}

struct wt_error *wt_sass_page(const struct wt_sass_printer *printer, const struct wt_sass_facts *facts) {
    const struct wt_sass_options *options = &printer->options;
    const struct wt_mix *mix = &facts->mix;
    struct wt_sheet sheet = wt_sheet_begin(printer->out, &options->page);
    if (printer->printed) fputc('\n', sheet.out);
    say_heading(&sheet, facts);
    if (facts->profiled) wt_sass_say_profile(&sheet, facts);
    if (options->mix) {
        say_tallies(&sheet, "Mix", &mix->categories, mix->categories.count);
        say_tallies(&sheet, "Opcodes", &mix->opcodes,
                    wt_min(mix->opcodes.count, sheet.top == SIZE_MAX ? SIZE_MAX : USUAL_OPCODES));
        say_accesses(&sheet, mix, WT_ACCESS_LOAD, "Loads");
        say_accesses(&sheet, mix, WT_ACCESS_STORE, "Stores");
        say_accesses(&sheet, mix, WT_ACCESS_ATOMIC, "Atomics");
        say_accesses(&sheet, mix, WT_ACCESS_REDUCTION, "Reductions");
        say_spills(&sheet, mix);
        say_loops(&sheet, &facts->flow);
    }
    if (options->mix || options->live) say_liveness(&sheet, &facts->liveness);
    if (options->code) put_code(&sheet, options, facts);
    return wt_sheet_end(&sheet);
}
