/* What `diff` prints about two binaries. Write errors stay on the FILE. */
#ifndef WT_RENDER_BINARY_CHANGES_H
#define WT_RENDER_BINARY_CHANGES_H

#include "binary/changes.h"
#include "render/page.h"

/* Fails only when out of memory. Unchanged kernels are listed only if `top` is SIZE_MAX. */
struct wt_error *wt_render_changes(FILE *out, const struct wt_changes *changes, const struct wt_page_options *options);
void wt_render_changes_json(FILE *out, const struct wt_changes *changes);

#endif
