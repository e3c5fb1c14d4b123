#include "monitor/jobs.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "analysis/demangle.h"
#include "base/files.h"
#include "base/map.h"
#include "base/sums.h"
#include "render/short_name.h"
#include "render/text.h"
#include "ring/ring.h"

/* A writer that has left its pulse alone for this long has died, or is stuck. */
#define STALE_NS (30 * WT_SECOND)
enum { NAME_WIDTH = 100 };

struct search {
    struct wt_jobs *jobs;
    uint64_t most;
    struct wt_map streams, folders; /* those seen so far */
};

/* False if it was there already. */
static bool add_to(struct wt_map *set, uint64_t key) {
    return wt_map_get(set, key) == WT_ABSENT && wt_map_put(set, key, 0);
}

/* When there are too many, those with the lowest ids stay: the same ones each time. */
static void visit(void *context, const char *path) {
    struct search *search = context;
    struct wt_jobs *jobs = search->jobs;
    struct wt_pulse pulse;
    if (!wt_pulse_read(path, &pulse) || pulse.time_ns + STALE_NS < wt_wall_ns() ||
        !add_to(&search->streams, pulse.stream))
        return;
    jobs->found++;
    if (jobs->pulses.count < search->most && WT_PUSH(&jobs->pulses, pulse)) return;
    struct wt_pulse *highest = NULL;
    for (size_t i = 0; i < jobs->pulses.count; i++)
        if (jobs->pulses.items[i].stream > (highest ? highest->stream : pulse.stream)) highest = &jobs->pulses.items[i];
    if (highest) *highest = pulse;
}

static bool is_new(struct search *search, const char *folder) {
    struct stat status;
    return stat(folder, &status) == 0 && add_to(&search->folders, wt_hash_integer(status.st_dev) ^ status.st_ino);
}

/* A container has folders of its own by these names. */
static void search_everywhere(struct search *search, const char *ring_dir, const struct wt_gpus_state *gpus) {
    static const char *const folders[] = {"/dev/shm", "/tmp"};
    wt_ring_list(ring_dir ? ring_dir : "", visit, search);
    for (size_t i = 0; i < WT_COUNT(folders); i++) {
        is_new(search, folders[i]);
        for (const struct wt_gpu_state *gpu = gpus->items; gpu < gpus->items + gpus->count; gpu++) {
            for (size_t process = 0; process < gpu->readings.shown_processes; process++) {
                char path[PATH_MAX];
                wt_path(path, "/proc/%" PRIu64 "/root%s", gpu->readings.processes[process].row.process_id, folders[i]);
                if (is_new(search, path)) wt_ring_list_in(path, visit, search);
            }
        }
    }
}

/* Takes over `text`, which may be NULL, and cuts it between characters. */
static void replace(char *place, size_t size, char *text) {
    size_t length = text ? strlen(text) : 0;
    if (length >= size)
        for (length = size - 1; (text[length] & 0xc0) == 0x80;) length--;
    snprintf(place, size, "%.*s", (int)length, text ? text : "");
    free(text);
}

static void clean_steps(struct wt_pulse *pulse) {
    for (struct wt_pulse_steps *steps = pulse->steps; steps < pulse->steps + WT_PULSE_STEPS; steps++) {
        replace(steps->name, sizeof steps->name, wt_text_clean(steps->name));
        for (const struct wt_pulse_steps *earlier = pulse->steps; earlier < steps; earlier++)
            if (earlier->count && strcmp(earlier->name, steps->name) == 0) steps->count = 0;
    }
}

static char *short_name_of(const char *symbol) {
    char *name = wt_demangle(symbol), *shortened = wt_short_name_of(name, NAME_WIDTH);
    free(name);
    return shortened;
}

/* A kernel whose short name is taken gets a mark that depends on its symbol alone. */
static void name_kernels(struct wt_pulse *pulse, uint64_t top) {
    struct {
        uint64_t hash;
        bool alike;
    } marks[WT_PULSE_KERNELS] = {0};
    for (size_t i = 0; i < WT_PULSE_KERNELS; i++) {
        struct wt_pulse_kernel *kernel = &pulse->top[i];
        if (i >= top) kernel->launches = 0;
        if (!kernel->launches) continue;
        marks[i].hash = wt_hash_bytes(kernel->symbol, strlen(kernel->symbol));
        replace(kernel->symbol, sizeof kernel->symbol / 2, short_name_of(kernel->symbol));
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (!pulse->top[earlier].launches || strcmp(pulse->top[earlier].symbol, kernel->symbol) != 0) continue;
            marks[i].alike = marks[earlier].alike = true;
            if (marks[i].hash == marks[earlier].hash) kernel->launches = 0;
        }
    }
    for (size_t i = 0; i < WT_PULSE_KERNELS; i++)
        if (marks[i].alike)
            snprintf(strchr(pulse->top[i].symbol, '\0'), sizeof pulse->top[i].symbol / 2, " #%08" PRIx32,
                     (uint32_t)marks[i].hash);
}

static int compare_pulses(const void *left, const void *right) {
    const struct wt_pulse *a = left, *b = right;
    int order = strcmp(a->job, b->job);
    if (!order) order = wt_ascending(a->rank, b->rank);
    return order ? order : wt_ascending(a->pid, b->pid);
}

void wt_jobs_find(struct wt_jobs *jobs, const struct wt_jobs_options *options, const struct wt_gpus_state *gpus) {
    struct search search = {.jobs = jobs, .most = options->most};
    search_everywhere(&search, options->ring_dir, gpus);
    wt_map_deinit(&search.streams);
    wt_map_deinit(&search.folders);
    for (size_t i = 0; i < jobs->pulses.count; i++) {
        struct wt_pulse *pulse = &jobs->pulses.items[i];
        replace(pulse->job, sizeof pulse->job, wt_text_clean(pulse->job));
        clean_steps(pulse);
        name_kernels(pulse, options->top);
    }
    WT_SORT(&jobs->pulses, compare_pulses);
}
