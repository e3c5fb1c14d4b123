/* The configuration file: an option on each line. */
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
