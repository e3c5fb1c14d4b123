/* `diff` and `check` on two binaries. */
#ifndef WT_CLI_BUILDS_H
#define WT_CLI_BUILDS_H

#include "binary/changes.h"
#include "cli/comparing.h"

/* It starts zeroed, and must stay where it is. */
struct wt_builds {
    struct wt_binary *binaries[2];
    struct wt_inventory inventories[2];
    struct wt_changes changes;
};

/* Whether either is a binary. The first may be NULL. */
bool wt_builds_named(const char *const paths[2]);
/* Close them also if this fails. */
struct wt_error *wt_builds_compare(struct wt_builds *builds, const struct wt_comparing *options,
                                   const char *const paths[2]);
void wt_builds_close(struct wt_builds *builds);

#endif
