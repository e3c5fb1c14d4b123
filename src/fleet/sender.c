#include "fleet/sender.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "tape/records.h"
#include "writer/sent.h"

/* A live writer commits twice a second. */
#define IDLE_NS (5 * WT_SECOND)

struct round {
    struct wt_sender *sender;
    struct wt_remote *remote;
    const struct wt_push *push;
    struct wt_stored_segments segments;
    size_t raw_count;
    uint64_t raw_written_ns; /* of the newest */
};

bool wt_sender_init(struct wt_sender *sender, const char *directory) {
    *sender = (struct wt_sender){.directory = strdup(directory), .lock_fd = -1, .troubled = true};
    return sender->directory;
}

static void end_turn(struct wt_sender *sender) {
    if (sender->lock_fd >= 0) close(sender->lock_fd);
    sender->lock_fd = -1;
}

void wt_sender_deinit(struct wt_sender *sender) {
    end_turn(sender);
    free(sender->directory);
}

static uint32_t destination_of(const struct wt_push *push) { return wt_checksum(push->url, strlen(push->url)); }

static void warn(const struct round *round, uint64_t sequence, struct wt_error *error) {
    if (round->sender->warned_sequence != sequence) {
        round->sender->warned_sequence = sequence;
        round->sender->unsendable++;
        round->push->warn(round->push->context, error->message);
    }
    wt_error_free(error);
}

/* Two senders of a stream do no harm, but would each send all of it. */
static bool take_turn(struct wt_sender *sender) {
    if (sender->lock_fd < 0) sender->lock_fd = open(sender->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (sender->lock_fd < 0 || flock(sender->lock_fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
    end_turn(sender);
    return false;
}

/* The job decides the run for good, so labels that are being written are waited for. */
static struct wt_error *identify(struct round *round) {
    struct wt_sender *sender = round->sender;
    struct wt_peeks peeks;
    struct wt_stored_stream named;
    struct wt_error *error = wt_peeks_init(&peeks, sender->directory);
    const struct wt_peeked *peek = peeks.streams.count ? peeks.streams.items : NULL;
    if (error || (!sender->idle && !(peek && (peek->pid != WT_ABSENT || peek->ended)))) {
        sender->behind = !error;
    } else if (peek) {
        snprintf(sender->stream, sizeof sender->stream, WT_STREAM_FORMAT, peek->run, peek->stream);
        memcpy(sender->job, peek->job, sizeof sender->job);
        if (!*peek->job && strcmp(peek->mode, "monitor") == 0)
            snprintf(sender->job, sizeof sender->job, "monitor-%s", peek->host);
    } else if (wt_stored_stream_parse(basename(sender->directory), &named)) {
        memcpy(sender->stream, named.name, sizeof sender->stream);
    } else {
        error =
            wt_error_new(WT_ERROR_FORMAT, "%s was not sent: it holds no segment that can be read", sender->directory);
    }
    wt_peeks_deinit(&peeks);
    struct wt_sent sent;
    if (round->push->follow) wt_sent_begin(sender->directory, round->push->url);
    if (round->push->resume && wt_sent_read(sender->directory, &sent) &&
        sent.destination == destination_of(round->push))
        sender->raw.sequence = sent.raw - (sent.raw > 0); /* which may be the one with the end */
    return error;
}

static void save_progress(const struct round *round, const struct wt_error *error) {
    struct wt_sender *sender = round->sender;
    struct wt_sent sent;
    sender->troubled = error;
    if (!wt_sent_read(sender->directory, &sent) ||
        (sent.destination && sent.destination != destination_of(round->push)))
        return;
    sent = (struct wt_sent){sender->raw.sequence + (sender->ended && !sender->behind && !error),
                            sender->summaries.sequence, destination_of(round->push), "", 0};
    if (error) snprintf(sent.problem, sizeof sent.problem, "%s", error->message);
    wt_sent_write(sender->directory, &sent);
}

static struct wt_error *send_segment(struct round *round, struct wt_series_place *place, uint64_t sequence,
                                     enum wt_extent extent, uint64_t listed_bytes) {
    struct wt_sender *sender = round->sender;
    char path[PATH_MAX];
    if (!wt_path(path, "%s/" WT_SEGMENT_FORMAT, sender->directory, sequence)) return wt_error_no_memory();
    if (sequence != place->sequence) *place = (struct wt_series_place){.sequence = sequence};
    const struct wt_remote_segment segment = {sender->stream, round->push->job ? round->push->job : sender->job,
                                              sequence, sender->run};
    const uint64_t appends = round->remote->appends;
    bool behind;
    /* Summaries that came after the listing may stand for segments that it lacks. */
    const bool capped = wt_is_summary_sequence(sequence) && extent != WT_EXTENT_CLOSED;
    const struct wt_copy_source source = {path, extent, capped ? listed_bytes : WT_ABSENT};
    struct wt_error *error = wt_copy_segment(round->remote, &segment, &source, &place->copy, &behind);
    if (error && error->code == WT_ERROR_FORMAT)
        warn(round, sequence, error);
    else if (error && error->code == WT_ERROR_NOT_FOUND) /* this is an older copy of the tape */
        wt_error_free(error);
    else if (error)
        return error;
    else
        sender->behind |= behind;
    if (extent != WT_EXTENT_CLOSED) return NULL;
    /* Whoever had to send one segment most likely has to send the next, and need not ask. */
    *place = (struct wt_series_place){sequence + 1, {.known = round->remote->appends != appends}, place->copy.offset};
    save_progress(round, NULL);
    return NULL;
}

/* A listing can miss a file that was made meanwhile, and yet show the one after it. */
static uint64_t first_of_unlisted(const struct round *round, uint64_t listed, uint64_t least) {
    char path[PATH_MAX];
    while (listed > wt_max(least, 1) && wt_path(path, "%s/" WT_SEGMENT_FORMAT, round->sender->directory, listed - 1) &&
           access(path, F_OK) == 0)
        listed--;
    return listed;
}

static struct wt_error *send_series(struct round *round, struct wt_series_place *place,
                                    const struct wt_stored_segment *segments, size_t count, enum wt_extent of_newest) {
    struct wt_error *error = NULL;
    for (size_t i = 0; !error && i < count; i++) {
        const uint64_t listed = segments[i].sequence;
        if (listed < place->sequence) continue;
        for (uint64_t next = first_of_unlisted(round, listed, place->sequence); !error && next <= listed; next++)
            error = send_segment(round, place, next, next < listed || i + 1 < count ? WT_EXTENT_CLOSED : of_newest,
                                 segments[i].bytes);
    }
    return error;
}

/* A replacement writer may have cut back into a segment of summaries that had a successor. */
static void check_previous(struct wt_series_place *place, const struct wt_stored_segment *segments, size_t count) {
    for (size_t i = 0; i < count && place->previous_bytes; i++)
        if (segments[i].sequence + 1 == place->sequence && segments[i].bytes != place->previous_bytes)
            *place = (struct wt_series_place){0};
}

/* The writer saves a checkpoint between writing summaries and its next commit. */
static struct wt_error *send_summaries(struct round *round, const struct wt_stored_segment *segments, size_t count,
                                       uint64_t committed_ns) {
    struct wt_sender *sender = round->sender;
    check_previous(&sender->summaries, segments, count);
    for (; count && round->push->follow && !sender->ended && !sender->idle &&
           segments[count - 1].written_ns >= committed_ns;
         count--)
        sender->behind = true;
    return send_series(round, &sender->summaries, segments, count, sender->idle ? WT_EXTENT_ALL : WT_EXTENT_WHOLE);
}

static struct wt_error *list(struct round *round) {
    struct wt_error *error = wt_stored_list_segments(round->sender->directory, &round->segments);
    const struct wt_stored_segment *segments = round->segments.items;
    uint64_t written_ns = 0;
    round->raw_count = 0;
    for (size_t i = 0; i < round->segments.count; i++) {
        written_ns = wt_max(written_ns, segments[i].written_ns);
        if (!wt_is_summary_sequence(segments[i].sequence))
            round->raw_written_ns = segments[round->raw_count++].written_ns;
    }
    round->sender->idle = (uint64_t)llabs((int64_t)(wt_wall_ns() - written_ns)) > IDLE_NS;
    return error;
}

static struct wt_error *send_stream(struct round *round) {
    struct wt_sender *sender = round->sender;
    const enum wt_extent extent = sender->idle ? WT_EXTENT_ALL : round->push->follow ? WT_EXTENT_FIRM : WT_EXTENT_WHOLE;
    struct wt_error *error = send_series(round, &sender->raw, round->segments.items, round->raw_count, extent);
    sender->ended = sender->raw.copy.frontier.last.kind == WT_KIND_END;
    if (error || round->raw_count == round->segments.count) return error;
    return send_summaries(round, round->segments.items + round->raw_count, round->segments.count - round->raw_count,
                          round->raw_written_ns);
}

struct wt_error *wt_sender_round(struct wt_sender *sender, struct wt_remote *remote, const struct wt_push *push) {
    struct round round = {.sender = sender, .remote = remote, .push = push};
    const bool was_behind = sender->behind;
    if ((sender->behind = push->background && !take_turn(sender))) return NULL;
    struct wt_error *error = list(&round);
    if (!error && round.segments.count && !*sender->stream) error = identify(&round);
    if (error) {
        warn(&round, WT_ABSENT, error);
        error = NULL;
    } else if (*sender->stream) {
        const bool had_ended = sender->ended && !was_behind;
        error = send_stream(&round);
        if (error || sender->troubled || (sender->ended && !had_ended)) save_progress(&round, error);
    }
    free(round.segments.items);
    /* A run may have more streams than a process may have descriptors. */
    if (!push->follow) end_turn(sender);
    return error;
}
