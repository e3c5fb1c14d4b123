#include "fleet/copier.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "fleet/wire.h"
#include "tape/records.h"

/* Enough to halve a batch down to the smallest. */
enum { MAX_CONFLICTS = 12 };

struct copy {
    struct wt_remote *remote;
    const struct wt_remote_segment *segment;
    struct wt_copy_state *state;
    const char *path;
    enum wt_extent extent;
    uint64_t most_bytes;
    int fd;
    uint64_t size;
};

static struct wt_error *read_failed(const struct copy *copy) {
    return wt_error_new(errno == ENODATA ? WT_ERROR_STATE : WT_ERROR_FORMAT, "cannot read %s: %m", copy->path);
}

static struct wt_error *agree_on(struct copy *copy, uint64_t first, bool *same) {
    uint64_t theirs;
    struct wt_error *error = wt_remote_ask(copy->remote, copy->segment, first, &copy->state->stored, &theirs);
    if (error) return error;
    const uint64_t ours = wt_checksum_part(copy->fd, 0, wt_min(first, copy->state->stored));
    *same = ours == theirs;
    return ours == WT_ABSENT ? read_failed(copy) : NULL;
}

/* Finds the first byte that differs, so that no more than need be is taken off the collector's disk. */
static struct wt_error *find_difference(struct copy *copy, uint64_t *agreed) {
    uint64_t differing = *agreed;
    for (*agreed = 0; *agreed + 1 < differing;) {
        const uint64_t middle = (*agreed + differing) / 2;
        bool same;
        struct wt_error *error = agree_on(copy, middle, &same);
        if (error) return error;
        *(same ? agreed : &differing) = middle;
    }
    if (*agreed < WT_SEGMENT_HEADER_BYTES) *agreed = 0;
    return NULL;
}

/* The tail is read with the bytes, so that the two cannot be of different versions of the file. */
static struct wt_error *append(struct copy *copy, uint64_t size, bool cut) {
    struct wt_copy_state *state = copy->state;
    const uint64_t before = wt_min(state->offset, WT_TAIL_BYTES), total = before + size;
    uint8_t *bytes = malloc(total + 1);
    if (!bytes) return wt_error_no_memory();
    struct wt_error *error = wt_read_at(copy->fd, bytes, total, state->offset - before) ? NULL : read_failed(copy);
    if (!error && !state->offset &&
        (size < WT_SEGMENT_HEADER_BYTES || !wt_segment_belongs(bytes, copy->segment->stream, copy->segment->sequence)))
        error = wt_error_new(WT_ERROR_FORMAT, "%s was not sent: it does not begin like a segment of its stream",
                             copy->path);
    if (!error)
        error = wt_remote_append(copy->remote, copy->segment,
                                 &(struct wt_remote_append){state->offset, wt_checksum(bytes, before), bytes + before,
                                                            size, copy->extent == WT_EXTENT_CLOSED, cut});
    if (!error) {
        state->stored = state->offset += size;
        state->tail = wt_checksum(bytes + total - wt_min(total, WT_TAIL_BYTES), wt_min(total, WT_TAIL_BYTES));
    }
    free(bytes);
    return error;
}

/* A shorter file that may still grow is an older copy of the tape, or one that another sender has seen more of. */
static struct wt_error *reconcile(struct copy *copy) {
    struct wt_copy_state *state = copy->state;
    *state = (struct wt_copy_state){0};
    bool same;
    struct wt_error *error = agree_on(copy, copy->size, &same);
    if (error) return error;
    state->offset = wt_min(state->stored, copy->size);
    if (state->offset < WT_SEGMENT_HEADER_BYTES && state->stored) same = false; /* a kill tore its header */
    state->tail = wt_checksum_tail(copy->fd, state->offset);
    if (same && (state->stored == state->offset || copy->extent != WT_EXTENT_CLOSED)) return NULL;
    wt_frontier_advance(&state->frontier, copy->fd, copy->size);
    if (!wt_segment_is_sound(copy->fd, copy->extent < WT_EXTENT_ALL ? state->frontier.whole : copy->size))
        return wt_error_new(WT_ERROR_FORMAT, "%s is damaged, so the collector keeps the copy that it has", copy->path);
    if (!same && (error = find_difference(copy, &state->offset))) return error;
    return append(copy, state->offset ? 0 : WT_SEGMENT_HEADER_BYTES, true);
}

static uint64_t end_of_extent(const struct copy *copy) {
    struct wt_frontier *frontier = &copy->state->frontier;
    if (copy->extent == WT_EXTENT_CLOSED) return copy->size;
    if (frontier->whole > copy->size) *frontier = (struct wt_frontier){0};
    wt_frontier_advance(frontier, copy->fd, copy->size);
    if (copy->extent == WT_EXTENT_ALL) return copy->size;
    return copy->extent == WT_EXTENT_WHOLE || frontier->last.kind == WT_KIND_END ? frontier->whole : frontier->firm;
}

static struct wt_error *attempt(struct copy *copy) {
    struct wt_copy_state *state = copy->state;
    const off_t size = lseek(copy->fd, 0, SEEK_END);
    if (size < 0) return read_failed(copy);
    copy->size = wt_min((uint64_t)size, copy->most_bytes);
    if (copy->size < WT_SEGMENT_HEADER_BYTES)
        return copy->extent == WT_EXTENT_CLOSED
                   ? wt_error_new(WT_ERROR_FORMAT, "%s was not sent: it ends inside its header", copy->path)
                   : NULL;
    const bool overtaken =
        state->stored > state->offset && (copy->size > state->offset || copy->extent == WT_EXTENT_CLOSED);
    struct wt_error *error = NULL;
    if (!state->known || overtaken || copy->size < state->offset ||
        wt_checksum_tail(copy->fd, state->offset) != state->tail)
        error = reconcile(copy);
    for (const uint64_t end = error ? 0 : end_of_extent(copy); !error && state->offset < end;)
        error = append(copy, wt_min(end - state->offset, copy->remote->batch_bytes), false);
    return error;
}

struct wt_error *wt_copy_segment(struct wt_remote *remote, const struct wt_remote_segment *segment,
                                 const struct wt_copy_source *source, struct wt_copy_state *state, bool *behind) {
    struct copy copy = {remote,
                        segment,
                        state,
                        source->path,
                        source->extent,
                        source->most_bytes,
                        open(source->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK),
                        0};
    *behind = false;
    if (copy.fd < 0) return errno == ENOENT || errno == ESTALE ? NULL : read_failed(&copy); /* it was evicted */
    struct wt_error *error = NULL;
    for (int conflicts = 0; conflicts < MAX_CONFLICTS && (!conflicts || (error && error->code == WT_ERROR_STATE));
         conflicts++) {
        wt_error_free(error);
        error = attempt(&copy);
        state->known = !error && (state->known || copy.size >= WT_SEGMENT_HEADER_BYTES);
    }
    close(copy.fd);
    *behind = state->offset < copy.size;
    return error;
}
