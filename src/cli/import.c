/* `warptape import`: makes a lasting tape of other tools' traces. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/terminal.h"

struct options {
    const char *output;
    bool help;
};

static const struct wt_argument flags[] = {
    {"-o", "DIR", &wt_value_text, offsetof(struct options, output), "the folder for the tape; what it holds stays"},
    {"--output", "DIR", &wt_value_text, offsetof(struct options, output), "the same"},
    {"--help", "", NULL, offsetof(struct options, help), "this text"},
};

static void print_help(void) {
    puts("Usage: warptape import TRACE... -o DIR\n\n"
         "Turns PyTorch's traces or gpufl's logs into a tape, which is smaller and quicker\n"
         "to read. TRACE is a file, gzipped or not, or a folder of ranks or logs. Other\n"
         "commands also read a TRACE as it is.\n");
    wt_arguments_help(stdout, flags, WT_COUNT(flags));
    puts("\nExamples:\n"
         "  warptape import trace.json.gz -o run\n"
         "  warptape import logs/rank-*.json -o run && warptape report run");
}

static void summarize(const struct wt_tape *tape, const char *folder) {
    const size_t count = wt_tape_stream_count(tape);
    uint64_t kernels = 0, bytes = 0;
    for (size_t i = 0; i < count; i++) {
        kernels += wt_tape_stream(tape, i)->tallies[WT_KIND_KERNEL].rows;
        bytes += wt_tape_stream(tape, i)->bytes;
    }
    char message[PATH_MAX + 128];
    snprintf(message, sizeof message, "imported %zu process%s with %s kernel%s into %s (%s)", count,
             count == 1 ? "" : "es", wt_format_count(kernels).text, kernels == 1 ? "" : "s", folder,
             wt_format_bytes(bytes).text);
    wt_error_free(wt_terminal_warn(message));
}

static struct wt_error *import(const char *const *paths, size_t count, const char *folder) {
    const bool existed = access(folder, F_OK) == 0;
    if (!wt_make_directories(folder)) return wt_error_system("cannot create %s", folder);
    struct wt_input input = {.made_folder = existed ? NULL : folder};
    wt_input_guard(&input);
    struct wt_error *error = wt_import_prepare(paths, count, folder, &input.imported);
    if (!error) error = wt_tape_open(input.imported.tape, &input.tape);
    if (!error) {
        /* From here on, finishing is quicker than undoing. */
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        error = wt_import_keep(&input.imported, folder);
    }
    if (!error) error = wt_input_warn(&input);
    if (!error) summarize(input.tape, folder);
    wt_input_close(&input);
    return error;
}

int wt_command_import(int argc, char **argv) {
    struct options options = {0};
    const char **paths = calloc((size_t)argc + 1, sizeof *paths);
    if (!paths) return wt_command_fail(wt_error_no_memory());
    struct wt_error *error =
        wt_arguments_parse_several(argc, argv, flags, WT_COUNT(flags), &options, paths, (size_t)argc);
    size_t count = 0;
    while (paths[count]) count++;
    if (!error && options.help)
        print_help();
    else if (!error && (!count || !options.output || !*options.output))
        error = wt_error_new(WT_ERROR_USAGE, "import needs a trace and a folder: warptape import TRACE... -o DIR");
    else if (!error)
        error = import(paths, count, options.output);
    free(paths);
    return error ? wt_terminal_fail(error) : 0;
}
