#include "binary/lines.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "binary/lines_program.h"

/* The compiler appends these to a kernel's section, and lets the last line before them run on. */
#define ADDED_ROUTINE "$__internal_"

static int by_start(const void *first, const void *second) {
    const struct wt_line_span *a = first, *b = second;
    if (a->section != b->section) return a->section < b->section ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

/* The number of spans that start at or before a place. */
static size_t spans_up_to(const struct wt_line_span *spans, size_t count, uint32_t section, uint32_t offset) {
    const struct wt_line_span place = {.section = section, .start = offset};
    size_t low = 0;
    for (size_t high = count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (by_start(&spans[middle], &place) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct wt_line_span *span_at(const struct wt_lines *lines, uint32_t section, uint64_t offset) {
    if (offset > UINT32_MAX) return NULL;
    const size_t count = spans_up_to(lines->spans.items, lines->spans.count, section, offset);
    struct wt_line_span *span = count ? &lines->spans.items[count - 1] : NULL;
    return span && span->section == section && offset < span->end ? span : NULL;
}

static bool add_functions(struct wt_lines *lines, const struct wt_cubin *cubin) {
    for (size_t i = 0; i < cubin->symbols.count; i++) {
        const struct wt_symbol *symbol = &cubin->symbols.items[i];
        if (ELF64_ST_TYPE(symbol->info) != STT_FUNC || !symbol->section || symbol->value > UINT32_MAX) continue;
        const uint32_t number = wt_intern_add(&lines->names, symbol->name, strlen(symbol->name));
        const struct wt_line_function function = {symbol->section_index, symbol->value};
        if (!number || (number > lines->functions.count && !WT_PUSH(&lines->functions, function))) return false;
        if (strncmp(symbol->name, ADDED_ROUTINE, strlen(ADDED_ROUTINE)) != 0) continue;
        struct wt_line_span *span = span_at(lines, function.section, function.start);
        if (span) span->end = function.start;
    }
    return true;
}

struct wt_error *wt_lines_parse(struct wt_lines *lines, const void *cubin, size_t size) {
    struct wt_cubin parsed = {0};
    struct wt_error *error = wt_cubin_parse(&parsed, cubin, size);
    if (!error) error = wt_lines_run_programs(lines, &parsed);
    if (!error && lines->spans.count) {
        qsort(lines->spans.items, lines->spans.count, sizeof *lines->spans.items, by_start);
        if (!add_functions(lines, &parsed)) error = wt_error_no_memory();
    }
    wt_cubin_deinit(&parsed);
    if (error) wt_lines_deinit(lines);
    return error;
}

void wt_lines_deinit(struct wt_lines *lines) {
    free(lines->files.items);
    free(lines->spans.items);
    free(lines->rows.items);
    free(lines->functions.items);
    wt_intern_deinit(&lines->names);
    wt_copies_deinit(&lines->copies);
    *lines = (struct wt_lines){0};
}

static const struct wt_line_function *function_named(const struct wt_lines *lines, const char *name) {
    const uint32_t number = wt_intern_find(&lines->names, name, strlen(name));
    return number ? &lines->functions.items[number - 1] : NULL;
}

const struct wt_line *wt_lines_find(const struct wt_lines *lines, const char *function, uint64_t offset) {
    const struct wt_line_function *code = offset <= UINT32_MAX ? function_named(lines, function) : NULL;
    const struct wt_line_span *span = code ? span_at(lines, code->section, code->start + offset) : NULL;
    return span ? &lines->rows.items[span->row] : NULL;
}

void wt_lines_mark_files(const struct wt_lines *lines, const char *function, bool *used) {
    const struct wt_line_function *code = function_named(lines, function);
    for (size_t i = code ? spans_up_to(lines->spans.items, lines->spans.count, code->section, UINT32_MAX) : 0;
         i && lines->spans.items[i - 1].section == code->section; i--)
        for (const struct wt_line *line = &lines->rows.items[lines->spans.items[i - 1].row]; line;
             line = wt_lines_caller(lines, line))
            used[line->file] = true;
}
