/* The little that is read from PTX text: its header, and the names of its kernels. */
#ifndef WT_BINARY_PTX_H
#define WT_BINARY_PTX_H

#include "base/cursor.h"
#include "binary/arch.h"

/* False unless the text starts, after comments, with .version and .target. The version is major * 10 + minor. */
bool wt_ptx_header(struct wt_cursor text, uint64_t *version, struct wt_arch *arch);
/* Moves past the next kernel that the text defines. */
bool wt_ptx_next_entry(struct wt_cursor *text, struct wt_cursor *symbol);

#endif
