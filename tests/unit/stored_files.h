/* Puts the files of tests/binaries on a fixture's tape. */
#ifndef WT_TESTS_STORED_FILES_H
#define WT_TESTS_STORED_FILES_H

#include <stdlib.h>

#include "fixture.h"
#include "tape/files.h"

/* It lasts until the next call. */
static inline struct wt_bytes read_sample(const char *name) {
    static uint8_t sample[1 << 15];
    char path[PATH_MAX];
    assert_true(wt_path(path, "%s/binaries/%s", TESTS_FOLDER, name));
    const ssize_t size = wt_read_file(path, (char *)sample, sizeof sample);
    assert_in_range(size, 1, sizeof sample - 2);
    return (struct wt_bytes){.items = sample, .count = (size_t)size};
}

static inline void add_part(struct fixture *f, struct wt_bytes file, uint64_t id, const char *path, size_t offset) {
    struct wt_bytes text = {0};
    assert_true(wt_file_part_encode(file.items, file.count, offset, &text));
    ADD(f, FILE_PART, wt_file_part, T0, id, path ? WT_FILE_SOURCE : WT_FILE_CUBIN, path ? string(f, path) : 0,
        file.count, offset, string(f, (const char *)text.items));
    free(text.items);
}

/* A cubin has no path. Returns its id. */
static inline uint64_t add_file(struct fixture *f, struct wt_bytes file, const char *path) {
    const uint64_t id = wt_file_id(file.items, file.count);
    for (size_t offset = 0; offset < file.count; offset += WT_FILE_PART_BYTES) add_part(f, file, id, path, offset);
    return id;
}

#endif
