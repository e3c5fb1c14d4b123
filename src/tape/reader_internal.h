/* Shared by the reader's parts: discover.c finds segments, index.c walks them, facts.c loads what they define, and
 * reader.c puts these together and scans. */
#ifndef WT_TAPE_READER_INTERNAL_H
#define WT_TAPE_READER_INTERNAL_H

#include "base/map.h"
#include "tape/decode.h"
#include "tape/reader.h"

struct wt_segment {
    char *path;
    struct wt_segment_header header;
    bool headless; /* its header is damaged; `header` is a guess from its place and name */
    bool damaged;
    uint64_t bytes;
    uint64_t events; /* in the chunk headers that could be read */
    size_t stream;
    struct wt_renumbering renumbering;
};

struct wt_indexed_chunk {
    struct wt_chunk_header header;
    uint64_t offset; /* of its header */
    uint32_t segment;
    bool unreadable;
};

struct wt_tape {
    WT_ARRAY(struct wt_segment) segments;
    WT_ARRAY(struct wt_stream) streams;
    WT_ARRAY(struct wt_indexed_chunk) chunks; /* timed kinds only */
    struct wt_dictionary dictionary;
    uint64_t evicted_reason, damaged_reason; /* strings, added up front so that a scan never moves the dictionary */
    WT_ARRAY(char *) problems;
    size_t unlisted_problems;
    bool newer; /* a segment of a later format was passed over */
    struct wt_intern seen_facts;

    const struct wt_segment *open_segment;
    int fd;
    WT_ARRAY(uint8_t) payload;
    struct wt_decoder decoder;
};

void wt_tape_add_problem(struct wt_tape *tape, const char *format, ...) WT_PRINTF(2, 3);
/* The segment's descriptor, which lasts until another is asked for; -1 with errno on failure. */
int wt_tape_segment_fd(struct wt_tape *tape, const struct wt_segment *segment);
/* Reads, decodes and, but for the dictionary's own rows, renumbers.
 * If the chunk is unreadable, that is recorded, and `chunk` is left without rows. */
struct wt_error *wt_tape_read_chunk(struct wt_tape *tape, struct wt_indexed_chunk *indexed, struct wt_chunk *chunk);

/* Lists the segments under `path`, ordered by stream and sequence. `run` may be NULL. */
struct wt_error *wt_tape_discover(struct wt_tape *tape, const char *path, const uint32_t *run);
struct wt_error *wt_tape_index_segment(struct wt_tape *tape, uint32_t index);
/* Takes in a chunk of the dictionary or of facts. */
struct wt_error *wt_tape_load_chunk(struct wt_tape *tape, struct wt_segment *segment, const struct wt_chunk *chunk);
/* The stream's counter for a reason, created at 0. NULL when out of memory. */
uint64_t *wt_stream_loss(struct wt_stream *stream, uint64_t reason);

#endif
