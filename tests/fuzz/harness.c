#include "harness.h"

#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

#include "binary/source_text.h"
#include "render/text.h"
#include "standins.h"
#include "json/tree.h"

enum { WATCHED_DESCRIPTORS = 32 };

static char home[PATH_MAX], scratch[PATH_MAX];
static WT_ARRAY(void *) kept;
static struct {
    FILE *stream;
    char *text;
    size_t size;
} output;

void fuzz_fail(const char *file, int line, const char *what) {
    fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, what);
    abort();
}

static void remove_home(void) { wt_remove_folder(AT_FDCWD, home); }

void fuzz_begin(void) {
    const char *parent = getenv("TMPDIR");
    FUZZ_CHECK(wt_path(home, "%s/warptape-fuzz-XXXXXX", parent && *parent == '/' ? parent : "/tmp") && mkdtemp(home));
    FUZZ_CHECK(wt_path(scratch, "%s/run", home) && atexit(remove_home) == 0);
    /* An input must mean the same on any machine, and start no program. */
    FUZZ_CHECK(clearenv() == 0 && setenv("TMPDIR", scratch, 1) == 0 && setenv("NVDISASM", scratch, 1) == 0);
    wt_source_forbid_local();
}

static unsigned count_descriptors(void) {
    unsigned count = 0;
    for (int fd = 0; fd < WATCHED_DESCRIPTORS; fd++) count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

void fuzz_run(fuzz_target *target, const uint8_t *data, size_t size) {
    const int before = open(".", O_PATH | O_CLOEXEC);
    FUZZ_CHECK(before >= 0 && wt_make_directories(scratch) && chdir(scratch) == 0);
    const unsigned descriptors = count_descriptors();
    target(wt_cursor_over(data, size));
    standins = (struct standins){0};
    fuzz_expect_anything();
    FUZZ_CHECK(count_descriptors() == descriptors);
    while (kept.count) free(kept.items[--kept.count]);
    FUZZ_CHECK(fchdir(before) == 0);
    close(before);
    wt_remove_folder(AT_FDCWD, scratch);
}

/* ---- Input ---- */

void *fuzz_keep(void *allocated) {
    FUZZ_CHECK(allocated && WT_PUSH(&kept, allocated));
    return allocated;
}

char *fuzz_string(struct wt_cursor bytes) {
    return fuzz_keep(strndup(bytes.left ? (const char *)bytes.at : "", bytes.left));
}

char *fuzz_format(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    FUZZ_CHECK(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    return fuzz_keep(text);
}

struct wt_cursor fuzz_with_nuls(struct wt_cursor bytes) {
    uint8_t *copy = fuzz_keep(calloc(bytes.left + 1, 1));
    for (size_t i = 0; i < bytes.left; i++) copy[i] = bytes.at[i] == '|' ? 0 : bytes.at[i];
    return wt_cursor_over(copy, bytes.left);
}

static struct wt_cursor take_until(struct wt_cursor *input, const char *separator) {
    const uint8_t *end = input->left ? memmem(input->at, input->left, separator, strlen(separator)) : NULL;
    const struct wt_cursor taken = wt_cursor_over(input->at, end ? (size_t)(end - input->at) : input->left);
    if (input->left) wt_cursor_take(input, taken.left + (end ? strlen(separator) : 0));
    return taken;
}

struct wt_cursor fuzz_part(struct wt_cursor *input) {
    return take_until(input, "\n%%\n");
}

char *fuzz_line(struct wt_cursor *input) { return input->left ? fuzz_string(take_until(input, "\n")) : NULL; }

char *fuzz_word(char **line) {
    char *word = *line, *end = strchrnul(word, ' ');
    *line = end + (*end != '\0');
    *end = '\0';
    return word;
}

uint64_t fuzz_number(char **line) { return strtoull(fuzz_word(line), NULL, 0); }

void fuzz_assemble(char *line, uint64_t base, struct wt_bytes *out) {
    while (*line) {
        char *word = fuzz_word(&line), *end;
        const uint64_t value = strtoull(word + (*word == '@'), &end, 0) + (*word == '@' ? base : 0);
        if (*word == '\'')
            wt_bytes_append(out, word + 1, strlen(word));
        else
            wt_bytes_integer(out, value, *end == '/' && end[1] > '0' && end[1] < '8' ? (unsigned)(end[1] - '0') : 8);
    }
}

void fuzz_poke(void *into, size_t size, char *line) {
    struct wt_bytes bytes = {0};
    const uint64_t at = fuzz_number(&line) % size;
    fuzz_assemble(line, (uint64_t)into, &bytes);
    if (bytes.count) memcpy((uint8_t *)into + at, bytes.items, wt_min(bytes.count, size - at));
    free(bytes.items);
}

void fuzz_write(const char *path, const void *data, size_t size) {
    char *folder = fuzz_format("%s", path);
    wt_path_parent(folder);
    FUZZ_CHECK(wt_make_directories(folder));
    const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    FUZZ_CHECK(fd >= 0 && wt_write_at(fd, data, size, 0) && close(fd) == 0);
}

/* ---- Promises ---- */

void fuzz_must(struct wt_error *error) {
    if (error) fuzz_fail(__FILE__, __LINE__, error->message);
}

bool fuzz_ok(struct wt_error *error) {
    if (!error) return true;
    FUZZ_CHECK(error->code != WT_ERROR_NO_MEMORY && *error->message);
    wt_error_free(error);
    return false;
}

FILE *fuzz_out(void) {
    fuzz_expect_anything();
    FUZZ_CHECK((output.stream = open_memstream(&output.text, &output.size)));
    return output.stream;
}

void fuzz_expect_anything(void) {
    if (!output.stream) return;
    FUZZ_CHECK(fclose(output.stream) == 0);
    output.stream = NULL;
    fuzz_keep(output.text);
}

static void refuse_output(const char *problem) {
    fwrite(output.text, 1, output.size, stderr);
    fuzz_fail(__FILE__, __LINE__, problem);
}

void fuzz_expect_json(void) {
    fuzz_expect_anything();
    struct wt_json_tree tree = {0};
    if (!wt_json_tree_parse(&tree, output.text, output.size)) refuse_output(tree.problem);
    wt_json_tree_deinit(&tree);
}

void fuzz_expect_page(void) {
    fuzz_expect_anything();
    for (const char *at = output.text; at < output.text + output.size;) {
        const bool plain = *at == '\n' || (*at >= ' ' && *at <= '~');
        if (plain)
            at++;
        else if (!*at || wt_text_is_harmful(wt_text_next(&at)))
            refuse_output("a page holds a control character");
    }
}
