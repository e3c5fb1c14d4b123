/* The parts of a log that all records share: headers, dictionaries and batches. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/gpufl_encoding.h"

enum { MAX_BATCH_ROWS = 2048, BYTES_PER_ROW = 2048 /* with its detail, generously */, MAX_COLUMNS = 13 };
enum { PM_VALUE_COLUMN = 4 };

#define IDS_PER_GENERATION UINT64_C(100000000)
#define MIN_NAME_BYTES (256 * WT_KIB)
#define MAX_NAME_BYTES (4 * WT_MIB)

/* Servers read columns by position, so the one that is ours comes last. */
static const struct format {
    const char *type;
    uint64_t version;
    const char *columns[MAX_COLUMNS], *extension;
} formats[WT_GPUFL_BATCH_KINDS] = {
    [WT_GPUFL_KERNELS] = {"kernel_event_batch",
                          1,
                          {"dt_ns", "kernel_id", "stream_id", "duration_ns", "corr_id", "dyn_shared", "num_regs",
                           "has_details", "external_kind", "external_id"},
                          "device_id"},
    [WT_GPUFL_COPIES] = {"memcpy_event_batch",
                         1,
                         {"dt_ns", "stream_id", "duration_ns", "bytes", "copy_kind", "corr_id"},
                         "device_id"},
    [WT_GPUFL_WAITS] = {"synchronization_event_batch",
                        1,
                        {"dt_ns", "duration_ns", "sync_type", "stream_id", "event_id", "context_id", "corr_id",
                         "function_id"},
                        NULL},
    [WT_GPUFL_ALLOCATIONS] = {"memory_alloc_event_batch",
                              1,
                              {"dt_ns", "duration_ns", "memory_op", "memory_kind", "address", "bytes", "device_id",
                               "stream_id", "corr_id"},
                              NULL},
    [WT_GPUFL_SCOPES] = {"scope_event_batch",
                         1,
                         {"dt_ns", "scope_instance_id", "name_id", "event_type", "depth"},
                         "tag_id"},
    [WT_GPUFL_SCOPES_3] = {"scope_event_batch",
                           3,
                           {"dt_ns", "scope_instance_id", "name_id", "event_type", "depth", "repeat", "warmup",
                            "original_start_ns"},
                           "tag_id"},
    [WT_GPUFL_GPU_SAMPLES] = {"device_metric_batch",
                              1,
                              {"dt_ns", "device_id", "gpu_util", "mem_util", "temp_c", "power_mw", "used_mib",
                               "total_mib", "clock_sm"},
                              NULL},
    [WT_GPUFL_HOST_SAMPLES] = {"host_metric_batch",
                               1,
                               {"dt_ns", "cpu_pct_x100", "ram_used_mib", "ram_total_mib"},
                               NULL},
    [WT_GPUFL_PROFILE_SAMPLES] = {"profile_sample_batch",
                                  1,
                                  {"dt_ns", "corr_id", "device_id", "function_id", "pc_offset", "metric_id",
                                   "metric_value", "stall_reason", "sample_kind", "scope_name_id", "source_file_id",
                                   "source_line"},
                                  NULL},
    [WT_GPUFL_PM_SAMPLES] = {"pm_sample_batch",
                             1,
                             {"sample_index", "dt_ns", "device_id", "metric_id", "value", "scope_name_id"},
                             NULL},
};

struct wt_gpufl_encoder *wt_gpufl_encoder_create(const struct wt_gpufl_identity *identity, uint64_t generation,
                                                 struct wt_gpufl_sink sink) {
    struct wt_gpufl_encoder *encoder = calloc(1, sizeof *encoder);
    if (!encoder) return NULL;
    encoder->identity = *identity;
    encoder->sink = sink;
    encoder->most_rows = wt_max(1, wt_min(identity->settings.rotate_bytes / BYTES_PER_ROW, MAX_BATCH_ROWS));
    encoder->range_id = generation * IDS_PER_GENERATION;
    for (int kind = 0; kind < WT_GPUFL_NAME_KINDS; kind++) encoder->names[kind].base = encoder->range_id;
    for (int batch = 0; batch < WT_GPUFL_BATCH_KINDS; batch++) encoder->batch_ids[batch] = encoder->range_id;
    return encoder;
}

void wt_gpufl_encoder_destroy(struct wt_gpufl_encoder *encoder) {
    if (!encoder) return;
    for (int kind = 0; kind < WT_GPUFL_NAME_KINDS; kind++) wt_intern_deinit(&encoder->names[kind].table);
    for (size_t i = 0; i < WT_COUNT(encoder->causes); i++) wt_gpufl_causes_deinit(&encoder->causes[i]);
    wt_map_deinit(&encoder->memo);
    wt_map_deinit(&encoder->repeats);
    wt_map_deinit(&encoder->counters);
    wt_intern_deinit(&encoder->memo_texts);
    free(encoder->job_start.items);
    free(encoder->cells.items);
    free(encoder->lines.items);
    free(encoder->out.items);
    free(encoder->externals.items);
    free(encoder->hosts.items);
    free(encoder);
}

static void begin_object(const struct wt_gpufl_encoder *encoder, struct wt_bytes *out, const char *type,
                         uint64_t version, bool of_process) {
    wt_line_open(out, NULL, "{");
    wt_line_number(out, "version", version);
    wt_line_text(out, "type", type);
    if (of_process) {
        wt_line_number(out, "pid", encoder->portion->facts.pid);
        wt_line_text(out, "app", encoder->identity.app);
    }
    wt_line_text(out, "session_id", encoder->identity.id);
}

void wt_gpufl_begin_record(const struct wt_gpufl_encoder *encoder, struct wt_bytes *out, const char *type,
                           unsigned header) {
    begin_object(encoder, out, type, header & WT_GPUFL_VERSIONED ? 1 : WT_ABSENT, header & WT_GPUFL_OF_PROCESS);
}

uint64_t wt_gpufl_name_id(struct wt_gpufl_encoder *encoder, enum wt_gpufl_names kind, const char *name) {
    if (!*name) return 0;
    const uint32_t number = wt_intern_add(&encoder->names[kind].table, name, strlen(name));
    encoder->failed |= !number;
    return number ? encoder->names[kind].base + number : 0;
}

/* Either the names that have been stated, or those that have not. */
static void write_names(const struct wt_gpufl_encoder *encoder, struct wt_bytes *out, bool stated) {
    static const char *const keys[WT_GPUFL_NAME_KINDS] = {"kernel_dict", "scope_name_dict", "function_dict",
                                                          "metric_dict"};
    bool begun = false;
    for (int kind = 0; kind < WT_GPUFL_NAME_KINDS; kind++) {
        const struct wt_intern *table = &encoder->names[kind].table;
        const size_t edge = encoder->names[kind].stated, last = stated ? edge : wt_intern_count(table);
        size_t number = stated ? 0 : edge;
        if (number == last) continue;
        if (!begun) wt_gpufl_begin_record(encoder, out, "dictionary_update", WT_GPUFL_VERSIONED);
        begun = true;
        wt_line_open(out, keys[kind], "{");
        while (number++ < last) {
            char id[24];
            snprintf(id, sizeof id, "%" PRIu64, encoder->names[kind].base + number);
            wt_line_text(out, id, wt_intern_get(table, number, NULL));
        }
        wt_line_raw(out, "}");
    }
    if (begun) wt_line_end(out);
}

void wt_gpufl_encode_preamble(const struct wt_gpufl_encoder *encoder, struct wt_bytes *out) {
    wt_bytes_append(out, encoder->job_start.items, encoder->job_start.count);
    out->failed |= encoder->job_start.failed;
    write_names(encoder, out, true);
}

/* WT_GPUFL_CHANNELS stands for all of them. */
static void put(struct wt_gpufl_encoder *encoder, enum wt_gpufl_channel channel) {
    encoder->failed |= encoder->out.failed;
    for (int i = 0; i < WT_GPUFL_CHANNELS && encoder->out.count && !encoder->out.failed; i++)
        if (channel == WT_GPUFL_CHANNELS || (int)channel == i)
            encoder->sink.put(encoder->sink.context, i, &encoder->out);
    wt_bytes_clear(&encoder->out);
}

static void state_names(struct wt_gpufl_encoder *encoder) {
    write_names(encoder, &encoder->out, false);
    put(encoder, WT_GPUFL_CHANNELS);
    for (int kind = 0; kind < WT_GPUFL_NAME_KINDS; kind++)
        encoder->names[kind].stated = wt_intern_count(&encoder->names[kind].table);
}

/* Names such as "step 1234" never repeat, and would come to fill each file's preamble. One that does repeat gets a
 * second id. */
static void forget_many_names(struct wt_gpufl_encoder *encoder) {
    const uint64_t most = wt_max(MIN_NAME_BYTES, wt_min(encoder->identity.settings.rotate_bytes / 4, MAX_NAME_BYTES));
    for (int kind = 0; kind < WT_GPUFL_NAME_KINDS; kind++) {
        if (encoder->names[kind].table.values.count <= most) continue;
        encoder->names[kind].base += wt_intern_count(&encoder->names[kind].table);
        encoder->names[kind].stated = 0;
        wt_intern_clear(&encoder->names[kind].table);
    }
}

void wt_gpufl_add_row(struct wt_gpufl_encoder *encoder, enum wt_gpufl_batch batch, bool extended,
                      const uint64_t *cells) {
    if (!encoder->cells.count) {
        encoder->batch = batch;
        for (encoder->width = 0; formats[batch].columns[encoder->width];) encoder->width++;
        encoder->width += extended;
    }
    if (!WT_RESERVE(&encoder->cells, encoder->cells.count + encoder->width)) {
        encoder->failed = true;
        return;
    }
    memcpy(encoder->cells.items + encoder->cells.count, cells, encoder->width * sizeof *cells);
    encoder->cells.count += encoder->width;
}

static void write_batch(struct wt_gpufl_encoder *encoder) {
    const struct format *format = &formats[encoder->batch];
    const uint64_t *cells = encoder->cells.items;
    struct wt_bytes *out = &encoder->out;
    begin_object(encoder, out, format->type, format->version, false);
    if (encoder->batch == WT_GPUFL_HOST_SAMPLES) {
        wt_line_text(out, "hostname", encoder->portion->facts.host);
        wt_line_text(out, "ip_addr", encoder->identity.address);
    }
    wt_line_number(out, "batch_id", ++encoder->batch_ids[encoder->batch]);
    const bool is_pm = encoder->batch == WT_GPUFL_PM_SAMPLES;
    const size_t time = is_pm, fraction = is_pm ? PM_VALUE_COLUMN : SIZE_MAX;
    wt_line_number(out, "base_time_ns", cells[time]);
    wt_line_open(out, "columns", "[");
    for (size_t i = 0; i < encoder->width; i++)
        wt_line_text(out, NULL, format->columns[i] ? format->columns[i] : format->extension);
    wt_line_raw(out, "]");
    wt_line_open(out, "rows", "[");
    for (const uint64_t *row = cells; row < cells + encoder->cells.count; row += encoder->width) {
        wt_line_open(out, NULL, "[");
        for (size_t i = 0; i < encoder->width; i++) {
            if (i == time)
                wt_line_difference(out, NULL, row[i], cells[time]);
            else if (i == fraction)
                wt_line_fixed(out, NULL, row[i], WT_GPUFL_DECIMALS);
            else
                wt_line_number(out, NULL, row[i]);
        }
        wt_line_raw(out, "]");
    }
    wt_line_raw(out, "]");
    wt_line_end(out);
}

void wt_gpufl_flush(struct wt_gpufl_encoder *encoder, enum wt_gpufl_channel channel) {
    state_names(encoder);
    if (encoder->cells.count) write_batch(encoder);
    if (encoder->lines.count) wt_bytes_append(&encoder->out, encoder->lines.items, encoder->lines.count);
    encoder->out.failed |= encoder->lines.failed;
    put(encoder, channel);
    wt_bytes_clear(&encoder->lines);
    encoder->cells.count = encoder->gathered = 0;
}

void wt_gpufl_flush_if_full(struct wt_gpufl_encoder *encoder, enum wt_gpufl_channel channel) {
    if (++encoder->gathered >= encoder->most_rows) wt_gpufl_flush(encoder, channel);
}

const char *wt_gpufl_mark_arguments(const struct wt_gpufl_encoder *encoder, const struct wt_mark *mark,
                                    const char *kind) {
    const char *name = wt_dictionary_string(encoder->dictionary, mark->name);
    const size_t length = strlen(kind);
    if (strncmp(name, kind, length) != 0 || !wt_gpufl_is_within(encoder, mark->time_ns)) return NULL;
    return name[length] == ' ' ? name + length + 1 : name[length] ? NULL : "";
}

bool wt_gpufl_encode(struct wt_gpufl_encoder *encoder, const struct wt_gpufl_portion *portion) {
    encoder->portion = portion;
    encoder->dictionary = &portion->rows.dictionary;
    encoder->failed = false;
    wt_map_clear(&encoder->memo);
    wt_intern_clear(&encoder->memo_texts);
    forget_many_names(encoder);
    wt_gpufl_encode_system(encoder);
    wt_gpufl_encode_scopes(encoder);
    wt_gpufl_causes_take(encoder);
    wt_gpufl_encode_work(encoder);
    wt_gpufl_encode_profile(encoder);
    /* Readers take this record to mean that the run was complete, which that of a killed job is not. */
    if (portion->last && portion->orderly) {
        wt_gpufl_begin_record(encoder, &encoder->lines, "shutdown", WT_GPUFL_OF_PROCESS);
        wt_line_number(&encoder->lines, "ts_ns", portion->until_ns);
        wt_line_end(&encoder->lines);
        wt_gpufl_flush(encoder, WT_GPUFL_CHANNELS);
    }
    return !encoder->failed;
}
