/* gpufl's records, with a session for each process. */
#include <inttypes.h>

#include "base/files.h"
#include "base/sums.h"
#include "export/job.h"
#include "formats/gpufl_encoder.h"
#include "formats/gpufl_rotation.h"

enum { PORTION_ROWS = 16384 };

#define KINDS                                                                                                          \
    (WT_WORK_KINDS | WT_KIND_BIT(WT_KIND_CALL) | WT_KIND_BIT(WT_KIND_MEMORY) | WT_KIND_BIT(WT_KIND_RANGE) |            \
     WT_KIND_BIT(WT_KIND_MARK) | WT_KIND_BIT(WT_KIND_GPU_SAMPLE) | WT_KIND_BIT(WT_KIND_HOST_SAMPLE) |                  \
     WT_KIND_BIT(WT_KIND_MEASUREMENT) | WT_KIND_BIT(WT_KIND_METRIC) | WT_KIND_BIT(WT_KIND_PC_SAMPLE) |                 \
     WT_KIND_BIT(WT_KIND_INSTRUCTION) | WT_KIND_BIT(WT_KIND_PM_SAMPLE))

struct session {
    struct wt_export_job *job;
    struct wt_outlet outlets[WT_GPUFL_CHANNELS];
    size_t outlet_count;
    unsigned copies; /* of the last lines, still to come for other channels */
    struct wt_gpufl_encoder *encoder;
    struct wt_gpufl_identity identity;
    struct wt_gpufl_portion portion; /* its dictionary is the tape's */
    size_t rows;
    uint64_t measured_until_ns; /* a measurement and its metrics go into one portion */
};

static void put(void *context, enum wt_gpufl_channel channel, const struct wt_bytes *lines) {
    struct session *session = context;
    const bool merged = session->outlet_count == 1;
    /* The first channel gets only what all of them get, and one file needs that once. */
    if (merged && session->copies) {
        session->copies--;
        return;
    }
    if (channel == WT_GPUFL_SASS) session->copies = WT_GPUFL_CHANNELS - 1;
    struct wt_outlet *outlet = &session->outlets[merged ? 0 : channel];
    wt_bytes_append(&outlet->bytes, lines->items, lines->count);
    wt_outlet_drain(session->job, outlet);
}

static void restate(void *context) {
    struct session *session = context;
    for (size_t i = 0; i < session->outlet_count; i++)
        wt_gpufl_encode_preamble(session->encoder, &session->outlets[i].bytes);
}

static uint64_t end_of(const struct wt_range *range) {
    return range->duration_ns == WT_ABSENT ? WT_ABSENT : range->start_ns + range->duration_ns;
}

static int compare_ends(const void *left, const void *right) { return wt_ascending(end_of(left), end_of(right)); }

static void clear_rows(struct session *session) {
    for (int kind = 0; kind < WT_KIND_COUNT; kind++) {
        wt_export_need(session->job, !session->portion.rows.rows[kind].failed);
        wt_bytes_clear(&session->portion.rows.rows[kind]);
    }
    session->rows = 0;
}

static void encode(struct session *session) {
    struct wt_gpufl_portion *portion = &session->portion;
    /* The encoder takes ranges in the order in which they were recorded. */
    const struct wt_bytes *ranges = &portion->rows.rows[WT_KIND_RANGE];
    if (ranges->count)
        qsort(ranges->items, ranges->count / sizeof(struct wt_range), sizeof(struct wt_range), compare_ends);
    wt_export_need(session->job, wt_gpufl_encode(session->encoder, portion));
    wt_gpufl_facts_take_samples(&portion->facts, &portion->rows);
    clear_rows(session);
}

static void add_rows(struct session *session, enum wt_kind kind, const void *rows, size_t count) {
    if (count)
        wt_bytes_append(&session->portion.rows.rows[kind], rows, count * wt_schema_of(kind)->width * sizeof(uint64_t));
}

static void take(void *context, enum wt_kind kind, const void *row) {
    struct session *session = context;
    add_rows(session, kind, row, 1);
    session->portion.until_ns = *(const uint64_t *)row;
    const struct wt_measurement *measurement = kind == WT_KIND_MEASUREMENT ? row : NULL;
    if (measurement)
        wt_keep_max(&session->measured_until_ns, measurement->start_ns + wt_or_zero(measurement->duration_ns));
    if (++session->rows >= PORTION_ROWS && session->portion.until_ns > session->measured_until_ns) encode(session);
}

static void identify(struct session *session, const struct wt_source *source) {
    const struct wt_pass *pass = session->job->pass;
    const struct wt_stream *stream = source->stream;
    struct wt_gpufl_identity *identity = &session->identity;
    const char *command = wt_tape_label(pass->tape, stream, "command");
    *identity = (struct wt_gpufl_identity){.host_memory_bytes = WT_ABSENT};
    snprintf(identity->app, sizeof identity->app, "%s", command ? command : "warptape");
    for (size_t i = 0; i < stream->labels.count; i++)
        wt_gpufl_identity_take(identity, wt_dictionary_string(pass->dictionary, stream->labels.items[i].key),
                               wt_dictionary_string(pass->dictionary, stream->labels.items[i].value));
    /* It names a folder, so it is never a label's text. The same process always gets the same. */
    snprintf(identity->id, sizeof identity->id, "%08" PRIx32 "-%04x-4000-8000-%012" PRIx64, stream->run,
             (unsigned)(stream->id >> 48), stream->id & UINT64_C(0xffffffffffff));
    const uint64_t start_ns = wt_min(source->start_ns, stream->last_ns ? stream->first_ns : WT_ABSENT);
    identity->settings = (struct wt_gpufl_settings){
        .start_ns = wt_max(wt_or_zero(start_ns), pass->from_ns),
        .layout = WT_GPUFL_BY_SESSION,
        .details = true,
        .synchronization = true,
        .memory = true,
        .external = true,
        .sample_ns = 1,
        .sample_always = true,
        .rotate_bytes = WT_GIB,
    };
}

static void learn_facts(struct session *session, const struct wt_stream *stream) {
    struct wt_gpufl_portion *portion = &session->portion;
    portion->facts = (struct wt_gpufl_facts){.pid = WT_ABSENT};
    portion->last = false;
    session->measured_until_ns = 0;
    portion->until_ns = session->identity.settings.start_ns;
    add_rows(session, WT_KIND_LABEL, stream->labels.items, stream->labels.count);
    add_rows(session, WT_KIND_TRACING, stream->tracing.items, stream->tracing.count);
    add_rows(session, WT_KIND_DEVICE, stream->devices.items, stream->devices.count);
    wt_gpufl_facts_take(&portion->facts, &portion->rows);
    clear_rows(session);
}

static void write_session(struct session *session, const struct wt_source *source) {
    struct wt_export_job *job = session->job;
    struct wt_gpufl_portion *portion = &session->portion;
    learn_facts(session, source->stream);
    session->encoder = wt_gpufl_encoder_create(&session->identity, 0, (struct wt_gpufl_sink){put, restate, session});
    if (!wt_export_need(job, session->encoder)) return;
    wt_export_walk(job, source, &(struct wt_walk){KINDS, .ordered = true, .detail = true, .visit = take, session});
    portion->last = true;
    portion->orderly = source->stream->end.ending == WT_ENDING_EXIT;
    portion->until_ns = wt_max(portion->until_ns, wt_min(source->end_ns, job->pass->to_ns));
    encode(session);
    wt_gpufl_encoder_destroy(session->encoder);
}

static void write_folder(struct session *session, const struct wt_source *source) {
    for (int channel = 0; channel < WT_GPUFL_CHANNELS; channel++) {
        char name[WT_GPUFL_UUID_BYTES + 16];
        snprintf(name, sizeof name, "%s/%s.log", session->identity.id, wt_gpufl_channel_name(channel));
        wt_outlet_open(session->job, &session->outlets[channel], name);
    }
    write_session(session, source);
    for (int channel = 0; channel < WT_GPUFL_CHANNELS; channel++)
        wt_outlet_close(session->job, &session->outlets[channel]);
    char folder[PATH_MAX];
    if (wt_losses_in(source->stream) && wt_path(folder, "%s/%s", session->job->place.staged, session->identity.id))
        wt_gpufl_mark_loss(&session->identity, folder, "recording");
}

void wt_export_gpufl(struct wt_export_job *job) {
    struct session *session = calloc(1, sizeof *session);
    if (!wt_export_need(job, session)) return;
    const bool folders = job->place.kind == WT_PLACE_DIRECTORY;
    session->job = job;
    session->outlet_count = folders ? WT_GPUFL_CHANNELS : 1;
    session->portion.rows.dictionary = *job->pass->dictionary;
    if (!folders) wt_outlet_open(job, session->outlets, NULL);
    const struct wt_source *source;
    for (size_t position = 0; (source = wt_export_next_process(job, &position));) {
        identify(session, source);
        (folders ? write_folder : write_session)(session, source);
    }
    if (!folders) wt_outlet_close(job, session->outlets);
    for (int kind = 0; kind < WT_KIND_COUNT; kind++) free(session->portion.rows.rows[kind].items);
    free(session);
}
