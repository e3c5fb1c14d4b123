#include "fleet/frontier.h"

#include "base/files.h"
#include "fleet/wire.h"
#include "tape/builder.h"

static bool read_header(int fd, uint64_t offset, struct wt_chunk_header *header) {
    uint8_t bytes[WT_CHUNK_HEADER_BYTES];
    return wt_read_at(fd, bytes, sizeof bytes, offset) && wt_chunk_header_decode(bytes, header);
}

/* A commit holds its kinds in order but for the end, and repeats one only after a full chunk. */
static bool begins_commit(const struct wt_chunk_header *last, const struct wt_chunk_header *next) {
    if (next->kind != last->kind) return next->kind < last->kind && next->kind != WT_KIND_END;
    return last->role != WT_ROLE_DICTIONARY && last->rows < WT_BUILDER_CHUNK_ROWS;
}

void wt_frontier_advance(struct wt_frontier *frontier, int fd, uint64_t file_bytes) {
    for (uint64_t at = wt_max(frontier->whole, WT_SEGMENT_HEADER_BYTES); at + WT_CHUNK_HEADER_BYTES <= file_bytes;) {
        struct wt_chunk_header header;
        if (!read_header(fd, at, &header)) {
            at = wt_find_next_chunk(fd, at + 1, file_bytes);
            continue;
        }
        if (begins_commit(&frontier->last, &header)) frontier->firm = at;
        at += WT_CHUNK_HEADER_BYTES + header.packed_bytes;
        if (at > file_bytes) return;
        frontier->whole = at;
        frontier->last = header;
    }
}

bool wt_segment_is_sound(int fd, uint64_t file_bytes) {
    uint8_t bytes[WT_SEGMENT_HEADER_BYTES];
    if (!wt_read_at(fd, bytes, sizeof bytes, 0) ||
        wt_segment_header_decode(bytes, &(struct wt_segment_header){0}) != WT_SEGMENT_GOOD)
        return false;
    struct wt_chunk_header header;
    uint64_t at = sizeof bytes;
    while (at < file_bytes && read_header(fd, at, &header)) {
        at += WT_CHUNK_HEADER_BYTES + header.packed_bytes;
        if (wt_checksum_part(fd, at - header.packed_bytes, at) != header.checksum) return false;
    }
    return at == file_bytes;
}
