/* The runs of a data directory, from a few bytes of each stream. */
#ifndef WT_FLEET_CATALOG_H
#define WT_FLEET_CATALOG_H

#include <stdio.h>

#include "fleet/store.h"
#include "tape/peek.h"

struct wt_catalog_filter {
    const char *job, *host;      /* patterns for fnmatch; NULL for any */
    uint64_t since_ns, until_ns; /* the run overlaps this period */
    uint64_t skip, limit;
};

enum wt_run_state { WT_RUN_ACTIVE, WT_RUN_ENDED, WT_RUN_SILENT };

struct wt_catalog_run {
    const struct wt_stored_run *stored;
    struct wt_peeks peeks; /* by rank, and launchers last */
    const char *job, *command;
    WT_ARRAY(const char *) hosts; /* each once, in order */
    uint64_t start_ns, last_ns;   /* may be absent */
    uint64_t processes, ranks;
    enum wt_run_state state; /* silent if a stream lacks its end, and nothing has come for a while */
};

extern const char *const wt_run_states[];

/* Visits the runs that pass, the one written last first. `more` says whether the limit left any out. */
struct wt_error *wt_catalog_visit(const char *data, const struct wt_catalog_filter *filter,
                                  void (*visit)(void *context, const struct wt_catalog_run *run), void *context,
                                  bool *more);

#endif
