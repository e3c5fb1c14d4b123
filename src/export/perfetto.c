/* Perfetto's protobuf: one sequence of packets with track descriptors and track events.
 *
 * A span's end is written right after its beginning. Perfetto sorts a trace as it loads it, and keeps the order of
 * packets with equal times.
 */
#include <inttypes.h>

#include "export/timeline.h"

/* With more than this, names are interned anew. */
#define MAX_INTERNED_BYTES (16 * WT_MIB)

/* Field numbers and values of perfetto_trace.proto, by message. */
enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2 };
enum { TRACE_PACKET = 1 };
enum {
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_TRACK = 60,
};
enum { STATE_CLEARED = 1, NEEDS_STATE = 2 };
enum { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_THREAD = 4, TRACK_PARENT = 5, TRACK_COUNTER = 8 };
enum { PROCESS_PID = 1, PROCESS_NAME = 6 };
enum { THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum {
    EVENT_CATEGORY = 3,
    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_NAME = 10,
    EVENT_TRACK = 11,
    EVENT_VALUE = 44,
    EVENT_FLOW = 47,
    EVENT_ENDING_FLOW = 48,
};
enum { SLICE_BEGIN = 1, SLICE_END, INSTANT, COUNTER };
enum { ANNOTATION_NAME = 1, ANNOTATION_BOOL = 2, ANNOTATION_UINT = 3, ANNOTATION_DOUBLE = 5, ANNOTATION_TEXT = 17 };
enum { ENTRY_ID = 1, ENTRY_TEXT = 2 };

enum vocabulary { CATEGORIES, NAMES, KEYS, VALUES, VOCABULARIES };
static const unsigned interned_fields[VOCABULARIES] = {1, 2, 3, 29};

struct perfetto {
    struct wt_export_job *job;
    struct wt_outlet outlet;
    struct wt_intern words[VOCABULARIES];
    bool has_state; /* the reader has been told that the vocabularies are empty */
    uint64_t pid, process_uuid, last_uuid;
    /* Messages under construction, from the outside in. */
    struct wt_bytes packet, body, interned, part, entry;
};

static void put_varint(struct wt_bytes *out, uint64_t value) {
    uint8_t bytes[10];
    size_t count = 0;
    for (; value >= 0x80; value >>= 7) bytes[count++] = (uint8_t)(value | 0x80);
    bytes[count++] = (uint8_t)value;
    wt_bytes_append(out, bytes, count);
}

static void put_number(struct wt_bytes *out, unsigned field, uint64_t value) {
    put_varint(out, field << 3 | WIRE_VARINT);
    put_varint(out, value);
}

static void put_fixed(struct wt_bytes *out, unsigned field, uint64_t value) {
    put_varint(out, field << 3 | WIRE_FIXED64);
    wt_bytes_integer(out, value, sizeof value);
}

static void put_double(struct wt_bytes *out, unsigned field, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    put_fixed(out, field, bits);
}

static void put_bytes(struct wt_bytes *out, unsigned field, const void *data, size_t size) {
    put_varint(out, field << 3 | WIRE_BYTES);
    put_varint(out, size);
    if (size) wt_bytes_append(out, data, size);
}

static void put_text(struct wt_bytes *out, unsigned field, const char *text) {
    put_bytes(out, field, text, strlen(text));
}

/* Leaves `message` empty. */
static void put_message(struct wt_bytes *out, unsigned field, struct wt_bytes *message) {
    put_bytes(out, field, message->items, message->count);
    out->failed |= message->failed;
    wt_bytes_clear(message);
}

static uint64_t intern(struct perfetto *perfetto, enum vocabulary vocabulary, const char *text) {
    const size_t known = wt_intern_count(&perfetto->words[vocabulary]);
    const uint32_t id = wt_intern_add(&perfetto->words[vocabulary], text, strlen(text));
    if (wt_export_need(perfetto->job, id) && id > known) {
        put_number(&perfetto->entry, ENTRY_ID, id);
        put_text(&perfetto->entry, ENTRY_TEXT, text);
        put_message(&perfetto->interned, interned_fields[vocabulary], &perfetto->entry);
    }
    return id;
}

/* `time_ns` is absent for a descriptor. */
static void send_packet(struct perfetto *perfetto, unsigned field, uint64_t time_ns) {
    struct wt_bytes *packet = &perfetto->packet;
    if (time_ns != WT_ABSENT) put_number(packet, PACKET_TIMESTAMP, time_ns);
    put_number(packet, PACKET_SEQUENCE, 1);
    put_number(packet, PACKET_FLAGS, perfetto->has_state ? NEEDS_STATE : STATE_CLEARED | NEEDS_STATE);
    if (perfetto->interned.count || perfetto->interned.failed)
        put_message(packet, PACKET_INTERNED, &perfetto->interned);
    put_message(packet, field, &perfetto->body);
    put_message(&perfetto->outlet.bytes, TRACE_PACKET, packet);
    wt_outlet_drain(perfetto->job, &perfetto->outlet);
    perfetto->has_state =
        perfetto->words[NAMES].values.count + perfetto->words[VALUES].values.count < MAX_INTERNED_BYTES;
    for (int i = 0; !perfetto->has_state && i < VOCABULARIES; i++) wt_intern_clear(&perfetto->words[i]);
}

static void write_track(void *context, const struct wt_track *track, const char *name) {
    struct perfetto *perfetto = context;
    struct wt_bytes *body = &perfetto->body;
    perfetto->last_uuid = perfetto->process_uuid + track->number;
    put_number(body, TRACK_UUID, perfetto->last_uuid);
    /* Perfetto takes thread 0 for the kernel's idle task, and older releases have 32 bits for the rest. */
    if (track->family == WT_TRACK_THREAD && !track->lane && track->id && track->id <= INT32_MAX) {
        put_number(&perfetto->part, THREAD_PID, perfetto->pid);
        put_number(&perfetto->part, THREAD_TID, track->id);
        put_text(&perfetto->part, THREAD_NAME, name);
        put_message(body, TRACK_THREAD, &perfetto->part);
    } else {
        put_number(body, TRACK_PARENT, perfetto->process_uuid);
        put_text(body, TRACK_NAME, name);
    }
    if (track->family == WT_TRACK_COUNTER) put_message(body, TRACK_COUNTER, &perfetto->part);
    send_packet(perfetto, PACKET_TRACK, WT_ABSENT);
}

static void put_detail(struct perfetto *perfetto, const struct wt_detail *detail) {
    struct wt_bytes *part = &perfetto->part;
    const uint64_t *numbers = detail->numbers;
    char triple[72];
    put_number(part, ANNOTATION_NAME, intern(perfetto, KEYS, detail->key));
    switch (detail->type) {
    case WT_DETAIL_NUMBER: put_number(part, ANNOTATION_UINT, *numbers); break;
    case WT_DETAIL_THOUSANDTHS: put_double(part, ANNOTATION_DOUBLE, (double)*numbers / 1e3); break;
    case WT_DETAIL_FLAG: put_number(part, ANNOTATION_BOOL, true); break;
    case WT_DETAIL_TEXT: put_number(part, ANNOTATION_TEXT, intern(perfetto, VALUES, detail->text)); break;
    case WT_DETAIL_TRIPLE:
        snprintf(triple, sizeof triple, "%" PRIu64 ", %" PRIu64 ", %" PRIu64, numbers[0], numbers[1], numbers[2]);
        put_number(part, ANNOTATION_TEXT, intern(perfetto, VALUES, triple));
    }
    put_message(&perfetto->body, EVENT_ANNOTATION, part);
}

static void begin_event(struct perfetto *perfetto, unsigned type, const struct wt_track *track) {
    put_number(&perfetto->body, EVENT_TYPE, type);
    put_number(&perfetto->body, EVENT_TRACK, perfetto->process_uuid + track->number);
}

static void write_event(void *context, const struct wt_timeline_event *event) {
    static const unsigned types[] = {
        [WT_EVENT_SPAN] = SLICE_BEGIN, [WT_EVENT_INSTANT] = INSTANT, [WT_EVENT_VALUE] = COUNTER};
    struct perfetto *perfetto = context;
    struct wt_bytes *body = &perfetto->body;
    begin_event(perfetto, types[event->form], &event->track);
    if (event->form == WT_EVENT_VALUE) {
        put_double(body, EVENT_VALUE, event->value);
    } else {
        put_number(body, EVENT_CATEGORY, intern(perfetto, CATEGORIES, event->category));
        put_number(body, EVENT_NAME, intern(perfetto, NAMES, event->name));
    }
    for (size_t i = 0; i < event->detail_count; i++) put_detail(perfetto, &event->details[i]);
    if (event->flow)
        put_fixed(body, event->track.family == WT_TRACK_STREAM ? EVENT_ENDING_FLOW : EVENT_FLOW, event->flow);
    send_packet(perfetto, PACKET_EVENT, event->start_ns);
    if (event->form != WT_EVENT_SPAN || event->duration_ns == WT_ABSENT) return;
    begin_event(perfetto, SLICE_END, &event->track);
    send_packet(perfetto, PACKET_EVENT, event->start_ns + event->duration_ns);
}

static void write_warnings(struct perfetto *perfetto) {
    const struct wt_intern *warnings = &perfetto->job->warnings;
    if (!wt_intern_count(warnings)) return;
    perfetto->process_uuid = ++perfetto->last_uuid;
    put_number(&perfetto->body, TRACK_UUID, perfetto->process_uuid);
    put_text(&perfetto->body, TRACK_NAME, "warptape warnings");
    send_packet(perfetto, PACKET_TRACK, WT_ABSENT);
    struct wt_timeline_event event = {WT_EVENT_INSTANT, .category = "warning",
                                      .start_ns = wt_timeline_start_ns(perfetto->job)};
    for (size_t i = 1; (event.name = wt_intern_get(warnings, i, NULL)); i++) write_event(perfetto, &event);
}

static void write_process(struct perfetto *perfetto, struct wt_timeline_writer *writer,
                          const struct wt_source *source) {
    char *name = wt_timeline_process_name(perfetto->job, source);
    if (!wt_export_need(perfetto->job, name)) return;
    perfetto->pid = wt_timeline_claim_pid(perfetto->job, writer, source->pid ? source->pid : WT_ABSENT);
    perfetto->process_uuid = ++perfetto->last_uuid;
    put_number(&perfetto->body, TRACK_UUID, perfetto->process_uuid);
    put_number(&perfetto->part, PROCESS_PID, perfetto->pid);
    put_text(&perfetto->part, PROCESS_NAME, name);
    put_message(&perfetto->body, TRACK_PROCESS, &perfetto->part);
    send_packet(perfetto, PACKET_TRACK, WT_ABSENT);
    free(name);
    wt_timeline_write(perfetto->job, source, writer);
}

void wt_export_perfetto(struct wt_export_job *job) {
    struct perfetto perfetto = {.job = job};
    struct wt_timeline_writer writer = {write_track, write_event, .context = &perfetto};
    wt_outlet_open(job, &perfetto.outlet, NULL);
    write_warnings(&perfetto);
    const struct wt_source *source;
    for (size_t position = 0; (source = wt_export_next_process(job, &position));)
        write_process(&perfetto, &writer, source);
    wt_outlet_close(job, &perfetto.outlet);
    wt_map_deinit(&writer.pids);
    for (int i = 0; i < VOCABULARIES; i++) wt_intern_deinit(&perfetto.words[i]);
    free(perfetto.packet.items);
    free(perfetto.body.items);
    free(perfetto.interned.items);
    free(perfetto.part.items);
    free(perfetto.entry.items);
}
