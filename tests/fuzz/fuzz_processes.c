/* The folders of processes and threads in /proc. '|' is a NUL. */
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/processes.h"
#include "monitor/probe.h"
#include "pictures.h"
#include "sources/host/threads.h"
#include "standins.h"
#include "targets.h"

/* The threads' numbers are beyond any that Linux gives, so no real one is asked to stop. */
enum { MAX_TASKS = 4, FIRST_THREAD = 1 << 23 };

/* Takes a part for each file of each task, and returns the number of tasks. */
static size_t write_tasks(struct wt_cursor input, const char *folder, size_t first, const char *const *files) {
    size_t count = 0;
    for (; input.left && count < MAX_TASKS; count++)
        for (const char *const *file = files; *file; file++)
            fuzz_write_part(fuzz_format("root%s/%zu/%s", folder, first + count, *file),
                            fuzz_with_nuls(fuzz_part(&input)));
    standins.rooted = true;
    standins.now_ns = WT_SECOND;
    return count;
}

/* ---- Processes ---- */

/* A descendant's family is part of its ancestor's. */
static void check_families(void) {
    struct wt_map family = {0};
    uint64_t member, descendant, unused;
    FUZZ_CHECK(wt_process_family(1, &family));
    for (size_t at = 0; wt_map_next(&family, &at, &member, &unused);) {
        struct wt_map branch = {0};
        FUZZ_CHECK(member >= 1 && member <= MAX_TASKS && wt_process_family(member, &branch));
        for (size_t inner = 0; wt_map_next(&branch, &inner, &descendant, &unused);)
            FUZZ_CHECK(wt_map_get(&family, descendant) != WT_ABSENT);
        wt_map_deinit(&branch);
    }
    wt_map_deinit(&family);
}

/* Process 1 records into /warptape-1.ring. */
static void make_ring(void) {
    struct wt_ring ring;
    fuzz_must(wt_ring_create(&ring, ".", WT_MIB, &(struct wt_destination){.output = "tape"}));
    wt_ring_publish(&ring);
    ring.header->pid = 1;
    pthread_mutex_unlock(&ring.header->job_lock);
    FUZZ_CHECK(wt_make_directories("root") && rename(ring.path, "root/warptape-1.ring") == 0);
    wt_ring_close(&ring);
}

static bool take_sample(struct wt_gpu *gpu WT_UNUSED, struct wt_gpu_sample *sample WT_UNUSED) { return true; }

static bool list_processes(struct wt_gpu *gpu WT_UNUSED, struct wt_gpu_process *processes, size_t *count) {
    for (*count = 0; *count < MAX_TASKS; ++*count) processes[*count].process_id = *count + 1;
    return true;
}

/* Any user can give a process any name. */
static void show_names(void) {
    static const struct wt_gpu_source source = {"nvidia", .sample = take_sample, .processes = list_processes};
    static struct wt_picture picture = {.gpus = {.searched = true, .count = 1}};
    struct wt_probe probe = {.source = &source, .interval_ns = WT_SECOND};
    struct wt_builder rows = {0};
    FUZZ_CHECK(wt_probe_read(&probe, 1, &rows) && probe.readings.shown_processes == MAX_TASKS);
    wt_builder_deinit(&rows);
    *picture.gpus.items = (struct wt_gpu_state){&source, wt_gpu_unknown, .samples = 1, .readings = probe.readings};
    fuzz_show_picture(&picture);
}

/* The parts are the status, comm, cmdline and maps of the processes from 1. */
void fuzz_processes(struct wt_cursor input) {
    make_ring();
    const size_t count = write_tasks(input, "/proc", 1, (const char *[]){"status", "comm", "cmdline", "maps", NULL});
    check_families();
    show_names();
    for (uint64_t pid = 1; pid <= count; pid++) {
        struct wt_ring ring;
        wt_process_is_launcher(pid);
        if (!wt_process_ring(pid, &ring)) continue;
        FUZZ_CHECK(pid == 1);
        wt_ring_close(&ring);
    }
}

/* ---- Threads ---- */

static void visit_thread(void *context, const struct wt_thread_stack *stack) {
    bool *seen = context;
    const uint32_t index = stack->thread - FIRST_THREAD;
    FUZZ_CHECK(index < MAX_TASKS && !seen[index] && stack->address_count <= WT_THREAD_MAX_FRAMES);
    FUZZ_CHECK(memchr(stack->name, '\0', sizeof stack->name) && !strchr(stack->name, '\n'));
    seen[index] = true;
}

/* The parts are each thread's comm, syscall and status. */
void fuzz_threads(struct wt_cursor input) {
    const size_t count =
        write_tasks(input, "/proc/self/task", FIRST_THREAD, (const char *[]){"comm", "syscall", "status", NULL});
    bool seen[MAX_TASKS] = {0};
    wt_threads_capture(visit_thread, seen);
    for (size_t i = 0; i < count; i++) {
        char name[16];
        const bool named =
            wt_read_file(fuzz_format("/proc/self/task/%zu/comm", FIRST_THREAD + i), name, sizeof name) > 0;
        FUZZ_CHECK(seen[i] == (named && strncmp(name, "warptape-", strlen("warptape-")) != 0));
    }
    /* The signal that was borrowed is back. */
    struct sigaction action;
    for (int number = SIGRTMIN; number <= SIGRTMAX + 1; number++)
        FUZZ_CHECK(sigaction(number > SIGRTMAX ? SIGURG : number, NULL, &action) == 0 &&
                   (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN));
}
