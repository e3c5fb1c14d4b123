/* at::RecordFunction, through which PyTorch reports each operator, node and named range, on every thread.
 *
 * It is called from C by its mangled names, so one build serves every release. warptape/_torch.py checks that the
 * installed one is laid out as libtorch.c assumes, and what differs between builds is measured.
 */
#ifndef WT_PYTHON_ORIGINS_LIBTORCH_H
#define WT_PYTHON_ORIGINS_LIBTORCH_H

#include "base/common.h"

struct wt_libtorch {
    const char *(*name)(const void *record);
    uint64_t (*thread)(void);        /* PyTorch's number for this one */
    uint64_t (*next_sequence)(void); /* that of the next node which this thread makes */
    int (*backward_pass)(void);
};

extern struct wt_libtorch wt_libtorch;

/* NULL, or why it cannot be used. */
const char *wt_libtorch_load(void);

/* Between these two, this thread must run one node that has this sequence number and calls an operator, without
 * gradients. The second returns whether wt_libtorch_node works. */
void wt_libtorch_begin_probe(uint64_t sequence);
bool wt_libtorch_end_probe(void);
/* For the record of a node: the thread that made it, and its sequence number. False if they cannot be read. */
bool wt_libtorch_node(const void *record, uint64_t *thread, uint64_t *sequence);

/* Sends the records to operators.h and ranges.h, or stops that. */
void wt_libtorch_follow(bool on);

#endif
