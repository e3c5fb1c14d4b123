/* What both ends of `push` agree on. docs/serve.md describes the two requests. */
#ifndef WT_FLEET_WIRE_H
#define WT_FLEET_WIRE_H

#include "base/common.h"

/* Followed by STREAM/SEGMENT, as they are called on disk. */
#define WT_TAPES_ROUTE "/api/v1/tapes/"

/* An append names the checksum of this many bytes before it, which shows that both ends hold the same. */
enum { WT_TAIL_BYTES = 4096 };

/* Whether these can be the first bytes of that segment. One of a later format, or whose header is damaged, can. */
bool wt_segment_belongs(const uint8_t *header_bytes, const char *stream, uint64_t sequence);

/* The CRC-32 of a part of a file. Absent, with errno set, if that cannot be read. */
uint64_t wt_checksum_part(int fd, uint64_t from, uint64_t to);

static inline uint64_t wt_checksum_tail(int fd, uint64_t end) {
    return wt_checksum_part(fd, end - wt_min(end, WT_TAIL_BYTES), end);
}

#endif
