#include "sources/host/usage.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"

/* Reads the `count` numbers at `text`; fewer leave the rest unchanged. Returns how many there were. */
static size_t read_numbers(const char *text, uint64_t *numbers, size_t count) {
    size_t found = 0;
    for (char *end; found < count; text = end) {
        const uint64_t number = strtoull(text, &end, 10);
        if (end == text) break;
        numbers[found++] = number;
    }
    return found;
}

static uint64_t ticks_to_ns(uint64_t ticks) { return ticks * (WT_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)); }

static void read_process(uint64_t pid, struct wt_host_sample *sample) {
    /* Fields of proc(5), counted from the first that follows the name and the state. */
    enum { USER = 10, SYSTEM = 11, RESIDENT_PAGES = 20, FIELDS };
    char path[PATH_MAX], text[1024];
    uint64_t fields[FIELDS];
    wt_path(path, "/proc/%" PRIu64 "/stat", pid);
    const char *name_end = wt_read_file(path, text, sizeof text) > 0 ? strrchr(text, ')') : NULL;
    if (!name_end || strlen(name_end) < 4 || read_numbers(name_end + 4, fields, FIELDS) < FIELDS) return;
    sample->process_cpu_ns = ticks_to_ns(fields[USER] + fields[SYSTEM]);
    /* A dying process has no memory map left to measure. */
    if (fields[RESIDENT_PAGES]) sample->process_rss_bytes = fields[RESIDENT_PAGES] * (uint64_t)sysconf(_SC_PAGESIZE);
}

static void read_host(struct wt_host_sample *sample) {
    enum { IDLE = 3, WAITING = 4, FIELDS = 8 };
    char text[512];
    uint64_t fields[FIELDS], total = 0;
    if (wt_read_file("/proc/stat", text, sizeof text) > 4 && read_numbers(text + 4, fields, FIELDS) == FIELDS) {
        for (size_t i = 0; i < FIELDS; i++) total += fields[i];
        sample->host_total_ns = ticks_to_ns(total);
        sample->host_busy_ns = ticks_to_ns(total - fields[IDLE] - fields[WAITING]);
    }
    const char *available = wt_read_file("/proc/meminfo", text, sizeof text) > 0 ? strstr(text, "MemAvailable:") : NULL;
    if (available && read_numbers(strchr(available, ':') + 1, fields, 1))
        sample->host_available_bytes = fields[0] * WT_KIB;
}

struct wt_host_sample wt_host_usage(uint64_t pid) {
    struct wt_host_sample sample = {wt_wall_ns(), WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT};
    read_process(pid, &sample);
    read_host(&sample);
    return sample;
}
