#include "writer/telemetry.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/thread.h"
#include "sources/host/usage.h"
#include "sources/nvidia/nvml.h"

/* Samples stop gathering if the disk holds the writer up this long. */
enum { MAX_GPUS = 64, MAX_WAITING_SAMPLES = 1 << 14 };

struct gpu {
    uint64_t device;
    char uuid[64];
    struct nvmlDevice_st *handle;
};

struct wt_telemetry {
    uint64_t pid, period_ns;
    struct wt_bell bell;
    atomic_bool stopping, stopped;
    struct gpu gpus[MAX_GPUS];
    _Atomic size_t gpu_count;

    pthread_mutex_t lock; /* guards the rest, and is never held across a sample */
    WT_ARRAY(struct wt_gpu_sample) gpu_samples;
    WT_ARRAY(struct wt_host_sample) host_samples;
    struct wt_error *problem;
    bool problem_noted;
};

static bool succeeded(struct wt_telemetry *telemetry, struct wt_error *error) {
    pthread_mutex_lock(&telemetry->lock);
    const bool first = !telemetry->problem;
    if (first) telemetry->problem = error;
    pthread_mutex_unlock(&telemetry->lock);
    if (!first) wt_error_free(error);
    return !error;
}

static void sample(struct wt_telemetry *telemetry, size_t gpu_count) {
    const struct wt_host_sample host = wt_host_usage(telemetry->pid);
    struct wt_gpu_sample gpus[MAX_GPUS];
    size_t count = 0;
    for (size_t i = 0; i < gpu_count; i++)
        if (telemetry->gpus[i].handle)
            gpus[count++] = wt_nvml_sample(telemetry->gpus[i].handle, telemetry->gpus[i].device);
    pthread_mutex_lock(&telemetry->lock);
    bool room = telemetry->host_samples.count < MAX_WAITING_SAMPLES && WT_PUSH(&telemetry->host_samples, host);
    for (size_t i = 0; room && i < count; i++) room = WT_PUSH(&telemetry->gpu_samples, gpus[i]);
    pthread_mutex_unlock(&telemetry->lock);
}

static void *run(void *argument) {
    struct wt_telemetry *telemetry = argument;
    size_t opened = 0;
    bool has_nvml = false;
    for (;;) {
        const uint32_t seen = wt_bell_read(&telemetry->bell);
        if (telemetry->stopping) break;
        for (; opened < telemetry->gpu_count; opened++) {
            struct gpu *gpu = &telemetry->gpus[opened];
            if (!opened) has_nvml = succeeded(telemetry, wt_nvml_init());
            if (has_nvml && !succeeded(telemetry, wt_nvml_find(gpu->uuid, &gpu->handle))) gpu->handle = NULL;
        }
        sample(telemetry, opened);
        wt_bell_wait(&telemetry->bell, seen, telemetry->period_ns - wt_monotonic_ns() % telemetry->period_ns);
    }
    if (has_nvml) wt_nvml_deinit();
    telemetry->stopped = true;
    return NULL;
}

struct wt_telemetry *wt_telemetry_start(uint64_t pid, uint64_t period_ns) {
    struct wt_telemetry *telemetry = malloc(sizeof *telemetry);
    if (!telemetry) return NULL;
    *telemetry = (struct wt_telemetry){.pid = pid, .period_ns = period_ns, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (wt_thread_start("telemetry", run, telemetry)) return telemetry;
    free(telemetry);
    return NULL;
}

void wt_telemetry_stop(struct wt_telemetry *telemetry) {
    if (!telemetry) return;
    telemetry->stopping = true;
    wt_bell_ring(&telemetry->bell);
    for (int waited_ms = 0; !telemetry->stopped; waited_ms++) {
        if (waited_ms == 1000) return;
        wt_sleep_ns(WT_MS);
    }
    free(telemetry->gpu_samples.items);
    free(telemetry->host_samples.items);
    wt_error_free(telemetry->problem);
    free(telemetry);
}

void wt_telemetry_watch(struct wt_telemetry *telemetry, uint64_t device, const char *uuid) {
    const size_t count = telemetry->gpu_count;
    for (size_t i = 0; i < count; i++)
        if (telemetry->gpus[i].device == device) return;
    if (count == MAX_GPUS) return;
    telemetry->gpus[count].device = device;
    snprintf(telemetry->gpus[count].uuid, sizeof telemetry->gpus[count].uuid, "%s", uuid);
    telemetry->gpu_count = count + 1;
    wt_bell_ring(&telemetry->bell);
}

void wt_telemetry_collect(struct wt_telemetry *telemetry, struct wt_journal *journal) {
    pthread_mutex_lock(&telemetry->lock);
    for (size_t i = 0; i < telemetry->gpu_samples.count; i++)
        wt_builder_add(&journal->builder, WT_KIND_GPU_SAMPLE, &telemetry->gpu_samples.items[i]);
    for (size_t i = 0; i < telemetry->host_samples.count; i++)
        wt_builder_add(&journal->builder, WT_KIND_HOST_SAMPLE, &telemetry->host_samples.items[i]);
    telemetry->gpu_samples.count = telemetry->host_samples.count = 0;
    if (telemetry->problem && !telemetry->problem_noted)
        wt_journal_note(journal, "telemetry", "GPU telemetry is not being recorded: %s", telemetry->problem->message);
    telemetry->problem_noted = telemetry->problem;
    pthread_mutex_unlock(&telemetry->lock);
}
