#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/files.h"
#include "tape/reader_internal.h"
#include "tape/summary.h"

static void widen(uint64_t *first_ns, uint64_t *last_ns, const struct wt_chunk_header *header) {
    *first_ns = *first_ns ? wt_min(*first_ns, header->first_ns) : header->first_ns;
    *last_ns = wt_max(*last_ns, header->last_ns);
}

/* A kept segment may outlive its summaries. Its samples are then the only ones. */
static bool is_in_summaries(const struct wt_tape *tape, const struct wt_chunk_header *header) {
    const uint64_t bit = WT_KIND_BIT(header->kind);
    const struct wt_tally *carried = &tape->in_summaries[header->kind];
    return (bit & WT_SUMMARIZED_KINDS) ||
           ((bit & WT_CARRIED_KINDS) && carried->rows && header->last_ns >= carried->first_ns);
}

/* An interval is stored when it ends, and facts and graphs' contents may be repeats. */
static void note_beginning(struct wt_segment *segment, const struct wt_schema *schema,
                           const struct wt_chunk_header *header) {
    const bool describes_graph = header->kind == WT_KIND_GRAPH_KERNEL || header->kind == WT_KIND_GRAPH_NODE ||
                                 header->kind == WT_KIND_GRAPH_EDGE;
    if (schema->timing == WT_UNTIMED || schema->role == WT_ROLE_FACT || describes_graph) return;
    const uint64_t time_ns = schema->timing == WT_INSTANT ? header->first_ns : header->last_ns;
    if (!segment->begun_ns || time_ns < segment->begun_ns) segment->begun_ns = time_ns;
}

static struct wt_error *take_chunk(struct wt_tape *tape, struct wt_indexed_chunk *indexed) {
    const struct wt_chunk_header *header = &indexed->header;
    struct wt_segment *segment = &tape->segments.items[indexed->segment];
    struct wt_stream *stream = &tape->streams.items[segment->stream];
    const struct wt_schema *schema = wt_schema_of(header->kind);
    indexed->superseded = schema && segment->aged && is_in_summaries(tape, header);
    if (schema) note_beginning(segment, schema, header);
    segment->events += wt_chunk_events(header);
    if (indexed->superseded) return WT_PUSH(&tape->chunks, *indexed) ? NULL : wt_error_no_memory();
    segment->counted += wt_chunk_events(header);
    if (!schema) return NULL;

    struct wt_tally *tally = &stream->tallies[header->kind];
    tally->rows += header->rows;
    if (header->kind == WT_KIND_SUMMARY)
        stream->summarized_events += header->summary;
    else if (schema->timing == WT_INTERVAL)
        tally->duration_ns += header->summary;
    widen(&tally->first_ns, &tally->last_ns, header);
    if (schema->role == WT_ROLE_EVENT || schema->role == WT_ROLE_SAMPLE) {
        widen(&stream->first_ns, &stream->last_ns, header);
        struct wt_error *error = header->kind == WT_KIND_MEASUREMENT ? wt_tape_load_holds(tape, indexed) : NULL;
        if (error) return error;
    } else {
        struct wt_chunk chunk;
        struct wt_error *error = wt_tape_read_chunk(tape, indexed, &chunk);
        if (!error && chunk.count) error = wt_tape_load_chunk(tape, segment, &chunk);
        if (error) return error;
    }
    return schema->role == WT_ROLE_DICTIONARY || WT_PUSH(&tape->chunks, *indexed) ? NULL : wt_error_no_memory();
}

/* Summaries that no mark follows would count their events a second time. */
static struct wt_error *take_once_marked(struct wt_tape *tape, const struct wt_indexed_chunk *indexed,
                                         struct wt_indexed_chunk *mark) {
    if (indexed->header.kind != WT_KIND_SUMMARIZED)
        return WT_PUSH(&tape->unmarked, *indexed) ? NULL : wt_error_no_memory();
    struct wt_error *error = NULL;
    for (size_t i = 0; !error && i < tape->unmarked.count; i++) error = take_chunk(tape, &tape->unmarked.items[i]);
    tape->unmarked.count = 0;
    *mark = *indexed;
    return error || WT_PUSH(&tape->chunks, *mark) ? error : wt_error_no_memory();
}

static struct wt_error *load_mark(struct wt_tape *tape, struct wt_indexed_chunk *mark) {
    struct wt_chunk chunk;
    struct wt_error *error = wt_tape_read_chunk(tape, mark, &chunk);
    const uint64_t damaged = !error && chunk.count ? ((const struct wt_summarized *)chunk.rows)->damaged : WT_ABSENT;
    tape->segments.items[mark->segment].mark =
        (struct wt_summarized){mark->header.summary, damaged == WT_ABSENT ? 0 : damaged};
    return error;
}

static struct wt_error *take_torn_tail(struct wt_tape *tape, const struct wt_indexed_chunk *torn) {
    struct wt_segment *segment = &tape->segments.items[torn->segment];
    if (segment->growing) return NULL;
    wt_tape_add_problem(tape, "%s is truncated: it ends inside the chunk at byte %" PRIu64, segment->path,
                        torn->offset);
    segment->damaged = true;
    const uint64_t lost = torn->header.role == WT_ROLE_EVENT && !segment->aged ? torn->header.rows : 0;
    segment->events += lost;
    segment->counted += lost;
    return wt_stream_add_loss(&tape->streams.items[segment->stream], tape->damaged_reason, lost) ? NULL
                                                                                                 : wt_error_no_memory();
}

struct wt_error *wt_tape_index_segment(struct wt_tape *tape, uint32_t index) {
    struct wt_segment *segment = &tape->segments.items[index];
    const int fd = wt_tape_segment_fd(tape, segment);
    if (fd < 0) {
        segment->vanished = errno == ENOENT;
        if (!segment->vanished) wt_tape_add_problem(tape, "%s: %s", segment->path, strerror(errno));
        return NULL;
    }
    struct wt_indexed_chunk mark = {0};
    struct wt_error *error = NULL;
    tape->unmarked.count = 0;
    for (uint64_t offset = WT_SEGMENT_HEADER_BYTES; !error && offset < segment->bytes;) {
        uint8_t bytes[WT_CHUNK_HEADER_BYTES];
        struct wt_indexed_chunk chunk = {.offset = offset, .segment = index};
        const bool whole = offset + sizeof bytes <= segment->bytes && wt_read_at(fd, bytes, sizeof bytes, offset);
        if (whole && !wt_chunk_header_decode(bytes, &chunk.header)) {
            offset = wt_find_next_chunk(fd, offset + 1, segment->bytes);
            wt_tape_add_problem(tape, "%s is corrupted: bytes %" PRIu64 " to %" PRIu64 " hold no readable chunk",
                                segment->path, chunk.offset, offset);
            segment->damaged = true;
            continue;
        }
        offset = whole ? offset + sizeof bytes + chunk.header.packed_bytes : UINT64_MAX;
        if (offset > segment->bytes)
            error = take_torn_tail(tape, &chunk);
        else if (wt_is_summary_sequence(segment->header.sequence))
            error = take_once_marked(tape, &chunk, &mark);
        else
            error = take_chunk(tape, &chunk);
    }
    return error || !mark.offset ? error : load_mark(tape, &mark);
}
