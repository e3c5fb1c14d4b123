/* Writes gpufl's logs from a live stream, for each session that its labels announce.
 *
 * The writer only copies rows into a bounded queue. Formatting, files and gzip are another thread's, so a slow disk
 * costs lines of the logs, and never rows of the tape.
 */
#ifndef WT_FORMATS_GPUFL_MIRROR_H
#define WT_FORMATS_GPUFL_MIRROR_H

#include "tape/builder.h"

struct wt_gpufl_mirror;

/* `generation` counts the stream's earlier writers. NULL when out of memory. */
struct wt_gpufl_mirror *wt_gpufl_mirror_create(uint64_t generation);
/* Accepts NULL. */
void wt_gpufl_mirror_destroy(struct wt_gpufl_mirror *mirror);

/* Takes a commit, and where a session ends in it waits for its logs. Returns NULL, or what the user should be told. */
const char *wt_gpufl_mirror_take(struct wt_gpufl_mirror *mirror, const struct wt_builder *rows, bool last);
/* gpufl samples every GPU, used or not. */
bool wt_gpufl_mirror_samples(const struct wt_gpufl_mirror *mirror);

#endif
