#include "render/words.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/sums.h"

#include "render/sheet.h"

const struct wt_word wt_direction_words[] = {
    [WT_DIRECTION_UNKNOWN] = {"unknown", "copy"},           [WT_DIRECTION_TO_DEVICE] = {"to_device", "host to device"},
    [WT_DIRECTION_TO_HOST] = {"to_host", "device to host"}, [WT_DIRECTION_ON_DEVICE] = {"on_device", "within a device"},
    [WT_DIRECTION_ON_HOST] = {"on_host", "host to host"},   [WT_DIRECTION_PEER] = {"peer", "between devices"},
};

const struct wt_word wt_memory_words[] = {
    [WT_MEMORY_UNKNOWN] = {"unknown", "other"},   [WT_MEMORY_PAGEABLE] = {"pageable", "pageable"},
    [WT_MEMORY_PINNED] = {"pinned", "pinned"},    [WT_MEMORY_DEVICE] = {"device", "device"},
    [WT_MEMORY_MANAGED] = {"managed", "managed"},
};

const struct wt_word wt_category_words[] = {
    [WT_CATEGORY_OTHER] = {"other", "other"},
    [WT_CATEGORY_LAUNCH] = {"launch", "launching kernels"},
    [WT_CATEGORY_GRAPH_LAUNCH] = {"graph_launch", "launching graphs"},
    [WT_CATEGORY_COPY] = {"copy", "copying"},
    [WT_CATEGORY_MEMSET] = {"memset", "setting memory"},
    [WT_CATEGORY_SYNC] = {"sync", "waiting for the GPU"},
    [WT_CATEGORY_STREAM_WAIT] = {"stream_wait", "ordering streams"},
    [WT_CATEGORY_ALLOCATE] = {"allocate", "allocating"},
    [WT_CATEGORY_FREE] = {"free", "freeing"},
};

const struct wt_word wt_unified_words[] = {
    {"unknown", "other events"},
    [WT_UNIFIED_TO_DEVICE] = {"to_device", "migrations to a device"},
    [WT_UNIFIED_TO_HOST] = {"to_host", "migrations to the host"},
    [WT_UNIFIED_BETWEEN_DEVICES] = {"between_devices", "migrations between devices"},
    [WT_UNIFIED_CPU_FAULT] = {"cpu_fault", "CPU page faults"},
    [WT_UNIFIED_GPU_FAULT] = {"gpu_fault", "GPU page faults"},
};

const struct wt_word wt_idle_words[] = {
    [WT_IDLE_HOST_LATE] = {"host_late_ns", "the host was late"},
    [WT_IDLE_HOST_SYNC] = {"host_sync_ns", "the host was blocked in a synchronization"},
    [WT_IDLE_HOST_COPY] = {"host_copy_ns", "the host was blocked in a copy"},
    [WT_IDLE_OTHER_STREAM] = {"other_stream_ns", "waiting on another stream"},
    [WT_IDLE_QUEUED] = {"queued_ns", "between work that was already queued"},
    [WT_IDLE_WARM_UP] = {"warm_up_ns", "warm-up"},
    [WT_IDLE_UNKNOWN] = {"unknown_ns", "unknown"},
};

const struct wt_word wt_limiter_words[] = {
    [WT_LIMITER_WARPS] = {"warps", "warps"},
    [WT_LIMITER_REGISTERS] = {"registers", "registers"},
    [WT_LIMITER_SHARED_MEMORY] = {"shared_memory", "shared"},
    [WT_LIMITER_BLOCKS] = {"blocks", "blocks"},
};

const struct wt_word wt_gauge_words[] = {
    [WT_GAUGE_UTILIZATION] = {"utilization_percent", "utilization"},
    [WT_GAUGE_MEMORY_UTILIZATION] = {"memory_utilization_percent", "memory busy"},
    [WT_GAUGE_MEMORY_USED] = {"memory_used_bytes", "memory"},
    [WT_GAUGE_POWER] = {"power_mw", "power"},
    [WT_GAUGE_POWER_LIMIT] = {"power_limit_mw", "limit"},
    [WT_GAUGE_TEMPERATURE] = {"temperature_c", "temperature"},
    [WT_GAUGE_SM_CLOCK] = {"sm_clock_mhz", "SM clock"},
    [WT_GAUGE_MEMORY_CLOCK] = {"memory_clock_mhz", "memory clock"},
    [WT_GAUGE_SM_ACTIVITY] = {"sm_activity_percent", "SM activity"},
    [WT_GAUGE_SM_OCCUPANCY] = {"sm_occupancy_percent", "occupancy"},
    [WT_GAUGE_TENSOR_ACTIVITY] = {"tensor_activity_percent", "tensor activity"},
    [WT_GAUGE_DRAM_ACTIVITY] = {"dram_activity_percent", "DRAM activity"},
    [WT_GAUGE_PCIE_TX] = {"pcie_tx_bytes_per_s", "PCIe sent"},
    [WT_GAUGE_PCIE_RX] = {"pcie_rx_bytes_per_s", "PCIe received"},
    [WT_GAUGE_NVLINK_TX] = {"nvlink_tx_bytes_per_s", "NVLink sent"},
    [WT_GAUGE_NVLINK_RX] = {"nvlink_rx_bytes_per_s", "NVLink received"},
};

const struct wt_word wt_throttle_words[] = {
    {"power_cap", "power cap"},         {"thermal", "heat"},          {"hardware", "hardware slowdown"},
    {"clock_setting", "clock setting"}, {"sync_boost", "sync boost"},
};

const struct wt_word wt_gpu_event_words[] = {
    [WT_GPU_EVENT_XID] = {"xid", "reported Xid"},
    [WT_GPU_EVENT_LOST] = {"lost", "is lost to its driver"},
    [WT_GPU_EVENT_HUNG] = {"hung", "has stopped answering"},
    [WT_GPU_EVENT_BACK] = {"back", "answers again"},
    [WT_GPU_EVENT_ADDED] = {"added", "has appeared"},
    [WT_GPU_EVENT_FAULT] = {"fault", "had a fault"},
    [WT_GPU_EVENT_RESET] = {"reset", "was reset"},
};

struct wt_phrase wt_gpu_event_sentence(const struct wt_gpu_event *event) {
    struct wt_phrase sentence;
    const bool known = event->event && event->event < WT_GPU_EVENT_COUNT, is_xid = event->event == WT_GPU_EVENT_XID;
    snprintf(sentence.text, sizeof sentence.text, "GPU %s %s%s%s",
             event->device == WT_ABSENT ? "?" : wt_show_id(event->device).text,
             known ? wt_gpu_event_words[event->event].label : "had an event", is_xid ? " " : "",
             is_xid ? wt_show_id(event->code).text : "");
    return sentence;
}

const char *wt_remapping_of(const struct wt_gpu_health *health) {
    return health->remap_failed == 1 ? "bad rows" : health->remap_pending == 1 ? "needs a reset" : "";
}

const struct wt_word wt_cause_words[] = {
    [WT_CAUSE_STALL] = {"stall", "stall"},
    [WT_CAUSE_STALL_ENDED] = {"stall_ended", "end of a stall"},
    [WT_CAUSE_PEER_STALL] = {"peer_stall", "stall elsewhere"},
    [WT_CAUSE_FAULT] = {"fault", "device fault"},
    [WT_CAUSE_OUT_OF_MEMORY] = {"out_of_memory", "failed allocation"},
    [WT_CAUSE_SNAPSHOT] = {"snapshot", "snapshot"},
    [WT_CAUSE_END] = {"end", "end"},
};

struct wt_phrase wt_mean_rate_of(const struct wt_report_watch *watch) {
    struct wt_phrase phrase = {""};
    const uint64_t hundredths = wt_ratio(watch->launches, watch->rate.logged_ns, 1e11);
    if (hundredths == WT_ABSENT) return phrase;
    if (!hundredths) return (struct wt_phrase){"under 0.01 a second"};
    if (hundredths < 1000)
        snprintf(phrase.text, sizeof phrase.text, "%" PRIu64 ".%02" PRIu64 " a second", hundredths / 100,
                 hundredths % 100);
    else
        snprintf(phrase.text, sizeof phrase.text, "%s a second", wt_format_count((hundredths + 50) / 100).text);
    return phrase;
}

struct wt_architecture wt_architecture_of(const struct wt_device *device) {
    struct wt_architecture architecture = {""};
    if (device->compute_major != WT_ABSENT && device->compute_minor != WT_ABSENT)
        snprintf(architecture.text, sizeof architecture.text, "sm_%" PRIu64 "%" PRIu64, device->compute_major,
                 device->compute_minor);
    return architecture;
}

const char *wt_tape_state_of(const struct wt_report *report) {
    return report->complete ? "complete" : report->problems.count ? "damaged" : "incomplete";
}

struct wt_phrase wt_losses_of(const struct wt_report *report) {
    if (report->totals.lost) {
        struct wt_phrase phrase;
        snprintf(phrase.text, sizeof phrase.text, "%.64s lost", wt_format_counted(report->totals.lost, "record").text);
        return phrase;
    }
    return report->complete ? (struct wt_phrase){"nothing lost"} : (struct wt_phrase){"losses unknown"};
}

struct wt_interruptions wt_interruptions_of(const struct wt_report *report) {
    struct wt_interruptions sentence = {""};
    const struct wt_report_untraced *longest = NULL;
    for (size_t i = 0; i < report->untraced.count; i++) {
        const struct wt_report_untraced *period = &report->untraced.items[i];
        if (wt_untraced_interrupts(period) && (!longest || period->duration_ns > longest->duration_ns))
            longest = period;
    }
    if (!longest) return sentence;
    const size_t count = wt_report_interruptions(report);
    struct wt_phrase among = {""};
    if (count > 1)
        snprintf(among.text, sizeof among.text, " (the longest of %s such periods)", wt_format_count(count).text);
    snprintf(sentence.text, sizeof sentence.text, "process %s was not traced for %s: %.40s%s",
             longest->pid == WT_ABSENT ? "?" : wt_show_id(longest->pid).text,
             wt_format_duration(longest->duration_ns).text, longest->reason, among.text);
    return sentence;
}
