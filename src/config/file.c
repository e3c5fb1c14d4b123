/* The configuration file, and a server's: an option on each line. */
#include <stdio.h>
#include <string.h>

#include "config/lines.h"
#include "config/options.h"

static struct wt_error *read_line(void *context, char *line, const char *place) {
    struct wt_options *options = context;
    char *equals = strchr(line, '=');
    if (!equals) return wt_error_new(WT_ERROR_USAGE, "%s: expected `option = value`, found '%.60s'", place, line);
    *equals = '\0';
    const char *name = wt_lines_trim(line);
    name += strspn(name, "-");
    const struct wt_option *option = wt_option_find(options, name, strlen(name));
    if (!option)
        return wt_error_new(WT_ERROR_USAGE, "%s: unknown option '%.60s'; see `warptape %s --help`", place, name,
                            options->watching ? "watch" : "record");
    const char *value = wt_lines_unquote(wt_lines_trim(equals + 1), option->type == WT_OPTION_RULES);
    if (!value) return wt_error_new(WT_ERROR_USAGE, "%s: the quotes around the value of %s do not match", place, name);
    char origin[PATH_MAX + 128];
    snprintf(origin, sizeof origin, "%s: %s", place, option->name);
    return wt_option_set(options, option, value, origin);
}

struct wt_error *wt_options_read_file(struct wt_options *options, const char *path) {
    return wt_lines_read(path, "configuration", read_line, options);
}

/* How much is measured, and when. Never a path, an address, a label, code to load, or the job's memory and the disk's
 * reserve: a new option stays local until it is listed here. */
static const char *const remote_names[] = {"graphs",
                                           "all-calls",
                                           "stacks",
                                           "unified-memory",
                                           "profiler-range",
                                           "stall",
                                           "checkpoint-every",
                                           "history",
                                           "rule",
                                           "cooldown",
                                           "max-windows",
                                           "warm-up",
                                           "every",
                                           "scope",
                                           "delay",
                                           "duration",
                                           "launches",
                                           "telemetry",
                                           "gpm",
                                           "max-hold",
                                           "max-size",
                                           "max-age"};

struct remote_reader {
    struct wt_options *options;
    struct wt_remote_config *remote;
};

static struct wt_error *read_remote_line(void *context, char *line, const char *place) {
    const struct remote_reader *reader = context;
    const char *name = line + strspn(line, "-");
    const size_t length = strcspn(name, "= \t\xc2");
    const struct wt_option *option = wt_option_find(reader->options, name, length);
    bool allowed = false;
    for (size_t i = 0; option && i < WT_COUNT(remote_names); i++) allowed |= strcmp(option->name, remote_names[i]) == 0;
    if (allowed || !strchr(line, '=')) return read_line(reader->options, line, place);
    char *list = reader->remote->ignored;
    snprintf(list + strlen(list), sizeof reader->remote->ignored - strlen(list), "%s%.*s", *list ? ", " : "",
             (int)wt_min(length, 40), name);
    return NULL;
}

struct wt_error *wt_options_read_remote(struct wt_options *options, struct wt_remote_config *remote) {
    return wt_lines_read_text(remote->name, remote->text, strlen(remote->text), read_remote_line,
                              &(struct remote_reader){options, remote});
}
