#include "tape/chunks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "tape/reader_internal.h"

size_t wt_tape_chunk_count(const struct wt_tape *tape) { return tape->chunks.count; }

struct wt_chunk_place wt_tape_chunk(const struct wt_tape *tape, size_t index) {
    const struct wt_indexed_chunk *chunk = &tape->chunks.items[index];
    const struct wt_segment *segment = &tape->segments.items[chunk->segment];
    return (struct wt_chunk_place){&chunk->header, segment->stream, wt_is_summary_sequence(segment->header.sequence),
                                   chunk->superseded};
}

bool wt_tape_load_rows(const struct wt_tape *tape, size_t index, struct wt_chunk_loader *loader,
                       struct wt_batch *batch) {
    const struct wt_indexed_chunk *indexed = &tape->chunks.items[index];
    const struct wt_segment *segment = &tape->segments.items[indexed->segment];
    *batch = (struct wt_batch){.kind = indexed->header.kind, .stream = segment->stream};
    if (!WT_RESERVE(&loader->payload, (size_t)indexed->header.packed_bytes + 1)) return false;
    const int fd = segment->pin >= 0 ? segment->pin : open(segment->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return true;
    const bool read =
        wt_read_at(fd, loader->payload.items, indexed->header.packed_bytes, indexed->offset + WT_CHUNK_HEADER_BYTES);
    if (fd != segment->pin) close(fd);
    if (!read) return true;
    struct wt_chunk chunk;
    struct wt_error *error =
        wt_decode_chunk(&loader->decoder, &indexed->header, loader->payload.items, &segment->renumbering, &chunk);
    const bool enough_memory = !error || error->code != WT_ERROR_NO_MEMORY;
    if (!error) {
        batch->rows = chunk.rows;
        batch->count = chunk.count;
    }
    wt_error_free(error);
    return enough_memory;
}

void wt_chunk_loader_deinit(struct wt_chunk_loader *loader) {
    wt_decoder_deinit(&loader->decoder);
    free(loader->payload.items);
}
