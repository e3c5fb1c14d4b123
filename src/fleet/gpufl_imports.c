#include "fleet/gpufl_imports.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/files.h"
#include "fleet/gpufl_spool.h"

/* A tape is made from all that has come, so a running session's is made rarely: at most a tenth of the time. */
#define FIRST_PAUSE_NS (5 * WT_SECOND)
#define PAUSE_NS (30 * WT_SECOND)
#define PAUSE_AFTER_SHUTDOWN_NS (250 * WT_MS)
enum { PAUSE_FOR_EACH_NS_OF_WORK = 10 };

struct session {
    char id[WT_GPUFL_MAX_ID_BYTES + 1];
    uint64_t due_ns;
    bool has_news; /* one that has none when it is due is forgotten */
};

struct wt_gpufl_imports {
    const char *data;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    WT_ARRAY(struct session) sessions;
    bool stopping;
};

static struct session *find(struct wt_gpufl_imports *imports, const char *id) {
    for (size_t i = 0; i < imports->sessions.count; i++)
        if (strcmp(imports->sessions.items[i].id, id) == 0) return &imports->sessions.items[i];
    struct session session = {.due_ns = wt_monotonic_ns() + FIRST_PAUSE_NS};
    snprintf(session.id, sizeof session.id, "%s", id);
    return WT_PUSH(&imports->sessions, session) ? &imports->sessions.items[imports->sessions.count - 1] : NULL;
}

bool wt_gpufl_imports_tell(struct wt_gpufl_imports *imports, const char *id, enum wt_gpufl_news news) {
    pthread_mutex_lock(&imports->lock);
    struct session *session = find(imports, id);
    if (session) session->has_news = true;
    if (session && news != WT_GPUFL_GREW)
        session->due_ns =
            wt_min(session->due_ns, wt_monotonic_ns() + (news == WT_GPUFL_COMPLETE ? 0 : PAUSE_AFTER_SHUTDOWN_NS));
    pthread_cond_signal(&imports->changed);
    pthread_mutex_unlock(&imports->lock);
    return session;
}

/* With the lock, which it lets go of meanwhile. Others only append to the list. */
static void import(struct wt_gpufl_imports *imports, size_t place) {
    const struct session before = imports->sessions.items[place];
    imports->sessions.items[place].has_news = false;
    imports->sessions.items[place].due_ns = WT_ABSENT;
    pthread_mutex_unlock(&imports->lock);
    const uint64_t start_ns = wt_monotonic_ns();
    struct wt_error *error = wt_gpufl_spool_import(imports->data, before.id);
    if (error) fprintf(stderr, "warptape: gpufl's session %s has no new tape: %s\n", before.id, error->message);
    const uint64_t end_ns = wt_monotonic_ns();
    pthread_mutex_lock(&imports->lock);
    struct session *session = &imports->sessions.items[place];
    session->has_news |= error && error->code != WT_ERROR_FORMAT;
    session->due_ns =
        wt_min(session->due_ns, end_ns + wt_max(PAUSE_NS, (end_ns - start_ns) * PAUSE_FOR_EACH_NS_OF_WORK));
    wt_error_free(error);
}

static void *work(void *argument) {
    struct wt_gpufl_imports *imports = argument;
    pthread_mutex_lock(&imports->lock);
    while (!imports->stopping) {
        struct session *sessions = imports->sessions.items;
        size_t first = 0;
        for (size_t i = 1; i < imports->sessions.count; i++)
            if (sessions[i].due_ns < sessions[first].due_ns) first = i;
        if (!imports->sessions.count) {
            pthread_cond_wait(&imports->changed, &imports->lock);
        } else if (sessions[first].due_ns > wt_monotonic_ns()) {
            const struct timespec due = wt_timespec(sessions[first].due_ns);
            pthread_cond_timedwait(&imports->changed, &imports->lock, &due);
        } else if (sessions[first].has_news) {
            import(imports, first);
        } else {
            sessions[first] = sessions[--imports->sessions.count];
        }
    }
    pthread_mutex_unlock(&imports->lock);
    return NULL;
}

static bool take_leftovers(struct wt_gpufl_imports *imports) {
    char path[PATH_MAX];
    DIR *directory = wt_path(path, "%s/" WT_GPUFL_SPOOL, imports->data) ? opendir(path) : NULL;
    bool taken = true;
    for (const struct dirent *entry; taken && directory && (entry = readdir(directory));)
        if (wt_gpufl_is_session_id(entry->d_name) && wt_gpufl_spool_is_ahead(imports->data, entry->d_name))
            taken = wt_gpufl_imports_tell(imports, entry->d_name, WT_GPUFL_COMPLETE);
    if (directory) closedir(directory);
    return taken;
}

static void destroy(struct wt_gpufl_imports *imports) {
    pthread_cond_destroy(&imports->changed);
    pthread_mutex_destroy(&imports->lock);
    free(imports->sessions.items);
    free(imports);
}

struct wt_error *wt_gpufl_imports_start(const char *data, struct wt_gpufl_imports **started) {
    struct wt_gpufl_imports *imports = calloc(1, sizeof *imports);
    if (!imports) return wt_error_no_memory();
    imports->data = data;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&imports->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&imports->lock, NULL);
    if (take_leftovers(imports) && !(errno = pthread_create(&imports->thread, NULL, work, imports))) {
        *started = imports;
        return NULL;
    }
    struct wt_error *error = wt_error_system("cannot start to import gpufl's sessions");
    destroy(imports);
    return error;
}

void wt_gpufl_imports_stop(struct wt_gpufl_imports *imports) {
    pthread_mutex_lock(&imports->lock);
    imports->stopping = true;
    pthread_cond_signal(&imports->changed);
    pthread_mutex_unlock(&imports->lock);
    pthread_join(imports->thread, NULL);
    destroy(imports);
}
