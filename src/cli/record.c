/* `warptape record`: sets the job's environment, runs it, and keeps a stream of its own about how that went. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/files.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/job.h"
#include "render/summary.h"
#include "sources/host/identity.h"
#include "tape/layout.h"
#include "tape/reader.h"
#include "writer/journal.h"
#include "writer/writer.h"

#define LIBRARY "libwarptape.so"
#define WRITER_PATIENCE_NS (5 * WT_SECOND)

static void print_help(void) {
    puts("Usage: warptape record [options] -- COMMAND...\n\n"
         "Runs COMMAND unchanged, records its GPU work, and ends with its exit status.\n");
    wt_flags_print_help(stdout);
    puts("\nEach option is also a variable (--max-size is WARPTAPE_MAX_SIZE) and a line of\n"
         "the --config file (max-size = 500M).\n\n"
         "Example:\n  warptape record -o run -- python train.py\n  warptape report run");
}

static struct wt_error *find_library(char library[PATH_MAX]) {
    static const char *const places[] = {".", "../" WT_INSTALL_LIBDIR};
    char directory[PATH_MAX], path[PATH_MAX];
    if (!realpath("/proc/self/exe", directory)) return wt_error_system("cannot find this program");
    wt_path_parent(directory);
    for (size_t i = 0; i < WT_COUNT(places); i++)
        if (wt_path(path, "%s/%s/" LIBRARY, directory, places[i]) && realpath(path, library)) return NULL;
    return wt_error_new(WT_ERROR_SYSTEM, LIBRARY " is missing from %s; build or install it beside warptape", directory);
}

static void tell_user(void *context WT_UNUSED, const char *message) { fprintf(stderr, "warptape: %s\n", message); }
static void add_label(void *journal, const char *key, const char *value) { wt_journal_label(journal, key, value); }

/* The library that some other tool has put in `variable`, or NULL. */
static const char *foreign_library(const char *variable) {
    const char *path = getenv(variable);
    return path && *path && strcmp(basename(path), LIBRARY) != 0 ? path : NULL;
}

/* Returns whether the job's CUDA processes will load us. */
static bool inject(const char *library, struct wt_journal *journal) {
    const char *cuda = foreign_library("CUDA_INJECTION64_PATH"), *nvtx = foreign_library("NVTX_INJECTION64_PATH");
    if (cuda) {
        wt_journal_note(journal, "other_profiler",
                        "nothing is being recorded: another profiler is set to attach "
                        "(CUDA_INJECTION64_PATH=%s); run one of them at a time",
                        cuda);
        return false;
    }
    setenv("CUDA_INJECTION64_PATH", library, 1);
    if (nvtx)
        wt_journal_note(journal, "other_profiler",
                        "NVTX ranges are not being recorded: another tool takes them "
                        "(NVTX_INJECTION64_PATH=%s); unset that to record them",
                        nvtx);
    else
        setenv("NVTX_INJECTION64_PATH", library, 1);
    return true;
}

static struct wt_error *prepare(const struct wt_options *options, uint32_t run, char library[PATH_MAX]) {
    struct wt_error *error = find_library(library);
    if (error) return error;
    /* A full disk is no reason to keep the job from running. A wrong directory is, while it can still be corrected. */
    if ((!wt_make_directories(options->output) || access(options->output, W_OK) != 0) && errno != ENOSPC &&
        errno != EDQUOT)
        return wt_error_new(WT_ERROR_USAGE, "cannot record into %s: %m", options->output);
    if (*options->ring_dir && !wt_make_directories(options->ring_dir))
        return wt_error_new(WT_ERROR_USAGE, "cannot use %s for rings: %m", options->ring_dir);
    char text[16];
    snprintf(text, sizeof text, WT_RUN_FORMAT, run);
    return setenv(WT_RUN_VARIABLE, text, 1) != 0 ? wt_error_no_memory() : wt_options_export(options);
}

/* A tape that cannot be read says nothing either way. */
static bool nothing_attached(const char *output, uint32_t run) {
    struct wt_tape *tape = NULL;
    wt_error_free(wt_tape_open_run(output, run, &tape));
    bool nothing = tape;
    for (size_t i = 0; nothing && i < wt_tape_stream_count(tape); i++)
        nothing = !wt_tape_label(tape, wt_tape_stream(tape, i), "driver");
    wt_tape_close(tape);
    return nothing;
}

static void note_nothing_attached(struct wt_journal *journal) {
    const bool has_driver = access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
    wt_journal_note(journal, "nothing_attached", "no GPU work was recorded, as nothing attached: %s",
                    has_driver ? "no process used CUDA, or it ran under another profiler, in a container, or with a "
                                 "cleared environment"
                               : "no process used CUDA, and this machine has no NVIDIA GPU or driver");
}

static void close_journal(struct wt_journal *journal, int status) {
    const struct wt_end end = {wt_wall_ns(), WT_ENDING_EXIT,
                               WIFEXITED(status) ? (uint64_t)WEXITSTATUS(status) : WT_ABSENT,
                               WIFSIGNALED(status) ? (uint64_t)WTERMSIG(status) : WT_ABSENT};
    wt_journal_add_fact(journal, WT_KIND_END, &end, &journal->fact_dictionary);
    wt_journal_commit(journal, true);
    wt_journal_deinit(journal);
}

/* The path as the user is likely to have typed it. */
static const char *shortened(const char *path) {
    char here[PATH_MAX];
    const size_t length = getcwd(here, sizeof here) ? strlen(here) : 0;
    return length && strncmp(path, here, length) == 0 && path[length] == '/' && path[length + 1] ? path + length + 1
                                                                                                 : path;
}

static int record(const struct wt_options *options, char *const *command) {
    /* Run 0 is for processes without a launcher. Our own few facts do not count against the disk's reserve. */
    struct wt_destination destination = {.run = (uint32_t)wt_random_id() | 1,
                                         .stream = wt_random_id(),
                                         .max_bytes = options->max_bytes,
                                         .max_age_ns = options->max_age_ns};
    memcpy(destination.output, options->output, sizeof destination.output);
    char library[PATH_MAX];
    struct wt_error *error = prepare(options, destination.run, library);
    if (error) return wt_command_fail(error);

    struct wt_journal journal;
    wt_journal_init(&journal, &destination, &(struct wt_stream_progress){0});
    journal.tell_user = tell_user;
    wt_identity_labels(options->job, command, add_label, &journal);
    const bool injected = inject(library, &journal);
    wt_journal_commit(&journal, false);

    int status;
    error = wt_job_run(command, &status);
    wt_writer_recover(&(struct wt_recovery){options->ring_dir, NULL, &destination.run, WRITER_PATIENCE_NS});
    if (error)
        wt_journal_note(&journal, "nothing_attached", "%s", error->message);
    else if (injected && nothing_attached(options->output, destination.run))
        note_nothing_attached(&journal);
    close_journal(&journal, status);
    if (!error && !options->quiet && (error = wt_render_summary(stderr, shortened(options->output), destination.run)))
        tell_user(NULL, error->message);
    wt_error_free(error);
    return wt_job_pass_on(status);
}

int wt_command_record(int argc WT_UNUSED, char **argv) {
    static struct wt_options options;
    struct wt_flags flags;
    struct wt_error *error = wt_flags_parse(argv, &options, &flags);
    if (error) return wt_command_fail(error);
    if (flags.help) {
        print_help();
        return 0;
    }
    if (!*flags.command)
        return wt_command_fail(
            wt_error_new(WT_ERROR_USAGE, "record needs a command, as in `warptape record -o run -- python train.py`"));
    return record(&options, flags.command);
}
