/* Measures a launch by running it again, once for each pass, after the program's own run of it.
 *
 * That run is traced and sampled like any other, and its result is the one that the program sees. Under the engines'
 * lock, while the other threads are held.
 */
#ifndef WT_SOURCES_NVIDIA_ENGINES_REPLAY_H
#define WT_SOURCES_NVIDIA_ENGINES_REPLAY_H

#include "sources/nvidia/engines/choice.h"
#include "sources/nvidia/engines/snapshot.h"

bool wt_replay_is_ruled_out(const struct wt_candidate *candidate);
/* Before that run, on an idle GPU. False if it cannot be replayed, which the candidate then says. */
bool wt_replay_prepare(struct wt_snapshot *snapshot, struct wt_candidate *candidate, const struct wt_launch *launch,
                       CUfunction function);
/* Once that run has finished. The job has been held since `start_ns`. */
void wt_replay_run(struct wt_snapshot *snapshot, struct wt_candidate *candidate, const struct wt_launch *launch,
                   uint64_t start_ns);
/* In any case. Freeing waits for the GPU. */
void wt_replay_release(struct wt_snapshot *snapshot);

#endif
