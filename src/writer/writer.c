#include "writer/writer.h"

#include <stdlib.h>

#include "base/units.h"
#include "writer/handover.h"
#include "writer/telemetry.h"

/* With the recorder's flush period, this keeps what a kill can cost under a second. */
#define COMMIT_PERIOD_NS (500 * WT_MS)
#define BUSY_POLL_NS (10 * WT_MS)
#define IDLE_POLL_NS (40 * WT_MS)
/* The job's lock is let go when one thread dies, and the others may run a moment longer. */
#define SETTLE_NS (10 * WT_MS)
#define CLOCK_STEP_NS (100 * WT_MS)
/* A stream's last segment is never evicted, so it is kept small. */
#define MAX_LAST_SEGMENT_BYTES (256 * WT_KIB)

struct writer {
    const struct wt_ring *ring;
    struct wt_journal journal;
    struct wt_ingest ingest;
    struct wt_telemetry *telemetry;
    uint64_t catalog_position, position, committed_position;
    uint64_t next_commit_ns;
    struct wt_clock clock;
    bool job_alive, step_noted;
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
    wt_handover_save(&writer->ingest, &header->checkpoints[next].handover);
    atomic_store(&header->checkpoint, next);
    wt_queue_release(&writer->ring->events, writer->position);
    writer->committed_position = writer->position;
}

static void next_segment(struct writer *writer) {
    wt_journal_next_segment(&writer->journal);
    wt_scopes_list_open(&writer->ingest.scopes, WT_KIND_OPEN_RANGE);
}

static void commit(struct writer *writer, bool last) {
    if (writer->telemetry) wt_telemetry_collect(writer->telemetry, &writer->journal);
    for (int reason = 0; reason < WT_LOSS_REASON_COUNT; reason++)
        writer->journal.recorder_losses[reason] = atomic_load(&writer->ring->header->losses[reason]);
    wt_journal_commit(&writer->journal, last);
    if (!last && wt_journal_segment_is_due(&writer->journal)) next_segment(writer);
    save_checkpoint(writer);
}

static void read_catalog(struct writer *writer, bool abandoned) {
    const struct wt_queue *catalog = &writer->ring->catalog;
    struct wt_queue_record record;
    while (wt_queue_next(catalog, &writer->catalog_position, wt_queue_head(catalog), abandoned, &record))
        wt_ingest_record(&writer->ingest, &record);
}

/* Takes what is in the ring now, and returns whether there was anything. */
static bool drain(struct writer *writer) {
    const struct wt_ring *ring = writer->ring;
    /* The end of the events is fixed first, so that the catalog has all that they refer to. */
    const uint64_t start = writer->position, end = wt_queue_head(&ring->events);
    struct wt_queue_record record;
    read_catalog(writer, !writer->job_alive);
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
    for (uint64_t device = 0; writer->telemetry && device < WT_MAX_DEVICES; device++)
        if (ingest->used_devices >> device & 1 && ingest->device_uuids[device])
            wt_telemetry_watch(writer->telemetry, device,
                               wt_dictionary_string(&writer->journal.fact_dictionary, ingest->device_uuids[device]));
}

static void follow_job(struct writer *writer) {
    struct wt_ring_header *header = writer->ring->header;
    for (;;) {
        const uint32_t seen = wt_bell_read(&header->wake_writer);
        if (wt_ring_job_is_gone(header)) break;
        if (!writer->job_alive && header->telemetry_ns)
            writer->telemetry = wt_telemetry_start(header->pid, header->telemetry_ns);
        writer->job_alive = true;
        const bool busy = drain(writer);
        watch_devices(writer);
        if (wt_monotonic_ns() >= writer->next_commit_ns) {
            read_clocks(writer);
            commit(writer, false);
            writer->next_commit_ns = wt_monotonic_ns() + COMMIT_PERIOD_NS;
        }
        wt_bell_wait(&header->wake_writer, seen, busy ? BUSY_POLL_NS : IDLE_POLL_NS);
    }
    if (!atomic_exchange(&header->job_done, true)) wt_sleep_ns(SETTLE_NS);
}

static void finish(struct writer *writer) {
    /* When the job died is known only to a writer that was there; otherwise, when it was last seen. */
    const uint64_t vanished_ns = writer->job_alive ? wt_wall_ns() : atomic_load(&writer->ring->header->last_seen_ns);
    if (wt_wall_ns() - vanished_ns < COMMIT_PERIOD_NS) read_clocks(writer);
    writer->job_alive = false;
    drain(writer);
    wt_ingest_finish(&writer->ingest, atomic_load(&writer->ring->header->lost_work));
    commit(writer, false);
    if (writer->journal.store.progress.segment_bytes > MAX_LAST_SEGMENT_BYTES && !writer->journal.failing_since_ns) {
        next_segment(writer);
        save_checkpoint(writer);
    }
    const struct wt_end vanished = {vanished_ns, WT_ENDING_VANISHED, WT_ABSENT, WT_ABSENT};
    wt_journal_add_fact(&writer->journal, WT_KIND_END, writer->ingest.end.ending ? &writer->ingest.end : &vanished,
                        &writer->journal.fact_dictionary);
    commit(writer, true);
}

static void begin(struct writer *writer) {
    struct wt_ring_header *header = writer->ring->header;
    const struct wt_checkpoint *checkpoint = &header->checkpoints[atomic_load(&header->checkpoint) % 2];
    const bool restarted = atomic_fetch_add(&header->writers, 1) > 0;
    wt_journal_init(&writer->journal, &header->destination, &checkpoint->progress);
    writer->journal.tell_user = post_message;
    writer->journal.context = header;
    wt_ingest_init(&writer->ingest, &writer->journal, header->pid);
    read_catalog(writer, false);
    if (restarted) wt_handover_restore(&writer->ingest, &checkpoint->handover);
    writer->position = checkpoint->position;
    save_checkpoint(writer);
    if (restarted)
        wt_journal_note(&writer->journal, "writer",
                        "the writer of process %d died, and another went on from its ring; work that was then in "
                        "flight or captured in graphs has lost its scopes",
                        (int)header->pid);
}

static bool take_lock(struct wt_ring_header *header, uint64_t patience_ns) {
    const uint64_t deadline_ns = wt_monotonic_ns() + patience_ns;
    while (!wt_ring_try_lock(&header->writer_lock)) {
        if (atomic_load(&header->tape_done) || wt_monotonic_ns() >= deadline_ns) return false;
        wt_sleep_ns(WT_MS);
    }
    return true;
}

struct wt_error *wt_writer_run(const struct wt_ring *ring, uint64_t patience_ns) {
    struct wt_ring_header *header = ring->header;
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer) return wt_error_no_memory();
    writer->ring = ring;
    if (take_lock(header, patience_ns)) {
        if (!atomic_load(&header->tape_done)) {
            begin(writer);
            follow_job(writer);
            finish(writer);
            wt_ingest_deinit(&writer->ingest);
            wt_journal_deinit(&writer->journal);
        }
        if (!wt_ring_has_messages(header)) unlink(ring->path);
        atomic_store(&header->tape_done, true);
        pthread_mutex_unlock(&header->writer_lock);
        wt_bell_ring(&header->wake_job);
    }
    wt_telemetry_stop(writer->telemetry);
    free(writer);
    return NULL;
}
