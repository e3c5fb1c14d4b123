/* Listings that someone saved from cuobjdump or nvdisasm, or typed. */
#ifndef WT_BINARY_SASS_SAVED_H
#define WT_BINARY_SASS_SAVED_H

#include "binary/inventory.h"
#include "binary/sass.h"

/* Whether a regular file starts as those tools' listings do. */
bool wt_sass_recognize(const char *path);
/* Visits the functions that pass the query's filters, and fails if none does. Where a listing does not give its
 * architecture, it is taken to be the one that the query names. */
struct wt_error *wt_sass_read_saved(FILE *in, const char *name, const struct wt_inventory_query *query,
                                    struct wt_listing_visitor visitor);

#endif
