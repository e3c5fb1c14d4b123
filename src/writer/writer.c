#include "writer/writer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/units.h"
#include "sources/amd/identity.h"
#include "writer/aging.h"
#include "writer/gpu_sources.h"
#include "writer/handover.h"
#include "writer/steering.h"
#include "writer/telemetry.h"
#include "writer/vitals.h"

/* With the recorder's flush period, this keeps what a kill can cost under a second. */
#define COMMIT_PERIOD_NS (500 * WT_MS)
#define BUSY_POLL_NS (10 * WT_MS)
#define IDLE_POLL_NS (40 * WT_MS)
/* The job's lock is let go when one thread dies, and the others may run a moment longer. */
#define SETTLE_NS (10 * WT_MS)
#define CLOCK_STEP_NS (100 * WT_MS)

struct writer {
    const struct wt_ring *ring;
    struct wt_journal journal;
    struct wt_ingest ingest;
    struct wt_telemetry *telemetry;
    struct wt_steering steering;
    bool watched; /* the next three are only for such a job */
    struct wt_incidents incidents;
    struct wt_aging aging;
    struct wt_vitals vitals;
    uint64_t catalog_position, position, committed_position;
    uint64_t catalog_missed; /* the position from which there was no memory for it; absent if there was */
    uint64_t next_commit_ns;
    uint64_t asked_commit, asked_position; /* the one that the job is waiting for, or 0 */
    struct wt_clock clock;
    bool job_alive, step_noted, telemetry_noted;
};

static void post_message(void *header, const char *message) { wt_ring_post_message(header, message); }

static void read_clocks(struct writer *writer) {
    const struct wt_clock now = {wt_wall_ns(), wt_monotonic_ns()}, before = writer->clock;
    const int64_t step_ns = (int64_t)((now.time_ns - before.time_ns) - (now.monotonic_ns - before.monotonic_ns));
    if (before.time_ns && (uint64_t)llabs(step_ns) > CLOCK_STEP_NS && !writer->step_noted) {
        writer->step_noted = true;
        wt_journal_note(&writer->journal, "clock",
                        "the wall clock stepped %s by %s; times before and after do not compare",
                        step_ns < 0 ? "back" : "forward", wt_format_duration((uint64_t)llabs(step_ns)).text);
    }
    writer->clock = now;
    wt_builder_add(&writer->journal.builder, WT_KIND_CLOCK, &now);
}

static void save_checkpoint(struct writer *writer) {
    struct wt_ring_header *header = writer->ring->header;
    const uint32_t next = !atomic_load(&header->checkpoint);
    header->checkpoints[next].position = writer->position;
    header->checkpoints[next].progress = writer->journal.store.progress;
    header->checkpoints[next].aging = writer->aging.progress;
    wt_handover_save(&writer->ingest, &header->checkpoints[next].handover);
    wt_incidents_save(&writer->incidents, &header->checkpoints[next].handover);
    atomic_store(&header->checkpoint, next);
    wt_queue_release(&writer->ring->events, writer->position);
    writer->committed_position = writer->position;
}

static void next_segment(struct writer *writer) {
    wt_journal_next_segment(&writer->journal);
    wt_scopes_list_open(&writer->ingest.scopes, WT_KIND_OPEN_RANGE);
}

/* Rows that no summary stands for. Their segment stays whole, and after an incident so does the history before it. */
static void keep_detail(struct writer *writer) {
    static const enum wt_kind kinds[] = {WT_KIND_KERNEL, WT_KIND_COPY, WT_KIND_MEMSET, WT_KIND_CALL, WT_KIND_STACK};
    const uint64_t open = writer->journal.store.progress.sequence;
    bool any = writer->incidents.unsaved || writer->ring->header->board.tracing;
    for (size_t i = 0; i < WT_COUNT(kinds); i++) any |= writer->journal.builder.rows[kinds[i]].count > 0;
    if (any) wt_aging_keep(&writer->aging, writer->incidents.unsaved ? 1 : open, open);
    writer->incidents.unsaved = false;
}

/* False if a record is still being written, which holds back those after it. */
static bool read_catalog(struct writer *writer, uint64_t end, bool abandoned) {
    struct wt_queue_record record;
    for (uint64_t start = writer->catalog_position;
         wt_queue_next(&writer->ring->catalog, &writer->catalog_position, end, abandoned, &record);
         start = writer->catalog_position) {
        wt_ingest_record(&writer->ingest, &record);
        if (wt_journal_is_starved(&writer->journal)) writer->catalog_missed = wt_min(writer->catalog_missed, start);
    }
    return writer->catalog_position >= end;
}

/* The job sends its labels and its functions' names only once. */
static void read_missed_catalog(struct writer *writer) {
    const uint64_t end = writer->catalog_position;
    if (writer->catalog_missed == WT_ABSENT) return;
    writer->catalog_position = writer->catalog_missed;
    writer->catalog_missed = WT_ABSENT;
    read_catalog(writer, end, true);
}

static void age(struct writer *writer) {
    const bool starved = wt_journal_is_starved(&writer->journal);
    if (wt_aging_advance(&writer->aging, writer->journal.store.progress.sequence)) {
        save_checkpoint(writer);
        wt_aging_trim(&writer->aging);
    }
    if (!starved) wt_journal_forgive(&writer->journal);
}

static void commit(struct writer *writer, bool last) {
    struct wt_journal *journal = &writer->journal;
    const uint64_t lost_before = journal->recorder_losses[WT_LOSS_RING_FULL];
    if (writer->telemetry) wt_telemetry_collect(writer->telemetry, journal);
    for (int reason = 0; reason < WT_LOSS_REASON_COUNT; reason++)
        journal->recorder_losses[reason] = atomic_load(&writer->ring->header->losses[reason]);
    if (writer->job_alive) wt_steering_observe(&writer->steering);
    if (writer->watched) keep_detail(writer);
    if (writer->watched && writer->job_alive) wt_vitals_observe(&writer->vitals, &journal->builder);
    if (journal->recorder_losses[WT_LOSS_RING_FULL] != lost_before)
        wt_holdings_forget(&writer->ingest.operations.holdings);
    wt_journal_commit(journal, last);
    if (journal->failing_since_ns) wt_definitions_forget_stated(&writer->ingest.operations.definitions);
    if (!last && wt_journal_segment_is_due(journal)) next_segment(writer);
    save_checkpoint(writer);
    if (writer->watched) age(writer);
    if (!last) read_missed_catalog(writer);
}

/* Takes what is in the ring now, and returns whether there was anything. */
static bool drain(struct writer *writer) {
    const struct wt_ring *ring = writer->ring;
    /* The end of the events is fixed first, so that the catalog has all that they refer to. */
    const uint64_t start = writer->position, end = wt_min(wt_queue_head(&ring->events), start + ring->events.size);
    struct wt_queue_record record;
    const uint64_t catalog_end = wt_min(wt_queue_head(&ring->catalog), ring->catalog.size);
    if (!read_catalog(writer, catalog_end, !writer->job_alive) && writer->job_alive) return true;
    while (wt_queue_next(&ring->events, &writer->position, end, !writer->job_alive, &record)) {
        wt_ingest_record(&writer->ingest, &record);
        if (wt_journal_is_loaded(&writer->journal) ||
            writer->position - writer->committed_position > ring->events.size / 4)
            commit(writer, false);
    }
    return writer->position != start;
}

static void watch_devices(struct writer *writer) {
    const struct wt_ingest *ingest = &writer->ingest;
    const struct wt_mirror *mirror = writer->journal.mirror;
    const uint64_t used =
        mirror && mirror->all_gpus ? UINT64_MAX : ingest->used_devices | writer->ring->header->used_devices;
    for (uint64_t device = 0; writer->telemetry && device < WT_MAX_DEVICES; device++)
        if (used >> device & 1 && ingest->device_uuids[device])
            wt_telemetry_watch(writer->telemetry, device,
                               wt_dictionary_string(&writer->journal.fact_dictionary, ingest->device_uuids[device]));
    /* HIP names its devices only under `watch`. */
    if (writer->telemetry && used == UINT64_MAX && !writer->watched &&
        *wt_journal_find_label(&writer->journal, WT_AMD_SAMPLING_LABEL))
        wt_telemetry_watch_all(writer->telemetry, wt_gpu_source_of(WT_AMD_UUID_PREFIX));
}

static void answer_requests(struct writer *writer, bool look) {
    while (wt_steering_step(&writer->steering, look)) {
        drain(writer);
        commit(writer, false);
        wt_steering_answer(&writer->steering);
        look = false;
    }
}

static void hear_commit_wanted(struct writer *writer) {
    struct wt_ring_header *header = writer->ring->header;
    if (writer->asked_commit || header->commits_wanted == header->commits_done) return;
    writer->asked_commit = header->commits_wanted;
    writer->asked_position = wt_queue_head(&writer->ring->events);
}

/* A record that another thread is still writing can hold the job's own back for a moment. */
static void commit_as_asked(struct writer *writer) {
    if (!writer->asked_commit || writer->position < writer->asked_position) return;
    commit(writer, false);
    writer->ring->header->commits_done = writer->asked_commit;
    writer->asked_commit = 0;
    wt_bell_ring(&writer->ring->header->wake_job);
}

static void start_telemetry(struct writer *writer) {
    const struct wt_ring_header *header = writer->ring->header;
    if (writer->telemetry || (!header->telemetry_ns && !writer->watched)) return;
    writer->telemetry = wt_telemetry_start(header->pid, header->telemetry_ns, header->gpm);
    if (writer->telemetry || writer->telemetry_noted) return;
    writer->telemetry_noted = true;
    wt_journal_note(&writer->journal, "telemetry", "telemetry is not being recorded until its thread can start: %m");
}

static void follow_job(struct writer *writer) {
    struct wt_ring_header *header = writer->ring->header;
    for (uint32_t seen_before = 0;;) {
        const uint32_t seen = wt_bell_read(&header->wake_writer);
        if (wt_ring_job_is_gone(header)) break;
        start_telemetry(writer);
        writer->job_alive = true;
        hear_commit_wanted(writer);
        const bool busy = drain(writer), due = wt_monotonic_ns() >= writer->next_commit_ns;
        watch_devices(writer);
        if (writer->watched) wt_incidents_look(&writer->incidents);
        if (due) {
            read_clocks(writer);
            /* Stores to a mapping need not change its times, and cleaners of /tmp go by those. */
            utimensat(AT_FDCWD, writer->ring->path, NULL, AT_SYMLINK_NOFOLLOW);
            wt_follower_state(&writer->incidents.follower, &writer->journal.builder, wt_wall_ns(), false);
            writer->next_commit_ns = wt_monotonic_ns() + COMMIT_PERIOD_NS;
        }
        if (due || writer->incidents.unsaved) commit(writer, false);
        if (due && writer->watched) wt_vitals_publish(&writer->vitals, &writer->incidents);
        commit_as_asked(writer);
        /* A job that rings for room is in a hurry, and has sent no request. */
        const bool hurried = wt_queue_head(&writer->ring->events) - writer->position > writer->ring->events.size / 8;
        answer_requests(writer, due || (seen != seen_before && !hurried));
        seen_before = seen;
        if (!hurried || !busy) wt_bell_wait(&header->wake_writer, seen, busy ? BUSY_POLL_NS : IDLE_POLL_NS);
    }
    if (!atomic_exchange(&header->job_done, true)) wt_sleep_ns(SETTLE_NS);
}

/* False if there was no memory to store the end, or what came with it. */
static bool finish(struct writer *writer) {
    /* When the job died is known only to a writer that was there; otherwise, when it was last seen. */
    const uint64_t vanished_ns = writer->job_alive ? wt_wall_ns() : atomic_load(&writer->ring->header->last_seen_ns);
    if (wt_wall_ns() - vanished_ns < COMMIT_PERIOD_NS) read_clocks(writer);
    /* However short the recording was, a job that is still there gets a sample. */
    const bool job_waits = writer->ring->header->job_waits && wt_ring_is_held(&writer->ring->header->job_lock);
    if (job_waits) start_telemetry(writer);
    writer->job_alive = false;
    drain(writer);
    if (job_waits) wt_telemetry_finish(writer->telemetry, false);
    if (!writer->ingest.end.ending)
        writer->ingest.end = (struct wt_end){wt_max(vanished_ns, writer->ingest.operations.latest_ns),
                                             WT_ENDING_VANISHED, WT_ABSENT, WT_ABSENT};
    if (writer->watched) {
        wt_incidents_state(&writer->incidents, WT_CAUSE_END);
        commit(writer, false); /* before a wait, in case nothing outlives the job for long */
        wt_telemetry_finish(writer->telemetry, writer->ring->header->board.fault);
    }
    wt_ingest_finish(&writer->ingest, atomic_load(&writer->ring->header->lost_work));
    commit(writer, false);
    if (writer->journal.mirror && writer->journal.mirror->append) writer->journal.mirror->append(&writer->journal);
    if (writer->journal.store.progress.segment_bytes > writer->journal.retention.last_segment_bytes &&
        !writer->journal.failing_since_ns) {
        next_segment(writer);
        save_checkpoint(writer);
    }
    wt_journal_add_fact(&writer->journal, WT_KIND_END, &writer->ingest.end, &writer->journal.fact_dictionary);
    commit(writer, true);
    wt_steering_answer(&writer->steering);
    return !writer->journal.lacked_memory && writer->catalog_missed == WT_ABSENT;
}

static void begin(struct writer *writer, const struct wt_mirror *mirror) {
    struct wt_ring_header *header = writer->ring->header;
    const struct wt_checkpoint *checkpoint = &header->checkpoints[atomic_load(&header->checkpoint) % 2];
    const bool restarted = atomic_fetch_add(&header->writers, 1) > 0;
    wt_journal_init(&writer->journal, &header->destination, &checkpoint->progress);
    writer->journal.mirror = mirror;
    writer->journal.tell_user = post_message;
    writer->journal.context = header;
    wt_ingest_init(&writer->ingest, &writer->journal, header->pid);
    if ((writer->watched = header->destination.history_bytes)) {
        wt_incidents_init(&writer->incidents, &writer->ingest, header, &checkpoint->handover);
        wt_aging_init(&writer->aging, &header->destination, &checkpoint->aging);
        wt_vitals_init(&writer->vitals);
    }
    wt_steering_init(&writer->steering, header, &writer->ingest, writer->watched ? &writer->incidents : NULL);
    writer->catalog_missed = WT_ABSENT;
    read_catalog(writer, wt_queue_head(&writer->ring->catalog), false);
    if (restarted) wt_handover_restore(&writer->ingest, &checkpoint->handover);
    writer->position = checkpoint->position;
    save_checkpoint(writer);
    if (restarted)
        wt_journal_note(&writer->journal, "writer",
                        "the writer of process %d died, and another went on from its ring; %s", (int)header->pid,
                        writer->watched ? "earlier allocations are no longer known"
                                        : "work that was then in flight or captured in graphs has lost its scopes");
}

static bool take_lock(struct wt_ring_header *header, uint64_t patience_ns) {
    const uint64_t deadline_ns = wt_monotonic_ns() + patience_ns;
    while (!wt_ring_try_lock(&header->writer_lock)) {
        if (atomic_load(&header->tape_done) || wt_monotonic_ns() >= deadline_ns) return false;
        wt_sleep_ns(WT_MS);
    }
    return true;
}

struct wt_error *wt_writer_run(const struct wt_ring *ring, uint64_t patience_ns, const struct wt_mirror *mirror) {
    struct wt_ring_header *header = ring->header;
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer) return wt_error_no_memory();
    writer->ring = ring;
    bool done = true;
    if (take_lock(header, patience_ns)) {
        if (!atomic_load(&header->tape_done)) {
            begin(writer, mirror);
            follow_job(writer);
            done = finish(writer);
            wt_steering_deinit(&writer->steering);
            if (writer->watched) wt_aging_deinit(&writer->aging);
            wt_vitals_deinit(&writer->vitals);
            wt_ingest_deinit(&writer->ingest);
            wt_journal_deinit(&writer->journal);
        }
        if (done && !wt_ring_has_messages(header)) unlink(ring->path);
        atomic_store(&header->tape_done, done);
        pthread_mutex_unlock(&header->writer_lock);
        wt_bell_ring(&header->wake_job);
    }
    wt_telemetry_stop(writer->telemetry);
    free(writer);
    return done ? NULL : wt_error_no_memory();
}
