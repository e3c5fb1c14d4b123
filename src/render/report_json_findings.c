/* Findings, the causes of idle time, warm-up and clocks. */
#include "render/report_json_parts.h"
#include "render/words.h"

static void put_finding(struct wt_json *json, const struct wt_report *report WT_UNUSED, const void *item) {
    const struct wt_report_finding *finding = item;
    wt_json_text(json, "rule", finding->rule);
    wt_json_text(json, "kernel", finding->kernel ? finding->kernel : "");
    wt_json_text(json, "message", finding->message);
    wt_json_integer(json, "at_stake_ns", finding->at_stake_ns);
    if (finding->at_stake_ns != WT_ABSENT) wt_json_boolean(json, "estimate", finding->estimate);
    wt_json_integer(json, "bytes", finding->bytes);
    wt_put_texts(json, "evidence", finding->evidence, finding->evidence_count);
    wt_json_text(json, "remedy", finding->remedy);
    wt_json_integer(json, "variant", finding->variant);
    wt_json_text(json, "scope", finding->scope);
    wt_json_text(json, "operator", finding->operator_name);
    wt_json_text(json, "module", finding->module);
    wt_json_text(json, "file", finding->place.file);
    wt_json_integer(json, "line", finding->place.line);
    wt_json_text(json, "function", finding->place.function);
    if (finding->process) {
        wt_json_integer(json, "pid", finding->process->pid);
        wt_json_integer(json, "rank", finding->process->rank);
    }
    wt_json_integer(json, "device", finding->device);
    wt_json_integer(json, "start_ns", finding->start_ns);
    wt_json_integer(json, "duration_ns", finding->duration_ns);
}

void wt_put_findings(struct wt_json *json, const struct wt_report *report) {
    const struct wt_report_finding *all = report->findings.list.items;
    const size_t count = report->findings.list.count, leading = wt_findings_leading(&report->findings);
    wt_put_objects(json, report, "findings", all, leading, sizeof *all, put_finding);
    wt_put_objects(json, report, "more_findings", count ? all + leading : NULL, count - leading, sizeof *all,
                   put_finding);
}

void wt_put_idle_causes(struct wt_json *json, const struct wt_report_idle *idle) {
    if (!idle->known) return;
    wt_json_open(json, "idle_causes", '{');
    for (int cause = 0; cause < WT_IDLE_CAUSES; cause++)
        wt_json_integer(json, wt_idle_words[cause].key, idle->ns[cause]);
    wt_json_close(json, '}');
}

void wt_put_warm_up_and_clock(struct wt_json *json, const struct wt_report_process *process) {
    if (process->warm_up.duration_ns || process->warm_up.autotuned_kernels) {
        wt_json_open(json, "warm_up", '{');
        wt_json_integer(json, "start_ns", process->warm_up.start_ns);
        wt_json_integer(json, "duration_ns", process->warm_up.duration_ns);
        wt_json_integer(json, "autotuned_kernels", process->warm_up.autotuned_kernels);
        wt_json_close(json, '}');
    }
    if (!process->clock.aligned) return;
    wt_json_signed_integer(json, "clock_offset_ns", process->clock.offset_ns);
    wt_json_integer(json, "clock_error_ns", process->clock.error_ns);
}
