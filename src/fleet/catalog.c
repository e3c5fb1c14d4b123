#include "fleet/catalog.h"

#include <fnmatch.h>
#include <string.h>

#include "base/clock.h"
#include "base/sums.h"

/* Longer than a sender's longest pause. */
#define SILENCE_NS (60 * WT_SECOND)
/* Nothing is received before it happened, but the two hosts' clocks may differ. */
#define SKEW_NS (3600 * WT_SECOND)

const char *const wt_run_states[] = {[WT_RUN_ACTIVE] = "active", [WT_RUN_ENDED] = "ended", [WT_RUN_SILENT] = "silent"};

static int compare_peeks(const void *left, const void *right) {
    const struct wt_peeked *a = left, *b = right;
    if (a->launcher != b->launcher) return a->launcher ? 1 : -1;
    return a->rank != b->rank ? wt_ascending(a->rank, b->rank) : wt_ascending(a->start_ns, b->start_ns);
}

static int compare_hosts(const void *left, const void *right) {
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

static bool list_hosts(struct wt_catalog_run *run) {
    for (size_t i = 0; i < run->peeks.streams.count; i++)
        if (*run->peeks.streams.items[i].host && !WT_PUSH(&run->hosts, run->peeks.streams.items[i].host)) return false;
    WT_SORT(&run->hosts, compare_hosts);
    size_t kept = 0;
    for (size_t i = 0; i < run->hosts.count; i++)
        if (!kept || strcmp(run->hosts.items[kept - 1], run->hosts.items[i]) != 0)
            run->hosts.items[kept++] = run->hosts.items[i];
    run->hosts.count = kept;
    return true;
}

static void add_up(struct wt_catalog_run *run) {
    WT_SORT(&run->peeks.streams, compare_peeks);
    bool ended = true;
    for (size_t i = 0; i < run->peeks.streams.count; i++) {
        const struct wt_peeked *peek = &run->peeks.streams.items[i];
        if (!*run->job) run->job = peek->job;
        if (!*run->command) run->command = peek->command;
        run->start_ns = wt_min(run->start_ns, peek->start_ns);
        wt_keep_max(&run->last_ns, peek->last_ns);
        ended &= peek->ended;
        run->processes += !peek->launcher;
        run->ranks += !peek->launcher && peek->rank != WT_ABSENT && (!i || peek[-1].rank != peek->rank);
    }
    run->state = ended                                                 ? WT_RUN_ENDED
                 : run->stored->written_ns + SILENCE_NS < wt_wall_ns() ? WT_RUN_SILENT
                                                                       : WT_RUN_ACTIVE;
}

static bool matches(const char *pattern, const char *text) {
    return !pattern || strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0;
}

/* Of a run that does not say when it was, the time that it was received stands in. */
static bool passes(const struct wt_catalog_run *run, const struct wt_catalog_filter *filter) {
    bool on_host = !filter->host;
    for (size_t i = 0; !on_host && i < run->hosts.count; i++) on_host = matches(filter->host, run->hosts.items[i]);
    const uint64_t last_ns = run->last_ns != WT_ABSENT ? run->last_ns : run->stored->written_ns;
    return run->peeks.streams.count && on_host &&
           (matches(filter->job, run->job) || matches(filter->job, run->stored->name)) && last_ns >= filter->since_ns &&
           wt_min(run->start_ns, last_ns) <= filter->until_ns;
}

static struct wt_error *read_run(const char *data, struct wt_catalog_run *run) {
    char path[PATH_MAX];
    if (!wt_stored_run_path(data, run->stored->name, path)) return NULL;
    /* It may have been deleted since the listing. */
    struct wt_error *error = wt_peeks_init(&run->peeks, path);
    if (error && error->code == WT_ERROR_NO_MEMORY) return error;
    wt_error_free(error);
    add_up(run);
    return list_hosts(run) ? NULL : wt_error_no_memory();
}

struct wt_error *wt_catalog_visit(const char *data, const struct wt_catalog_filter *filter,
                                  void (*visit)(void *context, const struct wt_catalog_run *run), void *context,
                                  bool *more) {
    struct wt_stored_runs runs = {0};
    struct wt_error *error = wt_stored_list_runs(data, &runs);
    uint64_t passed = 0;
    *more = false;
    for (size_t i = 0; !error && !*more && i < runs.count && runs.items[i].written_ns + SKEW_NS >= filter->since_ns;
         i++) {
        struct wt_catalog_run run = {
            .stored = &runs.items[i], .job = "", .command = "", .start_ns = WT_ABSENT, .last_ns = WT_ABSENT};
        if (!(error = read_run(data, &run)) && passes(&run, filter) && ++passed > filter->skip) {
            *more = passed - filter->skip > filter->limit;
            if (!*more) visit(context, &run);
        }
        wt_peeks_deinit(&run.peeks);
        free(run.hosts.items);
    }
    free(runs.items);
    return error;
}
