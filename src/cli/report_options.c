#include "cli/report_options.h"

#include <unistd.h>

#include "analysis/filter_flags.h"

enum { DEFAULT_TOP = 10 };

#define FIELD(member) offsetof(struct wt_report_options, member)

static const struct wt_argument flags[] = {
    WT_FILTER_ARGUMENTS(FIELD(filter)),
    {"--kernel", "NAME", &wt_value_text, FIELD(kernel), "a profiled kernel's source and SASS, shaded by samples"},
    {"--top", "N", &wt_value_count, FIELD(top), "rows in each list (10)"},
    {"--all", "", NULL, FIELD(all), "every row"},
    {"--color", "WHEN", &wt_value_color, FIELD(color), "auto, always or never; auto honours NO_COLOR"},
    {"--json", "", NULL, FIELD(json), "every figure and whole names, for programs"},
    {"--html", "", NULL, FIELD(html), "the page of `warptape view`, as one file"},
    {"-o", "FILE", &wt_value_text, FIELD(output), "where --html writes (stdout)"},
    {"--help", "", NULL, FIELD(help), "this text"},
};

void wt_report_options_help(FILE *out) {
    fputs("Usage: warptape report [options] [RECORDING]\n\n"
          "Says where the time went. RECORDING is a directory that `warptape record` or\n"
          "`warptape watch` wrote, by default warptape-out, or another tool's trace.\n\n",
          out);
    wt_arguments_help(out, flags, WT_COUNT(flags));
    fputs("\nExamples:\n"
          "  warptape report run\n"
          "  warptape report run --from 30s --scope step/forward --name gemm\n"
          "  warptape report run --module blocks.0 --operator aten::addmm\n"
          "  warptape report run --kernel softmax\n"
          "  warptape report run --window last\n"
          "  warptape report run --html -o run.html\n"
          "  warptape report run --json | jq '.kernels[0]'\n",
          out);
}

struct wt_error *wt_report_options_parse(int argc, char **argv, struct wt_report_options *options) {
    *options = (struct wt_report_options){.filter = WT_NO_FILTER, .top = DEFAULT_TOP};
    struct wt_error *error = wt_arguments_parse(argc, argv, flags, WT_COUNT(flags), options, &options->path);
    if (error || options->help) return error;
    if ((error = wt_filter_check_flags(&options->filter))) return error;
    if (options->kernel && (options->filter.name || options->html))
        return wt_error_new(WT_ERROR_USAGE, "choose --kernel or %s, not both", options->html ? "--html" : "--name");
    if (options->kernel) options->filter.name = options->kernel;
    if (options->html && options->json) return wt_error_new(WT_ERROR_USAGE, "choose --html or --json, not both");
    if (options->output && !options->html)
        return wt_error_new(WT_ERROR_USAGE, "-o goes with --html; redirect any other form with >");
    if (options->html && !options->output && isatty(STDOUT_FILENO))
        return wt_error_new(WT_ERROR_USAGE, "--html is not for a terminal; add -o FILE");
    return NULL;
}
