#include "tape/files.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "base/base64.h"
#include "base/map.h"

enum { FRAME_BYTES = ZSTD_COMPRESSBOUND(WT_FILE_PART_BYTES) };

uint64_t wt_file_id(const void *data, size_t size) {
    const uint32_t id = (uint32_t)wt_hash_bytes(data, size);
    return id ? id : 1;
}

bool wt_file_part_encode(const void *file, size_t size, size_t offset, struct wt_bytes *text) {
    uint8_t *frame = malloc(FRAME_BYTES);
    if (!frame) return false;
    const size_t length =
        ZSTD_compress(frame, FRAME_BYTES, (const uint8_t *)file + offset, wt_min(size - offset, WT_FILE_PART_BYTES), 3);
    wt_bytes_clear(text);
    if (!ZSTD_isError(length)) wt_base64_encode(frame, length, text);
    wt_bytes_append(text, "", 1);
    free(frame);
    return !ZSTD_isError(length) && !text->failed;
}

size_t wt_file_part_decode(const char *text, void *file, size_t size, size_t offset) {
    const size_t count = strlen(text);
    uint8_t *frame = offset < size ? malloc(count + 1) : NULL;
    if (!frame) return 0;
    const size_t length = wt_base64_decode(text, frame, count);
    const size_t part = ZSTD_decompress((uint8_t *)file + offset, size - offset, frame, length);
    free(frame);
    return ZSTD_isError(part) ? 0 : part;
}
