#include "monitor/gpus.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bell.h"
#include "base/thread.h"
#include "base/units.h"
#include "monitor/probe.h"
#include "writer/gpu_sources.h"

#define STOP_PATIENCE_NS (2 * WT_SECOND)
/* Samples stop gathering if the disk holds the monitor up for this many. */
#define MAX_WAITING_BYTES (4 * WT_MIB)
enum { MAX_SOURCES = 4, MAX_EVENTS_AT_ONCE = 256, ROUNDS_PER_SEARCH = 30, ROUNDS_TO_LET_GO = 10 };

enum problem { NO_GPU, NO_ANSWER, NO_EVENTS, NO_ROOM, NO_PERMISSION };

struct sampler {
    struct wt_gpus *gpus;
    pthread_t thread;
    size_t index; /* among its source's */
    struct wt_probe probe;
    bool parked; /* its source has been let go of; guarded by the lock */
};

struct wt_gpus {
    struct wt_gpus_options options;
    struct wt_bell bell;
    atomic_bool stopping; /* set with the lock held, after which no GPU is added */
    atomic_bool samplers_ended;
    pthread_t searcher;

    /* The searching thread's own. */
    struct {
        bool loaded;
        size_t known;
        uint64_t lost_rounds; /* for which all of its GPUs have been lost */
    } sources[MAX_SOURCES];
    struct sampler samplers[WT_MONITOR_GPUS]; /* each is its thread's while that runs, unless it is parked */

    pthread_mutex_t lock; /* guards the rest, and is never held across a call to a source */
    struct wt_gpus_state state;
    uint64_t searching_ns, asking_ns[WT_MONITOR_GPUS]; /* monotonic times since which calls are under way, or 0 */
    uint64_t checked_ns;
    unsigned noted; /* a bit for each problem */
    struct wt_builder rows;
};

/* ---- With the lock held ---- */

static void note(struct wt_gpus *gpus, enum problem problem, const char *what, const char *why) {
    if (gpus->noted >> problem & 1) return;
    gpus->noted |= 1U << problem;
    char message[1024];
    snprintf(message, sizeof message, "%s: %s", what, why);
    struct wt_dictionary *dictionary = &gpus->rows.dictionary;
    wt_builder_add(&gpus->rows, WT_KIND_NOTE,
                   &(struct wt_note){wt_wall_ns(), wt_dictionary_add_string(dictionary, "telemetry"),
                                     wt_dictionary_add_string(dictionary, message)});
}

static bool has_room(struct wt_gpus *gpus, enum wt_kind kind) {
    if (gpus->rows.rows[kind].count < MAX_WAITING_BYTES) return true;
    note(gpus, NO_ROOM, "some samples are not on the tape", "its disk did not answer for a long time");
    return false;
}

static void add_event(struct wt_gpus *gpus, struct wt_gpu_event event) {
    if (has_room(gpus, WT_KIND_GPU_EVENT)) wt_builder_add(&gpus->rows, WT_KIND_GPU_EVENT, &event);
    if (event.device >= gpus->state.count || event.event >= WT_GPU_EVENT_COUNT) return;
    struct wt_gpu_state *gpu = &gpus->state.items[event.device];
    gpu->events[event.event]++;
    if (event.event == WT_GPU_EVENT_XID) gpu->last_xid = event.code;
}

static void set_trouble(struct wt_gpus *gpus, uint64_t device, uint64_t trouble) {
    struct wt_gpu_state *gpu = &gpus->state.items[device];
    if (gpu->trouble != trouble)
        add_event(gpus, (struct wt_gpu_event){wt_wall_ns(), device, trouble ? trouble : WT_GPU_EVENT_BACK, WT_ABSENT});
    gpu->trouble = trouble;
}

static void notice_hangs(struct wt_gpus *gpus) {
    const uint64_t now_ns = wt_monotonic_ns(), hang_ns = gpus->options.hang_ns;
    /* If the whole process was stopped, so were the calls. */
    const bool slept = now_ns - gpus->checked_ns > wt_max(hang_ns, 3 * WT_SECOND);
    gpus->checked_ns = now_ns;
    if (slept) return;
    for (size_t i = 0; i < gpus->state.count; i++)
        if (gpus->asking_ns[i] && now_ns - gpus->asking_ns[i] > hang_ns) set_trouble(gpus, i, WT_GPU_EVENT_HUNG);
    if (!gpus->searching_ns || now_ns - gpus->searching_ns <= hang_ns) return;
    note(gpus, NO_ANSWER, "the GPUs' driver does not answer", "until it does, no GPU is found and no Xid is heard");
    gpus->state.searched = true;
}

static void add_device(struct wt_gpus *gpus, uint64_t device) {
    const struct wt_device row =
        wt_gpu_device_row(&gpus->state.items[device].description, device, &gpus->rows.dictionary);
    wt_builder_add(&gpus->rows, WT_KIND_DEVICE, &row);
}

/* ---- Each GPU's thread ---- */

static void mark_time(struct wt_gpus *gpus, uint64_t *place, uint64_t time_ns) {
    pthread_mutex_lock(&gpus->lock);
    *place = time_ns;
    pthread_mutex_unlock(&gpus->lock);
}

/* Until the next multiple of the period, so that all threads wake together. False if it is time to stop. */
static bool rest(struct wt_gpus *gpus, uint64_t period_ns) {
    const uint64_t now_ns = wt_monotonic_ns();
    return !wt_bell_await(&gpus->bell, &gpus->stopping, period_ns - now_ns % period_ns);
}

/* One that has been open before is found by its UUID, since a driver that was loaded again may count differently. */
static bool open_gpu(struct sampler *sampler) {
    struct wt_gpus *gpus = sampler->gpus;
    struct wt_probe *probe = &sampler->probe;
    const struct wt_gpu_source *source = probe->source;
    struct wt_gpu_state *state = &gpus->state.items[probe->device];
    struct wt_gpu_description description = wt_gpu_unknown;
    const char *uuid = state->description.uuid; /* which only this thread changes */
    struct wt_error *error = *uuid ? source->find(uuid, &probe->gpu) : source->open(sampler->index, &probe->gpu);
    pthread_mutex_lock(&gpus->lock);
    state->barred = error && !*uuid && error->code == WT_ERROR_UNAVAILABLE;
    if (state->barred) note(gpus, NO_PERMISSION, "a GPU that this user may not open is left out", error->message);
    pthread_mutex_unlock(&gpus->lock);
    wt_error_free(error);
    if (!probe->gpu) return false;
    source->describe(probe->gpu, &description);
    if (source->measure_activity && !gpus->options.no_gpm) wt_error_free(source->measure_activity(probe->gpu));
    struct wt_error *deafness = source->listen ? source->listen(probe->gpu, probe->device) : NULL;
    pthread_mutex_lock(&gpus->lock);
    const bool is_new = !*uuid;
    if (is_new || *description.uuid) state->description = description;
    if (is_new) add_device(gpus, probe->device);
    state->heard |= source->listen && !deafness;
    if (deafness && !state->heard)
        note(gpus, NO_EVENTS,
             source->has_xids ? "Xid errors are not being recorded" : "GPU faults are not being recorded",
             deafness->message);
    pthread_mutex_unlock(&gpus->lock);
    wt_error_free(deafness);
    return true;
}

static void sample_once(struct sampler *sampler) {
    struct wt_gpus *gpus = sampler->gpus;
    struct wt_probe *probe = &sampler->probe;
    struct wt_builder rows = {0};
    pthread_mutex_lock(&gpus->lock);
    const size_t gpu_count = gpus->options.brief ? 0 : gpus->state.count;
    const bool parked = sampler->parked;
    if (!parked) gpus->asking_ns[probe->device] = wt_monotonic_ns();
    pthread_mutex_unlock(&gpus->lock);
    if (parked) return;

    const bool there = (probe->gpu || open_gpu(sampler)) && wt_probe_read(probe, gpu_count, &rows);

    pthread_mutex_lock(&gpus->lock);
    gpus->asking_ns[probe->device] = 0;
    gpus->state.items[probe->device].samples = probe->samples;
    gpus->state.items[probe->device].readings = probe->readings;
    set_trouble(gpus, probe->device, there || gpus->state.items[probe->device].barred ? 0 : WT_GPU_EVENT_LOST);
    for (enum wt_kind kind = 0; kind < WT_KIND_COUNT; kind++)
        if (rows.rows[kind].count && has_room(gpus, kind)) wt_builder_import(&gpus->rows, &rows, kind);
    pthread_mutex_unlock(&gpus->lock);
    wt_builder_deinit(&rows);
}

static void *sample(void *argument) {
    struct sampler *sampler = argument;
    struct wt_gpus *gpus = sampler->gpus;
    do sample_once(sampler);
    while (rest(gpus, gpus->options.interval_ns));
    return NULL;
}

/* ---- The thread that searches and listens ---- */

static bool add_gpu(struct wt_gpus *gpus, const struct wt_gpu_source *source, size_t index) {
    pthread_mutex_lock(&gpus->lock);
    const size_t device = gpus->state.count;
    bool added = device < WT_MONITOR_GPUS && !gpus->stopping;
    if (added) {
        struct sampler *sampler = &gpus->samplers[device];
        *sampler =
            (struct sampler){gpus, .index = index, .probe = {.source = source, device, gpus->options.interval_ns}};
        gpus->state.items[device] = (struct wt_gpu_state){source, wt_gpu_unknown, .last_xid = WT_ABSENT};
        added = wt_thread_start_joinable("gpu", sample, sampler, &sampler->thread);
    }
    gpus->state.count += added;
    if (added && gpus->state.searched)
        add_event(gpus, (struct wt_gpu_event){wt_wall_ns(), device, WT_GPU_EVENT_ADDED, WT_ABSENT});
    pthread_mutex_unlock(&gpus->lock);
    return added;
}

static size_t count_sources(void) {
    size_t count = 0;
    while (count < MAX_SOURCES && wt_gpu_sources[count]) count++;
    return count;
}

/* True if none of the source's samplers is in a call. */
static bool park(struct wt_gpus *gpus, const struct wt_gpu_source *source, bool parked) {
    bool idle = true;
    pthread_mutex_lock(&gpus->lock);
    for (size_t i = 0; i < gpus->state.count; i++) {
        if (gpus->samplers[i].probe.source != source) continue;
        gpus->samplers[i].parked = parked;
        idle &= !gpus->asking_ns[i];
    }
    pthread_mutex_unlock(&gpus->lock);
    return idle;
}

static bool are_all_lost(struct wt_gpus *gpus, const struct wt_gpu_source *source) {
    bool lost = true;
    pthread_mutex_lock(&gpus->lock);
    for (const struct wt_gpu_state *gpu = gpus->state.items; gpu < gpus->state.items + gpus->state.count; gpu++)
        lost &= gpu->source != source || gpu->barred || gpu->trouble == WT_GPU_EVENT_LOST;
    pthread_mutex_unlock(&gpus->lock);
    return lost;
}

/* Its samplers are parked, or have ended. */
static void let_go(struct wt_gpus *gpus, size_t place) {
    const struct wt_gpu_source *source = wt_gpu_sources[place];
    for (struct sampler *sampler = gpus->samplers; sampler < gpus->samplers + gpus->state.count; sampler++) {
        if (sampler->probe.source != source || !sampler->probe.gpu) continue;
        source->close(sampler->probe.gpu);
        sampler->probe.gpu = NULL;
    }
    source->deinit();
    gpus->sources[place].loaded = false;
    gpus->sources[place].lost_rounds = 0;
}

/* After a reset a GPU may answer only to a library that is started again, which the next search does. Not while another
 * works: starting can fail or hang on the lost one, and would take all with it. */
static void let_go_of_the_lost(struct wt_gpus *gpus) {
    for (size_t i = 0; i < count_sources(); i++) {
        if (!gpus->sources[i].loaded || !gpus->sources[i].known) continue;
        uint64_t *rounds = &gpus->sources[i].lost_rounds;
        *rounds = are_all_lost(gpus, wt_gpu_sources[i]) ? *rounds + 1 : 0;
        const bool due = *rounds >= ROUNDS_TO_LET_GO;
        if (park(gpus, wt_gpu_sources[i], due) && due) let_go(gpus, i);
    }
}

/* From the last source, NVIDIA's, so that its GPUs have nvidia-smi's numbers also beside another vendor's. */
static void search(struct wt_gpus *gpus) {
    char reasons[900] = "";
    for (size_t i = count_sources(); i-- > 0;) {
        const struct wt_gpu_source *source = wt_gpu_sources[i];
        struct wt_error *error = gpus->sources[i].loaded ? NULL : source->init();
        size_t count = 0, *known = &gpus->sources[i].known;
        gpus->sources[i].loaded = !error;
        if (!error) error = source->count(&count);
        while (!error && *known < count && add_gpu(gpus, source, *known)) ++*known;
        if (error)
            snprintf(strchr(reasons, '\0'), sizeof reasons - strlen(reasons), "%s%s", *reasons ? "; " : "",
                     error->message);
        wt_error_free(error);
    }
    pthread_mutex_lock(&gpus->lock);
    if (!gpus->state.count && !gpus->stopping)
        note(gpus, NO_GPU, "no GPU was found", *reasons ? reasons : "the driver has none");
    gpus->state.searched = true;
    pthread_mutex_unlock(&gpus->lock);
}

static void hear_events(struct wt_gpus *gpus) {
    for (size_t i = 0; i < count_sources(); i++) {
        struct wt_gpu_event event;
        if (!gpus->sources[i].loaded || !gpus->sources[i].known || !wt_gpu_sources[i]->next_event) continue;
        for (int taken = 0; taken < MAX_EVENTS_AT_ONCE && wt_gpu_sources[i]->next_event(&event, 1); taken++) {
            pthread_mutex_lock(&gpus->lock);
            add_event(gpus, event);
            pthread_mutex_unlock(&gpus->lock);
        }
    }
}

static void *run(void *argument) {
    struct wt_gpus *gpus = argument;
    uint64_t round = 0;
    do {
        mark_time(gpus, &gpus->searching_ns, wt_monotonic_ns());
        if (round++ % ROUNDS_PER_SEARCH == 0) search(gpus);
        hear_events(gpus);
        let_go_of_the_lost(gpus);
        mark_time(gpus, &gpus->searching_ns, 0);
    } while (rest(gpus, wt_min(gpus->options.interval_ns, WT_SECOND)));
    hear_events(gpus);
    while (!gpus->samplers_ended) wt_sleep_ns(WT_MS);
    for (size_t i = 0; i < count_sources(); i++)
        if (gpus->sources[i].loaded) let_go(gpus, i);
    return NULL;
}

/* ---- For the others ---- */

struct wt_error *wt_gpus_start(const struct wt_gpus_options *options, struct wt_gpus **started) {
    struct wt_gpus *gpus = calloc(1, sizeof *gpus);
    if (!gpus) return wt_error_no_memory();
    gpus->options = *options;
    pthread_mutex_init(&gpus->lock, NULL);
    if (wt_thread_start_joinable("gpu-search", run, gpus, &gpus->searcher)) {
        *started = gpus;
        return NULL;
    }
    free(gpus);
    return wt_error_system("the monitor cannot start a thread");
}

bool wt_gpus_stop(struct wt_gpus *gpus, struct wt_builder *rows) {
    pthread_mutex_lock(&gpus->lock);
    bool hung = gpus->searching_ns && gpus->noted >> NO_ANSWER & 1;
    for (size_t i = 0; i < gpus->state.count; i++) hung |= gpus->state.items[i].trouble == WT_GPU_EVENT_HUNG;
    gpus->stopping = true;
    const size_t count = gpus->state.count;
    pthread_mutex_unlock(&gpus->lock);
    wt_bell_ring(&gpus->bell);
    const uint64_t end_ns = wt_monotonic_ns() + (hung ? 0 : STOP_PATIENCE_NS);
    bool stopped = true;
    for (size_t i = 0; i < count; i++) stopped &= wt_thread_join(gpus->samplers[i].thread, end_ns);
    gpus->samplers_ended = stopped;
    stopped &= wt_thread_join(gpus->searcher, end_ns);
    wt_gpus_take(gpus, rows);
    if (stopped) free(gpus);
    return stopped;
}

bool wt_gpus_have_answered(struct wt_gpus *gpus, uint64_t samples) {
    pthread_mutex_lock(&gpus->lock);
    notice_hangs(gpus);
    bool all = gpus->state.searched;
    for (const struct wt_gpu_state *gpu = gpus->state.items; gpu < gpus->state.items + gpus->state.count; gpu++)
        all &= gpu->trouble || gpu->barred || gpu->samples >= samples;
    pthread_mutex_unlock(&gpus->lock);
    return all;
}

void wt_gpus_copy(struct wt_gpus *gpus, struct wt_gpus_state *state) {
    pthread_mutex_lock(&gpus->lock);
    notice_hangs(gpus);
    memcpy(state, &gpus->state, offsetof(struct wt_gpus_state, items) + gpus->state.count * sizeof *state->items);
    pthread_mutex_unlock(&gpus->lock);
}

void wt_gpus_take(struct wt_gpus *gpus, struct wt_builder *rows) {
    pthread_mutex_lock(&gpus->lock);
    notice_hangs(gpus);
    *rows = gpus->rows;
    gpus->rows = (struct wt_builder){0};
    pthread_mutex_unlock(&gpus->lock);
}
