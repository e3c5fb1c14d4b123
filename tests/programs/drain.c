/* `drain RING` does a writer's work and nothing else, so that a test can repeat it hundreds of times. */
#include <stdio.h>

#include "writer/writer.h"

int main(int argc, char **argv) {
    struct wt_ring ring = {0};
    struct wt_error *error = argc == 2 ? wt_ring_open(&ring, argv[1]) : wt_error_new(WT_ERROR_USAGE, "name a ring");
    if (!error) error = wt_writer_run(&ring, 0, NULL);
    if (error) fprintf(stderr, "drain: %s\n", error->message);
    const int status = error != NULL;
    wt_error_free(error);
    wt_ring_close(&ring);
    return status;
}
