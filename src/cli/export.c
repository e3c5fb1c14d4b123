/* `warptape export`: writes a recording in another tool's format. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/filter_flags.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/terminal.h"
#include "export/export.h"

struct options {
    struct wt_export_options request;
    struct wt_filter filter;
    bool force, help;
};

#define FIELD(member) offsetof(struct options, member)

static const struct wt_argument flags[] = {
    {"-o", "FILE", &wt_value_text, FIELD(request.output), "a file, a DIRECTORY/, or - for standard output"},
    {"--output", "FILE", &wt_value_text, FIELD(request.output), "the same"},
    {"--format", "F", &wt_value_text, FIELD(request.format), "by default, the one that FILE ends like"},
    {"--table", "NAME", &wt_value_text, FIELD(request.table), "for csv: kernel (the default), copy, call, range..."},
    {"--force", "", NULL, FIELD(force), "replace FILE if it exists"},
    WT_FILTER_ARGUMENTS(FIELD(filter)),
    {"--help", "", NULL, FIELD(help), "this text"},
};

static void print_help(FILE *out) {
    fputs("Usage: warptape export [options] [RECORDING] -o FILE\n\n"
          "Writes a recording, by default warptape-out, in another tool's format.\n"
          "A further ending .gz compresses it.\n\n",
          out);
    wt_export_help(out);
    fputc('\n', out);
    wt_arguments_help(out, flags, WT_COUNT(flags));
    fputs("\nWhat starts from --from and before --to is written whole, as in `report`. Timelines\n"
          "also have the ranges that were already open, and cut ranges at both edges.\n\n"
          "Examples:\n"
          "  warptape export run -o run.pftrace --from 30s --to 32s\n"
          "  warptape export run --format chrome -o ranks/\n"
          "  warptape export run --table copy -o copies.csv.gz\n"
          "  warptape export run --format folded -o - | flamegraph.pl > gpu.svg\n",
          out);
}

static volatile sig_atomic_t caught;

static void note_signal(int number) { caught = number; }

static bool is_signalled(void *context WT_UNUSED) { return caught; }

/* The export then ends by itself, and removes what it has written. A second signal is not caught. */
static void catch_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < WT_COUNT(numbers); i++) {
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESETHAND}, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static struct wt_error *print_warnings(char *lines) {
    struct wt_error *error = NULL;
    for (const char *line; !error && (line = strsep(&lines, "\n")) && *line;) error = wt_terminal_warn(line);
    return error;
}

static struct wt_error *export_from(const char *path, struct options *options) {
    options->request.flags = options->force ? WT_EXPORT_REPLACE : 0;
    struct wt_input input = {0};
    char *warnings = NULL;
    struct wt_error *error = wt_filter_check_flags(&options->filter);
    if (!error) error = wt_export_check(&options->request, path);
    if (!error) error = wt_input_open_quietly(&input, path);
    if (!error) {
        catch_signals();
        error = wt_export(input.tape, &options->filter, &options->request, &warnings);
    }
    wt_input_close(&input);
    if (error && caught) raise(caught);
    if (!error) error = print_warnings(warnings);
    free(warnings);
    return error;
}

int wt_command_export(int argc, char **argv) {
    struct options options = {.request.stops = is_signalled, .filter = WT_NO_FILTER};
    const char *path;
    struct wt_error *error = wt_arguments_parse(argc, argv, flags, WT_COUNT(flags), &options, &path);
    if (!error && options.help)
        print_help(stdout);
    else if (!error)
        error = export_from(path, &options);
    return error ? wt_terminal_fail(error) : 0;
}
