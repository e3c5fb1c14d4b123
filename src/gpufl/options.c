#include "gpufl/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/files.h"
#include "base/units.h"
#include "json/tree.h"

enum { MAX_FILE_BYTES = 1 << 20 };

const char *const wt_gpufl_engine_names[] = {"None",
                                             "Monitor",
                                             "Trace",
                                             "PcSampling",
                                             "SassMetrics",
                                             "RangeProfiler",
                                             "PcSamplingWithSass",
                                             "Deep",
                                             "PmSampling",
                                             "RangeProfilerKernelReplay",
                                             NULL};
static const char *const backends[] = {"Auto", "Nvidia", "Amd", "None", NULL};
static const char *const layouts[] = {"flat", "session", NULL};
static const char *const arms[] = {"always", "window", NULL};
/* Off and on in turn. */
static const char *const switches[] = {"false", "true", "0", "1", "no", "yes", "off", "on", NULL};

enum type { SWITCH, NUMBER, SIZE, TEXT, GIVEN, CHOICE, CHOICES };

#define FIELD(name) offsetof(struct wt_gpufl_options, name), sizeof((struct wt_gpufl_options *)0)->name
/* It is checked, and has no effect. */
#define NO_FIELD 0, 0

static const struct option {
    const char *name, *variable; /* either may be NULL */
    enum type type;
    size_t offset, size;
    const char *const *choices;
} table[] = {
    {"app_name", "GPUFL_APP_NAME", TEXT, FIELD(app_name), NULL},
    {"log_path", "GPUFL_LOG_DIR", TEXT, FIELD(log_path), NULL},
    {"config_file", "GPUFL_CONFIG_FILE", TEXT, FIELD(config_file), NULL},
    {"enabled", NULL, SWITCH, FIELD(enabled), NULL},
    {"enable_debug_output", "GPUFL_DEBUG", SWITCH, FIELD(debug), NULL},
    {"backend", NULL, CHOICE, FIELD(backend), backends},
    {"profiling_engine", "GPUFL_PROFILING_ENGINE", CHOICES, FIELD(engines), wt_gpufl_engine_names},
    {NULL, "GPUFL_ENGINE_COMBO", CHOICES, FIELD(engines), wt_gpufl_engine_names},
    {"enable_profiling", NULL, SWITCH, FIELD(profiling), NULL},
    {"enable_perf_scope", NULL, SWITCH, FIELD(perf_scope), NULL},
    {"enable_kernel_details", NULL, SWITCH, FIELD(details), NULL},
    {"enable_stack_trace", NULL, SWITCH, FIELD(stacks), NULL},
    {"enable_external_correlation", NULL, SWITCH, FIELD(external), NULL},
    {"enable_synchronization", NULL, SWITCH, FIELD(synchronization), NULL},
    {"enable_memory_tracking", NULL, SWITCH, FIELD(memory), NULL},
    {"enable_cuda_graphs_tracking", NULL, SWITCH, FIELD(graphs), NULL},
    {"system_sample_rate_ms", NULL, NUMBER, FIELD(sample_ms), NULL},
    {"sampling_auto_start", NULL, SWITCH, FIELD(sample_always), NULL},
    {"continuous_system_sampling", NULL, SWITCH, FIELD(sample_always), NULL},
    {"deep_window_only", NULL, SWITCH, FIELD(window_only), NULL},
    {NULL, "GPUFL_DEEP_ARM", CHOICE, FIELD(window_only), arms},
    {NULL, "GPUFL_DEEP_AFTER_MS", NUMBER, FIELD(window_after_ms), NULL},
    {NULL, "GPUFL_DEEP_WINDOW_MS", NUMBER, FIELD(window_ms), NULL},
    {NULL, "GPUFL_DEEP_WINDOW_MAX_LAUNCHES", NUMBER, FIELD(window_launches), NULL},
    {NULL, "GPUFL_DEEP_WINDOW_COOLDOWN_MS", NUMBER, FIELD(window_cooldown_ms), NULL},
    {NULL, "GPUFL_DEEP_WHEN", GIVEN, FIELD(has_window_rule), NULL},
    {"analysis_id", "GPUFL_ANALYSIS_ID", TEXT, FIELD(analysis_id), NULL},
    {"pass_index", "GPUFL_PASS_INDEX", NUMBER, FIELD(pass_index), NULL},
    {"pass_count", "GPUFL_PASS_COUNT", NUMBER, FIELD(pass_count), NULL},
    {"log_layout", "GPUFL_LOG_LAYOUT", CHOICE, FIELD(layout), layouts},
    {"log_rotate_bytes", "GPUFL_LOG_ROTATE_BYTES", SIZE, FIELD(rotate_bytes), NULL},
    {"log_rotate_after_ms", "GPUFL_LOG_ROTATE_AFTER_MS", NUMBER, FIELD(rotate_ms), NULL},
    {"log_max_spool_bytes", "GPUFL_LOG_MAX_SPOOL_BYTES", SIZE, FIELD(max_bytes), NULL},
    {"log_min_free_bytes", "GPUFL_LOG_MIN_FREE_BYTES", SIZE, FIELD(min_free_bytes), NULL},
    /* Every line is written at once, and every kernel is kept. */
    {"flush_logs_always", "GPUFL_FLUSH_LOGS_ALWAYS", SWITCH, NO_FIELD, NULL},
    {"kernel_sample_rate_ms", NULL, NUMBER, NO_FIELD, NULL},
    /* For the server. */
    {"remote_upload", "GPUFL_REMOTE_UPLOAD", SWITCH, FIELD(remote_upload), NULL},
    {"config_name", "GPUFL_CONFIG_NAME", TEXT, FIELD(config_name), NULL},
    {"remote_config", "GPUFL_REMOTE_CONFIG", TEXT, FIELD(backend_url), NULL},
    {"backend_url", "GPUFL_BACKEND_URL", TEXT, FIELD(backend_url), NULL},
    {"api_key", "GPUFL_API_KEY", TEXT, FIELD(api_key), NULL},
    {"api_path", "GPUFL_API_PATH", TEXT, FIELD(api_path), NULL},
    /* For the engines. */
    {"enable_source_collection", NULL, SWITCH, FIELD(source), NULL},
    {NULL, "GPUFL_PC_SAMPLING_PERIOD", NUMBER, FIELD(pc_period_log2), NULL},
    {NULL, "GPUFL_DEEP_PC_ONLY", SWITCH, FIELD(pc_only), NULL},
    {NULL, "GPUFL_SASS_METRICS_ONLY", SWITCH, FIELD(sass_only), NULL},
    {"pm_sampling_interval_us", NULL, NUMBER, FIELD(pm_interval_us), NULL},
    {"pm_sampling_max_samples", NULL, NUMBER, NO_FIELD, NULL},
    {"pm_sampling_preset", NULL, GIVEN, NO_FIELD, NULL},
    {"pm_sampling_metrics", NULL, TEXT, FIELD(pm_metrics), NULL},
    {"pm_sampling_scope_only", NULL, SWITCH, NO_FIELD, NULL},
};

/* What a server may choose: how much is measured, and never a place, a name or an address. */
static const char *const remote_names[] = {"profiling_engine",
                                           "enable_kernel_details",
                                           "enable_stack_trace",
                                           "enable_source_collection",
                                           "enable_external_correlation",
                                           "enable_synchronization",
                                           "enable_memory_tracking",
                                           "enable_cuda_graphs_tracking",
                                           "system_sample_rate_ms",
                                           "kernel_sample_rate_ms",
                                           "sampling_auto_start",
                                           "continuous_system_sampling",
                                           "deep_window_only",
                                           "flush_logs_always",
                                           "pm_sampling_interval_us",
                                           "pm_sampling_max_samples",
                                           "pm_sampling_preset",
                                           "pm_sampling_metrics",
                                           "pm_sampling_scope_only",
                                           NULL};

static const struct option *find_option(const char *name, size_t length) {
    for (size_t i = 0; i < WT_COUNT(table); i++)
        if (table[i].name && strlen(table[i].name) == length && memcmp(table[i].name, name, length) == 0)
            return &table[i];
    return NULL;
}

/* Python spells None with an underscore. */
static uint64_t find_choice(const char *const *choices, const char *text, size_t length) {
    while (length && *text == ' ') text++, length--;
    while (length && (text[length - 1] == '_' || text[length - 1] == ' ')) length--;
    for (size_t i = 0; choices[i]; i++)
        if (strlen(choices[i]) == length && strncasecmp(choices[i], text, length) == 0) return i;
    return WT_ABSENT;
}

static uint64_t find_choices(const char *const *choices, const char *text) {
    for (uint64_t bits = 0;; text++) {
        const size_t length = strcspn(text, ",");
        const uint64_t choice = find_choice(choices, text, length);
        if (choice == WT_ABSENT) return WT_ABSENT;
        bits |= UINT64_C(1) << choice;
        if (!*(text += length)) return bits;
    }
}

/* Small enough to be multiplied into nanoseconds. JSON's writers may add a fraction of zero. */
static uint64_t read_number(const char *text) {
    const char *point = strchr(text, '.');
    const uint64_t value = wt_node_integer(&(struct wt_node){.text = text});
    return value < UINT64_C(1) << 40 && !(point && point[1 + strspn(point + 1, "0")]) ? value : WT_ABSENT;
}

static uint64_t read_value(const struct option *option, const char *text) {
    uint64_t value;
    switch (option->type) {
    case SWITCH: return (value = find_choice(switches, text, strlen(text))) == WT_ABSENT ? WT_ABSENT : value % 2;
    case NUMBER: return read_number(text);
    case SIZE: return wt_parse_bytes(text, &value) ? value : WT_ABSENT;
    case TEXT: return strlen(text) < option->size ? 1 : WT_ABSENT;
    case CHOICE: return find_choice(option->choices, text, strlen(text));
    case CHOICES: return find_choices(option->choices, text);
    default: return 1;
    }
}

static struct wt_error *refuse(const struct option *option, const char *text, const char *origin) {
    static const char *const wishes[CHOICES + 1] = {[SWITCH] = "true or false",
                                                    [NUMBER] = "a whole number, 0 or more",
                                                    [SIZE] = "a number of bytes, such as 65536 or 64MiB"};
    char list[256] = "one of";
    for (size_t i = 0; option->choices && option->choices[i]; i++)
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s %s", i ? "," : "", option->choices[i]);
    return wt_error_new(WT_ERROR_USAGE, "%s: '%.80s' is not %s", origin, text,
                        option->choices ? list : wishes[option->type]);
}

/* As in gpufl, an empty text is none. */
static struct wt_error *set(struct wt_gpufl_options *options, const struct option *option, const char *text,
                            const char *origin) {
    if (!*text && (option->type == TEXT || option->type == GIVEN)) return NULL;
    const uint64_t value = read_value(option, text);
    if (value == WT_ABSENT && option->type == TEXT)
        return wt_error_new(WT_ERROR_USAGE, "%s: it is longer than %zu bytes", origin, option->size - 1);
    if (value == WT_ABSENT) return refuse(option, text, origin);
    char *field = (char *)options + option->offset;
    if (option->type == TEXT)
        snprintf(field, option->size, "%s", text);
    else
        memcpy(field, &value, option->size);
    /* With its new name came a new meaning for false. */
    options->sample_in_scopes |= option->name && strcmp(option->name, "continuous_system_sampling") == 0;
    return NULL;
}

void wt_gpufl_options_complain(struct wt_gpufl_options *options, struct wt_error *error) {
    if (error && options->complaint_count < WT_GPUFL_MAX_COMPLAINTS)
        options->complaints[options->complaint_count++] = error;
    else
        wt_error_free(error);
}

static struct wt_error *set_list(struct wt_gpufl_options *options, const struct option *option,
                                 const struct wt_node *list, const char *origin) {
    char text[WT_GPUFL_LIST_BYTES + 1] = "";
    for (const struct wt_node *item = NULL; (item = wt_node_next(list, item));) {
        if (item->type != WT_NODE_TEXT) return wt_error_new(WT_ERROR_USAGE, "%s: it takes a list of names", origin);
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%s", *text ? "," : "", item->text);
    }
    return set(options, option, text, origin);
}

static void take_members(struct wt_gpufl_options *options, const struct wt_node *root, const char *path, bool remote) {
    for (const struct wt_node *member = NULL; (member = wt_node_next(root, member));) {
        const struct option *option = find_option(member->key, strlen(member->key));
        char origin[PATH_MAX + 64];
        snprintf(origin, sizeof origin, "%s: %.60s", path, member->key);
        if (!option)
            wt_gpufl_options_complain(options, wt_error_new(WT_ERROR_USAGE, "%s: gpufl has no such option", origin));
        else if (remote && find_choice(remote_names, option->name, strlen(option->name)) == WT_ABSENT)
            wt_gpufl_options_complain(options, wt_error_new(WT_ERROR_USAGE, "%s: a server may not set it", origin));
        else if (member->type == WT_NODE_ARRAY && option->offset == offsetof(struct wt_gpufl_options, pm_metrics))
            wt_gpufl_options_complain(options, set_list(options, option, member, origin));
        else if (member->type >= WT_NODE_ARRAY && option->type != GIVEN)
            wt_gpufl_options_complain(
                options, wt_error_new(WT_ERROR_USAGE, "%s: it takes one value, not a list or an object", origin));
        else if (member->type != WT_NODE_NULL)
            wt_gpufl_options_complain(options, set(options, option, member->text, origin));
    }
}

static struct wt_error *read_text(struct wt_gpufl_options *options, const char *text, size_t size, const char *origin,
                                  bool remote) {
    struct wt_json_tree tree = {0};
    struct wt_error *error = NULL;
    const struct wt_node *root = wt_json_tree_parse(&tree, text, size);
    if (!root)
        error = wt_error_new(WT_ERROR_FORMAT, "%s is not JSON in UTF-8 (%s)", origin, tree.problem);
    else if (root->type != WT_NODE_OBJECT)
        error = wt_error_new(WT_ERROR_FORMAT, "%s is not one JSON object, as in {\"name\": value}", origin);
    else
        take_members(options, root, origin, remote);
    wt_json_tree_deinit(&tree);
    return error;
}

static struct wt_error *read_file(struct wt_gpufl_options *options, const char *path) {
    char *text = malloc(MAX_FILE_BYTES);
    if (!text) return wt_error_no_memory();
    const ssize_t size = wt_read_file(path, text, MAX_FILE_BYTES);
    struct wt_error *error = size < 0 ? wt_error_system("cannot read the configuration file %s", path)
                                      : read_text(options, text, (size_t)size, path, false);
    free(text);
    return error;
}

static void read_variables(struct wt_gpufl_options *options) {
    for (size_t i = 0; i < WT_COUNT(table); i++) {
        const char *text = table[i].variable ? getenv(table[i].variable) : NULL;
        if (text && *text) wt_gpufl_options_complain(options, set(options, &table[i], text, table[i].variable));
    }
}

static struct wt_error *read_arguments(struct wt_gpufl_options *options, const char *const *arguments) {
    struct wt_error *error = NULL;
    for (; arguments && *arguments && !error; arguments++) {
        const size_t length = strcspn(*arguments, "=");
        const struct option *option = find_option(*arguments, length);
        if (!option) return wt_error_new(WT_ERROR_USAGE, "%.*s: gpufl has no such option", (int)length, *arguments);
        if (!(*arguments)[length]) return wt_error_new(WT_ERROR_USAGE, "%s: it needs '=' and a value", option->name);
        error = set(options, option, *arguments + length + 1, option->name);
    }
    return error;
}

/* The legacy flags yield to any engine of the same source, but for the one that was the default. */
static void apply_legacy_flags(struct wt_gpufl_options *options) {
    const bool yields = options->engines && options->engines != UINT64_C(1) << WT_GPUFL_PC_SAMPLING;
    if (!yields && !options->profiling)
        options->engines = UINT64_C(1) << WT_GPUFL_NONE;
    else if (!yields && options->perf_scope)
        options->engines = UINT64_C(1) << WT_GPUFL_RANGE_PROFILER;
    options->profiling = true;
    options->perf_scope = false;
}

static void set_defaults(struct wt_gpufl_options *options) {
    *options = (struct wt_gpufl_options){
        .app_name = "gpufl",
        .enabled = true,
        .profiling = true,
        .external = true,
        .synchronization = true,
        .memory = WT_ABSENT,
        .window_after_ms = WT_ABSENT,
        .pass_index = WT_ABSENT,
        .pass_count = WT_ABSENT,
        .min_free_bytes = WT_ABSENT,
    };
}

struct wt_error *wt_gpufl_options_load(struct wt_gpufl_options *options, const char *const *arguments,
                                       const char *remote) {
    /* A first pass checks the arguments, and finds the file. */
    set_defaults(options);
    read_variables(options);
    struct wt_error *error = read_arguments(options, arguments);
    if (error) return error;
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%s", options->config_file);
    wt_gpufl_options_deinit(options);

    set_defaults(options);
    if (remote)
        wt_gpufl_options_complain(options,
                                  read_text(options, remote, strlen(remote), "the remote configuration", true));
    if (*file) wt_gpufl_options_complain(options, read_file(options, file));
    apply_legacy_flags(options);
    read_variables(options);
    const uint64_t earlier_engines = options->engines;
    options->engines = 0;
    error = read_arguments(options, arguments);
    apply_legacy_flags(options);
    if (!options->engines) options->engines = earlier_engines;

    const char *disabled = getenv("GPUFL_DISABLED");
    if (disabled && read_value(&(struct option){.type = SWITCH}, disabled) == 1) options->enabled = false;
    return error;
}

void wt_gpufl_options_deinit(struct wt_gpufl_options *options) {
    while (options->complaint_count) wt_error_free(options->complaints[--options->complaint_count]);
}
