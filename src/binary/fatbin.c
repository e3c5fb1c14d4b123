/* Fat binaries: containers back to back, each with the images of one module. */
#include <stdlib.h>
#include <string.h>

#include "binary/scan.h"

enum { CONTAINER_BYTES = 16, ENTRY_BYTES = 64, MOST_SOURCE_BYTES = 1024, PADDING_STEP = 4096 };
enum { KIND_PTX = 1, KIND_CUBIN = 2, KIND_LTO = 8 };
enum { FLAG_DEBUG = 0x2, FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAG_SPECIFIC = 0x100000, FLAG_FAMILY = 0x200000 };

struct entry {
    uint64_t kind, header_bytes, padded_bytes, packed_bytes, minor, major, cc;
    uint64_t source_offset, source_bytes, flags, unpacked_bytes;
};

static struct entry read_entry(struct wt_cursor fields) {
    struct entry entry;
    entry.kind = wt_cursor_integer(&fields, 2);
    wt_cursor_take(&fields, 2); /* a version */
    entry.header_bytes = wt_cursor_integer(&fields, 4);
    entry.padded_bytes = wt_cursor_integer(&fields, 8);
    entry.packed_bytes = wt_cursor_integer(&fields, 4);
    wt_cursor_take(&fields, 4); /* where the options are */
    entry.minor = wt_cursor_integer(&fields, 2);
    entry.major = wt_cursor_integer(&fields, 2);
    entry.cc = wt_cursor_integer(&fields, 4);
    entry.source_offset = wt_cursor_integer(&fields, 4);
    entry.source_bytes = wt_cursor_integer(&fields, 4);
    entry.flags = wt_cursor_integer(&fields, 8);
    wt_cursor_take(&fields, 8);
    entry.unpacked_bytes = wt_cursor_integer(&fields, 8);
    return entry;
}

static struct wt_image image_of(const struct entry *entry) {
    struct wt_image image = {.kind = WT_IMAGE_OTHER,
                             .arch.cc = entry->cc,
                             .debug = entry->flags & FLAG_DEBUG,
                             .ptx_version = WT_ABSENT,
                             .bytes = entry->unpacked_bytes};
    if (entry->flags & FLAG_SPECIFIC) image.arch.suffix = 'a';
    if (entry->flags & FLAG_FAMILY) image.arch.suffix = 'f';
    if (entry->kind == KIND_LTO) image.kind = WT_IMAGE_LTO;
    /* The other kinds do not decode as their flags say. */
    if (entry->kind != KIND_PTX && entry->kind != KIND_CUBIN) return image;
    image.kind = entry->kind == KIND_PTX ? WT_IMAGE_PTX : WT_IMAGE_CUBIN;
    if (entry->kind == KIND_PTX) image.ptx_version = entry->major * 10 + entry->minor;
    if (entry->flags & FLAG_LZ4) image.codec = WT_CODEC_LZ4;
    if (entry->flags & FLAG_ZSTD) image.codec = WT_CODEC_ZSTD;
    return image;
}

/* Moves `rest` past the entry. */
static struct wt_error *scan_entry(struct wt_scan *rest, bool only_ptx, struct wt_room *room) {
    struct wt_cursor bytes;
    struct wt_error *error = wt_scan_read(rest, 0, ENTRY_BYTES, "an image's header", room, &bytes);
    if (error) return error;
    const struct entry entry = read_entry(bytes);
    if (entry.header_bytes < ENTRY_BYTES) return wt_scan_damaged(rest, "an image's header is too small");
    struct wt_image image = image_of(&entry);
    struct wt_scan padded, payload;
    if ((error = wt_scan_narrow(rest, entry.header_bytes, entry.padded_bytes, "an image", &padded))) return error;
    const uint64_t stored = image.codec == WT_CODEC_NONE ? padded.size : entry.packed_bytes;
    if ((error = wt_scan_narrow(&padded, 0, stored, "a compressed image", &payload))) return error;
    if (entry.source_bytes && entry.source_offset + entry.source_bytes <= entry.header_bytes) {
        error = wt_scan_read(rest, entry.source_offset, wt_min(entry.source_bytes, MOST_SOURCE_BYTES),
                             "an image's name", room, &bytes);
        image.source = wt_copies_keep(&rest->binary->copies, bytes.at, bytes.left);
    }
    if (!error && (!only_ptx || image.kind == WT_IMAGE_PTX)) error = wt_scan_add(&payload, image);
    rest->offset += entry.header_bytes + padded.size;
    rest->size -= entry.header_bytes + padded.size;
    return error;
}

static struct wt_error *scan_entries(struct wt_scan entries, bool only_ptx, struct wt_room *room) {
    struct wt_binary *binary = entries.binary;
    const size_t first = binary->images.count;
    size_t count = 0;
    struct wt_error *error = NULL;
    for (; !error && entries.size; count++) error = scan_entry(&entries, only_ptx, room);
    const bool superseded = binary->images.count - first < count;
    for (size_t i = first; i < binary->images.count; i++) binary->images.items[i].linked = superseded;
    return error;
}

/* Moves `rest` past the zeros with which a linker aligns what follows. */
static struct wt_error *skip_padding(struct wt_scan *rest, struct wt_room *room) {
    struct wt_cursor bytes;
    struct wt_error *error = wt_scan_read(rest, 0, wt_min(rest->size, PADDING_STEP), "padding", room, &bytes);
    while (bytes.left && wt_cursor_integer(&bytes, 1) == 0) {
        rest->offset++;
        rest->size--;
    }
    return error;
}

static struct wt_error *scan_container(struct wt_scan *rest, bool only_ptx, struct wt_room *room) {
    struct wt_cursor header;
    struct wt_error *error = wt_scan_read(rest, 0, wt_min(rest->size, CONTAINER_BYTES), "a fatbin", room, &header);
    if (error) return error;
    if (*header.at == 0) return skip_padding(rest, room);
    const uint8_t *magic = wt_cursor_take(&header, strlen(WT_FATBIN_MAGIC));
    const uint64_t version = wt_cursor_integer(&header, 2), header_bytes = wt_cursor_integer(&header, 2);
    const uint64_t size = wt_cursor_integer(&header, 8);
    if (header.failed) return wt_scan_damaged(rest, "a fatbin's header is cut short");
    if (memcmp(magic, WT_FATBIN_MAGIC, strlen(WT_FATBIN_MAGIC)) != 0 || header_bytes < CONTAINER_BYTES)
        return wt_scan_damaged(rest, "no fatbin starts at byte %s, where one should",
                               wt_format_count(rest->offset).text);
    if (version != 1)
        return wt_error_new(WT_ERROR_VERSION, "%s has a fatbin of version %u, and warptape reads version 1; upgrade it",
                            rest->binary->path, (unsigned)version);
    struct wt_scan entries;
    if ((error = wt_scan_narrow(rest, header_bytes, size, "a fatbin", &entries))) return error;
    rest->offset += header_bytes + size;
    rest->size -= header_bytes + size;
    rest->binary->module_count++;
    return scan_entries(entries, only_ptx, room);
}

struct wt_error *wt_scan_fatbins(const struct wt_scan *scan, bool only_ptx) {
    struct wt_scan rest = *scan;
    struct wt_room room = {0};
    struct wt_error *error = NULL;
    while (!error && rest.size) error = scan_container(&rest, only_ptx, &room);
    free(room.data);
    return error;
}
