#include "tape/stored.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/sums.h"
#include "tape/files.h"

static struct wt_error *gather(void *context, const struct wt_batch *batch) {
    struct wt_stored *stored = context;
    const struct wt_file_part *parts = batch->rows;
    for (size_t i = 0; i < batch->count; i++) {
        const bool known = parts[i].type == WT_FILE_CUBIN || parts[i].type == WT_FILE_SOURCE;
        if (known && !WT_PUSH(&stored->parts, parts[i])) return wt_error_no_memory();
    }
    return NULL;
}

static int by_file(const struct wt_file_part *a, const struct wt_file_part *b) {
    int order = wt_ascending(a->type, b->type);
    if (!order) order = wt_ascending(a->file, b->file);
    if (!order) order = wt_ascending(a->path, b->path);
    return order ? order : wt_ascending(a->bytes, b->bytes);
}

static int by_place(const void *first, const void *second) {
    const struct wt_file_part *a = first, *b = second;
    const int order = by_file(a, b);
    return order ? order : wt_ascending(a->offset, b->offset);
}

struct wt_error *wt_stored_init(struct wt_stored *stored, struct wt_tape *tape) {
    *stored = (struct wt_stored){.tape = tape};
    const struct wt_scan scan = {.kinds = WT_KIND_BIT(WT_KIND_FILE_PART), .visit = gather, .context = stored};
    struct wt_error *error = wt_tape_scan(tape, &scan);
    if (error || !stored->parts.count) return error;
    qsort(stored->parts.items, stored->parts.count, sizeof *stored->parts.items, by_place);
    for (size_t i = 0; i < stored->parts.count; i++) {
        const struct wt_file_part *part = &stored->parts.items[i];
        const struct wt_stored_file file = {part->file, part->type, part->path, part->bytes, i, 0};
        if ((!i || by_file(part - 1, part)) && !WT_PUSH(&stored->files, file)) return wt_error_no_memory();
        stored->files.items[stored->files.count - 1].part_count++;
    }
    return NULL;
}

void wt_stored_deinit(struct wt_stored *stored) {
    free(stored->files.items);
    free(stored->parts.items);
    *stored = (struct wt_stored){0};
}

const struct wt_stored_file *wt_stored_cubin(const struct wt_stored *stored, uint64_t id) {
    for (size_t i = 0; i < stored->files.count; i++)
        if (stored->files.items[i].type == WT_FILE_CUBIN && stored->files.items[i].id == id)
            return &stored->files.items[i];
    return NULL;
}

const struct wt_stored_file *wt_stored_source(const struct wt_stored *stored, const char *path, uint64_t bytes) {
    const struct wt_stored_file *found = NULL;
    for (size_t i = 0; i < stored->files.count; i++) {
        const struct wt_stored_file *file = &stored->files.items[i];
        if (file->type != WT_FILE_SOURCE || (bytes && file->bytes != bytes)) continue;
        if (strcmp(wt_dictionary_string(wt_tape_dictionary(stored->tape), file->path), path) != 0) continue;
        if (found) return NULL;
        found = file;
    }
    return found;
}

static struct wt_error *unreadable(const struct wt_stored *stored, const struct wt_stored_file *file, const char *why) {
    if (file->type == WT_FILE_CUBIN)
        return wt_error_new(WT_ERROR_FORMAT, "the tape's cubin %08" PRIx64 " %s; profile the program again", file->id,
                            why);
    return wt_error_new(WT_ERROR_FORMAT, "the tape's copy of %.400s %s; profile the program again",
                        wt_dictionary_string(wt_tape_dictionary(stored->tape), file->path), why);
}

struct wt_error *wt_stored_load(const struct wt_stored *stored, const struct wt_stored_file *file,
                                struct wt_bytes *contents) {
    wt_bytes_clear(contents);
    /* Room grows part by part, so a false size asks for no memory. A spare copy stands in for a damaged part. */
    for (size_t i = 0; i < file->part_count && contents->count < file->bytes; i++) {
        const struct wt_file_part *part = &stored->parts.items[file->first_part + i];
        if (part->offset != contents->count) continue;
        if (!wt_bytes_extend(contents, wt_min(file->bytes - part->offset, WT_FILE_PART_BYTES)))
            return wt_error_no_memory();
        const char *text = wt_dictionary_string(wt_tape_dictionary(stored->tape), part->data);
        contents->count = part->offset + wt_file_part_decode(text, contents->items, contents->count, part->offset);
    }
    if (contents->count != file->bytes) return unreadable(stored, file, "is incomplete");
    wt_bytes_integer(contents, 0, 1);
    if (contents->failed) return wt_error_no_memory();
    contents->count--;
    return wt_file_id(contents->items, contents->count) == file->id ? NULL : unreadable(stored, file, "is damaged");
}
