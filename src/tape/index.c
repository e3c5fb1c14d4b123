#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/files.h"
#include "tape/reader_internal.h"

/* The offset of the next intact chunk header at or after `offset`, or the end of the file. */
static uint64_t find_next_chunk(int fd, uint64_t offset, uint64_t file_bytes) {
    uint8_t window[16384];
    while (offset + WT_CHUNK_HEADER_BYTES <= file_bytes) {
        const size_t size = wt_min(sizeof window, file_bytes - offset), starts = size - WT_CHUNK_HEADER_BYTES + 1;
        if (!wt_read_at(fd, window, size, offset)) break;
        struct wt_chunk_header header;
        for (size_t i = 0; i < starts; i++)
            if (wt_chunk_header_decode(window + i, &header)) return offset + i;
        offset += starts;
    }
    return file_bytes;
}

static void widen(uint64_t *first_ns, uint64_t *last_ns, const struct wt_chunk_header *header) {
    *first_ns = *first_ns ? wt_min(*first_ns, header->first_ns) : header->first_ns;
    *last_ns = wt_max(*last_ns, header->last_ns);
}

static struct wt_error *take_chunk(struct wt_tape *tape, struct wt_indexed_chunk *indexed) {
    const struct wt_chunk_header *header = &indexed->header;
    struct wt_segment *segment = &tape->segments.items[indexed->segment];
    struct wt_stream *stream = &tape->streams.items[segment->stream];
    if (header->role == WT_ROLE_EVENT) segment->events += header->rows;
    const struct wt_schema *schema = wt_schema_of(header->kind);
    if (!schema) return NULL;

    struct wt_tally *tally = &stream->tallies[header->kind];
    tally->rows += header->rows;
    if (schema->timing == WT_INTERVAL) tally->duration_ns += header->summary;
    widen(&tally->first_ns, &tally->last_ns, header);
    if (schema->role == WT_ROLE_EVENT || schema->role == WT_ROLE_SAMPLE) {
        widen(&stream->first_ns, &stream->last_ns, header);
    } else {
        struct wt_chunk chunk;
        struct wt_error *error = wt_tape_read_chunk(tape, indexed, &chunk);
        if (!error && chunk.count) error = wt_tape_load_chunk(tape, segment, &chunk);
        if (error) return error;
    }
    return schema->timing == WT_UNTIMED || WT_PUSH(&tape->chunks, *indexed) ? NULL : wt_error_no_memory();
}

struct wt_error *wt_tape_index_segment(struct wt_tape *tape, uint32_t index) {
    struct wt_segment *segment = &tape->segments.items[index];
    const int fd = wt_tape_segment_fd(tape, segment);
    if (fd < 0) {
        if (errno != ENOENT) wt_tape_add_problem(tape, "%s: %s", segment->path, strerror(errno));
        return NULL;
    }
    for (uint64_t offset = WT_SEGMENT_HEADER_BYTES; offset < segment->bytes;) {
        uint8_t bytes[WT_CHUNK_HEADER_BYTES];
        struct wt_indexed_chunk chunk = {.offset = offset, .segment = index};
        const bool whole = offset + sizeof bytes <= segment->bytes && wt_read_at(fd, bytes, sizeof bytes, offset);
        if (whole && !wt_chunk_header_decode(bytes, &chunk.header)) {
            offset = find_next_chunk(fd, offset + 1, segment->bytes);
            wt_tape_add_problem(tape, "%s is corrupted: bytes %" PRIu64 " to %" PRIu64 " hold no readable chunk",
                                segment->path, chunk.offset, offset);
            segment->damaged = true;
            continue;
        }
        offset += sizeof bytes + chunk.header.packed_bytes;
        if (!whole || offset > segment->bytes) {
            wt_tape_add_problem(tape, "%s is truncated: it ends inside the chunk at byte %" PRIu64, segment->path,
                                chunk.offset);
            segment->damaged = true;
            if (chunk.header.role != WT_ROLE_EVENT) break;
            uint64_t *lost = wt_stream_loss(&tape->streams.items[segment->stream], tape->damaged_reason);
            if (!lost) return wt_error_no_memory();
            *lost += chunk.header.rows;
            segment->events += chunk.header.rows;
            break;
        }
        struct wt_error *error = take_chunk(tape, &chunk);
        if (error) return error;
    }
    return NULL;
}
