#include "watch/operations.h"

#include <string.h>

#include "watch/failures.h"
#include "watch/graph_contents.h"
#include "watch/kernel_names.h"
#include "watch/stream_events.h"
#include "watch/watcher.h"

/* What a graph launch counts as, at most, towards the next checkpoint. */
enum { GRAPH_WEIGHT = 16 };

static wt_handle stream_of(const struct wt_watched_call *operation) {
    const unsigned place = operation->form->stream;
    if (place != WT_CONFIGURED_STREAM)
        return wt_wrapper_stream(operation->wrapper, place == WT_DEFAULT_STREAM ? 0 : wt_argument(operation, place));
    const char *config = (const char *)wt_argument(operation, 1);
    uint64_t stream = 0;
    if (config) memcpy(&stream, config + operation->form->stream_offset, sizeof stream);
    return wt_wrapper_stream(operation->wrapper, stream);
}

/* ---- Launches ---- */

void wt_describe_kernel(struct wt_watched_call *operation, wt_handle function, const uint64_t shape[7]) {
    wt_launch_describe(&operation->event, wt_kernel_name(function, operation->result == WT_RESULT_SUCCESS), shape);
    /* A launch that fails can have asked for more than fits. */
    for (int i = 0; i < 3; i++)
        if ((uint32_t)shape[3 + i] > UINT16_MAX) operation->event.launch.block[i] = UINT16_MAX;
}

void wt_describe_launch(struct wt_watched_call *operation) {
    wt_describe_kernel(operation, (wt_handle)wt_argument(operation, 1), operation->arguments + 1);
}

void wt_describe_replay(struct wt_watched_call *operation) {
    const struct wt_replay replay = wt_graphs_replay((wt_handle)wt_argument(operation, 1));
    if (!operation->event.captured) operation->event.graph = replay.graph;
    operation->event.replay.contents = replay.contents;
    operation->event.replay.kernels = replay.kernels;
}

/* ---- Memory ---- */

static uint64_t pointer_at(const struct wt_watched_call *operation, unsigned place) {
    if (!operation->form->returns) return wt_argument(operation, place);
    return operation->result == WT_RESULT_SUCCESS ? *(const uint64_t *)wt_argument(operation, place) : WT_ABSENT;
}

void wt_describe_memory(struct wt_watched_call *operation) {
    const struct wt_operation_form *form = operation->form;
    operation->event.memory.bytes = !form->bytes ? WT_ABSENT
                                                 : wt_argument(operation, form->bytes) * (form->unit ? form->unit : 1) *
                                                       (form->rows ? wt_argument(operation, form->rows) : 1);
    operation->event.memory.address = form->address ? pointer_at(operation, form->address) : WT_ABSENT;
    operation->event.memory.handle = form->handle ? pointer_at(operation, form->handle) : 0;
    operation->event.memory.direction = form->direction;
    operation->event.memory.kind = form->kind;
    operation->event.memory.step = form->step;
    /* Pools and virtual memory outlive the context. */
    if (form->returns && !form->stream && !form->step && operation->result == WT_RESULT_SUCCESS)
        operation->event.memory.context = (uint8_t)wt_streams_current_context();
}

void wt_describe_pitched(struct wt_watched_call *operation) {
    wt_describe_memory(operation);
    if (operation->result == WT_RESULT_SUCCESS)
        operation->event.memory.bytes = *(const size_t *)wt_argument(operation, 2) * wt_argument(operation, 4);
}

void wt_describe_sides(struct wt_watched_call *operation, bool from_host, bool to_host) {
    static const uint8_t by_host[2][2] = {{WT_DIRECTION_ON_DEVICE, WT_DIRECTION_TO_HOST},
                                          {WT_DIRECTION_TO_DEVICE, WT_DIRECTION_ON_HOST}};
    if (!operation->form->direction) operation->event.memory.direction = by_host[from_host][to_host];
}

void wt_describe_batch(struct wt_watched_call *operation) {
    wt_describe_memory(operation);
    if (operation->result != WT_RESULT_SUCCESS) return;
    operation->event.memory.bytes = 0;
    for (size_t i = 0; i < wt_argument(operation, 4); i++)
        operation->event.memory.bytes += ((const size_t *)wt_argument(operation, 3))[i];
}

/* ---- Waiting ---- */

static void set_awaited(struct wt_watched_call *operation, struct wt_stream_place place) {
    operation->event.awaited.stream = wt_stream_id(place.stream);
    operation->event.awaited.sequence = wt_stream_sequence(place);
}

void wt_describe_wait(struct wt_watched_call *operation) { set_awaited(operation, (struct wt_stream_place){0}); }
void wt_describe_event_wait(struct wt_watched_call *operation) {
    const struct wt_stream_place place = wt_events_place((wt_handle)wt_argument(operation, 2));
    set_awaited(operation, place);
    if (operation->result == WT_RESULT_SUCCESS && !operation->event.captured)
        wt_stream_follow(operation->stream, place);
}

/* ---- The course of a call ---- */

/* A thread can wait here, when the stream's queue is full, and then shows as being in the call that it made. */
void wt_operation_checkpoint(struct wt_wrapper *wrapper, struct wt_stream_place place) {
    struct wt_log_call call;
    if (!wt_log_enter(&call, &wrapper->function, wt_stream_id(place.stream))) return;
    wt_stream_checkpoint(place);
    wt_log_leave(&call);
}

static void place_on_stream(struct wt_watched_call *operation, wt_handle handle) {
    wt_handle graph;
    if ((operation->event.captured = wt_streams_capture_of(handle, &graph)))
        operation->event.graph = wt_graphs_number(graph);
    else if (!operation->stream)
        operation->stream = wt_streams_open(handle);
}

static void conclude(struct wt_watched_call *operation, const struct wt_log_call *call, wt_handle handle) {
    struct wt_operation_event *event = &operation->event;
    const bool succeeded = operation->result == WT_RESULT_SUCCESS;
    if (succeeded && !wt_watcher_start(operation->wrapper->vendor)) return;
    if (succeeded && handle) place_on_stream(operation, handle);
    event->stream = wt_stream_id(operation->stream);
    if (operation->form->describe) operation->form->describe(operation);
    if (!succeeded) {
        wt_failure_send(operation->wrapper->vendor, call, event, operation->result);
        return;
    }
    struct wt_stream_place place = {0};
    if (operation->form->queues && operation->stream && !event->captured) {
        const bool replays = operation->wrapper->function.category == WT_CATEGORY_GRAPH_LAUNCH;
        place = wt_stream_issue(operation->stream, replays ? wt_min(event->replay.kernels, GRAPH_WEIGHT) : 1);
        /* Other threads' work may have got in behind it, and have a lower number. */
        if (operation->form->blocks && event->memory.direction == WT_DIRECTION_TO_HOST && event->memory.bytes)
            wt_stream_confirm(place.number == operation->ahead + 1
                                  ? place
                                  : (struct wt_stream_place){place.stream, operation->ahead});
        event->checkpoint = wt_stream_wants_checkpoint(place);
    }
    event->sequence = wt_stream_sequence(place);
    wt_log_operation(call, event, NULL);
    if (event->checkpoint) wt_operation_checkpoint(operation->wrapper, place);
}

static struct wt_watched_call begin(struct wt_wrapper *wrapper, const uint64_t *arguments) {
    return (struct wt_watched_call){wrapper, wrapper->rule->form, arguments, .event = {.sequence = WT_ABSENT}};
}

static int pass_on(const struct wt_wrapper *wrapper, const uint64_t *arguments, bool wide) {
    return wide ? wt_wrapper_call_wide(wrapper, arguments) : wt_wrapper_call(wrapper, arguments);
}

/* Makes the call. False if it is not to be logged. */
static bool perform(struct wt_watched_call *operation, struct wt_log_call *call, const struct wt_gpu_stream *waits_on,
                    bool wide) {
    const bool logged = wt_log_enter(call, &operation->wrapper->function, wt_stream_id(waits_on));
    operation->result = pass_on(operation->wrapper, operation->arguments, wide);
    if (logged) operation->event.end_ns = wt_log_leave(call);
    return logged;
}

static int handle_call(struct wt_wrapper *wrapper, const uint64_t *arguments, bool wide) {
    struct wt_watched_call operation = begin(wrapper, arguments);
    /* Memory is followed through a pause, or what is listed as live afterwards might not be. */
    if (operation.form->queues && wt_watcher_is_paused()) return pass_on(wrapper, arguments, wide);
    wt_handle handle = operation.form->stream ? stream_of(&operation) : NULL;
    operation.stream = handle ? wt_streams_find(handle) : NULL;
    operation.ahead = wt_stream_end(operation.stream).number;
    struct wt_log_call call;
    if (perform(&operation, &call, operation.stream, wide)) conclude(&operation, &call, handle);
    return operation.result;
}

/* In one piece, for the reason in launch_shortcut.c. */
__attribute__((flatten)) int wt_handle_call(struct wt_wrapper *wrapper, const uint64_t *arguments) {
    return handle_call(wrapper, arguments, false);
}

__attribute__((flatten)) int wt_handle_wide_call(struct wt_wrapper *wrapper, const uint64_t *arguments) {
    return handle_call(wrapper, arguments, true);
}

void wt_operation_fail(struct wt_wrapper *wrapper, const uint64_t *arguments, struct wt_log_call call, uint64_t end_ns,
                       int result) {
    struct wt_watched_call operation = begin(wrapper, arguments);
    operation.stream = wt_streams_find(stream_of(&operation));
    operation.result = result;
    operation.event.end_ns = end_ns;
    conclude(&operation, &call, NULL);
}

/* A wait that returns shows that the work before it has finished. */
static int await(struct wt_wrapper *wrapper, const uint64_t *arguments, struct wt_stream_place place,
                 wt_handle handle) {
    struct wt_watched_call operation = begin(wrapper, arguments);
    struct wt_log_call call;
    if (wt_watcher_is_paused()) return wt_wrapper_call(wrapper, arguments);
    operation.stream = handle ? place.stream : NULL;
    if (!perform(&operation, &call, place.stream, false)) return operation.result;
    if (operation.result == WT_RESULT_SUCCESS) wt_stream_confirm(place);
    set_awaited(&operation, place);
    conclude(&operation, &call, handle);
    return operation.result;
}

int wt_await_stream(struct wt_wrapper *wrapper, const uint64_t *arguments) {
    wt_handle handle = wt_wrapper_stream(wrapper, arguments[0]);
    return await(wrapper, arguments, wt_stream_end(wt_streams_find(handle)), handle);
}

int wt_await_event(struct wt_wrapper *wrapper, const uint64_t *arguments) {
    return await(wrapper, arguments, wt_events_place((wt_handle)arguments[0]), NULL);
}

int wt_await_context(struct wt_wrapper *wrapper, const uint64_t *arguments) {
    struct wt_stream_place places[WT_MAX_LANES];
    const size_t count = wt_streams_unfinished(wrapper->rule->form->handle ? (wt_handle)arguments[0] : NULL, places);
    const int result = await(wrapper, arguments, (struct wt_stream_place){0}, NULL);
    for (size_t i = 0; result == WT_RESULT_SUCCESS && i < count; i++) wt_stream_confirm(places[i]);
    return result;
}

/* One launch on each device. The first has the call's time, and the others none. */
int wt_launch_on_devices(struct wt_wrapper *wrapper, const uint64_t *arguments) {
    struct wt_watched_call whole = begin(wrapper, arguments);
    struct wt_log_call call;
    if (wt_watcher_is_paused()) return wt_wrapper_call(wrapper, arguments);
    if (!perform(&whole, &call, NULL, false)) return whole.result;
    if (whole.result != WT_RESULT_SUCCESS) conclude(&whole, &call, NULL);
    for (unsigned i = 0; whole.result == WT_RESULT_SUCCESS && i < (unsigned)arguments[1]; i++) {
        struct wt_watched_call part = whole;
        if (i) part.event.end_ns = WT_ABSENT;
        conclude(&part, &call, wt_wrapper_stream(wrapper, (uintptr_t)whole.form->describe_part(&part, i)));
    }
    return whole.result;
}
