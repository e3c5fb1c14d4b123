#include "warehouse/keeper.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/bell.h"
#include "base/thread.h"
#include "warehouse/outbox.h"

#define MIN_REST_NS (250 * WT_MS)
#define MAX_REST_NS (30 * WT_SECOND)
/* A run is marked as written at about the time of the write. */
#define SLACK_NS (60 * WT_SECOND)
#define CHORES_EVERY_NS (3600 * WT_SECOND)
#define COMPLAIN_EVERY_NS (60 * WT_SECOND)
#define STOP_PATIENCE_NS (2 * WT_SECOND)

/* It rests this many times as long as it took to look for work. */
enum { REST_FACTOR = 20, NICENESS = 5 };

static struct keeper {
    char data[PATH_MAX];
    uint64_t retention_ns;
    struct wt_outbox outbox;
    pthread_t thread;
    struct wt_bell bell;
    atomic_bool stopping;

    uint64_t horizon_ns;  /* runs written before this have nothing left to do */
    uint64_t first_ns;    /* the oldest day that is kept */
    uint64_t looking_ns;  /* of this round */
    uint64_t complain_ns; /* when it may again; this and the next are monotonic */
    uint64_t chores_ns;
    struct wt_rollup rollup;
} the_keeper; /* static, as the thread may outlast `stop` */

static bool succeeded(struct keeper *keeper, struct wt_error *error) {
    if (error && wt_monotonic_ns() >= keeper->complain_ns) {
        fprintf(stderr, "warptape: rollups are behind: %s\n", error->message);
        keeper->complain_ns = wt_monotonic_ns() + COMPLAIN_EVERY_NS;
    }
    wt_error_free(error);
    return !error;
}

static struct wt_error *roll_period(struct keeper *keeper, const char *run, const struct wt_survey *survey,
                                    uint64_t period_ns) {
    const struct wt_shelved which = {period_ns, survey->stream};
    struct wt_error *error = wt_rollup_make(survey, run, period_ns, &keeper->rollup);
    if (error || !wt_shelf_wants(keeper->data, &which, &keeper->rollup)) return error;
    keeper->outbox.waiting = true;
    return wt_shelf_put(keeper->data, &which, &keeper->rollup, keeper->outbox.open);
}

static void roll_settled(struct keeper *keeper, const char *run, struct wt_survey *survey) {
    size_t kept = 0;
    for (size_t i = 0; i < survey->stale.count; i++) {
        const uint64_t period_ns = survey->stale.items[i];
        if (period_ns < keeper->first_ns) continue;
        if (keeper->stopping || !wt_survey_is_settled(survey, period_ns) ||
            !succeeded(keeper, roll_period(keeper, run, survey, period_ns)))
            survey->stale.items[kept++] = period_ns;
    }
    survey->changed |= kept < survey->stale.count;
    survey->stale.count = kept;
}

/* These two say whether nothing is left to do. */
static bool roll_stream(struct keeper *keeper, const char *run, const char *recording,
                        const struct wt_stored_stream *stream) {
    char file[PATH_MAX];
    struct wt_survey survey;
    const uint64_t start_ns = wt_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const char *saved = wt_shelf_survey_path(keeper->data, run, stream->name, file) ? file : NULL;
    bool done = succeeded(keeper, wt_survey_take(&survey, recording, stream, saved));
    keeper->looking_ns += wt_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    if (done) roll_settled(keeper, run, &survey);
    if (done && survey.changed) done = succeeded(keeper, wt_shelf_put_survey(keeper->data, run, &survey));
    done &= !survey.stale.count;
    wt_survey_deinit(&survey);
    return done;
}

static bool roll_run(struct keeper *keeper, const char *run) {
    char recording[PATH_MAX];
    struct wt_stored_streams streams = {0};
    bool done = !wt_stored_run_path(keeper->data, run, recording) ||
                succeeded(keeper, wt_stored_list_streams(recording, &streams));
    for (size_t i = 0; i < streams.count && !keeper->stopping; i++) {
        done &= roll_stream(keeper, run, recording, &streams.items[i]);
        wt_outbox_serve(&keeper->outbox, keeper->first_ns);
    }
    free(streams.items);
    return done;
}

static void roll_runs(struct keeper *keeper) {
    uint64_t horizon_ns = wt_wall_ns() - SLACK_NS;
    const uint64_t start_ns = wt_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct wt_stored_runs runs = {0};
    if (!succeeded(keeper, wt_stored_list_runs(keeper->data, &runs))) horizon_ns = keeper->horizon_ns;
    keeper->looking_ns = wt_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    for (size_t i = 0; i < runs.count && runs.items[i].written_ns >= keeper->horizon_ns && !keeper->stopping; i++)
        if (!roll_run(keeper, runs.items[i].name)) horizon_ns = wt_min(horizon_ns, runs.items[i].written_ns);
    keeper->horizon_ns = horizon_ns;
    free(runs.items);
}

/* Looking at all runs finds those that were copied in with their old times. */
static void do_chores(struct keeper *keeper) {
    const uint64_t now_ns = wt_wall_ns();
    keeper->first_ns =
        keeper->retention_ns ? (now_ns - wt_min(now_ns, keeper->retention_ns)) / WT_DAY_NS * WT_DAY_NS : 0;
    keeper->horizon_ns = 0;
    keeper->chores_ns = wt_monotonic_ns() + CHORES_EVERY_NS;
    succeeded(keeper, wt_shelf_expire(keeper->data, keeper->first_ns));
}

static void *keep(void *argument) {
    struct keeper *keeper = argument;
    setpriority(PRIO_PROCESS, (id_t)syscall(SYS_gettid), NICENESS);
    while (!keeper->stopping) {
        if (wt_monotonic_ns() >= keeper->chores_ns) do_chores(keeper);
        roll_runs(keeper);
        wt_outbox_serve(&keeper->outbox, keeper->first_ns);
        wt_bell_await(&keeper->bell, &keeper->stopping,
                      wt_min(wt_max(keeper->looking_ns * REST_FACTOR, MIN_REST_NS), MAX_REST_NS));
    }
    wt_outbox_deinit(&keeper->outbox);
    free(keeper->rollup.line.items);
    return NULL;
}

static struct wt_error *start(const struct wt_site *site, void **context) {
    struct keeper *keeper = *context = &the_keeper;
    snprintf(keeper->data, sizeof keeper->data, "%s", site->data);
    keeper->retention_ns = site->retention_ns;
    struct wt_error *error = wt_outbox_init(&keeper->outbox, keeper->data, site->clickhouse, &keeper->stopping);
    if (!error && !wt_thread_start_joinable("warptape-rollup", keep, keeper, &keeper->thread))
        error = wt_error_system("cannot start the thread that makes rollups");
    if (error) wt_outbox_deinit(&keeper->outbox);
    return error;
}

/* A server that does not answer must not hold up the exit. */
static void stop(void *context) {
    struct keeper *keeper = context;
    keeper->stopping = true;
    wt_bell_ring(&keeper->bell);
    wt_thread_join(keeper->thread, wt_monotonic_ns() + STOP_PATIENCE_NS);
}

const struct wt_service wt_service_rollups = {(const struct wt_route[]){{0}}, start, stop};
