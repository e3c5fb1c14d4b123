/* A tape's chunks one by one, for a reader that jumps about in time.
 *
 * Nothing here changes the tape, so any number of threads may use it, also during a scan.
 */
#ifndef WT_TAPE_CHUNKS_H
#define WT_TAPE_CHUNKS_H

#include "tape/decode.h"
#include "tape/reader.h"

struct wt_chunk_place {
    const struct wt_chunk_header *header;
    size_t stream;
    bool summaries;  /* it is in a watched stream's second series */
    bool superseded; /* by that series */
};

/* Chunks are ordered by their earliest rows. The dictionary's are not among them. */
size_t wt_tape_chunk_count(const struct wt_tape *tape);
struct wt_chunk_place wt_tape_chunk(const struct wt_tape *tape, size_t index);

/* One thread's working memory. A zeroed one is ready. */
struct wt_chunk_loader {
    struct wt_decoder decoder;
    WT_ARRAY(uint8_t) payload;
};

/* The rows last until the loader's next use. A chunk that is damaged or gone has none: a scan says why. False when out
 * of memory. */
bool wt_tape_load_rows(const struct wt_tape *tape, size_t index, struct wt_chunk_loader *loader,
                       struct wt_batch *batch);
void wt_chunk_loader_deinit(struct wt_chunk_loader *loader);

#endif
