/* `warptape writer RING`, which each recorded process starts for itself. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>

#include "base/files.h"
#include "cli/commands.h"
#include "formats/gpufl_mirror.h"
#include "writer/writer.h"

/* Whoever waits for the end of one of the job's pipes or sockets must not wait for us. */
static void let_go_of_the_job(void) {
    const int null = open("/dev/null", O_RDWR);
    for (int fd = 0; null >= 0 && fd <= STDERR_FILENO; fd++) dup2(null, fd);
    DIR *descriptors = opendir("/proc/self/fd");
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        const int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(descriptors)) close(fd);
    }
    if (descriptors) closedir(descriptors);
    if (chdir("/") != 0) return;
}

/* A scheduler signals everything in the job at once. The writer stays for the job's last records, and then leaves. */
static void outlast_signals(void) {
    static const int ignored[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < WT_COUNT(ignored); i++) signal(ignored[i], SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

struct logs {
    struct wt_mirror mirror;
    struct wt_gpufl_mirror *gpufl;
};

static const char *take_for_logs(void *context, const struct wt_builder *rows, bool last) {
    struct logs *logs = context;
    const char *note = wt_gpufl_mirror_take(logs->gpufl, rows, last);
    logs->mirror.all_gpus = wt_gpufl_mirror_samples(logs->gpufl);
    return note;
}

/* Any job may start a gpufl session, at any time. */
static struct wt_error *run_with_logs(const struct wt_ring *ring) {
    struct logs logs = {{take_for_logs, &logs, false}, wt_gpufl_mirror_create(atomic_load(&ring->header->writers))};
    struct wt_error *error = wt_writer_run(ring, WT_SECOND, logs.gpufl ? &logs.mirror : NULL);
    wt_gpufl_mirror_destroy(logs.gpufl);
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
    let_go_of_the_job();
    outlast_signals();
    error = run_with_logs(&ring);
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
