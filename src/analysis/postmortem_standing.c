/* How each process stood at its moment: streams, threads, memory and GPUs. */
#include <string.h>

#include "analysis/pass.h"
#include "analysis/postmortem_inquest.h"
#include "base/sums.h"

/* Work that had not moved for this long is a hang, though no stall was reported. A live job may just have slow kernels,
 * and its own --stall says better. */
#define STUCK_AT_DEATH_NS (3 * WT_SECOND)
#define STUCK_ALIVE_NS (60 * WT_SECOND)

enum { MAX_STREAMS = 1024, MAX_THREADS = 4096, MAX_HOLDINGS = 64, MAX_XIDS = 16, MAX_GPUS = 64 };

struct wt_last_stream *wt_inquest_stream(const struct wt_last_process *process, uint64_t id) {
    for (size_t i = 0; i < process->streams.count; i++)
        if (process->streams.items[i].progress.stream == id) return &process->streams.items[i];
    return NULL;
}

struct wt_last_stream *wt_inquest_add_stream(struct wt_last_process *process, uint64_t id) {
    struct wt_last_stream *stream = wt_inquest_stream(process, id);
    if (stream) return stream;
    if (process->streams.count == MAX_STREAMS) {
        /* A program that makes a stream for each request has left most of them behind. */
        stream = process->streams.items;
        for (size_t i = 1; i < MAX_STREAMS; i++)
            if (process->streams.items[i].progress.time_ns < stream->progress.time_ns)
                stream = &process->streams.items[i];
        free(stream->launches.items);
    } else {
        if (!WT_PUSH(&process->streams, (struct wt_last_stream){0})) return NULL;
        stream = &process->streams.items[process->streams.count - 1];
    }
    *stream = (struct wt_last_stream){.progress = {0, id, WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT, WT_ABSENT},
                                      .behind_stream = WT_ABSENT};
    return stream;
}

struct wt_last_thread *wt_inquest_add_thread(struct wt_last_process *process, uint64_t id) {
    for (size_t i = 0; i < process->threads.count; i++)
        if (process->threads.items[i].id == id) return &process->threads.items[i];
    struct wt_last_thread thread = {.id = id, .waiting = {.since_ns = WT_ABSENT, .stream = WT_ABSENT}};
    const struct wt_stream *stream = process->owner.stream;
    for (size_t i = 0; i < stream->threads.count; i++)
        if (stream->threads.items[i].thread == id) thread.name = stream->threads.items[i].name;
    return WT_PUSH(&process->threads, thread) ? &process->threads.items[process->threads.count - 1] : NULL;
}

static bool take_progress(struct wt_case *subject, const struct wt_progress *progress) {
    struct wt_last_process *process = subject->process;
    if (subject->at_incident && progress->time_ns != process->time_ns) return true;
    if (progress->issued > INT64_MAX || progress->state > WT_STREAM_UNKNOWN) return true;
    struct wt_last_stream *stream = wt_inquest_add_stream(process, progress->stream);
    if (stream && progress->time_ns >= stream->progress.time_ns) {
        stream->progress = *progress;
        stream->progress.finished = wt_min(wt_or_zero(progress->finished), progress->issued);
    }
    return stream;
}

static bool take_standing(void *context WT_UNUSED, struct wt_case *subject, enum wt_kind kind, const void *row) {
    if (kind == WT_KIND_PROGRESS) return take_progress(subject, row);
    const struct wt_waiting *waiting = row;
    const struct wt_stack *stack = row;
    struct wt_last_process *process = subject->process;
    const bool waits = kind == WT_KIND_WAITING;
    if ((waits ? waiting->time_ns : stack->time_ns) != process->time_ns || process->threads.count == MAX_THREADS)
        return true;
    struct wt_last_thread *thread = wt_inquest_add_thread(process, waits ? waiting->thread : stack->thread);
    if (!thread) return false;
    if (waits) {
        thread->waiting = *waiting;
        if (!waiting->function) thread->waiting.since_ns = thread->waiting.stream = WT_ABSENT;
    } else {
        if (stack->name) thread->name = stack->name;
        thread->native = stack->native;
        thread->python = stack->python;
    }
    return true;
}

static uint64_t from_moment(const struct wt_case *subject) {
    return subject->at_incident ? subject->process->time_ns : WT_ABSENT;
}

/* Between incidents, a stream has a row only when it changes. */
static uint64_t from_start_without_incident(const struct wt_case *subject) {
    return subject->at_incident ? WT_ABSENT : 0;
}

static bool take_xid(struct wt_last_process *process, const struct wt_xid *xid) {
    if (process->xids.count == MAX_XIDS)
        memmove(process->xids.items, process->xids.items + 1, --process->xids.count * sizeof *xid);
    return WT_PUSH(&process->xids, *xid);
}

static bool take_rare(void *context WT_UNUSED, struct wt_case *subject, enum wt_kind kind, const void *row) {
    if (kind == WT_KIND_XID) return take_xid(subject->process, row);
    if (kind == WT_KIND_GPU_EVENT) {
        const struct wt_gpu_event *event = row;
        if (event->event == WT_GPU_EVENT_FAULT || event->event == WT_GPU_EVENT_RESET)
            subject->process->gpu_event = *event;
        return true;
    }
    const struct wt_holding *holding = row;
    struct wt_last_shortage *shortage = &subject->process->shortage;
    return holding->time_ns != shortage->holdings_ns || shortage->holdings.count == MAX_HOLDINGS ||
           WT_PUSH(&shortage->holdings, *holding);
}

static int compare_holdings(const void *left, const void *right) {
    const struct wt_holding *a = left, *b = right;
    return a->bytes != b->bytes ? wt_descending(a->bytes, b->bytes) : wt_ascending(a->scope, b->scope);
}

static int compare_threads(const void *left, const void *right) {
    const struct wt_last_thread *a = left, *b = right;
    int order = wt_ascending(a->waiting.since_ns, b->waiting.since_ns);
    if (!order) order = wt_ascending(!a->waiting.scope, !b->waiting.scope);
    if (!order) order = wt_ascending(!a->python, !b->python);
    return order ? order : wt_ascending(a->id, b->id);
}

/* A framework's busiest streams may hold nothing but waits and callbacks. */
static bool runs_kernels(const struct wt_last_stream *stream) {
    for (size_t i = 0; i < stream->launches.count; i++)
        if (wt_operation_launches(&stream->launches.items[i].operation)) return true;
    return false;
}

static int compare_streams(const void *left, const void *right) {
    const struct wt_last_stream *a = left, *b = right;
    int order = wt_ascending(!a->suspected, !b->suspected);
    if (!order) order = wt_ascending(a->persistent, b->persistent);
    if (!order) order = wt_ascending(a->behind, b->behind);
    if (!order && a->suspected) order = wt_ascending(a->progress.since_ns, b->progress.since_ns);
    if (!order) order = wt_ascending(a->progress.state == WT_STREAM_IDLE, b->progress.state == WT_STREAM_IDLE);
    if (!order) order = wt_descending(runs_kernels(a), runs_kernels(b));
    if (!order) order = wt_descending(a->progress.issued, b->progress.issued);
    return order ? order : wt_ascending(a->progress.stream, b->progress.stream);
}

void wt_inquest_sort_streams(struct wt_last_process *process) {
    WT_SORT(&process->streams, compare_streams);
    wt_inquest_shift_blame(process);
}

static bool has_lasted(const struct wt_last_process *process, uint64_t since_ns, uint64_t duration_ns) {
    const uint64_t elapsed_ns = wt_elapsed(since_ns, process->time_ns);
    return elapsed_ns != WT_ABSENT && elapsed_ns >= duration_ns;
}

/* Where the driver could not be asked, only a thread that waits shows that the work is still outstanding. */
static bool is_stuck(const struct wt_last_process *process, const struct wt_progress *progress, uint64_t patience_ns) {
    if (progress->finished == progress->issued || !has_lasted(process, progress->since_ns, patience_ns)) return false;
    for (size_t i = 0; progress->state == WT_STREAM_UNKNOWN && i < process->threads.count; i++) {
        const struct wt_waiting *waiting = &process->threads.items[i].waiting;
        if ((!wt_or_zero(waiting->stream) || waiting->stream == progress->stream) &&
            has_lasted(process, waiting->since_ns, patience_ns))
            return true;
    }
    return progress->state == WT_STREAM_BUSY;
}

static void declare_hang(struct wt_last_process *process, const struct wt_progress *progress) {
    process->verdict = WT_VERDICT_HANG;
    process->stall_ended = false;
    process->stall_ns = wt_elapsed(progress->since_ns, process->time_ns);
    process->stall =
        (struct wt_incident){process->time_ns, WT_CAUSE_END, progress->since_ns, progress->stream, .thread = WT_ABSENT};
}

/* Nobody follows the GPU for a process that is paused, or suspended. The latter sends no stacks. */
static bool is_followed(const struct wt_dictionary *dictionary, const struct wt_last_process *process) {
    if (wt_last_paused_ns(dictionary, &process->owner)) return false;
    for (size_t i = 0; i < process->threads.count; i++)
        if (process->threads.items[i].native) return true;
    return process->owner.life != WT_LIFE_RUNNING;
}

static void find_stuck_streams(const struct wt_dictionary *dictionary, const struct wt_case *subject) {
    struct wt_last_process *process = subject->process;
    const bool hung = process->verdict == WT_VERDICT_HANG, faulted = process->verdict == WT_VERDICT_FAULT;
    const bool may_hang =
        process->verdict > WT_VERDICT_HANG && process->verdict != WT_VERDICT_EXITED && is_followed(dictionary, process);
    const bool stalled = hung || (may_hang && process->went_on_ns && !process->stall_ended);
    const uint64_t patience_ns = hung ? wt_min(STUCK_AT_DEATH_NS, wt_inquest_threshold_ns(subject) / 2)
                                 : process->owner.life == WT_LIFE_RUNNING ? STUCK_ALIVE_NS
                                                                          : STUCK_AT_DEATH_NS;
    for (size_t i = 0; i < process->streams.count; i++) {
        struct wt_last_stream *stream = &process->streams.items[i];
        const struct wt_progress *progress = &stream->progress;
        const bool unfinished = progress->finished < progress->issued;
        stream->stuck = (stalled && unfinished && progress->stream == process->stall.stream) ||
                        ((hung || may_hang) && is_stuck(process, progress, patience_ns));
        stream->suspected = stream->stuck || (faulted && unfinished);
    }
    wt_inquest_mark_persistent(dictionary, process, wt_min(patience_ns, wt_inquest_threshold_ns(subject) / 2));
    wt_inquest_sort_streams(process);
    if (may_hang && wt_last_is_held_up(process) && is_stuck(process, &process->streams.items->progress, patience_ns))
        declare_hang(process, &process->streams.items->progress);
}

/* Under CUDA_LAUNCH_BLOCKING=1 a launch returns its own kernel's fault, and those that returned have finished. */
static void clear_earlier_launches(const struct wt_inquest *inquest, struct wt_last_process *process) {
    const char *function = wt_dictionary_string(inquest->result->dictionary, process->fault.function);
    if (!strstr(function, "Launch") || wt_number_label(inquest->tape, process->owner.stream, "launch_blocking") != 1)
        return;
    for (size_t i = 0; i < process->streams.count; i++) {
        struct wt_last_stream *stream = &process->streams.items[i];
        stream->suspected = false;
        if (stream->progress.stream == process->fault.stream) stream->progress.finished = stream->progress.issued;
    }
}

struct wt_error *wt_inquest_read_standing(struct wt_inquest *inquest) {
    const uint64_t progress = WT_KIND_BIT(WT_KIND_PROGRESS);
    const struct wt_reading readings[] = {
        {progress | WT_KIND_BIT(WT_KIND_WAITING) | WT_KIND_BIT(WT_KIND_STACK), from_moment, take_standing, NULL},
        {progress, from_start_without_incident, take_standing, NULL},
        {WT_KIND_BIT(WT_KIND_XID) | WT_KIND_BIT(WT_KIND_GPU_EVENT) | WT_KIND_BIT(WT_KIND_HOLDING),
         wt_inquest_from_start, take_rare, NULL},
    };
    for (size_t i = 0; i < WT_COUNT(readings); i++) {
        struct wt_error *error = wt_inquest_read(inquest, &readings[i]);
        if (error) return error;
    }
    WT_EACH_CASE(inquest, subject) {
        WT_SORT(&subject->process->shortage.holdings, compare_holdings);
        WT_SORT(&subject->process->threads, compare_threads);
        find_stuck_streams(inquest->result->dictionary, subject);
        clear_earlier_launches(inquest, subject->process);
    }
    return NULL;
}

static struct wt_last_gpu *add_gpu(struct wt_last_process *process, uint64_t device) {
    for (size_t i = 0; i < process->gpus.count; i++)
        if (process->gpus.items[i].device == device) return &process->gpus.items[i];
    struct wt_last_gpu gpu = {.device = device, .memory_bytes = WT_ABSENT};
    const struct wt_stream *stream = process->owner.stream;
    for (size_t i = 0; i < stream->devices.count; i++)
        if (stream->devices.items[i].device == device) gpu.memory_bytes = stream->devices.items[i].memory_bytes;
    return WT_PUSH(&process->gpus, gpu) ? &process->gpus.items[process->gpus.count - 1] : NULL;
}

static bool take_sample(void *context WT_UNUSED, struct wt_case *subject, enum wt_kind kind, const void *row) {
    struct wt_last_process *process = subject->process;
    if (kind == WT_KIND_HOST_SAMPLE) {
        const struct wt_host_sample *host = row;
        if (host->time_ns <= process->time_ns && host->time_ns > process->host_sample.time_ns)
            process->host_sample = *host;
        return true;
    }
    const struct wt_gpu_sample *sample = row;
    if (sample->time_ns > process->time_ns || sample->device >= MAX_GPUS) return true;
    struct wt_last_gpu *gpu = add_gpu(process, sample->device);
    if (!gpu) return false;
    const uint64_t shortage_ns = process->shortage.request.time_ns;
    if (shortage_ns && wt_distance(sample->time_ns, shortage_ns) < wt_distance(gpu->at_shortage.time_ns, shortage_ns))
        gpu->at_shortage = *sample;
    /* One writer took them, so they come in order. */
    if (gpu->count == WT_LAST_SAMPLES) memmove(gpu->samples, gpu->samples + 1, --gpu->count * sizeof *sample);
    gpu->samples[gpu->count++] = *sample;
    return true;
}

struct wt_error *wt_inquest_read_telemetry(struct wt_inquest *inquest) {
    const uint64_t kinds = WT_KIND_BIT(WT_KIND_GPU_SAMPLE) | WT_KIND_BIT(WT_KIND_HOST_SAMPLE);
    return wt_inquest_read(inquest, &(struct wt_reading){kinds, wt_inquest_if_detailed, take_sample, NULL});
}
