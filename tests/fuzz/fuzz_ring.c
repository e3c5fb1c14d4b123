/* What a job and its writer leave for others: a ring, its pulse, and control files. */
#include <inttypes.h>
#include <sys/stat.h>

#include "pictures.h"
#include "rows.h"
#include "targets.h"
#include "writer/requests.h"
#include "writer/sent.h"
#include "writer/writer.h"

#define PART(member) offsetof(struct wt_ring_header, member), sizeof(((struct wt_ring_header *)0)->member)

/* A job can write anywhere in its ring. Its locks and its paths are left out: they would lead outside the run. */
static const struct {
    const char *name;
    size_t offset, size;
} parts[] = {
    {"history", PART(destination.history_bytes)},
    {"max_bytes", PART(destination.max_bytes)},
    {"max_age", PART(destination.max_age_ns)},
    {"windows", PART(windows)},
    {"last_seen", PART(last_seen_ns)},
    {"writers", PART(writers)},
    {"losses", PART(losses)},
    {"lost_work", PART(lost_work)},
    {"position", PART(checkpoints[0].position)},
    {"progress", PART(checkpoints[0].progress)},
    {"aging", PART(checkpoints[0].aging)},
    {"handover", PART(checkpoints[0].handover)},
    {"checkpoint", PART(checkpoint)},
    {"lanes", PART(board.lanes)},
    {"seats", PART(board.seats)},
    {"lane_count", PART(board.lane_count)},
    {"fault", PART(board.fault)},
    {"order", PART(board.order)},
    {"catalog_ends", PART(catalog)},
    {"event_ends", PART(events)},
};

static void send_event(const struct wt_queue *queue, char *line, struct wt_bytes *parcel) {
    struct wt_bytes event = {0};
    const uint32_t type = (uint32_t)fuzz_number(&line);
    fuzz_assemble(line, 0, &event);
    wt_bytes_append(&event, parcel->items, parcel->count);
    wt_queue_send(queue, type, WT_PRIORITY_CLOSING, event.items, event.count, NULL, 0);
    parcel->count = 0;
    free(event.items);
}

/* "event TYPE FIELD..." and "define TYPE FIELD..." send an event, with the rows since the last one as its parcel.
 * "PART OFFSET FIELD..." and "queue OFFSET FIELD..." overwrite what is there, once all is sent. */
static void fill(const struct wt_ring *ring, struct wt_cursor input) {
    struct wt_bytes parcel = {0}, row = {0};
    struct wt_cursor again = input;
    for (char *line; (line = fuzz_line(&input)); row.count = 0) {
        const char *word = fuzz_word(&line);
        const enum wt_kind kind = fuzz_row(word, line, &row);
        if (kind) wt_bytes_integer(&parcel, (uint64_t)row.count << 32 | kind, 8);
        wt_bytes_append(&parcel, row.items, row.count);
        if (strcmp(word, "event") == 0) send_event(&ring->events, line, &parcel);
        if (strcmp(word, "define") == 0) send_event(&ring->catalog, line, &parcel);
    }
    for (char *line; (line = fuzz_line(&again));) {
        const char *word = fuzz_word(&line);
        if (strcmp(word, "queue") == 0) fuzz_poke(ring->events.bytes, ring->events.size, line);
        for (size_t i = 0; i < WT_COUNT(parts); i++)
            if (strcmp(word, parts[i].name) == 0)
                fuzz_poke((char *)ring->header + parts[i].offset, parts[i].size, line);
    }
    free(parcel.items);
    free(row.items);
}

void fuzz_ring(struct wt_cursor input) {
    const struct wt_destination destination = {.output = "tape", .run = 1, .stream = 1, .max_bytes = WT_GIB};
    struct wt_ring ring;
    FUZZ_CHECK(wt_make_directories("tape"));
    fuzz_must(wt_ring_create(&ring, ".", WT_MIB, &destination));
    wt_ring_publish(&ring);
    ring.header->pid = 0;
    ring.header->job_done = true;
    pthread_mutex_unlock(&ring.header->job_lock);
    fill(&ring, input);
    wt_ring_close(&ring);
    wt_writer_recover(&(struct wt_recovery){.ring_dir = "."});
    fuzz_analyse("tape", (struct wt_cursor){0});
}

/* Each part is a pulse: lines of "OFFSET FIELD...". */
void fuzz_pulse(struct wt_cursor input) {
    static struct wt_ring_header header;
    static struct wt_picture picture;
    for (unsigned i = 0; input.left && i < 4; i++) {
        struct wt_cursor part = fuzz_part(&input);
        memset(&header.pulse, 0, sizeof header.pulse);
        for (char *line; (line = fuzz_line(&part));) fuzz_poke(&header.pulse, sizeof header.pulse, line);
        wt_pulse_seal(&header.pulse);
        fuzz_write(fuzz_format("warptape-%u.ring", i), &header, sizeof header);
    }
    picture.jobs = (struct wt_jobs){0};
    wt_jobs_find(&picture.jobs, &(struct wt_jobs_options){".", 3, WT_PULSE_KERNELS}, &picture.gpus);
    fuzz_show_picture(&picture);
    free(picture.jobs.pulses.items);
}

/* The same bytes as a request, a reply, an alarm, and a note of what was sent. */
void fuzz_control(struct wt_cursor input) {
    struct wt_request request;
    struct wt_reply reply;
    fuzz_write_part(".request-1", input);
    if (wt_request_take(".", &request)) FUZZ_CHECK(request.verb < WT_VERB_COUNT && request.duration_ns <= INT64_MAX);
    fuzz_write_part(".reply-2", input);
    FUZZ_CHECK(wt_request_collect(".", &(struct wt_request){.id = 2}, &reply));
    FUZZ_CHECK(memchr(reply.refusal, '\0', sizeof reply.refusal));
    fuzz_write_part(fuzz_format(".alarm-%u", geteuid()), input);
    wt_alarm_heard(&(struct wt_destination){.output = "."}, &(uint64_t){1});

    struct wt_sent sent = {0};
    if (input.left) memcpy(&sent, input.at, wt_min(input.left, sizeof sent));
    wt_sent_write(".", &sent);
    FUZZ_CHECK(wt_sent_read(".", &sent) && memchr(sent.problem, '\0', sizeof sent.problem));
}
