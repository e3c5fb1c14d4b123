/* What a writer holds only in memory, saved with each checkpoint for the writer that may have to take over.
 *
 * The open ranges and calls are what explains a hang, and a scheduler's kill takes job and writer together. They are
 * saved as the events that opened them, as many as fit.
 */
#ifndef WT_WRITER_HANDOVER_H
#define WT_WRITER_HANDOVER_H

#include "writer/ingest.h"

void wt_handover_save(struct wt_ingest *ingest, struct wt_handover *handover);
/* After the catalog has been read. */
void wt_handover_restore(struct wt_ingest *ingest, const struct wt_handover *handover);

#endif
