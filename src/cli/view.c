/* `warptape view`: serves the page until it is interrupted. Also `report --html`, which writes it. */
#include "cli/view.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "analysis/filter_flags.h"
#include "base/environment.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/terminal.h"
#include "view/server.h"

/* Reading ahead gives way to the picture that someone is waiting for. */
enum { BACKGROUND_NICENESS = 5 };

struct options {
    const char *path;
    struct wt_filter filter;
    uint64_t port;
    bool no_browser, help;
};

#define FIELD(member) offsetof(struct options, member)

static const struct wt_argument flags[] = {
    {"--port", "N", &wt_value_number, FIELD(port), "of 127.0.0.1 (a free one)"},
    {"--no-browser", "", NULL, FIELD(no_browser), "only print the link"},
    WT_FILTER_ARGUMENTS(FIELD(filter)),
    {"--help", "", NULL, FIELD(help), "this text"},
};

static void print_help(void) {
    puts("Usage: warptape view [options] [RECORDING]\n\n"
         "Shows a recording or a trace in the browser: findings, timeline, kernels, flame\n"
         "graph, memory, ranks and post-mortem. It serves this machine alone, until Ctrl-C.\n"
         "RECORDING is by default warptape-out.\n");
    wt_arguments_help(stdout, flags, WT_COUNT(flags));
    puts("\nExamples:\n"
         "  warptape view run\n"
         "  warptape view trace.json.gz --port 8400 --no-browser\n"
         "  warptape report run --html -o run.html    # the same page as one file");
}

/* ---- Reading in the background ---- */

struct worker {
    struct wt_error *(*build)(struct wt_view *view);
    struct wt_view *view;
    pthread_t thread;
    bool started;
    atomic_bool done;
};

static void *work(void *argument) {
    struct worker *worker = argument;
    const id_t thread = (id_t)syscall(SYS_gettid);
    setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + BACKGROUND_NICENESS);
    struct wt_error *error = worker->build(worker->view);
    if (error) wt_terminal_fail(error);
    worker->done = true;
    return NULL;
}

static struct wt_error *start_worker(struct worker *worker) {
    errno = pthread_create(&worker->thread, NULL, work, worker);
    worker->started = !errno;
    return worker->started ? NULL : wt_error_system("a thread to read the recording cannot start");
}

/* ---- Telling the user ---- */

/* Over SSH a display is forwarded or someone else's, and without one xdg-open would take the terminal for Lynx. */
static bool open_browser(const struct wt_server *server) {
    const bool desktop =
        (wt_variable("DISPLAY", NULL) || wt_variable("WAYLAND_DISPLAY", NULL)) && !wt_variable("SSH_CONNECTION", NULL);
    const char *program = wt_variable("BROWSER", desktop ? "xdg-open" : NULL);
    if (!program) return false;
    char link[sizeof "http://127.0.0.1:65535/" + WT_TOKEN_DIGITS];
    snprintf(link, sizeof link, "http://127.0.0.1:%u/%s", server->port, server->ticket);
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, ignored;
    sigemptyset(&none);
    sigemptyset(&ignored);
    sigaddset(&ignored, SIGPIPE);
    sigaddset(&ignored, SIGCHLD);
    posix_spawn_file_actions_init(&files);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &ignored);
    /* In its own session, so that Ctrl-C leaves it open. */
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
    signal(SIGCHLD, SIG_IGN);
    pid_t pid;
    const bool started =
        posix_spawnp(&pid, program, &files, &attributes, (char *[]){(char *)program, link, NULL}, environ) == 0;
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return started;
}

static void announce(const struct wt_server *server, const struct options *options) {
    if (options->no_browser || !open_browser(server)) {
        char host[HOST_NAME_MAX + 1] = "HOST";
        gethostname(host, sizeof host - 1);
        fprintf(stderr, "warptape: from another machine, first run: ssh -N -L %u:127.0.0.1:%u %s\n", server->port,
                server->port, host);
    }
    fputs("warptape: serving until Ctrl-C, at\n", stderr);
    printf("http://127.0.0.1:%u/%s/\n", server->port, server->token);
    fflush(stdout);
}

/* ---- The command ---- */

/* False if a worker is still reading, and the view must therefore stay. */
static bool serve(struct wt_view *view, const struct options *options, struct wt_error **error) {
    static struct worker workers[] = {{.build = wt_view_build_index}, {.build = wt_view_build_report}};
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) sigaddset(&endings, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    struct wt_server server;
    *error = wt_server_start(&server, view, (uint16_t)options->port);
    for (size_t i = 0; !*error && i < WT_COUNT(workers); i++) {
        workers[i].view = view;
        *error = start_worker(&workers[i]);
    }
    if (!*error) {
        announce(&server, options);
        sigwait(&endings, &(int){0});
    }
    wt_server_stop(&server);
    bool idle = true;
    for (size_t i = 0; i < WT_COUNT(workers); i++) {
        if (workers[i].done) {
            pthread_join(workers[i].thread, NULL);
        } else if (workers[i].started) {
            pthread_detach(workers[i].thread);
            idle = false;
        }
    }
    return idle;
}

static int view_recording(const struct options *options) {
    struct wt_input input;
    struct wt_view *view = NULL;
    struct wt_error *error = wt_input_open(&input, options->path);
    if (!error) error = wt_warn_of_damage(input.tape);
    if (!error) error = wt_view_open(input.tape, &options->filter, options->path, WT_VIEW_LIMITS, &view);
    const bool idle = error || serve(view, options, &error);
    const int status = error ? wt_terminal_fail(error) : 0;
    /* A report cannot be stopped, and nobody waits for it now. */
    if (!idle) {
        input.tape = NULL;
        wt_input_close(&input);
        _exit(status);
    }
    wt_view_close(view);
    wt_input_close(&input);
    return status;
}

int wt_command_view(int argc, char **argv) {
    struct options options = {.filter = WT_NO_FILTER};
    struct wt_error *error = wt_arguments_parse(argc, argv, flags, WT_COUNT(flags), &options, &options.path);
    if (error) return wt_terminal_fail(error);
    if (options.help) {
        print_help();
        return 0;
    }
    if (options.port > UINT16_MAX) return wt_command_fail(wt_error_new(WT_ERROR_USAGE, "--port is at most 65535"));
    if ((error = wt_filter_check_flags(&options.filter))) return wt_command_fail(error);
    signal(SIGPIPE, SIG_IGN);
    return view_recording(&options);
}

static struct wt_error *check_replaceable(const char *path) {
    if (wt_terminal_may_replace(path, "<!doctype html")) return NULL;
    return wt_error_new(WT_ERROR_STATE, "%s exists, and is no web page; name another file, or remove it", path);
}

static struct wt_error *write_file(struct wt_view *view, const char *path) {
    FILE *out;
    struct wt_error *error = wt_terminal_create(path, &out);
    return error ? error : wt_terminal_close(path, out, wt_view_write_html(view, out));
}

struct wt_error *wt_report_html(struct wt_tape *tape, const struct wt_report_options *options) {
    struct wt_view *view = NULL;
    struct wt_error *error = options->output ? check_replaceable(options->output) : NULL;
    if (!error) error = wt_view_open(tape, &options->filter, options->path, WT_VIEW_LIMITS, &view);
    if (!error) error = wt_view_build_report(view);
    if (!error) error = wt_warn_of_damage(tape);
    if (!error) error = wt_view_build_index(view);
    if (!error) error = options->output ? write_file(view, options->output) : wt_view_write_html(view, stdout);
    wt_view_close(view);
    return error;
}
