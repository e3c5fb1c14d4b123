#include "tape/files.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "base/map.h"

enum { FRAME_BYTES = ZSTD_COMPRESSBOUND(WT_FILE_PART_BYTES) };

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

uint64_t wt_file_id(const void *data, size_t size) {
    const uint32_t id = (uint32_t)wt_hash_bytes(data, size);
    return id ? id : 1;
}

bool wt_file_part_encode(const void *file, size_t size, size_t offset, struct wt_bytes *text) {
    uint8_t *frame = calloc(FRAME_BYTES + 2, 1);
    if (!frame) return false;
    const size_t length =
        ZSTD_compress(frame, FRAME_BYTES, (const uint8_t *)file + offset, wt_min(size - offset, WT_FILE_PART_BYTES), 3);
    wt_bytes_clear(text);
    uint8_t *out = ZSTD_isError(length) ? NULL : wt_bytes_extend(text, (length + 2) / 3 * 4 + 1);
    if (out) frame[length] = frame[length + 1] = 0;
    for (size_t i = 0; out && i < length; i += 3) {
        const uint32_t bits = (uint32_t)frame[i] << 16 | (uint32_t)frame[i + 1] << 8 | frame[i + 2];
        for (size_t k = 0; k < 4; k++) *out++ = i + k <= length ? (uint8_t)digits[bits >> (18 - 6 * k) & 63] : '=';
    }
    if (out) *out = '\0';
    free(frame);
    return out;
}

size_t wt_file_part_decode(const char *text, void *file, size_t size, size_t offset) {
    const size_t count = strspn(text, digits);
    uint8_t *frame = offset < size ? malloc(count + 1) : NULL;
    if (!frame) return 0;
    size_t length = 0;
    uint32_t bits = 0;
    for (size_t i = 0; i < count; i++) {
        bits = bits << 6 | (uint32_t)(strchr(digits, text[i]) - digits);
        if (i % 4) frame[length++] = (uint8_t)(bits >> (6 - 2 * (i % 4)));
    }
    const size_t part = ZSTD_decompress((uint8_t *)file + offset, size - offset, frame, length);
    free(frame);
    return ZSTD_isError(part) ? 0 : part;
}
