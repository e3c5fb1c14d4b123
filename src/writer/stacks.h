/* Turns the return addresses of a launch or a thread into frames of the dictionary. */
#ifndef WT_WRITER_STACKS_H
#define WT_WRITER_STACKS_H

#include "base/map.h"
#include "sources/host/symbols.h"
#include "tape/dictionary.h"

/* Set `dictionary` and `symbols.pid` in a zeroed one. */
struct wt_stacks {
    struct wt_dictionary *dictionary;
    struct wt_symbols symbols;
    struct wt_dictionary located; /* a frame without a caller for each address, kept across segments */
    struct wt_map addresses;      /* address -> its frame in `located` */
    struct wt_map frames;         /* a caller in `dictionary` and a frame in `located` -> the frame in `dictionary` */
};

void wt_stacks_deinit(struct wt_stacks *stacks);
/* `addresses` start with the innermost. Those in warptape, CUPTI and the driver are left out. */
uint64_t wt_stacks_add(struct wt_stacks *stacks, const uint64_t *addresses, size_t count);
uint64_t wt_stacks_add_whole(struct wt_stacks *stacks, const uint64_t *addresses, size_t count);
/* Each address will be looked up again. */
void wt_stacks_forget(struct wt_stacks *stacks);
void wt_stacks_carry_over(struct wt_stacks *stacks);

#endif
