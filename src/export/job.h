/* What the exporters share.
 *
 * A job keeps its first error, and from then on writes nothing, so an exporter only asks wt_export_going in its loops.
 */
#ifndef WT_EXPORT_JOB_H
#define WT_EXPORT_JOB_H

#include <zlib.h>

#include "export/export.h"
#include "formats/json_line.h"
#include "reading/fields.h"

enum wt_place_kind {
    WT_PLACE_FILE,
    WT_PLACE_DIRECTORY,
    WT_PLACE_STREAM, /* standard output, a pipe or a device */
};

/* Where the output goes. Files are written under a hidden name, and get their own only once all are whole. */
struct wt_place {
    enum wt_place_kind kind;
    bool standard, terminal, compressed;
    bool replaces; /* a file may be there */
    bool made;     /* the directory did not exist */
    char path[PATH_MAX], staged[PATH_MAX];
};

struct wt_export_job {
    const struct wt_export_options *options;
    const struct wt_filter *filter;
    struct wt_reader *reader;
    struct wt_pass *pass; /* the reader's */
    struct wt_place place;
    struct wt_error *error;
    uint64_t steps, polled_ns;

    struct wt_intern warnings; /* clean, and on one line each */

    struct wt_texts texts;
    bool *one_stream; /* for scans */
};

/* ---- export.c ---- */

/* Takes over `error`, which may be NULL. */
void wt_export_fail(struct wt_export_job *job, struct wt_error *error);
/* Fails for want of memory unless `done`, which it returns. */
static inline bool wt_export_need(struct wt_export_job *job, bool done) {
    if (!done) wt_export_fail(job, wt_error_no_memory());
    return done;
}
/* False after an error. Now and then it asks whether to stop. */
bool wt_export_going(struct wt_export_job *job);
/* Asks at once. */
void wt_export_poll(struct wt_export_job *job);
/* The next chosen process, by run, rank and start, or NULL. Start `*position` at 0. */
const struct wt_source *wt_export_next_process(struct wt_export_job *job, size_t *position);

/* ---- gaps.c ---- */

/* Formats put the warnings that are known when they write them into the output. */
void wt_export_warn(struct wt_export_job *job, const char *format, ...) WT_PRINTF(2, 3);
/* Of losses, pauses, missing ends, damage and notes. */
void wt_export_warn_of_gaps(struct wt_export_job *job);
/* Of what a timeline of a watched job cannot show. */
void wt_export_warn_of_watching(struct wt_export_job *job);
/* For the caller to free. NULL if there are none. */
char *wt_export_warning_lines(struct wt_export_job *job);

/* ---- output.c ---- */

/* Looks, and changes nothing. */
struct wt_error *wt_place_find(struct wt_place *place, const char *output, bool replace);
struct wt_error *wt_place_stage(struct wt_place *place);
/* Publishes what is staged, or after an error removes it. */
void wt_place_finish(struct wt_export_job *job);

/* One file. Append to `bytes`, and drain it between records. */
struct wt_outlet {
    struct wt_bytes bytes;
    int fd;
    gzFile compressor;
};

/* `name` counts only in a directory, and may lead through a folder. Close it also if this fails. */
void wt_outlet_open(struct wt_export_job *job, struct wt_outlet *outlet, const char *name);
void wt_outlet_drain(struct wt_export_job *job, struct wt_outlet *outlet);
void wt_outlet_close(struct wt_export_job *job, struct wt_outlet *outlet);

/* ---- walk.c ---- */

struct wt_walk {
    uint64_t kinds;    /* less those that the report leaves out under the filter */
    bool ordered;      /* by start, and the longer first; otherwise as they are stored, which is faster */
    bool detail;       /* as in a struct wt_scan */
    bool outer_ranges; /* also those that began before the period and reach into it */
    bool all_calls;    /* also those that the filter leaves out, since their work may count */
    void (*visit)(void *context, enum wt_kind kind, const void *row);
    void *context;
};

/* Visits those rows of a process that the filter leaves. */
void wt_export_walk(struct wt_export_job *job, const struct wt_source *source, const struct wt_walk *walk);
/* The streams of a scan of one process. */
const bool *wt_export_only(struct wt_export_job *job, const struct wt_source *source);
/* An entry of the dictionary as valid UTF-8, which lasts for a visit. NULL for 0. */
const char *wt_export_text(struct wt_export_job *job, enum wt_form form, uint64_t id);
/* What a piece of GPU work is called. Copies and memsets have Kineto's names, which analysis tools go by. */
const char *wt_export_work_name(struct wt_export_job *job, enum wt_kind kind, const void *row,
                                struct wt_phrase *buffer);

/* Whether an export of all tables has this one. Stored files are packed bytes, which `inspect --extract` unpacks. */
static inline bool wt_export_takes_unasked(const char *table) {
    return strcmp(table, wt_schema_of(WT_KIND_FILE_PART)->name) != 0;
}

/* ---- The exporters ---- */

void wt_export_perfetto(struct wt_export_job *job);
void wt_export_chrome(struct wt_export_job *job);
void wt_export_csv(struct wt_export_job *job);
void wt_export_sqlite(struct wt_export_job *job);
void wt_export_folded(struct wt_export_job *job);
void wt_export_gpufl(struct wt_export_job *job);

#endif
