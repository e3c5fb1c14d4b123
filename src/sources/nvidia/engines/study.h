/* Decides, around one launch or one scope, whether and how it is measured. Under the engines' lock. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_STUDY_H
#define WT_SOURCES_NVIDIA_ENGINES_STUDY_H

#include "sources/nvidia/engines/gpu.h"
#include "sources/nvidia/engines/launch.h"

/* If this returns true, the other threads are held until wt_study_end_launch, and the lock must be kept too. */
bool wt_study_begin_launch(struct wt_engine_gpu *gpu, const struct wt_launch *launch);
void wt_study_end_launch(bool launched);

/* True if it is being measured. The lock is not kept meanwhile. */
bool wt_study_begin_scope(struct wt_engine_gpu *gpu, const char *name);
void wt_study_end_scope(void);

/* Holds the other threads, and waits until the GPU is idle. False, with nothing held, if that cannot be had. */
bool wt_study_quiet(struct wt_engine_gpu *gpu, uint64_t patience_ns);
/* Ends what is under way on that GPU, while it is quiet or its context ends. */
void wt_study_abandon(const struct wt_engine_gpu *gpu);
/* As the recording ends. */
void wt_study_forget(void);

#endif
