#include "sources/nvidia/demand.h"

#include <stdlib.h>

#include "recorder/message.h"
#include "recorder/session.h"
#include "sources/nvidia/availability.h"
#include "sources/nvidia/driver.h"
#include "sources/nvidia/late_tracing.h"
#include "sources/nvidia/tracer.h"
#include "sources/nvidia/watcher.h"

static _Atomic(void (*)(bool)) waiting;

static struct wt_error *with_chosen_cupti(struct wt_error *(*use)(const char *cupti)) {
    struct wt_options *options = malloc(sizeof *options);
    if (!options) return wt_error_no_memory();
    struct wt_error *error = wt_options_load(options, wt_mode_from_environment(), NULL);
    if (!error) error = use(options->cupti);
    free(options);
    return error;
}

static struct wt_error *attach(const char *cupti) {
    struct wt_error *error = wt_watcher_is_on() ? wt_late_tracing_attach_now(cupti) : wt_tracer_attach(cupti);
    return error ? error : wt_tracer_start_flushing(false);
}

static struct wt_error *serve(bool inside_cuinit) {
    void (*const attached)(bool inside_cuinit) = atomic_exchange(&waiting, NULL);
    if (!attached) return NULL;
    (wt_watcher_is_on() ? wt_cuda_bind : wt_driver_bind_loaded)();
    const struct wt_driver_visit visit = inside_cuinit ? (struct wt_driver_visit){0} : wt_driver_begin_visit();
    struct wt_error *error = with_chosen_cupti(attach);
    if (!error) attached(inside_cuinit);
    if (!inside_cuinit) wt_driver_end_visit(visit);
    return error;
}

struct wt_error *wt_demand_check(void) {
    return with_chosen_cupti(wt_availability_check);
}

struct wt_error *wt_tracer_demand(void (*attached)(bool inside_cuinit)) {
    struct wt_error *error = wt_demand_check();
    if (error) return error;
    waiting = attached;
    return wt_availability_await_cuda() ? serve(false) : NULL;
}

void wt_demand_serve(bool inside_cuinit) {
    struct wt_error *error = serve(inside_cuinit);
    if (error && !wt_session_ring()) wt_message_init();
    if (error) wt_message("the program's listeners get nothing from the GPU: %s", error->message);
    wt_error_free(error);
}

bool wt_demand_is_waiting(void) { return waiting; }
