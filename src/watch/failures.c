#include "watch/failures.h"

#include "recorder/session.h"
#include "watch/streams.h"

static enum wt_failure notice(const struct wt_vendor *vendor, int result) {
    const struct wt_ring *ring = wt_session_ring();
    for (const int *fault = vendor->faults; *fault; fault++) {
        if (*fault != result) continue;
        wt_streams_collect();
        if (ring && atomic_compare_exchange_strong(&ring->header->board.fault, &(uint32_t){0}, result))
            wt_bell_ring(&ring->header->wake_writer);
        return WT_FAILURE_FAULT;
    }
    return result == WT_RESULT_OUT_OF_MEMORY ? WT_FAILURE_OUT_OF_MEMORY : WT_FAILURE_ERROR;
}

enum wt_failure wt_failure_notice(int result) { return notice(wt_runtime.vendor, result); }

void wt_failure_send(const struct wt_vendor *vendor, const struct wt_log_call *call, struct wt_operation_event *event,
                     int result) {
    /* The runtime cleans up after the driver has, in every program. */
    if (result == WT_RESULT_DEINITIALIZED) return;
    const char *name = vendor->error_name(result);
    event->result = (uint16_t)result;
    event->failure = notice(vendor, result);
    wt_log_operation(call, event, name ? name : "an unknown error");
}

void wt_failure_log(const struct wt_vendor *vendor, struct wt_log_function *function, int result) {
    struct wt_log_call call;
    if (!wt_session_ring() || !wt_log_enter(&call, function, WT_ABSENT)) return;
    wt_log_leave(&call);
    wt_failure_send(vendor, &call,
                    &(struct wt_operation_event){.end_ns = WT_ABSENT, .stream = WT_ABSENT, .sequence = WT_ABSENT},
                    result);
}
