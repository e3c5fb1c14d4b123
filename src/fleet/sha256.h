/* SHA-256, as in FIPS 180-4. Nothing that warptape links has it, and a collector must start without libcurl. */
#ifndef WT_FLEET_SHA256_H
#define WT_FLEET_SHA256_H

#include "base/common.h"

enum { WT_SHA256_DIGITS = 64 };

/* In lower-case hexadecimal, as sha256sum prints it. */
void wt_sha256(const void *data, size_t size, char digits[WT_SHA256_DIGITS + 1]);

#endif
