/* What enumerated values are called: in JSON, where the words never change, and on the page. */
#ifndef WT_RENDER_WORDS_H
#define WT_RENDER_WORDS_H

#include "analysis/report.h"
#include "render/text.h"

struct wt_word {
    const char *key, *label;
};

extern const struct wt_word wt_direction_words[WT_DIRECTION_PEER + 1];
extern const struct wt_word wt_memory_words[WT_MEMORY_MANAGED + 1];
extern const struct wt_word wt_category_words[WT_CATEGORY_COUNT];
extern const struct wt_word wt_unified_words[WT_UNIFIED_EVENT_COUNT];
extern const struct wt_word wt_limiter_words[WT_LIMITER_COUNT];
extern const struct wt_word wt_gauge_words[WT_GAUGE_COUNT];
extern const struct wt_word wt_throttle_words[WT_THROTTLE_CAUSES];
extern const struct wt_word wt_cause_words[WT_CAUSE_END + 1];
extern const struct wt_word wt_gpu_event_words[WT_GPU_EVENT_COUNT];
/* Its keys are whole, with their unit. */
extern const struct wt_word wt_idle_words[WT_IDLE_CAUSES];

/* "1,200 a second", "0.25 a second"; empty if the report has no rate. */
struct wt_phrase wt_mean_rate_of(const struct wt_report_watch *watch);

/* "GPU 2 reported Xid 79" */
struct wt_phrase wt_gpu_event_sentence(const struct wt_gpu_event *event);
/* "needs a reset"; empty if its memory's rows are in order. */
const char *wt_remapping_of(const struct wt_gpu_health *health);

/* "sm_90"; empty if the device does not say. */
struct wt_architecture {
    char text[48];
};
struct wt_architecture wt_architecture_of(const struct wt_device *device);

/* "complete", "incomplete" or "damaged" */
const char *wt_tape_state_of(const struct wt_report *report);
/* "3 records lost". Only a complete tape can say "nothing lost". */
struct wt_phrase wt_losses_of(const struct wt_report *report);
/* "process 12 was not traced for 1.20 s: paused (the longest of 3 such periods)"; empty if it was never interrupted. */
struct wt_interruptions {
    char text[256];
};
struct wt_interruptions wt_interruptions_of(const struct wt_report *report);

#endif
