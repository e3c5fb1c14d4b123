/* A listing's basic blocks, the edges between them, and its loops. */
#ifndef WT_BINARY_FLOW_H
#define WT_BINARY_FLOW_H

#include "binary/sass.h"

#define WT_NO_INDEX SIZE_MAX

struct wt_indices {
    size_t *items;
    size_t count, capacity;
};

struct wt_block {
    size_t first, count; /* its instructions */
    struct wt_indices successors, predecessors;
    size_t function; /* the block at which the kernel, or the function that the kernel calls, is entered */
    size_t loop;     /* the innermost one, or WT_NO_INDEX */
    bool guessed;    /* it ends in an indirect branch whose targets the listing does not give */
};

/* A cycle that can be entered only at its header. */
struct wt_loop {
    size_t header, parent; /* a block; a loop, or WT_NO_INDEX */
    size_t depth;          /* from 1 */
    size_t instructions;   /* with those of the loops inside */
};

struct wt_flow {
    const struct wt_listing *listing;
    WT_ARRAY(struct wt_block) blocks; /* by offset; the padding has none */
    WT_ARRAY(struct wt_loop) loops;   /* each before those inside it */
};

/* The listing must outlast it. Deinit it also if this fails. */
struct wt_error *wt_flow_init(struct wt_flow *flow, const struct wt_listing *listing);
void wt_flow_deinit(struct wt_flow *flow);

/* The block that starts at an offset, or WT_NO_INDEX. */
size_t wt_flow_block_at(const struct wt_flow *flow, int64_t offset);
/* The first block of the function that an instruction calls, or WT_NO_INDEX. */
size_t wt_flow_callee(const struct wt_flow *flow, const struct wt_instruction *instruction);
bool wt_flow_in_loop(const struct wt_flow *flow, size_t block, size_t loop);
/* Whether an edge goes back to the header of a loop that it is in. */
bool wt_flow_goes_back(const struct wt_flow *flow, size_t from, size_t to);

static inline const struct wt_instruction *wt_block_instruction(const struct wt_flow *flow, size_t block, size_t i) {
    return &flow->listing->instructions.items[flow->blocks.items[block].first + i];
}

static inline const struct wt_instruction *wt_block_last(const struct wt_flow *flow, size_t block) {
    return wt_block_instruction(flow, block, flow->blocks.items[block].count - 1);
}

/* ---- flow_loops.c, for wt_flow_init. False when out of memory. ---- */

bool wt_flow_find_loops(struct wt_flow *flow);

#endif
