/* Shared by the view's parts:
 *
 *   tracks.c    rows become pieces           index.c     a digest of each chunk, and series that need order
 *   names.c     what pieces are called       picture.c   the pieces of a period, from headers, digests or rows
 *   item.c      one row, and search          flame.c     GPU time as trees
 *   overview.c  the report, the post-mortem  html.c      all of it in one file
 *   tally.c     the work of a period, by name  profile.c   a profiled kernel's code
 *
 * Functions that take the view need its lock unless they say otherwise, and give false when out of memory.
 */
#ifndef WT_VIEW_INTERNAL_H
#define WT_VIEW_INTERNAL_H

#include <pthread.h>

#include "analysis/families.h"
#include "analysis/pass.h"
#include "render/json.h"
#include "tape/chunks.h"
#include "view/pieces.h"
#include "view/view.h"

/* No moment, asked for or stored, is further from the start than this, so that sums of a few cannot overflow. */
#define WT_VIEW_HORIZON_NS (INT64_C(1) << 60)

enum { WT_NAME_BITS = 512 };

struct wt_view_chunk {
    size_t index, stream;
    enum wt_kind kind;
    uint32_t rows, cells; /* its digest may have about that many pieces; 0 keeps every row */
    int64_t first_ns, last_ns;
    uint64_t busy_ns;
    bool superseded, indexed;
    /* Once it is indexed. */
    struct wt_piece *digest;
    size_t pieces;
    double grain_ns;                   /* the widest cell of the digest; 0 if it has every row */
    uint64_t names[WT_NAME_BITS / 64]; /* a bit for each remainder of its rows' names */
};

struct wt_view_process {
    uint64_t place; /* among the report's; absent for a launcher or one that was not chosen */
    int64_t end_ns;
    int64_t shift_ns;        /* to the clock of the reference host */
    uint32_t sampled_gauges; /* a bit for each that PM samples stand in for */
};

struct wt_view_name {
    char *whole, *brief;
};

enum wt_flame_tree { WT_FLAME_SCOPES, WT_FLAME_ORIGINS, WT_FLAME_TREES };

/* The work of one name in one family of scopes, or one origin. */
struct wt_flame_leaf {
    uint32_t node, name;
    uint64_t calls, total_ns;
};

struct wt_flame {
    struct wt_map places;
    WT_ARRAY(struct wt_flame_leaf) leaves;
};

struct wt_view {
    /* Fixed once it is open. Only wt_view_build_report scans the tape. */
    struct wt_tape *tape;
    const struct wt_dictionary *dictionary;
    const char *title;
    struct wt_filter filter;
    struct wt_view_limits limits;
    uint64_t origin_ns, rows;
    int64_t from_ns, to_ns;
    uint8_t *depths; /* by scope */
    bool profiled;

    _Atomic uint64_t pictured_ns; /* when a picture was last asked for, on the monotonic clock; it needs no lock */

    pthread_mutex_t lock;
    bool failed; /* memory ran out where that could not be returned */
    struct wt_pass pass;
    struct wt_view_process *processes;     /* by stream */
    WT_ARRAY(struct wt_view_chunk) chunks; /* by their earliest rows */
    WT_ARRAY(struct wt_track) tracks;
    struct wt_map track_numbers;
    struct wt_map sampled_levels; /* by a metric's name */
    uint16_t recent_tracks[16];
    bool too_many_tracks;
    struct wt_pieces levels; /* memory and CPU */
    struct wt_families families;
    struct wt_flame flames[WT_FLAME_TREES];
    struct wt_view_name *names;

    uint64_t indexed_rows;
    double reported_share;
    bool indexed;
    char *overview;           /* JSON, once the report is ready */
    struct wt_report *report; /* from then on, if it has a profile */
    struct wt_error *failure;

    /* Working memory. */
    struct wt_chunk_loader loader;
    struct wt_pieces scratch;
    struct wt_reducer reducer;
};

static inline int64_t wt_view_offset(const struct wt_view *view, uint64_t time_ns) {
    return time_ns >= view->origin_ns ? (int64_t)wt_min(time_ns - view->origin_ns, WT_VIEW_HORIZON_NS)
                                      : -(int64_t)wt_min(view->origin_ns - time_ns, WT_VIEW_HORIZON_NS);
}

/* From a track's clock to the reference host's. */
static inline int64_t wt_view_shift(const struct wt_view *view, uint16_t number) {
    const struct wt_track *track = &view->tracks.items[number];
    return track->type == WT_TRACK_MEMORY ? 0 : view->processes[track->stream].shift_ns;
}

static inline bool wt_view_chunk_meets(const struct wt_view *view, const struct wt_view_chunk *chunk, int64_t from_ns,
                                       int64_t to_ns) {
    const int64_t shift_ns = view->processes[chunk->stream].shift_ns;
    return chunk->first_ns + shift_ns <= to_ns && chunk->last_ns + shift_ns >= from_ns;
}

/* ---- view.c ---- */

/* Leaves `value` alone if the parameter was not given. */
struct wt_error *wt_question_number(const struct wt_question *question, const char *name, int64_t least, int64_t most,
                                    int64_t *value);
/* Likewise, from `from` and `to`. */
struct wt_error *wt_question_period(const struct wt_question *question, int64_t *from_ns, int64_t *to_ns);
struct wt_error *wt_view_put_state(struct wt_view *view, const struct wt_question *question, FILE *out);

/* ---- tracks.c ---- */

bool wt_view_shows(enum wt_kind kind);
/* Whether the kind's rows become values. */
bool wt_view_is_series(enum wt_kind kind);
/* Sets each process's `sampled_gauges`, once the chunks are listed. */
bool wt_view_find_sampled_gauges(struct wt_view *view);
/* WT_NO_TRACK if there are too many. */
uint16_t wt_view_track(struct wt_view *view, struct wt_track track);
/* Replaces the scratch pieces by the batch's. Unless they are values, there is one for each row, in order. */
bool wt_view_convert(struct wt_view *view, const struct wt_batch *batch);
/* Loads a chunk, and does so. */
bool wt_view_decode(struct wt_view *view, const struct wt_view_chunk *chunk, struct wt_batch *batch);
void wt_view_put_track(struct wt_view *view, struct wt_json *json, uint16_t number);

/* ---- names.c ---- */

/* A name is a string's number, or after those one of our own words. */
uint32_t wt_view_work_name(const struct wt_view *view, enum wt_kind kind, const void *row);
uint32_t wt_view_unified_name(const struct wt_view *view, uint64_t event);
size_t wt_view_name_count(const struct wt_view *view);
/* Demangled, clean, and of bounded length. */
struct wt_view_name wt_view_name(struct wt_view *view, uint32_t name);
enum { WT_BRIEF_COLUMNS = 72, WT_LINK_LABEL_BYTES = 1024 };
/* Says what a scope or a frame is called, and returns the one outside it. */
uint64_t wt_view_link(struct wt_view *view, enum wt_kind kind, uint64_t id, char label[WT_LINK_LABEL_BYTES]);
/* For the caller to free. It needs no lock. */
char *wt_view_brief_name(const char *readable);

/* ---- index.c ---- */

/* Lists the chunks that are shown, and shares the index's cells among them. */
bool wt_view_list_chunks(struct wt_view *view);

/* ---- picture.c ---- */

struct wt_frame_request {
    int64_t from_ns, to_ns;
    int64_t cells;                       /* 0 for every row */
    int64_t first_process, last_process; /* places */
    size_t decoded_rows;
};

enum wt_sharpness { WT_PICTURE_SHARP, WT_PICTURE_BLURRED, WT_PICTURE_COARSE };

/* Leaves the pieces in the view's reducer. */
bool wt_view_draw(struct wt_view *view, const struct wt_frame_request *request, enum wt_sharpness *sharpness);
struct wt_error *wt_view_put_drawn(struct wt_view *view, const struct wt_frame_request *request,
                                   enum wt_sharpness sharpness, FILE *out);
struct wt_error *wt_view_put_picture(struct wt_view *view, const struct wt_question *question, FILE *out);

/* ---- item.c ---- */

struct wt_error *wt_view_put_item(struct wt_view *view, const struct wt_question *question, FILE *out);
struct wt_error *wt_view_put_match(struct wt_view *view, const struct wt_question *question, FILE *out);

/* ---- tally.c ---- */

struct wt_error *wt_view_put_tally(struct wt_view *view, const struct wt_question *question, FILE *out);

/* ---- flame.c ---- */

bool wt_view_add_to_flames(struct wt_view *view, struct wt_batch batch);
struct wt_error *wt_view_put_flames(struct wt_view *view, const struct wt_question *question, FILE *out);

/* ---- profile.c ---- */

/* Both run nvdisasm for a kernel that was not asked for before. */
struct wt_error *wt_view_put_kernel(struct wt_view *view, const struct wt_question *question, FILE *out);
struct wt_error *wt_view_put_costliest_kernels(struct wt_view *view, const struct wt_question *question, FILE *out);

/* ---- overview.c ---- */

struct wt_error *wt_view_put_overview(struct wt_view *view, const struct wt_question *question, FILE *out);

#endif
