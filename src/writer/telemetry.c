#include "writer/telemetry.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/thread.h"
#include "sources/host/usage.h"
#include "writer/gpu_sources.h"
#include "writer/zero_pages.h"

/* Samples stop gathering if the disk holds the writer up this long. */
enum { MAX_GPUS = 64, MAX_WAITING_SAMPLES = 1 << 14, MAX_XIDS_AT_ONCE = 256, MAX_RELEASE_TRIES = 20 };

#define XID_PERIOD_NS (100 * WT_MS)
#define XID_PATIENCE_NS (700 * WT_MS)
/* An Xid this close to the end is taken for the fault's own. */
#define RECENT_XID_NS (5 * WT_SECOND)
#define SAMPLE_PATIENCE_NS (200 * WT_MS)
#define STOP_PATIENCE_NS WT_SECOND

struct gpu {
    uint64_t device;
    char uuid[WT_GPU_TEXT_BYTES];
    struct wt_gpu *handle; /* NULL if it cannot be opened */
    bool lost;
};

struct problem {
    struct wt_error *error;
    bool noted;
};

struct wt_telemetry {
    uint64_t pid, period_ns;
    bool gpm;
    pthread_t thread;
    struct wt_bell bell;
    atomic_bool fault, finishing, finished, stopping;
    struct gpu gpus[MAX_GPUS];
    _Atomic size_t gpu_count;
    _Atomic(const struct wt_gpu_source *) all_of; /* if set, it is the thread that fills `gpus` */
    atomic_bool displaced;

    /* The thread's own. */
    size_t opened;
    bool loaded;
    const struct wt_gpu_source *source; /* that of the first GPU, if it works */
    bool hears_xids;
    struct wt_census before_source;
    int release_tries;
    uint64_t xid_ns; /* monotonic time of the latest */

    pthread_mutex_t lock; /* guards the rest, and is never held across a sample */
    WT_ARRAY(struct wt_gpu_sample) gpu_samples;
    WT_ARRAY(struct wt_host_sample) host_samples;
    WT_ARRAY(struct wt_gpu_event) events;
    struct wt_builder devices;
    struct problem sampling, listening, measuring;
};

/* Keeps the first error of its kind. */
static bool succeeded(struct wt_telemetry *telemetry, struct problem *problem, struct wt_error *error) {
    pthread_mutex_lock(&telemetry->lock);
    const bool first = !problem->error;
    if (first) problem->error = error;
    pthread_mutex_unlock(&telemetry->lock);
    if (!first) wt_error_free(error);
    return !error;
}

static void add_gpu(struct wt_telemetry *telemetry, uint64_t device, const char *uuid) {
    struct gpu *gpu = &telemetry->gpus[telemetry->gpu_count];
    gpu->device = device;
    snprintf(gpu->uuid, sizeof gpu->uuid, "%s", uuid);
    telemetry->gpu_count++;
}

static void open_gpu(struct wt_telemetry *telemetry, struct gpu *gpu) {
    const struct wt_gpu_source *source = telemetry->source;
    if (!succeeded(telemetry, &telemetry->sampling, source->find(gpu->uuid, &gpu->handle))) return;
    if (source->listen)
        telemetry->hears_xids |= succeeded(telemetry, &telemetry->listening, source->listen(gpu->handle, gpu->device));
    if (telemetry->gpm)
        succeeded(telemetry, &telemetry->measuring,
                  source->measure_activity ? source->measure_activity(gpu->handle)
                                           : wt_error_new(WT_ERROR_VERSION, "only NVIDIA's GPUs have GPM"));
}

static void load(struct wt_telemetry *telemetry, const struct wt_gpu_source *source) {
    telemetry->loaded = true;
    telemetry->before_source = wt_census_take();
    if (succeeded(telemetry, &telemetry->sampling, source->init())) telemetry->source = source;
}

static void find_all(struct wt_telemetry *telemetry) {
    load(telemetry, telemetry->all_of);
    const struct wt_gpu_source *source = telemetry->source;
    size_t count = 0;
    if (source) succeeded(telemetry, &telemetry->sampling, source->count(&count));
    for (size_t i = 0; i < wt_min(count, MAX_GPUS); i++) {
        struct wt_gpu *handle;
        struct wt_gpu_description description = wt_gpu_unknown;
        if (!succeeded(telemetry, &telemetry->sampling, source->open(i, &handle))) return;
        source->describe(handle, &description);
        source->close(handle);
        pthread_mutex_lock(&telemetry->lock);
        const struct wt_device row = wt_gpu_device_row(&description, i, &telemetry->devices.dictionary);
        wt_builder_add(&telemetry->devices, WT_KIND_DEVICE, &row);
        add_gpu(telemetry, i, description.uuid);
        pthread_mutex_unlock(&telemetry->lock);
    }
}

static void open_gpus(struct wt_telemetry *telemetry) {
    if (telemetry->opened == telemetry->gpu_count) return;
    if (!telemetry->loaded) load(telemetry, wt_gpu_source_of(telemetry->gpus[0].uuid));
    for (; telemetry->opened < telemetry->gpu_count; telemetry->opened++)
        if (telemetry->source) open_gpu(telemetry, &telemetry->gpus[telemetry->opened]);
    telemetry->release_tries = telemetry->source ? MAX_RELEASE_TRIES : 0;
}

static void close_gpus(struct wt_telemetry *telemetry) {
    if (!telemetry->source) return;
    for (size_t i = 0; i < telemetry->opened; i++)
        if (telemetry->gpus[i].handle) telemetry->source->close(telemetry->gpus[i].handle);
    telemetry->source->deinit();
}

/* A thread that has only just started may not have its name yet. */
static void release_pages(struct wt_telemetry *telemetry) {
    if (!telemetry->release_tries) return;
    telemetry->release_tries--;
    if (wt_zero_pages_release(telemetry->source->library(), &telemetry->before_source)) telemetry->release_tries = 0;
}

static void add_event(struct wt_telemetry *telemetry, struct wt_gpu_event event) {
    pthread_mutex_lock(&telemetry->lock);
    if (telemetry->events.count < MAX_WAITING_SAMPLES) (void)WT_PUSH(&telemetry->events, event);
    pthread_mutex_unlock(&telemetry->lock);
}

static bool sample_gpu(struct wt_telemetry *telemetry, struct gpu *gpu, struct wt_gpu_sample *row) {
    wt_gpu_row_init(WT_KIND_GPU_SAMPLE, row, gpu->device);
    const bool lost = !telemetry->source->sample(gpu->handle, row);
    if (lost != gpu->lost)
        add_event(telemetry, (struct wt_gpu_event){row->time_ns, gpu->device,
                                                   lost ? WT_GPU_EVENT_LOST : WT_GPU_EVENT_BACK, WT_ABSENT});
    gpu->lost = lost;
    return !lost;
}

static void sample(struct wt_telemetry *telemetry) {
    if (!telemetry->period_ns) return;
    const struct wt_host_sample host = wt_host_usage(telemetry->pid);
    struct wt_gpu_sample gpus[MAX_GPUS];
    size_t count = 0;
    for (size_t i = 0; i < telemetry->opened && !telemetry->displaced; i++)
        if (telemetry->gpus[i].handle) count += sample_gpu(telemetry, &telemetry->gpus[i], &gpus[count]);
    pthread_mutex_lock(&telemetry->lock);
    bool room = telemetry->host_samples.count < MAX_WAITING_SAMPLES && WT_PUSH(&telemetry->host_samples, host);
    for (size_t i = 0; room && i < count; i++) room = WT_PUSH(&telemetry->gpu_samples, gpus[i]);
    pthread_mutex_unlock(&telemetry->lock);
}

static void take_xids(struct wt_telemetry *telemetry) {
    struct wt_gpu_event event;
    /* A millisecond is the shortest wait that is certain to look at the driver's queue. */
    for (int taken = 0; telemetry->hears_xids && taken < MAX_XIDS_AT_ONCE && telemetry->source->next_event(&event, 1);
         taken++) {
        telemetry->xid_ns = wt_monotonic_ns();
        add_event(telemetry, event);
    }
}

static void follow(struct wt_telemetry *telemetry) {
    const uint64_t period_ns = telemetry->period_ns;
    for (uint64_t sample_ns = 0, listen_ns = 0;;) {
        const uint32_t seen = wt_bell_read(&telemetry->bell);
        if (telemetry->stopping || telemetry->finishing) return;
        if (telemetry->all_of && !telemetry->loaded) find_all(telemetry);
        if (telemetry->opened < telemetry->gpu_count) sample_ns = 0;
        open_gpus(telemetry);
        release_pages(telemetry);
        const uint64_t now_ns = wt_monotonic_ns();
        if (now_ns >= sample_ns) {
            sample(telemetry);
            sample_ns = period_ns ? wt_round_up(now_ns + 1, period_ns) : UINT64_MAX;
        }
        if (now_ns >= listen_ns) {
            take_xids(telemetry);
            listen_ns = wt_round_up(now_ns + 1, XID_PERIOD_NS);
        }
        const uint64_t wake_ns = wt_min(sample_ns, listen_ns);
        wt_bell_wait(&telemetry->bell, seen, wake_ns - wt_min(wake_ns, wt_monotonic_ns()));
    }
}

static void finish(struct wt_telemetry *telemetry) {
    const uint64_t start_ns = wt_monotonic_ns();
    sample(telemetry);
    take_xids(telemetry);
    while (telemetry->fault && telemetry->hears_xids && !telemetry->stopping &&
           !(telemetry->xid_ns && telemetry->xid_ns + RECENT_XID_NS > start_ns) &&
           wt_monotonic_ns() < start_ns + XID_PATIENCE_NS) {
        wt_sleep_ns(5 * WT_MS);
        take_xids(telemetry);
    }
    telemetry->finished = true;
    wt_bell_ring(&telemetry->bell);
}

static void *run(void *argument) {
    struct wt_telemetry *telemetry = argument;
    follow(telemetry);
    if (telemetry->finishing) finish(telemetry);
    close_gpus(telemetry);
    return NULL;
}

struct wt_telemetry *wt_telemetry_start(uint64_t pid, uint64_t period_ns, bool gpm) {
    struct wt_telemetry *telemetry = malloc(sizeof *telemetry);
    if (!telemetry) return NULL;
    *telemetry =
        (struct wt_telemetry){.pid = pid, .period_ns = period_ns, .gpm = gpm, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (wt_thread_start_joinable("telemetry", run, telemetry, &telemetry->thread)) return telemetry;
    free(telemetry);
    return NULL;
}

void wt_telemetry_finish(struct wt_telemetry *telemetry, bool fault) {
    if (!telemetry) return;
    telemetry->fault = fault;
    telemetry->finishing = true;
    wt_bell_ring(&telemetry->bell);
    wt_bell_await(&telemetry->bell, &telemetry->finished, SAMPLE_PATIENCE_NS + (fault ? XID_PATIENCE_NS : 0));
}

void wt_telemetry_stop(struct wt_telemetry *telemetry) {
    if (!telemetry) return;
    telemetry->stopping = true;
    wt_bell_ring(&telemetry->bell);
    if (!wt_thread_join(telemetry->thread, wt_monotonic_ns() + STOP_PATIENCE_NS)) return;
    free(telemetry->gpu_samples.items);
    free(telemetry->host_samples.items);
    free(telemetry->events.items);
    wt_builder_deinit(&telemetry->devices);
    wt_error_free(telemetry->sampling.error);
    wt_error_free(telemetry->listening.error);
    wt_error_free(telemetry->measuring.error);
    free(telemetry);
}

void wt_telemetry_watch(struct wt_telemetry *telemetry, uint64_t device, const char *uuid) {
    if (telemetry->all_of) {
        telemetry->displaced = true;
        return;
    }
    const size_t count = telemetry->gpu_count;
    for (size_t i = 0; i < count; i++)
        if (telemetry->gpus[i].device == device) return;
    if (count == MAX_GPUS) return;
    add_gpu(telemetry, device, uuid);
    wt_bell_ring(&telemetry->bell);
}

void wt_telemetry_watch_all(struct wt_telemetry *telemetry, const struct wt_gpu_source *source) {
    if (telemetry->all_of || telemetry->gpu_count) return;
    telemetry->all_of = source;
    wt_bell_ring(&telemetry->bell);
}

static void note(struct wt_journal *journal, struct problem *problem, const char *what) {
    if (!problem->error || problem->noted) return;
    wt_journal_note(journal, "telemetry", "%s not being recorded: %s", what, problem->error->message);
    problem->noted = true;
}

void wt_telemetry_store_event(struct wt_journal *journal, const struct wt_gpu_event *event) {
    if (event->event == WT_GPU_EVENT_XID)
        wt_builder_add(&journal->builder, WT_KIND_XID, &(struct wt_xid){event->time_ns, event->device, event->code});
    else
        wt_builder_add(&journal->builder, WT_KIND_GPU_EVENT, event);
}

void wt_telemetry_collect(struct wt_telemetry *telemetry, struct wt_journal *journal) {
    pthread_mutex_lock(&telemetry->lock);
    const struct wt_device *devices;
    for (size_t i = 0, count = WT_ROWS(&telemetry->devices, WT_KIND_DEVICE, &devices); i < count; i++)
        wt_journal_add_fact(journal, WT_KIND_DEVICE, &devices[i], &telemetry->devices.dictionary);
    telemetry->devices.rows[WT_KIND_DEVICE].count = 0;
    for (size_t i = 0; i < telemetry->gpu_samples.count; i++)
        wt_builder_add(&journal->builder, WT_KIND_GPU_SAMPLE, &telemetry->gpu_samples.items[i]);
    for (size_t i = 0; i < telemetry->host_samples.count; i++)
        wt_builder_add(&journal->builder, WT_KIND_HOST_SAMPLE, &telemetry->host_samples.items[i]);
    for (size_t i = 0; i < telemetry->events.count; i++) wt_telemetry_store_event(journal, &telemetry->events.items[i]);
    telemetry->gpu_samples.count = telemetry->host_samples.count = telemetry->events.count = 0;
    const char *events = wt_gpu_source_of(telemetry->gpus[0].uuid)->has_xids ? "Xid errors are" : "GPU faults are";
    note(journal, &telemetry->sampling, telemetry->period_ns ? "GPU telemetry is" : events);
    note(journal, &telemetry->measuring, "SM, tensor and DRAM activity is");
    /* Only a watched job's post-mortem would miss them. */
    if (journal->store.destination.history_bytes) note(journal, &telemetry->listening, events);
    pthread_mutex_unlock(&telemetry->lock);
}
