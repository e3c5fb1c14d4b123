/* --source: copies source files onto a tape once its job has ended. */
#ifndef WT_CLI_SOURCES_H
#define WT_CLI_SOURCES_H

#include "writer/journal.h"

/* Each adds to the journal the files that have code in a function which was sampled or counted: in its whole run, or in
 * its own stream. What cannot be stored becomes a note. */
void wt_sources_store_for_run(struct wt_journal *journal);
void wt_sources_store_for_stream(struct wt_journal *journal);

#endif
