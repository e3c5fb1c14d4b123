#include "tape/peek.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/files.h"
#include "base/sums.h"
#include "base/units.h"
#include "tape/decode.h"

/* A segment states the labels in its first commit, and a stream's end is its last chunk, of one row. */
enum { MAX_OPENING_CHUNKS = 256, END_BYTES = 512, SEGMENTS_TRIED = 2 };

struct opening {
    struct wt_decoder decoder;
    WT_ARRAY(uint8_t) payload;
    struct wt_dictionary strings;
    struct wt_renumbering renumbering;
};

static void take_strings(struct opening *opening, const struct wt_chunk *chunk) {
    struct wt_cursor text = wt_cursor_over(chunk->text, chunk->text_bytes);
    const struct wt_string *rows = chunk->rows;
    for (size_t i = 0; i < chunk->count && chunk->first_id <= WT_MAX_DICTIONARY_ID; i++) {
        const char *bytes = (const char *)wt_cursor_take(&text, rows[i].length);
        if (!bytes) return;
        wt_renumbering_set(&opening->renumbering, WT_KIND_STRING, chunk->first_id + i,
                           wt_dictionary_add_text(&opening->strings, bytes, rows[i].length));
    }
}

static void take_labels(const struct opening *opening, const struct wt_chunk *chunk, struct wt_peeked *peek) {
    const struct {
        const char *key;
        uint64_t *value;
    } numbers[] = {
        {"pid", &peek->pid}, {"parent_pid", &peek->parent_pid}, {"rank", &peek->rank}, {"start_ns", &peek->start_ns}};
    const struct {
        const char *key;
        char *value;
        size_t size;
    } texts[] = {{"host", peek->host, sizeof peek->host},
                 {"role", peek->role, sizeof peek->role},
                 {"mode", peek->mode, sizeof peek->mode},
                 {"job", peek->job, sizeof peek->job},
                 {"command", peek->command, sizeof peek->command}};
    const struct wt_label *rows = chunk->rows;
    for (size_t i = 0; i < chunk->count; i++) {
        const char *key = wt_dictionary_string(&opening->strings, rows[i].key);
        const char *value = wt_dictionary_string(&opening->strings, rows[i].value);
        for (size_t k = 0; k < WT_COUNT(texts); k++)
            if (strcmp(key, texts[k].key) == 0) snprintf(texts[k].value, texts[k].size, "%s", value);
        if (strcmp(key, "role") == 0) peek->launcher = strcmp(value, "launcher") == 0;
        for (size_t k = 0; k < WT_COUNT(numbers); k++)
            if (strcmp(key, numbers[k].key) == 0 && !wt_parse_integer(value, numbers[k].value))
                *numbers[k].value = WT_ABSENT;
    }
}

static void read_labels(int fd, struct wt_peeked *peek) {
    struct opening opening = {0};
    struct wt_error *error = NULL;
    uint64_t offset = WT_SEGMENT_HEADER_BYTES;
    for (int i = 0; i < MAX_OPENING_CHUNKS && !error && peek->pid == WT_ABSENT; i++) {
        uint8_t bytes[WT_CHUNK_HEADER_BYTES];
        struct wt_chunk_header header;
        struct wt_chunk chunk;
        if (!wt_read_at(fd, bytes, sizeof bytes, offset) || !wt_chunk_header_decode(bytes, &header)) break;
        offset += sizeof bytes + header.packed_bytes;
        const bool is_label = header.kind == WT_KIND_LABEL;
        if (!is_label && header.kind != WT_KIND_STRING) continue;
        if (!WT_RESERVE(&opening.payload, (size_t)header.packed_bytes + 1) ||
            !wt_read_at(fd, opening.payload.items, header.packed_bytes, offset - header.packed_bytes))
            break;
        error = wt_decode_chunk(&opening.decoder, &header, opening.payload.items,
                                is_label ? &opening.renumbering : NULL, &chunk);
        if (!error && is_label) take_labels(&opening, &chunk, peek);
        if (!error && !is_label) take_strings(&opening, &chunk);
    }
    wt_error_free(error);
    wt_decoder_deinit(&opening.decoder);
    free(opening.payload.items);
    wt_dictionary_deinit(&opening.strings);
    wt_renumbering_deinit(&opening.renumbering);
}

static void read_tail(int fd, uint64_t file_bytes, struct wt_peeked *peek) {
    uint8_t tail[END_BYTES];
    const size_t size = wt_min(sizeof tail, file_bytes);
    if (!wt_read_at(fd, tail, size, file_bytes - size)) return;
    struct wt_chunk_header header;
    for (size_t i = 0; i + WT_CHUNK_HEADER_BYTES <= size; i++) {
        if (!wt_chunk_header_decode(tail + i, &header)) continue;
        peek->ended |= header.kind == WT_KIND_END;
        if (header.last_ns) wt_keep_max(&peek->last_ns, header.last_ns);
    }
}

static void read_segment(int directory, uint64_t sequence, struct wt_peeked *peek) {
    char name[32];
    snprintf(name, sizeof name, WT_SEGMENT_FORMAT, sequence);
    const int fd = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return;
    struct stat status;
    uint8_t bytes[WT_SEGMENT_HEADER_BYTES];
    struct wt_segment_header header;
    if (fstat(fd, &status) == 0 && wt_read_at(fd, bytes, sizeof bytes, 0) &&
        wt_segment_header_decode(bytes, &header) == WT_SEGMENT_GOOD) {
        peek->run = header.run;
        peek->stream = header.stream;
        peek->written_ns = wt_max(peek->written_ns, wt_timespec_ns(status.st_mtim));
        read_tail(fd, (uint64_t)status.st_size, peek);
        read_labels(fd, peek);
    }
    close(fd);
}

/* 0 if there is none. */
static uint64_t newest_before(DIR *listing, uint64_t limit) {
    uint64_t newest = 0;
    rewinddir(listing);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char *rest;
        const uint64_t sequence = strtoull(entry->d_name, &rest, 10);
        if (strcmp(rest, WT_SEGMENT_SUFFIX) == 0 && sequence < limit) newest = wt_max(newest, sequence);
    }
    return newest;
}

/* Passes over a directory that holds no stream. False when out of memory. */
static bool add_stream(struct wt_peeks *peeks, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) return true;
    struct wt_peeked peek = {.stream = WT_ABSENT,
                             .owner = status.st_uid,
                             .pid = WT_ABSENT,
                             .parent_pid = WT_ABSENT,
                             .rank = WT_ABSENT,
                             .start_ns = WT_ABSENT,
                             .last_ns = WT_ABSENT};
    DIR *listing = opendir(path);
    if (!listing && errno == EACCES) peeks->closed_by = status.st_uid;
    if (!listing) return true;
    /* The newest may have been created this moment, and be empty. */
    uint64_t sequence = WT_FIRST_SUMMARY_SEQUENCE;
    for (int i = 0; i < SEGMENTS_TRIED && peek.pid == WT_ABSENT && (sequence = newest_before(listing, sequence)); i++)
        read_segment(dirfd(listing), sequence, &peek);
    closedir(listing);
    if (peek.stream == WT_ABSENT) return true;
    if ((peek.directory = strdup(path)) && WT_PUSH(&peeks->streams, peek)) return true;
    free(peek.directory);
    return false;
}

struct wt_error *wt_peeks_init(struct wt_peeks *peeks, const char *path) {
    *peeks = (struct wt_peeks){.closed_by = WT_ABSENT};
    DIR *listing = opendir(path);
    if (!listing && errno != ENOTDIR && errno != EACCES) return wt_error_system("cannot read %s", path);
    bool done = add_stream(peeks, path);
    for (const struct dirent *entry; done && listing && (entry = readdir(listing));) {
        char child[PATH_MAX];
        if (entry->d_name[0] == '.' || entry->d_type == DT_REG || !wt_path(child, "%s/%s", path, entry->d_name))
            continue;
        done = add_stream(peeks, child);
    }
    if (listing) closedir(listing);
    return done ? NULL : wt_error_no_memory();
}

void wt_peeks_deinit(struct wt_peeks *peeks) {
    for (size_t i = 0; i < peeks->streams.count; i++) free(peeks->streams.items[i].directory);
    free(peeks->streams.items);
}
