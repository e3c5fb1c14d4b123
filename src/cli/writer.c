/* `warptape writer RING`, which each recorded process starts for itself. */
#include "writer/writer.h"
#include "base/files.h"
#include "cli/commands.h"
#include "cli/detach.h"
#include "cli/sources.h"
#include "fleet/pusher.h"
#include "formats/gpufl_mirror.h"

/* What goes along with each commit: gpufl's logs, and a look at the sender. */
struct companions {
    struct wt_mirror mirror;
    struct wt_gpufl_mirror *gpufl;
    struct wt_pusher *pusher;
    struct wt_ring_header *header;
};

static const char *take_commit(void *context, const struct wt_builder *rows, bool last) {
    struct companions *companions = context;
    const char *problem = wt_pusher_tend(companions->pusher);
    if (problem && !companions->header->job_done) wt_ring_post_message(companions->header, problem);
    const char *note = wt_gpufl_mirror_take(companions->gpufl, rows, last);
    companions->mirror.all_gpus = wt_gpufl_mirror_samples(companions->gpufl);
    return note;
}

/* Any job may start a gpufl session, at any time. */
static struct wt_error *run_with_companions(const struct wt_ring *ring) {
    struct wt_ring_header *header = ring->header;
    struct companions companions = {{take_commit, &companions, false, NULL},
                                    wt_gpufl_mirror_create(atomic_load(&header->writers)),
                                    wt_pusher_start(&header->destination, header->push, header->api_key_file),
                                    header};
    if (header->source) companions.mirror.append = wt_sources_store_for_stream;
    wt_detach_directory();
    struct wt_error *error = wt_writer_run(ring, WT_SECOND, companions.gpufl ? &companions.mirror : NULL);
    wt_pusher_stop(companions.pusher);
    wt_gpufl_mirror_destroy(companions.gpufl);
    return error;
}

int wt_command_writer(int argc, char **argv) {
    if (argc != 2 || *argv[1] != '/')
        return wt_command_fail(
            wt_error_new(WT_ERROR_USAGE, "`writer` is started by the recorder; use `warptape record`"));
    struct wt_ring ring;
    struct wt_error *error = wt_ring_open(&ring, argv[1]);
    /* The launcher was quicker, and has finished a short job's ring itself. */
    if (error && access(argv[1], F_OK) != 0) {
        wt_error_free(error);
        return 0;
    }
    if (error) return wt_command_fail(error);
    wt_detach_descriptors(STDIN_FILENO);
    wt_detach_signals();
    error = run_with_companions(&ring);
    /* The job may have gone before the last message. Its launcher finds that only while the ring's file is there. */
    for (int waited_ms = 0; wt_ring_has_messages(ring.header) && waited_ms < 2000; waited_ms += 10)
        wt_sleep_ns(10 * WT_MS);
    if (atomic_load(&ring.header->tape_done)) unlink(ring.path);
    /* Where there is no launcher, nobody else clears up after jobs that were killed with their writers. */
    wt_path_parent(ring.path);
    wt_writer_recover(&(struct wt_recovery){.ring_dir = ring.path});
    wt_ring_close(&ring);
    return error ? wt_command_fail(error) : 0;
}
