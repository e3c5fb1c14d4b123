#include "recorder/session.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/map.h"
#include "recorder/emit.h"
#include "recorder/keeper.h"
#include "recorder/log.h"
#include "recorder/message.h"
#include "recorder/ranges.h"
#include "recorder/window.h"
#include "sources/host/identity.h"

/* Exit waits this long for the writer. That matters where nothing outlives the job, as in a container. */
#define WRITER_WAIT_NS (100 * WT_MS)
/* A program that began the recording itself waits longer, at exit and when it asks for its tape. */
#define OWN_EXIT_WAIT_NS (5 * WT_SECOND)
#define ASKED_WAIT_NS (60 * WT_SECOND)

struct wt_session_now wt_session_now;

static struct {
    pthread_mutex_t lock; /* held while starting */
    atomic_bool tried;
    bool handlers_installed; /* these outlast a fork */
    uint64_t exit_status;
    struct wt_options options;
    WT_ARRAY(struct wt_session *) all;
} session = {.lock = PTHREAD_MUTEX_INITIALIZER, .exit_status = WT_ABSENT};

const struct wt_options *wt_session_options(void) { return &session.options; }

void wt_session_send_facts(struct wt_parcel *parcel) {
    static _Atomic(const struct wt_ring *) told;
    const struct wt_ring *ring = wt_session_ring();
    if (ring && !wt_parcel_send(parcel, &ring->catalog, WT_PRIORITY_OPENING) && atomic_exchange(&told, ring) != ring)
        wt_message("labels and notes are no longer stored: there is room for some thousands; use a counter or a mark "
                   "for what keeps changing");
    wt_parcel_deinit(parcel);
}

static void pack_label(void *parcel, const char *key, const char *value) {
    const struct wt_label label = {wt_parcel_string(parcel, key), wt_parcel_string(parcel, value)};
    wt_parcel_add(parcel, WT_KIND_LABEL, &label);
}

void wt_session_label(const char *key, const char *value) {
    struct wt_parcel parcel = {0};
    pack_label(&parcel, key, value);
    wt_session_send_facts(&parcel);
}

void wt_session_note(const char *topic, const char *format, ...) {
    char message[WT_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    wt_message("%s", message);
    struct wt_parcel parcel = {0};
    const struct wt_note note = {wt_wall_ns(), wt_parcel_string(&parcel, topic), wt_parcel_string(&parcel, message)};
    wt_parcel_add(&parcel, WT_KIND_NOTE, &note);
    wt_session_send_facts(&parcel);
}

/* The child has none of our threads, and the ring is its parent's. */
static void reset_in_child(void) {
    if (atomic_exchange(&wt_session_now.ring, NULL)) wt_ring_close(&session.all.items[session.all.count - 1]->ring);
    wt_keeper_reset_in_child();
    wt_emit_reset_in_child();
    wt_log_reset_in_child();
    wt_window_reset_in_child();
    session.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    atomic_store(&session.tried, false);
}

static void remember_exit_status(int status, void *unused WT_UNUSED) { session.exit_status = (uint8_t)status; }

static void send_end(const struct wt_ring *ring, uint64_t exit_status) {
    struct wt_parcel parcel = {0};
    wt_parcel_add(&parcel, WT_KIND_END, &(struct wt_end){wt_wall_ns(), WT_ENDING_EXIT, exit_status, WT_ABSENT});
    wt_parcel_send(&parcel, &ring->catalog, WT_PRIORITY_CLOSING);
    wt_parcel_deinit(&parcel);
    atomic_store(&ring->header->job_done, true);
    wt_bell_ring(&ring->header->wake_writer);
}

/* A destructor runs after the exit handlers, so what those do is still recorded. */
__attribute__((destructor)) static void close_at_exit(void) {
    const struct wt_ring *ring = wt_session_ring();
    if (!ring || ring->header->pid != (uint64_t)getpid() || !atomic_exchange(&wt_session_now.ring, NULL)) return;
    send_end(ring, session.exit_status);
    wt_keeper_finish(ring->header->job_waits ? OWN_EXIT_WAIT_NS : WRITER_WAIT_NS);
}

static struct wt_error *writer_is_behind(const struct wt_ring *ring) {
    return wt_error_new(WT_ERROR_SYSTEM, "the writer is stuck or keeps dying, so the tape lacks what is still in %s",
                        ring->path);
}

struct wt_error *wt_session_close(void) {
    const struct wt_ring *ring = atomic_exchange(&wt_session_now.ring, NULL);
    if (!ring) return NULL;
    send_end(ring, WT_ABSENT);
    const bool done = wt_keeper_finish(ASKED_WAIT_NS);
    wt_keeper_stop();
    return done ? NULL : writer_is_behind(ring);
}

struct wt_error *wt_session_commit(void) {
    const struct wt_ring *ring = wt_session_ring();
    return !ring || wt_keeper_commit(ASKED_WAIT_NS) ? NULL : writer_is_behind(ring);
}

static uint32_t run_id(void) {
    const char *given = getenv(WT_RUN_VARIABLE), *job = wt_identity_job(session.options.job);
    if (given && *given) return (uint32_t)strtoul(given, NULL, 16);
    return *job ? (uint32_t)wt_hash_bytes(job, strlen(job)) : 0;
}

static void instruct_writer(struct wt_ring_header *header, const struct wt_options *options) {
    header->telemetry_ns = options->telemetry_ns;
    header->gpm = options->gpm;
    /* A launcher stores them once for all of its processes. */
    header->source = options->source && !getenv(WT_RUN_VARIABLE);
    header->stall_ns = options->stall_ns;
    snprintf(header->push, sizeof header->push, "%s", options->push);
    memcpy(header->api_key_file, options->api_key_file, sizeof header->api_key_file);
    const bool unbounded = options->watching && !options->duration_ns && !options->launches;
    header->windows = (struct wt_window_policy){
        .duration_ns = unbounded ? WT_DEFAULT_WINDOW_NS : options->duration_ns,
        .launches = options->launches,
        .every_ns = options->every_ns,
        .cooldown_ns = options->cooldown_ns,
        .warm_up_ns = options->warm_up_ns,
        .max_windows = options->max_windows,
    };
    memcpy(header->windows.rules, options->rules, sizeof header->windows.rules);
}

static struct wt_error *start_writer(struct wt_ring *ring, const struct wt_options *options, uint32_t run) {
    struct wt_destination destination = {.run = run,
                                         .stream = wt_random_id(),
                                         .max_bytes = options->max_bytes,
                                         .max_age_ns = options->max_age_ns,
                                         .min_free_bytes = options->min_free_bytes,
                                         .history_bytes = options->watching ? options->history_bytes : 0};
    memcpy(destination.output, options->output, sizeof destination.output);
    struct wt_error *error = wt_ring_create(ring, options->ring_dir, options->ring_bytes, &destination);
    if (error) return error;
    instruct_writer(ring->header, options);

    struct wt_parcel labels = {0};
    wt_identity_labels(options->job, NULL, pack_label, &labels);
    if (options->watching) {
        pack_label(&labels, "mode", "watch");
        pack_label(&labels, "capture", "watch");
    }
    if (*options->push) pack_label(&labels, "push", "on");
    wt_parcel_send(&labels, &ring->catalog, WT_PRIORITY_OPENING);
    wt_parcel_deinit(&labels);
    if ((error = wt_keeper_start(ring))) {
        unlink(ring->path);
        wt_ring_close(ring);
    }
    return error;
}

static struct wt_error *open_session(uint32_t run, bool job_waits) {
    const char *scope = session.options.scope;
    struct wt_session *opened =
        WT_RESERVE(&session.all, session.all.count + 1) ? calloc(1, sizeof *opened + strlen(scope) + 1) : NULL;
    if (!opened) return wt_error_no_memory();
    opened->start_ns = wt_wall_ns();
    opened->expects_origins = wt_home_injected && (session.options.torch || session.options.python);
    if (*scope) opened->traced_scope = memcpy(opened + 1, scope, strlen(scope) + 1);
    struct wt_error *error = start_writer(&opened->ring, &session.options, run);
    if (error) {
        free(opened);
        return error;
    }
    opened->ring.header->job_waits = job_waits;
    session.all.items[session.all.count++] = opened;
    wt_ranges_forget();
    atomic_store(&wt_session_now.ring, &opened->ring);
    return NULL;
}

static void lock_for_start(void) {
    pthread_mutex_lock(&session.lock);
    if (!session.handlers_installed) {
        session.handlers_installed = true;
        pthread_atfork(NULL, NULL, reset_in_child);
        on_exit(remember_exit_status, NULL);
    }
    if (!wt_session_ring()) wt_message_init();
}

struct wt_error *wt_session_open(const struct wt_options *options) {
    lock_for_start();
    struct wt_error *error;
    if (wt_session_ring()) {
        error = wt_error_new(WT_ERROR_STATE, "a recording is running already");
    } else {
        session.options = *options;
        /* Without a job to share it with, each recording is a run of its own. */
        const uint32_t run = run_id();
        error = open_session(run ? run : (uint32_t)wt_random_id() | 1, true);
    }
    atomic_store(&session.tried, true);
    pthread_mutex_unlock(&session.lock);
    return error;
}

const struct wt_ring *wt_session_start(void) {
    if (atomic_load_explicit(&session.tried, memory_order_acquire) || !wt_home_injected) return wt_session_ring();
    const int saved_errno = errno;
    int cancellable;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    lock_for_start();
    if (!atomic_load(&session.tried)) {
        struct wt_error *error = wt_options_load(&session.options, wt_mode_from_environment(), NULL);
        if (!error) error = wt_options_check(&session.options);
        if (!error) error = open_session(run_id(), false);
        if (error) wt_message("process %d is not recorded: %s", (int)getpid(), error->message);
        wt_error_free(error);
        atomic_store(&session.tried, true);
    }
    pthread_mutex_unlock(&session.lock);
    pthread_setcancelstate(cancellable, NULL);
    errno = saved_errno;
    return wt_session_ring();
}
