/* `warptape fleet QUESTION [DIRECTORY]` */
#include <signal.h>
#include <string.h>

#include "base/dates.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/comparing.h"
#include "fleet/store.h"
#include "warehouse/answer.h"

#define WEEK_NS (7 * WT_DAY_NS)

enum { DEFAULT_TOP = 10 };

struct moment {
    uint64_t ns;
    bool ago;
};

struct options {
    const char *clickhouse, *job;
    struct moment since, until;
    uint64_t against_ns, top;
    double tolerance;
    enum wt_color_choice color;
    bool by_command, json, help;
};

static bool parse_moment(const char *text, void *field) {
    struct moment *moment = field;
    moment->ago = wt_parse_duration(text, &moment->ns);
    if (!moment->ago && !wt_parse_utc(text, &moment->ns)) return false;
    moment->ns = wt_min(moment->ns, WT_LAST_PERIOD_NS);
    return true;
}

static const struct wt_value value_moment = {parse_moment,
                                             "a duration such as 7d, or a time in UTC such as 2026-03-01T12:00"};

#define FIELD(member) offsetof(struct options, member)

static const struct wt_argument flags[] = {
    {"--clickhouse", "URL", &wt_value_clickhouse, FIELD(clickhouse), "ask there (" WT_CLICKHOUSE_VARIABLE ")"},
    {"--since", "WHEN", &value_moment, FIELD(since), "a time in UTC, or how long before --until (7d)"},
    {"--until", "WHEN", &value_moment, FIELD(until), "a time in UTC, or how long ago (now)"},
    {"--job", "NAME", &wt_value_text, FIELD(job), "only this job"},
    {"--top", "N", &wt_value_count, FIELD(top), "rows in each list (10)"},
    {"--tolerance", "N%", &wt_value_percent, FIELD(tolerance), "hosts, slower: a smaller change is none (10%)"},
    {"--by-command", "", NULL, FIELD(by_command), "hosts, slower: compare only under one command line"},
    {"--against", "AGO", &wt_value_duration, FIELD(against_ns), "slower: how far back the other period lies (7d)"},
    {"--color", "WHEN", &wt_value_color, FIELD(color), "auto, always or never; auto honours NO_COLOR"},
    {"--json", "", NULL, FIELD(json), "every figure and whole names, for programs"},
    {"--help", "", NULL, FIELD(help), "this text"},
};

static void print_help(void) {
    puts("Usage: warptape fleet QUESTION [options] [DIRECTORY]\n\n"
         "Answers over all jobs and hosts, from a collector's data directory (warptape-data),\n"
         "from a recording, or from ClickHouse.\n");
    for (size_t i = 0; i < WT_QUESTIONS; i++) printf("  %-8s %s\n", wt_questions[i].name, wt_questions[i].purpose);
    putchar('\n');
    wt_arguments_help(stdout, flags, WT_COUNT(flags));
    puts("\nExamples:\n"
         "  warptape fleet kernels data --since 24h\n"
         "  warptape fleet idle data --top 20\n"
         "  warptape fleet hosts data --tolerance 5% --by-command\n"
         "  warptape fleet slower data --since 24h --against 24h\n"
         "  warptape fleet slower --clickhouse http://localhost:8123");
}

/* The period is widened to whole rollups. */
static struct wt_error *make_query(const struct options *options, bool looks_back, struct wt_query *query) {
    const uint64_t now_ns = wt_wall_ns();
    const uint64_t until_ns = options->until.ago ? now_ns - wt_min(now_ns, options->until.ns) : options->until.ns;
    const uint64_t to_ns = wt_round_up(until_ns, WT_PERIOD_NS);
    const uint64_t since_ns = options->since.ago ? until_ns - wt_min(until_ns, options->since.ns) : options->since.ns;
    if (since_ns >= until_ns) return wt_error_new(WT_ERROR_USAGE, "--since must lie before --until");
    /* Or else a week would be a period longer than a week, and overlap the one before. */
    const uint64_t from_ns = options->since.ago && looks_back
                                 ? to_ns - wt_min(to_ns, wt_round_up(until_ns - since_ns, WT_PERIOD_NS))
                                 : wt_period_of(since_ns);
    const uint64_t shift_ns = options->against_ns == WT_ABSENT
                                  ? wt_max(WEEK_NS, to_ns - from_ns)
                                  : wt_round_up(wt_min(options->against_ns, WT_LAST_PERIOD_NS), WT_PERIOD_NS);
    if (looks_back && shift_ns < to_ns - from_ns)
        return wt_error_new(WT_ERROR_USAGE, "the two periods overlap; raise --against, or shorten --since");
    *query = (struct wt_query){
        from_ns, to_ns, looks_back ? shift_ns : 0, options->job, options->top, options->tolerance, options->by_command};
    return NULL;
}

static const struct wt_question *find_question(const char *name) {
    for (size_t i = 0; name && i < WT_QUESTIONS; i++)
        if (strcmp(name, wt_questions[i].name) == 0) return &wt_questions[i];
    return NULL;
}

static struct wt_error *open_warehouse(const struct options *options, const char *directory,
                                       const struct wt_query *query, struct wt_warehouse *warehouse) {
    struct wt_error *error = wt_clickhouse_check_not_meant(directory);
    if (error) return error;
    if (directory && options->clickhouse)
        return wt_error_new(WT_ERROR_USAGE, "fleet asks either a directory or --clickhouse, but was given both");
    const char *address = options->clickhouse || directory ? options->clickhouse : wt_clickhouse_of_environment();
    if (address) return wt_warehouse_of_clickhouse(warehouse, address);
    return wt_warehouse_of_directory(warehouse, directory ? directory : "warptape-data",
                                     query->from_ns - wt_min(query->from_ns, query->shift_ns), query->to_ns);
}

static struct wt_error *ask(const struct options *options, const char *question, const char *directory) {
    struct wt_warehouse warehouse = {0};
    struct wt_answer answer = {.question = find_question(question), .warehouse = &warehouse};
    if (!answer.question)
        return wt_error_new(WT_ERROR_USAGE, "fleet needs a question first: kernels, idle, hosts or slower");
    const struct wt_page_options page = {wt_terminal_width(), options->top, wt_terminal_color(options->color)};
    struct wt_error *error = make_query(options, answer.question->looks_back, &answer.query);
    char run[WT_RUN_NAME_BYTES];
    if (options->job && !wt_is_plain_name(options->job)) {
        wt_stored_run_name(options->job, 0, 0, run);
        answer.query.job = run;
    }
    if (!error) error = open_warehouse(options, directory, &answer.query, &warehouse);
    if (!error) error = wt_answer_find(&answer);
    if (!error && options->json) wt_render_answer_json(stdout, &answer);
    if (!error && !options->json) error = wt_render_answer(stdout, &answer, &page);
    wt_answer_deinit(&answer);
    wt_warehouse_deinit(&warehouse);
    return error ? error : wt_terminal_finish();
}

int wt_command_fleet(int argc, char **argv) {
    struct options options = {
        .since = {WEEK_NS, true}, .until = {0, true}, .against_ns = WT_ABSENT, .top = DEFAULT_TOP, .tolerance = 0.1};
    const char *operands[4];
    struct wt_error *error =
        wt_arguments_parse_several(argc, argv, flags, WT_COUNT(flags), &options, operands, WT_COUNT(operands));
    if (!error && options.help) {
        print_help();
        return 0;
    }
    if (!error && operands[2]) error = wt_error_new(WT_ERROR_USAGE, "fleet takes a question and one directory");
    signal(SIGPIPE, SIG_IGN);
    if (!error) error = ask(&options, operands[0], operands[1]);
    return error ? wt_terminal_fail(error) : 0;
}
