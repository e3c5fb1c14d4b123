/* A process as tracks and events, which both formats of timeline then spell in their own way. */
#ifndef WT_EXPORT_TIMELINE_H
#define WT_EXPORT_TIMELINE_H

#include "export/job.h"

enum wt_track_family { WT_TRACK_THREAD, WT_TRACK_STREAM, WT_TRACK_COUNTER, WT_TRACK_OTHER };

struct wt_track {
    enum wt_track_family family;
    uint64_t gpu;    /* the report's number; absent for the host */
    uint64_t id;     /* of the thread or the stream; may be absent */
    uint64_t lane;   /* from 1 for spans that overlap those of the lanes before. On a lane, spans nest */
    uint64_t number; /* within the process, from 1 */
};

enum wt_detail_type {
    WT_DETAIL_NUMBER,
    WT_DETAIL_THOUSANDTHS,
    WT_DETAIL_TRIPLE,
    WT_DETAIL_FLAG,
    WT_DETAIL_TEXT,
};

struct wt_detail {
    const char *key; /* Kineto's, where it has one */
    enum wt_detail_type type;
    uint64_t numbers[3];
    const char *text;
};

enum wt_event_form { WT_EVENT_SPAN, WT_EVENT_INSTANT, WT_EVENT_VALUE };

enum { WT_MAX_DETAILS = 24 };

/* Texts are valid UTF-8. */
struct wt_timeline_event {
    enum wt_event_form form;
    struct wt_track track;
    const char *name, *category;
    uint64_t start_ns;
    uint64_t duration_ns; /* absent if it never ended */
    double value;         /* finite */
    bool detached;        /* it is neither GPU work nor on a thread's stack */
    uint64_t flow;        /* if not 0, an arrow starts at this call or ends at this work */
    size_t detail_count;
    struct wt_detail details[WT_MAX_DETAILS];
};

struct wt_timeline_writer {
    /* Comes before the track's first event. */
    void (*track)(void *context, const struct wt_track *track, const char *name);
    void (*event)(void *context, const struct wt_timeline_event *event);
    void *context;
    uint64_t processes; /* so far in this file; it keeps their correlations and arrows apart */
    struct wt_map pids; /* likewise */
};

/* Spans come in order of their starts. */
void wt_timeline_write(struct wt_export_job *job, const struct wt_source *source, struct wt_timeline_writer *writer);
/* `wanted` if that is a pid and still free in this file, and otherwise one that no process can have. */
uint64_t wt_timeline_claim_pid(struct wt_export_job *job, struct wt_timeline_writer *writer, uint64_t wanted);
/* Such as "rank 1: python train.py on node7", for the caller to free. NULL when out of memory. */
char *wt_timeline_process_name(const struct wt_export_job *job, const struct wt_source *source);
/* Nothing that is exported starts before this. */
uint64_t wt_timeline_start_ns(struct wt_export_job *job);

#endif
