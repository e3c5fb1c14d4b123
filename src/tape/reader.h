/* Reads a recording: a directory of streams, one stream's directory, or one segment.
 *
 * Opening indexes the chunks and loads the dictionary and the facts; scanning decodes one chunk at a time. Memory
 * follows the number of chunks and of distinct names, not of rows. All references, in every stream, are numbers in
 * one dictionary. Damage never stops a read: it is listed, counted as lost, and the rest is read.
 *
 * A watched stream has raw segments, and summaries that stand for the older ones, of which some may still exist. The
 * tallies and a scan give each event once, as a summary if there is one, unless the scan asks for detail.
 */
#ifndef WT_TAPE_READER_H
#define WT_TAPE_READER_H

#include "base/error.h"
#include "tape/dictionary.h"

/* What the chunk headers alone say about one kind. */
struct wt_tally {
    uint64_t rows;
    uint64_t duration_ns;       /* summed, for intervals */
    uint64_t first_ns, last_ns; /* 0 without rows */
};

/* A period in which a profiling engine kept the job from its own pace. */
struct wt_hold {
    uint64_t start_ns, duration_ns;
    bool still; /* the job did nothing in it */
};

/* One process, or a launcher: see the `role` label. */
struct wt_stream {
    uint32_t run;
    uint64_t id;
    uint64_t bytes;             /* on disk */
    uint64_t first_ns, last_ns; /* of the events and samples still stored; 0 if there are none */
    struct wt_tally tallies[WT_KIND_COUNT];
    /* Each without the repeats that segments carry. */
    WT_ARRAY(struct wt_label) labels;
    WT_ARRAY(struct wt_device) devices;
    WT_ARRAY(struct wt_note) notes;
    WT_ARRAY(struct wt_thread) threads;
    WT_ARRAY(struct wt_tracing) tracing; /* oldest first */
    /* One row a reason. The reader adds "evicted" for missing segments and "damaged" for what it cannot read; a scan
     * that meets damage adds to them. */
    WT_ARRAY(struct wt_loss) losses;
    struct wt_end end; /* `ending` is 0 if the stream has no end: it is still running, or its writer died too */
    bool damaged;
    bool watched;
    /* A later pass of `profile --rerun`. Tallies and scans have none of its events and telemetry, only what the engines
     * measured. */
    bool untimed;
    WT_ARRAY(struct wt_hold) holds;
    uint64_t unbroken_ns;       /* no raw segment is missing from this time on; 0 if none ever was */
    uint64_t summarized_events; /* the calls of its summary rows */
};

struct wt_tape;

/* Fails only if nothing at `path` can be read as a tape, and then names the cause. */
struct wt_error *wt_tape_open(const char *path, struct wt_tape **tape);
/* Likewise, but passes over the streams of other runs in the directory without opening them. */
struct wt_error *wt_tape_open_run(const char *path, uint32_t run, struct wt_tape **tape);

/* The start of a segment, which may have grown since. */
struct wt_tape_part {
    char *path;
    uint64_t bytes;
};

/* Opens just these, of which there is at least one. Events in segments that are left out count as lost. */
struct wt_error *wt_tape_open_parts(const struct wt_tape_part *parts, size_t count, struct wt_tape **tape);
/* Accepts NULL. */
void wt_tape_close(struct wt_tape *tape);

/* Streams are ordered by their first record. Pointers last until the tape is closed. */
size_t wt_tape_stream_count(const struct wt_tape *tape);
const struct wt_stream *wt_tape_stream(const struct wt_tape *tape, size_t index);
const struct wt_dictionary *wt_tape_dictionary(const struct wt_tape *tape);
/* NULL if the stream has no such label. */
const char *wt_tape_label(const struct wt_tape *tape, const struct wt_stream *stream, const char *key);

/* One sentence for each place that could not be read, naming file and cause. A scan can add more. */
size_t wt_tape_problem_count(const struct wt_tape *tape);
const char *wt_tape_problem(const struct wt_tape *tape, size_t index);

struct wt_batch {
    enum wt_kind kind;
    size_t stream;
    const void *rows; /* of the kind's struct, in no particular order; they last for the call */
    size_t count;
    uint64_t watermark_ns; /* no row of a later batch starts before this */
    double progress;       /* the share of the scan that is done after this batch */
};

struct wt_scan {
    uint64_t kinds;          /* WT_KIND_BIT of each kind wanted, but for the dictionary's; facts repeat */
    uint64_t from_ns, to_ns; /* chunks wholly outside are skipped, but rows are not filtered; to_ns of 0 is no limit */
    uint64_t kinds_from_the_start; /* those of `kinds` to which from_ns does not apply */
    const bool *streams;           /* by index; NULL for all */
    struct wt_error *(*visit)(void *context, const struct wt_batch *batch); /* an error ends the scan */
    void *context;
    bool detail; /* all raw rows that still exist, and nothing from the summary series */
};

/* Visits the chunks of all chosen streams in the order of their earliest rows. */
struct wt_error *wt_tape_scan(struct wt_tape *tape, const struct wt_scan *scan);

/* How far a scan has got whose caller asks for each batch. Start from zero. Any number may be under way. */
struct wt_scan_place {
    bool begun;
    size_t next;
    uint64_t total_rows, done_rows;
};

/* Gives what wt_tape_scan would visit next, and no rows at the end. They last until the tape is read again. */
struct wt_error *wt_tape_next(struct wt_tape *tape, const struct wt_scan *scan, struct wt_scan_place *place,
                              struct wt_batch *batch);
/* Finds the damage that the scan would meet, by checksums, which is far quicker than decoding. */
struct wt_error *wt_tape_verify(struct wt_tape *tape, const struct wt_scan *scan);

#endif
