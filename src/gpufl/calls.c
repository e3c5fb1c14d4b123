/* What a program calls inside a session. Whatever the logs need beyond a tape's own records travels as a mark. */
#include <pthread.h>
#include <stdarg.h>
#include <string.h>

#include "base/clock.h"
#include "gpufl/state.h"
#include "tape/gpufl_session.h"

enum { MAX_EXTERNALS = 64, MAX_COUNTERS = 1024, MAX_COUNTER_NAME = 96, MAX_MARK_BYTES = 4096 };

#define MAX_AMOUNT (INT64_C(1) << 40)

/* Guards the window, and additions to the counters. It may be taken while the session's lock is held. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void wt_gpufl_calls_reset(void) { lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER; }

static WT_PRINTF(1, 2) void mark(const char *format, ...) {
    if (!wt_gpufl_state.serial) return;
    char name[MAX_MARK_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    wt_mark(name);
}

void wt_gpufl_system_start(const char *name) { mark(WT_GPUFL_SYSTEM_START " %s", name ? name : "system"); }

void wt_gpufl_system_stop(const char *name) { mark(WT_GPUFL_SYSTEM_STOP " %s", name ? name : "system"); }

/* ---- Scopes ---- */

/* This thread's open scopes. Sampling began with the one at `sampled_depth`, in the session `sampled_serial`. */
static _Thread_local uint64_t depth, sampled_depth, sampled_serial;

uint64_t wt_gpufl_scope_begin(const char *name, const char *tag, uint32_t repeat, uint32_t warmup) {
    const uint64_t scope = wt_scope_begin(name, tag), serial = wt_gpufl_state.serial;
    if (repeat || warmup) mark(WT_GPUFL_REPEAT " %" PRIu32 " %" PRIu32, repeat, warmup);
    depth++;
    if (serial && serial != sampled_serial && wt_gpufl_state.sample_in_scopes) {
        sampled_depth = depth;
        sampled_serial = serial;
        mark(WT_GPUFL_SCOPES_OPEN " 1");
    }
    return scope;
}

void wt_gpufl_scope_end(uint64_t scope) {
    if (sampled_serial && depth == sampled_depth) {
        if (sampled_serial == wt_gpufl_state.serial) mark(WT_GPUFL_SCOPES_OPEN " 0");
        sampled_serial = 0;
    }
    depth -= depth > 0;
    wt_scope_end(scope);
}

/* ---- External correlation ---- */

static _Thread_local struct {
    struct external {
        uint32_t kind;
        uint64_t id;
    } stack[MAX_EXTERNALS];
    size_t count, overflow;
} externals;

static void state_external(void) {
    const struct external top = externals.count ? externals.stack[externals.count - 1] : (struct external){0};
    if (wt_gpufl_state.external) mark(WT_GPUFL_EXTERNAL " %" PRIu32 " %" PRIu64, top.kind, top.id);
}

void wt_gpufl_external_push(uint32_t kind, uint64_t id) {
    if (externals.count == MAX_EXTERNALS) {
        externals.overflow++;
        return;
    }
    externals.stack[externals.count++] = (struct external){kind, id};
    state_external();
}

void wt_gpufl_external_pop(uint32_t kind) {
    if (externals.overflow) {
        externals.overflow--;
        return;
    }
    for (size_t i = externals.count; i-- > 0;) {
        if (externals.stack[i].kind != kind) continue;
        memmove(&externals.stack[i], &externals.stack[i + 1], (--externals.count - i) * sizeof externals.stack[0]);
        state_external();
        return;
    }
}

/* ---- Counters ---- */

static struct counter {
    char name[MAX_COUNTER_NAME + 1];
    _Atomic uint64_t total;
} counters[MAX_COUNTERS];
/* A name is complete before it is counted here, so finding one takes no lock. */
static _Atomic uint32_t counter_count;

static uint32_t look_up(const char *name) {
    for (uint32_t i = 0, count = counter_count; i < count; i++)
        if (strcmp(counters[i].name, name) == 0) return i + 1;
    return 0;
}

uint32_t wt_gpufl_counter_find(const char *name) {
    static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-";
    const size_t length = name ? strspn(name, allowed) : 0;
    if (!length || length > MAX_COUNTER_NAME || name[length]) return 0;
    uint32_t number = look_up(name);
    if (number) return number;
    pthread_mutex_lock(&lock);
    if (!(number = look_up(name)) && counter_count < MAX_COUNTERS) {
        memcpy(counters[counter_count].name, name, length + 1);
        number = ++counter_count;
    }
    pthread_mutex_unlock(&lock);
    return number;
}

void wt_gpufl_counters_reset(void) {
    for (uint32_t i = 0, count = counter_count; i < count; i++) counters[i].total = 0;
}

void wt_gpufl_counter_add(uint32_t number, int64_t amount) {
    if (!wt_gpufl_state.serial || !number || number > counter_count || amount < 1 || amount > MAX_AMOUNT) return;
    struct counter *counter = &counters[number - 1];
    const uint64_t before = atomic_fetch_add(&counter->total, (uint64_t)amount);
    wt_counter_set(counter->name, (double)(before + (uint64_t)amount));
}

/* ---- Deep windows ---- */

static struct {
    uint64_t serial; /* of its session */
    bool open, began_trace, traces;
    bool uncounted;                  /* it ends after a number of launches, which only the writer sees */
    uint64_t deadline_ns, closed_ns; /* monotonic */
} window;

static bool is_open(void) {
    if (!window.open || window.serial != wt_gpufl_state.serial) return false;
    const uint64_t now_ns = wt_monotonic_ns();
    if (now_ns < window.deadline_ns && (!window.traces || wt_is_tracing())) return true;
    window.open = false;
    window.closed_ns = wt_min(now_ns, window.deadline_ns);
    return false;
}

bool wt_gpufl_window_open(uint64_t duration_ns, uint64_t launches, uint64_t cooldown_ns) {
    const uint64_t serial = wt_gpufl_state.serial;
    if (!serial) return false;
    duration_ns = wt_min(duration_ns, INT64_MAX);
    pthread_mutex_lock(&lock);
    const bool opens = is_open() ? window.uncounted
                                 : window.serial != serial || wt_monotonic_ns() - window.closed_ns >=
                                                                  wt_max(cooldown_ns, wt_gpufl_state.cooldown_ns);
    if (opens) {
        /* It fails where all is traced anyway, or nothing can be. The window is then only a period in the log. */
        const bool may_trace = wt_gpufl_state.may_trace;
        struct wt_error *error = may_trace ? wt_trace_begin(duration_ns, launches) : NULL;
        window.began_trace = may_trace && !error;
        wt_error_free(error);
        mark(WT_GPUFL_WINDOW_OPEN " %" PRIu64 " %" PRIu64, duration_ns, launches);
        window.serial = serial;
        window.open = true;
        window.traces = window.began_trace && wt_is_tracing();
        window.uncounted = !window.traces && launches;
        window.deadline_ns = duration_ns ? wt_monotonic_ns() + duration_ns : UINT64_MAX;
    }
    pthread_mutex_unlock(&lock);
    return opens;
}

static void end_window(void) {
    if (window.began_trace) wt_trace_end();
    window.open = window.began_trace = false;
    window.closed_ns = wt_monotonic_ns();
}

void wt_gpufl_window_close(void) {
    pthread_mutex_lock(&lock);
    if (is_open()) {
        mark(WT_GPUFL_WINDOW_CLOSE);
        end_window();
    }
    pthread_mutex_unlock(&lock);
}

void wt_gpufl_window_forget(void) {
    pthread_mutex_lock(&lock);
    if (window.open) end_window();
    pthread_mutex_unlock(&lock);
}

bool wt_gpufl_window_is_open(void) {
    pthread_mutex_lock(&lock);
    const bool open = is_open();
    pthread_mutex_unlock(&lock);
    return open;
}
