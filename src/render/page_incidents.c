/* What went wrong in a watched job, a line each. */
#include "base/sums.h"
#include "render/page_sections.h"

static void add_stall(struct wt_sheet *sheet, const struct wt_report_incident *incident) {
    const uint64_t since_ns = wt_min(incident->since_ns, incident->time_ns);
    if (incident->stream != WT_ABSENT) wt_sheet_item(sheet, "on stream %s", wt_show_id(incident->stream).text);
    if (incident->function) wt_sheet_item(sheet, "in %s", incident->function);
    if (incident->ended_ns == WT_ABSENT)
        wt_sheet_item(sheet, "not seen to end");
    else
        wt_sheet_item(sheet, "for %s", wt_show_duration(incident->ended_ns - since_ns).text);
}

static void add_failure(struct wt_sheet *sheet, const struct wt_report_incident *incident) {
    if (incident->error) wt_sheet_item(sheet, "%s", incident->error);
    if (incident->function) wt_sheet_item(sheet, "from %s", incident->function);
    if (incident->bytes != WT_ABSENT) wt_sheet_item(sheet, "asking for %s", wt_show_bytes(incident->bytes).text);
}

static void add_peer_stall(struct wt_sheet *sheet, const struct wt_report_incident *incident WT_UNUSED) {
    wt_sheet_item(sheet, "because another process stalled");
}

static const struct {
    const char *label;
    void (*add)(struct wt_sheet *sheet, const struct wt_report_incident *incident);
} causes[WT_CAUSE_END] = {
    [WT_CAUSE_STALL] = {"Stall", add_stall},          [WT_CAUSE_PEER_STALL] = {"Snapshot", add_peer_stall},
    [WT_CAUSE_FAULT] = {"Device fault", add_failure}, [WT_CAUSE_OUT_OF_MEMORY] = {"Refusal", add_failure},
    [WT_CAUSE_SNAPSHOT] = {"Snapshot", NULL},
};

static void say_incident(struct wt_sheet *sheet, const struct wt_report *report,
                         const struct wt_report_incident *incident) {
    const bool stall = incident->cause == WT_CAUSE_STALL;
    wt_sheet_item(
        sheet, "at %s",
        wt_show_moment(report, stall ? wt_min(incident->since_ns, incident->time_ns) : incident->time_ns).text);
    if (report->processes.count > 1) wt_sheet_item(sheet, "in %s", wt_process_title(incident->process).text);
    if (causes[incident->cause].add) causes[incident->cause].add(sheet, incident);
    wt_sheet_say_list(sheet, wt_cause_is_trouble(incident->cause) ? WT_WARNING : WT_PLAIN,
                      causes[incident->cause].label);
}

/* The latest of each cause, so that a flood of one hides no other. */
static void say_incidents(struct wt_sheet *sheet, const struct wt_report *report) {
    const struct wt_report_watch *watch = &report->watch;
    size_t left[WT_CAUSE_END] = {0}, hidden = 0;
    for (size_t i = 0; i < watch->incidents.count; i++) left[watch->incidents.items[i].cause]++;
    for (size_t i = 0; i < watch->incidents.count; i++)
        if (left[watch->incidents.items[i].cause]-- <= sheet->top)
            say_incident(sheet, report, &watch->incidents.items[i]);
        else
            hidden++;
    wt_sheet_more(sheet, hidden, "incident");
    if (watch->earlier_incidents)
        wt_sheet_say(sheet, WT_DIM, NULL, "and %s before those (--to)", wt_show_count(watch->earlier_incidents).text);
}

void wt_section_incidents(struct wt_sheet *sheet, const struct wt_report *report) {
    const struct wt_report_watch *watch = &report->watch;
    if (!watch->incidents.count && !watch->xids.count) return;
    wt_sheet_section(sheet, "Incidents", "%s", watch->present ? "`warptape last` says more" : "");
    say_incidents(sheet, report);
    const size_t earlier = watch->xids.count - wt_sheet_rows(sheet, watch->xids.count);
    for (size_t i = earlier; i < watch->xids.count; i++) {
        const struct wt_report_xid *xid = &watch->xids.items[i];
        wt_sheet_say(sheet, WT_WARNING, "Xid", "at %s, number %s on %s, whoever caused it",
                     wt_show_moment(report, xid->time_ns).text, wt_show_id(xid->xid).text,
                     wt_device_title(xid->device).text);
    }
    wt_sheet_more(sheet, earlier, "Xid event");
    if (watch->xids_cut) wt_sheet_say(sheet, WT_DIM, NULL, "and others before those (--to)");
}
