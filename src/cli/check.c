/* `warptape check`, the regression gate. */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/budgets.h"
#include "cli/builds.h"
#include "cli/commands.h"
#include "cli/comparing.h"
#include "render/gate.h"
#include "render/text.h"

struct options {
    struct wt_comparing common;
    const char *path, *baseline, *budgets, *markdown, *junit;
    double time_tolerance;
};

#define FIELD(member) offsetof(struct options, member)

static const struct wt_argument flags[] = {
    {"--baseline", "RUN", &wt_value_text, FIELD(baseline), "fail if the GPU does more, or more slowly, than in this"},
    {"--budgets", "FILE", &wt_value_text, FIELD(budgets), "fail if a limit in this file is exceeded"},
    {"--markdown", "FILE", &wt_value_text, FIELD(markdown), "also write a table; - for stdout"},
    {"--junit", "FILE", &wt_value_text, FIELD(junit), "also write JUnit XML; - for stdout"},
    {"--wall", "N%", &wt_value_percent, FIELD(time_tolerance),
     "hold time and communication to the baseline too, within this"},
    WT_COMPARING_ARGUMENTS,
};

static void print_help(void) {
    puts("Usage: warptape check [options] [RECORDING]\n\n"
         "Holds the last run of a recording to a baseline, to budgets or to both, and\n"
         "exits with 1 if it falls short. Holds a binary to an earlier build of it: more\n"
         "registers, a new spill or a lost vector load fails.\n");
    wt_arguments_help(stdout, flags, WT_COUNT(flags));
    puts("\nA file of budgets:\n"
         "  launches = 600/step\n"
         "  memory = 4GiB\n"
         "  [kernel gemm]\n"
         "  kernel-time = 12ms/step\n"
         "  counter load_efficiency_percent >= 90\n\n"
         "Examples:\n"
         "  warptape check run --baseline main --junit gpu.xml\n"
         "  warptape check build/app --baseline main/app\n"
         "  warptape check run --budgets budgets.conf --markdown summary.md");
}

static bool is_stdout(const char *path) { return path && strcmp(path, "-") == 0; }

static bool is_file(const char *path) { return path && !is_stdout(path); }

static struct wt_error *check_replaceable(const char *path, const char *start) {
    if (!is_file(path) || wt_terminal_may_replace(path, start)) return NULL;
    return wt_error_new(WT_ERROR_USAGE,
                        "%s holds something else, which would be lost; name another file, or append with - and >>",
                        path);
}

/* If this check ends in an error, an earlier pass must not be taken for its result. */
static void discard_earlier(const char *path) {
    struct stat status;
    if (is_file(path) && stat(path, &status) == 0 && status.st_size) wt_terminal_discard(path);
}

static struct wt_error *write_file(const char *path, const char *start, wt_gate_renderer *render,
                                   const struct wt_gate *gate) {
    if (!is_file(path)) return NULL;
    FILE *out;
    /* Again, since the two files may be one by two names. */
    struct wt_error *error = check_replaceable(path, start);
    if (!error) error = wt_terminal_create(path, &out);
    return error ? error : wt_terminal_close(path, out, render(out, gate, NULL));
}

static struct wt_error *print(const struct options *options, const struct wt_gate *gate) {
    wt_gate_renderer *render = options->common.json           ? wt_render_gate_json
                               : is_stdout(options->markdown) ? wt_render_gate_markdown
                               : is_stdout(options->junit)    ? wt_render_gate_junit
                                                              : wt_render_gate;
    struct wt_error *error =
        render(stdout, gate,
               &(struct wt_page_options){wt_terminal_width(), SIZE_MAX, wt_terminal_color(options->common.color)});
    if (!error) error = wt_terminal_finish();
    if (!error) error = write_file(options->markdown, WT_GATE_MARKDOWN_START, wt_render_gate_markdown, gate);
    return error ? error : write_file(options->junit, WT_GATE_JUNIT_START, wt_render_gate_junit, gate);
}

/* Everything that the gate's checks point into. */
struct checking {
    struct wt_budgets budgets;
    struct wt_input inputs[2]; /* the baseline, and the run */
    struct wt_comparison comparison;
    struct wt_gate gate;
};

static bool lacks_kernels(const struct wt_digest *digest) { return digest && !digest->kernels.count; }

static struct wt_error *hold_to_baseline(const struct options *options, struct checking *all) {
    const struct wt_comparison *comparison = &all->comparison;
    struct wt_error *error = wt_comparing_run(&options->common, (const char *[]){options->baseline, options->path},
                                              all->inputs, &all->comparison);
    /* Nothing can be compared, but CI must still get its files, with the failure in them. */
    const bool blind = lacks_kernels(comparison->before) || lacks_kernels(comparison->after);
    if (blind) {
        wt_error_free(error);
        error = NULL;
    }
    if (!error && comparison->steps_differ)
        error = wt_terminal_warn(
            "the two do not have the same steps, so whole runs are compared; --step names a scope that both have");
    if (!error && comparison->gpus_differ) error = wt_terminal_warn("the baseline ran on another model of GPU");
    if (error) return error;
    const bool held = wt_gate_hold_tape(&all->gate, options->baseline, comparison->before) &&
                      (!comparison->after || wt_gate_hold_tape(&all->gate, options->path, comparison->after)) &&
                      (blind || wt_gate_hold_to_baseline(&all->gate, comparison, options->time_tolerance));
    return held ? NULL : wt_error_no_memory();
}

static struct wt_error *hold_alone(const struct options *options, struct checking *all) {
    struct wt_digest *digest = NULL;
    struct wt_error *error = wt_input_open(&all->inputs[1], options->path);
    if (!error)
        error = wt_digest_create(all->inputs[1].tape,
                                 &(struct wt_digest_query){options->common.query.filter, true, NULL}, &digest);
    if (!error) error = wt_comparing_warn(digest);
    if (!error && !wt_gate_hold_tape(&all->gate, options->path, digest)) error = wt_error_no_memory();
    wt_digest_destroy(digest);
    return error;
}

static int check(const struct options *options) {
    struct checking all = {0};
    struct wt_error *error = options->budgets ? wt_budgets_read(&all.budgets, options->budgets) : NULL;
    if (!error) error = (options->baseline ? hold_to_baseline : hold_alone)(options, &all);
    if (!error)
        error = wt_gate_hold_to_budgets(&all.gate, all.inputs[1].tape, &options->common.query, all.budgets.list.items,
                                        all.budgets.list.count);
    if (!error)
        error = wt_gate_hold_to_counters(&all.gate, all.inputs[1].tape, &options->common.query.filter,
                                         all.budgets.counters.items, all.budgets.counters.count);
    if (!error) error = print(options, &all.gate);
    const bool failed = all.gate.failures;
    wt_gate_deinit(&all.gate);
    wt_comparison_deinit(&all.comparison);
    for (size_t i = 0; i < WT_COUNT(all.inputs); i++) wt_input_close(&all.inputs[i]);
    wt_budgets_deinit(&all.budgets);
    return error ? wt_terminal_fail(error) : failed ? WT_EXIT_FAILED : 0;
}

static int check_build(const struct options *options) {
    struct wt_builds builds = {0};
    struct wt_gate gate = {0};
    struct wt_error *error =
        wt_builds_compare(&builds, &options->common, (const char *[]){options->baseline, options->path});
    if (!error) error = wt_changes_hold(&builds.changes, &gate) ? print(options, &gate) : wt_error_no_memory();
    const bool failed = gate.failures;
    wt_gate_deinit(&gate);
    wt_builds_close(&builds);
    return error ? wt_terminal_fail(error) : failed ? WT_EXIT_FAILED : 0;
}

static struct wt_error *check_options(const struct options *options, bool binaries) {
    if (binaries && (!options->baseline || options->budgets || options->time_tolerance >= 0))
        return wt_error_new(WT_ERROR_USAGE,
                            "a binary is held to --baseline FILE; --budgets and --wall are for recordings");
    if (!options->baseline && !options->budgets)
        return wt_error_new(WT_ERROR_USAGE,
                            "check needs --baseline RUN, --budgets FILE or both; see `warptape check --help`");
    if (!options->baseline && options->time_tolerance >= 0)
        return wt_error_new(WT_ERROR_USAGE, "--wall needs --baseline; in a file of budgets, write `time = 50ms/step`");
    if (options->common.json + is_stdout(options->markdown) + is_stdout(options->junit) > 1)
        return wt_error_new(WT_ERROR_USAGE, "only one of --json, --markdown - and --junit - can go to stdout");
    if (options->markdown && options->junit && strcmp(options->markdown, options->junit) == 0 &&
        strcmp(options->junit, "/dev/null") != 0)
        return wt_error_new(WT_ERROR_USAGE, "--markdown and --junit need a file each");
    struct wt_error *error = check_replaceable(options->markdown, WT_GATE_MARKDOWN_START);
    if (!error) error = check_replaceable(options->junit, WT_GATE_JUNIT_START);
    return error ? error : wt_comparing_check(&options->common, binaries);
}

int wt_command_check(int argc, char **argv) {
    struct options options = {.common = wt_comparing_defaults(), .time_tolerance = -1};
    struct wt_error *error = wt_arguments_parse(argc, argv, flags, WT_COUNT(flags), &options, &options.path);
    if (!error && options.common.help) {
        print_help();
        return 0;
    }
    const bool binaries = !error && wt_builds_named((const char *[]){options.baseline, options.path});
    if (error || (error = check_options(&options, binaries))) return wt_terminal_fail(error);
    discard_earlier(options.markdown);
    discard_earlier(options.junit);
    signal(SIGPIPE, SIG_IGN);
    return (binaries ? check_build : check)(&options);
}
