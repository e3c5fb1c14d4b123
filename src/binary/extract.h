/* Writes images to files. */
#ifndef WT_BINARY_EXTRACT_H
#define WT_BINARY_EXTRACT_H

#include "binary/inventory.h"

/* Writes the inventory's cubins and PTX, unpacked, under their names in a directory, which it makes. A file that is
 * there with other bytes is an error, and stays. `written` is told each path. */
struct wt_error *wt_extract(const struct wt_inventory *inventory, const char *directory,
                            void (*written)(void *context, const char *path), void *context);

#endif
