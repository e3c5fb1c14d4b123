/* Opens runs in the viewer. A few stay open, each as it was when its page was last loaded. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "analysis/filter_flags.h"
#include "base/clock.h"
#include "base/thread.h"
#include "fleet/collector.h"
#include "fleet/store.h"
#include "view/server.h"

#define PREFIX "/runs/"
enum { OPEN_RUNS = 4, BACKGROUND_NICENESS = 10 };

struct shown {
    char name[WT_RUN_NAME_BYTES];
    uint64_t written_ns, used_ns;
    struct wt_tape *tape;
    struct wt_view *view;
    unsigned askers, builders; /* it is closed only without either */
};

/* Static, since a report cannot be stopped, and its thread may outlast the collector. */
static struct {
    pthread_mutex_t opening; /* taken before `lock`, for as long as a run is being opened */
    pthread_mutex_t lock;    /* guards the runs' names, times and counts */
    struct shown runs[OPEN_RUNS];
} viewer = {.opening = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};

static void count_down(unsigned *count) {
    pthread_mutex_lock(&viewer.lock);
    --*count;
    pthread_mutex_unlock(&viewer.lock);
}

/* It gives way to senders. A failure is shown in the page. */
static void *build(struct shown *shown, struct wt_error *(*part)(struct wt_view *view)) {
    const id_t thread = (id_t)syscall(SYS_gettid);
    setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + BACKGROUND_NICENESS);
    wt_error_free(part(shown->view));
    count_down(&shown->builders);
    return NULL;
}

static void *build_index(void *shown) { return build(shown, wt_view_build_index); }
static void *build_report(void *shown) { return build(shown, wt_view_build_report); }

static void empty(struct shown *shown) {
    wt_view_close(shown->view);
    wt_tape_close(shown->tape);
    shown->view = NULL;
    shown->tape = NULL;
}

static bool is_free(const struct shown *shown) { return !shown->askers && !shown->builders; }

/* With `lock`. One that is outdated is passed over, if it can be replaced now. */
static struct shown *find(const char *name, uint64_t written_ns) {
    for (struct shown *shown = viewer.runs; shown < viewer.runs + OPEN_RUNS; shown++) {
        if (!shown->used_ns || strcmp(shown->name, name) != 0) continue;
        if (written_ns > shown->written_ns && is_free(shown)) {
            shown->used_ns = 0;
            return NULL;
        }
        shown->askers++;
        shown->used_ns = wt_monotonic_ns();
        return shown;
    }
    return NULL;
}

static struct shown *find_locked(const char *name, uint64_t written_ns) {
    pthread_mutex_lock(&viewer.lock);
    struct shown *shown = find(name, written_ns);
    pthread_mutex_unlock(&viewer.lock);
    return shown;
}

/* With `opening`. A place without a time of use is seen by nobody else. */
static struct shown *vacate(void) {
    struct shown *oldest = NULL;
    pthread_mutex_lock(&viewer.lock);
    for (struct shown *shown = viewer.runs; shown < viewer.runs + OPEN_RUNS; shown++)
        if (is_free(shown) && (!oldest || shown->used_ns < oldest->used_ns)) oldest = shown;
    if (oldest) oldest->used_ns = 0;
    pthread_mutex_unlock(&viewer.lock);
    if (oldest) empty(oldest);
    return oldest;
}

static struct wt_error *fill(struct shown *shown, const char *path, const char *name, uint64_t written_ns) {
    const struct wt_filter filter = WT_NO_FILTER;
    void *(*const builders[])(void *) = {build_index, build_report};
    snprintf(shown->name, sizeof shown->name, "%s", name);
    struct wt_error *error = wt_tape_open(path, &shown->tape);
    if (!error) error = wt_view_open(shown->tape, &filter, shown->name, WT_VIEW_LIMITS, &shown->view);
    pthread_mutex_lock(&viewer.lock);
    for (size_t i = 0; !error && i < WT_COUNT(builders); i++) {
        if (wt_thread_start("warptape-view", builders[i], shown))
            shown->builders++;
        else
            error = wt_error_system("a thread to read the run cannot start");
    }
    if (!error) {
        shown->written_ns = written_ns;
        shown->used_ns = wt_monotonic_ns();
        shown->askers++;
    }
    pthread_mutex_unlock(&viewer.lock);
    return error;
}

/* The caller counts `askers` down. */
static struct wt_error *show(const char *data, const char *name, bool afresh, struct shown **shown) {
    char path[PATH_MAX];
    struct stat status;
    if (!wt_stored_run_path(data, name, path) || stat(path, &status) != 0)
        return wt_error_new(WT_ERROR_NOT_FOUND, "there is no such run");
    const uint64_t written_ns = wt_timespec_ns(status.st_mtim);
    if ((*shown = find_locked(name, afresh ? written_ns : 0))) return NULL;
    struct wt_error *error = NULL;
    pthread_mutex_lock(&viewer.opening);
    if (!(*shown = find_locked(name, 0)))
        error = (*shown = vacate())
                    ? fill(*shown, path, name, written_ns)
                    : wt_error_new(WT_ERROR_UNAVAILABLE, "%d other runs are being read; try again shortly", OPEN_RUNS);
    pthread_mutex_unlock(&viewer.opening);
    return error;
}

static const char *parameter(void *request, const char *name) { return wt_request_parameter(request, name); }

static struct wt_error *get(void *context WT_UNUSED, const struct wt_request *request, struct wt_reply *reply) {
    const char *rest = request->path + strlen(PREFIX), *file = strchrnul(rest, '/');
    char name[WT_RUN_NAME_BYTES + 1];
    snprintf(name, sizeof name, "%.*s", (int)(file - rest), rest);
    if (!wt_is_plain_name(name)) return wt_error_new(WT_ERROR_NOT_FOUND, "there is no such run");
    if (!*file++) {
        snprintf(reply->location, sizeof reply->location, "%s/", name);
        reply->status = WT_HTTP_SEE_OTHER;
        reply->type = "text/plain";
        return NULL;
    }
    const char *text = wt_page_file(file, &reply->type);
    if (text) fputs(text, reply->out);
    if (text && *file) return NULL;
    struct shown *shown = NULL;
    struct wt_error *error = show(request->site->data, name, !*file, &shown);
    if (error || !shown) return error;
    if (*file) error = wt_view_answer(shown->view, &(struct wt_question){file, parameter, (void *)request}, reply->out);
    count_down(&shown->askers);
    return error;
}

static void stop(void *context WT_UNUSED) {
    pthread_mutex_lock(&viewer.lock);
    for (struct shown *shown = viewer.runs; shown < viewer.runs + OPEN_RUNS; shown++)
        if (is_free(shown)) empty(shown);
    pthread_mutex_unlock(&viewer.lock);
}

static const struct wt_route routes[] = {{"GET", PREFIX "*", WT_ACCESS_READ, get}, {0}};

const struct wt_service wt_service_viewer = {routes, NULL, stop};
