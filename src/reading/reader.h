/* What stands behind read.h. A table's way:
 *
 *   catalog.c   which tables there are          narrowing.c   which rows the filters leave
 *   feed.c      rows, as the tape has them      derived.c     rows that the analysis works out
 *   fields.c    which columns they become       texts.c       the dictionary's entries as text
 *   rows.c      the values of one row           arrow.c       batches of those
 */
#ifndef WT_READING_READER_H
#define WT_READING_READER_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include <warptape/read.h>

#include "analysis/pass.h"
#include "base/sized.h"
#include "formats/import.h"

/* The lock guards all that a scan changes: the tape's decoder, losses and problems, and the pass's GPUs. The
 * dictionary, the facts and the pass's choices are fixed once it is open. */
struct wt_reader {
    atomic_size_t users; /* the caller, and each open table */
    pthread_mutex_t lock;
    pid_t opener;
    uint64_t opened_ns;
    char path[PATH_MAX]; /* absolute */
    struct wt_import_result import;
    struct wt_reader *next_temporary;
    struct wt_tape *tape;
    bool borrowed; /* the tape is the caller's */
    WT_ARRAY(char *) filter_texts;
    struct wt_filter filter; /* with absolute bounds turned into `from` and `to` */
    struct wt_pass pass;     /* begun, for its choices */
};

/* A reader of a tape that is open already. The tape and the filter's texts must outlive it. */
struct wt_error *wt_reader_borrow(struct wt_tape *tape, const struct wt_filter *filter, struct wt_reader **result);

/* The readers of temporary tapes. What the program has not closed when it exits is deleted then. */
void wt_temporaries_add(struct wt_reader *reader);
/* Also deletes the tape. */
void wt_temporaries_remove(struct wt_reader *reader);

/* Both refuse what only a later release knows. `what` names the struct. */
struct wt_error *wt_check_flags(uint64_t given, uint64_t known, const char *what);
struct wt_error *wt_table_options_copy(const struct wt_table_options *given, struct wt_table_options *options);

/* The name of a filter that is set, and whose name is not among the blank-separated `allowed`; NULL if there is none.
 */
const char *wt_filter_other_than(const struct wt_filter *filter, const char *allowed);

#endif
