/* Keeps a watched job's pulse up to date: its launch rate, steps, stalls and most launched kernels. */
#ifndef WT_WRITER_VITALS_H
#define WT_WRITER_VITALS_H

#include "writer/incidents.h"
#include "writer/triggers_steps.h"

enum { WT_VITALS_HISTORY = 6 };

struct wt_vitals {
    struct wt_pulse pulse;
    struct wt_rules any_step;
    struct wt_steps steps;
    struct {
        uint64_t subject, end_ns;
    } step_places[WT_PULSE_STEPS];
    struct wt_vitals_count {
        uint64_t time_ns, launches;
    } history[WT_VITALS_HISTORY]; /* of the latest times that it was published, in a circle */
    uint64_t published;
};

/* Takes a zeroed one, which must not move. */
void wt_vitals_init(struct wt_vitals *vitals);
void wt_vitals_deinit(struct wt_vitals *vitals);

/* Before each commit. */
void wt_vitals_observe(struct wt_vitals *vitals, const struct wt_builder *builder);
void wt_vitals_publish(struct wt_vitals *vitals, const struct wt_incidents *incidents);

#endif
