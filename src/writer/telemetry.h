/* Samples the host and the job's GPUs, and listens for their Xid errors. It has a thread of its own, so that a GPU
 * which does not answer holds up no record. */
#ifndef WT_WRITER_TELEMETRY_H
#define WT_WRITER_TELEMETRY_H

#include "sources/gpu/source.h"
#include "writer/journal.h"

struct wt_telemetry;

/* With a period of 0 it only listens. `gpm` adds the activity of the GPUs' units. NULL, with errno set, if it cannot
 * start. */
struct wt_telemetry *wt_telemetry_start(uint64_t pid, uint64_t period_ns, bool gpm);
/* Takes a last sample, to be collected, and ends the sampling. A job dies of a fault before the driver has reported its
 * Xid, so with `fault` it waits for that. Returns in under a second. Accepts NULL. */
void wt_telemetry_finish(struct wt_telemetry *telemetry, bool fault);
/* Waits up to a second for the thread, and otherwise leaves it and its memory be. Accepts NULL. */
void wt_telemetry_stop(struct wt_telemetry *telemetry);

/* Naming a device again changes nothing. */
void wt_telemetry_watch(struct wt_telemetry *telemetry, uint64_t device, const char *uuid);
/* For a job that has named no device: all of the source's, which are then described too. If it does name one later,
 * their numbers are taken, and the GPUs' samples end. */
void wt_telemetry_watch_all(struct wt_telemetry *telemetry, const struct wt_gpu_source *source);
/* Moves the samples and Xids so far into the journal, and a note if some cannot be had. */
void wt_telemetry_collect(struct wt_telemetry *telemetry, struct wt_journal *journal);
/* As a row of the kind that it belongs in. */
void wt_telemetry_store_event(struct wt_journal *journal, const struct wt_gpu_event *event);

#endif
