#include "recorder/keeper.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/spawn.h"
#include "base/thread.h"
#include "recorder/home.h"
#include "recorder/message.h"
#include "recorder/stacks.h"
#include "recorder/stamp.h"

#define TICK_NS (100 * WT_MS)
#define WRITER_START_NS (30 * WT_SECOND)
/* A writer that lived this long was killed. One that keeps dying sooner, or cannot be started, is tried ever more
 * rarely, down to once in that time: what it lacks may come back. */
#define HEALTHY_LIFE_NS (60 * WT_SECOND)
enum { MAX_EARLY_DEATHS = 5 };

static struct {
    struct wt_ring *ring;
    struct wt_spawn spawn;
    atomic_bool published, failing, stopping, stopped;
    _Atomic(void (*)(void)) chore;
    /* The keeper's own. */
    uint32_t expected_writers, early_deaths;
    uint64_t spawned_ns, pause_ns;
    bool failure_told;
} keeper;

static struct wt_bell bell; /* apart, as an old thread may ring it while a new one is set up */

static void print_messages(struct wt_ring_header *header) {
    for (const char *message; (message = wt_ring_take_message(header));) wt_message("%.*s", WT_MESSAGE_BYTES, message);
}

static bool writer_is_gone(struct wt_ring_header *header) {
    if (atomic_load(&header->writers) < keeper.expected_writers)
        return wt_monotonic_ns() - keeper.spawned_ns > WRITER_START_NS;
    return !wt_ring_is_held(&header->writer_lock);
}

static void count_death(uint64_t life_ns) {
    keeper.early_deaths = life_ns < HEALTHY_LIFE_NS + keeper.pause_ns ? keeper.early_deaths + 1 : 0;
    keeper.failing = keeper.early_deaths > MAX_EARLY_DEATHS;
    keeper.pause_ns = keeper.failing ? wt_min(wt_max(2 * keeper.pause_ns, WT_SECOND), HEALTHY_LIFE_NS) : 0;
    if (!keeper.failing || keeper.failure_told) return;
    keeper.failure_told = true;
    wt_message(
        "the writer keeps dying; until one lasts, records of process %d are counted as lost once its ring is full",
        (int)getpid());
}

static void keep_writer(struct wt_ring_header *header) {
    const uint64_t life_ns = wt_monotonic_ns() - keeper.spawned_ns;
    const bool gone = writer_is_gone(header);
    keeper.failing = gone && keeper.early_deaths > MAX_EARLY_DEATHS;
    if (!gone || life_ns < keeper.pause_ns || atomic_load(&header->tape_done)) return;
    keeper.spawned_ns += life_ns;
    count_death(life_ns);
    const uint32_t writers = atomic_load(&header->writers);
    if (wt_spawn_run(&keeper.spawn, "writer", keeper.ring->path, -1))
        keeper.expected_writers = writers + 1;
    else if (keeper.early_deaths == MAX_EARLY_DEATHS)
        wt_message("cannot start %s: %m", keeper.spawn.program);
}

/* True if the program's main thread has called pthread_exit, and no other is left but this one. That leaves the
 * process without an executable, and its task directory with two entries besides "." and "..". */
static bool is_last_thread(void) {
    char target;
    struct stat tasks;
    return readlink("/proc/self/exe", &target, 1) < 0 && errno == ENOENT && stat("/proc/self/task", &tasks) == 0 &&
           tasks.st_nlink == 4;
}

static void *keep(void *unused WT_UNUSED) {
    struct wt_ring_header *header = keeper.ring->header;
    wt_ring_publish(keeper.ring);
    /* Before the job goes on, so that there is a writer however soon it dies. */
    keep_writer(header);
    atomic_store(&keeper.published, true);
    wt_bell_ring(&bell);
    for (;;) {
        const uint32_t seen = wt_bell_read(&header->wake_keeper);
        if (keeper.stopping) break;
        void (*const chore)(void) = keeper.chore;
        if (chore) chore();
        wt_stamp_calibrate();
        atomic_store(&header->last_seen_ns, wt_wall_ns());
        keep_writer(header);
        print_messages(header);
        wt_stacks_send_if_wanted(keeper.ring);
        if (is_last_thread()) exit(0); /* as the program's own last thread would have, but for us */
        wt_bell_wait(&header->wake_keeper, seen, TICK_NS);
    }
    pthread_mutex_unlock(&header->job_lock);
    wt_ring_retire(keeper.ring);
    keeper.stopped = true;
    wt_bell_ring(&bell);
    return NULL;
}

struct wt_error *wt_keeper_start(struct wt_ring *ring) {
    if (keeper.stopping && !keeper.stopped)
        return wt_error_new(WT_ERROR_STATE, "the last recording has not ended yet; is stderr blocked?");
    wt_spawn_deinit(&keeper.spawn);
    memset(&keeper, 0, sizeof keeper);
    keeper.ring = ring;
    struct wt_error *error = wt_spawn_init(&keeper.spawn, wt_home_directory());
    if (error) return error;
    if (!wt_thread_start("warptape-keeper", keep, NULL)) return wt_error_system("cannot start a thread");
    wt_bell_await(&bell, &keeper.published, WT_SECOND);
    return NULL;
}

void wt_keeper_add_chore(void (*chore)(void)) { keeper.chore = chore; }

/* Until the tape is finished or, with a `commit` other than 0, has got to that one. */
static bool await_writer(uint64_t commit, uint64_t timeout_ns) {
    struct wt_ring_header *header = keeper.ring->header;
    const uint64_t deadline_ns = wt_monotonic_ns() + timeout_ns;
    for (;;) {
        const uint32_t seen = wt_bell_read(&header->wake_job);
        const bool done = header->tape_done || (commit && header->commits_done >= commit);
        const uint64_t now_ns = wt_monotonic_ns();
        if (done || keeper.failing || now_ns >= deadline_ns) {
            print_messages(header);
            return done;
        }
        wt_bell_wait(&header->wake_job, seen, wt_min(deadline_ns - now_ns, TICK_NS));
    }
}

bool wt_keeper_commit(uint64_t timeout_ns) {
    const uint64_t commit = ++keeper.ring->header->commits_wanted;
    wt_bell_ring(&keeper.ring->header->wake_writer);
    return await_writer(commit, timeout_ns);
}

bool wt_keeper_finish(uint64_t timeout_ns) { return await_writer(0, timeout_ns); }

void wt_keeper_stop(void) {
    struct wt_ring_header *header = keeper.ring->header;
    keeper.stopping = true;
    wt_bell_ring(&header->wake_keeper);
    wt_bell_await(&bell, &keeper.stopped, 5 * WT_SECOND);
}

void wt_keeper_reset_in_child(void) { keeper.stopping = false; }
