/* Other tools' files, through to a report. */
#include <unistd.h>
#include <warptape/gpufl.h>
#include <zlib.h>

#include "formats/import.h"
#include "rows.h"
#include "targets.h"
#include "json/tokens.h"
#include "json/tree.h"

enum { MAX_FILES = 4 };

/* A first line "gz" has the rest gzipped, and "gz N" then cuts that many bytes off. */
static void write_file(const char *path, struct wt_cursor part) {
    struct wt_cursor rest = part;
    char *line = fuzz_line(&rest);
    fuzz_write_part(path, part);
    if (!line || strcmp(fuzz_word(&line), "gz") != 0) return;
    gzFile out = gzopen(path, "wb1");
    FUZZ_CHECK(out && gzwrite(out, rest.at, (unsigned)rest.left) == (int)rest.left && gzflush(out, Z_FINISH) == Z_OK);
    const uint64_t size = (uint64_t)gzoffset(out);
    FUZZ_CHECK(gzclose(out) == Z_OK && truncate(path, (off_t)(size - wt_min(size, fuzz_number(&line)))) == 0);
}

static void import(const char *path, enum wt_import_rigor rigor) {
    struct wt_import_result result;
    if (!fuzz_ok(wt_import_trace(path, rigor, &result))) return;
    struct wt_tape *tape = NULL;
    /* What an importer writes can be read. */
    if (result.temporary && fuzz_ok(wt_tape_open(result.tape, &tape))) {
        fuzz_must(wt_tape_verify(tape, &(struct wt_scan){.kinds = UINT64_MAX}));
        fuzz_must(wt_tape_problem_count(tape) ? wt_error_new(WT_ERROR_FORMAT, "%s", wt_tape_problem(tape, 0)) : NULL);
        wt_import_warning(tape, 1);
    }
    wt_tape_close(tape);
    fuzz_analyse(result.tape, (struct wt_cursor){0});
    wt_import_remove(&result);
}

/* Each part is a rank's trace. */
void fuzz_kineto(struct wt_cursor input) {
    unsigned count = 0;
    do write_file(fuzz_format("traces/%u.json", count), fuzz_part(&input));
    while (++count < MAX_FILES && input.left);
    import(count == 1 ? "traces/0.json" : "traces", WT_IMPORT_STRICT);
}

/* Each part is a file of the logs. */
void fuzz_gpufl(struct wt_cursor input) {
    static const char *const names[MAX_FILES] = {"app.device.log", "app.scope.log", "app.system.log",
                                                 "app.device.1.log"};
    for (size_t i = 0; i < MAX_FILES && input.left; i++)
        write_file(fuzz_format("logs/%s", names[i]), fuzz_part(&input));
    import("logs", WT_IMPORT_SKIP_BAD_LINES);
    char *text;
    if (!fuzz_ok(wt_gpufl_sessions("logs", &text))) return;
    fputs(fuzz_keep(text), fuzz_out());
    fuzz_expect_json();
}

/* A file is read through a buffer, and memory in place. Both must give the same tokens. */
static void compare_tokenizers(struct wt_cursor input) {
    struct wt_json_tokens file, memory;
    char *copy = fuzz_keep(malloc(input.left + 1));
    fuzz_write_part("input", input);
    FUZZ_CHECK(wt_json_tokens_open(&file, "input"));
    wt_json_tokens_over(&memory, memcpy(copy, input.at, input.left), input.left);
    for (enum wt_token token = WT_TOKEN_CLOSE; token != WT_TOKEN_STOP;) {
        token = wt_json_tokens_next(&file);
        FUZZ_CHECK(wt_json_tokens_next(&memory) == token);
        if (token < WT_TOKEN_KEY) continue;
        FUZZ_CHECK(file.length == memory.length && memcmp(file.text, memory.text, file.length) == 0);
        FUZZ_CHECK(token > WT_TOKEN_TEXT || strlen(file.text) == file.length);
        FUZZ_CHECK(wt_json_decimal(file.text, file.length, 3) + 1 <= (uint64_t)INT64_MAX + 1);
    }
    FUZZ_CHECK(file.outcome == memory.outcome);
    wt_json_tokens_close(&file);
}

static void walk_tree(const struct wt_json_tree *tree, const struct wt_node *root) {
    FUZZ_CHECK(root ? root->span == tree->nodes.count : *tree->problem != '\0');
    for (const struct wt_node *node = root; root && node < root + root->span; node++) {
        FUZZ_CHECK(node->span && node + node->span <= root + root->span);
        wt_node_integer(node);
        wt_node_text(node, node->key);
    }
}

void fuzz_json(struct wt_cursor input) {
    struct wt_json_tree tree = {0};
    /* Only a file is unpacked. */
    if (input.left && *input.at != 0x1f) compare_tokenizers(input);
    walk_tree(&tree, wt_json_tree_parse(&tree, (const char *)input.at, input.left));
    walk_tree(&tree, wt_json_tree_parse_line(&tree, (const char *)input.at, input.left));
    wt_json_tree_deinit(&tree);
}
