/* The keys are in docs/sass.md. */
#include <inttypes.h>
#include <string.h>

#include "binary/inventory.h"
#include "profile/listed.h"
#include "render/profile_json.h"
#include "render/sass.h"

enum { SCHEMA = 1 };

static void write_flag(struct wt_json *json, const char *key, bool value) {
    if (value) wt_json_boolean(json, key, true);
}

static void write_bits(struct wt_json *json, const char *key, unsigned mask) {
    wt_json_open(json, key, '[');
    for (unsigned bit = 0; mask >> bit; bit++)
        if (mask >> bit & 1) wt_json_integer(json, NULL, bit);
    wt_json_close(json, ']');
}

/* ---- Instructions ---- */

static void write_register_fields(struct wt_json *json, struct wt_register first) {
    wt_json_integer(json, "index", first.index == WT_ZERO_REGISTER ? WT_ABSENT : first.index);
    wt_json_integer(json, "count", first.count);
}

static void write_register(struct wt_json *json, const char *key, struct wt_register first) {
    if (!first.count) return;
    const char *prefix = wt_register_prefixes[first.kind];
    char text[8];
    if (first.index == WT_ZERO_REGISTER)
        snprintf(text, sizeof text, "%s%c", prefix, strchr(prefix, 'P') ? 'T' : 'Z');
    else
        snprintf(text, sizeof text, "%s%u", prefix, first.index);
    wt_json_open(json, key, '{');
    wt_json_text(json, "kind", wt_operand_kind_names[first.kind]);
    wt_json_text(json, "text", text);
    write_register_fields(json, first);
    wt_json_close(json, '}');
}

static void write_location(struct wt_json *json, const struct wt_operand *operand) {
    if (operand->kind == WT_OPERAND_CONSTANT && !operand->descriptor.count)
        wt_json_integer(json, "bank", operand->bank);
    write_register(json, "descriptor", operand->descriptor);
    write_register(json, "base", operand->base);
    write_register(json, "uniform", operand->uniform);
    if (operand->stride) wt_json_integer(json, "stride", operand->stride);
    wt_json_signed_integer(json, "offset", operand->value);
}

static void write_operand(struct wt_json *json, const char *key, const struct wt_operand *operand) {
    const enum wt_operand_kind kind = operand->kind;
    wt_json_open(json, key, '{');
    wt_json_text(json, "kind", wt_operand_kind_names[kind]);
    wt_json_text(json, "text", operand->text);
    wt_json_text(json, "name", operand->name);
    wt_json_text(json, "suffix", operand->suffix);
    if (kind < WT_REGISTER_CLASSES) write_register_fields(json, operand->base);
    if (kind == WT_OPERAND_CONSTANT || kind == WT_OPERAND_ADDRESS) write_location(json, operand);
    if (kind == WT_OPERAND_BARRIER) wt_json_signed_integer(json, "index", operand->value);
    if (kind == WT_OPERAND_INTEGER || (kind == WT_OPERAND_TARGET && operand->value >= 0))
        wt_json_signed_integer(json, "value", operand->value);
    if (kind == WT_OPERAND_REAL) wt_json_exact_real(json, "value", operand->real);
    write_flag(json, "negated", operand->negated);
    write_flag(json, "inverted", operand->inverted);
    write_flag(json, "absolute", operand->absolute);
    write_flag(json, "reuse", operand->reuse);
    write_flag(json, "written", operand->written);
    wt_json_close(json, '}');
}

static void write_modifiers(struct wt_json *json, const char *modifiers) {
    wt_json_open(json, "modifiers", '[');
    for (const char *at = modifiers; *at++; at += strcspn(at, ".")) {
        char modifier[64];
        snprintf(modifier, sizeof modifier, "%.*s", (int)wt_min(strcspn(at, "."), sizeof modifier), at);
        wt_json_text(json, NULL, modifier);
    }
    wt_json_close(json, ']');
}

static void write_encoding(struct wt_json *json, const struct wt_instruction *instruction) {
    const struct wt_control control = wt_instruction_control(instruction);
    char encoding[40];
    snprintf(encoding, sizeof encoding, "0x%016" PRIx64 "%016" PRIx64, instruction->words[1], instruction->words[0]);
    wt_json_text(json, "encoding", encoding);
    wt_json_open(json, "control", '{');
    wt_json_integer(json, "stall", control.stall);
    wt_json_integer(json, "yield_bit", control.yield);
    if (control.write_barrier != WT_NO_BARRIER) wt_json_integer(json, "write_barrier", control.write_barrier);
    if (control.read_barrier != WT_NO_BARRIER) wt_json_integer(json, "read_barrier", control.read_barrier);
    write_bits(json, "waits", control.wait_mask);
    write_bits(json, "reuse", control.reuse_mask);
    wt_json_close(json, '}');
}

static void write_source(struct wt_json *json, const char *key, struct wt_source_line source) {
    if (!source.file) return;
    wt_json_open(json, key, '{');
    wt_json_text(json, "file", source.file);
    wt_json_integer(json, "line", source.line);
    wt_json_close(json, '}');
}

static void write_access(struct wt_json *json, const char *key, enum wt_access access, enum wt_space space,
                         unsigned bits, uint64_t count) {
    wt_json_open(json, key, '{');
    wt_json_text(json, "kind", wt_access_names[access]);
    wt_json_text(json, "space", wt_space_names[space]);
    wt_json_integer(json, "bits", bits);
    wt_json_integer(json, "count", count);
    wt_json_close(json, '}');
}

static void write_instruction(struct wt_json *json, const struct wt_instruction *instruction,
                              const struct wt_register_set *live, const struct wt_profile_kernel *profiled) {
    wt_json_open(json, NULL, '{');
    wt_json_integer(json, "offset", instruction->offset);
    wt_json_text(json, "text", wt_format_statement(instruction).text);
    if (instruction->guard) write_operand(json, "predicate", instruction->guard);
    wt_json_text(json, "opcode", instruction->opcode);
    write_modifiers(json, instruction->modifiers);
    wt_json_open(json, "operands", '[');
    for (size_t i = 0; i < instruction->operand_count; i++) write_operand(json, NULL, &instruction->operands[i]);
    wt_json_close(json, ']');
    write_flag(json, "unparsed", !instruction->parsed);
    wt_json_text(json, "category", wt_opcode_category(instruction->opcode));
    if (instruction->encoded) write_encoding(json, instruction);
    write_source(json, "source", instruction->source);
    if (instruction->outermost.file != instruction->source.file)
        write_source(json, "inlined_at", instruction->outermost);
    if (instruction->access)
        write_access(json, "access", instruction->access, instruction->space, instruction->bits, WT_ABSENT);
    write_flag(json, "spill", instruction->spill);
    struct wt_register_set read, written;
    wt_instruction_registers(instruction, &read, &written);
    wt_json_text(json, "reads", wt_format_registers(&read).text);
    wt_json_text(json, "writes", wt_format_registers(&written).text);
    wt_json_text(json, "live", wt_format_registers(live).text);
    if (profiled)
        wt_put_profiled_instruction(json, profiled->code, wt_code_instruction_at(profiled->code, instruction->offset));
    wt_json_close(json, '}');
}

/* ---- The whole listing ---- */

static void write_tallies(struct wt_json *json, const char *key, const struct wt_sort_counts *tallies) {
    wt_json_open(json, key, '{');
    for (size_t i = 0; i < tallies->count; i++) wt_json_integer(json, tallies->items[i].name, tallies->items[i].count);
    wt_json_close(json, '}');
}

static void write_mix(struct wt_json *json, const struct wt_mix *mix) {
    wt_json_open(json, "mix", '{');
    wt_json_integer(json, "instructions", mix->instructions);
    wt_json_integer(json, "unparsed", mix->unparsed);
    write_tallies(json, "categories", &mix->categories);
    write_tallies(json, "opcodes", &mix->opcodes);
    wt_json_open(json, "accesses", '[');
    for (enum wt_access access = WT_ACCESS_LOAD; access < WT_ACCESSES; access++)
        for (enum wt_space space = 0; space < WT_SPACES; space++)
            for (unsigned width = 0; width < WT_WIDTHS; width++)
                if (mix->accesses[access][space][width])
                    write_access(json, NULL, access, space, wt_width_bits(width), mix->accesses[access][space][width]);
    wt_json_close(json, ']');
    wt_json_integer(json, "read_only_loads", mix->read_only_loads);
    wt_json_integer(json, "spill_stores", mix->spill_stores);
    wt_json_integer(json, "spill_loads", mix->spill_loads);
    wt_json_close(json, '}');
}

static void write_liveness(struct wt_json *json, const struct wt_liveness *liveness) {
    wt_json_open(json, "liveness", '{');
    for (unsigned kind = 0; kind < WT_REGISTER_CLASSES; kind++) {
        const struct wt_register_use *use = &liveness->use[kind];
        wt_json_open(json, wt_register_prefixes[kind], '{');
        wt_json_integer(json, "span", use->span);
        wt_json_integer(json, "used", use->used);
        wt_json_integer(json, "peak", use->peak);
        if (use->peak) wt_json_integer(json, "peak_offset", use->peak_offset);
        wt_json_close(json, '}');
    }
    wt_json_close(json, '}');
}

static void write_index(struct wt_json *json, const char *key, size_t index) {
    if (index != WT_NO_INDEX) wt_json_integer(json, key, index);
}

static void write_blocks(struct wt_json *json, const struct wt_flow *flow) {
    wt_json_open(json, "blocks", '[');
    for (size_t i = 0; i < flow->blocks.count; i++) {
        const struct wt_block *block = &flow->blocks.items[i];
        wt_json_open(json, NULL, '{');
        wt_json_integer(json, "offset", wt_block_instruction(flow, i, 0)->offset);
        wt_json_integer(json, "first", block->first);
        wt_json_integer(json, "count", block->count);
        wt_json_open(json, "successors", '[');
        for (size_t j = 0; j < block->successors.count; j++) wt_json_integer(json, NULL, block->successors.items[j]);
        wt_json_close(json, ']');
        wt_json_integer(json, "function", block->function);
        write_index(json, "loop", block->loop);
        write_flag(json, "guessed", block->guessed);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

static void write_loops(struct wt_json *json, const struct wt_flow *flow) {
    wt_json_open(json, "loops", '[');
    for (size_t i = 0; i < flow->loops.count; i++) {
        const struct wt_loop *loop = &flow->loops.items[i];
        wt_json_open(json, NULL, '{');
        wt_json_integer(json, "header", loop->header);
        write_index(json, "parent", loop->parent);
        wt_json_integer(json, "depth", loop->depth);
        wt_json_integer(json, "instructions", loop->instructions);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

void wt_sass_json_identity(struct wt_json *json, const struct wt_listing *listing) {
    wt_json_text(json, "name", listing->name);
    wt_json_text(json, "symbol", listing->symbol);
    if (listing->arch.cc) wt_json_text(json, "arch", wt_arch_name(listing->arch).text);
}

void wt_sass_json(struct wt_sass_printer *printer, const struct wt_sass_facts *facts) {
    struct wt_json *json = &printer->json;
    const struct wt_listing *listing = facts->listing;
    if (!printer->printed) {
        *json = (struct wt_json){.out = printer->out};
        wt_json_open(json, NULL, '{');
        wt_json_integer(json, "schema", SCHEMA);
        wt_json_open(json, "kernels", '[');
    }
    wt_json_open(json, NULL, '{');
    wt_sass_json_identity(json, listing);
    if (listing->kernel) {
        wt_json_integer(json, "registers", listing->kernel->resources.registers);
        wt_json_integer(json, "stack_bytes", listing->kernel->resources.stack_bytes);
        wt_json_integer(json, "shared_bytes", listing->kernel->resources.shared_bytes);
    }
    if (facts->profiled) wt_json_text(json, "bottleneck", facts->profiled->bottleneck.sentence);
    write_mix(json, &facts->mix);
    write_liveness(json, &facts->liveness);
    write_blocks(json, &facts->flow);
    write_loops(json, &facts->flow);
    if (printer->options.code) {
        wt_json_open(json, "instructions", '[');
        for (size_t i = 0; i < facts->liveness.count; i++)
            write_instruction(json, &listing->instructions.items[i], &facts->liveness.live[i], facts->profiled);
        wt_json_close(json, ']');
    }
    wt_json_close(json, '}');
}
