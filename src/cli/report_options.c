#include "cli/report_options.h"

#include <string.h>

#include "base/units.h"

enum { DEFAULT_TOP = 10 };

/* What a flag takes. */
struct value {
    bool (*parse)(const char *text, void *field);
    const char *expected;
};

static bool parse_duration(const char *text, void *field) { return wt_parse_duration(text, field); }

static bool parse_number(const char *text, void *field) {
    return wt_parse_integer(text, field) && *(uint64_t *)field <= INT64_MAX;
}

static bool parse_count(const char *text, void *field) { return parse_number(text, field) && *(uint64_t *)field > 0; }

static bool parse_text(const char *text, void *field) {
    *(const char **)field = text;
    return *text != '\0';
}

static bool parse_color(const char *text, void *field) {
    static const char *const words[] = {
        [WT_COLOR_AUTO] = "auto", [WT_COLOR_ALWAYS] = "always", [WT_COLOR_NEVER] = "never"};
    for (size_t i = 0; i < WT_COUNT(words); i++) {
        if (strcmp(text, words[i]) != 0) continue;
        *(enum wt_color_choice *)field = (enum wt_color_choice)i;
        return true;
    }
    return false;
}

static const struct value duration = {parse_duration, "a duration such as 250ms, 1.5s or 10m"},
                          number = {parse_number, "a whole number"}, count = {parse_count, "a number from 1"},
                          name = {parse_text, "some text"}, color = {parse_color, "auto, always or never"};

#define FIELD(member) offsetof(struct wt_report_options, member)

static const struct flag {
    const char *name, *placeholder;
    const struct value *value; /* NULL for a switch */
    size_t offset;
    const char *help;
} flags[] = {
    {"--from", "TIME", &duration, FIELD(filter.from_ns), "only what starts this long into the recording, or later"},
    {"--to", "TIME", &duration, FIELD(filter.to_ns), "only what starts before then"},
    {"--scope", "NAME", &name, FIELD(filter.scope), "only this scope and all inside it: a name, a/b or a glob"},
    {"--name", "TEXT", &name, FIELD(filter.name), "only kernels whose name holds this text, or fits this glob"},
    {"--process", "PID", &number, FIELD(filter.pid), "only this process"},
    {"--rank", "N", &number, FIELD(filter.rank), "only this rank"},
    {"--device", "N", &number, FIELD(filter.device), "only this GPU, as the report numbers it"},
    {"--run", "ID", &name, FIELD(filter.run), "only this run of the directory, or `last`"},
    {"--top", "N", &count, FIELD(top), "rows in each list (10)"},
    {"--all", "", NULL, FIELD(all), "every row"},
    {"--color", "WHEN", &color, FIELD(color), "auto, always or never; auto honours NO_COLOR"},
    {"--json", "", NULL, FIELD(json), "every figure and whole names, for programs"},
    {"--help", "", NULL, FIELD(help), "this text"},
};

void wt_report_options_help(FILE *out) {
    fputs("Usage: warptape report [options] [RECORDING]\n\n"
          "Says where the time went. RECORDING is a directory that `warptape record` wrote,\n"
          "by default warptape-out.\n\n",
          out);
    for (size_t i = 0; i < WT_COUNT(flags); i++)
        fprintf(out, "  %s %-*s %s\n", flags[i].name, 14 - (int)strlen(flags[i].name), flags[i].placeholder,
                flags[i].help);
    fputs("\nExamples:\n"
          "  warptape report run\n"
          "  warptape report run --from 30s --scope step/forward --name gemm\n"
          "  warptape report run --json | jq '.kernels[0]'\n",
          out);
}

static const struct flag *find_flag(const char *argument, size_t length) {
    for (size_t i = 0; i < WT_COUNT(flags); i++)
        if (strlen(flags[i].name) == length && strncmp(flags[i].name, argument, length) == 0) return &flags[i];
    return NULL;
}

/* Takes the flag at `*index` with its value, and leaves that at the last argument it used. */
static struct wt_error *take_flag(int argc, char **argv, int *index, struct wt_report_options *options) {
    const char *argument = strcmp(argv[*index], "-h") == 0 ? "--help" : argv[*index];
    const size_t length = strcspn(argument, "=");
    const struct flag *flag = find_flag(argument, length);
    if (!flag) return wt_error_new(WT_ERROR_USAGE, "unknown option '%s'; see `warptape report --help`", argument);
    void *field = (char *)options + flag->offset;
    const char *text = argument[length] ? argument + length + 1 : NULL;
    if (!flag->value) {
        *(bool *)field = true;
        return text ? wt_error_new(WT_ERROR_USAGE, "%s takes no value", flag->name) : NULL;
    }
    if (!text && *index + 1 < argc) text = argv[++*index];
    if (!text) return wt_error_new(WT_ERROR_USAGE, "%s needs %s", flag->name, flag->value->expected);
    if (flag->value->parse(text, field)) return NULL;
    return wt_error_new(WT_ERROR_USAGE, "%s needs %s, not '%s'", flag->name, flag->value->expected, text);
}

struct wt_error *wt_report_options_parse(int argc, char **argv, struct wt_report_options *options) {
    *options = (struct wt_report_options){.filter = WT_NO_FILTER, .top = DEFAULT_TOP};
    bool flags_ended = false;
    for (int i = 1; i < argc && !options->help; i++) {
        struct wt_error *error = NULL;
        if (!flags_ended && strcmp(argv[i], "--") == 0)
            flags_ended = true;
        else if (!flags_ended && argv[i][0] == '-')
            error = take_flag(argc, argv, &i, options);
        else if (options->path)
            error = wt_error_new(WT_ERROR_USAGE, "report reads one recording, but was given '%s' and '%s'",
                                 options->path, argv[i]);
        else
            options->path = argv[i];
        if (error) return error;
    }
    if (!options->path) options->path = "warptape-out";
    if (options->filter.from_ns != WT_ABSENT && options->filter.from_ns >= options->filter.to_ns)
        return wt_error_new(WT_ERROR_USAGE, "--from must come before --to");
    return NULL;
}
