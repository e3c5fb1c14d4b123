/* Runs NVIDIA's nvdisasm, which alone knows how instructions are encoded, and reads what it prints. */
#ifndef WT_BINARY_DISASSEMBLER_H
#define WT_BINARY_DISASSEMBLER_H

#include <limits.h>

#include "binary/inventory.h"
#include "binary/sass.h"

struct wt_disassembler {
    char path[PATH_MAX];
};

/* Takes `given` if it is not NULL, or else searches. WT_ERROR_UNAVAILABLE says how to get one. */
struct wt_error *wt_disassembler_find(struct wt_disassembler *disassembler, const char *given);

/* Visits the kernels that have these symbol indices, or all if `count` is 0, in the order of their sections. `name` is
 * for errors. Each call costs a process, of about 0.4 s. */
struct wt_error *wt_disassemble_cubin(const struct wt_disassembler *disassembler, const char *name, const void *data,
                                      size_t size, const uint32_t *symbol_indices, size_t count,
                                      struct wt_listing_visitor visitor);
/* Visits some kernels of a binary's inventory, with one process for each run of them that shares an image. A listing's
 * `kernel` says which it is. */
struct wt_error *wt_disassemble(const struct wt_disassembler *disassembler, const struct wt_binary *binary,
                                const struct wt_listed_kernel *const *kernels, size_t count,
                                struct wt_listing_visitor visitor);

#endif
