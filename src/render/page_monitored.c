/* What a monitor saw of the GPUs, beyond their samples. */
#include "base/sums.h"
#include "render/page_sections.h"
#include "render/words.h"

void wt_section_gpu_events(struct wt_sheet *sheet, const struct wt_report *report) {
    const struct wt_report_monitored *monitored = &report->monitored;
    if (!monitored->events.count) return;
    wt_sheet_section(sheet, "GPU events", "%s", "");
    const size_t earlier = monitored->events.count - wt_sheet_rows(sheet, monitored->events.count);
    for (size_t i = earlier; i < monitored->events.count; i++) {
        const struct wt_gpu_event *event = &monitored->events.items[i];
        const bool good = event->event == WT_GPU_EVENT_BACK || event->event == WT_GPU_EVENT_ADDED;
        wt_sheet_say(sheet, good ? WT_PLAIN : WT_WARNING, NULL, "%s  %s", wt_show_date(event->time_ns).text,
                     wt_gpu_event_sentence(event).text);
    }
    wt_sheet_more(sheet, earlier + monitored->earlier_events, "event");
}

static void add_total(struct wt_sheet *sheet, uint64_t total, uint64_t growth) {
    if (wt_or_zero(growth))
        wt_sheet_cell(sheet, WT_WARNING, "%s (+%s)", wt_show_count(total).text, wt_show_count(growth).text);
    else
        wt_sheet_figure(sheet, wt_show_count(total));
}

void wt_section_health(struct wt_sheet *sheet, const struct wt_report *report) {
    static const struct wt_heading headings[] = {
        {"GPU", WT_NUMBERS, 0},          {"energy", WT_NUMBERS, 1},
        {"ECC fixed", WT_NUMBERS, 2},    {"unfixed", WT_NUMBERS, 0},
        {"PCIe replays", WT_NUMBERS, 4}, {"NVLinks", WT_NUMBERS, 3},
        {"errors", WT_NUMBERS, 3},       {"", WT_WORDS, 0},
    };
    const struct wt_report_monitored *monitored = &report->monitored;
    const size_t rows = wt_sheet_rows(sheet, monitored->health.count);
    if (!rows) return;
    wt_sheet_section(sheet, "Health", "%s", "energy used in this period; errors in all, and (+) in this period");
    for (size_t i = 0; i < rows; i++) {
        const struct wt_gpu_health *latest = &monitored->health.items[i].latest,
                                   *growth = &monitored->health.items[i].growth;
        wt_sheet_figure(sheet, wt_show_id(monitored->health.items[i].device));
        wt_sheet_figure(sheet, wt_show_energy(growth->energy_mj));
        add_total(sheet, latest->ecc_corrected, growth->ecc_corrected);
        add_total(sheet, latest->ecc_uncorrected, growth->ecc_uncorrected);
        add_total(sheet, latest->pcie_replays, growth->pcie_replays);
        wt_sheet_figure(sheet, wt_show_count(latest->nvlinks_up));
        add_total(sheet, latest->nvlink_errors, growth->nvlink_errors);
        wt_sheet_cell(sheet, WT_WARNING, "%s", wt_remapping_of(latest));
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    wt_sheet_more(sheet, monitored->health.count - rows, "GPU");
}

/* Returns how many it left out. */
static size_t list_tenants(struct wt_sheet *sheet, const struct wt_report *report, const char *title,
                           const struct wt_report_tenant *tenants, size_t count) {
    static const struct wt_heading headings[] = {
        {"GPU", WT_NUMBERS, 0},         {"instance", WT_NUMBERS, 0}, {"pid", WT_NUMBERS, 0},
        {"peak memory", WT_NUMBERS, 0}, {"SMs", WT_NUMBERS, 1},      {"from", WT_NUMBERS, 3},
        {"seen for", WT_NUMBERS, 2},    {"name", WT_WORDS, 0},
    };
    if (!count) return 0;
    wt_sheet_section(sheet, title, "%s", "");
    for (const struct wt_report_tenant *tenant = tenants; tenant < tenants + wt_sheet_rows(sheet, count); tenant++) {
        wt_sheet_figure(sheet, wt_show_id(tenant->device));
        wt_sheet_figure(sheet, wt_show_id(tenant->instance));
        wt_sheet_figure(sheet, wt_show_id(tenant->pid));
        wt_sheet_figure(sheet, wt_show_bytes(tenant->peak_bytes));
        wt_sheet_figure(sheet,
                        wt_show_with_unit(wt_ratio(tenant->sm_activity_sum, tenant->sm_activity_samples, 1), "%"));
        wt_sheet_figure(sheet, wt_show_moment(report, tenant->first_ns));
        wt_sheet_figure(sheet, wt_show_duration(tenant->last_ns - tenant->first_ns));
        wt_sheet_cell(sheet, WT_PLAIN, "%s", tenant->name ? tenant->name : WT_UNKNOWN_NAME);
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    return count - wt_sheet_rows(sheet, count);
}

void wt_section_tenants(struct wt_sheet *sheet, const struct wt_report *report) {
    const struct wt_report_monitored *monitored = &report->monitored;
    size_t hidden = list_tenants(sheet, report, "MIG devices", monitored->instances.items, monitored->instances.count);
    wt_sheet_more(sheet, hidden, "MIG device");
    hidden = list_tenants(sheet, report, "On the GPUs", monitored->processes.items, monitored->processes.count);
    wt_sheet_more(sheet, hidden + monitored->more_processes, "process");
}
