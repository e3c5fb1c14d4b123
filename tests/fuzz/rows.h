/* A tape as text, with a row on each line:
 *
 *     segment VERSION RUN STREAM SEQUENCE EVENTS_BEFORE    begins one, and a new dictionary
 *     string TEXT                                          entries of the dictionary are numbered in their order
 *     kernel 1000 50 ...                                   any kind, by its name; missing columns are 0
 *     more COUNT 60 1 ...                                  repeats the latest row, adding this to its columns each time
 *     flush                                                ends the chunks being gathered
 *
 * Other lines are passed over, and so are free for a target's own use.
 */
#ifndef WT_TESTS_FUZZ_ROWS_H
#define WT_TESTS_FUZZ_ROWS_H

#include "harness.h"
#include "tape/schema.h"

/* Appends the row that the rest of a line stands for, or a string's bytes. WT_KIND_NONE if `word` names no kind. */
enum wt_kind fuzz_row(const char *word, char *rest, struct wt_bytes *out);
void fuzz_rows_write(struct wt_cursor text, const char *folder);
/* The other way, but only the first rows of each kind. */
void fuzz_rows_of(const char *recording, struct wt_bytes *out);

/* Opens what `path` names, and puts it through the analysis and each way of printing that. */
void fuzz_analyse(const char *path, struct wt_cursor text);

#endif
