/* What the files of the cubin's parser share. */
#ifndef WT_BINARY_CUBIN_PARTS_H
#define WT_BINARY_CUBIN_PARTS_H

#include "binary/cubin.h"

#define wt_cubin_damaged(...) wt_error_new(WT_ERROR_FORMAT, __VA_ARGS__)

/* `kernel_of_symbol` has, for each symbol, its kernel or NULL. */
struct wt_error *wt_cubin_read_module_info(const struct wt_cubin *cubin, struct wt_cursor records,
                                           struct wt_cubin_kernel *const *kernel_of_symbol);
struct wt_error *wt_cubin_read_kernel_info(struct wt_cubin *cubin, struct wt_cursor records,
                                           struct wt_cubin_kernel *kernel);
struct wt_error *wt_cubin_read_compatibility(struct wt_cubin *cubin, struct wt_cursor records);
struct wt_error *wt_cubin_read_notes(struct wt_cubin *cubin, struct wt_cursor notes);

#endif
