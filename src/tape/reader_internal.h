/* Shared by the reader's parts: discover.c finds segments, index.c walks them, facts.c loads what they define,
 * missing.c counts what is not in them, and reader.c puts these together and scans. */
#ifndef WT_TAPE_READER_INTERNAL_H
#define WT_TAPE_READER_INTERNAL_H

#include "base/clock.h"
#include "base/map.h"
#include "tape/decode.h"
#include "tape/reader.h"

struct wt_segment {
    char *path;
    struct wt_segment_header header;
    bool headless; /* its header is damaged; `header` is a guess from its place and name */
    bool damaged;
    uint64_t bytes;
    uint64_t begun_ns;         /* going by its rows; 0 if they do not say */
    uint64_t idle_ns;          /* since it was last written */
    int pin;                   /* a descriptor that keeps it readable should it age away, or -1 */
    bool stub;                 /* it ends inside its header, which is a guess */
    bool growing;              /* an append may be under way */
    bool vanished;             /* between being found and being indexed */
    bool aged;                 /* summaries stand for it */
    uint64_t events;           /* in the chunk headers that could be read; of summaries, their calls */
    uint64_t counted;          /* those of them that a scan gives, or that are already counted as lost */
    struct wt_summarized mark; /* the last one in a segment of summaries */
    size_t stream;
    struct wt_renumbering renumbering;
};

struct wt_indexed_chunk {
    struct wt_chunk_header header;
    uint64_t offset; /* of its header */
    uint32_t segment;
    bool unreadable, verified;
    bool superseded; /* by the summary series, so it is only detail */
};

struct wt_tape {
    WT_ARRAY(struct wt_segment) segments;
    WT_ARRAY(struct wt_stream) streams;
    WT_ARRAY(struct wt_indexed_chunk) chunks; /* all but the dictionary's */
    struct wt_dictionary dictionary;
    uint64_t evicted_reason, damaged_reason; /* strings, added up front so that a scan never moves the dictionary */
    WT_ARRAY(char *) problems;
    size_t unlisted_problems;
    bool newer; /* a segment of a later format was passed over */
    struct wt_intern seen_facts;
    WT_ARRAY(struct wt_indexed_chunk) unmarked;  /* of summaries: they count once a `summarized` chunk follows */
    struct wt_tally in_summaries[WT_KIND_COUNT]; /* of the stream that is being indexed */
    size_t pins_left;

    const struct wt_segment *open_segment;
    int fd;
    WT_ARRAY(uint8_t) payload;
    struct wt_decoder decoder;
};

/* The segments of one stream, in order: the raw ones, then any of summaries. */
struct wt_segment_series {
    struct wt_segment *first, *summaries, *end;
};

/* A live writer leaves no file in the middle of an append for this long. */
#define WT_GROWING_NS (5 * WT_SECOND)

static inline uint64_t wt_chunk_events(const struct wt_chunk_header *header) {
    return header->kind == WT_KIND_SUMMARY ? header->summary : header->role == WT_ROLE_EVENT ? header->rows : 0;
}

void wt_segment_deinit(struct wt_segment *segment);
void wt_tape_add_problem(struct wt_tape *tape, const char *format, ...) WT_PRINTF(2, 3);
/* The segment's descriptor, which lasts until another is asked for; -1 with errno on failure. */
int wt_tape_segment_fd(struct wt_tape *tape, const struct wt_segment *segment);
/* Reads, decodes and, but for the dictionary's own rows, renumbers.
 * If the chunk is unreadable, that is recorded, and `chunk` is left without rows. */
struct wt_error *wt_tape_read_chunk(struct wt_tape *tape, struct wt_indexed_chunk *indexed, struct wt_chunk *chunk);

/* Lists the segments under `path`, ordered by stream and sequence. `run` may be NULL. */
struct wt_error *wt_tape_discover(struct wt_tape *tape, const char *path, const uint32_t *run);
struct wt_error *wt_tape_discover_parts(struct wt_tape *tape, const struct wt_tape_part *parts, size_t count);
struct wt_error *wt_tape_index_segment(struct wt_tape *tape, uint32_t index);
/* Adds the events that were once stored, and that indexing did not find, to the losses. False when out of memory. */
bool wt_tape_count_missing(struct wt_tape *tape, const struct wt_segment_series *series);
/* Takes in a chunk of measurements. */
struct wt_error *wt_tape_load_holds(struct wt_tape *tape, struct wt_indexed_chunk *indexed);
/* For the stream that has just been indexed, whose chunks start there. */
void wt_tape_drop_untimed(struct wt_tape *tape, size_t first_chunk);
/* Takes in a chunk of the dictionary or of facts. */
struct wt_error *wt_tape_load_chunk(struct wt_tape *tape, struct wt_segment *segment, const struct wt_chunk *chunk);
/* The stream's counter for a reason, created at 0. NULL when out of memory. */
uint64_t *wt_stream_loss(struct wt_stream *stream, uint64_t reason);
/* False when out of memory. */
bool wt_stream_add_loss(struct wt_stream *stream, uint64_t reason, uint64_t count);

#endif
