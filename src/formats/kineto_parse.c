/* The JSON of a Kineto trace: its header, and the members of each event. */
#include <stdlib.h>

#include "formats/import_device.h"
#include "formats/kineto_trace.h"

enum reading { NUMBER, FLAG, TIME, IDENTITY, CHANGE, TRIPLE, TEXT, NAME, PHASE, ARGUMENTS };

struct member {
    const char *key;
    size_t length, offset;
    enum reading reading;
};

#define MEMBER(key, type, field, reading)                                                                              \
    { key, sizeof(key) - 1, offsetof(struct type, field), reading }
#define OF_EVENT(key, field, reading) MEMBER(key, wt_kineto_event, field, reading)
#define OF_DEVICE(key, field) MEMBER(key, wt_device, field, NUMBER)

static const struct member event_members[] = {
    OF_EVENT("ph", phase, PHASE),          OF_EVENT("cat", category, TEXT),    OF_EVENT("name", name, NAME),
    OF_EVENT("pid", is.pid, NUMBER),       OF_EVENT("tid", is.tid, IDENTITY),  OF_EVENT("ts", is.start_ns, TIME),
    OF_EVENT("dur", is.duration_ns, TIME), OF_EVENT("args", phase, ARGUMENTS), {0},
};

static const struct member argument_members[] = {
    OF_EVENT("correlation", is.correlation, NUMBER),
    OF_EVENT("Sequence number", is.sequence, NUMBER),
    OF_EVENT("Fwd thread id", is.forward_thread, NUMBER),
    OF_EVENT("device", is.device, NUMBER),
    OF_EVENT("context", is.context, NUMBER),
    OF_EVENT("stream", is.stream, NUMBER),
    OF_EVENT("graph id", is.graph, NUMBER),
    OF_EVENT("graph node id", is.graph_node, NUMBER),
    OF_EVENT("grid", is.grid, TRIPLE),
    OF_EVENT("block", is.block, TRIPLE),
    OF_EVENT("registers per thread", is.registers, NUMBER),
    OF_EVENT("shared memory", is.shared_bytes, NUMBER),
    OF_EVENT("bytes", is.bytes, NUMBER),
    OF_EVENT("size", is.bytes, NUMBER),
    OF_EVENT("inDevice", is.device, NUMBER),
    OF_EVENT("inContext", is.context, NUMBER),
    OF_EVENT("fromDevice", is.from_device, NUMBER),
    OF_EVENT("toDevice", is.to_device, NUMBER),
    OF_EVENT("Device Type", is.device_type, NUMBER),
    OF_EVENT("Device Id", is.device_id, NUMBER),
    OF_EVENT("Addr", is.address, NUMBER),
    OF_EVENT("Bytes", is.change, CHANGE),
    OF_EVENT("Total Allocated", is.allocated_bytes, NUMBER),
    OF_EVENT("Total Reserved", is.reserved_bytes, NUMBER),
    OF_EVENT("Call stack", call_stack, TEXT),
    OF_EVENT("name", label, TEXT),
    OF_EVENT("scope", scope, TEXT),
    OF_EVENT("captured", is.captured, FLAG),
    {0},
};

static const struct member device_members[] = {
    OF_DEVICE("id", device),
    OF_DEVICE("computeMajor", compute_major),
    OF_DEVICE("computeMinor", compute_minor),
    OF_DEVICE("totalGlobalMem", memory_bytes),
    OF_DEVICE("numSms", sm_count),
    OF_DEVICE("warpSize", warp_size),
    OF_DEVICE("maxThreadsPerMultiprocessor", threads_per_sm),
    OF_DEVICE("regsPerMultiprocessor", registers_per_sm),
    OF_DEVICE("sharedMemPerMultiprocessor", shared_bytes_per_sm),
    OF_DEVICE("maxSharedMemoryPerMultiProcessor", shared_bytes_per_sm),
    {0},
};

static const struct member rank_members[] = {
    MEMBER("rank", wt_kineto_trace, rank, NUMBER),
    MEMBER("world_size", wt_kineto_trace, world_size, NUMBER),
    {0},
};

/* Of warptape's own exports, as are an event's "scope" and "captured". */
static const struct member gap_members[] = {
    MEMBER("lost", wt_kineto_trace, lost, NUMBER),
    MEMBER("complete", wt_kineto_trace, complete, FLAG),
    MEMBER("work_alone", wt_kineto_trace, work_alone, FLAG),
    {0},
};

static const struct member *find_member(const struct member *members, const struct wt_json_tokens *key) {
    for (; members->key; members++)
        if (members->length == key->length && *members->key == *key->text &&
            memcmp(members->key, key->text, key->length) == 0)
            return members;
    return NULL;
}

static uint64_t number_of(const struct wt_json_tokens *tokens, int scale) {
    return wt_json_decimal(tokens->text, tokens->length, scale);
}

/* A thread's id may be negative, as a pthread_t cut to 32 bits, or a text such as "stream 7". */
static uint64_t identity_of(const struct wt_json_tokens *tokens) {
    const size_t prefix = *tokens->text == '-' ? 1 : strncmp(tokens->text, "stream ", 7) == 0 ? 7 : 0;
    const uint64_t number = wt_json_decimal(tokens->text + prefix, tokens->length - prefix, 0);
    if (number == WT_ABSENT) return wt_hash_bytes(tokens->text, tokens->length) >> 33;
    return prefix == 1 ? (uint32_t)-number : number;
}

static void read_triple(struct wt_json_tokens *tokens, uint64_t *values) {
    enum wt_token token;
    for (size_t i = 0; (token = wt_json_tokens_next(tokens)) > WT_TOKEN_CLOSE; i++) {
        if (i < 3 && token >= WT_TOKEN_TEXT) values[i] = number_of(tokens, 0);
        wt_json_tokens_skip(tokens, token);
    }
}

static void set_text(struct wt_bytes *bytes, const char *text, size_t length) {
    bytes->count = 0;
    wt_bytes_append(bytes, text, length + 1);
}

static void read_scalar(const struct wt_json_tokens *tokens, enum wt_token token, enum reading reading, void *field) {
    uint64_t *number = field;
    switch (reading) {
    case NUMBER: *number = number_of(tokens, 0); break;
    case FLAG: *number = token == WT_TOKEN_WORD && *tokens->text == 't'; break;
    case TIME: *number = number_of(tokens, 3); break;
    case IDENTITY: *number = identity_of(tokens); break;
    case CHANGE:
        number[1] = *tokens->text == '-';
        number[0] = wt_json_decimal(tokens->text + number[1], tokens->length - number[1], 0);
        break;
    case TEXT:
        if (token == WT_TOKEN_TEXT) set_text(field, tokens->text, tokens->length);
        break;
    case PHASE: *(char *)field = *tokens->text; break;
    default: break;
    }
}

/* Kineto does not escape the quotes in an event's name, which the program chose. */
static void read_name(struct wt_json_tokens *tokens, struct wt_bytes *name) {
    set_text(name, tokens->text, tokens->length);
    if (name->failed || !wt_json_tokens_resume_text(tokens, "\"pid\"")) return;
    name->items[name->count - 1] = '"';
    wt_bytes_append(name, tokens->text, tokens->length + 1);
}

/* Times that were not taken are written as null, NaN or less than 0. Those only cost their event. */
static bool is_numeric(const struct wt_json_tokens *tokens, enum wt_token token) {
    const size_t sign = *tokens->text == '-';
    if (token == WT_TOKEN_TEXT) return wt_json_decimal(tokens->text + sign, tokens->length - sign, 0) != WT_ABSENT;
    return token == WT_TOKEN_NUMBER || (token == WT_TOKEN_WORD && wt_json_tokens_is(tokens, "null"));
}

/* After a key. */
/* NOLINTNEXTLINE(misc-no-recursion): one level, from an event into its arguments */
static void read_member(struct wt_json_tokens *tokens, const struct member *members, void *object) {
    const struct member *member = find_member(members, tokens);
    const enum wt_token token = wt_json_tokens_next(tokens);
    if (member && member->reading == TIME && !is_numeric(tokens, token))
        wt_json_tokens_refuse(tokens, "a time must be a number of microseconds");
    else if (member && member->reading == NAME && token == WT_TOKEN_TEXT)
        read_name(tokens, (struct wt_bytes *)((char *)object + member->offset));
    else if (member && token >= WT_TOKEN_TEXT)
        read_scalar(tokens, token, member->reading, (char *)object + member->offset);
    else if (member && member->reading == TRIPLE && token == WT_TOKEN_ARRAY)
        read_triple(tokens, (uint64_t *)((char *)object + member->offset));
    else if (member && member->reading == ARGUMENTS && token == WT_TOKEN_OBJECT)
        while (wt_json_tokens_next(tokens) == WT_TOKEN_KEY) read_member(tokens, argument_members, object);
    else
        wt_json_tokens_skip(tokens, token);
}

static void read_events(struct wt_kineto_trace *trace, struct wt_json_tokens *tokens) {
    struct wt_kineto_event event = {0};
    struct wt_bytes *const texts[] = {&event.name, &event.category, &event.call_stack, &event.label, &event.scope};
    for (enum wt_token token; !trace->error && (token = wt_json_tokens_next(tokens)) > WT_TOKEN_CLOSE;) {
        if (token != WT_TOKEN_OBJECT) wt_json_tokens_refuse(tokens, "an event must be an object");
        event.phase = '\0';
        memset(&event.is, 0xff, sizeof event.is);
        for (size_t i = 0; i < WT_COUNT(texts); i++) set_text(texts[i], "", 0);
        while (wt_json_tokens_next(tokens) == WT_TOKEN_KEY) read_member(tokens, event_members, &event);
        for (size_t i = 0; i < WT_COUNT(texts); i++) wt_kineto_check(trace, !texts[i]->failed);
        if (!tokens->outcome && !trace->error) wt_kineto_take(trace, &event);
        if (trace->by_time.failure || trace->by_correlation.failure) wt_json_tokens_refuse(tokens, "");
    }
    for (size_t i = 0; i < WT_COUNT(texts); i++) free(texts[i]->items);
}

static uint64_t read_string(struct wt_kineto_trace *trace, struct wt_json_tokens *tokens) {
    const enum wt_token token = wt_json_tokens_next(tokens);
    wt_json_tokens_skip(tokens, token);
    return token == WT_TOKEN_TEXT ? wt_import_string(&trace->stream, tokens->text) : 0;
}

static void complete_device(struct wt_kineto_trace *trace, struct wt_device *device) {
    const char *name = wt_dictionary_string(&trace->stream.builder.dictionary, device->name);
    /* AMD's versions would pass for NVIDIA's. */
    if (device->warp_size == 64 || strstr(name, "AMD") || strstr(name, "Radeon"))
        device->compute_major = device->compute_minor = WT_ABSENT;
    wt_import_complete_device(device);
}

static void read_devices(struct wt_kineto_trace *trace, struct wt_json_tokens *tokens) {
    enum { MAX_DEVICES = 1024 };
    size_t count = 0;
    for (enum wt_token token; (token = wt_json_tokens_next(tokens)) > WT_TOKEN_CLOSE;) {
        if (token != WT_TOKEN_OBJECT || count++ >= MAX_DEVICES) {
            wt_json_tokens_skip(tokens, token);
            continue;
        }
        struct wt_device device;
        memset(&device, 0xff, sizeof device);
        device.name = device.uuid = 0;
        while (wt_json_tokens_next(tokens) == WT_TOKEN_KEY)
            if (wt_json_tokens_is(tokens, "name"))
                device.name = read_string(trace, tokens);
            else
                read_member(tokens, device_members, &device);
        complete_device(trace, &device);
        if (!tokens->outcome && device.device != WT_ABSENT)
            wt_builder_add(&trace->stream.builder, WT_KIND_DEVICE, &device);
    }
}

static void read_rank(struct wt_kineto_trace *trace, struct wt_json_tokens *tokens) {
    while (wt_json_tokens_next(tokens) == WT_TOKEN_KEY) read_member(tokens, rank_members, trace);
}

static void read_gaps(struct wt_kineto_trace *trace, struct wt_json_tokens *tokens) {
    while (wt_json_tokens_next(tokens) == WT_TOKEN_KEY) read_member(tokens, gap_members, trace);
}

static void read_base(struct wt_kineto_trace *trace, struct wt_json_tokens *tokens) {
    const uint64_t base_ns = number_of(tokens, 0);
    if (base_ns == WT_ABSENT)
        wt_json_tokens_refuse(tokens, "baseTimeNanoseconds is not a time");
    else
        trace->base_ns = base_ns;
}

static void read_host(struct wt_kineto_trace *trace, struct wt_json_tokens *tokens) {
    trace->host = wt_import_string(&trace->stream, tokens->text);
}

static void read_schema(struct wt_kineto_trace *trace, struct wt_json_tokens *tokens WT_UNUSED) {
    trace->has_schema = true;
}

static void read_session(struct wt_kineto_trace *trace, struct wt_json_tokens *tokens WT_UNUSED) {
    trace->has_session = true;
}

static void read_header(struct wt_kineto_trace *trace, struct wt_json_tokens *tokens) {
    static const struct part {
        const char *key;
        enum wt_token token; /* a number may be quoted */
        void (*read)(struct wt_kineto_trace *trace, struct wt_json_tokens *tokens);
        const char *otherwise; /* NULL if a value of another type is passed over */
    } parts[] = {
        {"traceEvents", WT_TOKEN_ARRAY, read_events, "traceEvents must be a list"},
        {"baseTimeNanoseconds", WT_TOKEN_NUMBER, read_base, "baseTimeNanoseconds is not a time"},
        {"deviceProperties", WT_TOKEN_ARRAY, read_devices, NULL},
        {"distributedInfo", WT_TOKEN_OBJECT, read_rank, NULL},
        {"warptape", WT_TOKEN_OBJECT, read_gaps, NULL},
        {"host_name", WT_TOKEN_TEXT, read_host, NULL},
        {"schemaVersion", WT_TOKEN_NUMBER, read_schema, NULL},
        {"session_id", WT_TOKEN_TEXT, read_session, NULL},
    };
    while (!trace->error && wt_json_tokens_next(tokens) == WT_TOKEN_KEY) {
        const struct part *part = NULL;
        for (size_t i = 0; i < WT_COUNT(parts); i++)
            if (wt_json_tokens_is(tokens, parts[i].key)) part = &parts[i];
        const enum wt_token token = wt_json_tokens_next(tokens);
        if (part && (token == part->token || (token == WT_TOKEN_TEXT && part->token == WT_TOKEN_NUMBER)))
            part->read(trace, tokens);
        else if (part && part->otherwise)
            wt_json_tokens_refuse(tokens, part->otherwise);
        else
            wt_json_tokens_skip(tokens, token);
    }
}

void wt_kineto_parse(struct wt_kineto_trace *trace, struct wt_json_tokens *tokens) {
    const enum wt_token token = wt_json_tokens_next(tokens);
    if (token == WT_TOKEN_OBJECT)
        read_header(trace, tokens);
    else if (token == WT_TOKEN_ARRAY)
        read_events(trace, tokens);
    else
        wt_json_tokens_refuse(tokens, "a trace is an object, or a list of events");
    if (!trace->error) wt_json_tokens_next(tokens);
}
