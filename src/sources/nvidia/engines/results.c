#include "sources/nvidia/engines/results.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "recorder/message.h"
#include "recorder/self.h"
#include "recorder/session.h"
#include "sources/nvidia/cupti_library.h"

#define WRITER_PATIENCE_NS (2 * WT_SECOND)
enum { MAX_NOTES = 24 };

static struct {
    atomic_uint engines;
    unsigned yielded;
    bool writer_stalled;
    uint64_t measurements;
    struct wt_parcel parcel;
    struct wt_map noted;
} results;

void wt_results_begin(unsigned engines) {
    results.engines = engines;
    results.yielded = 0;
    results.measurements = 0;
    wt_parcel_clear(&results.parcel);
    wt_map_clear(&results.noted);
}

static const char *why_empty(enum wt_engine engine) {
    switch (engine) {
    case WT_ENGINE_PC: return "no kernel ran long enough while the GPU was traced; lower --pc-period";
    case WT_ENGINE_PM: return "the GPU gave no samples while it was traced; --gpm fills the same tracks more coarsely";
    case WT_ENGINE_SCOPES: return "no pushed range was measured; check --counter-scope and --skip";
    default:
        return "no launch was measured; check --kernel and --skip. Kernels in graphs get only PC samples, so switch "
               "graphs off to measure them";
    }
}

void wt_results_end(void) {
    wt_results_send();
    const unsigned empty = atomic_exchange(&results.engines, 0) & ~results.yielded;
    for (unsigned engine = 1; engine <= empty; engine <<= 1) {
        char name[WT_ENGINES_TEXT_BYTES];
        wt_engines_format(engine, name);
        if (empty & engine) wt_results_note("the %s engine yielded nothing: %s", name, why_empty(engine));
    }
}

unsigned wt_results_engines(void) { return atomic_load_explicit(&results.engines, memory_order_relaxed); }
void wt_results_yielded(enum wt_engine engine) { results.yielded |= engine; }
void wt_results_give_up(enum wt_engine engine) { results.engines &= ~(unsigned)engine; }

struct wt_parcel *wt_results_parcel(void) {
    return &results.parcel;
}
uint64_t wt_results_string(const char *text) { return wt_parcel_string(&results.parcel, text ? text : ""); }

void wt_results_add(enum wt_kind kind, const void *row) {
    wt_parcel_add(&results.parcel, kind, row);
    if (wt_parcel_is_full(&results.parcel)) wt_results_send();
}

void wt_results_send(void) {
    const struct wt_ring *ring = wt_session_ring();
    const uint64_t deadline_ns = wt_monotonic_ns() + (results.writer_stalled ? 0 : WRITER_PATIENCE_NS);
    if (ring && wt_parcel_is_spoilt(&results.parcel)) {
        wt_ring_count_loss(ring, WT_LOSS_JOB_OUT_OF_MEMORY, results.parcel.rows);
        wt_parcel_clear(&results.parcel);
    }
    while (ring && (results.writer_stalled = !wt_parcel_send(&results.parcel, &ring->events, WT_PRIORITY_BULK))) {
        if (wt_monotonic_ns() >= deadline_ns) {
            wt_ring_count_loss(ring, WT_LOSS_RING_FULL, results.parcel.rows);
            break;
        }
        wt_bell_ring(&ring->header->wake_writer);
        wt_sleep_ns(2 * WT_MS);
    }
    wt_parcel_clear(&results.parcel);
}

struct wt_measurement wt_results_measurement(uint32_t device, enum wt_method method) {
    return (struct wt_measurement){.start_ns = wt_wall_ns(),
                                   .measurement = ++results.measurements,
                                   .device = device,
                                   .correlation = WT_ABSENT,
                                   .thread = wt_self_state(wt_self(), 0).thread,
                                   .method = method};
}

void wt_results_note(const char *format, ...) {
    char message[WT_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    const uint64_t key = wt_hash_bytes(message, strlen(message));
    if (results.noted.count < MAX_NOTES && wt_map_get(&results.noted, key) == WT_ABSENT &&
        wt_map_put(&results.noted, key, 1))
        wt_session_note(WT_PROFILE_TOPIC, "%s", message);
}

static const char *remedy(CUptiResult result) {
    switch (result) {
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
        return "its counters need permission; run as root or with CAP_SYS_ADMIN, or load the driver with "
               "NVreg_RestrictProfilingToAdminUsers=0";
    case CUPTI_ERROR_HARDWARE_BUSY:
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
    case CUPTI_ERROR_OLD_PROFILER_API_INITIALIZED:
        return "its counters are in use; pause DCGM (`dcgmi profile --pause`), stop other profilers, and profile one "
               "process on each GPU";
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
        return "it is virtual, and its host has not enabled profiling for it";
    case CUPTI_ERROR_OUT_OF_MEMORY: return "there is too little memory for its buffers; leave more of the GPU free";
    default: return "CUPTI refused; `warptape doctor` checks its version and permissions";
    }
}

bool wt_results_check(enum wt_engine engine, uint32_t device, CUptiResult result) {
    if (result == CUPTI_SUCCESS) return true;
    char name[WT_ENGINES_TEXT_BYTES];
    wt_engines_format(engine, name);
    wt_results_note("profiling with %s has stopped on GPU %u: %s (%s)", name, device, remedy(result),
                    wt_cupti_describe(result));
    wt_results_give_up(engine);
    return false;
}

static void note_unknown(const char *name, const char *nearest) {
    wt_results_note("this GPU has no metric '%s'%s%s; `warptape metrics` lists them", name,
                    *nearest ? ", and the nearest is " : "", nearest);
}

bool wt_results_metrics(struct wt_metrics *metrics, enum wt_engine engine, uint32_t device, const char *chip) {
    const struct wt_options *options = wt_session_options();
    const bool pm = engine == WT_ENGINE_PM;
    const enum wt_metric_set set = pm                           ? WT_METRICS_PM
                                   : engine == WT_ENGINE_SCOPES ? WT_METRICS_SCOPE
                                                                : WT_METRICS_KERNEL;
    const CUptiResult result =
        wt_metrics_init(metrics, chip, set, pm ? options->pm_metrics : options->metrics, note_unknown);
    if (wt_results_check(engine, device, result) && metrics->names.count) return true;
    wt_results_give_up(engine);
    wt_metrics_deinit(metrics);
    return false;
}
