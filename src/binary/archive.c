/* Static libraries, in the format of GNU ar. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "binary/scan.h"

enum { MAGIC_BYTES = 8, HEADER_BYTES = 60, NAME_BYTES = 16, SIZE_OFFSET = 48, SIZE_BYTES = 10, MOST_NAME_BYTES = 1024 };

struct archive {
    const struct wt_scan *scan;
    bool thin; /* its members are only named, by their paths from where it lies */
    struct wt_room header_room, names_room;
    struct wt_cursor long_names;
};

/* Decimal digits, padded with spaces. */
static bool parse_field(struct wt_cursor field, uint64_t *value) {
    char digits[NAME_BYTES + 1] = "";
    if (!field.at) return false;
    memcpy(digits, field.at, field.left);
    digits[strcspn(digits, " ")] = '\0';
    return wt_parse_integer(digits, value);
}

static const char *name_member(const struct archive *archive, struct wt_cursor name) {
    uint64_t offset;
    if (*name.at == '/' && parse_field(wt_cursor_slice(name, 1, NAME_BYTES - 1), &offset) &&
        offset < archive->long_names.left)
        name = wt_cursor_slice(archive->long_names, offset, wt_min(archive->long_names.left - offset, MOST_NAME_BYTES));
    const uint8_t *line_end = name.left ? memchr(name.at, '\n', name.left) : NULL;
    size_t length = line_end ? (size_t)(line_end - name.at) : name.left;
    while (length && (name.at[length - 1] == ' ' || name.at[length - 1] == '/')) length--;

    /* The archive may itself lie in a directory. */
    const char *outer = archive->scan->member;
    struct wt_copies *copies = &archive->scan->binary->copies;
    if (!outer) return wt_copies_keep(copies, name.at, length);
    char both[2 * MOST_NAME_BYTES];
    snprintf(both, sizeof both, "%s(%.*s)", outer, (int)length, (const char *)name.at);
    return wt_copies_keep_text(copies, both);
}

static struct wt_error *scan_named_file(struct wt_binary *binary, const char *name) {
    if (!name) return wt_error_no_memory();
    const int folder_length = *name == '/' ? 0 : (int)(basename(binary->path) - binary->path);
    char path[PATH_MAX];
    if (!wt_path(path, "%.*s%s", folder_length, binary->path, name)) return wt_error_system("cannot read %s", name);
    return wt_scan_file((struct wt_scan){
        .binary = binary, .file = wt_copies_keep_text(&binary->copies, path), .member = name, .archived = true});
}

/* Moves `offset` to the next member. */
static struct wt_error *scan_member(struct archive *archive, uint64_t *offset) {
    const struct wt_scan *scan = archive->scan;
    struct wt_cursor header;
    struct wt_error *error =
        wt_scan_read(scan, *offset, HEADER_BYTES, "a member's header", &archive->header_room, &header);
    if (error) return error;
    uint64_t size;
    if (!parse_field(wt_cursor_slice(header, SIZE_OFFSET, SIZE_BYTES), &size))
        return wt_scan_damaged(scan, "the member at byte %s has no size", wt_format_count(*offset).text);
    const struct wt_cursor name = wt_cursor_slice(header, 0, NAME_BYTES);
    const bool is_names = memcmp(name.at, "// ", 3) == 0;
    const bool is_index = memcmp(name.at, "/ ", 2) == 0 || memcmp(name.at, "/SYM64/", 7) == 0;
    if (archive->thin && !is_names && !is_index) {
        *offset += HEADER_BYTES;
        return scan_named_file(scan->binary, name_member(archive, name));
    }
    struct wt_scan member;
    if ((error = wt_scan_narrow(scan, *offset + HEADER_BYTES, size, "a member", &member))) return error;
    *offset += HEADER_BYTES + wt_round_up(size, 2);
    if (is_names)
        return wt_scan_read(&member, 0, size, "its table of names", &archive->names_room, &archive->long_names);
    if (is_index) return NULL;
    member.member = name_member(archive, name);
    member.archived = true;
    enum wt_binary_kind kind;
    return wt_scan_any(&member, &kind);
}

struct wt_error *wt_scan_archive(const struct wt_scan *scan, bool thin) {
    /* A directory's files are read anyway, and bytes in memory lie in no folder. */
    if (thin && (scan->member || scan->binary->memory)) return NULL;
    struct archive archive = {.scan = scan, .thin = thin};
    struct wt_error *error = NULL;
    for (uint64_t offset = MAGIC_BYTES; !error && offset < scan->size;) error = scan_member(&archive, &offset);
    free(archive.header_room.data);
    free(archive.names_room.data);
    return error;
}
