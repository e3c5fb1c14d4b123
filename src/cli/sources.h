/* --source: copies source files onto a tape once its job has ended. */
#ifndef WT_CLI_SOURCES_H
#define WT_CLI_SOURCES_H

#include "writer/journal.h"

/* Adds to the journal the files that have code in a function which the tape at `path` sampled or counted, in the
 * journal's own run. What cannot be stored becomes a note. */
void wt_sources_store(struct wt_journal *journal, const char *path);

#endif
