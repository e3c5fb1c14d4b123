/* Writes one stream: gathers rows, commits them to segments, repeats the facts in each, and counts what it loses.
 *
 * Whoever makes rows need not check its allocations. Once one has failed, any name or scope may be wrong: the next
 * commit counts its rows as lost, and starts a segment with a new dictionary, into which no number is carried.
 */
#ifndef WT_WRITER_JOURNAL_H
#define WT_WRITER_JOURNAL_H

#include "base/memory.h"
#include "tape/builder.h"
#include "writer/retention.h"
#include "writer/store.h"

struct wt_journal;

/* Is shown the rows and facts of each commit, for a second copy in another format. */
struct wt_mirror {
    const char *(*take)(void *context, const struct wt_builder *rows, bool last); /* returns a note, or NULL */
    void *context;
    bool all_gpus; /* it wants telemetry of those that the job does not use too; `take` may set it */
    /* May add rows once all of the job's are stored, before the stream's end. May be NULL. */
    void (*append)(struct wt_journal *journal);
};

struct wt_journal {
    struct wt_builder builder; /* rows of events and samples go straight in */
    struct wt_store store;
    struct wt_retention retention;
    uint64_t segment_started_ns;
    size_t carried_bytes; /* of the dictionary, from the segment before */

    /* Facts outlast segments, so they have a dictionary of their own. Each is its kind and then its row. */
    struct wt_dictionary fact_dictionary;
    struct wt_bytes facts;
    size_t facts_stated; /* bytes of them that this segment has */
    struct wt_tracing tracing;
    struct wt_end end;

    uint64_t recorder_losses[WT_LOSS_REASON_COUNT];   /* the caller's to update; added to the journal's own */
    uint64_t stated_losses[WT_LOSS_REASON_COUNT + 1]; /* the last is for out_of_memory */

    uint64_t committed_ns;     /* wall time of the last commit, stored or not */
    uint64_t failing_since_ns; /* 0 unless the last commit could not be stored */
    const char *failing_for;   /* the reason, as the tape names it */
    uint64_t next_report_ns;
    bool disk_noted;

    uint64_t failed_allocations; /* as many as have been dealt with */
    uint64_t starved_ns;         /* when memory first ran out, or 0 */
    bool lacked_memory;          /* for the latest attempt to store anything */

    const struct wt_mirror *mirror; /* may be NULL */
    void (*tell_user)(void *context, const char *message);
    void *context;
    /* A commit or a new segment may replace the builder's dictionary. This imports every number that is still held,
     * or if `old` has failed, forgets them. */
    void (*carry_over)(void *holder, const struct wt_dictionary *old);
    void *holder;
};

/* `progress` is zeroed for a new stream. The caller then sets `tell_user`. */
void wt_journal_init(struct wt_journal *journal, const struct wt_destination *destination,
                     const struct wt_stream_progress *progress);
void wt_journal_deinit(struct wt_journal *journal);

/* `row` refers to `from`, which may be the journal's fact_dictionary. */
void wt_journal_add_fact(struct wt_journal *journal, enum wt_kind kind, const void *row,
                         const struct wt_dictionary *from);
void wt_journal_label(struct wt_journal *journal, const char *key, const char *value);
/* The same, for those who hand labels to a function with a context. */
static inline void wt_journal_take_label(void *journal, const char *key, const char *value) {
    wt_journal_label(journal, key, value);
}
/* Its latest value, or "". */
const char *wt_journal_find_label(const struct wt_journal *journal, const char *key);
/* Also tells the user. */
void wt_journal_note(struct wt_journal *journal, const char *topic, const char *format, ...) WT_PRINTF(3, 4);

static inline void wt_journal_count_loss(struct wt_journal *journal, enum wt_loss_reason reason, uint64_t count) {
    journal->store.progress.losses[reason] += count;
}

/* True if the rows that have gathered will be counted as lost. */
static inline bool wt_journal_is_starved(const struct wt_journal *journal) {
    return journal->failed_allocations != wt_failed_allocations || journal->builder.dictionary.failed;
}

/* After work that makes no rows, and loses nothing when memory runs out. */
static inline void wt_journal_forgive(struct wt_journal *journal) {
    journal->failed_allocations = wt_failed_allocations;
}

/* True when so many rows have gathered that they should be committed now. */
bool wt_journal_is_loaded(const struct wt_journal *journal);
/* Stores the rows, or counts them as lost. With `last`, the stream's end is stored if at all possible. */
void wt_journal_commit(struct wt_journal *journal, bool last);

bool wt_journal_segment_is_due(const struct wt_journal *journal);
/* Straight after a commit. */
void wt_journal_next_segment(struct wt_journal *journal);

#endif
