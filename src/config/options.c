#include "config/options.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/units.h"
#include "config/engines.h"
#include "config/rules.h"

#define FIELD(name) offsetof(struct wt_options, name)
enum { RECORD = WT_MODE_RECORD, WATCH = WT_MODE_WATCH, BOTH = RECORD | WATCH, MAX_RULES_BYTES = 1000 };
enum { PROFILE = BOTH | WT_MODE_PROFILE };
enum { MAX_URL_BYTES = 1000 };

// clang-format off
const struct wt_option wt_option_table[] = {
    {"output", 'o', BOTH, WT_OPTION_PATH, FIELD(output), "DIR", "warptape-out", 0, 0,
     "where the recording goes"},
    {"engines", 0, BOTH, WT_OPTION_TEXT, FIELD(engines), "LIST", NULL, 0, 0,
     "profile with pc, counters, sass, pm or scopes"},
    {"kernel", 'k', PROFILE, WT_OPTION_TEXT, FIELD(kernel), "LIST", NULL, 0, 0,
     "measure the kernels whose names contain these"},
    {"skip", 0, PROFILE, WT_OPTION_COUNT, FIELD(skip), "N", "0", 0, INT64_MAX,
     "launches of each kernel to let pass first"},
    {"count", 0, PROFILE, WT_OPTION_COUNT, FIELD(count), "N", "1", 1, INT64_MAX,
     "launches of each kernel to measure"},
    {"max-kernels", 0, PROFILE, WT_OPTION_COUNT, FIELD(max_kernels), "N", "64", 1, INT64_MAX,
     "most kernels to measure"},
    {"metrics", 0, PROFILE, WT_OPTION_TEXT, FIELD(metrics), "LIST", NULL, 0, 0,
     "counters to collect; 'default' is the usual ones"},
    {"cache", 0, PROFILE, WT_OPTION_CHOICE, FIELD(cold), "warm|cold", "warm", 0, 0,
     "whether L2 is emptied before each pass"},
    {"replay", 0, PROFILE, WT_OPTION_CHOICE, FIELD(replay), "off|on", "on", 0, 0,
     "off takes each pass from a launch of the job's"},
    {"counter-scope", 0, PROFILE, WT_OPTION_TEXT, FIELD(counter_scope), "NAME", NULL, 0, 0,
     "the ranges that the scopes engine measures"},
    {"pc-period", 0, PROFILE, WT_OPTION_COUNT, FIELD(pc_period), "CYCLES", "32768", 32, INT32_MAX,
     "between PC samples, as a power of two"},
    {"pm-period", 0, PROFILE, WT_OPTION_DURATION, FIELD(pm_period_ns), "DURATION", "1ms", 10 * WT_US, WT_SECOND,
     "between PM samples"},
    {"pm-metrics", 0, PROFILE, WT_OPTION_TEXT, FIELD(pm_metrics), "LIST", NULL, 0, 0,
     "counters that the pm engine samples"},
    {"rerun", 0, RECORD | WT_MODE_PROFILE, WT_OPTION_SWITCH, FIELD(rerun), NULL, NULL, 0, 0,
     "run the program once for times, and again for engines"},
    {"source", 0, PROFILE, WT_OPTION_SWITCH, FIELD(source), NULL, NULL, 0, 0,
     "store the kernels' source text"},
    {"graphs", 0, RECORD, WT_OPTION_CHOICE, FIELD(graphs), "nodes|launches", "nodes", 0, 0,
     "a record for each graph node, or each launch"},
    {"all-calls", 0, RECORD, WT_OPTION_SWITCH, FIELD(all_calls), NULL, NULL, 0, 0,
     "record every runtime and driver call"},
    {"stacks", 0, WATCH, WT_OPTION_SWITCH, FIELD(stacks), NULL, NULL, 0, 0,
     "record the native stack of each launch in a window"},
    {"stacks", 0, RECORD, WT_OPTION_SWITCH, FIELD(stacks), NULL, NULL, 0, 0,
     "record the native stack of each launch"},
    {"unified-memory", 0, RECORD, WT_OPTION_SWITCH, FIELD(unified_memory), NULL, NULL, 0, 0,
     "record migrations and page faults"},
    {"torch", 0, BOTH, WT_OPTION_SWITCH, FIELD(torch), NULL, NULL, 0, 0,
     "name each kernel's PyTorch operator, module and line"},
    {"python", 0, BOTH, WT_OPTION_SWITCH, FIELD(python), NULL, NULL, 0, 0,
     "name the Python line that launched each kernel"},
    {"profiler-range", 0, RECORD, WT_OPTION_SWITCH, FIELD(profiler_range), NULL, NULL, 0, 0,
     "trace only between cudaProfilerStart and Stop"},
    {"stall", 0, WATCH, WT_OPTION_DURATION, FIELD(stall_ns), "DURATION", "10s", 500 * WT_MS, INT64_MAX,
     "report work that is stuck for this long"},
    {"checkpoint-every", 0, WATCH, WT_OPTION_COUNT, FIELD(checkpoint_every), "N", "64", 0, 1 << 16,
     "launches between marks of the GPU's progress"},
    {"history", 0, WATCH, WT_OPTION_SIZE, FIELD(history_bytes), "SIZE", "8MiB", 64 * WT_KIB, INT64_MAX,
     "newest events to keep before they are summed"},
    {"rule", 0, WATCH, WT_OPTION_RULES, FIELD(rules), "RULE", NULL, 0, 0,
     "open a trace window on, say, 'step > 1.5x'"},
    {"cooldown", 0, WATCH, WT_OPTION_DURATION, FIELD(cooldown_ns), "DURATION", "1m", 0, INT64_MAX,
     "time between windows that rules open"},
    {"max-windows", 0, WATCH, WT_OPTION_COUNT, FIELD(max_windows), "N", "10", 1, INT64_MAX,
     "most windows that rules open in a process"},
    {"warm-up", 0, WATCH, WT_OPTION_DURATION, FIELD(warm_up_ns), "DURATION", "30s", 0, INT64_MAX,
     "time that rules ignore at the start"},
    {"every", 0, WATCH, WT_OPTION_DURATION, FIELD(every_ns), "DURATION", NULL, WT_SECOND, INT64_MAX,
     "open a trace window on a schedule"},
    {"scope", 0, RECORD, WT_OPTION_TEXT, FIELD(scope), "NAME", NULL, 0, 0,
     "trace only inside NVTX ranges of this name"},
    {"delay", 0, BOTH, WT_OPTION_DURATION, FIELD(delay_ns), "DURATION", NULL, 0, INT64_MAX,
     "begin to trace this long after CUDA starts"},
    {"duration", 0, BOTH, WT_OPTION_DURATION, FIELD(duration_ns), "DURATION", NULL, WT_MS, INT64_MAX,
     "trace for this long at a time"},
    {"launches", 0, BOTH, WT_OPTION_COUNT, FIELD(launches), "N", NULL, 0, INT64_MAX,
     "trace this many launches at a time"},
    {"telemetry", 0, WATCH, WT_OPTION_DURATION, FIELD(telemetry_ns), "DURATION", "1s", 10 * WT_MS, INT64_MAX,
     "time between samples, 0 for none"},
    {"telemetry", 0, RECORD, WT_OPTION_DURATION, FIELD(telemetry_ns), "DURATION", "100ms", 10 * WT_MS, INT64_MAX,
     "time between samples, 0 for none"},
    {"gpm", 0, BOTH, WT_OPTION_SWITCH, FIELD(gpm), NULL, NULL, 0, 0,
     "also sample SM, tensor, DRAM and link activity"},
    {"max-hold", 0, BOTH, WT_OPTION_DURATION, FIELD(max_hold_ns), "DURATION", "1s", WT_SECOND, INT64_MAX,
     "time a kernel may hold back other streams"},
    {"max-size", 0, BOTH, WT_OPTION_SIZE, FIELD(max_bytes), "SIZE", "2GiB", 64 * WT_KIB, INT64_MAX,
     "drop the oldest records beyond this"},
    {"max-age", 0, BOTH, WT_OPTION_DURATION, FIELD(max_age_ns), "DURATION", NULL, WT_SECOND, INT64_MAX,
     "drop records older than this"},
    {"min-free", 0, BOTH, WT_OPTION_SIZE, FIELD(min_free_bytes), "SIZE", NULL, 0, INT64_MAX,
     "disk space to leave (1GiB, or 5% if less)"},
    {"ring-size", 0, RECORD, WT_OPTION_SIZE, FIELD(ring_bytes), "SIZE", "8MiB", WT_MIB, 4 * WT_GIB,
     "buffer between a process and its writer"},
    {"ring-size", 0, WATCH, WT_OPTION_SIZE, FIELD(ring_bytes), "SIZE", "4MiB", WT_MIB, 4 * WT_GIB,
     "buffer between a process and its writer"},
    {"ring-dir", 0, BOTH, WT_OPTION_PATH, FIELD(ring_dir), "DIR", NULL, 0, 0,
     "local directory for that buffer"},
    {"cupti", 0, BOTH, WT_OPTION_PATH, FIELD(cupti), "FILE", NULL, 0, 0,
     "the libcupti to load if the program has none"},
    {"job", 0, BOTH, WT_OPTION_TEXT, FIELD(job), "NAME", NULL, 0, 0,
     "a label, in place of the scheduler's job id"},
    {"push", 0, BOTH, WT_OPTION_TEXT, FIELD(push), "URL", NULL, 0, 0,
     "also send the recording to `warptape serve`"},
    {"api-key-file", 0, BOTH, WT_OPTION_PATH, FIELD(api_key_file), "FILE", NULL, 0, 0,
     "holds its write key; else WARPTAPE_API_KEY does"},
    {"push-wait", 0, BOTH, WT_OPTION_DURATION, FIELD(push_wait_ns), "DURATION", NULL, 0, INT64_MAX,
     "after the job, wait this long for the last to be sent"},
    {"config-name", 0, BOTH, WT_OPTION_TEXT, FIELD(config_name), "NAME", NULL, 0, 0,
     "begin with a collector's options of this name"},
    {"config-url", 0, BOTH, WT_OPTION_TEXT, FIELD(config_url), "URL", NULL, 0, 0,
     "that collector, unless it is the one of --push"},
    {"quiet", 'q', BOTH, WT_OPTION_SWITCH, FIELD(quiet), NULL, NULL, 0, 0,
     "print no summary"},
    {0},
};
// clang-format on

/* ASCII only: the job's locale must not change what an option is called. */
static char canonical(char c) { return (char)(c == '-' ? '_' : c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c); }

const struct wt_option *wt_option_find(const struct wt_options *options, const char *name, size_t length) {
    const struct wt_option *found = NULL;
    for (const struct wt_option *option = wt_option_table; option->name; option++) {
        size_t i = 0;
        while (i < length && option->name[i] && canonical(name[i]) == canonical(option->name[i])) i++;
        if (i == length && !option->name[i] && (!found || wt_option_applies(options, option))) found = option;
    }
    return found;
}

struct variable {
    char name[64];
};

static struct variable variable_of(const struct wt_option *option) {
    struct variable variable;
    snprintf(variable.name, sizeof variable.name, "WARPTAPE_%s", option->name);
    for (char *c = variable.name; *c; c++) *c = canonical(*c);
    return variable;
}

/* The `index`th of the words between bars, and its length; NULL past the last. */
static const char *choice_at(const char *choices, uint64_t index, size_t *length) {
    for (; choices && index; index--)
        if ((choices = strchr(choices, '|'))) choices++;
    if (choices) *length = strcspn(choices, "|");
    return choices;
}

static bool parse_choice(const char *choices, const char *text, uint64_t *index) {
    size_t length;
    const char *choice;
    for (*index = 0; (choice = choice_at(choices, *index, &length)); ++*index)
        if (strlen(text) == length && strncasecmp(text, choice, length) == 0) return true;
    return false;
}

static struct wt_error *refuse(const char *origin, const char *text, const char *expected, const char *detail) {
    return wt_error_new(WT_ERROR_USAGE, "%s: '%s' is not %s%s", origin, text, expected, detail);
}

static const struct quantity {
    bool (*parse)(const char *text, uint64_t *value);
    struct wt_figure (*format)(uint64_t value);
    const char *example;
} quantities[] = {
    [WT_OPTION_SIZE] = {wt_parse_bytes, wt_format_bytes, "a size such as 500M or 2GiB"},
    [WT_OPTION_DURATION] = {wt_parse_duration, wt_format_duration, "a duration such as 250ms, 10s or 2h"},
    [WT_OPTION_COUNT] = {wt_parse_integer, wt_format_count, "a whole number"},
};

static struct wt_error *parse_number(const struct wt_option *option, const char *text, const char *origin,
                                     uint64_t *value) {
    if (option->type == WT_OPTION_SWITCH) {
        if (!parse_choice("0|1|off|on|no|yes|false|true", text, value)) return refuse(origin, text, "on or off", "");
        *value %= 2;
        return NULL;
    }
    if (option->type == WT_OPTION_CHOICE)
        return parse_choice(option->argument, text, value) ? NULL : refuse(origin, text, "one of ", option->argument);
    const struct quantity *quantity = &quantities[option->type];
    if (!quantity->parse(text, value)) return refuse(origin, text, quantity->example, "");
    if (*value < option->least && (*value || option->type != WT_OPTION_DURATION))
        return refuse(origin, text, "at least ", quantity->format(option->least).text);
    return *value > option->most ? refuse(origin, text, "at most ", quantity->format(option->most).text) : NULL;
}

static struct wt_error *add_rules(struct wt_options *options, const char *text, const char *origin) {
    const size_t used = options->adding_rules ? strlen(options->rules) : 0;
    if (used + strlen(text) > MAX_RULES_BYTES)
        return wt_error_new(WT_ERROR_USAGE, "%s: all rules together may have %d characters", origin, MAX_RULES_BYTES);
    struct wt_error *error = wt_rules_check(text, origin);
    if (error) return error;
    snprintf(options->rules + used, sizeof options->rules - used, "%s%s", used ? "; " : "", text);
    options->adding_rules = true;
    return NULL;
}

struct wt_error *wt_option_set(struct wt_options *options, const struct wt_option *option, const char *text,
                               const char *origin) {
    char *field = (char *)options + option->offset;
    if (!wt_option_applies(options, option)) return NULL;
    if (!*text) return wt_error_new(WT_ERROR_USAGE, "%s: the value is empty", origin);
    if (option->type == WT_OPTION_RULES) return add_rules(options, text, origin);
    /* No shell has expanded a file's value, nor one after "=". */
    const char *home = option->type == WT_OPTION_PATH && strncmp(text, "~/", 2) == 0 ? getenv("HOME") : NULL;
    if (home && *home == '/' && wt_path(field, "%s%s", home, text + 1)) return NULL;
    if (option->type == WT_OPTION_PATH || option->type == WT_OPTION_TEXT) {
        if (option->type == WT_OPTION_PATH ? wt_path_absolute(text, field) : wt_path(field, "%s", text)) return NULL;
        return wt_error_new(WT_ERROR_USAGE, "%s: %m", origin);
    }
    return parse_number(option, text, origin, (uint64_t *)field);
}

struct wt_error *wt_options_apply(struct wt_options *options, const char *setting) {
    const size_t length = strcspn(setting, "=");
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)wt_min(length, sizeof name), setting);
    const struct wt_option *option = wt_option_find(options, setting, length);
    if (!option) return wt_error_new(WT_ERROR_USAGE, "%s: there is no such option; see `warptape record --help`", name);
    if (!wt_option_applies(options, option))
        return wt_error_new(WT_ERROR_USAGE, "%s: this option is only for `warptape watch`", name);
    if (!setting[length] && option->type != WT_OPTION_SWITCH)
        return wt_error_new(WT_ERROR_USAGE, "%s: it needs a value, as in %s=%s", name, name, option->argument);
    return wt_option_set(options, option, setting[length] ? setting + length + 1 : "on", name);
}

struct wt_error *wt_options_load(struct wt_options *options, enum wt_mode mode, const char *file) {
    return wt_options_load_over(options, mode, file, NULL);
}

struct wt_error *wt_options_load_over(struct wt_options *options, enum wt_mode mode, const char *file,
                                      struct wt_remote_config *remote) {
    *options = (struct wt_options){.min_free_bytes = WT_ABSENT, .watching = mode == WT_MODE_WATCH};
    /* The default output cannot be resolved in a deleted working directory, which matters only if it is used. */
    for (const struct wt_option *option = wt_option_table; option->name; option++)
        if (option->fallback) wt_error_free(wt_option_set(options, option, option->fallback, option->name));
    if (!file) file = getenv(WT_CONFIG_VARIABLE);
    struct wt_error *error = remote ? wt_options_read_remote(options, remote) : NULL;
    options->adding_rules = false;
    if (!error && file && *file) error = wt_options_read_file(options, file);
    options->adding_rules = false;
    for (const struct wt_option *option = wt_option_table; !error && option->name; option++) {
        const struct variable variable = variable_of(option);
        const char *text = getenv(variable.name);
        if (text && *text) error = wt_option_set(options, option, text, variable.name);
    }
    options->adding_rules = false;
    return error;
}

enum wt_mode wt_mode_from_environment(void) {
    const char *mode = getenv(WT_MODE_VARIABLE);
    return mode && strcmp(mode, "watch") == 0 ? WT_MODE_WATCH : WT_MODE_RECORD;
}

static struct wt_error *check_engines(const struct wt_options *options) {
    unsigned engines;
    struct wt_error *error = wt_engines_parse(options->engines, &engines);
    if (error) return error;
    if ((engines & WT_ENGINE_PM) && !options->pm_period_ns)
        return wt_error_new(WT_ERROR_USAGE, "the pm engine needs a --pm-period above 0");
    const unsigned first = wt_engines_first_pass(engines);
    if (first == engines || options->rerun) return NULL;
    char one[WT_ENGINES_TEXT_BYTES], other[WT_ENGINES_TEXT_BYTES];
    wt_engines_format(first, one);
    wt_engines_format(engines & ~first, other);
    return wt_error_new(WT_ERROR_USAGE,
                        "the engines %s and %s cannot share a run; choose between them, or let `warptape profile "
                        "--rerun` run the program once for each",
                        one, other);
}

struct wt_error *wt_options_check_url(const char *url, const char *origin) {
    const size_t scheme = strncmp(url, "http://", 7) == 0 ? 7 : strncmp(url, "https://", 8) == 0 ? 8 : 0;
    if (!scheme || strchr("/:", url[scheme]) || strpbrk(url, " \t\r\n") || strlen(url) > MAX_URL_BYTES)
        return wt_error_new(WT_ERROR_USAGE,
                            "%s needs a collector's address with its scheme, such as http://127.0.0.1:8470", origin);
    if (!strpbrk(url, "@?#")) return NULL;
    return wt_error_new(WT_ERROR_USAGE,
                        "%s needs an address without a password or a query; put the key in WARPTAPE_API_KEY, or name "
                        "its file with --api-key-file",
                        origin);
}

struct wt_error *wt_options_check(const struct wt_options *options) {
    struct wt_error *refusal = check_engines(options);
    if (refusal) return refusal;
    if ((options->delay_ns != 0) + (*options->scope != '\0') + options->profiler_range > 1)
        return wt_error_new(WT_ERROR_USAGE, "--delay, --scope and --profiler-range each say when to trace; choose one");
    if (options->gpm && !options->telemetry_ns)
        return wt_error_new(WT_ERROR_USAGE, "--gpm needs telemetry, which --telemetry 0 switches off");
    struct wt_rules rules = {0};
    struct wt_error *error = *options->rules ? wt_rules_parse(options->rules, "--rule", &rules) : NULL;
    for (size_t i = 0; !error && !options->telemetry_ns && i < rules.count; i++)
        if (rules.items[i].metric == WT_METRIC_UTILIZATION)
            error = wt_error_new(WT_ERROR_USAGE, "the rule '%s' needs telemetry, which --telemetry 0 switches off",
                                 rules.items[i].text);
    if (!error && *options->config_url) error = wt_options_check_url(options->config_url, "--config-url");
    if (!error && *options->push) error = wt_options_check_url(options->push, "--push");
    if (error) return error;
    if (options->every_ns && options->duration_ns >= options->every_ns)
        return wt_error_new(WT_ERROR_USAGE, "a --duration of %s leaves no time between windows at --every %s",
                            wt_format_duration(options->duration_ns).text, wt_format_duration(options->every_ns).text);
    return NULL;
}

struct wt_error *wt_options_make_directories(const struct wt_options *options) {
    /* A full disk is no reason to keep the job from running. A wrong directory is, while it can still be corrected. */
    if ((!wt_make_directories(options->output) || access(options->output, W_OK) != 0) && errno != ENOSPC &&
        errno != EDQUOT)
        return wt_error_new(WT_ERROR_USAGE, "cannot record into %s: %m; choose another output directory",
                            options->output);
    if (*options->ring_dir && !wt_make_directories(options->ring_dir))
        return wt_error_new(WT_ERROR_USAGE, "cannot use %s for rings: %m", options->ring_dir);
    return NULL;
}

/* Empty for an option that is unset. */
static void format_value(const struct wt_options *options, const struct wt_option *option, char text[PATH_MAX]) {
    const char *field = (const char *)options + option->offset;
    if (option->type == WT_OPTION_PATH || option->type == WT_OPTION_TEXT || option->type == WT_OPTION_RULES) {
        wt_path(text, "%s", field);
        return;
    }
    const uint64_t value = *(const uint64_t *)field;
    size_t length = 0;
    const char *choice = option->type == WT_OPTION_CHOICE ? choice_at(option->argument, value, &length) : NULL;
    if (choice)
        wt_path(text, "%.*s", (int)length, choice);
    else if (value == WT_ABSENT)
        *text = '\0';
    else
        wt_path(text, "%" PRIu64 "%s", value, option->type == WT_OPTION_DURATION ? "ns" : "");
}

struct wt_error *wt_options_export(const struct wt_options *options) {
    unsetenv(WT_CONFIG_VARIABLE);
    if (setenv(WT_MODE_VARIABLE, options->watching ? "watch" : "record", 1) != 0) return wt_error_no_memory();
    for (const struct wt_option *option = wt_option_table; option->name; option++) {
        if (!wt_option_applies(options, option)) continue;
        char text[PATH_MAX];
        format_value(options, option, text);
        if (*text && setenv(variable_of(option).name, text, 1) != 0) return wt_error_no_memory();
    }
    return NULL;
}
