/* A profiler that the program starts by itself, and that uses CUPTI as PyTorch's Kineto does.
 *
 * guest_stop prints what the session received, as `guest` and a line of JSON. Its clock ticks three times a nanosecond
 * and starts at boot, so that a time in any other clock stands out. */
#include <cupti.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

void guest_subscribe(void);
void guest_subscribe_v2(void);
void guest_start(void);
void guest_stop(void);
void guest_finalize(void);
void guest_trace_graphs(void);

#ifdef GUEST_USES_DLSYM
static void *library;
__attribute__((constructor)) static void load(void) { library = dlopen("libcupti.so.13", RTLD_NOW); }
#define CUPTI(function) ((__typeof__(&(function)))dlsym(library, #function))
#else
#define CUPTI(function) function
#endif
#define CHECK(function, ...) check(CUPTI(function)(__VA_ARGS__), #function)

enum { BUFFER_BYTES = 16 << 10, MAX_BUFFERS = 4096, TICKS_PER_NS = 3 };

static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                           CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER};

static CUpti_SubscriberHandle subscriber;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Guarded by `lock`. As in Kineto, buffers are only kept when they complete, and are read after the session. */
static struct {
    struct {
        uint8_t *data;
        size_t valid_bytes;
        bool completed;
    } buffers[MAX_BUFFERS];
    size_t requested, completed, foreign, launch_callbacks, other_callbacks;
    uint64_t start_ticks;
} session;

static void check(CUptiResult result, const char *function) {
    if (result == CUPTI_SUCCESS) return;
    fprintf(stderr, "guest: %s: error %d\n", function, result);
    _exit(98);
}

static uint64_t ticks(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return ((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec) * TICKS_PER_NS;
}

static void on_call(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *details) {
    bool asked_for =
        data == &session && domain == CUPTI_CB_DOMAIN_DRIVER_API && id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel;
    pthread_mutex_lock(&lock);
    if (!asked_for)
        session.other_callbacks++;
    else if (((const CUpti_CallbackData *)details)->callbackSite == CUPTI_API_EXIT)
        session.launch_callbacks++;
    pthread_mutex_unlock(&lock);
}

static void on_request(uint8_t **buffer, size_t *size, size_t *max_records) {
    *buffer = malloc(BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *max_records = 0;
    pthread_mutex_lock(&lock);
    if (!*buffer || session.requested == MAX_BUFFERS) abort();
    memset(*buffer, 0xee, BUFFER_BYTES);
    session.buffers[session.requested++].data = *buffer;
    pthread_mutex_unlock(&lock);
}

static void on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid_bytes) {
    pthread_mutex_lock(&lock);
    size_t i = 0;
    while (i < session.requested && session.buffers[i].data != buffer) i++;
    if (i == session.requested || session.buffers[i].completed) {
        session.foreign++;
    } else {
        session.buffers[i].completed = true;
        session.buffers[i].valid_bytes = valid_bytes;
        session.completed++;
    }
    pthread_mutex_unlock(&lock);
    size_t dropped;
    CHECK(cuptiActivityGetNumDroppedRecords, context, stream, &dropped);
}

void guest_subscribe(void) {
    if (subscriber) return;
    CHECK(cuptiSubscribe, &subscriber, on_call, &session);
}

/* If this is refused, guest_start subscribes in the old way. */
void guest_subscribe_v2(void) {
    const CUptiResult result = CUPTI(cuptiSubscribe_v2)(&subscriber, on_call, &session, NULL);
    printf("subscribe_v2 %s\n", result == CUPTI_ERROR_NOT_SUPPORTED ? "refused" : result ? "failed" : "accepted");
}

static void enable_callback(bool on) {
    CHECK(cuptiEnableCallback, on, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
}

void guest_start(void) {
    guest_subscribe();
    enable_callback(true);
    CHECK(cuptiActivityRegisterTimestampCallback, ticks);
    CHECK(cuptiActivityRegisterCallbacks, on_request, on_complete);
    /* With the lock that on_request takes: CUPTI asks for no buffer here. */
    pthread_mutex_lock(&lock);
    CHECK(cuptiActivityEnable, kinds[0]);
    pthread_mutex_unlock(&lock);
    for (size_t i = 1; i < sizeof kinds / sizeof *kinds; i++) CHECK(cuptiActivityEnable, kinds[i]);
    session.start_ticks = ticks();
}

void guest_trace_graphs(void) { CHECK(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_GRAPH_TRACE); }

static void print_span(const char *kind, const char *name, uint64_t start, uint64_t end, uint32_t correlation) {
    printf("{\"kind\": \"%s\", \"name\": \"%s\", \"start\": %" PRIu64 ", \"end\": %" PRIu64 ", \"correlation\": %u}",
           kind, name, start, end, correlation);
}

static void print_record(const CUpti_Activity *record) {
    const CUpti_ActivityKernel9 *kernel = (const void *)record;
    const CUpti_ActivityMemcpy5 *copy = (const void *)record;
    const CUpti_ActivityAPI *call = (const void *)record;
    const char *name = "";
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        print_span("kernel", kernel->name, kernel->start, kernel->end, kernel->correlationId);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
        print_span("copy", name, copy->start, copy->end, copy->correlationId);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_DRIVER || record->kind == CUPTI_ACTIVITY_KIND_RUNTIME) {
        bool driver = record->kind == CUPTI_ACTIVITY_KIND_DRIVER;
        CHECK(cuptiGetCallbackName, driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API, call->cbid,
              &name);
        print_span("call", name, call->start, call->end, call->correlationId);
    } else {
        printf("{\"kind\": \"unwanted %d\"}", record->kind);
    }
}

static void print_session(void) {
    const char *separator = "";
    printf("guest {\"start\": %" PRIu64 ", \"end\": %" PRIu64 ", \"records\": [", session.start_ticks, ticks());
    for (size_t i = 0; i < session.requested; i++) {
        if (!session.buffers[i].completed) continue;
        CUpti_Activity *record = NULL;
        while (!CUPTI(cuptiActivityGetNextRecord)(session.buffers[i].data, session.buffers[i].valid_bytes, &record)) {
            fputs(separator, stdout);
            print_record(record);
            separator = ", ";
        }
        free(session.buffers[i].data);
    }
    printf("], \"held_buffers\": %zu, \"foreign_buffers\": %zu, \"launch_callbacks\": %zu, \"other_callbacks\": %zu}\n",
           session.requested - session.completed, session.foreign, session.launch_callbacks, session.other_callbacks);
}

void guest_stop(void) {
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) CHECK(cuptiActivityDisable, kinds[i]);
    enable_callback(false);
    pthread_mutex_lock(&lock);
    bool holds_buffers = session.requested > 0;
    pthread_mutex_unlock(&lock);
    if (holds_buffers) CHECK(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    pthread_mutex_lock(&lock);
    print_session();
    memset(&session, 0, sizeof session);
    pthread_mutex_unlock(&lock);
}

void guest_finalize(void) {
    CHECK(cuptiUnsubscribe, subscriber);
    subscriber = NULL;
    check(CUPTI(cuptiFinalize)(), "cuptiFinalize");
}
