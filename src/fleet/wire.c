#include "fleet/wire.h"

#include <zlib.h>

#include "base/files.h"
#include "fleet/store.h"
#include "tape/layout.h"

bool wt_segment_belongs(const uint8_t *header_bytes, const char *stream, uint64_t sequence) {
    struct wt_segment_header header;
    struct wt_stored_stream named;
    const enum wt_segment_verdict verdict = wt_segment_header_decode(header_bytes, &header);
    if (verdict != WT_SEGMENT_GOOD) return verdict != WT_SEGMENT_FOREIGN;
    return wt_stored_stream_parse(stream, &named) && header.run == named.run && header.stream == named.id &&
           header.sequence == sequence;
}

uint64_t wt_checksum_part(int fd, uint64_t from, uint64_t to) {
    uint8_t block[32 << 10];
    uLong checksum = 0;
    for (size_t size; (size = wt_min(sizeof block, to - from)); from += size) {
        if (!wt_read_at(fd, block, size, from)) return WT_ABSENT;
        checksum = crc32_z(checksum, block, size);
    }
    return checksum;
}
