#include "cli/remote.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/errand.h"
#include "cli/flags.h"

static struct wt_error *fetch(const struct wt_options *options, const char *url, char **text) {
    struct wt_bytes request = {0};
    wt_errand_add(&request, "url", url);
    wt_errand_add(&request, "name", options->config_name);
    wt_errand_add(&request, "key_file", options->api_key_file);
    return wt_errand_run(NULL, "config", &request, WT_CONFIG_PATIENCE_MS * WT_MS, text);
}

struct wt_error *wt_remote_configure(char **argv, enum wt_mode mode, struct wt_options *options,
                                     struct wt_remote_outcome *outcome) {
    static struct wt_options merged;
    *outcome = (struct wt_remote_outcome){0};
    if (!*options->config_name) return NULL;
    const char *url = *options->config_url ? options->config_url : options->push;
    if (!*url)
        return wt_error_new(WT_ERROR_USAGE, "--config-name needs a collector; name it in --config-url or --push");
    struct wt_remote_config remote = {.name = options->config_name};
    struct wt_error *error = fetch(options, url, &remote.text);
    if (!error) error = wt_flags_parse(argv, mode, &remote, &merged, &(struct wt_flags){0});
    if (error)
        snprintf(outcome->warning, sizeof outcome->warning, "the job runs without the remote configuration '%s': %s",
                 remote.name, error->message);
    else if (*remote.ignored)
        snprintf(outcome->warning, sizeof outcome->warning,
                 "of the remote configuration '%s', these are unknown or not for a server to set: %s", remote.name,
                 remote.ignored);
    /* It may quote the server. */
    for (char *c = outcome->warning; *c; c++)
        if ((*c < ' ' || *c > '~') && *c != '\n') *c = '?';
    if ((outcome->applied = !error)) *options = merged;
    wt_error_free(error);
    free(remote.text);
    return NULL;
}
