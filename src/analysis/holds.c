/* The periods in which profiling held the job up, which say nothing about the program. */
#include "analysis/pass.h"

static bool has_run(const struct wt_report *report, uint32_t run) {
    for (size_t i = 0; i < report->runs.count; i++)
        if (report->runs.items[i].id == run) return true;
    return false;
}

bool wt_holds_survey(struct wt_pass *pass) {
    for (struct wt_source *source = pass->sources; source < pass->sources + pass->source_count; source++) {
        const struct wt_stream *stream = source->stream;
        if (!stream->holds.count || !has_run(pass->report, stream->run)) continue;
        for (size_t i = 0; i < stream->holds.count; i++) {
            const struct wt_hold *hold = &stream->holds.items[i];
            const uint64_t end_ns = hold->start_ns + hold->duration_ns;
            if (!wt_periods_add(&pass->held, hold->start_ns, end_ns) ||
                (hold->still && !wt_periods_add(&source->still, hold->start_ns, end_ns)))
                return false;
        }
        wt_periods_merge(&source->still);
    }
    wt_periods_merge(&pass->held);
    pass->report->held_ns = wt_periods_within(&pass->held, pass->from_ns, pass->to_ns);
    return true;
}

bool wt_holds_add_to(const struct wt_pass *pass, struct wt_periods *periods) {
    for (size_t i = 0; i < pass->held.count; i++)
        if (!wt_periods_add(periods, pass->held.items[i].start_ns, pass->held.items[i].end_ns)) return false;
    return true;
}
