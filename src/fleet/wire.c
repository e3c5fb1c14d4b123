#include "fleet/wire.h"

#include <zlib.h>

#include "base/files.h"

uint64_t wt_checksum_part(int fd, uint64_t from, uint64_t to) {
    uint8_t block[32 << 10];
    uLong checksum = 0;
    for (size_t size; (size = wt_min(sizeof block, to - from)); from += size) {
        if (!wt_read_at(fd, block, size, from)) return WT_ABSENT;
        checksum = crc32_z(checksum, block, size);
    }
    return checksum;
}
