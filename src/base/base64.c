#include "base/base64.h"

#include <string.h>

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void wt_base64_encode(const void *data, size_t size, struct wt_bytes *text) {
    const uint8_t *bytes = data;
    uint8_t *out = wt_bytes_extend(text, (size + 2) / 3 * 4);
    for (size_t i = 0; out && i < size; i += 3) {
        uint32_t bits = 0;
        for (size_t k = 0; k < 3; k++) bits = bits << 8 | (i + k < size ? bytes[i + k] : 0);
        for (size_t k = 0; k < 4; k++) *out++ = i + k <= size ? (uint8_t)digits[bits >> (18 - 6 * k) & 63] : '=';
    }
}

size_t wt_base64_decode(const char *text, void *data, size_t capacity) {
    const size_t count = strspn(text, digits);
    uint8_t *bytes = data;
    size_t size = 0;
    uint32_t bits = 0;
    for (size_t i = 0; i < count && size < capacity; i++) {
        bits = bits << 6 | (uint32_t)(strchr(digits, text[i]) - digits);
        if (i % 4) bytes[size++] = (uint8_t)(bits >> (6 - 2 * (i % 4)));
    }
    return size;
}
