/* What each event of a Kineto trace means. Categories that are not listed repeat others, or describe the profiler. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/sums.h"
#include "formats/kineto_trace.h"

enum { MAX_STACK_LINES = 64, MAX_SCOPE_DEPTH = 200 };

#define MAX_DURATION_NS (WT_SECOND * 60 * 60 * 24 * 365)

static char *text_of(const struct wt_bytes *bytes) { return (char *)bytes->items; }

/* NULL if the text begins otherwise. */
static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static uint32_t string(struct wt_kineto_trace *trace, const char *text, size_t length) {
    return (uint32_t)wt_dictionary_add_text(&trace->stream.builder.dictionary, text, length);
}

static uint32_t name_of(struct wt_kineto_trace *trace, const struct wt_kineto_event *event) {
    return string(trace, text_of(&event->name), event->name.count - 1);
}

/* ---- The GPU ---- */

/* Of a path such as "step/forward". */
static uint64_t scope_of(struct wt_kineto_trace *trace, const char *path) {
    uint64_t id = 0;
    for (size_t depth = 1; *path; depth++) {
        const size_t length = depth < MAX_SCOPE_DEPTH ? strcspn(path, "/") : strlen(path);
        const struct wt_scope scope = {id, string(trace, path, length), 0};
        id = wt_dictionary_add(&trace->stream.builder.dictionary, WT_KIND_SCOPE, &scope);
        path += length + (path[length] == '/');
    }
    return id;
}

static struct wt_kineto_correlated begin_work(struct wt_kineto_trace *trace, const struct wt_kineto_event *event,
                                              enum wt_kind kind) {
    const struct wt_kineto_numbers *is = &event->is;
    struct wt_kineto_correlated row;
    memset(&row, 0, sizeof row);
    row.correlation = is->correlation;
    row.position = trace->events;
    row.turn = WT_KINETO_WORK;
    row.kind = kind;
    row.work = (struct wt_work){is->start_ns,
                                is->duration_ns,
                                is->device != WT_ABSENT ? is->device : is->pid,
                                is->context,
                                is->stream != WT_ABSENT ? is->stream : is->tid,
                                is->correlation,
                                .scope = scope_of(trace, text_of(&event->scope)),
                                .graph = wt_or_zero(is->graph),
                                .graph_node = wt_or_zero(is->graph_node)};
    return row;
}

/* Kineto gives only the sum of static and dynamic shared memory. */
static uint64_t add_shape(struct wt_kineto_trace *trace, const struct wt_kineto_numbers *is, uint64_t name) {
    const struct wt_shape shape = {name,          is->grid[0],      is->grid[1], is->grid[2], is->block[0],
                                   is->block[1],  is->block[2],     WT_ABSENT,   WT_ABSENT,   WT_ABSENT,
                                   is->registers, is->shared_bytes, WT_ABSENT,   WT_ABSENT,   WT_ABSENT};
    return wt_dictionary_add(&trace->stream.builder.dictionary, WT_KIND_SHAPE, &shape);
}

static void take_kernel(struct wt_kineto_trace *trace, const struct wt_kineto_event *event) {
    struct wt_kineto_correlated row = begin_work(trace, event, WT_KIND_KERNEL);
    row.kernel.shape = add_shape(trace, &event->is, name_of(trace, event));
    wt_sort_add(&trace->by_correlation, &row);
}

/* Of the words after `sign`, as in "Memcpy HtoD (Pageable -> Device)". */
static enum wt_memory_kind memory_after(const char *name, const char *sign) {
    static const char *const words[] = {[WT_MEMORY_PAGEABLE] = "Pageable",
                                        [WT_MEMORY_PINNED] = "Pinned",
                                        [WT_MEMORY_DEVICE] = "Device",
                                        [WT_MEMORY_MANAGED] = "Managed"};
    const char *found = strstr(name, sign);
    for (size_t i = 1; found && i < WT_COUNT(words); i++)
        if (after(found + strlen(sign), words[i])) return i;
    return WT_MEMORY_UNKNOWN;
}

static enum wt_direction direction_of(const char *name) {
    static const struct {
        const char *word;
        enum wt_direction direction;
    } directions[] = {
        {"HtoD", WT_DIRECTION_TO_DEVICE},
        {"DtoH", WT_DIRECTION_TO_HOST},
        {"DtoD", WT_DIRECTION_ON_DEVICE},
        {"HtoH", WT_DIRECTION_ON_HOST},
        {"PtoP", WT_DIRECTION_PEER},
        {"HtoA", WT_DIRECTION_TO_DEVICE},
        {"AtoH", WT_DIRECTION_TO_HOST},
        {"AtoA", WT_DIRECTION_ON_DEVICE},
        {"AtoD", WT_DIRECTION_ON_DEVICE},
        {"DtoA", WT_DIRECTION_ON_DEVICE},
        {"HostToDevice", WT_DIRECTION_TO_DEVICE},
        {"DeviceToHost", WT_DIRECTION_TO_HOST},
        {"DeviceToDevice", WT_DIRECTION_ON_DEVICE},
    };
    for (size_t i = 0; i < WT_COUNT(directions); i++)
        if (strstr(name, directions[i].word)) return directions[i].direction;
    return WT_DIRECTION_UNKNOWN;
}

static void take_copy(struct wt_kineto_trace *trace, const struct wt_kineto_event *event) {
    const char *name = text_of(&event->name);
    struct wt_kineto_correlated row = begin_work(trace, event, WT_KIND_COPY);
    row.copy.bytes = event->is.bytes;
    row.copy.direction = direction_of(name);
    row.copy.from_memory = memory_after(name, "(");
    row.copy.to_memory = memory_after(name, "-> ");
    row.copy.from_device = event->is.from_device;
    row.copy.to_device = event->is.to_device;
    wt_sort_add(&trace->by_correlation, &row);
}

static void take_memset(struct wt_kineto_trace *trace, const struct wt_kineto_event *event) {
    struct wt_kineto_correlated row = begin_work(trace, event, WT_KIND_MEMSET);
    row.memset.bytes = event->is.bytes;
    row.memset.value = WT_ABSENT;
    row.memset.memory = memory_after(text_of(&event->name), "(");
    wt_sort_add(&trace->by_correlation, &row);
}

/* A graph that ran as a whole, in warptape's exports. */
static void take_graph(struct wt_kineto_trace *trace, const struct wt_kineto_event *event) {
    const struct wt_kineto_correlated row = begin_work(trace, event, WT_KIND_GRAPH);
    wt_sort_add(&trace->by_correlation, &row);
}

static void take_wait(struct wt_kineto_trace *trace, const struct wt_kineto_event *event) {
    struct wt_kineto_correlated row = begin_work(trace, event, WT_KIND_NONE);
    row.turn = WT_KINETO_WAIT;
    if (after(text_of(&event->name), "Stream")) wt_sort_add(&trace->by_correlation, &row);
}

/* ---- The host ---- */

static struct wt_kineto_host_event begin_host(struct wt_kineto_trace *trace, const struct wt_kineto_event *event,
                                              enum wt_kineto_type type, uint32_t name) {
    const struct wt_kineto_numbers *is = &event->is;
    trace->several_pids |= trace->pid != WT_ABSENT && is->pid != WT_ABSENT && is->pid != trace->pid;
    trace->pid = wt_min(trace->pid, is->pid);
    return (struct wt_kineto_host_event){is->start_ns, is->duration_ns, is->tid, trace->events, type,
                                         name,         .memory = {0}};
}

static void add_call(struct wt_kineto_trace *trace, const struct wt_kineto_event *event, enum wt_kineto_type type) {
    struct wt_kineto_host_event host = begin_host(trace, event, type, name_of(trace, event));
    host.call.correlation = event->is.correlation;
    host.call.bytes = event->is.bytes;
    host.call.captured = event->is.captured == 1;
    /* The grid of hipExtModuleLaunchKernel is in threads or in blocks, depending on the release. */
    if (event->is.grid[0] != WT_ABSENT && !strstr(text_of(&event->name), "ExtModule"))
        host.call.shape = add_shape(trace, &event->is, 0);
    wt_sort_add(&trace->by_time, &host);
}

static void take_runtime_call(struct wt_kineto_trace *trace, const struct wt_kineto_event *event) {
    add_call(trace, event, WT_KINETO_RUNTIME_CALL);
}

static void take_driver_call(struct wt_kineto_trace *trace, const struct wt_kineto_event *event) {
    add_call(trace, event, WT_KINETO_DRIVER_CALL);
}

static void take_annotation(struct wt_kineto_trace *trace, const struct wt_kineto_event *event) {
    const enum wt_kineto_type type = after(text_of(&event->name), "ProfilerStep#") ? WT_KINETO_STEP : WT_KINETO_RANGE;
    const struct wt_kineto_host_event host = begin_host(trace, event, type, name_of(trace, event));
    wt_sort_add(&trace->by_time, &host);
}

/* "FILE(LINE): FUNCTION". False for anything else, and for code that is not the program's own. */
static bool parse_line(struct wt_kineto_trace *trace, const char *text, struct wt_frame *link) {
    const char *close = strstr(text, "): "), *open = close ? memrchr(text, '(', (size_t)(close - text)) : NULL;
    if (!open || *text == '<' || after(text, "torch/") || strstr(text, "-packages/") || strstr(text, "/lib/python3"))
        return false;
    *link = (struct wt_frame){0, string(trace, text, (size_t)(open - text)),
                              wt_or_zero(wt_json_decimal(open + 1, (size_t)(close - open - 1), 0)),
                              string(trace, close + 3, strlen(close + 3)), WT_ORIGIN_LINE};
    return true;
}

static void take_python(struct wt_kineto_trace *trace, const struct wt_kineto_event *event) {
    const char *module = after(text_of(&event->name), "nn.Module: ");
    struct wt_frame link = {0};
    if (module) {
        /* Its class, and a number that tells it from others of that class. */
        const char *number = strrchr(module, '_');
        link.symbol = string(trace, module, strlen(module));
        link.module = number ? string(trace, module, (size_t)(number - module)) : link.symbol;
    } else if (!parse_line(trace, text_of(&event->name), &link)) {
        return;
    }
    struct wt_kineto_host_event host =
        begin_host(trace, event, module ? WT_KINETO_MODULE : WT_KINETO_FUNCTION, (uint32_t)link.symbol);
    host.function.place = link.module;
    host.function.line = link.offset;
    wt_sort_add(&trace->by_time, &host);
}

/* Before PyTorch 1.12, an operator has its Python stack, innermost first. This takes the text apart. */
static uint64_t frame_of(struct wt_kineto_trace *trace, const struct wt_bytes *stack) {
    char *const text = text_of(stack);
    if (!*text) return 0;
    const uint32_t number = wt_intern_add(&trace->call_stacks, text, stack->count);
    if (!wt_kineto_check(trace, number)) return 0;
    if (number <= trace->call_stack_frames.count) return trace->call_stack_frames.items[number - 1];
    struct wt_frame links[MAX_STACK_LINES];
    size_t count = 0;
    for (char *rest = text; rest && count < MAX_STACK_LINES;)
        count += parse_line(trace, strsep(&rest, ";"), &links[count]);
    uint64_t frame = 0;
    while (count--) {
        links[count].caller = frame;
        frame = wt_dictionary_add(&trace->stream.builder.dictionary, WT_KIND_FRAME, &links[count]);
    }
    wt_kineto_check(trace, WT_PUSH(&trace->call_stack_frames, frame));
    return frame;
}

static void take_operator(struct wt_kineto_trace *trace, const struct wt_kineto_event *event) {
    const char *name = text_of(&event->name), *node = after(name, "autograd::engine::evaluate_function: ");
    /* PyTorch's own annotations had this category until they got theirs. */
    if (strchr(name, '#') && !strstr(name, "::")) {
        take_annotation(trace, event);
        return;
    }
    const bool backward =
        node || wt_or_zero(event->is.forward_thread) || strcmp(name, "torch::autograd::AccumulateGrad") == 0;
    struct wt_kineto_host_event host = begin_host(trace, event, backward ? WT_KINETO_BACKWARD : WT_KINETO_OPERATOR,
                                                  node ? string(trace, node, strlen(node)) : name_of(trace, event));
    host.operation.sequence = event->is.sequence;
    host.operation.stack = frame_of(trace, &event->call_stack);
    wt_sort_add(&trace->by_time, &host);
}

/* The schema of 2021 has one category for operators and annotations. */
static void take_operator_or_annotation(struct wt_kineto_trace *trace, const struct wt_kineto_event *event) {
    const char *name = text_of(&event->name);
    if (strstr(name, "::") || after(name, "detach") || wt_or_zero(event->is.forward_thread))
        take_operator(trace, event);
    else
        take_annotation(trace, event);
}

static void take_memory(struct wt_kineto_trace *trace, const struct wt_kineto_event *event) {
    const struct wt_kineto_numbers *is = &event->is;
    struct wt_kineto_host_event host = begin_host(trace, event, WT_KINETO_MEMORY, 0);
    host.memory.freed = is->decrease == 1;
    host.memory.bytes = is->change;
    host.memory.address = is->address;
    host.memory.allocated_bytes = is->allocated_bytes;
    host.memory.reserved_bytes = is->reserved_bytes;
    host.memory.device = is->device_type ? is->device_id : WT_ABSENT;
    wt_sort_add(&trace->by_time, &host);
}

static void take_mark(struct wt_kineto_trace *trace, const struct wt_kineto_event *event) {
    const struct wt_kineto_host_event host = begin_host(trace, event, WT_KINETO_MARK, name_of(trace, event));
    wt_sort_add(&trace->by_time, &host);
}

/* ---- All events ---- */

static void take_metadata(struct wt_kineto_trace *trace, const struct wt_kineto_event *event) {
    const char *name = text_of(&event->name), *label = text_of(&event->label);
    if (strcmp(name, "process_name") == 0)
        wt_kineto_check(trace, wt_map_put(&trace->process_names, event->is.pid, string(trace, label, strlen(label))));
    if (strcmp(name, "thread_name") != 0 || after(label, "stream ")) return;
    /* "thread 1234 (python)" */
    const char *open = after(label, "thread ") ? strchr(label, '(') : NULL, *close = open ? strrchr(open, ')') : NULL;
    const uint64_t text =
        close ? string(trace, open + 1, (size_t)(close - open - 1)) : string(trace, label, strlen(label));
    wt_kineto_check(trace, wt_map_put(&trace->thread_names, event->is.tid, text));
}

typedef void taker(struct wt_kineto_trace *trace, const struct wt_kineto_event *event);

static taker *find_taker(const struct wt_kineto_event *event) {
    static const struct {
        const char *category;
        taker *take;
    } categories[] = {
        {"cpu_op", take_operator},
        {"python_function", take_python},
        {"cuda_runtime", take_runtime_call},
        {"kernel", take_kernel},
        {"cuda_driver", take_driver_call},
        {"gpu_memcpy", take_copy},
        {"gpu_memset", take_memset},
        {"user_annotation", take_annotation},
        {"cuda_sync", take_wait},
        {"gpu_graph", take_graph},
        {"Operator", take_operator_or_annotation},
        {"Runtime", take_runtime_call},
        {"Kernel", take_kernel},
        {"Memcpy", take_copy},
        {"Memset", take_memset},
    };
    const char *category = text_of(&event->category);
    if (event->phase == 'i' || event->phase == 'I') {
        if (strcmp(text_of(&event->name), "[memory]") == 0) return take_memory;
        return strcmp(category, "cpu_instant_event") == 0 || strcmp(category, "mark") == 0 ? take_mark : NULL;
    }
    if (event->phase != 'X' && event->phase != 'B') return NULL;
    for (size_t i = 0; i < WT_COUNT(categories); i++)
        if (*categories[i].category == *category && strcmp(categories[i].category, category) == 0)
            return categories[i].take;
    return NULL;
}

/* CUPTI leaves 0 for a time that it could not take. If that is the start alone, the duration is the time since 1970. */
static bool is_timed(const struct wt_kineto_numbers *is) {
    return is->duration_ns <= MAX_DURATION_NS && is->start_ns <= INT64_MAX - is->duration_ns &&
           (is->start_ns || is->duration_ns);
}

void wt_kineto_take(struct wt_kineto_trace *trace, struct wt_kineto_event *event) {
    struct wt_kineto_numbers *is = &event->is;
    if (event->phase == 'M') take_metadata(trace, event);
    taker *take = find_taker(event);
    if (!take) return;
    /* Kineto writes no "B", whose end would be another event. */
    if (event->phase != 'X') is->duration_ns = event->phase == 'B' ? WT_ABSENT : 0;
    if (!is_timed(is)) {
        trace->untimed_work += take == take_kernel || take == take_copy || take == take_memset || take == take_graph;
        trace->untimed++;
        return;
    }
    trace->first_ns = wt_min(trace->first_ns, is->start_ns);
    trace->last_ns = wt_max(trace->last_ns, is->start_ns + is->duration_ns);
    trace->events++;
    take(trace, event);
}
