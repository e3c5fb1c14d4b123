#include "export/tracks.h"

#include <inttypes.h>

#include "base/sums.h"

/* Linux has no pid above 2^22. */
enum { FIRST_SPARE_PID = 5000000, MAX_TITLE_BYTES = 512 };

static const char *thread_name(const struct wt_tracks *tracks, uint64_t thread) {
    const struct wt_stream *stream = tracks->source->stream;
    const char *name = NULL;
    for (size_t i = stream->threads.count; !name && i-- > 0;)
        if (stream->threads.items[i].thread == thread)
            name = wt_optional_text(tracks->job->pass->dictionary, stream->threads.items[i].name);
    return name;
}

static bool announce(const struct wt_tracks *tracks, const struct wt_track *track, const char *title) {
    char gpu[32] = "", id[32] = "", lane[48] = "", name[MAX_TITLE_BYTES + sizeof gpu + sizeof id + sizeof lane];
    if (track->family == WT_TRACK_THREAD) title = thread_name(tracks, track->id);
    if (track->gpu != WT_ABSENT) snprintf(gpu, sizeof gpu, "GPU %" PRIu64 " ", track->gpu);
    if (track->id != WT_ABSENT && (!title || track->lane)) snprintf(id, sizeof id, " %" PRIu64, track->id);
    if (track->lane) snprintf(lane, sizeof lane, ", overlapping %" PRIu64, track->lane);
    if (!title) title = track->family == WT_TRACK_THREAD ? "thread" : "stream";
    snprintf(name, sizeof name, "%s%.*s%s%s", gpu, MAX_TITLE_BYTES, title, id, lane);
    char *clean = wt_text_clean(name);
    if (!clean) return false;
    tracks->writer->track(tracks->writer->context, track, clean);
    free(clean);
    return true;
}

static bool number_track(struct wt_tracks *tracks, struct wt_track *track, const char *title) {
    const uint64_t key[] = {track->family, track->gpu, track->id, track->lane};
    wt_bytes_clear(&tracks->key);
    wt_bytes_append(&tracks->key, key, sizeof key);
    if (title) wt_line_raw(&tracks->key, title);
    const size_t known = wt_intern_count(&tracks->numbers);
    track->number = tracks->key.failed ? 0 : wt_intern_add(&tracks->numbers, tracks->key.items, tracks->key.count);
    return track->number && WT_COVER(&tracks->lanes, track->number) &&
           (track->number <= known || announce(tracks, track, title));
}

/* Only on a thread does one span hold another. Elsewhere they merely run at once. */
static bool has_room(struct wt_lane *lane, const struct wt_timeline_event *span, uint64_t end_ns) {
    while (lane->ends_ns.count && lane->ends_ns.items[lane->ends_ns.count - 1] <= span->start_ns) lane->ends_ns.count--;
    return !lane->ends_ns.count ||
           (span->track.family == WT_TRACK_THREAD && end_ns <= lane->ends_ns.items[lane->ends_ns.count - 1]);
}

bool wt_tracks_place(struct wt_tracks *tracks, struct wt_timeline_event *event, const char *title) {
    struct wt_track *track = &event->track;
    if (!number_track(tracks, track, title)) return false;
    if (event->form != WT_EVENT_SPAN) return true;
    const uint64_t end_ns = event->duration_ns == WT_ABSENT ? UINT64_MAX : event->start_ns + event->duration_ns;
    while (!has_room(&tracks->lanes.items[track->number], event, end_ns)) {
        const uint64_t full = track->number;
        track->lane++;
        track->number = tracks->lanes.items[full].next;
        if (!track->number && !number_track(tracks, track, title)) return false;
        tracks->lanes.items[full].next = track->number;
    }
    return WT_PUSH(&tracks->lanes.items[track->number].ends_ns, end_ns);
}

void wt_tracks_deinit(struct wt_tracks *tracks) {
    for (size_t i = 0; i < tracks->lanes.count; i++) free(tracks->lanes.items[i].ends_ns.items);
    free(tracks->lanes.items);
    free(tracks->key.items);
    wt_intern_deinit(&tracks->numbers);
}

uint64_t wt_timeline_claim_pid(struct wt_export_job *job, struct wt_timeline_writer *writer, uint64_t wanted) {
    if (wanted >= FIRST_SPARE_PID || wt_map_get(&writer->pids, wanted) != WT_ABSENT)
        wanted = FIRST_SPARE_PID + writer->pids.count;
    wt_export_need(job, wt_map_put(&writer->pids, wanted, 1));
    return wanted;
}

char *wt_timeline_process_name(const struct wt_export_job *job, const struct wt_source *source) {
    const char *host = wt_tape_label(job->pass->tape, source->stream, "host");
    const char *command = wt_tape_label(job->pass->tape, source->stream, "command");
    char rank[32] = "", name[MAX_TITLE_BYTES];
    if (source->rank != WT_ABSENT) snprintf(rank, sizeof rank, "rank %" PRIu64 ": ", source->rank);
    snprintf(name, sizeof name, "%s%.256s%s%s", rank, command && *command ? command : "process",
             host && *host ? " on " : "", host ? host : "");
    return wt_text_clean(name);
}

uint64_t wt_timeline_start_ns(struct wt_export_job *job) {
    uint64_t start_ns = WT_ABSENT;
    const struct wt_source *source;
    for (size_t position = 0; (source = wt_export_next_process(job, &position));) {
        start_ns = wt_min(start_ns, source->start_ns);
        if (source->stream->last_ns) start_ns = wt_min(start_ns, source->stream->first_ns);
    }
    return wt_max(wt_or_zero(start_ns), job->pass->from_ns);
}
