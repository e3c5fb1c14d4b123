/* One process on the post-mortem's page: what befell it, its memory and its GPUs. */
#include <inttypes.h>

#include "analysis/pass.h"
#include "base/sums.h"
#include "render/page_sections.h"
#include "render/postmortem_words.h"

enum { XIDS_LISTED = 4, GPUS_LISTED = 2 };

static struct wt_clause say_thread(uint64_t thread) {
    return wt_or_zero(thread) ? wt_clause(" on thread %" PRIu64, thread) : (struct wt_clause){""};
}

static void say_stall(struct wt_sheet *sheet, const struct wt_last_process *process) {
    if (!process->stall.time_ns) return;
    wt_sheet_say(sheet, process->verdict == WT_VERDICT_HANG ? WT_WARNING : WT_PLAIN, "Stall", "began %s, %s %s%s",
                 wt_show_date(wt_min(process->stall.since_ns, process->stall.time_ns)).text,
                 process->stall_ended                     ? "and ended after"
                 : process->owner.life == WT_LIFE_RUNNING ? "and has lasted"
                                                          : "and lasted to the end,",
                 wt_show_duration(process->stall_ns).text,
                 process->went_on_ns && process->verdict != WT_VERDICT_HANG ? ", while other streams went on" : "");
}

static void say_fault(struct wt_sheet *sheet, const struct wt_dictionary *dictionary,
                      const struct wt_last_process *process) {
    const struct wt_incident *fault = &process->fault;
    if (!fault->time_ns) return;
    const struct wt_clause seen =
        fault->function ? wt_clause("first seen by %.64s%s%s", wt_dictionary_string(dictionary, fault->function),
                                    say_thread(fault->thread).text, wt_say_in_scope(dictionary, fault->scope).text)
                        : wt_clause("which no call of the program has seen");
    wt_sheet_say(sheet, WT_WARNING, "Fault", "%s (%s), %s", wt_fault_name(dictionary, process),
                 wt_show_id(fault->result).text, seen.text);
}

static void say_shortage(struct wt_sheet *sheet, const struct wt_dictionary *dictionary,
                         const struct wt_last_process *process) {
    const struct wt_last_shortage *shortage = &process->shortage;
    const struct wt_incident *request = &shortage->request;
    if (!request->time_ns) return;
    const struct wt_clause size =
        request->bytes == WT_ABSENT ? wt_clause("memory") : wt_clause("%s", wt_show_bytes(request->bytes).text);
    const struct wt_clause tally = wt_or_zero(shortage->failures) > 1
                                       ? wt_clause(" (the last of %s refusals)", wt_show_count(shortage->failures).text)
                                       : (struct wt_clause){""};
    if (shortage->recovered)
        wt_sheet_say(sheet, WT_PLAIN, "Memory", "a request for %s was refused%s, and the program went on", size.text,
                     tally.text);
    else
        wt_sheet_say(sheet, WT_WARNING, "Memory", "%s was refused %s%s at %s%s%s",
                     wt_name_text(dictionary, request->function), size.text, tally.text,
                     wt_show_date(request->time_ns).text, say_thread(request->thread).text,
                     wt_say_in_scope(dictionary, request->scope).text);
}

static void say_xids(struct wt_sheet *sheet, const struct wt_last_process *process) {
    const size_t count = process->xids.count, earlier = count - wt_min(count, wt_max(sheet->top, XIDS_LISTED));
    for (size_t i = earlier; i < count; i++) {
        const struct wt_xid *xid = &process->xids.items[i];
        const struct wt_xid_meaning *meaning = wt_xid_meaning(xid->xid);
        wt_sheet_say(sheet, WT_WARNING, wt_clause("Xid %s", wt_show_id(xid->xid).text).text, "%s at %s: %s",
                     wt_device_title(xid->device).text, wt_show_date(xid->time_ns).text,
                     meaning ? meaning->text : "see docs.nvidia.com/deploy/xid-errors");
    }
    wt_sheet_more(sheet, earlier, "Xid");
    if (process->gpu_event.time_ns)
        wt_sheet_say(sheet, WT_WARNING, wt_device_title(process->gpu_event.device).text, "reported %s at %s",
                     wt_gpu_trouble(process), wt_show_date(process->gpu_event.time_ns).text);
}

/* What makes the evidence less than it seems. */
static void say_gaps(struct wt_sheet *sheet, const struct wt_dictionary *dictionary,
                     const struct wt_last_owner *owner) {
    const struct wt_stream *stream = owner->stream;
    for (size_t i = 0; i < stream->losses.count; i++)
        if (stream->losses.items[i].count)
            wt_sheet_item(sheet, "%s (%s)", wt_format_counted(stream->losses.items[i].count, "record").text,
                          wt_name_text(dictionary, stream->losses.items[i].reason));
    wt_sheet_say_list(sheet, WT_WARNING, "Lost");
    const uint64_t paused_ns = wt_last_paused_ns(dictionary, owner);
    if (paused_ns)
        wt_sheet_say(sheet, WT_WARNING, "Paused", "nothing has been logged since %s", wt_show_date(paused_ns).text);
}

static void put_holdings(struct wt_sheet *sheet, const struct wt_dictionary *dictionary,
                         const struct wt_last_process *process, size_t allowed) {
    static const struct wt_heading headings[] = {
        {"bytes", WT_NUMBERS, 0}, {"allocations", WT_NUMBERS, 1}, {"largest", WT_NUMBERS, 2}, {"scope", WT_WORDS, 0}};
    const struct wt_last_shortage *shortage = &process->shortage;
    if (shortage->recovered || !shortage->holdings.count || !allowed) return;
    wt_sheet_section(sheet, "Memory held", "%s%s at the refusal, by the scope that allocated it",
                     shortage->holdings.items->lower_bound == 1 ? "at least " : "",
                     wt_show_bytes(shortage->holdings.items->all_bytes).text);
    const size_t listed = wt_min(shortage->holdings.count, allowed);
    for (size_t i = 0; i < listed; i++) {
        const struct wt_holding *holding = &shortage->holdings.items[i];
        wt_sheet_figure(sheet, wt_show_bytes(holding->bytes));
        wt_sheet_figure(sheet, wt_show_count(holding->allocations));
        wt_sheet_figure(sheet, wt_show_bytes(holding->largest_bytes));
        wt_sheet_cell(sheet, holding->scope ? WT_PLAIN : WT_DIM, "%s",
                      holding->scope ? wt_say_scope(dictionary, holding->scope, sheet->width / 2).text : "(no scope)");
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    wt_sheet_more(sheet, shortage->holdings.count - listed, "scope");
    for (size_t i = 0; i < process->gpus.count; i++) {
        const struct wt_last_gpu *gpu = &process->gpus.items[i];
        const uint64_t sampled_ns = gpu->at_shortage.time_ns, refused_ns = shortage->request.time_ns;
        if (!sampled_ns || gpu->at_shortage.memory_used_bytes == WT_ABSENT) continue;
        wt_sheet_say(sheet, WT_PLAIN, NULL, "%s had %s of %s in use by all processes, %s %s.",
                     wt_device_title(gpu->device).text, wt_show_bytes(gpu->at_shortage.memory_used_bytes).text,
                     wt_show_bytes(gpu->memory_bytes).text, wt_show_duration(wt_distance(sampled_ns, refused_ns)).text,
                     sampled_ns > refused_ns ? "later" : "earlier");
    }
}

static void add_sample(struct wt_sheet *sheet, const struct wt_gpu_sample *sample, uint64_t now_ns) {
    wt_sheet_figure(sheet, wt_show_duration(wt_elapsed(sample->time_ns, now_ns)));
    wt_sheet_figure(sheet, wt_show_with_unit(sample->utilization_percent, "%"));
    wt_sheet_figure(sheet, wt_show_bytes(sample->memory_used_bytes));
    wt_sheet_figure(sheet, wt_show_with_unit(wt_ratio(sample->power_mw, 1000, 1), " W"));
    wt_sheet_figure(sheet, wt_show_with_unit(sample->temperature_c, " °C"));
    wt_sheet_figure(sheet, wt_show_with_unit(sample->sm_clock_mhz, " MHz"));
    struct wt_clause text = wt_clause("%s", wt_show_id(sample->device).text);
    for (unsigned cause = 0; cause < WT_THROTTLE_CAUSES; cause++)
        if (wt_or_zero(sample->throttle) >> cause & 1)
            text = wt_clause("%s, held back by %s", text.text, wt_throttle_words[cause].label);
    wt_sheet_cell(sheet, WT_PLAIN, "%s", text.text);
}

static void say_host_memory(struct wt_sheet *sheet, uint64_t held_bytes, uint64_t available_bytes) {
    const struct wt_clause available = available_bytes == WT_ABSENT
                                           ? (struct wt_clause){""}
                                           : wt_clause(", and %s was available", wt_show_bytes(available_bytes).text);
    if (held_bytes != WT_ABSENT)
        wt_sheet_say(sheet, WT_PLAIN, NULL, "The process had %s of the host's memory%s.",
                     wt_show_bytes(held_bytes).text, available.text);
    else if (available_bytes != WT_ABSENT)
        wt_sheet_say(sheet, WT_PLAIN, NULL, "%s of the host's memory was available.",
                     wt_show_bytes(available_bytes).text);
}

static void put_telemetry(struct wt_sheet *sheet, const struct wt_last_process *process) {
    static const struct wt_heading headings[] = {
        {"before", WT_NUMBERS, 0}, {"utilization", WT_NUMBERS, 0}, {"memory", WT_NUMBERS, 1},
        {"power", WT_NUMBERS, 2},  {"temperature", WT_NUMBERS, 3}, {"SM clock", WT_NUMBERS, 4},
        {"GPU", WT_WORDS, 1},
    };
    const struct wt_host_sample *host = &process->host_sample;
    if (!process->gpus.count && !host->time_ns) return;
    wt_sheet_section(sheet, "Telemetry", "%s", process->gpus.count ? "of the whole GPU, whoever uses it" : "");
    for (size_t i = 0; i < process->gpus.count; i++) {
        const struct wt_last_gpu *gpu = &process->gpus.items[i];
        const bool every = process->gpus.count <= wt_max(sheet->top, GPUS_LISTED);
        for (size_t j = every ? 0 : gpu->count - 1; j < gpu->count; j++)
            add_sample(sheet, &gpu->samples[j], process->time_ns);
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    if (host->time_ns) say_host_memory(sheet, host->process_rss_bytes, host->host_available_bytes);
}

void wt_section_process(struct wt_sheet *sheet, const struct wt_postmortem *postmortem,
                        const struct wt_last_process *process, const struct wt_depth *depth) {
    const struct wt_dictionary *dictionary = postmortem->dictionary;
    const struct wt_last_owner *owner = &process->owner;
    const bool ranked = owner->rank != WT_ABSENT;
    const struct wt_clause pid = ranked ? wt_clause("pid %s ", wt_show_id(owner->pid).text) : (struct wt_clause){""};
    const struct wt_clause peers = process->alike > 1 && depth->folded
                                       ? wt_clause(", one of %s alike", wt_show_count(process->alike).text)
                                       : (struct wt_clause){""};
    wt_sheet_section(
        sheet, wt_clause("%s %s", ranked ? "Rank" : "Process", wt_show_id(ranked ? owner->rank : owner->pid).text).text,
        "%son %s%s, as it stood at %s", pid.text, owner->host ? owner->host : WT_UNKNOWN_NAME, peers.text,
        wt_show_date(process->time_ns).text);
    if (owner->life != WT_LIFE_RUNNING)
        wt_sheet_say(sheet, WT_PLAIN, "End", "%s at %s", wt_say_ending(owner).text, wt_show_date(owner->last_ns).text);
    say_stall(sheet, process);
    say_fault(sheet, dictionary, process);
    say_shortage(sheet, dictionary, process);
    say_xids(sheet, process);
    say_gaps(sheet, dictionary, owner);
    put_holdings(sheet, dictionary, process, depth->holdings);
    /* A rank that holds up the others without a stuck stream is explained by its stacks. */
    const bool stacks_first = process->verdict == WT_VERDICT_HANG && !wt_last_is_held_up(process);
    if (stacks_first) wt_section_threads(sheet, dictionary, process, depth);
    wt_section_streams(sheet, dictionary, process, depth);
    if (!stacks_first) wt_section_threads(sheet, dictionary, process, depth);
    if (depth->telemetry) put_telemetry(sheet, process);
}
