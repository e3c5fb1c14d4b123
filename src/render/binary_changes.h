/* What `diff` prints about two binaries. Write errors stay on the FILE. */
#ifndef WT_RENDER_BINARY_CHANGES_H
#define WT_RENDER_BINARY_CHANGES_H

#include "binary/changes.h"
#include "render/json.h"
#include "render/page.h"
#include "render/sheet.h"

/* Fails only when out of memory. Unchanged kernels are listed only if `top` is SIZE_MAX. */
struct wt_error *wt_render_changes(FILE *out, const struct wt_changes *changes, const struct wt_page_options *options);
void wt_render_changes_json(FILE *out, const struct wt_changes *changes);

/* What differs in one kernel: as lines beside a label, and as members of an object. */
void wt_say_change(struct wt_sheet *sheet, const struct wt_kernel_change *change, const char *label);
void wt_put_change(struct wt_json *json, const struct wt_kernel_change *change);

#endif
