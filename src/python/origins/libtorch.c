#include "python/origins/libtorch.h"

#include <pthread.h>

#include "base/library.h"
#include "python/origins/operators.h"
#include "python/origins/ranges.h"
#include "recorder/interpose.h"

/* at::RecordScope */
enum scope { FUNCTION = 0, BACKWARD_FUNCTION = 1, USER_SCOPE = 7, SCOPES = 10 };

/* It returns an empty std::unique_ptr, which on x86-64 means filling in and returning a hidden first argument. */
typedef void **start_callback(void **result, const void *record);
typedef void end_callback(const void *record);

/* at::RecordFunctionCallback. What it asks for in `needs` is costly: inputs, outputs and ids. */
struct callback {
    start_callback *start;
    end_callback *end;
    double sampling_probability;
    bool scopes[SCOPES], needs[3];
};

static struct registry {
    uint64_t (*add)(struct callback);
    void (*remove)(uint64_t handle);
} registry;

static const struct wt_import registry_imports[] = {
    {"_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE", offsetof(struct registry, add), false},
    {"_ZN2at14removeCallbackEm", offsetof(struct registry, remove), false},
};
static const struct wt_import imports[] = {
    {"_ZNK2at14RecordFunction4nameEv", offsetof(struct wt_libtorch, name), false},
    {"_ZN2at14RecordFunction15currentThreadIdEv", offsetof(struct wt_libtorch, thread), false},
    {"_ZN2at15sequence_number4peekEv", offsetof(struct wt_libtorch, next_sequence), false},
    {"_ZN5torch8autograd25get_current_graph_task_idEv", offsetof(struct wt_libtorch, backward_pass), false},
};

struct wt_libtorch wt_libtorch;

const char *wt_libtorch_load(void) {
#ifdef __x86_64__
    void *library = wt_interpose_find("libtorch_cpu.so*");
#else
    void *library = NULL;
    return "that needs x86-64";
#endif
    if (!library) return "it has not loaded libtorch_cpu.so";
    const bool lacking = wt_library_import(library, registry_imports, WT_COUNT(registry_imports), &registry) ||
                         wt_library_import(library, imports, WT_COUNT(imports), &wt_libtorch);
    return lacking ? "its library lacks a function of RecordFunction" : NULL;
}

/* One callback for each scope, since a record's scope has no accessor that is exported. */
static uint64_t add(enum scope scope, start_callback *start, end_callback *end) {
    struct callback callback = {start, end, 1, {0}, {0}};
    callback.scopes[scope] = true;
    return registry.add(callback);
}

static void **no_context(void **result) {
    *result = NULL;
    return result;
}

static void **start_operator(void **result, const void *record) {
    wt_operators_begin(record);
    return no_context(result);
}

static void **start_node(void **result, const void *record) {
    wt_operators_begin_node(record);
    return no_context(result);
}

static void **start_range(void **result, const void *record) {
    wt_ranges_begin(record);
    return no_context(result);
}

void wt_libtorch_follow(bool on) {
    static uint64_t handles[3];
    static bool following;
    if (on == following) return;
    following = on;
    for (size_t i = 0; !on && i < WT_COUNT(handles); i++) registry.remove(handles[i]);
    if (!on) return;
    handles[0] = add(FUNCTION, start_operator, wt_operators_end);
    handles[1] = add(BACKWARD_FUNCTION, start_node, wt_operators_end);
    handles[2] = add(USER_SCOPE, start_range, wt_ranges_end);
}

/* ---- Where a record keeps its node ---- */

/* More than a record has. Those that are copied lie on the stack, with their callers' frames behind them. */
enum { RECORD_WORDS = 64 };

static struct {
    pthread_t thread;
    uint64_t sequence, handles[2];
    uint64_t node[RECORD_WORDS], plain[RECORD_WORDS];
} probe;
/* In words. 0 if they are not known. */
static size_t sequence_place, thread_place;

static void **copy_node(void **result, const void *record) {
    if (pthread_equal(pthread_self(), probe.thread)) memcpy(probe.node, record, sizeof probe.node);
    return no_context(result);
}

static void **copy_operator(void **result, const void *record) {
    if (pthread_equal(pthread_self(), probe.thread)) memcpy(probe.plain, record, sizeof probe.plain);
    return no_context(result);
}

void wt_libtorch_begin_probe(uint64_t sequence) {
    probe.thread = pthread_self();
    probe.sequence = sequence;
    probe.handles[0] = add(BACKWARD_FUNCTION, copy_node, NULL);
    probe.handles[1] = add(FUNCTION, copy_operator, NULL);
}

bool wt_libtorch_end_probe(void) {
    for (size_t i = 0; i < WT_COUNT(probe.handles); i++) registry.remove(probe.handles[i]);
    /* Unused bytes of a record hold old values. The real sequence number is -1 for that operator, and is followed by
     * the address and count of the inputs: none, or the gradient if a profiler asks for shapes. The forward thread
     * comes later, and is 0 for any operator. */
    for (size_t i = 1; i + 2 < RECORD_WORDS && !sequence_place; i++)
        if (probe.node[i] == probe.sequence && probe.plain[i] == UINT64_MAX && probe.node[i + 2] <= 1)
            sequence_place = i;
    for (size_t i = sequence_place + 3; sequence_place && i < RECORD_WORDS && !thread_place; i++)
        if (probe.node[i] == wt_libtorch.thread() && !probe.plain[i]) thread_place = i;
    return thread_place;
}

bool wt_libtorch_node(const void *record, uint64_t *thread, uint64_t *sequence) {
    if (!thread_place) return false;
    *thread = ((const uint64_t *)record)[thread_place];
    *sequence = ((const uint64_t *)record)[sequence_place];
    return true;
}
