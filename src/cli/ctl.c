/* `warptape ctl`: gives a running job an order, and says how each of its processes then stands. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/arguments.h"
#include "base/array.h"
#include "cli/commands.h"
#include "cli/target.h"
#include "cli/terminal.h"
#include "render/json.h"
#include "render/text.h"

enum { SCHEMA = 1 };

#define FIRST_WAIT_NS (20 * WT_MS)
#define LONGEST_WAIT_NS (500 * WT_MS)

struct options {
    struct wt_request request;
    const char *target;
    bool wait, json, help;
};

static bool parse_span(const char *text, void *field) { return wt_parse_duration(text, field) && *(uint64_t *)field; }

static const struct wt_value span = {parse_span, "a duration above 0, such as 250ms, 2s or 1m"};

#define FIELD(member) offsetof(struct options, member)

static const struct wt_argument flags[] = {
    {"--for", "TIME", &span, FIELD(request.duration_ns), "close the window after this long"},
    {"--launches", "N", &wt_value_count, FIELD(request.launches), "or after this many launches, if that comes first"},
    {"--wait", "", NULL, FIELD(wait), "return when the window has closed, not when it has opened"},
    {"--timeout", "TIME", &span, FIELD(request.patience_ns), "for a process to answer (10s)"},
    {"--json", "", NULL, FIELD(json), "for programs"},
    {"--help", "", NULL, FIELD(help), "this text"},
};

static const struct {
    const char *help, *outcome;
} verbs[WT_VERB_COUNT] = {
    [WT_VERB_STATUS] = {"say how each process stands", NULL},
    [WT_VERB_TRACE] = {"open a window of full tracing; by default as long as the job's --duration", "opened"},
    [WT_VERB_PAUSE] = {"stop logging and tracing", "paused"},
    [WT_VERB_RESUME] = {"go on after a pause", "resumed"},
    [WT_VERB_SNAPSHOT] = {"save how the job stands, with every thread's stack, for `warptape last`", "snapshot saved"},
};

static void print_help(void) {
    puts("Usage: warptape ctl [RUN|PID] VERB [options]\n\n"
         "Controls a running job of your own. RUN is its directory, by default warptape-out, and means\n"
         "all its processes on any host. PID means that process and those under it.\n");
    for (size_t i = 0; i < WT_VERB_COUNT; i++) printf("  %-15s %s\n", wt_verb_names[i], verbs[i].help);
    putchar('\n');
    wt_arguments_help(stdout, flags, WT_COUNT(flags));
    puts("\nExamples:\n"
         "  warptape ctl run status\n"
         "  warptape ctl run trace --for 2s --wait && warptape report run --window last\n"
         "  warptape ctl run snapshot && warptape last run\n"
         "  warptape ctl 41873 pause\n"
         "  warptape ctl 41873 resume");
}

/* Takes the last word that is a verb out of the arguments, so that a directory may be called `trace`. */
static bool take_verb(int *argc, char **argv, enum wt_verb *verb) {
    for (int i = *argc - 1; i > 0; i--)
        for (*verb = 0; *verb < WT_VERB_COUNT; ++*verb) {
            if (strcmp(argv[i], wt_verb_names[*verb]) != 0) continue;
            memmove(argv + i, argv + i + 1, (size_t)(--*argc - i) * sizeof *argv);
            return true;
        }
    return false;
}

static struct wt_error *parse(int argc, char **argv, struct options *options) {
    const bool has_verb = take_verb(&argc, argv, &options->request.verb);
    struct wt_error *error = wt_arguments_parse(argc, argv, flags, WT_COUNT(flags), options, &options->target);
    if (options->help) return error;
    if (!has_verb) {
        wt_error_free(error);
        return wt_error_new(WT_ERROR_USAGE, "ctl needs one of trace, pause, resume, snapshot and status, as in "
                                            "`warptape ctl run trace --for 2s`; see `warptape ctl --help`");
    }
    const struct wt_request *request = &options->request;
    if (!error && request->verb != WT_VERB_TRACE && (request->duration_ns || request->launches || options->wait))
        return wt_error_new(WT_ERROR_USAGE, "--for, --launches and --wait go with trace, not with %s",
                            wt_verb_names[request->verb]);
    return error;
}

struct process {
    uint64_t stream, pid, rank;
    char host[HOST_NAME_MAX + 1];
    bool answered;
    struct wt_reply reply; /* without an answer, only `refusal` is set, and says why */
    uint64_t window;       /* the number of the one that was opened */
    bool awaited, seen_open;
};

struct answers {
    WT_ARRAY(struct process) processes;
    bool out_of_memory;
};

static void take_reply(struct process *process, const struct wt_addressee *who, const struct wt_reply *reply) {
    process->answered = reply;
    if (reply)
        process->reply = *reply;
    else
        snprintf(process->reply.refusal, sizeof process->reply.refusal, "%s", who->silence);
}

static void gather(void *context, const struct wt_addressee *who, const struct wt_reply *reply) {
    struct answers *answers = context;
    struct process process = {.stream = who->stream, .pid = who->pid, .rank = who->rank};
    snprintf(process.host, sizeof process.host, "%s", who->host);
    take_reply(&process, who, reply);
    process.window = process.reply.windows;
    process.awaited = !*process.reply.refusal;
    answers->out_of_memory |= !WT_PUSH(&answers->processes, process);
}

static void update(void *context, const struct wt_addressee *who, const struct wt_reply *reply) {
    struct answers *answers = context;
    for (size_t i = 0; i < answers->processes.count; i++) {
        struct process *process = &answers->processes.items[i];
        if (process->stream != who->stream || !process->awaited || who->ended) continue;
        take_reply(process, who, reply);
        process->seen_open = reply && reply->tracing == 1 && reply->windows == process->window;
    }
}

/* A process that has ended is no longer visited, and its window has closed with it. */
static struct wt_error *await_windows(const struct wt_target *target, uint64_t patience_ns, struct answers *answers) {
    const struct wt_request status = {.verb = WT_VERB_STATUS, .patience_ns = patience_ns};
    struct wt_error *error = NULL;
    for (uint64_t pause_ns = FIRST_WAIT_NS; !error; pause_ns = wt_min(pause_ns * 3 / 2, LONGEST_WAIT_NS)) {
        error = wt_target_ask(target, status, update, answers);
        bool open = false;
        for (size_t i = 0; i < answers->processes.count; i++) {
            struct process *process = &answers->processes.items[i];
            if (process->awaited && !process->seen_open && process->reply.windows == process->window)
                process->reply.tracing = 0;
            open |= process->awaited = process->seen_open;
            process->seen_open = false;
        }
        if (!open) break;
        wt_sleep_ns(pause_ns);
    }
    /* A writer commits and then answers, and the window may have closed in between. */
    return error ? error : wt_target_ask(target, status, update, answers);
}

static const char *state_of(const struct wt_reply *reply) {
    if (reply->watching == WT_ABSENT) return NULL;
    return reply->paused ? "paused" : reply->tracing ? "tracing" : reply->watching ? "watching" : "waiting";
}

static void print_figure(uint64_t count, const char *noun, const char *rest) {
    if (count != WT_ABSENT) printf(", %s%s", wt_format_counted(count, noun).text, rest);
}

static void print_status(const struct wt_reply *reply) {
    fputs(state_of(reply) ? state_of(reply) : "running", stdout);
    if (reply->stalled_ns && reply->stalled_ns != WT_ABSENT)
        printf(", STALLED for %s", wt_format_duration(reply->stalled_ns).text);
    print_figure(reply->launches, "launch", "");
    print_figure(reply->busy_streams, "stream", " busy");
    print_figure(reply->windows, "window", "");
    if (reply->lost) print_figure(reply->lost, "record", " lost");
}

static void print_clean(const char *text) {
    char *clean = wt_text_clean(text);
    if (clean) fputs(clean, stdout);
    free(clean);
}

static void print_line(const struct process *process, const struct options *options) {
    if (process->rank != WT_ABSENT) printf("rank %" PRIu64 ", ", process->rank);
    if (process->pid != WT_ABSENT)
        printf("process %" PRIu64 " on ", process->pid);
    else
        printf("stream %016" PRIx64, process->stream);
    print_clean(process->host);
    fputs(": ", stdout);
    if (*process->reply.refusal) {
        if (process->answered) fputs("refused: ", stdout);
        print_clean(process->reply.refusal);
    } else if (options->request.verb == WT_VERB_STATUS) {
        print_status(&process->reply);
    } else {
        if (options->request.verb == WT_VERB_TRACE) printf("window %" PRIu64 " ", process->window);
        fputs(options->wait ? "closed" : verbs[options->request.verb].outcome, stdout);
    }
    putchar('\n');
}

static void put_process(struct wt_json *json, const struct process *process) {
    const struct wt_reply *reply = &process->reply;
    wt_json_open(json, NULL, '{');
    wt_json_integer(json, "pid", process->pid);
    wt_json_integer(json, "rank", process->rank);
    wt_json_text(json, "host", process->host);
    wt_json_boolean(json, "answered", process->answered);
    wt_json_text(json, "error", *reply->refusal ? reply->refusal : NULL);
    if (process->answered && state_of(reply)) {
        wt_json_text(json, "mode", reply->watching ? "watch" : "record");
        wt_json_text(json, "state", state_of(reply));
        wt_json_integer(json, "windows", reply->windows);
        wt_json_integer(json, "launches", reply->launches);
        wt_json_integer(json, "busy_streams", reply->busy_streams);
        wt_json_integer(json, "stalled_ns", reply->stalled_ns ? reply->stalled_ns : WT_ABSENT);
        wt_json_integer(json, "lost", reply->lost);
    }
    wt_json_close(json, '}');
}

static void print_json(const struct answers *answers, const struct options *options, const char *path) {
    struct wt_json json = {.out = stdout};
    wt_json_open(&json, NULL, '{');
    wt_json_integer(&json, "schema", SCHEMA);
    wt_json_text(&json, "recording", path);
    wt_json_text(&json, "verb", wt_verb_names[options->request.verb]);
    wt_json_open(&json, "processes", '[');
    for (size_t i = 0; i < answers->processes.count; i++) put_process(&json, &answers->processes.items[i]);
    wt_json_close(&json, ']');
    wt_json_close(&json, '}');
}

static struct wt_error *control(const struct wt_target *target, const struct options *options,
                                struct answers *answers) {
    struct wt_error *error = wt_target_ask(target, options->request, gather, answers);
    if (error) return error;
    if (answers->out_of_memory) return wt_error_no_memory();
    if (!answers->processes.count)
        return wt_error_new(WT_ERROR_NOT_FOUND,
                            "no process%s%s is recording into %s: the job has ended, or has not started CUDA yet",
                            target->pid == WT_ABSENT ? "" : " at or under ",
                            target->pid == WT_ABSENT ? "" : options->target, target->path);
    if (options->wait && (error = await_windows(target, options->request.patience_ns, answers))) return error;
    if (options->json) print_json(answers, options, target->path);
    for (size_t i = 0; !options->json && i < answers->processes.count; i++)
        print_line(&answers->processes.items[i], options);
    return wt_terminal_finish();
}

int wt_command_ctl(int argc, char **argv) {
    struct options options = {0};
    struct wt_error *error = parse(argc, argv, &options);
    if (error) return wt_terminal_fail(error);
    if (options.help) {
        print_help();
        return 0;
    }
    signal(SIGPIPE, SIG_IGN);
    struct wt_target target;
    if ((error = wt_target_find(options.target, &target))) return wt_terminal_fail(error);
    struct answers answers = {0};
    error = control(&target, &options, &answers);
    bool failed = false;
    for (size_t i = 0; i < answers.processes.count; i++) failed |= *answers.processes.items[i].reply.refusal != '\0';
    free(answers.processes.items);
    wt_target_deinit(&target);
    return error ? wt_terminal_fail(error) : failed ? WT_EXIT_FAILED : 0;
}
