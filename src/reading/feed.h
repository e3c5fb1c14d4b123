/* A table's rows as the tape has them, a chunk at a time and already filtered. */
#ifndef WT_READING_FEED_H
#define WT_READING_FEED_H

#include "reading/reader.h"

struct wt_feed;

/* Functions that take a feed or a pass need the reader's lock. */
struct wt_table_kind {
    const struct wt_schema *schema;
    enum wt_kind kind;   /* WT_KIND_NONE if it is no kind of record */
    bool of_processes;   /* each row belongs to one */
    const char *filters; /* those that it takes; NULL for all that its columns allow */
    /* May be NULL. It sets up the feed's scan and state. */
    struct wt_error *(*begin)(struct wt_feed *feed);
    /* Adds some rows of one stream, or none, or sets `done`. */
    struct wt_error *(*pull)(struct wt_feed *feed);
    void (*deinit)(struct wt_feed *feed); /* may be NULL */
};

struct wt_feed_gpu {
    uint64_t number; /* the report's */
    struct wt_device properties;
};

struct wt_feed {
    struct wt_table_kind table;
    struct wt_pass *pass;

    /* The current chunk. It is a copy, so it can be used without the lock. */
    WT_ARRAY(uint64_t) values;
    size_t count, stream;
    WT_ARRAY(struct wt_feed_gpu) gpus; /* by that stream's ordinal */
    bool done;

    struct wt_scan scan;
    struct wt_scan_place place;
    size_t position;       /* of a table that needs no scan */
    struct wt_intern seen; /* facts */
    void *state;           /* a derived table's */
};

/* ---- catalog.c ---- */

/* An error if there is no such table, or if the filter cannot apply to it. */
struct wt_error *wt_catalog_find(const char *name, const struct wt_filter *filter, struct wt_table_kind *table);

/* ---- feed.c ---- */

struct wt_table_kind wt_table_of_kind(enum wt_kind kind);
extern const struct wt_table_kind wt_table_process;

/* `feed` starts zeroed, and needs deinit also after an error. */
struct wt_error *wt_feed_begin(struct wt_feed *feed, const struct wt_table_kind *table, struct wt_pass *pass);
/* Replaces the chunk. It has no rows only at the end. */
struct wt_error *wt_feed_pull(struct wt_feed *feed);
/* It needs no lock. */
void wt_feed_deinit(struct wt_feed *feed);
/* False when out of memory. */
bool wt_feed_add(struct wt_feed *feed, const void *row);

/* ---- derived.c ---- */

extern const struct wt_table_kind wt_table_busy, wt_table_memory_level;

/* ---- narrowing.c ---- */

/* Where a kind's rows have what filters look at. */
struct wt_narrowing {
    enum wt_kind kind;
    bool timed;
    int scope, device, shape, name, contents, origin; /* columns; -1 for none */
};

struct wt_narrowing wt_narrowing_of(enum wt_kind kind);
/* The name of a filter that is set and cannot tell such rows apart, or NULL. */
const char *wt_narrowing_refuses(const struct wt_narrowing *narrowing, const struct wt_filter *filter);
bool wt_narrowing_keeps(const struct wt_narrowing *narrowing, struct wt_pass *pass, size_t stream, const uint64_t *row);

/* Whether the column holds a process's own ordinal of a GPU. */
bool wt_column_is_device(const struct wt_column *column);

#endif
