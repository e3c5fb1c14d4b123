/* `warptape diff A B` */
#include <signal.h>

#include "cli/builds.h"
#include "cli/commands.h"
#include "cli/comparing.h"
#include "profile/differences.h"
#include "render/binary_changes.h"
#include "render/comparison.h"

enum { DEFAULT_TOP = 10 };

struct options {
    struct wt_comparing common;
    uint64_t top;
    bool all;
};

static const struct wt_argument flags[] = {
    {"--top", "N", &wt_value_count, offsetof(struct options, top), "rows in each list (10)"},
    {"--all", "", NULL, offsetof(struct options, all), "every row, the unchanged too"},
    WT_COMPARING_ARGUMENTS,
};

static void print_help(void) {
    puts("Usage: warptape diff [options] A B\n\n"
         "Says what changed from A to B, for each step, by kernel and scope. Each is a\n"
         "recording or a trace; of several runs in a directory, the last counts.\n"
         "Of two profiles, it also compares each kernel's counters, stalls and SASS.\n"
         "Of two binaries, it compares registers, spills and vector loads.\n");
    wt_arguments_help(stdout, flags, WT_COUNT(flags));
    puts("\nExamples:\n"
         "  warptape diff before after\n"
         "  warptape diff before after --step iteration --scope forward --tolerance 2%");
}

static struct wt_page_options page_for(const struct options *options) {
    return wt_terminal_page(options->all ? SIZE_MAX : options->top, options->common.color);
}

static struct wt_error *compare_builds(const struct options *options, const char *const paths[2]) {
    struct wt_builds builds = {0};
    const struct wt_page_options page = page_for(options);
    struct wt_error *error = wt_builds_compare(&builds, &options->common, paths);
    if (!error && options->common.json) wt_render_changes_json(stdout, &builds.changes);
    if (!error && !options->common.json) error = wt_render_changes(stdout, &builds.changes, &page);
    wt_builds_close(&builds);
    return error ? error : wt_terminal_finish();
}

static struct wt_error *compare(const struct options *options, const char *const paths[2]) {
    struct wt_input inputs[2] = {0};
    struct wt_comparison comparison = {0};
    struct wt_profile_differences profiles = {0};
    const struct wt_page_options page = page_for(options);
    struct wt_error *error = wt_comparing_run(&options->common, paths, inputs, &comparison);
    if (!error)
        error = wt_profile_differences_init(&profiles, (struct wt_tape *[]){inputs[0].tape, inputs[1].tape}, paths,
                                            &options->common.query.filter, comparison.tolerance);
    if (!error && options->common.json) wt_render_comparison_json(stdout, &comparison, &profiles, paths);
    if (!error && !options->common.json) error = wt_render_comparison(stdout, &comparison, &profiles, paths, &page);
    wt_profile_differences_deinit(&profiles);
    wt_comparison_deinit(&comparison);
    for (size_t i = 0; i < WT_COUNT(inputs); i++) wt_input_close(&inputs[i]);
    return error ? error : wt_terminal_finish();
}

int wt_command_diff(int argc, char **argv) {
    struct options options = {wt_comparing_defaults(), DEFAULT_TOP, false};
    const char *paths[2];
    struct wt_error *error = wt_arguments_parse_several(argc, argv, flags, WT_COUNT(flags), &options, paths, 2);
    if (!error && options.common.help) {
        print_help();
        return 0;
    }
    if (!error && !paths[1])
        error = wt_error_new(WT_ERROR_USAGE, "diff needs two recordings, as in `warptape diff before after`");
    const bool binaries = !error && wt_builds_named(paths);
    if (!error) error = wt_comparing_check(&options.common, binaries);
    signal(SIGPIPE, SIG_IGN);
    if (!error) error = (binaries ? compare_builds : compare)(&options, paths);
    return error ? wt_terminal_fail(error) : 0;
}
