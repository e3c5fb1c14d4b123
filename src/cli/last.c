/* `warptape last`: asks a live job for a snapshot, and prints the post-mortem. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/arguments.h"
#include "base/clock.h"
#include "base/files.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/processes.h"
#include "cli/target.h"
#include "cli/terminal.h"
#include "render/postmortem.h"
#include "render/text.h"

enum { DEFAULT_LAUNCHES = 8, MAX_LAUNCHES = 10000, DETAILED_PROCESSES = 16 };

struct options {
    struct wt_postmortem_query query;
    enum wt_color_choice color;
    bool all, json, help;
};

#define FIELD(member) offsetof(struct options, member)

static const struct wt_argument flags[] = {
    {"--rank", "N", &wt_value_number, FIELD(query.rank), "only this rank"},
    {"--pid", "N", &wt_value_number, FIELD(query.pid), "only this process"},
    {"--run", "ID", &wt_value_text, FIELD(query.run), "only this run (the newest, and those that overlap it)"},
    {"--launches", "N", &wt_value_count, FIELD(query.launches), "last launches to list for each stream (8)"},
    {"--all", "", NULL, FIELD(all), "every process, stream, thread and frame"},
    {"--color", "WHEN", &wt_value_color, FIELD(color), "auto, always or never; auto honours NO_COLOR"},
    {"--json", "", NULL, FIELD(json), "every figure and whole names, for programs"},
    {"--help", "", NULL, FIELD(help), "this text"},
};

static void print_help(void) {
    puts("Usage: warptape last [options] [RUN|PID]\n\n"
         "Says what hung, crashed or ran out of memory in a job, dead or alive. RUN is a\n"
         "directory that `warptape watch` wrote, by default warptape-out. Of another\n"
         "tool's trace, it can only say what ran last.\n");
    wt_arguments_help(stdout, flags, WT_COUNT(flags));
    puts("\nExamples:\n"
         "  warptape last run\n"
         "  warptape last run --rank 3 --launches 50\n"
         "  warptape last 41873 --json | jq -r .verdict");
}

struct roll_call {
    struct wt_target target;
    struct wt_map answered, silent; /* by stream id */
    bool failed;
};

static void note_reply(void *context, const struct wt_addressee *who, const struct wt_reply *reply) {
    struct roll_call *roll = context;
    if (who->ended) return;
    /* One reason is enough: a thousand ranks tend to share it. */
    if (!reply && !roll->silent.count) {
        char message[2 * WT_REASON_BYTES];
        snprintf(message, sizeof message, "no snapshot from process %" PRId64 " on %s: %s", (int64_t)who->pid,
                 who->host, who->silence);
        wt_error_free(wt_terminal_warn(message));
    }
    roll->failed |= !wt_map_put(reply ? &roll->answered : &roll->silent, who->stream, 0);
}

static bool is_meant(void *context, const struct wt_last_owner *process) {
    const struct roll_call *roll = context;
    return wt_target_has(&roll->target, process->stream->id);
}

static bool is_alive(void *context, const struct wt_last_owner *owner, bool launcher) {
    const struct roll_call *roll = context;
    if (wt_map_get(&roll->answered, owner->stream->id) != WT_ABSENT) return true;
    if (!owner->host || !wt_is_this_host(owner->host)) return false;
    /* A launcher has no writer to answer for it. Its number may since have gone to another program. */
    if (launcher) return wt_process_is_launcher(owner->pid);
    return wt_map_get(&roll->silent, owner->stream->id) != WT_ABSENT && wt_process_owner(owner->pid) != WT_ABSENT;
}

static struct wt_error *print(const struct wt_tape *tape, const struct wt_postmortem *postmortem,
                              const struct options *options) {
    struct wt_error *error = wt_warn_of_damage(tape);
    const struct wt_page_options page = wt_terminal_page(options->all ? SIZE_MAX : 0, options->color);
    if (!error)
        error = options->json ? wt_render_postmortem_json(stdout, postmortem)
                              : wt_render_postmortem(stdout, postmortem, &page);
    return error ? error : wt_terminal_finish();
}

static struct wt_error *examine(struct roll_call *roll, const struct options *options) {
    /* A recording that cannot be asked may still be read, and if not, the reader says why. */
    wt_error_free(wt_target_ask(&roll->target, (struct wt_request){.verb = WT_VERB_SNAPSHOT}, note_reply, roll));
    if (roll->failed) return wt_error_no_memory();
    wt_input_recover(roll->target.path, 5 * WT_SECOND);

    struct wt_postmortem_query query = options->query;
    query.detailed = options->all ? SIZE_MAX : DETAILED_PROCESSES;
    query.now_ns = wt_wall_ns();
    query.is_meant = roll->target.pid == WT_ABSENT ? NULL : is_meant;
    query.is_alive = is_alive;
    query.context = roll;
    struct wt_input input;
    struct wt_postmortem *postmortem = NULL;
    struct wt_error *error = wt_input_open(&input, roll->target.path);
    if (!error) error = wt_postmortem_create(input.tape, &query, &postmortem);
    if (!error) error = print(input.tape, postmortem, options);
    wt_postmortem_destroy(postmortem);
    wt_input_close(&input);
    return error;
}

int wt_command_last(int argc, char **argv) {
    struct options options = {.query = {.pid = WT_ABSENT, .rank = WT_ABSENT, .launches = DEFAULT_LAUNCHES}};
    const char *word;
    struct wt_error *error = wt_arguments_parse(argc, argv, flags, WT_COUNT(flags), &options, &word);
    if (error) return wt_terminal_fail(error);
    if (options.help) {
        print_help();
        return 0;
    }
    if (options.query.launches > MAX_LAUNCHES)
        return wt_command_fail(wt_error_new(WT_ERROR_USAGE, "--launches lists at most %d", MAX_LAUNCHES));
    signal(SIGPIPE, SIG_IGN);
    struct roll_call roll = {0};
    if ((error = wt_target_find(word, &roll.target))) return wt_terminal_fail(error);
    error = examine(&roll, &options);
    wt_target_deinit(&roll.target);
    wt_map_deinit(&roll.answered);
    wt_map_deinit(&roll.silent);
    return error ? wt_terminal_fail(error) : 0;
}
