#include "cli/sources.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/map.h"
#include "binary/source_text.h"
#include "tape/files.h"
#include "tape/layout.h"

#define MOST_BYTES (64 * WT_MIB)

struct keeper {
    struct wt_journal *journal;
    struct wt_tape *tape;
    struct wt_map functions; /* keys alone: a cubin's id, and below it a name's number */
    struct wt_intern seen;   /* paths */
    struct wt_bytes cubin, text, part;
    uint64_t bytes;
    size_t left_out;
    char first_left_out[400];
};

static struct wt_error *note_functions(void *context, const struct wt_batch *batch) {
    struct keeper *keeper = context;
    for (size_t i = 0; i < batch->count; i++) {
        const struct wt_pc_sample *sample = (const struct wt_pc_sample *)batch->rows;
        const struct wt_instruction_counts *counts = (const struct wt_instruction_counts *)batch->rows;
        const uint64_t key = batch->kind == WT_KIND_PC_SAMPLE ? sample[i].file << 32 | sample[i].function
                                                              : counts[i].file << 32 | counts[i].function;
        if (!wt_map_put(&keeper->functions, key, 0)) return wt_error_no_memory();
    }
    return NULL;
}

static void leave_out(struct keeper *keeper, const char *path, const char *why) {
    if (!keeper->left_out++) snprintf(keeper->first_left_out, sizeof keeper->first_left_out, "%.250s %s", path, why);
}

static bool add_parts(struct keeper *keeper, const char *path) {
    const struct wt_bytes *text = &keeper->text;
    struct wt_builder *builder = &keeper->journal->builder;
    struct wt_file_part row = {wt_wall_ns(), wt_file_id(text->items, text->count), WT_FILE_SOURCE,
                               wt_dictionary_add_string(&builder->dictionary, path), .bytes = text->count};
    for (; row.offset < row.bytes; row.offset += WT_FILE_PART_BYTES) {
        if (!wt_file_part_encode(text->items, text->count, row.offset, &keeper->part)) return false;
        row.data = wt_dictionary_add_string(&builder->dictionary, (const char *)keeper->part.items);
        wt_builder_add(builder, WT_KIND_FILE_PART, &row);
    }
    keeper->bytes += text->count;
    return true;
}

static bool keep_file(struct keeper *keeper, const struct wt_line_file *file) {
    if (wt_intern_find(&keeper->seen, file->path, strlen(file->path))) return true;
    const enum wt_source_origin origin = wt_source_read_local(file, &keeper->text);
    if (origin == WT_SOURCE_CHANGED)
        leave_out(keeper, file->path, "has changed since it was compiled; build the program again");
    else if (origin != WT_SOURCE_LOCAL)
        leave_out(keeper, file->path,
                  "is no text file of at most 4 MiB on this machine; profile where it was compiled");
    else if (keeper->bytes + keeper->text.count > MOST_BYTES)
        leave_out(keeper, file->path, "is beyond the 64 MiB that a run may store");
    else if (!add_parts(keeper, file->path))
        return false;
    return wt_intern_add(&keeper->seen, file->path, strlen(file->path));
}

/* False when out of memory. */
static bool keep_files(struct keeper *keeper, uint64_t cubin, const struct wt_lines *lines) {
    bool *used = calloc(lines->files.count + 1, sizeof *used), done = used;
    uint64_t key, value;
    for (size_t position = 0; done && wt_map_next(&keeper->functions, &position, &key, &value);)
        if (key >> 32 == cubin)
            wt_lines_mark_files(lines, wt_dictionary_string(wt_tape_dictionary(keeper->tape), (uint32_t)key), used);
    for (size_t i = 0; done && i < lines->files.count; i++)
        done = !used[i] || keep_file(keeper, &lines->files.items[i]);
    free(used);
    return done;
}

static struct wt_error *keep_all(struct keeper *keeper) {
    struct wt_stored stored;
    struct wt_error *error = wt_stored_init(&stored, keeper->tape);
    const struct wt_scan scan = {.kinds = WT_KIND_BIT(WT_KIND_PC_SAMPLE) | WT_KIND_BIT(WT_KIND_INSTRUCTION),
                                 .visit = note_functions,
                                 .context = keeper};
    if (!error) error = wt_tape_scan(keeper->tape, &scan);
    for (size_t i = 0; !error && i < stored.files.count; i++) {
        const struct wt_stored_file *file = &stored.files.items[i];
        if (file->type != WT_FILE_CUBIN) continue;
        struct wt_lines lines = {0};
        /* Readers say what is wrong with a cubin. */
        struct wt_error *damage = wt_stored_load(&stored, file, &keeper->cubin);
        wt_error_free(damage ? damage : wt_lines_parse(&lines, keeper->cubin.items, keeper->cubin.count));
        if (!keep_files(keeper, file->id, &lines)) error = wt_error_no_memory();
        wt_lines_deinit(&lines);
    }
    wt_stored_deinit(&stored);
    return error;
}

static struct wt_error *open_tape(const struct wt_destination *to, bool whole_run, struct wt_tape **tape) {
    if (whole_run) return wt_tape_open_run(to->output, to->run, tape);
    char path[PATH_MAX];
    return wt_path(path, "%s/" WT_STREAM_FORMAT, to->output, to->run, to->stream)
               ? wt_tape_open(path, tape)
               : wt_error_system("cannot read %s", to->output);
}

static void store(struct wt_journal *journal, bool whole_run) {
    struct keeper keeper = {.journal = journal};
    struct wt_error *error = open_tape(&journal->store.destination, whole_run, &keeper.tape);
    if (!error) error = keep_all(&keeper);
    if (error) wt_journal_note(journal, WT_PROFILE_TOPIC, "source files were not stored: %s", error->message);
    if (keeper.left_out == 1)
        wt_journal_note(journal, WT_PROFILE_TOPIC, "a source file was not stored: %s", keeper.first_left_out);
    if (keeper.left_out > 1)
        wt_journal_note(journal, WT_PROFILE_TOPIC, "%zu source files were not stored, of which %s", keeper.left_out,
                        keeper.first_left_out);
    wt_journal_commit(journal, false);
    wt_error_free(error);
    wt_tape_close(keeper.tape);
    wt_map_deinit(&keeper.functions);
    wt_intern_deinit(&keeper.seen);
    free(keeper.cubin.items);
    free(keeper.text.items);
    free(keeper.part.items);
}

void wt_sources_store_for_run(struct wt_journal *journal) { store(journal, true); }
void wt_sources_store_for_stream(struct wt_journal *journal) { store(journal, false); }
