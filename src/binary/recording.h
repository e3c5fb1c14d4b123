/* The cubins that a profiled tape stores, as a binary's images. */
#ifndef WT_BINARY_RECORDING_H
#define WT_BINARY_RECORDING_H

#include "binary/binary.h"

/* Sets `binary->tape` if its path is a recording, and lists any cubins in that. */
struct wt_error *wt_binary_tape_open(struct wt_binary *binary);
struct wt_error *wt_binary_tape_load(const struct wt_binary_tape *tape, const struct wt_image *image,
                                     struct wt_loader *loader);
/* Accepts NULL. */
void wt_binary_tape_close(struct wt_binary_tape *tape);

#endif
