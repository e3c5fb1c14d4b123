#include "cli/builds.h"

#include <stdlib.h>
#include <string.h>

bool wt_builds_named(const char *const paths[2]) {
    return (paths[0] && wt_binary_recognize(paths[0])) || wt_binary_recognize(paths[1]);
}

static bool has_options_of_runs(const struct wt_comparing *options) {
    const struct wt_filter plain = wt_comparing_defaults().query.filter;
    struct wt_filter filter = options->query.filter;
    filter.name = NULL;
    return options->query.whole_run || options->query.step_scope || memcmp(&filter, &plain, sizeof filter) != 0;
}

static struct wt_error *open_build(struct wt_builds *builds, int side, const char *path,
                                   const struct wt_inventory_query *query) {
    struct wt_inventory *inventory = &builds->inventories[side];
    struct wt_error *error = wt_binary_open(path, &builds->binaries[side]);
    if (!error) error = wt_inventory_init(inventory, builds->binaries[side], query);
    if (!error) error = wt_inventory_check(inventory);
    if (error || inventory->kernels.count) return error;
    return wt_error_new(WT_ERROR_NOT_FOUND,
                        "%s has no compiled kernel to compare; build it for a real architecture, "
                        "as with -arch=sm_90",
                        path);
}

static struct wt_error *warn_not_disassembled(const struct wt_error *cause) {
    struct wt_error *warning =
        wt_error_new(cause->code, "vector loads and stores are not compared: %s", cause->message);
    struct wt_error *error = wt_terminal_warn(warning->message);
    wt_error_free(warning);
    return error;
}

struct wt_error *wt_builds_compare(struct wt_builds *builds, const struct wt_comparing *options,
                                   const char *const paths[2]) {
    if (has_options_of_runs(options))
        return wt_error_new(WT_ERROR_USAGE, "binaries have no steps, scopes or times; they take --name and --arch");
    const struct wt_inventory_query query = {.name = options->query.filter.name,
                                             .arches = options->arches,
                                             .hashes = true,
                                             .callees = true,
                                             .entries = true};
    struct wt_error *error = open_build(builds, 0, paths[0], &query);
    if (!error) error = open_build(builds, 1, paths[1], &query);
    /* A compiler has no noise, so nothing is tolerated unasked. */
    if (!error)
        error = wt_changes_init(&builds->changes, builds->inventories, options->tolerance < 0 ? 0 : options->tolerance);
    return error || !builds->changes.not_disassembled ? error : warn_not_disassembled(builds->changes.not_disassembled);
}

void wt_builds_close(struct wt_builds *builds) {
    wt_changes_deinit(&builds->changes);
    for (int side = 0; side < 2; side++) {
        wt_inventory_deinit(&builds->inventories[side]);
        wt_binary_close(builds->binaries[side]);
    }
}
