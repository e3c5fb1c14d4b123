/* What the parts of gpufl's importer share. */
#ifndef WT_FORMATS_GPUFL_IMPORTING_H
#define WT_FORMATS_GPUFL_IMPORTING_H

#include "base/map.h"
#include "formats/import_sort.h"
#include "formats/import_stream.h"
#include "tape/gpufl_session.h"
#include "json/tree.h"

enum { WT_GPUFL_MAX_COLUMNS = 10 };

/* A kernel whose detail may yet come. */
struct wt_gpufl_launch {
    struct wt_kernel row;
    struct wt_shape shape;
    bool detailed;
};

struct wt_gpufl_scope {
    uint64_t start_ns, end_ns, depth, instance;
    uint64_t name, tag; /* strings */
    uint64_t node;      /* scope */
};

/* One session. */
struct wt_gpufl_run {
    struct wt_import_stream stream;
    bool damaged; /* some of its lines are lost */
    bool failed;  /* memory ran out */
    bool named, amd;
    size_t gpu_count;
    uint64_t start_ns, end_ns; /* 0 unless the log says */
    uint64_t kinds;            /* WT_KIND_BIT of those that it has */
    uint64_t measurements, unknown_samples;
    uint64_t first_kernels; /* a hash of their line, or 0 */

    struct wt_map kernel_names, scope_names, function_names, metric_names; /* from gpufl's ids to strings */
    struct wt_map is_scope_name;                                           /* by string */
    WT_ARRAY(struct wt_gpufl_launch) launches;
    size_t next_launch;
    WT_ARRAY(struct wt_gpufl_scope) open_scopes;
    struct wt_map scope_places; /* from gpufl's ids to places in `open_scopes` */
    struct wt_sort scopes;      /* those that are no longer open */
    struct wt_host_sample host;
};

/* Each of these returns false for a record or a row that lacks what it must have. A row's cells are in the order of the
 * table in gpufl_import.c, and the first is its time. */
typedef bool wt_gpufl_record_reader(struct wt_gpufl_run *run, const struct wt_node *record);
typedef bool wt_gpufl_row_reader(struct wt_gpufl_run *run, const uint64_t *cells);

/* gpufl_import_work.c */
wt_gpufl_record_reader wt_gpufl_read_detail, wt_gpufl_read_memset, wt_gpufl_read_graph;
wt_gpufl_row_reader wt_gpufl_read_kernel, wt_gpufl_read_copy, wt_gpufl_read_wait, wt_gpufl_read_allocation;
/* Stores the kernels that wait for their details. */
void wt_gpufl_settle_launches(struct wt_gpufl_run *run);

/* gpufl_import_scopes.c */
wt_gpufl_record_reader wt_gpufl_read_names, wt_gpufl_read_marker;
wt_gpufl_row_reader wt_gpufl_read_scope;
void wt_gpufl_begin_scopes(struct wt_gpufl_run *run);
/* The string of one of gpufl's ids, or a placeholder if its dictionary is gone. */
uint64_t wt_gpufl_name_of(struct wt_gpufl_run *run, const struct wt_map *names, uint64_t id);
/* The node of a path with bars between its parts. */
uint64_t wt_gpufl_node_of(struct wt_gpufl_run *run, const char *path, size_t length);
struct wt_error *wt_gpufl_settle_scopes(struct wt_gpufl_run *run);

/* gpufl_import_profile.c */
wt_gpufl_record_reader wt_gpufl_read_range_counters, wt_gpufl_read_kernel_counters;
wt_gpufl_row_reader wt_gpufl_read_profile_sample, wt_gpufl_read_pm_sample;
/* The bits of a double, quoted or not. Absent for what is no number, and for the -1 that stands for none. */
uint64_t wt_gpufl_real_of(const struct wt_node *node);

/* gpufl_import_system.c */
wt_gpufl_record_reader wt_gpufl_read_job, wt_gpufl_read_shutdown;
wt_gpufl_row_reader wt_gpufl_read_gpu_sample, wt_gpufl_read_host_sample;

static inline void wt_gpufl_add(struct wt_gpufl_run *run, enum wt_kind kind, const void *row) {
    run->kinds |= WT_KIND_BIT(kind);
    wt_builder_add(&run->stream.builder, kind, row);
}

/* Of a record with `start_ns` and `end_ns`. Absent unless both are there and in order. */
static inline uint64_t wt_gpufl_duration_of(const struct wt_node *record) {
    const uint64_t start_ns = wt_node_number(record, "start_ns"), end_ns = wt_node_number(record, "end_ns");
    return start_ns && start_ns <= end_ns && end_ns <= INT64_MAX ? end_ns - start_ns : WT_ABSENT;
}

#endif
