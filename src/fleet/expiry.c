/* `serve --max-age`: deletes segments that were received too long ago, and runs to which nothing has come since. */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/bell.h"
#include "base/files.h"
#include "fleet/collector.h"
#include "fleet/gpufl_spool.h"
#include "fleet/store.h"
#include "tape/layout.h"

#define LONGEST_REST_NS (3600 * WT_SECOND)
enum { SWEEPS_PER_AGE = 8 };

struct expiry {
    const struct wt_site *site;
    pthread_t thread;
    struct wt_bell bell;
    atomic_bool stopping;
};

/* The newest of each series stays, since it says how much went before it. */
static void trim_stream(const char *directory, uint64_t oldest_ns) {
    struct wt_stored_segments segments = {0};
    char path[PATH_MAX];
    wt_error_free(wt_stored_list_segments(directory, &segments));
    for (size_t i = 0; i + 1 < segments.count; i++) {
        const struct wt_stored_segment *segment = &segments.items[i];
        if (segment->written_ns < oldest_ns &&
            wt_is_summary_sequence(segment->sequence) == wt_is_summary_sequence(segment[1].sequence) &&
            wt_path(path, "%s/" WT_SEGMENT_FORMAT, directory, segment->sequence))
            unlink(path);
    }
    free(segments.items);
}

static void sweep_run(const char *data, const char *name, uint64_t oldest_ns) {
    struct wt_stored_streams streams = {0};
    struct stat status;
    char recording[PATH_MAX], path[PATH_MAX];
    if (!wt_stored_run_path(data, name, recording)) return;
    wt_error_free(wt_stored_list_streams(recording, &streams));
    const bool expired = stat(recording, &status) == 0 && wt_timespec_ns(status.st_mtim) < oldest_ns;
    if (expired) wt_remove_folder(AT_FDCWD, recording);
    for (size_t i = 0; i < streams.count; i++) {
        if (expired && wt_path(path, "%s/streams/%s", data, streams.items[i].name)) unlink(path);
        if (!expired && wt_path(path, "%s/%s", recording, streams.items[i].name)) trim_stream(path, oldest_ns);
    }
    free(streams.items);
}

static void *sweep(void *argument) {
    struct expiry *expiry = argument;
    const struct wt_site *site = expiry->site;
    struct wt_stored_runs runs = {0};
    do {
        const uint64_t now_ns = wt_wall_ns();
        wt_error_free(wt_stored_list_runs(site->data, &runs));
        for (size_t i = runs.count; i-- > 0 && !expiry->stopping;)
            sweep_run(site->data, runs.items[i].name, now_ns - wt_min(now_ns, site->max_age_ns));
        wt_gpufl_spool_expire(site->data, now_ns - wt_min(now_ns, site->max_age_ns));
    } while (
        !wt_bell_await(&expiry->bell, &expiry->stopping, wt_min(site->max_age_ns / SWEEPS_PER_AGE, LONGEST_REST_NS)));
    free(runs.items);
    return NULL;
}

static struct wt_error *start(const struct wt_site *site, void **context) {
    if (!site->max_age_ns) return NULL;
    struct expiry *expiry = *context = calloc(1, sizeof *expiry);
    if (!expiry) return wt_error_no_memory();
    expiry->site = site;
    if (!(errno = pthread_create(&expiry->thread, NULL, sweep, expiry))) return NULL;
    struct wt_error *error = wt_error_system("a thread for --max-age cannot start");
    free(expiry);
    return error;
}

static void stop(void *context) {
    struct expiry *expiry = context;
    if (!expiry) return;
    expiry->stopping = true;
    wt_bell_ring(&expiry->bell);
    pthread_join(expiry->thread, NULL);
    free(expiry);
}

const struct wt_service wt_service_expiry = {NULL, start, stop};
