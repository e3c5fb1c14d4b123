/* Kernels, copies, memsets, graphs, waits and allocations. */
#include "analysis/origins.h"
#include "formats/gpufl_codes.h"
#include "formats/gpufl_encoding.h"

/* gpufl's PyTorch hook identifies an operator by this kind, and the FNV-1a hash of its name. */
enum { OPERATOR_KIND = 4 };

static bool has_several_gpus(const struct wt_gpufl_encoder *encoder) { return encoder->portion->facts.gpu_count > 1; }

static void identify_operator(const struct wt_gpufl_encoder *encoder, uint64_t origin, struct wt_gpufl_cause *cause) {
    const uint64_t name = wt_origin_resolve(encoder->dictionary, origin).operator_name;
    if (!name) return;
    uint64_t hash = UINT64_C(14695981039346656037);
    for (const char *c = wt_dictionary_string(encoder->dictionary, name); *c; c++)
        hash = (hash ^ (uint8_t)*c) * UINT64_C(1099511628211);
    cause->external_kind = OPERATOR_KIND;
    cause->external_id = hash ? hash : 1;
}

static void write_escaped(struct wt_bytes *out, const char *key, const char *text) {
    wt_line_open(out, key, "\"");
    wt_line_raw(out, text);
    wt_line_raw(out, "\"");
}

/* The caller adds the last part, and the quote. */
static void begin_user_scope(struct wt_gpufl_encoder *encoder, uint64_t scope) {
    wt_line_open(&encoder->lines, "user_scope", "\"");
    wt_line_raw(&encoder->lines, wt_gpufl_scope_path(encoder, scope));
    wt_line_raw(&encoder->lines, "|");
}

static void write_detail(struct wt_gpufl_encoder *encoder, const struct wt_kernel *kernel, uint64_t name,
                         const char *stack) {
    struct wt_bytes *out = &encoder->lines;
    wt_gpufl_begin_record(encoder, out, "kernel_detail", WT_GPUFL_VERSIONED | WT_GPUFL_OF_PROCESS);
    wt_line_number(out, "corr_id", kernel->work.correlation);
    const char *members = wt_gpufl_shape_members(encoder, kernel->shape, kernel->work.device);
    if (*members) wt_line_open(out, NULL, members);
    begin_user_scope(encoder, kernel->work.scope);
    wt_line_raw(out, wt_gpufl_escaped_name(encoder, name));
    wt_line_raw(out, "\"");
    write_escaped(out, "stack_trace", stack);
    wt_line_end(out);
}

static void write_kernel(struct wt_gpufl_encoder *encoder, const void *row) {
    const struct wt_gpufl_settings *settings = &encoder->identity.settings;
    const struct wt_kernel *kernel = row;
    const struct wt_work *work = &kernel->work;
    const struct wt_shape *shape = wt_dictionary_shape(encoder->dictionary, kernel->shape);
    if (!shape) return;
    const char *stack;
    struct wt_gpufl_cause cause = wt_gpufl_cause_of(encoder, work->correlation, &stack);
    if (settings->external && !cause.external_kind && kernel->origin)
        identify_operator(encoder, kernel->origin, &cause);
    const uint64_t id = wt_gpufl_name_id(encoder, WT_GPUFL_KERNEL_NAMES, wt_gpufl_demangled(encoder, shape->name));
    wt_gpufl_add_row(encoder, WT_GPUFL_KERNELS, has_several_gpus(encoder),
                     (uint64_t[]){work->start_ns, id, work->stream, work->duration_ns, work->correlation,
                                  shape->dynamic_shared_bytes, shape->registers, settings->details, cause.external_kind,
                                  cause.external_id, work->device});
    if (settings->details) write_detail(encoder, kernel, shape->name, stack);
}

static void write_copy(struct wt_gpufl_encoder *encoder, const void *row) {
    const struct wt_copy *copy = row;
    const struct wt_work *work = &copy->work;
    uint64_t kind = 0;
    for (size_t i = 0; i < WT_COUNT(wt_gpufl_copy_kinds) && !kind; i++)
        if (wt_gpufl_copy_kinds[i].direction == copy->direction) kind = wt_gpufl_copy_kinds[i].code;
    wt_gpufl_add_row(encoder, WT_GPUFL_COPIES, has_several_gpus(encoder),
                     (uint64_t[]){work->start_ns, work->stream, work->duration_ns, copy->bytes, kind, work->correlation,
                                  work->device});
}

static uint64_t end_of(const struct wt_work *work) {
    return work->duration_ns == WT_ABSENT ? WT_ABSENT : work->start_ns + work->duration_ns;
}

static void write_memset(struct wt_gpufl_encoder *encoder, const void *row) {
    const struct wt_memset *fill = row;
    const struct wt_work *work = &fill->work;
    const char *stack;
    const struct wt_gpufl_cause cause = wt_gpufl_cause_of(encoder, work->correlation, &stack);
    struct wt_bytes *out = &encoder->lines;
    wt_gpufl_begin_record(encoder, out, "memset_event", WT_GPUFL_OF_PROCESS);
    wt_line_text(out, "name", "memset");
    wt_line_text(out, "platform", "cuda");
    wt_line_quoted_number(out, "device_id", work->device);
    wt_line_quoted_number(out, "stream_id", work->stream);
    write_escaped(out, "stack_trace", stack);
    begin_user_scope(encoder, work->scope);
    wt_line_raw(out, "memset\"");
    wt_line_number(out, "scope_depth", wt_gpufl_scope_depth(encoder, work->scope));
    wt_line_number(out, "start_ns", work->start_ns);
    wt_line_number(out, "end_ns", end_of(work));
    wt_line_number(out, "api_start_ns", cause.start_ns);
    wt_line_number(out, "api_exit_ns", cause.end_ns);
    wt_line_number(out, "corr_id", work->correlation);
    wt_line_number(out, "bytes", fill->bytes);
    wt_line_end(out);
}

static void write_graph(struct wt_gpufl_encoder *encoder, const void *row) {
    const struct wt_work *work = row;
    struct wt_bytes *out = &encoder->lines;
    wt_gpufl_begin_record(encoder, out, "graph_launch_event", WT_GPUFL_OF_PROCESS);
    wt_line_number(out, "start_ns", work->start_ns);
    wt_line_number(out, "end_ns", end_of(work));
    wt_line_number(out, "duration_ns", work->duration_ns);
    wt_line_number(out, "graph_id", work->graph);
    wt_line_number(out, "device_id", work->device);
    wt_line_number(out, "stream_id", work->stream);
    wt_line_number(out, "corr_id", work->correlation);
    wt_line_end(out);
}

static bool is_wait(const struct wt_gpufl_encoder *encoder, const void *row) {
    const struct wt_call *call = row;
    return encoder->identity.settings.synchronization && call->duration_ns != WT_ABSENT && call->captured != 1 &&
           (call->category == WT_CATEGORY_SYNC || call->category == WT_CATEGORY_STREAM_WAIT);
}

static void write_wait(struct wt_gpufl_encoder *encoder, const void *row) {
    const struct wt_call *call = row;
    const char *function = wt_dictionary_string(encoder->dictionary, call->function);
    uint64_t type = WT_COUNT(wt_gpufl_waits) - 1;
    while (type && strncmp(function, wt_gpufl_waits[type], strlen(wt_gpufl_waits[type])) != 0) type--;
    const bool on_stream = type == WT_GPUFL_STREAM_WAIT || type == WT_GPUFL_STREAM_SYNC;
    const bool on_event = type == WT_GPUFL_STREAM_WAIT || type == WT_GPUFL_EVENT_SYNC;
    wt_gpufl_add_row(encoder, WT_GPUFL_WAITS, false,
                     (uint64_t[]){call->start_ns, call->duration_ns, type, on_stream ? call->stream : WT_GPUFL_NO_ID,
                                  on_event ? WT_ABSENT : WT_GPUFL_NO_ID, WT_ABSENT, call->correlation, 0});
}

static bool tracks_memory(const struct wt_gpufl_encoder *encoder, const void *row WT_UNUSED) {
    return encoder->identity.settings.memory;
}

static void write_allocation(struct wt_gpufl_encoder *encoder, const void *row) {
    const struct wt_memory *change = row;
    uint64_t kind = 0;
    for (size_t i = 0; i < WT_COUNT(wt_gpufl_memory_kinds) && !kind; i++)
        if (wt_gpufl_memory_kinds[i].memory == change->memory &&
            wt_gpufl_memory_kinds[i].variable == (change->variable == 1))
            kind = wt_gpufl_memory_kinds[i].code;
    wt_gpufl_add_row(encoder, WT_GPUFL_ALLOCATIONS, false,
                     (uint64_t[]){change->time_ns, 0, change->freed ? WT_GPUFL_FREE : WT_GPUFL_ALLOCATE, kind,
                                  change->address, change->bytes, change->device, change->stream, change->correlation});
}

void wt_gpufl_encode_work(struct wt_gpufl_encoder *encoder) {
    static const struct {
        enum wt_kind kind;
        enum wt_gpufl_channel channel;
        void (*write)(struct wt_gpufl_encoder *encoder, const void *row);
        bool (*is_wanted)(const struct wt_gpufl_encoder *encoder, const void *row);
    } kinds[] = {
        {WT_KIND_KERNEL, WT_GPUFL_DEVICE, write_kernel, NULL},
        {WT_KIND_COPY, WT_GPUFL_DEVICE, write_copy, NULL},
        {WT_KIND_MEMSET, WT_GPUFL_DEVICE, write_memset, NULL},
        {WT_KIND_GRAPH, WT_GPUFL_SCOPE, write_graph, NULL},
        {WT_KIND_CALL, WT_GPUFL_SCOPE, write_wait, is_wait},
        {WT_KIND_MEMORY, WT_GPUFL_SCOPE, write_allocation, tracks_memory},
    };
    for (size_t i = 0; i < WT_COUNT(kinds); i++) {
        const uint64_t *cells;
        const size_t count = WT_ROWS(&encoder->portion->rows, kinds[i].kind, &cells);
        for (size_t at = 0, width = wt_schema_of(kinds[i].kind)->width; at < count; at += width) {
            const uint64_t *row = cells + at;
            if (!wt_gpufl_is_within(encoder, row[0]) || (kinds[i].is_wanted && !kinds[i].is_wanted(encoder, row)))
                continue;
            kinds[i].write(encoder, row);
            wt_gpufl_flush_if_full(encoder, kinds[i].channel);
        }
        wt_gpufl_flush(encoder, kinds[i].channel);
    }
}
