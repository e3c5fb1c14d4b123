/* The thread that stands for the job's life in the ring, keeps a writer running, and prints the writer's messages. */
#ifndef WT_RECORDER_KEEPER_H
#define WT_RECORDER_KEEPER_H

#include "ring/ring.h"

/* Publishes the ring. */
struct wt_error *wt_keeper_start(struct wt_ring *ring);
/* One function, to be called ten times a second. It must never wait. */
void wt_keeper_add_chore(void (*chore)(void));
/* These give the writer that long to store what was sent, or to finish the tape. False if it has not. */
bool wt_keeper_commit(uint64_t timeout_ns);
bool wt_keeper_finish(uint64_t timeout_ns);
/* Lets go of the ring, and retires it. */
void wt_keeper_stop(void);
void wt_keeper_reset_in_child(void);

#endif
