#include "binary/recording.h"

#include <stdlib.h>

#include "binary/cubin.h"
#include "tape/stored.h"

struct wt_binary_tape {
    struct wt_tape *tape;
    struct wt_stored stored;
};

/* One that cannot be read is listed with no architecture, and says why when it is loaded. */
static struct wt_error *add_cubin(struct wt_binary *binary, const struct wt_stored_file *file, struct wt_bytes *bytes) {
    struct wt_cubin cubin = {0};
    struct wt_error *damage = wt_stored_load(&binary->tape->stored, file, bytes);
    wt_error_free(damage ? damage : wt_cubin_parse(&cubin, bytes->items, bytes->count));
    const struct wt_image image = {.kind = WT_IMAGE_CUBIN,
                                   .arch = cubin.facts.arch,
                                   .number = ++binary->kind_counts[WT_IMAGE_CUBIN],
                                   .module = binary->module_count++,
                                   .ptx_version = WT_ABSENT,
                                   .bytes = bytes->count,
                                   .stored_bytes = bytes->count,
                                   .stored_file = file};
    wt_cubin_deinit(&cubin);
    binary->bytes = binary->stored_bytes += image.bytes;
    return WT_PUSH(&binary->images, image) ? NULL : wt_error_no_memory();
}

struct wt_error *wt_binary_tape_open(struct wt_binary *binary) {
    struct wt_tape *tape = NULL;
    wt_error_free(wt_tape_open(binary->path, &tape));
    if (!tape) return NULL;
    if (!(binary->tape = calloc(1, sizeof *binary->tape))) {
        wt_tape_close(tape);
        return wt_error_no_memory();
    }
    binary->tape->tape = tape;
    struct wt_stored *stored = &binary->tape->stored;
    struct wt_error *error = wt_stored_init(stored, tape);
    struct wt_bytes bytes = {0};
    for (size_t i = 0; !error && i < stored->files.count; i++)
        if (stored->files.items[i].type == WT_FILE_CUBIN) error = add_cubin(binary, &stored->files.items[i], &bytes);
    free(bytes.items);
    return error;
}

struct wt_tape *wt_binary_tape(const struct wt_binary *binary) {
    return binary->kind == WT_BINARY_RECORDING ? binary->tape->tape : NULL;
}

struct wt_error *wt_binary_tape_load(const struct wt_binary_tape *tape, const struct wt_image *image,
                                     struct wt_loader *loader) {
    struct wt_error *error = wt_stored_load(&tape->stored, image->stored_file, &loader->copy);
    loader->data = loader->copy.items;
    loader->size = error ? 0 : loader->copy.count;
    return error;
}

void wt_binary_tape_close(struct wt_binary_tape *tape) {
    if (!tape) return;
    wt_stored_deinit(&tape->stored);
    wt_tape_close(tape->tape);
    free(tape);
}
