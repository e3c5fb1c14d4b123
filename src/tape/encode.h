/* Rows to a compressed, columnar chunk. */
#ifndef WT_TAPE_ENCODE_H
#define WT_TAPE_ENCODE_H

#include "base/array.h"
#include "tape/chunk.h"

/* Working memory, kept between chunks. A zeroed one is ready. */
struct wt_encoder {
    struct ZSTD_CCtx_s *compressor;
    WT_ARRAY(uint64_t) residuals;
    struct wt_bytes unpacked, packed;
};

void wt_encoder_deinit(struct wt_encoder *encoder);

/* Appends header and payload for 1 to WT_CHUNK_MAX_ROWS rows; sets out->failed if memory ran out. */
void wt_encode_chunk(struct wt_encoder *encoder, const struct wt_chunk *chunk, struct wt_bytes *out);

#endif
