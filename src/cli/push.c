/* `warptape push`, and `warptape sender`, which is the same for --push. */
#include "fleet/push.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/environment.h"
#include "base/files.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/detach.h"
#include "cli/input.h"
#include "cli/terminal.h"
#include "config/options.h"
#include "render/json.h"

#define PATIENCE_NS (30 * WT_SECOND)
#define SENDER_PATIENCE_NS (600 * WT_SECOND)
enum { SENDER_NICENESS = 5, SENDER_GRACE_SECONDS = 10 };

struct options {
    struct wt_push push;
    bool json, quiet, help;
};

#define FIELD(member) offsetof(struct options, member)

static const struct wt_argument flags[] = {
    {"--follow", "", NULL, FIELD(push.follow), "go on until the recording has ended"},
    {"--patience", "DURATION", &wt_value_duration, FIELD(push.patience_ns),
     "give up after failing this long (30s; with --follow, never)"},
    {"--api-key-file", "FILE", &wt_value_text, FIELD(push.key_file), "holds a write key; else WARPTAPE_API_KEY does"},
    {"--job", "NAME", &wt_value_text, FIELD(push.job), "the run to add it to, in place of its job label"},
    {"--json", "", NULL, FIELD(json), "print what was sent as JSON"},
    {"--quiet", "", NULL, FIELD(quiet), "print only problems"},
    {"--help", "", NULL, FIELD(help), "this text"},
};

static void print_help(void) {
    puts("Usage: warptape push [options] [RECORDING] [URL]\n\n"
         "Sends a finished or growing recording to `warptape serve`, over HTTP or HTTPS. It\n"
         "sends only what the collector lacks, so run it again to resume. RECORDING is by\n"
         "default warptape-out, and URL is by default WARPTAPE_PUSH.\n");
    wt_arguments_help(stdout, flags, WT_COUNT(flags));
    puts("\nExamples:\n"
         "  warptape push run http://127.0.0.1:8470\n"
         "  warptape push run https://tapes.example.org --api-key-file write.key --follow\n"
         "  warptape watch --push http://127.0.0.1:8470 -- python train.py");
}

static void warn_on_terminal(void *context WT_UNUSED, const char *message) { wt_error_free(wt_terminal_warn(message)); }

static void print_json(const struct wt_pushed *pushed) {
    struct wt_json json = {.out = stdout};
    wt_json_open(&json, NULL, '{');
    wt_json_integer(&json, "schema", 1);
    wt_json_integer(&json, "streams", pushed->streams);
    wt_json_integer(&json, "sent_bytes", pushed->sent_bytes);
    wt_json_integer(&json, "requests", pushed->requests);
    wt_json_integer(&json, "unsendable_segments", pushed->unsendable_segments);
    wt_json_boolean(&json, "ended", pushed->ended);
    wt_json_open(&json, "runs", '[');
    for (size_t i = 1; i <= wt_intern_count(&pushed->runs); i++)
        wt_json_text(&json, NULL, wt_intern_get(&pushed->runs, i, NULL));
    wt_json_close(&json, ']');
    wt_json_close(&json, '}');
}

static void print_text(const struct wt_pushed *pushed, const struct wt_push *push) {
    const char *url = push->url;
    if (pushed->sent_bytes)
        fprintf(stderr, "warptape: sent %s of", wt_format_bytes(pushed->sent_bytes).text);
    else
        fputs("warptape: the collector already had all of", stderr);
    fprintf(stderr, " %" PRIu64 " stream%s%s\n", pushed->streams, pushed->streams == 1 ? "" : "s",
            pushed->ended ? "" : "; the recording has no end yet, and --follow would send what comes");
    if (push->job && !pushed->sent_bytes)
        fputs("warptape: a stream stays in its first run, whatever --job says\n", stderr);
    for (size_t i = 1; i <= wt_intern_count(&pushed->runs); i++)
        printf("%s%sruns/%s/\n", url, url[strlen(url) - 1] == '/' ? "" : "/",
               (const char *)wt_intern_get(&pushed->runs, i, NULL));
}

static struct wt_error *send_recording(const struct options *options) {
    const struct wt_push *push = &options->push;
    wt_input_recover(push->path, WT_SECOND);
    struct wt_pushed pushed = {0};
    struct wt_error *error = wt_push(push, &pushed), *cause = error;
    if (cause && cause->code == WT_ERROR_SYSTEM)
        error = wt_error_new(cause->code, "%s; nothing is lost, so push again to resume", cause->message);
    else if (cause) /* a wrong key or certificate is no wrong usage */
        error = wt_error_new(WT_ERROR_SYSTEM, "%s", cause->message);
    else if (!pushed.streams)
        error = wt_error_new(WT_ERROR_FORMAT, "%s holds no tape; `warptape import` makes one of a trace", push->path);
    wt_error_free(cause);
    if (!error && options->json) print_json(&pushed);
    if (!error && !options->json && !options->quiet) print_text(&pushed, push);
    if (!error && pushed.unsendable_segments)
        error =
            wt_error_new(WT_ERROR_FORMAT, "%" PRIu64 " of the segments could not be sent", pushed.unsendable_segments);
    wt_intern_deinit(&pushed.runs);
    return error ? error : wt_terminal_finish();
}

int wt_command_push(int argc, char **argv) {
    struct options options = {.push = {.key_file = wt_variable("WARPTAPE_API_KEY_FILE", ""),
                                       .owner_fd = -1,
                                       .patience_ns = WT_ABSENT,
                                       .warn = warn_on_terminal}};
    struct wt_push *push = &options.push;
    const char *operands[2];
    struct wt_error *error = wt_arguments_parse_several(argc, argv, flags, WT_COUNT(flags), &options, operands, 2);
    if (error) return wt_terminal_fail(error);
    if (options.help) {
        print_help();
        return 0;
    }
    const bool url_first = operands[0] && strstr(operands[0], "://");
    push->path = operands[url_first] ? operands[url_first] : "warptape-out";
    push->url = operands[!url_first] ? operands[!url_first] : wt_variable("WARPTAPE_PUSH", "");
    if (push->patience_ns == WT_ABSENT && !push->follow) push->patience_ns = PATIENCE_NS;
    signal(SIGPIPE, SIG_IGN);
    if (!(error = wt_options_check_url(push->url, "push"))) error = send_recording(&options);
    return error ? wt_terminal_fail(error) : 0;
}

/* ---- The sender ---- */

static void tell_owner(void *context WT_UNUSED, const char *message) {
    send(STDIN_FILENO, message, strlen(message), MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* Whoever ends the job may be waiting for all of its processes. An owner that goes on starts another sender. */
static void leave_soon(int number) {
    signal(number, SIG_IGN);
    alarm(SENDER_GRACE_SECONDS);
}

/* Its arguments are those of fleet/pusher.c. */
int wt_command_sender(int argc, char **argv) {
    if (argc != 5 || *argv[1] != '/')
        return wt_command_fail(wt_error_new(WT_ERROR_USAGE, "`sender` is started by --push; use `warptape push`"));
    struct wt_error *error = wt_options_check_url(argv[2], "--push");
    if (error) return wt_command_fail(error);
    wt_detach_descriptors(STDOUT_FILENO);
    wt_detach_signals();
    wt_detach_directory();
    signal(SIGALRM, SIG_DFL);
    signal(SIGTERM, leave_soon);
    prctl(PR_SET_NAME, "warptape-sender");
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + SENDER_NICENESS);
    const bool follow = strcmp(argv[4], "follow") == 0;
    struct wt_pushed pushed = {0};
    error = wt_push(&(struct wt_push){.path = argv[1],
                                      .url = argv[2],
                                      .key_file = argv[3],
                                      .run = follow ? 0 : (uint32_t)strtoul(argv[4], NULL, 16),
                                      .follow = follow,
                                      .resume = true,
                                      .background = true,
                                      .owner_fd = follow ? STDIN_FILENO : -1,
                                      .patience_ns = SENDER_PATIENCE_NS,
                                      .warn = tell_owner},
                    &pushed);
    wt_intern_deinit(&pushed.runs);
    return error ? wt_command_fail(error) : 0;
}
