/* Sorts any number of records in bounded memory. What does not fit goes, in sorted and compressed runs, to a file that
 * has no name. Set the first three fields, and zero the rest. */
#ifndef WT_FORMATS_IMPORT_SORT_H
#define WT_FORMATS_IMPORT_SORT_H

#include "base/array.h"

struct wt_sort {
    const char *folder;
    size_t record_bytes;
    int (*compare)(const void *, const void *);
    size_t memory_bytes; /* 0 for the usual */
    int failure;         /* an errno; nothing is added or given after one */

    struct wt_bytes records, packed;
    WT_ARRAY(struct wt_sort_run) runs; /* while merging, a heap */
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    int fd;
    uint64_t file_bytes;
    size_t given;
};

void wt_sort_add(struct wt_sort *sort, const void *record);
/* The next record, which lasts until the next call, or NULL. Nothing may be added after the first call. */
const void *wt_sort_next(struct wt_sort *sort);
/* Keeps `failure`, and may be repeated. */
void wt_sort_deinit(struct wt_sort *sort);

#endif
