#include "binary/source_text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"

const char *const wt_source_origin_names[WT_SOURCE_ORIGINS] = {"tape", "local", "changed", "missing"};

static _Atomic bool local_forbidden;

void wt_source_forbid_local(void) { local_forbidden = true; }

enum wt_source_origin wt_source_read_local(const struct wt_line_file *file, struct wt_bytes *text) {
    wt_bytes_clear(text);
    /* Asked before it is opened, which for a device or a pipe would be an act in itself. */
    struct stat status;
    if (local_forbidden || stat(file->path, &status) != 0 || !S_ISREG(status.st_mode)) return WT_SOURCE_MISSING;
    const size_t size = (size_t)status.st_size;
    if (!size || size > WT_SOURCE_MAX_BYTES) return WT_SOURCE_MISSING;
    if (file->bytes && file->bytes != size) return WT_SOURCE_CHANGED;
    const int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) return WT_SOURCE_MISSING;
    uint8_t *bytes = wt_bytes_extend(text, size);
    const bool is_text = bytes && wt_read_at(fd, bytes, size, 0) && !memchr(bytes, '\0', size);
    close(fd);
    if (!is_text) text->count = 0;
    return is_text ? WT_SOURCE_LOCAL : WT_SOURCE_MISSING;
}

static bool split(struct wt_source_text *source) {
    const size_t size = source->text.count;
    wt_bytes_integer(&source->text, 0, 1);
    if (source->text.failed) return false;
    char *text = (char *)source->text.items;
    for (size_t start = 0, end; start < size; start = end + 1) {
        const char *newline = memchr(text + start, '\n', size - start);
        end = newline ? (size_t)(newline - text) : size;
        text[end] = '\0';
        if (end > start && text[end - 1] == '\r') text[end - 1] = '\0';
        if (!WT_PUSH(&source->starts, (uint32_t)start)) return false;
    }
    return true;
}

struct wt_error *wt_source_text_load(struct wt_source_text *source, const struct wt_stored *stored,
                                     const struct wt_line_file *file) {
    const struct wt_stored_file *copy = stored ? wt_stored_source(stored, file->path, file->bytes) : NULL;
    if (copy && copy->bytes > WT_SOURCE_MAX_BYTES) copy = NULL;
    struct wt_error *damage = copy ? wt_stored_load(stored, copy, &source->text) : NULL;
    source->origin = copy && !damage ? WT_SOURCE_STORED : wt_source_read_local(file, &source->text);
    wt_error_free(damage);
    return split(source) ? NULL : wt_error_no_memory();
}

void wt_source_text_deinit(struct wt_source_text *source) {
    free(source->text.items);
    free(source->starts.items);
    *source = (struct wt_source_text){0};
}

const char *wt_source_text_line(const struct wt_source_text *source, uint64_t line) {
    if (!line || line > source->starts.count) return NULL;
    return (const char *)source->text.items + source->starts.items[line - 1];
}
