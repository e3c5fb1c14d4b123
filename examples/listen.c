/* A tiny profiler: the GPU's time by kernel, and the time that threads spend waiting for it.
 *
 *     libraries=$(pkg-config --variable=libdir warptape)
 *     cc -shared -fPIC listen.c -o liblisten.so $(pkg-config --cflags --libs warptape) -Wl,-rpath,$libraries
 *     LD_PRELOAD=./liblisten.so python train.py
 */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <warptape/warptape.h>

enum { MAX_KERNELS = 4096, SHOWN = 10 };

static struct kernel {
    char *name;
    uint64_t calls, total_ns;
    double occupancy;
} kernels[MAX_KERNELS];
static size_t kernel_count;
static _Atomic uint64_t waits, waited_ns;
static struct wt_listener *listener;
static struct wt_subscriber *subscriber;
static pid_t owner;

static struct kernel *find_kernel(const char *name) {
    for (size_t i = 0; i < kernel_count; i++)
        if (strcmp(kernels[i].name, name) == 0) return &kernels[i];
    if (kernel_count == MAX_KERNELS || !(kernels[kernel_count].name = strdup(name))) return NULL;
    return &kernels[kernel_count++];
}

/* One batch at a time, on the listener's own thread, so this needs no lock. */
static void receive(void *user, const struct wt_activity *const *records, size_t count) {
    (void)user;
    for (size_t i = 0; i < count; i++) {
        struct kernel *kernel = find_kernel(records[i]->as.kernel.name);
        if (!kernel || records[i]->duration_ns == WT_ABSENT) continue;
        kernel->calls++;
        kernel->total_ns += records[i]->duration_ns;
        kernel->occupancy = records[i]->as.kernel.occupancy;
    }
}

/* On the program's threads, inside their calls. */
static void time_wait(void *user, const struct wt_callback *call) {
    (void)user;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const uint64_t now_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    if (call->site == WT_CALLBACK_ENTRY) {
        *call->scratch = now_ns;
    } else {
        waits++;
        waited_ns += now_ns - *call->scratch;
    }
}

static int by_time(const void *a, const void *b) {
    const uint64_t first = ((const struct kernel *)a)->total_ns, second = ((const struct kernel *)b)->total_ns;
    return (first < second) - (first > second);
}

static void report(void) {
    struct wt_listener_status status = {.size = sizeof status};
    if (!listener || getpid() != owner) return;
    wt_error_free(wt_listener_get_status(listener, &status));
    wt_subscriber_destroy(subscriber);
    wt_listener_destroy(listener);
    if (!kernel_count) return;
    qsort(kernels, kernel_count, sizeof *kernels, by_time);
    fprintf(stderr, "%12s %8s %9s  kernel\n", "GPU ms", "calls", "occupancy");
    for (const struct kernel *kernel = kernels; kernel < kernels + kernel_count && kernel < kernels + SHOWN; kernel++)
        fprintf(stderr, "%12.3f %8" PRIu64 " %8.0f%%  %.60s\n", (double)kernel->total_ns / 1e6, kernel->calls,
                100 * kernel->occupancy, kernel->name);
    fprintf(stderr, "%" PRIu64 " kernels, %" PRIu64 " missed; %" PRIu64 " waits took %.3f ms\n",
            status.delivered - status.untimed, status.untimed + status.dropped + status.lost, waits,
            (double)waited_ns / 1e6);
}

__attribute__((constructor)) static void start(void) {
    const struct wt_listener_options listening = {
        .size = sizeof listening, .receive = receive, .kinds = WT_ACTIVITY_KERNEL};
    const struct wt_subscriber_options subscribing = {.size = sizeof subscribing, .callback = time_wait};
    /* Before the listener exists, so that this runs after its last batch. */
    atexit(report);
    owner = getpid();
    struct wt_error *error = wt_listener_create(&listening, &listener);
    if (!error) error = wt_subscriber_create(&subscribing, &subscriber);
    if (!error) error = wt_subscriber_select_preset(subscriber, WT_PRESET_SYNC, true);
    /* Each of the runtime's waits is one of the driver's too. */
    if (!error) error = wt_subscriber_select(subscriber, WT_CALLBACK_RUNTIME, WT_CALLBACK_WHOLE_DOMAIN, false);
    if (!error) error = wt_subscriber_enable(subscriber);
    if (error) fprintf(stderr, "listen: %s\n", error->message);
    wt_error_free(error);
}
