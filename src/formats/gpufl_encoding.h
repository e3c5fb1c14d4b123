/* What the parts of the encoder share. */
#ifndef WT_FORMATS_GPUFL_ENCODING_H
#define WT_FORMATS_GPUFL_ENCODING_H

#include "base/map.h"
#include "formats/gpufl_encoder.h"
#include "formats/json_line.h"

enum wt_gpufl_names {
    WT_GPUFL_KERNEL_NAMES,
    WT_GPUFL_SCOPE_NAMES,
    WT_GPUFL_FUNCTION_NAMES,
    WT_GPUFL_METRIC_NAMES,
    WT_GPUFL_NAME_KINDS
};

enum wt_gpufl_batch {
    WT_GPUFL_KERNELS,
    WT_GPUFL_COPIES,
    WT_GPUFL_WAITS,
    WT_GPUFL_ALLOCATIONS,
    WT_GPUFL_SCOPES,
    WT_GPUFL_SCOPES_3,
    WT_GPUFL_GPU_SAMPLES,
    WT_GPUFL_HOST_SAMPLES,
    WT_GPUFL_PROFILE_SAMPLES,
    WT_GPUFL_PM_SAMPLES,
    WT_GPUFL_BATCH_KINDS,
};

/* Of a counter that may have a fraction. */
enum { WT_GPUFL_DECIMALS = 4 };

/* The keys that a record begins with, beyond `type` and `session_id`. */
enum wt_gpufl_header { WT_GPUFL_VERSIONED = 1, WT_GPUFL_OF_PROCESS = 2 };

/* What only its call knows about a piece of GPU work. */
struct wt_gpufl_cause {
    uint64_t start_ns, end_ns;
    uint64_t external_kind, external_id;
    uint32_t stack;
};

struct wt_gpufl_causes {
    struct wt_map places; /* by correlation */
    WT_ARRAY(struct wt_gpufl_cause) list;
    struct wt_intern stacks;
};

struct wt_gpufl_external {
    uint64_t thread, time_ns, order, kind, id;
};

struct wt_gpufl_window {
    uint64_t start_ns; /* 0 while none is open */
    uint64_t duration_ns, most_launches, launches;
};

struct wt_gpufl_host {
    uint64_t time_ns, cpu_x100, used_mib;
};

struct wt_gpufl_encoder {
    struct wt_gpufl_identity identity;
    struct wt_gpufl_sink sink;
    const struct wt_gpufl_portion *portion;
    const struct wt_dictionary *dictionary; /* the portion's */
    bool failed;

    struct wt_bytes job_start;
    size_t stated_gpus;
    struct {
        struct wt_intern table;
        uint64_t base; /* an id is this plus the name's number in the table */
        size_t stated;
    } names[WT_GPUFL_NAME_KINDS];

    /* What is gathered for one put: a batch, and then single records. */
    size_t most_rows, gathered;
    enum wt_gpufl_batch batch;
    size_t width;
    WT_ARRAY(uint64_t) cells;
    struct wt_bytes lines, out;
    uint64_t batch_ids[WT_GPUFL_BATCH_KINDS], range_id;

    /* Results that were derived from the portion's dictionary. */
    struct wt_map memo;
    struct wt_intern memo_texts;

    struct wt_gpufl_causes causes[2]; /* the newer first */
    WT_ARRAY(struct wt_gpufl_external) externals;
    struct wt_map repeats; /* by thread and depth */
    struct wt_gpufl_window window;

    WT_ARRAY(struct wt_gpufl_host) hosts; /* the last of the portion before, and then this one's */
    struct wt_host_sample cpu_base;
    uint64_t samplers, in_scopes, next_sample_ns[WT_GPUFL_MAX_GPUS + 1];

    struct wt_map counters; /* the bits of their values, by measurement and place in wt_gpufl_counters */
    uint64_t measured_launches, pm_index, pm_start_ns;
    unsigned yielded; /* bits of enum wt_engine */
};

static inline bool wt_gpufl_is_within(const struct wt_gpufl_encoder *encoder, uint64_t time_ns) {
    return time_ns >= encoder->identity.settings.start_ns &&
           (!encoder->portion->last || time_ns <= encoder->portion->until_ns);
}

/* ---- gpufl_encoder.c ---- */

/* 0 for an empty name. */
uint64_t wt_gpufl_name_id(struct wt_gpufl_encoder *encoder, enum wt_gpufl_names kind, const char *name);
/* `header` is bits of enum wt_gpufl_header. */
void wt_gpufl_begin_record(const struct wt_gpufl_encoder *encoder, struct wt_bytes *out, const char *type,
                           unsigned header);
/* The cell of dt_ns is the row's time. `extended` adds the one column that gpufl lacks, and holds for the whole batch.
 */
void wt_gpufl_add_row(struct wt_gpufl_encoder *encoder, enum wt_gpufl_batch batch, bool extended,
                      const uint64_t *cells);
/* Call after each row or record, and flush before turning to another kind. */
void wt_gpufl_flush_if_full(struct wt_gpufl_encoder *encoder, enum wt_gpufl_channel channel);
void wt_gpufl_flush(struct wt_gpufl_encoder *encoder, enum wt_gpufl_channel channel);
/* The mark's arguments, if it is within the session and of this kind. Otherwise NULL. */
const char *wt_gpufl_mark_arguments(const struct wt_gpufl_encoder *encoder, const struct wt_mark *mark,
                                    const char *kind);

/* ---- gpufl_texts.c: each lasts until the next call of any ---- */

const char *wt_gpufl_demangled(struct wt_gpufl_encoder *encoder, uint64_t string);
/* The rest are ready to stand in JSON. Paths run from the outside in, with bars between their parts. */
const char *wt_gpufl_escaped_name(struct wt_gpufl_encoder *encoder, uint64_t string);
const char *wt_gpufl_scope_path(struct wt_gpufl_encoder *encoder, uint64_t scope);
const char *wt_gpufl_stack(struct wt_gpufl_encoder *encoder, uint64_t frame);
/* The members of kernel_detail that follow from the launch's shape. */
const char *wt_gpufl_shape_members(struct wt_gpufl_encoder *encoder, uint64_t shape, uint64_t device);
uint64_t wt_gpufl_scope_depth(const struct wt_gpufl_encoder *encoder, uint64_t id);

/* ---- gpufl_causes.c ---- */

void wt_gpufl_causes_take(struct wt_gpufl_encoder *encoder);
/* Times are absent if the call is not known. `stack` is as wt_gpufl_stack's, and lasts for the portion. */
struct wt_gpufl_cause wt_gpufl_cause_of(const struct wt_gpufl_encoder *encoder, uint64_t correlation,
                                        const char **stack);
void wt_gpufl_causes_deinit(struct wt_gpufl_causes *causes);

/* ---- gpufl_encode_*.c ---- */

void wt_gpufl_encode_work(struct wt_gpufl_encoder *encoder);
void wt_gpufl_encode_scopes(struct wt_gpufl_encoder *encoder);
void wt_gpufl_encode_profile(struct wt_gpufl_encoder *encoder);
/* gpufl's name for the engines that are on, and the member that lists them. */
const char *wt_gpufl_engine_of(const struct wt_gpufl_facts *facts);
void wt_gpufl_write_engines(const struct wt_gpufl_facts *facts, struct wt_bytes *out);
/* Comes first in each portion, and begins the log. */
void wt_gpufl_encode_system(struct wt_gpufl_encoder *encoder);

#endif
