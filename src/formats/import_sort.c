#include "formats/import_sort.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#include "base/files.h"

enum { MEMORY_BYTES = 24 << 20, BLOCK_RECORDS = 256, COMPRESSION_LEVEL = 1 };

/* In the file, a run is a series of blocks, each after its size. */
struct wt_sort_run {
    uint64_t offset, end;
    uint8_t *block;
    size_t at, size;
};

static bool fail(struct wt_sort *sort, int cause) {
    if (!sort->failure) sort->failure = cause;
    return false;
}

static size_t block_bytes(const struct wt_sort *sort) { return BLOCK_RECORDS * sort->record_bytes; }

static bool open_file(struct wt_sort *sort) {
    char path[PATH_MAX];
    if (!wt_path(path, "%s/.sort-XXXXXX", sort->folder) || (sort->fd = mkostemp(path, O_CLOEXEC)) < 0)
        return fail(sort, errno);
    unlink(path);
    if (!(sort->compressor = ZSTD_createCCtx())) close(sort->fd);
    sort->decompressor = ZSTD_createDCtx();
    return (sort->compressor && sort->decompressor &&
            wt_bytes_extend(&sort->packed, ZSTD_compressBound(block_bytes(sort)))) ||
           fail(sort, ENOMEM);
}

static bool write_block(struct wt_sort *sort, const uint8_t *records, size_t size) {
    const uint64_t packed =
        ZSTD_compressCCtx(sort->compressor, sort->packed.items, sort->packed.count, records, size, COMPRESSION_LEVEL);
    if (ZSTD_isError(packed)) return fail(sort, ENOMEM);
    if (!wt_write_at(sort->fd, &packed, sizeof packed, sort->file_bytes) ||
        !wt_write_at(sort->fd, sort->packed.items, packed, sort->file_bytes + sizeof packed))
        return fail(sort, errno);
    sort->file_bytes += sizeof packed + packed;
    return true;
}

static bool read_block(struct wt_sort *sort, struct wt_sort_run *run) {
    uint64_t packed;
    if (!run->block && !(run->block = malloc(block_bytes(sort)))) return fail(sort, ENOMEM);
    if (!wt_read_at(sort->fd, &packed, sizeof packed, run->offset)) return fail(sort, errno);
    if (packed > sort->packed.count) return fail(sort, EIO);
    if (!wt_read_at(sort->fd, sort->packed.items, packed, run->offset + sizeof packed)) return fail(sort, errno);
    run->offset += sizeof packed + packed;
    run->at = 0;
    run->size = ZSTD_decompressDCtx(sort->decompressor, run->block, block_bytes(sort), sort->packed.items, packed);
    return !ZSTD_isError(run->size) || fail(sort, EIO);
}

static void sort_records(struct wt_sort *sort) {
    if (sort->records.count)
        qsort(sort->records.items, sort->records.count / sort->record_bytes, sort->record_bytes, sort->compare);
}

static bool spill(struct wt_sort *sort) {
    if (!sort->compressor && !open_file(sort)) return false;
    sort_records(sort);
    const uint64_t offset = sort->file_bytes;
    for (size_t done = 0; done < sort->records.count; done += block_bytes(sort))
        if (!write_block(sort, sort->records.items + done, wt_min(block_bytes(sort), sort->records.count - done)))
            return false;
    sort->records.count = 0;
    return WT_PUSH(&sort->runs, (struct wt_sort_run){.offset = offset, .end = sort->file_bytes}) || fail(sort, ENOMEM);
}

void wt_sort_add(struct wt_sort *sort, const void *record) {
    const size_t limit = sort->memory_bytes ? sort->memory_bytes : MEMORY_BYTES;
    if (sort->failure || (sort->records.count + sort->record_bytes > limit && !spill(sort))) return;
    wt_bytes_append(&sort->records, record, sort->record_bytes);
    if (sort->records.failed) fail(sort, ENOMEM);
}

static bool precedes(const struct wt_sort *sort, const struct wt_sort_run *a, const struct wt_sort_run *b) {
    return sort->compare(a->block + a->at, b->block + b->at) < 0;
}

static void sift_down(struct wt_sort *sort, size_t place) {
    struct wt_sort_run *runs = sort->runs.items;
    for (size_t child; (child = 2 * place + 1) < sort->runs.count; place = child) {
        child += child + 1 < sort->runs.count && precedes(sort, &runs[child + 1], &runs[child]);
        if (!precedes(sort, &runs[child], &runs[place])) return;
        const struct wt_sort_run run = runs[place];
        runs[place] = runs[child];
        runs[child] = run;
    }
}

static bool begin_merge(struct wt_sort *sort) {
    if (!spill(sort)) return false;
    free(sort->records.items);
    sort->records = (struct wt_bytes){0};
    for (size_t i = 0; i < sort->runs.count; i++)
        if (!read_block(sort, &sort->runs.items[i])) return false;
    for (size_t i = sort->runs.count / 2; i-- > 0;) sift_down(sort, i);
    return true;
}

static bool advance(struct wt_sort *sort) {
    if (!sort->runs.count) return false;
    struct wt_sort_run *first = sort->runs.items;
    first->at += sort->record_bytes;
    if (first->at == first->size && first->offset == first->end) {
        free(first->block);
        *first = sort->runs.items[--sort->runs.count];
    } else if (first->at == first->size && !read_block(sort, first)) {
        return false;
    }
    sift_down(sort, 0);
    return sort->runs.count > 0;
}

const void *wt_sort_next(struct wt_sort *sort) {
    if (sort->failure) return NULL;
    const size_t offset = sort->given++ * sort->record_bytes;
    if (!sort->compressor) {
        if (!offset) sort_records(sort);
        return offset < sort->records.count ? sort->records.items + offset : NULL;
    }
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a spent run is replaced by the last, which the analyzer misses */
    return (offset ? advance(sort) : begin_merge(sort)) ? sort->runs.items->block + sort->runs.items->at : NULL;
}

void wt_sort_deinit(struct wt_sort *sort) {
    if (sort->compressor) close(sort->fd);
    ZSTD_freeCCtx(sort->compressor);
    ZSTD_freeDCtx(sort->decompressor);
    for (size_t i = 0; i < sort->runs.count; i++) free(sort->runs.items[i].block);
    free(sort->runs.items);
    free(sort->records.items);
    free(sort->packed.items);
    *sort = (struct wt_sort){.failure = sort->failure};
}
