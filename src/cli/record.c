/* `warptape record`, `watch` and `profile`: each sets the job's environment, runs it, and keeps a stream of its own
 * about how that went. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/files.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/injection.h"
#include "cli/job.h"
#include "cli/passes.h"
#include "cli/remote.h"
#include "cli/sources.h"
#include "cli/terminal.h"
#include "config/engines.h"
#include "fleet/push.h"
#include "fleet/pusher.h"
#include "render/page.h"
#include "render/postmortem.h"
#include "render/summary.h"
#include "sources/host/identity.h"
#include "tape/layout.h"
#include "writer/journal.h"
#include "writer/writer.h"

#define WRITER_PATIENCE_NS (5 * WT_SECOND)

static const struct command {
    const char *name;
    enum wt_mode mode;
    const char *purpose, *next_steps;
} recording = {"record", WT_MODE_RECORD, "records its GPU work", "  warptape report run"},
  watching = {"watch", WT_MODE_WATCH, "logs its calls to the GPU cheaply enough to leave on",
              "  warptape last run\n  warptape ctl run trace --for 2s"},
  profiling = {"profile", WT_MODE_RECORD | WT_MODE_PROFILE,
               "measures the kernels that matter\nwith the engines " WT_DEFAULT_ENGINES ", says what to change",
               "  warptape report run\n  warptape view run"};

static void print_help(const struct command *command) {
    printf(
        "Usage: warptape %s [options] -- COMMAND...\n\nRuns COMMAND unchanged, %s,\nand ends with its exit status.\n\n",
        command->name, command->purpose);
    wt_flags_print_help(stdout, command->mode);
    printf("\nEach option is also a variable (--max-size is WARPTAPE_MAX_SIZE) and a line of\n"
           "the --config file (max-size = 500M).\n\nExample:\n  warptape %s -o run -- python train.py\n%s\n",
           command->name, command->next_steps);
}

static void tell_user(void *context WT_UNUSED, const char *message) { fprintf(stderr, "warptape: %s\n", message); }

static struct wt_error *prepare(const struct wt_options *options, uint32_t run, char library[PATH_MAX]) {
    struct wt_error *error = wt_injection_find_library(library);
    if (error || (options->watching && (error = wt_injection_preload(library)))) return error;
    if ((options->torch || options->python) && (error = wt_injection_python(library))) return error;
    if ((error = wt_options_make_directories(options))) return error;
    char text[16];
    snprintf(text, sizeof text, WT_RUN_FORMAT, run);
    return setenv(WT_RUN_VARIABLE, text, 1) != 0 ? wt_error_no_memory() : wt_options_export(options);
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

/* Each writer has a sender of its own. This one is for the launcher's stream, and for those that it has recovered. */
static void push_the_rest(const struct wt_options *options, const struct wt_destination *destination) {
    char problem[WT_MESSAGE_BYTES];
    if (options->push_wait_ns) {
        struct wt_pushed pushed = {0};
        struct wt_error *error = wt_push(&(struct wt_push){.path = options->output,
                                                           .url = options->push,
                                                           .key_file = options->api_key_file,
                                                           .run = destination->run,
                                                           .resume = true,
                                                           .owner_fd = -1,
                                                           .patience_ns = WT_ABSENT,
                                                           .deadline_ns = wt_monotonic_ns() + options->push_wait_ns,
                                                           .warn = tell_user},
                                         &pushed);
        wt_intern_deinit(&pushed.runs);
        if (!error) return;
        snprintf(problem, sizeof problem, "%s", error->message);
        wt_error_free(error);
    } else {
        wt_pusher_find_problem(destination, problem);
    }
    wt_pusher_send_once(destination, true, options->push, options->api_key_file);
    if (*problem)
        fprintf(stderr, "warptape: not all was pushed yet: %s\nwarptape: `warptape push %s %s` sends what is left\n",
                problem, shortened(options->output), options->push);
}

static struct wt_error *explain(const char *path, uint32_t run) {
    enum { TOP = 8 };
    const struct wt_page_options page = {wt_terminal_width(), TOP,
                                         isatty(STDERR_FILENO) && wt_terminal_color(WT_COLOR_AUTO)};
    return wt_render_profile_summary(stderr, path, run, &page);
}

static int record(const struct wt_options *options, const struct wt_remote_outcome *remote, char *const *command) {
    wt_job_prepare();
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
    wt_identity_labels(options->job, command, wt_journal_take_label, &journal);
    if (options->watching) wt_journal_label(&journal, "mode", "watch");
    if (remote->applied) wt_journal_label(&journal, "config_name", options->config_name);
    if (*remote->warning) wt_journal_note(&journal, "config", "%s", remote->warning);
    const bool injected = wt_injection_arrange(library, command[0], options->watching, &journal);
    wt_journal_commit(&journal, false);
    wt_pusher_send_once(&destination, false, options->push, options->api_key_file);

    int status;
    error = wt_passes_run(options, command, &journal, &status);
    wt_writer_recover(&(struct wt_recovery){options->ring_dir, NULL, &destination.run, WRITER_PATIENCE_NS});
    if (error)
        wt_journal_note(&journal, "nothing_attached", "%s", error->message);
    else if (injected)
        wt_injection_verify(&journal, options->watching);
    if (options->source && !error) wt_sources_store_for_run(&journal);
    close_journal(&journal, status);
    if (!error && !options->quiet) {
        const char *path = shortened(options->output);
        error = wt_render_summary(stderr, path, destination.run);
        if (!error && options->watching) error = wt_render_verdict(stderr, path, destination.run);
        if (!error && !options->watching && *options->engines) error = explain(path, destination.run);
        if (error) tell_user(NULL, error->message);
    }
    wt_error_free(error);
    if (*options->push) push_the_rest(options, &destination);
    return wt_job_pass_on(status);
}

static int run(const struct command *command, char **argv) {
    static struct wt_options options;
    struct wt_flags flags;
    struct wt_error *error = wt_flags_parse(argv, command->mode, NULL, &options, &flags);
    if (error) return wt_command_fail(error);
    if (flags.help) {
        print_help(command);
        return 0;
    }
    if ((command->mode & WT_MODE_PROFILE) && !*options.engines) strcpy(options.engines, WT_DEFAULT_ENGINES);
    if (!*flags.command)
        return wt_command_fail(wt_error_new(WT_ERROR_USAGE,
                                            "%s needs a command, as in `warptape %s -o run -- python train.py`",
                                            command->name, command->name));
    struct wt_remote_outcome remote;
    if ((error = wt_remote_configure(argv, command->mode, &options, &remote))) return wt_command_fail(error);
    return record(&options, &remote, flags.command);
}

int wt_command_record(int argc WT_UNUSED, char **argv) { return run(&recording, argv); }
int wt_command_watch(int argc WT_UNUSED, char **argv) { return run(&watching, argv); }
int wt_command_profile(int argc WT_UNUSED, char **argv) { return run(&profiling, argv); }
