/* Cubins and source text on a tape, as rows of WT_KIND_FILE_PART. */
#ifndef WT_TAPE_FILES_H
#define WT_TAPE_FILES_H

#include "base/array.h"
#include "tape/records.h"

/* Small enough that a part's text fits in a parcel, whether or not it compresses. */
enum { WT_FILE_PART_BYTES = 90 << 10 };

/* Never 0, and within 32 bits, which is all that some of CUPTI's records keep of it. */
uint64_t wt_file_id(const void *data, size_t size);

/* Replaces `text` with the `data` column for the part at `offset`, ended by a NUL. False when out of memory. */
bool wt_file_part_encode(const void *file, size_t size, size_t offset, struct wt_bytes *text);
/* Decodes that text into its place in `file`. Returns the part's size, or 0 if it is damaged or does not fit. */
size_t wt_file_part_decode(const char *text, void *file, size_t size, size_t offset);

#endif
