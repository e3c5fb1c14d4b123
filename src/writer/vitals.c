#include "writer/vitals.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/sums.h"
#include "base/units.h"

/* Steps that have not been seen for this long give their place to others. */
#define STEP_PATIENCE_NS (60 * WT_SECOND)

static void name_steps(const struct wt_vitals *vitals, const struct wt_step *step, char name[WT_PULSE_TEXT_BYTES]) {
    char buffer[WT_PULSE_TEXT_BYTES];
    if (step->graph) {
        snprintf(name, WT_PULSE_TEXT_BYTES, "graph %" PRIu64, step->graph);
        return;
    }
    snprintf(name, WT_PULSE_TEXT_BYTES, "%s",
             wt_steps_path(vitals->steps.dictionary, step->scope, buffer, sizeof buffer));
    wt_steps_drop_numbers(name);
}

static void take_step(void *context, const struct wt_step *step) {
    struct wt_vitals *vitals = context;
    const struct wt_observation *measurement = &step->measurement;
    size_t place = 0, oldest = 0;
    for (; place < WT_PULSE_STEPS && vitals->step_places[place].subject != measurement->subject; place++)
        if (vitals->step_places[place].end_ns < vitals->step_places[oldest].end_ns) oldest = place;
    if (place == WT_PULSE_STEPS) {
        if (vitals->step_places[place = oldest].end_ns + STEP_PATIENCE_NS > measurement->end_ns) return;
        vitals->pulse.steps[place] = (struct wt_pulse_steps){0};
        name_steps(vitals, step, vitals->pulse.steps[place].name);
    }
    struct wt_pulse_steps *steps = &vitals->pulse.steps[place];
    vitals->step_places[place].subject = measurement->subject;
    vitals->step_places[place].end_ns = measurement->end_ns;
    steps->count++;
    steps->total_ns += steps->last_ns = measurement->end_ns - measurement->start_ns;
}

void wt_vitals_init(struct wt_vitals *vitals) {
    vitals->pulse.rank = WT_ABSENT;
    vitals->any_step.items[vitals->any_step.count++].metric = WT_METRIC_STEP;
    vitals->steps.rules = &vitals->any_step;
    vitals->steps.visit = take_step;
    vitals->steps.context = vitals;
}

void wt_vitals_deinit(struct wt_vitals *vitals) { wt_steps_deinit(&vitals->steps); }

void wt_vitals_observe(struct wt_vitals *vitals, const struct wt_builder *builder) {
    wt_steps_find(&vitals->steps, builder);
}

static void read_labels(struct wt_pulse *pulse, const struct wt_journal *journal) {
    snprintf(pulse->job, sizeof pulse->job, "%s", wt_journal_find_label(journal, "job"));
    if (!wt_parse_integer(wt_journal_find_label(journal, "rank"), &pulse->rank)) pulse->rank = WT_ABSENT;
}

/* A pause counts no launches, so no rate spans one. */
static void measure_rate(struct wt_vitals *vitals) {
    struct wt_pulse *pulse = &vitals->pulse;
    if (pulse->paused) vitals->published = 0;
    const struct wt_vitals_count now = {wt_monotonic_ns(), pulse->launches};
    struct wt_vitals_count *place = &vitals->history[vitals->published % WT_VITALS_HISTORY];
    const struct wt_vitals_count *oldest = vitals->published < WT_VITALS_HISTORY ? vitals->history : place;
    pulse->launches_per_ks =
        vitals->published ? wt_ratio(now.launches - oldest->launches, now.time_ns - oldest->time_ns, 1e12) : WT_ABSENT;
    *place = now;
    vitals->published += !pulse->paused;
}

static void list_top(struct wt_pulse *pulse, struct wt_definitions *definitions) {
    struct wt_launched top[WT_PULSE_KERNELS];
    const size_t count = wt_definitions_top(definitions, top, WT_COUNT(top));
    for (size_t i = 0; i < count; i++) {
        pulse->top[i].launches = top[i].launches;
        snprintf(pulse->top[i].symbol, sizeof pulse->top[i].symbol, "%s", top[i].symbol);
    }
}

void wt_vitals_publish(struct wt_vitals *vitals, const struct wt_incidents *incidents) {
    struct wt_ring_header *header = incidents->header;
    struct wt_operations *operations = &incidents->ingest->operations;
    struct wt_pulse *pulse = &vitals->pulse;
    read_labels(pulse, incidents->ingest->journal);
    pulse->time_ns = wt_wall_ns();
    pulse->stream = header->destination.stream;
    pulse->pid = header->pid;
    pulse->launches = operations->launches;
    pulse->kernels = operations->kernels;
    pulse->stalls = incidents->stalls;
    pulse->stalled_ns =
        incidents->stall.since_ns ? pulse->time_ns - wt_min(incidents->stall.since_ns, pulse->time_ns) : 0;
    pulse->faulted = header->board.fault != 0;
    pulse->paused = header->board.paused;
    pulse->lost = header->losses[WT_LOSS_RING_FULL];
    measure_rate(vitals);
    list_top(pulse, &operations->definitions);
    wt_pulse_seal(pulse);
    header->pulse = *pulse;
}
