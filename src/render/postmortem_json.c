/* The post-mortem as docs/last.md lays it out for programs. */
#include <inttypes.h>

#include "analysis/demangle.h"
#include "analysis/pass.h"
#include "render/json.h"
#include "render/postmortem.h"
#include "render/postmortem_words.h"
#include "tape/layout.h"

enum { SCHEMA = 1, MAX_FRAMES = 256 };

struct writing {
    struct wt_json json;
    const struct wt_postmortem *postmortem;
    const struct wt_dictionary *dictionary;
    const struct wt_last_process *process; /* being written */
    bool failed;
};

typedef void put_members(struct writing *to, const void *item);

static void put_object(struct writing *to, const char *key, const void *item, put_members *put) {
    wt_json_open(&to->json, key, '{');
    put(to, item);
    wt_json_close(&to->json, '}');
}

static void put_objects(struct writing *to, const char *key, const void *items, size_t count, size_t item_bytes,
                        put_members *put) {
    wt_json_open(&to->json, key, '[');
    for (size_t i = 0; i < count && !ferror(to->json.out); i++)
        put_object(to, NULL, (const char *)items + i * item_bytes, put);
    wt_json_close(&to->json, ']');
}

#define PUT_OBJECTS(to, key, array, put) put_objects(to, key, (array).items, (array).count, sizeof *(array).items, put)

static void put_number(struct writing *to, const char *key, uint64_t value) { wt_json_integer(&to->json, key, value); }

static void put_string(struct writing *to, const char *key, uint64_t string) {
    wt_json_text(&to->json, key, wt_optional_text(to->dictionary, string));
}

static void put_demangled(struct writing *to, const char *key, uint64_t string) {
    char *name = string ? wt_demangle(wt_dictionary_string(to->dictionary, string)) : NULL;
    to->failed |= string && !name;
    wt_json_text(&to->json, key, name);
    free(name);
}

static void put_scope(struct writing *to, uint64_t scope) {
    const char *names[WT_MAX_SCOPE_PATH];
    const size_t count = wt_scope_path(to->dictionary, scope, names);
    wt_json_open(&to->json, "scope", '[');
    for (size_t i = 0; i < count; i++) wt_json_text(&to->json, NULL, names[i]);
    wt_json_close(&to->json, ']');
}

static void put_graph_kernel(struct writing *to, const void *item) {
    const struct wt_graph_kernel *kernel = item;
    put_demangled(to, "name", kernel->name);
    put_number(to, "count", kernel->count);
}

static void put_work(struct writing *to, const struct wt_operation *operation) {
    const struct wt_shape *shape = wt_dictionary_shape(to->dictionary, operation->shape);
    if (shape) {
        put_demangled(to, "name", shape->name);
        put_string(to, "symbol", shape->name);
        wt_json_dimensions(&to->json, "grid", shape->grid_x, shape->grid_y, shape->grid_z);
        wt_json_dimensions(&to->json, "block", shape->block_x, shape->block_y, shape->block_z);
        wt_json_dimensions(&to->json, "cluster", shape->cluster_x, shape->cluster_y, shape->cluster_z);
        put_number(to, "dynamic_shared_bytes", shape->dynamic_shared_bytes);
    }
    if (operation->graph) put_number(to, "graph", operation->graph);
    if (operation->category == WT_CATEGORY_GRAPH_LAUNCH) {
        const struct wt_graph_kernel *kernels;
        const size_t count = wt_last_graph_kernels(to->process, operation->contents, &kernels);
        put_number(to, "kernels", operation->kernels);
        put_objects(to, "graph_kernels", kernels, count, sizeof *kernels, put_graph_kernel);
    } else if (operation->category == WT_CATEGORY_COPY || operation->category == WT_CATEGORY_MEMSET) {
        put_number(to, "bytes", operation->bytes);
        if (operation->direction && operation->direction < WT_COUNT(wt_direction_words))
            wt_json_text(&to->json, "direction", wt_direction_words[operation->direction].key);
    } else if (operation->category == WT_CATEGORY_STREAM_WAIT) {
        put_number(to, "awaited_stream", operation->awaited_stream);
        put_number(to, "awaited_sequence", operation->awaited_sequence);
    }
}

static void put_launch(struct writing *to, const void *item) {
    const struct wt_last_launch *launch = item;
    const struct wt_operation *operation = &launch->operation;
    wt_json_text(&to->json, "status", wt_status_words[launch->status]);
    put_number(to, "sequence", operation->sequence);
    put_number(to, "time_ns", operation->start_ns);
    wt_json_text(&to->json, "category",
                 wt_category_words[operation->category < WT_CATEGORY_COUNT ? operation->category : 0].key);
    put_string(to, "function", operation->function);
    put_number(to, "thread", operation->thread);
    put_scope(to, operation->scope);
    put_work(to, operation);
}

static void put_stream(struct writing *to, const void *item) {
    static const char *const states[] = {
        [WT_STREAM_IDLE] = "idle", [WT_STREAM_BUSY] = "busy", [WT_STREAM_UNKNOWN] = "unknown"};
    const struct wt_last_stream *stream = item;
    const struct wt_progress *progress = &stream->progress;
    put_number(to, "id", progress->stream);
    put_number(to, "device", progress->device);
    wt_json_text(&to->json, "state", states[wt_min(progress->state, WT_STREAM_UNKNOWN)]);
    put_number(to, "issued", progress->issued);
    put_number(to, "finished", progress->finished);
    put_number(to, "since_ns", progress->since_ns);
    wt_json_boolean(&to->json, "stuck", stream->stuck);
    wt_json_boolean(&to->json, "persistent", stream->persistent);
    if (!to->process->detailed) return;
    put_number(to, "behind_stream", stream->behind_stream);
    put_objects(to, "suspects", stream->suspects ? &stream->launches.items[stream->first_suspect] : NULL,
                stream->suspects, sizeof *stream->launches.items, put_launch);
    put_number(to, "suspects_missing", stream->suspects_missing);
    PUT_OBJECTS(to, "launches", stream->launches, put_launch);
}

static void put_python_frame(struct writing *to, const void *item) {
    const struct wt_frame *frame = item;
    put_string(to, "file", frame->module);
    if (frame->offset) put_number(to, "line", frame->offset);
    put_string(to, "function", frame->symbol);
}

static void put_native_frame(struct writing *to, const void *item) {
    const struct wt_frame *frame = item;
    put_demangled(to, "function", frame->symbol);
    put_string(to, "module", frame->module);
    put_number(to, "offset", frame->offset);
}

static void put_stack(struct writing *to, const char *key, uint64_t stack, put_members *put) {
    if (!stack || !to->process->detailed) return;
    wt_json_open(&to->json, key, '[');
    const struct wt_frame *frame = wt_programs_frame(to->dictionary, stack);
    for (size_t i = 0; frame && i < MAX_FRAMES; i++, frame = wt_programs_frame(to->dictionary, frame->caller))
        put_object(to, NULL, frame, put);
    wt_json_close(&to->json, ']');
}

static void put_thread(struct writing *to, const void *item) {
    const struct wt_last_thread *thread = item;
    put_number(to, "id", thread->id);
    put_string(to, "name", thread->name);
    put_string(to, "waiting_in", thread->waiting.function);
    put_number(to, "since_ns", thread->waiting.since_ns);
    put_number(to, "stream", thread->waiting.stream);
    put_scope(to, thread->waiting.scope);
    put_stack(to, "python", thread->python, put_python_frame);
    put_stack(to, "native", thread->native, put_native_frame);
}

static void put_call(struct writing *to, const struct wt_incident *incident) {
    if (!incident->function) return;
    put_string(to, "function", incident->function);
    put_number(to, "thread", incident->thread);
    put_scope(to, incident->scope);
}

static void put_stall(struct writing *to, const void *item) {
    const struct wt_incident *stall = item;
    put_number(to, "since_ns", stall->since_ns);
    put_number(to, "duration_ns", to->process->stall_ns);
    wt_json_boolean(&to->json, "ended", to->process->stall_ended);
    put_number(to, "stream", stall->stream);
    put_call(to, stall);
}

static void put_failure(struct writing *to, const void *item) {
    const struct wt_incident *failure = item;
    put_number(to, "time_ns", failure->time_ns);
    put_string(to, "error", failure->error);
    put_number(to, "result", failure->result);
    put_call(to, failure);
}

static void put_holding(struct writing *to, const void *item) {
    const struct wt_holding *holding = item;
    put_scope(to, holding->scope);
    put_number(to, "bytes", holding->bytes);
    put_number(to, "allocations", holding->allocations);
    put_number(to, "largest_bytes", holding->largest_bytes);
}

static void put_shortage(struct writing *to, const void *item) {
    const struct wt_last_shortage *shortage = item;
    put_failure(to, &shortage->request);
    put_number(to, "bytes", shortage->request.bytes);
    put_number(to, "failures", shortage->failures);
    wt_json_boolean(&to->json, "recovered", shortage->recovered);
    if (shortage->holdings.count) {
        put_number(to, "held_bytes", shortage->holdings.items->all_bytes);
        wt_json_boolean(&to->json, "lower_bound", shortage->holdings.items->lower_bound == 1);
    }
    PUT_OBJECTS(to, "holdings", shortage->holdings, put_holding);
}

static void put_sample(struct writing *to, const void *item) {
    const struct wt_gpu_sample *sample = item;
    put_number(to, "time_ns", sample->time_ns);
    for (size_t i = 0; i < WT_GAUGE_COUNT; i++) put_number(to, wt_gauge_words[i].key, wt_gauge_of(sample, i));
}

static void put_gpu(struct writing *to, const void *item) {
    const struct wt_last_gpu *gpu = item;
    put_number(to, "device", gpu->device);
    put_number(to, "memory_bytes", gpu->memory_bytes);
    put_objects(to, "samples", gpu->samples, gpu->count, sizeof *gpu->samples, put_sample);
}

static void put_xid(struct writing *to, const void *item) {
    const struct wt_xid *xid = item;
    const struct wt_xid_meaning *meaning = wt_xid_meaning(xid->xid);
    put_number(to, "time_ns", xid->time_ns);
    put_number(to, "device", xid->device);
    put_number(to, "xid", xid->xid);
    wt_json_text(&to->json, "meaning", meaning ? meaning->text : NULL);
}

static void put_gpu_event(struct writing *to, const void *item) {
    const struct wt_gpu_event *event = item;
    put_number(to, "time_ns", event->time_ns);
    put_number(to, "device", event->device);
    wt_json_text(&to->json, "event", event->event == WT_GPU_EVENT_FAULT ? "fault" : "reset");
}

static void put_owner(struct writing *to, const char *run_key, const struct wt_last_owner *owner) {
    wt_json_text(&to->json, run_key, wt_clause(WT_RUN_FORMAT, owner->stream->run).text);
    put_number(to, "pid", owner->pid);
    wt_json_text(&to->json, "host", owner->host);
    wt_json_text(&to->json, "command", owner->command);
    if (owner->stream->end.ending) put_number(to, "end_ns", owner->last_ns);
    put_number(to, "exit_status", owner->exit_status);
    put_number(to, "signal", owner->signal);
}

static void put_run(struct writing *to, const void *item) {
    put_owner(to, "id", *(const struct wt_last_owner *const *)item);
}

static void put_loss(struct writing *to, const void *item) {
    const struct wt_loss *loss = item;
    wt_json_text(&to->json, "reason", wt_name_text(to->dictionary, loss->reason));
    put_number(to, "count", loss->count);
}

static void put_gaps(struct writing *to, const struct wt_last_owner *owner) {
    const struct wt_stream *stream = owner->stream;
    if (wt_losses_in(stream)) {
        wt_json_open(&to->json, "losses", '[');
        for (size_t i = 0; i < stream->losses.count; i++)
            if (wt_or_zero(stream->losses.items[i].count)) put_object(to, NULL, &stream->losses.items[i], put_loss);
        wt_json_close(&to->json, ']');
    }
    const uint64_t paused_ns = wt_last_paused_ns(to->dictionary, owner);
    if (paused_ns) put_number(to, "paused_since_ns", paused_ns);
}

static void put_process(struct writing *to, const void *item) {
    static const char *const lives[] = {[WT_LIFE_UNKNOWN] = "unknown",
                                        [WT_LIFE_RUNNING] = "running",
                                        [WT_LIFE_EXITED] = "exit",
                                        [WT_LIFE_VANISHED] = "vanished"};
    const struct wt_last_process *process = to->process = *(const struct wt_last_process *const *)item;
    wt_json_text(&to->json, "verdict", wt_verdict_words[process->verdict].key);
    put_number(to, "rank", process->owner.rank);
    put_owner(to, "run", &process->owner);
    wt_json_text(&to->json, "ending", lives[process->owner.life]);
    wt_json_boolean(&to->json, "watched", process->watched);
    wt_json_boolean(&to->json, "detailed", process->detailed);
    put_number(to, "group", process->group);
    put_number(to, "time_ns", process->time_ns);
    if (process->stall.time_ns) put_object(to, "stall", &process->stall, put_stall);
    if (process->fault.time_ns) put_object(to, "fault", &process->fault, put_failure);
    if (process->shortage.request.time_ns) put_object(to, "out_of_memory", &process->shortage, put_shortage);
    PUT_OBJECTS(to, "streams", process->streams, put_stream);
    PUT_OBJECTS(to, "threads", process->threads, put_thread);
    PUT_OBJECTS(to, "xids", process->xids, put_xid);
    if (process->gpu_event.time_ns) put_object(to, "gpu_event", &process->gpu_event, put_gpu_event);
    put_gaps(to, &process->owner);
    if (!process->detailed) return;
    PUT_OBJECTS(to, "telemetry", process->gpus, put_gpu);
    if (!process->host_sample.time_ns) return;
    put_number(to, "rss_bytes", process->host_sample.process_rss_bytes);
    put_number(to, "host_available_bytes", process->host_sample.host_available_bytes);
}

static void put_collective(struct writing *to, const void *item) {
    const struct wt_collective *call = item;
    put_string(to, "function", call->function);
    put_number(to, "sequence", call->sequence);
    put_number(to, "bytes", call->bytes);
    put_number(to, "root", call->root);
    put_number(to, "peer", call->peer);
    put_scope(to, call->scope);
}

static void put_finding(struct writing *to, const void *item) {
    static const char *const faults[] = {
        [WT_RANK_MISSING] = "missing", [WT_RANK_MISMATCHED] = "mismatched", [WT_RANK_UNRECORDED] = "unrecorded"};
    const struct wt_rank_finding *finding = item;
    wt_json_text(&to->json, "fault", faults[finding->fault]);
    /* As text, since JSON's numbers hold only 53 bits. */
    wt_json_text(&to->json, "communicator", wt_clause("%016" PRIx64, finding->communicator).text);
    put_number(to, "ranks", finding->ranks);
    put_number(to, "member", finding->member);
    if (finding->stream < to->postmortem->stream_count) {
        const struct wt_last_owner *owner = &to->postmortem->by_stream[finding->stream].owner;
        put_number(to, "rank", owner->rank);
        wt_json_text(&to->json, "host", owner->host);
        put_number(to, "pid", owner->pid);
    }
    put_number(to, "agreeing", finding->agreeing);
    wt_json_boolean(&to->json, "tied", finding->tied);
    wt_json_boolean(&to->json, "victim", finding->victim);
    if (finding->expected.time_ns) put_object(to, "expected", &finding->expected, put_collective);
    if (finding->found.time_ns) put_object(to, "found", &finding->found, put_collective);
}

struct wt_error *wt_render_postmortem_json(FILE *out, const struct wt_postmortem *postmortem) {
    struct wt_headline headline;
    struct writing to = {
        {.out = out}, postmortem, postmortem->dictionary, .failed = !wt_headline_of(postmortem, &headline)};
    if (!to.failed) {
        wt_json_open(&to.json, NULL, '{');
        put_number(&to, "schema", SCHEMA);
        wt_json_text(&to.json, "verdict", wt_verdict_words[postmortem->verdict].key);
        wt_json_text(&to.json, "headline", headline.text);
        wt_json_text(&to.json, "advice", headline.advice);
        PUT_OBJECTS(&to, "runs", postmortem->launchers, put_run);
        PUT_OBJECTS(&to, "ranks", postmortem->ranks.findings, put_finding);
        PUT_OBJECTS(&to, "processes", postmortem->processes, put_process);
        wt_json_close(&to.json, '}');
    }
    wt_headline_deinit(&headline);
    return to.failed ? wt_error_no_memory() : NULL;
}
