/* Reading a recording: its report, its post-mortem and its tables. Link with -lwarptape-read. No GPU is needed.
 *
 * A reader may be used from several threads at once. docs/reading.md lists the tables and their columns.
 */
#ifndef WARPTAPE_READ_H
#define WARPTAPE_READ_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Opening ---- */

struct wt_reader;

struct wt_reader_options {
    size_t size;
    /* Filters of `warptape report` without their dashes, ended by NULL: {"from=30s", "scope=step/forward", NULL}. */
    const char *const *filters;
    /* One more: only what starts at `start_ns` or later, and before `end_ns`. Both count from 1970; 0 is no bound. */
    uint64_t start_ns, end_ns;
    uint64_t flags;
};

/* Passes over the faulty lines of a gpufl log, where it would refuse the log. They count as problems. */
#define WT_READER_SKIP_BAD_LINES UINT64_C(1)

/* `path` is whatever `warptape report` takes, and `options` may be NULL. The reader sees what has been stored by now,
 * and first stores what a dead job has left in its ring. Damage is no error: see wt_reader_check. A filter that names
 * something the recording lacks is WT_ERROR_NOT_FOUND. */
WT_API struct wt_error *wt_reader_open(const char *path, const struct wt_reader_options *options,
                                       struct wt_reader **reader);
/* Accepts NULL. Rows and streams that are open stay usable. */
WT_API void wt_reader_close(struct wt_reader *reader);

struct wt_reader_status {
    size_t size;
    /* Since 1970, and WT_ABSENT if nothing has a time. The filters `from` and `to` count from the origin. */
    uint64_t origin_ns;
    uint64_t start_ns, end_ns; /* the part of the recording that the filters leave */
    uint64_t processes;
    uint64_t lost;     /* records; the table "loss" has the reasons */
    uint64_t problems; /* places that could not be read */
    bool complete;     /* every process closed its tape, and nothing is damaged */
};

/* Damage is found as reports are made and tables are opened, so ask after that. */
WT_API struct wt_error *wt_reader_check(struct wt_reader *reader, struct wt_reader_status *status);
/* A sentence that names a file and what is wrong with it, or NULL after the last. It lasts as long as the reader. */
WT_API const char *wt_reader_problem(struct wt_reader *reader, size_t index);

/* ---- The report and the post-mortem ---- */

struct wt_text_options {
    size_t size;
    uint64_t flags;
    uint64_t width; /* of the page, in columns; 100 by default */
    uint64_t top;   /* rows in each list of the report's page; 10 by default */
};

#define WT_TEXT_JSON UINT64_C(1) /* in place of the page */
#define WT_TEXT_ALL UINT64_C(2)  /* as --all */
#define WT_TEXT_COLOR UINT64_C(4)
/* As --kernel, for the profiled kernels that the filter `name` leaves: each instruction, with its SASS if nvdisasm is
 * at hand. It does nothing to a recording without a profile. */
#define WT_TEXT_INSTRUCTIONS UINT64_C(8)

/* What `warptape report` prints, in UTF-8, for the caller to free(). `options` may be NULL. */
WT_API struct wt_error *wt_reader_report(struct wt_reader *reader, const struct wt_text_options *options, char **text);
/* Likewise for `warptape last`, but a live job is not asked for a snapshot. It refuses all filters but run, process and
 * rank. */
WT_API struct wt_error *wt_reader_postmortem(struct wt_reader *reader, const struct wt_text_options *options,
                                             char **text);

/* ---- Other tools' formats ---- */

struct wt_export_options {
    size_t size;
    const char *output; /* a file, a directory with a final slash, or "-" for standard output */
    const char *format; /* as for `warptape export`; by default, the one that `output` ends like */
    const char *table;  /* for csv */
    uint64_t flags;
    /* May be NULL. It is asked often, and must not use the reader. True ends the export, with WT_ERROR_STATE. */
    bool (*stops)(void *context);
    void *context;
};

#define WT_EXPORT_REPLACE UINT64_C(1) /* as --force */

/* Does what `warptape export` does, and after an error leaves no file. `warnings` may be NULL; it gets a line for each
 * thing that the output lacks, for the caller to free(), or NULL if there is none. */
WT_API struct wt_error *wt_reader_export(struct wt_reader *reader, const struct wt_export_options *options,
                                         char **warnings);

/* ---- Tables ----
 *
 * There is one for each kind of record, such as "kernel". Rows come in no particular order, and memory does not grow
 * with their number. A table to which one of the reader's filters cannot apply is refused, with WT_ERROR_USAGE. */

/* The tables that are not refused, and NULL after the last. */
WT_API const char *wt_reader_table(const struct wt_reader *reader, size_t index);

struct wt_table_options {
    size_t size;
    const char *const *columns; /* only these, in this order, ended by NULL; by default all, and releases add more */
    /* These two are for Arrow. */
    uint64_t flags;
    uint64_t batch_rows; /* at most 65,536, the default. A batch also ends once it has 16 MiB of text */
};

/* Text is dictionary-encoded, so that a batch holds each name once. */
#define WT_TABLE_CATEGORICAL UINT64_C(1)

/* ---- A table, row by row ---- */

/* For one thread at a time. */
struct wt_rows;

/* Later releases may add types, for new columns. */
enum wt_datum_type { WT_DATUM_INTEGER = 1, WT_DATUM_UNSIGNED, WT_DATUM_REAL, WT_DATUM_BOOLEAN, WT_DATUM_TEXT };

/* One column of one row. */
struct wt_datum {
    bool present;  /* false if it was not measured, or does not apply; the rest is then 0 or "" */
    size_t length; /* of a text, in bytes */
    union {
        int64_t integer;
        uint64_t unsigned_integer; /* addresses, and ids that fill 64 bits */
        double real;
        bool boolean;
        const char *text; /* valid UTF-8 with a final NUL. It is the program's own, and may hold terminal escapes */
    } as;
};

/* `options` may be NULL. An unknown table or column is WT_ERROR_NOT_FOUND. */
WT_API struct wt_error *wt_rows_open(struct wt_reader *reader, const char *table,
                                     const struct wt_table_options *options, struct wt_rows **rows);
/* A column's name, or NULL after the last. `type` may be NULL. */
WT_API const char *wt_rows_column(const struct wt_rows *rows, size_t index, enum wt_datum_type *type);
/* Points `*row` at one datum for each column, or sets it to NULL after the last row. They last until the next call. */
WT_API struct wt_error *wt_rows_next(struct wt_rows *rows, const struct wt_datum **row);
/* Accepts NULL. */
WT_API void wt_rows_close(struct wt_rows *rows);

/* ---- A table, through Apache Arrow's C stream interface ----
 *
 * The guards are those that Arrow prescribes, so this header can be included before or after another definition. */

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

#endif

/* As wt_rows_open. The caller releases the stream, and may pull it from any thread. Batches outlive it. */
WT_API struct wt_error *wt_reader_arrow(struct wt_reader *reader, const char *table,
                                        const struct wt_table_options *options, struct ArrowArrayStream *stream);

#ifdef __cplusplus
}
#endif

#endif
