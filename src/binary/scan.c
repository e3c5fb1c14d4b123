#include "binary/scan.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/files.h"

/* All images together may unpack to the allowance and this many times their stored size. NVIDIA's stay under 20. */
#define BOMB_ALLOWANCE (256 * WT_MIB)
enum { BOMB_RATIO = 200, HUGE_PAGE_BYTES = 2 << 20 };

bool wt_room_fit(struct wt_room *room, size_t size) {
    if (room->data && size <= room->size) return true;
    free(room->data);
    /* Pages that are never touched cost nothing, and each new room's are faulted in again. */
    room->size = wt_max(size, wt_min(4 * size, 64 * WT_MIB));
    if (room->size < HUGE_PAGE_BYTES) return (room->data = malloc(room->size + 1));
    /* Huge pages, where there are any, spare an unpacker its page faults and TLB misses. */
    room->size = wt_round_up(room->size, HUGE_PAGE_BYTES);
    room->data = aligned_alloc(HUGE_PAGE_BYTES, room->size);
    if (room->data) madvise(room->data, room->size, MADV_HUGEPAGE);
    return room->data;
}

struct wt_error *wt_scan_damaged(const struct wt_scan *scan, const char *format, ...) {
    char clause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(clause, sizeof clause, format, arguments);
    va_end(arguments);
    return wt_error_new(WT_ERROR_FORMAT, "%s%s%s is damaged: %s; copy or build it again",
                        scan->member ? scan->member : "", scan->member ? " in " : "", scan->binary->path, clause);
}

struct wt_error *wt_scan_narrow(const struct wt_scan *scan, uint64_t offset, uint64_t size, const char *what,
                                struct wt_scan *part) {
    *part = *scan;
    if (offset > scan->size || size > scan->size - offset)
        return wt_scan_damaged(scan, "%s is cut short, with %s of its %s bytes", what,
                               wt_format_count(scan->size - wt_min(offset, scan->size)).text,
                               wt_format_count(size).text);
    part->offset += offset;
    part->size = size;
    return NULL;
}

struct wt_error *wt_scan_read(const struct wt_scan *scan, uint64_t offset, uint64_t size, const char *what,
                              struct wt_room *room, struct wt_cursor *bytes) {
    *bytes = (struct wt_cursor){.failed = true};
    struct wt_scan part;
    struct wt_error *error = wt_scan_narrow(scan, offset, size, what, &part);
    if (error) return error;
    if (size > WT_MOST_IMAGE_BYTES)
        return wt_scan_damaged(scan, "%s claims to be %s", what, wt_format_bytes(size).text);
    if (scan->binary->memory) {
        *bytes = wt_cursor_over(scan->binary->memory + part.offset, size);
        return NULL;
    }
    if (!wt_room_fit(room, size)) return wt_error_no_memory();
    if (!wt_read_at(scan->fd, room->data, size, part.offset))
        return errno == ENODATA ? wt_scan_damaged(scan, "it shrank while it was read")
                                : wt_error_system("cannot read %s", scan->file ? scan->file : scan->binary->path);
    *bytes = wt_cursor_over(room->data, size);
    return NULL;
}

struct wt_error *wt_scan_add(const struct wt_scan *scan, struct wt_image image) {
    struct wt_binary *binary = scan->binary;
    image.offset = scan->offset;
    image.stored_bytes = scan->size;
    if (image.codec == WT_CODEC_NONE) image.bytes = scan->size;
    image.file = scan->file;
    image.member = scan->member;
    image.module = binary->module_count - 1;
    image.number = ++binary->kind_counts[image.kind];
    binary->stored_bytes += image.stored_bytes;
    binary->bytes += image.bytes;
    if (image.bytes > WT_MOST_IMAGE_BYTES || binary->bytes > BOMB_ALLOWANCE + BOMB_RATIO * binary->stored_bytes)
        return wt_scan_damaged(scan, "an image of %s claims to unpack to %s, like a decompression bomb",
                               wt_format_bytes(image.stored_bytes).text, wt_format_bytes(image.bytes).text);
    return !binary->copies.failed && WT_PUSH(&binary->images, image) ? NULL : wt_error_no_memory();
}
