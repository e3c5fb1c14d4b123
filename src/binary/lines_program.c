#include "binary/lines_program.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/map.h"
#include "binary/cubin_parts.h"

enum { COPY = 1, ADVANCE_PC, ADVANCE_LINE, SET_FILE, CONST_ADD_PC = 8, FIXED_ADVANCE_PC };
/* NVIDIA's takes the number of the calling row, from 1 in its sequence, and then the callee's name. */
enum { END_SEQUENCE = 1, SET_ADDRESS, NVIDIA_INLINED_CALL = 0x90 };
/* A short name may stand for a long path, and a row for a deep chain. No compiler's tables come near these. */
enum { PATH_BYTES_PER_BYTE = 256, MOST_INLINED = 255 };

struct relocation {
    uint32_t section;
    uint64_t value;
    bool in_place; /* the addend is what the table has there */
};

/* The state of a sequence. Its section is 0 until a relocation says whose code it is about. */
struct machine {
    uint64_t address, file, line, caller;
    uint32_t section;
    bool open; /* `span` lacks only its end */
    struct wt_line_span span;
};

/* A row of the sequence: its number in the table, or 0 if it has no line; and how deeply it is inlined. */
struct visited {
    uint32_t number, depth;
};

struct reader {
    struct wt_lines *lines;
    struct wt_cursor table;
    WT_ARRAY(struct relocation) relocations;
    struct wt_map relocation_at;
    struct wt_intern paths;
    uint64_t path_bytes;

    /* Of the unit. */
    uint8_t step, line_range, opcode_base;
    int line_base;
    const uint8_t *argument_counts;
    WT_ARRAY(const char *) directories;
    WT_ARRAY(uint32_t) files;

    /* Of the sequence. */
    struct machine machine;
    WT_ARRAY(struct visited) visited;
};

static uint64_t take_leb(struct wt_cursor *cursor, bool is_signed) {
    uint64_t value = 0, byte, shift = 0;
    do {
        byte = wt_cursor_integer(cursor, 1);
        if (shift < 64) value |= (byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && shift < 64 && byte & 0x40 ? value | UINT64_MAX << shift : value;
}

/* "" once the cursor has failed. */
static const char *take_text(struct wt_cursor *cursor) {
    const uint8_t *text =
        wt_cursor_take(cursor, (cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0) + 1);
    return text ? (const char *)text : "";
}

static struct wt_cursor take_part(struct wt_cursor *cursor, uint64_t size) {
    const struct wt_cursor part = wt_cursor_slice(*cursor, 0, size);
    wt_cursor_take(cursor, size);
    return part;
}

static struct wt_error *cut_short(void) { return wt_cubin_damaged("its line table is cut short"); }

static struct wt_error *read_relocations(struct reader *reader, const struct wt_cubin *cubin, bool with_addends) {
    struct wt_cursor fields = cubin->line_sections.relocations[with_addends];
    while (fields.left && !fields.failed) {
        const uint64_t place = wt_cursor_integer(&fields, 8), index = wt_cursor_integer(&fields, 8) >> 32;
        const uint64_t addend = with_addends ? wt_cursor_integer(&fields, 8) : 0;
        if (index >= cubin->symbols.count) return wt_cubin_damaged("its line table names a symbol that it lacks");
        const struct wt_symbol *symbol = &cubin->symbols.items[index];
        if (!wt_map_put(&reader->relocation_at, place, reader->relocations.count) ||
            !WT_PUSH(&reader->relocations,
                     (struct relocation){symbol->section_index, symbol->value + addend, !with_addends}))
            return wt_error_no_memory();
    }
    return fields.failed ? cut_short() : NULL;
}

static struct wt_error *add_file(struct reader *reader, const char *name, struct wt_cursor *header) {
    const uint64_t folder = take_leb(header, false) - 1, modified_s = take_leb(header, false);
    const uint64_t bytes = take_leb(header, false);
    const char *directory = *name != '/' && folder < reader->directories.count ? reader->directories.items[folder] : "";
    const size_t length = strnlen(directory, PATH_MAX);
    char path[PATH_MAX];
    reader->path_bytes += length;
    if (length == PATH_MAX || reader->path_bytes > PATH_BYTES_PER_BYTE * reader->table.left ||
        !wt_path(path, "%s%s%s", directory, length && directory[length - 1] != '/' ? "/" : "", name))
        return wt_cubin_damaged("the paths in its line table are too long");
    struct wt_lines *lines = reader->lines;
    const uint32_t number = wt_intern_add(&reader->paths, path, strlen(path));
    if (!number || !WT_PUSH(&reader->files, number - 1)) return wt_error_no_memory();
    if (number <= lines->files.count) return NULL;
    const struct wt_line_file file = {wt_copies_keep_text(&lines->copies, path), bytes, modified_s};
    return file.path && WT_PUSH(&lines->files, file) ? NULL : wt_error_no_memory();
}

static struct wt_error *read_header(struct reader *reader, struct wt_cursor *unit, unsigned offset_width) {
    const unsigned version = wt_cursor_integer(unit, 2);
    struct wt_cursor header = take_part(unit, wt_cursor_integer(unit, offset_width));
    if (!unit->failed && (version < 2 || version > 4))
        return wt_error_new(WT_ERROR_VERSION, "its line table is of DWARF %u, and warptape reads 2 to 4", version);
    reader->step = wt_cursor_integer(&header, 1);
    wt_cursor_take(&header, version == 4 ? 2 : 1); /* operations in an instruction, and what is a statement */
    reader->line_base = (int)(wt_cursor_integer(&header, 1) ^ 0x80) - 0x80;
    reader->line_range = wt_cursor_integer(&header, 1);
    reader->opcode_base = wt_cursor_integer(&header, 1);
    reader->argument_counts = wt_cursor_take(&header, (uint64_t)reader->opcode_base - 1);
    reader->directories.count = reader->files.count = 0;
    for (const char *name; *(name = take_text(&header));)
        if (!WT_PUSH(&reader->directories, name)) return wt_error_no_memory();
    for (const char *name; *(name = take_text(&header));) {
        struct wt_error *error = add_file(reader, name, &header);
        if (error) return error;
    }
    return header.failed ? cut_short() : NULL;
}

static void begin_sequence(struct reader *reader) {
    reader->machine = (struct machine){.file = 1, .line = 1};
    reader->visited.count = 0;
}

/* Of several rows at one address the last holds: the others are there to be named as callers. */
static bool end_span(struct reader *reader) {
    struct machine *machine = &reader->machine;
    const bool has_code = machine->open && machine->address > machine->span.start && machine->address <= UINT32_MAX;
    machine->open = false;
    machine->span.end = machine->address;
    return !has_code || WT_PUSH(&reader->lines->spans, machine->span);
}

static bool add_row(struct reader *reader) {
    struct machine *machine = &reader->machine;
    struct wt_lines *lines = reader->lines;
    if (!end_span(reader)) return false;
    struct visited caller = {0};
    if (machine->caller - 1 < reader->visited.count) caller = reader->visited.items[machine->caller - 1];
    if (caller.depth == MOST_INLINED) caller = (struct visited){0};
    /* Code of line 0 is the compiler's own, and belongs to the call if it was inlined. */
    struct visited row = caller;
    if (machine->file - 1 < reader->files.count && machine->line - 1 < UINT32_MAX) {
        if (!WT_PUSH(&lines->rows,
                     (struct wt_line){reader->files.items[machine->file - 1], machine->line, caller.number}))
            return false;
        row = (struct visited){lines->rows.count, caller.depth + 1};
    }
    machine->open = row.number && machine->section && machine->address <= UINT32_MAX;
    machine->span =
        (struct wt_line_span){.section = machine->section, .start = machine->address, .row = row.number - 1};
    return WT_PUSH(&reader->visited, row);
}

static void set_address(struct reader *reader, struct wt_cursor operand) {
    struct machine *machine = &reader->machine;
    const uint64_t index = wt_map_get(&reader->relocation_at, (uint64_t)(operand.at - reader->table.at));
    const uint64_t written = wt_cursor_integer(&operand, wt_min(operand.left, 8));
    /* A linker drops the relocation with the function. */
    const struct relocation relocation = index == WT_ABSENT ? (struct relocation){0} : reader->relocations.items[index];
    machine->open = machine->open && relocation.section == machine->section;
    machine->section = relocation.section;
    machine->address = relocation.value + (relocation.in_place ? written : 0);
}

/* These two are false when out of memory. */
static bool run_extended(struct reader *reader, struct wt_cursor *program) {
    struct wt_cursor operands = take_part(program, take_leb(program, false));
    const unsigned opcode = wt_cursor_integer(&operands, 1);
    if (opcode == SET_ADDRESS) set_address(reader, operands);
    if (opcode == NVIDIA_INLINED_CALL) reader->machine.caller = take_leb(&operands, false);
    if (opcode != END_SEQUENCE) return true;
    const bool ended = end_span(reader);
    begin_sequence(reader);
    return ended;
}

static bool run_next(struct reader *reader, struct wt_cursor *program) {
    struct machine *machine = &reader->machine;
    const unsigned opcode = wt_cursor_integer(program, 1);
    if (opcode >= reader->opcode_base) {
        const unsigned both = opcode - reader->opcode_base;
        machine->address += (uint64_t)(both / reader->line_range) * reader->step;
        machine->line += (uint64_t)(reader->line_base + (int)(both % reader->line_range));
        return add_row(reader);
    }
    switch (opcode) {
    case 0: return run_extended(reader, program);
    case COPY: return add_row(reader);
    case ADVANCE_PC: machine->address += take_leb(program, false) * reader->step; break;
    case ADVANCE_LINE: machine->line += take_leb(program, true); break;
    case SET_FILE: machine->file = take_leb(program, false); break;
    case CONST_ADD_PC:
        machine->address += (uint64_t)((UINT8_MAX - reader->opcode_base) / reader->line_range) * reader->step;
        break;
    case FIXED_ADVANCE_PC: machine->address += wt_cursor_integer(program, 2); break;
    default:
        for (unsigned i = 0; i < reader->argument_counts[opcode - 1]; i++) take_leb(program, false);
    }
    return true;
}

static struct wt_error *read_unit(struct reader *reader, struct wt_cursor *table) {
    const uint64_t length = wt_cursor_integer(table, 4);
    const bool wide = length == UINT32_MAX;
    struct wt_cursor unit = take_part(table, wide ? wt_cursor_integer(table, 8) : length);
    if (!length && !unit.failed) return NULL; /* padding */
    struct wt_error *error = read_header(reader, &unit, wide ? 8 : 4);
    if (error) return error;
    if (!reader->line_range) return wt_cubin_damaged("its line table has a header that makes no sense");
    begin_sequence(reader);
    while (unit.left && !unit.failed)
        if (!run_next(reader, &unit)) return wt_error_no_memory();
    return unit.failed ? cut_short() : NULL;
}

struct wt_error *wt_lines_run_programs(struct wt_lines *lines, const struct wt_cubin *cubin) {
    struct reader reader = {.lines = lines, .table = cubin->line_sections.table};
    struct wt_error *error = reader.table.failed ? cut_short() : read_relocations(&reader, cubin, false);
    if (!error) error = read_relocations(&reader, cubin, true);
    for (struct wt_cursor table = reader.table; !error && table.left >= 4;) error = read_unit(&reader, &table);
    free(reader.relocations.items);
    wt_map_deinit(&reader.relocation_at);
    wt_intern_deinit(&reader.paths);
    free(reader.directories.items);
    free(reader.files.items);
    free(reader.visited.items);
    return error;
}
