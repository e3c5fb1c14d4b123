/* A segment byte by byte, whose headers may lie. Its chunks are not compressed, and its checksums are put right. */
#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include "fleet/frontier.h"
#include "rows.h"
#include "tape/layout.h"
#include "tape/peek.h"
#include "targets.h"
#include "warehouse/survey.h"

enum { PACKED_BYTES_AT = 12, CHECKSUM_AT = WT_CHUNK_HEADER_BYTES - 8, MAX_SEED_BYTES = 12 << 10 };

static void put32(uint8_t *at, size_t value) { memcpy(at, &(uint32_t){(uint32_t)value}, 4); }

static void seal(uint8_t *header, size_t size) { put32(header + size - 4, wt_checksum(header, size - 4)); }

/* In an input, `packed_bytes` is the size of the plain payload. The seeds' checksums are 0, and one that is not stays.
 */
static void pack_chunk(struct wt_cursor *input, struct wt_bytes *file) {
    static ZSTD_CCtx *compressor;
    uint8_t header[WT_CHUNK_HEADER_BYTES];
    memcpy(header, wt_cursor_take(input, sizeof header), sizeof header);
    struct wt_cursor sizes = wt_cursor_over(header + PACKED_BYTES_AT, 4);
    const size_t size = wt_min(wt_cursor_integer(&sizes, 4), input->left), room = ZSTD_compressBound(size);
    uint8_t *packed = fuzz_keep(malloc(room));
    FUZZ_CHECK(compressor || (compressor = ZSTD_createCCtx()));
    const size_t packed_bytes = ZSTD_compressCCtx(compressor, packed, room, wt_cursor_take(input, size), size, 1);
    put32(header + PACKED_BYTES_AT, packed_bytes);
    if (!header[CHECKSUM_AT]) put32(header + CHECKSUM_AT, wt_checksum(packed, packed_bytes));
    seal(header, sizeof header);
    wt_bytes_append(file, header, sizeof header);
    wt_bytes_append(file, packed, packed_bytes);
}

static void write_segment(struct wt_cursor input, const char *path) {
    struct wt_bytes file = {0};
    while (input.left) {
        if (input.left >= WT_CHUNK_HEADER_BYTES && memcmp(input.at, WT_CHUNK_MAGIC, 4) == 0)
            pack_chunk(&input, &file);
        else
            wt_bytes_append(&file, wt_cursor_take(&input, 1), 1);
    }
    if (file.count >= WT_SEGMENT_HEADER_BYTES && !file.items[WT_SEGMENT_HEADER_BYTES - 1])
        seal(file.items, WT_SEGMENT_HEADER_BYTES);
    fuzz_write(path, file.items, file.count);
    free(file.items);
}

static void walk_as_a_sender(const char *path) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const uint64_t size = (uint64_t)lseek(fd, 0, SEEK_END);
    struct wt_frontier frontier = {0};
    wt_frontier_advance(&frontier, fd, size);
    FUZZ_CHECK(frontier.firm <= frontier.whole && frontier.whole <= size);
    wt_segment_is_sound(fd, size);
    close(fd);
}

void fuzz_segment(struct wt_cursor input) {
    static const char path[] = "tape/00000001-0000000000000001/00000001.wts";
    write_segment(input, path);
    walk_as_a_sender(path);

    struct wt_peeks peeks;
    fuzz_ok(wt_peeks_init(&peeks, "tape"));
    wt_peeks_deinit(&peeks);

    struct wt_survey survey;
    fuzz_ok(wt_survey_take(&survey, "tape", &(struct wt_stored_stream){"00000001-0000000000000001", 1, 1}, NULL));
    wt_survey_deinit(&survey);

    fuzz_analyse("tape", (struct wt_cursor){0});
}

void fuzz_derive_segment(const char *path, struct wt_bytes *out) {
    struct wt_bytes file = {0};
    FUZZ_CHECK(wt_read_whole(path, &file));
    file.items[WT_SEGMENT_HEADER_BYTES - 1] = 0;
    wt_bytes_append(out, file.items, WT_SEGMENT_HEADER_BYTES);
    struct wt_chunk_header header;
    for (size_t at = WT_SEGMENT_HEADER_BYTES; at < file.count; at += WT_CHUNK_HEADER_BYTES + header.packed_bytes) {
        FUZZ_CHECK(wt_chunk_header_decode(file.items + at, &header));
        if (out->count + header.unpacked_bytes > MAX_SEED_BYTES) continue;
        struct wt_chunk_header plain = header;
        plain.packed_bytes = header.unpacked_bytes;
        plain.checksum = 0;
        wt_chunk_header_encode(&plain, out);
        FUZZ_CHECK(ZSTD_decompress(wt_bytes_extend(out, header.unpacked_bytes), header.unpacked_bytes,
                                   file.items + at + WT_CHUNK_HEADER_BYTES,
                                   header.packed_bytes) == header.unpacked_bytes);
    }
    free(file.items);
}
