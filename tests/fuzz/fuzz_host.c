/* What is read of a process: its files in /proc, its modules' symbols, and its memory. */
#include <inttypes.h>
#include <unistd.h>

#include "cli/processes.h"
#include "sources/host/identity.h"
#include "sources/host/python.h"
#include "sources/host/symbols.h"
#include "sources/host/unwind.h"
#include "sources/host/usage.h"
#include "sources/nvidia/doctor/examine.h"
#include "standins.h"
#include "targets.h"

enum { MEMORY_BYTES = 4 * WT_PEEK_PAGE_BYTES, CODE_BYTES = 2 * WT_PEEK_PAGE_BYTES, MAX_DEPTH = 16 };

static struct wt_images images;

static void read_images(void) {
    images.count = 0;
    wt_peek_forget(&images.peek);
    wt_images_read(&images);
}

static void take_label(void *context WT_UNUSED, const char *key, const char *value) {
    fprintf(fuzz_out(), "%s=%s", key, value);
}

/* The input stands for every file there. '|' is a NUL. */
void fuzz_proc(struct wt_cursor input) {
    static struct wt_checkup checkup;
    char value[PATH_MAX];
    fuzz_write_part(standins.proc = "proc", fuzz_with_nuls(input));
    wt_host_usage(1);
    wt_identity_labels("", NULL, take_label, NULL);
    wt_process_owner(1);
    wt_process_variable(1, "WARPTAPE_OUTPUT", value);
    checkup = (struct wt_checkup){0};
    wt_examine_permissions(&checkup, "");
    read_images();
    /* Nothing is mapped at the last address, so no module is opened. */
    struct wt_symbols symbols = {.pid = 1};
    wt_symbols_locate(&symbols, UINT64_MAX);
    wt_symbols_deinit(&symbols);
}

/* The input is a module. */
void fuzz_symbols(struct wt_cursor input) {
    char path[PATH_MAX];
    struct wt_symbols symbols = {0};
    fuzz_write_part("module", input);
    FUZZ_CHECK(wt_path_absolute("module", path) &&
               WT_PUSH(&symbols.mappings, (struct wt_code_mapping){0, UINT64_MAX, 0, strdup(path)}));
    for (uint64_t address = 1; address < input.left; address += input.left / 16 + 1)
        FUZZ_CHECK(strlen(wt_symbols_locate(&symbols, address).symbol) <= input.left);
    wt_symbols_deinit(&symbols);
}

static void unwind(char *line, uint64_t base) {
    uint64_t addresses[MAX_DEPTH];
    struct wt_registers registers = {.pc = base + fuzz_number(&line)};
    wt_registers_set(&registers, WT_REGISTER_STACK, base + fuzz_number(&line));
    if (*line) wt_registers_set(&registers, WT_REGISTER_FRAME, base + fuzz_number(&line));
    FUZZ_CHECK(wt_unwind(&images, &images.peek, registers, addresses, MAX_DEPTH) <= MAX_DEPTH);
}

static void read_python(char *line, uint64_t base) {
    static struct wt_python python;
    const uint64_t minor = fuzz_number(&line), state = base + fuzz_number(&line);
    python.thread_count = 0;
    wt_python_init(&python, &images, &images.peek);
    if (!wt_python_layout_of(minor, base + fuzz_number(&line), &images.peek, &python.layout)) return;
    python.thread_count = python.threads[0].thread = 1;
    python.threads[0].state = state;
    python.threads[0].pthread = 0;
    for (size_t i = wt_python_read(&python, 1); i--;)
        FUZZ_CHECK(strlen(python.frames[i].file) < sizeof python.names->file);
}

/* The first part fills memory, with lines of "OFFSET FIELD...". Its first half is a module's code. The second part has
 * lines of "unwind PC STACK [FRAME]" and "python MINOR THREAD RUNTIME". */
void fuzz_memory(struct wt_cursor input) {
    static _Alignas(WT_PEEK_PAGE_BYTES) uint8_t pages[MEMORY_BYTES];
    const uint64_t base = (uint64_t)pages;
    struct wt_cursor contents = fuzz_part(&input);
    memset(pages, 0, sizeof pages);
    for (char *line; (line = fuzz_line(&contents));) fuzz_poke(pages, sizeof pages, line);
    const char *map = fuzz_format("%" PRIx64 "-%" PRIx64 " r-xp 0 00:00 1 module\n", base, base + CODE_BYTES);
    fuzz_write(standins.proc = "maps", map, strlen(map));
    read_images();
    for (char *line; (line = fuzz_line(&input));) {
        const char *word = fuzz_word(&line);
        if (strcmp(word, "unwind") == 0) unwind(line, base);
        if (strcmp(word, "python") == 0) read_python(line, base);
    }
}
