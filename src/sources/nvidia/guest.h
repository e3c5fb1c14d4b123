/* Serves a second CUPTI client, such as torch.profiler, that starts in the process after us.
 *
 * CUPTI has one subscriber, one pair of buffer callbacks and one clock, and gives them to whoever asked last. So the
 * guest's calls that would change them come to us instead. We stay the only client and play CUPTI for the guest:
 * its callbacks are relayed, and its records copied into its own buffers with times in its own clock.
 */
#ifndef WT_SOURCES_NVIDIA_GUEST_H
#define WT_SOURCES_NVIDIA_GUEST_H

#include "recorder/interpose.h"
#include "sources/nvidia/cupti_library.h"

/* guest_callbacks.c */
bool wt_guest_interpose_callbacks(CUpti_SubscriberHandle subscriber);
void wt_guest_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
void wt_guest_unsubscribe(void);

/* guest_activity.c */
bool wt_guest_interpose_activity(void);
/* At each API call that we see. */
void wt_guest_keep_buffer_open(void);
/* Copies out the guest's share of a delivered buffer. */
void wt_guest_forward(const uint8_t *records, size_t size);
void wt_guest_count_dropped(size_t count);
/* True once the process is exiting and the guest may be gone. A flush of ours would then take records from it. */
bool wt_guest_is_leaving(void);
/* For a flush that cannot wait for the last one: a guest that has stopped tracing no longer counts as leaving. */
void wt_guest_dismiss_if_idle(void);

/* guest_clock.c */

/* Maps wall time to the guest's clock, along a line through two pairs of readings. */
struct wt_guest_clock {
    _Atomic(CUpti_TimestampCallbackFunc) read; /* NULL while the guest uses CUPTI's own */
    struct wt_clock_pair {
        uint64_t wall_ns, ticks;
    } older, newer, latest;
};

void wt_guest_clock_init(struct wt_guest_clock *clock, CUpti_TimestampCallbackFunc read);
/* Takes a new reading. Call it before converting records. */
void wt_guest_clock_update(struct wt_guest_clock *clock);
void wt_guest_clock_convert(const struct wt_guest_clock *clock, CUpti_Activity *record, size_t size);

#endif
