/* The kernels of a CUDA binary or of a saved listing, as `warptape inspect` shows them. Link with -lwarptape-read.
 *
 * An inspection may be used from several threads. Texts are in UTF-8. They and an image's bytes are for the caller to
 * free().
 */
#ifndef WARPTAPE_INSPECT_H
#define WARPTAPE_INSPECT_H

#include "common.h"

#ifdef __cplusplus
extern "C" {
#endif

struct wt_inspection;

struct wt_inspection_options {
    size_t size;
    const char *name, *arch, *nvdisasm; /* as --name, --arch and --nvdisasm */
    const char *listing;                /* a listing's text, in place of the file, whose path then only names it */
    size_t listing_bytes;
};

/* `options` may be NULL. */
WT_API struct wt_error *wt_inspection_open(const char *path, const struct wt_inspection_options *options,
                                           struct wt_inspection **inspection);
/* Accepts NULL. */
WT_API void wt_inspection_close(struct wt_inspection *inspection);

struct wt_summary_options {
    size_t size;
    uint64_t flags;
    uint64_t block, dynamic_shared_bytes; /* for occupancy */
    const char *gpu;                      /* as "sm_90", for whether it runs there */
};

#define WT_SUMMARY_DETAILS UINT64_C(1) /* as --symbols and --attributes */

/* The JSON of `warptape inspect`. Of a listing, it has only each kernel's name, symbol and
 * architecture. `options` may be NULL. */
WT_API struct wt_error *wt_inspection_summary(struct wt_inspection *inspection,
                                              const struct wt_summary_options *options, char **json);
/* The cubin or the PTX at an index of the summary's `images`, unpacked. */
WT_API struct wt_error *wt_inspection_image(struct wt_inspection *inspection, size_t image, void **data, size_t *size);

enum wt_inspection_format { WT_INSPECTION_PAGE, WT_INSPECTION_JSON, WT_INSPECTION_DOT, WT_INSPECTION_MERMAID };

/* The code of the kernels at these indices of the summary's `kernels`, in that order. Each is disassembled when it is
 * first asked for, and then kept. */
WT_API struct wt_error *wt_inspection_sass(struct wt_inspection *inspection, const size_t *kernels, size_t count,
                                           enum wt_inspection_format format, char **text);

#ifdef __cplusplus
}
#endif

#endif
