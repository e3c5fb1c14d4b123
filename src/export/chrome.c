/* Chrome's JSON as Kineto writes it: a GPU is a process, and its streams are threads.
 *
 * Times are microseconds with three decimals since baseTimeNanoseconds, and so small enough to stay exact in a double.
 */
#include <inttypes.h>

#include "base/clock.h"
#include "base/sums.h"
#include "export/timeline.h"

enum { DECIMALS = 3, FIRST_SPARE_TID = 1000000000 };

struct chrome {
    struct wt_export_job *job;
    struct wt_outlet outlet;
    struct wt_timeline_writer writer;
    uint64_t base_ns, events, detached_spans;
    /* Of the process that is being written. */
    const struct wt_source *source;
    uint64_t pid;
    struct wt_map gpu_pids;
};

static void open_event(struct chrome *chrome, const char *phase, const char *category, const char *name, uint64_t pid,
                       uint64_t tid) {
    struct wt_bytes *out = &chrome->outlet.bytes;
    wt_outlet_drain(chrome->job, &chrome->outlet);
    wt_line_raw(out, chrome->events++ ? ",\n{" : "\n{");
    wt_line_text(out, "ph", phase);
    if (category) wt_line_text(out, "cat", category);
    wt_line_text(out, "name", name);
    wt_line_number(out, "pid", pid);
    wt_line_number(out, "tid", wt_or_zero(tid));
}

static void put_time(struct chrome *chrome, uint64_t time_ns) {
    wt_line_fixed(&chrome->outlet.bytes, "ts", wt_max(time_ns, chrome->base_ns) - chrome->base_ns, DECIMALS);
}

static void write_title(struct chrome *chrome, const char *what, uint64_t pid, uint64_t tid, const char *key,
                        const char *title) {
    struct wt_bytes *out = &chrome->outlet.bytes;
    open_event(chrome, "M", NULL, what, pid, tid);
    wt_line_open(out, "args", "{");
    wt_line_text(out, key, title);
    wt_line_raw(out, "}}");
}

static void write_process_titles(struct chrome *chrome, uint64_t pid, const char *label) {
    char *name = wt_timeline_process_name(chrome->job, chrome->source);
    if (wt_export_need(chrome->job, name)) write_title(chrome, "process_name", pid, 0, "name", name);
    write_title(chrome, "process_labels", pid, 0, "labels", label);
    free(name);
}

static uint64_t pid_of(struct chrome *chrome, const struct wt_track *track) {
    if (track->gpu == WT_ABSENT && track->family != WT_TRACK_STREAM) return chrome->pid;
    uint64_t pid = wt_map_get(&chrome->gpu_pids, track->gpu);
    if (pid != WT_ABSENT) return pid;
    pid = wt_timeline_claim_pid(chrome->job, &chrome->writer, track->gpu);
    wt_export_need(chrome->job, wt_map_put(&chrome->gpu_pids, track->gpu, pid));
    char label[32] = "GPU";
    if (track->gpu != WT_ABSENT) snprintf(label, sizeof label, "GPU %" PRIu64, track->gpu);
    write_process_titles(chrome, pid, label);
    return pid;
}

/* Viewers drop a span that overlaps another of its thread. Analysis tools take the stream from "args", so its lanes can
 * be threads of their own; a host's thread has no such second name. */
static uint64_t tid_of(const struct wt_track *track) {
    return track->family == WT_TRACK_STREAM && track->lane ? FIRST_SPARE_TID + track->number : track->id;
}

static void write_track(void *chrome, const struct wt_track *track, const char *name) {
    if (track->family == WT_TRACK_STREAM || (track->family == WT_TRACK_THREAD && !track->lane))
        write_title(chrome, "thread_name", pid_of(chrome, track), tid_of(track), "name", name);
}

static void put_detail(struct wt_bytes *out, const struct wt_detail *detail) {
    switch (detail->type) {
    case WT_DETAIL_NUMBER: wt_line_number(out, detail->key, *detail->numbers); break;
    case WT_DETAIL_THOUSANDTHS: wt_line_fixed(out, detail->key, *detail->numbers, DECIMALS); break;
    case WT_DETAIL_FLAG: wt_line_open(out, detail->key, "true"); break;
    case WT_DETAIL_TEXT: wt_line_text(out, detail->key, detail->text); break;
    case WT_DETAIL_TRIPLE:
        wt_line_open(out, detail->key, "[");
        for (size_t i = 0; i < WT_COUNT(detail->numbers); i++) wt_line_number(out, NULL, detail->numbers[i]);
        wt_line_raw(out, "]");
    }
}

static void write_flow(struct chrome *chrome, const struct wt_timeline_event *event, uint64_t pid) {
    struct wt_bytes *out = &chrome->outlet.bytes;
    const bool ends = event->track.family == WT_TRACK_STREAM;
    open_event(chrome, ends ? "f" : "s", "ac2g", "ac2g", pid, tid_of(&event->track));
    put_time(chrome, event->start_ns);
    wt_line_number(out, "id", event->flow);
    if (ends) wt_line_text(out, "bp", "e");
    wt_line_raw(out, "}");
}

static const char *phase_of(const struct wt_timeline_event *event) {
    if (event->form != WT_EVENT_SPAN) return event->form == WT_EVENT_VALUE ? "C" : "i";
    if (event->detached) return "b";
    return event->duration_ns == WT_ABSENT ? "B" : "X";
}

static void write_event(void *context, const struct wt_timeline_event *event) {
    struct chrome *chrome = context;
    struct wt_bytes *out = &chrome->outlet.bytes;
    const uint64_t pid = pid_of(chrome, &event->track);
    const char *phase = phase_of(event);
    open_event(chrome, phase, event->category, event->name, pid, tid_of(&event->track));
    put_time(chrome, event->start_ns);
    if (*phase == 'X') wt_line_fixed(out, "dur", event->duration_ns, DECIMALS);
    if (*phase == 'b') wt_line_number(out, "id", ++chrome->detached_spans);
    if (*phase == 'i') wt_line_text(out, "s", event->detached ? "p" : "t");
    wt_line_open(out, "args", "{");
    if (*phase == 'C') wt_line_open(out, "value", wt_format_exact_real(event->value).text);
    for (size_t i = 0; i < event->detail_count; i++) put_detail(out, &event->details[i]);
    wt_line_raw(out, "}}");
    if (event->flow) write_flow(chrome, event, pid);
    if (*phase != 'b' || event->duration_ns == WT_ABSENT) return;
    open_event(chrome, "e", event->category, event->name, pid, tid_of(&event->track));
    put_time(chrome, event->start_ns + event->duration_ns);
    wt_line_number(out, "id", chrome->detached_spans);
    wt_line_raw(out, "}");
}

/* ---- Files ---- */

/* The processes of one file. */
struct share {
    bool all;
    uint64_t rank;        /* otherwise; may be absent */
    uint64_t stated_rank; /* absent to state none */
};

static const struct wt_source *next_process(struct wt_export_job *job, const struct share *share, size_t *position) {
    const struct wt_source *source;
    while ((source = wt_export_next_process(job, position)) && !share->all && source->rank != share->rank) continue;
    return source;
}

static void put_device(struct wt_bytes *out, const struct wt_report_device *device) {
    const struct wt_device *facts = &device->properties;
    wt_line_open(out, NULL, "{");
    wt_line_number(out, "id", device->number);
    wt_line_text(out, "name", device->name);
    if (device->uuid) wt_line_text(out, "uuid", device->uuid);
    wt_line_number(out, "totalGlobalMem", facts->memory_bytes);
    wt_line_number(out, "computeMajor", facts->compute_major);
    wt_line_number(out, "computeMinor", facts->compute_minor);
    wt_line_number(out, "maxThreadsPerMultiprocessor", facts->threads_per_sm);
    wt_line_number(out, "regsPerMultiprocessor", facts->registers_per_sm);
    wt_line_number(out, "sharedMemPerMultiprocessor", facts->shared_bytes_per_sm);
    wt_line_number(out, "warpSize", facts->warp_size);
    wt_line_number(out, "numSms", facts->sm_count);
    wt_line_raw(out, "}");
}

static void put_devices(struct chrome *chrome, const struct share *share) {
    struct wt_export_job *job = chrome->job;
    struct wt_map listed = {0};
    const struct wt_source *source;
    wt_line_open(&chrome->outlet.bytes, "deviceProperties", "[");
    for (size_t position = 0; (source = next_process(job, share, &position));) {
        for (size_t i = 0; i < source->gpus.count; i++) {
            const struct wt_report_device *device = &job->pass->report->devices.items[source->gpus.items[i]];
            if (!device->name || wt_map_get(&listed, device->number) != WT_ABSENT) continue;
            wt_export_need(job, wt_map_put(&listed, device->number, 1));
            put_device(&chrome->outlet.bytes, device);
        }
    }
    wt_line_raw(&chrome->outlet.bytes, "]");
    wt_map_deinit(&listed);
}

static void put_rank(struct chrome *chrome, const struct share *share, const struct wt_source *first) {
    struct wt_bytes *out = &chrome->outlet.bytes;
    if (share->stated_rank == WT_ABSENT) return;
    char rank[32];
    /* Holistic Trace Analysis 0.5 finds the rank by a pattern, which needs the space. */
    snprintf(rank, sizeof rank, " %" PRIu64, share->stated_rank);
    wt_line_open(out, "distributedInfo", "{");
    wt_line_open(out, "rank", rank);
    wt_line_number(out, "world_size", wt_number_label(chrome->job->pass->tape, first->stream, "world_size"));
    wt_line_raw(out, "}");
}

/* NULL if the processes ran on several. */
static const char *only_host(struct wt_export_job *job, const struct share *share) {
    const char *only = NULL;
    const struct wt_source *source;
    for (size_t position = 0; (source = next_process(job, share, &position));) {
        const char *host = wt_tape_label(job->pass->tape, source->stream, "host");
        if (!host || (only && strcmp(only, host) != 0)) return NULL;
        only = host;
    }
    return only;
}

/* Of this file's processes alone, so that the files of a directory add up. */
static void put_gaps(struct chrome *chrome, const struct share *share) {
    struct wt_bytes *out = &chrome->outlet.bytes;
    bool complete = true, work_alone = false;
    uint64_t lost = 0;
    const struct wt_source *source;
    for (size_t position = 0; (source = next_process(chrome->job, share, &position));) {
        const struct wt_stream *stream = source->stream;
        complete &= stream->end.ending == WT_ENDING_EXIT && !stream->damaged;
        work_alone |= source->process && source->process->work_alone;
        wt_sum(&lost, wt_losses_in(stream));
    }
    wt_line_open(out, "warptape", "{");
    wt_line_open(out, "complete", complete ? "true" : "false");
    wt_line_number(out, "lost", lost);
    if (work_alone) wt_line_open(out, "work_alone", "true");
    wt_line_open(out, "warnings", "[");
    const char *warning;
    for (size_t i = 1; (warning = wt_intern_get(&chrome->job->warnings, i, NULL)); i++)
        wt_line_text(out, NULL, warning);
    wt_line_raw(out, "]}");
}

static void write_header(struct chrome *chrome, const struct share *share) {
    struct wt_export_job *job = chrome->job;
    struct wt_bytes *out = &chrome->outlet.bytes;
    const struct wt_source *first = next_process(job, share, &(size_t){0});
    const char *host = only_host(job, share);
    wt_line_raw(out, "{\"schemaVersion\":1");
    if (first) put_rank(chrome, share, first);
    if (host) wt_line_text(out, "host_name", host);
    put_devices(chrome, share);
    wt_line_text(out, "displayTimeUnit", "ms");
    wt_line_number(out, "baseTimeNanoseconds", chrome->base_ns);
    put_gaps(chrome, share);
    wt_line_raw(out, ",\n\"traceEvents\":[");
}

/* Viewers show no key that they do not know. */
static void write_warnings(struct chrome *chrome) {
    const char *warning;
    for (size_t i = 1; (warning = wt_intern_get(&chrome->job->warnings, i, NULL)); i++) {
        open_event(chrome, "i", "warning", warning, chrome->pid, 0);
        put_time(chrome, wt_timeline_start_ns(chrome->job));
        wt_line_text(&chrome->outlet.bytes, "s", "g");
        wt_line_raw(&chrome->outlet.bytes, "}");
    }
}

static void write_file(struct wt_export_job *job, const struct share *share) {
    struct chrome chrome = {job, .writer = {write_track, write_event, .context = &chrome}};
    /* All files have the same, since readers lay ranks side by side without looking at it. */
    chrome.base_ns = wt_timeline_start_ns(job) / WT_SECOND * WT_SECOND;
    char name[48] = "trace.json";
    if (share->rank != WT_ABSENT) snprintf(name, sizeof name, "rank-%" PRIu64 ".json", share->rank);
    wt_outlet_open(job, &chrome.outlet, name);
    write_header(&chrome, share);
    for (size_t position = 0; (chrome.source = next_process(job, share, &position));) {
        chrome.pid = wt_timeline_claim_pid(job, &chrome.writer, chrome.source->pid);
        wt_map_clear(&chrome.gpu_pids);
        write_process_titles(&chrome, chrome.pid, "CPU");
        wt_timeline_write(job, chrome.source, &chrome.writer);
    }
    write_warnings(&chrome);
    wt_line_raw(&chrome.outlet.bytes, "\n]}\n");
    wt_outlet_close(job, &chrome.outlet);
    wt_map_deinit(&chrome.gpu_pids);
    wt_map_deinit(&chrome.writer.pids);
}

void wt_export_chrome(struct wt_export_job *job) {
    struct wt_map ranks = {0};
    uint64_t rank, unused, highest = WT_ABSENT;
    const struct wt_source *source;
    for (size_t position = 0; (source = wt_export_next_process(job, &position));) {
        wt_export_need(job, wt_map_put(&ranks, source->rank, 1));
        wt_keep_max(&highest, source->rank);
    }
    if (job->place.kind != WT_PLACE_DIRECTORY || highest == WT_ABSENT) {
        if (ranks.count > 1)
            wt_export_warn(job, "this file holds several ranks, which analysis tools take for one; export to a "
                                "DIRECTORY/ to give each a file");
        write_file(job, &(struct share){true, WT_ABSENT, ranks.count == 1 ? highest : WT_ABSENT});
    } else {
        /* A file that states no rank would take the place of rank 0. */
        for (size_t position = 0; wt_export_going(job) && wt_map_next(&ranks, &position, &rank, &unused);)
            write_file(job, &(struct share){false, rank, rank == WT_ABSENT ? highest + 1 : rank});
    }
    wt_map_deinit(&ranks);
}
