/* A cubin's line table. tests/unit/test_lines.c runs it too, with changes to the table alone, so it uses no harness. */
#include "binary/lines.h"
#include "targets.h"

static void check_chain(const struct wt_lines *lines, const struct wt_line *line, const bool *used) {
    for (const struct wt_line *caller; line; line = caller) {
        caller = wt_lines_caller(lines, line);
        if (!line->line || line->file >= lines->files.count || !used[line->file] || (caller && caller >= line)) abort();
    }
}

void fuzz_lines(struct wt_cursor input) {
    struct wt_lines lines = {0};
    struct wt_error *error = wt_lines_parse(&lines, input.at, input.left);
    if (error && (lines.spans.count || lines.files.count)) abort();
    bool *used = calloc(lines.files.count + 1, sizeof *used);
    for (size_t number = 1; used && number <= wt_intern_count(&lines.names); number++) {
        const char *function = wt_intern_get(&lines.names, number, NULL);
        wt_lines_mark_files(&lines, function, used);
        for (uint64_t offset = 0; offset < 1024; offset += 16)
            check_chain(&lines, wt_lines_find(&lines, function, offset), used);
    }
    free(used);
    wt_error_free(error);
    wt_lines_deinit(&lines);
}
