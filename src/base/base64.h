/* Base64, with the standard alphabet. */
#ifndef WT_BASE_BASE64_H
#define WT_BASE_BASE64_H

#include "base/array.h"

/* Appends the text, padded, and no NUL. */
void wt_base64_encode(const void *data, size_t size, struct wt_bytes *text);
/* Stops at the first character that is no digit, or when `capacity` is reached. Returns how many bytes it wrote. */
size_t wt_base64_decode(const char *text, void *data, size_t capacity);

#endif
