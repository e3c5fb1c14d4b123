#include "cli/input.h"

#include <stdlib.h>

#include "writer/writer.h"

struct wt_error *wt_input_open(struct wt_input *input, const char *path) {
    *input = (struct wt_input){0};
    /* A job that was killed together with its writer has left its last records in its ring. */
    const char *ring_dir = getenv("WARPTAPE_RING_DIR");
    wt_writer_recover(&(struct wt_recovery){ring_dir ? ring_dir : "", path, NULL, WT_SECOND});
    struct wt_error *error = wt_import_trace(path, &input->imported);
    return error ? error : wt_tape_open(input->imported.tape, &input->tape);
}

void wt_input_close(struct wt_input *input) {
    wt_tape_close(input->tape);
    wt_import_remove(&input->imported);
}
