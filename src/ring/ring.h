/* The ring: one mapped file between a recorded process and its writer, which either can outlive.
 *
 * It holds two queues. Events are released only once they are on the tape, and the catalog never is, so a new writer
 * can take over from the last checkpoint at any time, even after the job has died. Neither side keeps a descriptor.
 */
#ifndef WT_RING_RING_H
#define WT_RING_RING_H

#include <limits.h>
#include <pthread.h>

#include "base/bell.h"
#include "base/error.h"
#include "ring/board.h"
#include "ring/pulse.h"
#include "ring/queue.h"

enum wt_loss_reason {
    WT_LOSS_RING_FULL,
    WT_LOSS_CUPTI_DROPPED,
    WT_LOSS_NO_TIMESTAMP,
    WT_LOSS_UNFINISHED,
    WT_LOSS_TOO_DEEP,
    WT_LOSS_DISK_FULL,
    WT_LOSS_WRITER_RESTART,
    WT_LOSS_MEASURED,
    WT_LOSS_REASON_COUNT,
    /* Each side has its own counters, and keeps one more reason in that of a reason which only the other side has. */
    WT_LOSS_JOB_OUT_OF_MEMORY = WT_LOSS_DISK_FULL,
    WT_LOSS_WRITER_OUT_OF_MEMORY = WT_LOSS_RING_FULL,
};

/* Which stream to write, where, and within what limits. */
struct wt_destination {
    char output[PATH_MAX];
    uint32_t run;
    uint64_t stream;
    uint64_t max_bytes, max_age_ns, min_free_bytes;
    uint64_t history_bytes; /* of a watched process's newest events; 0 if it is recorded, and nothing ages */
};

/* How far a stream has got. */
struct wt_stream_progress {
    uint64_t sequence, segment_bytes; /* of the segment being written; a sequence of 0 is before the first */
    uint64_t events;                  /* stored in all segments */
    uint64_t losses[WT_LOSS_REASON_COUNT];
};

/* How far a watched stream's summaries have got. */
struct wt_aging_progress {
    struct wt_stream_progress summaries;
    uint64_t summarized; /* the sequence number of the last segment that they stand for */
    uint64_t damaged;    /* events in those segments that could not be read back */
};

struct wt_saved_stall {
    uint64_t since_ns; /* 0 if there is none */
    uint64_t stream, finished, thread;
};

/* The writer's state, as writer/handover.c saves it. */
struct wt_handover {
    uint64_t paused_since_ns, had_scopes, awaited, last_correlation, launches, fault_stated, event_bytes;
    struct wt_saved_stall stall;
    char events[20 << 10];
};

/* The tape at `progress` holds exactly the events before `position`. */
struct wt_checkpoint {
    uint64_t position;
    struct wt_stream_progress progress;
    struct wt_aging_progress aging;
    struct wt_handover handover;
};

enum { WT_MAILBOX_SLOTS = 8, WT_MESSAGE_BYTES = 1024 };

struct wt_ring_header {
    _Atomic uint64_t magic; /* set last */
    uint64_t event_bytes;
    struct wt_destination destination;
    uint64_t pid, telemetry_ns, stall_ns;
    struct wt_window_policy windows;
    char push[1024], api_key_file[PATH_MAX]; /* the first is "" unless the stream is to be pushed */

    /* Robust mutexes, each held for its side's whole life: the kernel lets go when the holder dies or execs. */
    pthread_mutex_t job_lock, writer_lock;
    _Atomic uint64_t last_seen_ns; /* the job's heartbeat */
    _Atomic uint32_t writers;      /* how many have taken the lock */
    atomic_bool job_done;          /* nothing more will be sent */
    atomic_bool tape_done;         /* everything is stored */
    atomic_bool job_waits;         /* for that, having begun the recording itself */
    bool gpm;                      /* samples are to have the activity of the GPU's units */
    bool source;                   /* the writer is to store the kernels' source files */
    _Atomic uint64_t commits_wanted, commits_done;
    _Atomic uint64_t used_devices; /* a bit for each */
    struct wt_bell wake_writer, wake_job, wake_keeper;

    _Atomic uint64_t losses[WT_LOSS_REASON_COUNT]; /* as counted by the recorder */
    _Atomic uint64_t lost_work;                    /* those of them that were GPU work */

    struct wt_checkpoint checkpoints[2]; /* written in turn, so that one is always whole */
    _Atomic uint32_t checkpoint;

    /* The writer has no terminal, so the recorder or the launcher prints for it. */
    char mailbox[WT_MAILBOX_SLOTS][WT_MESSAGE_BYTES];
    _Atomic uint32_t messages_posted, messages_taken;

    struct wt_board board;
    struct wt_queue_ends catalog, events;
    struct wt_pulse pulse;
};

struct wt_ring {
    struct wt_ring_header *header;
    struct wt_queue catalog, events;
    char path[PATH_MAX];
};

/* Creates the file in `directory`, or with "" in the first usual place that has room. Events get `bytes`, rounded down
 * to a power of two. Writers ignore the ring until it is published. */
struct wt_error *wt_ring_create(struct wt_ring *ring, const char *directory, uint64_t bytes,
                                const struct wt_destination *destination);
/* Takes the job's lock for the calling thread, which must live as long as the process. */
void wt_ring_publish(struct wt_ring *ring);
/* Opens a published ring of this release and this user. */
struct wt_error *wt_ring_open(struct wt_ring *ring, const char *path);
void wt_ring_close(struct wt_ring *ring);
/* Gives the memory back and keeps the addresses, so that a thread which is still writing does no harm. */
void wt_ring_retire(const struct wt_ring *ring);

/* Removes the file if it is this user's, was last changed before that wall time, and was never published. */
void wt_ring_remove_unpublished(const char *path, uint64_t before_ns);

/* Calls `visit` with the path of each ring file in `directory`, which may be "", and in the usual places. */
void wt_ring_list(const char *directory, void (*visit)(void *context, const char *path), void *context);
/* In `directory` alone. */
void wt_ring_list_in(const char *directory, void (*visit)(void *context, const char *path), void *context);

/* The writer posts. Each message is taken once, by whoever asks first; NULL when there is none. */
void wt_ring_post_message(struct wt_ring_header *header, const char *message);
const char *wt_ring_take_message(struct wt_ring_header *header);

static inline bool wt_ring_has_messages(struct wt_ring_header *header) {
    return atomic_load(&header->messages_taken) < atomic_load(&header->messages_posted);
}

bool wt_ring_try_lock(pthread_mutex_t *lock);
bool wt_ring_is_held(pthread_mutex_t *lock);

static inline bool wt_ring_job_is_gone(struct wt_ring_header *header) {
    return atomic_load(&header->job_done) || !wt_ring_is_held(&header->job_lock);
}

/* Sends what later events refer to: to the catalog, and to the events once that is nearly full. */
static inline bool wt_ring_define(const struct wt_ring *ring, uint32_t type, const void *event, size_t size,
                                  const void *extra, size_t extra_size) {
    return wt_queue_send(&ring->catalog, type, WT_PRIORITY_DEFINITION, event, size, extra, extra_size) ||
           wt_queue_send(&ring->events, type, WT_PRIORITY_OPENING, event, size, extra, extra_size);
}

static inline void wt_ring_count_loss(const struct wt_ring *ring, enum wt_loss_reason reason, uint64_t count) {
    atomic_fetch_add_explicit(&ring->header->losses[reason], count, memory_order_relaxed);
}

#endif
