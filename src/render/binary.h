/* What `inspect` prints about a binary. Each fails only when out of memory; write errors stay on the FILE. */
#ifndef WT_RENDER_BINARY_H
#define WT_RENDER_BINARY_H

#include "binary/gpus.h"
#include "render/page.h"

/* A zeroed one shows the kernels. Symbols and attributes are shown if the inventory has them. */
struct wt_binary_view {
    struct wt_launch_plan plan;
    const struct wt_compatibility *compatibility; /* or NULL */
    bool images, details;                         /* on the page; JSON always has both */
};

struct wt_error *wt_render_binary(FILE *out, const struct wt_inventory *inventory, const struct wt_binary_view *view,
                                  const struct wt_page_options *options);
struct wt_error *wt_render_binary_json(FILE *out, const struct wt_inventory *inventory,
                                       const struct wt_binary_view *view);

#endif
