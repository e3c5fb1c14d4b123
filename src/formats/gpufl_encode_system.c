/* job_start, snapshots and samples. */
#include <inttypes.h>
#include <stdio.h>

#include "base/sums.h"
#include "formats/gpufl_encoding.h"
#include "sources/amd/identity.h"

static uint64_t mib(uint64_t bytes) { return bytes == WT_ABSENT ? WT_ABSENT : bytes / WT_MIB; }

static uint64_t less(uint64_t whole, uint64_t part) {
    return whole == WT_ABSENT || part > whole ? WT_ABSENT : whole - part;
}

static void add_host(struct wt_gpufl_encoder *encoder, const struct wt_host_sample *sample) {
    struct wt_host_sample *base = &encoder->cpu_base;
    const uint64_t cpu = !base->time_ns ? WT_ABSENT
                                        : wt_ratio(less(sample->host_busy_ns, base->host_busy_ns),
                                                   less(sample->host_total_ns, base->host_total_ns), 1e4);
    /* The kernel's counters move in ticks, so a sample just after another says nothing new. */
    if (cpu == WT_ABSENT && base->time_ns && sample->host_total_ns == base->host_total_ns) return;
    *base = *sample;
    const uint64_t used = less(encoder->identity.host_memory_bytes, sample->host_available_bytes);
    encoder->failed |= !WT_PUSH(&encoder->hosts, (struct wt_gpufl_host){sample->time_ns, cpu, mib(used)});
}

/* Returns the place of the portion's first. */
static size_t take_hosts(struct wt_gpufl_encoder *encoder) {
    if (encoder->hosts.count) {
        encoder->hosts.items[0] = encoder->hosts.items[encoder->hosts.count - 1];
        encoder->hosts.count = 1;
    } else if (encoder->portion->facts.sample.time_ns) {
        add_host(encoder, &encoder->portion->facts.sample);
    }
    const size_t first = encoder->hosts.count;
    const struct wt_host_sample *samples;
    for (size_t i = 0, count = WT_ROWS(&encoder->portion->rows, WT_KIND_HOST_SAMPLE, &samples); i < count; i++)
        add_host(encoder, &samples[i]);
    return first;
}

static void write_host(const struct wt_gpufl_encoder *encoder, struct wt_bytes *out, uint64_t time_ns) {
    struct wt_gpufl_host nearest = {0, WT_ABSENT, WT_ABSENT};
    for (size_t i = 0; i < encoder->hosts.count; i++) {
        const struct wt_gpufl_host *host = &encoder->hosts.items[i];
        if (nearest.cpu_x100 == WT_ABSENT ||
            wt_distance(host->time_ns, time_ns) < wt_distance(nearest.time_ns, time_ns))
            nearest = *host;
    }
    wt_line_open(out, "host", "{");
    wt_line_fixed(out, "cpu_pct", wt_ratio(nearest.cpu_x100, 10, 1), 1);
    wt_line_number(out, "ram_used_mib", nearest.used_mib);
    wt_line_number(out, "ram_total_mib", mib(encoder->identity.host_memory_bytes));
    wt_line_raw(out, "}");
}

static const char *vendor_of(const struct wt_gpufl_gpu *gpu) { return wt_amd_owns(gpu->uuid) ? "AMD" : "NVIDIA"; }

static void begin_gpu(struct wt_bytes *out, const struct wt_gpufl_gpu *gpu) {
    wt_line_open(out, NULL, "{");
    wt_line_number(out, "id", gpu->row.device);
    wt_line_text(out, "name", gpu->name);
    wt_line_text(out, "uuid", gpu->uuid);
    wt_line_text(out, "vendor", vendor_of(gpu));
}

static void write_gpu(const struct wt_gpufl_encoder *encoder, struct wt_bytes *out, const struct wt_gpufl_gpu *gpu,
                      uint64_t time_ns) {
    const struct wt_gpu_sample *samples, *sample = &gpu->sample;
    for (size_t i = 0, count = WT_ROWS(&encoder->portion->rows, WT_KIND_GPU_SAMPLE, &samples); i < count; i++)
        if (samples[i].device == gpu->row.device &&
            wt_distance(samples[i].time_ns, time_ns) < wt_distance(sample->time_ns, time_ns))
            sample = &samples[i];
    begin_gpu(out, gpu);
    wt_line_number(out, "total_mib", mib(gpu->row.memory_bytes));
    if (sample->time_ns) {
        wt_line_number(out, "used_mib", mib(sample->memory_used_bytes));
        wt_line_number(out, "free_mib", mib(less(gpu->row.memory_bytes, sample->memory_used_bytes)));
        wt_line_number(out, "util_gpu_pct", sample->utilization_percent);
        wt_line_number(out, "util_mem_pct", sample->memory_utilization_percent);
        wt_line_number(out, "temp_c", sample->temperature_c);
        wt_line_number(out, "power_mw", sample->power_mw);
        wt_line_number(out, "clk_sm_mhz", sample->sm_clock_mhz);
        wt_line_number(out, "clk_mem_mhz", sample->memory_clock_mhz);
    }
    if (sample->time_ns && sample->throttle != WT_ABSENT) {
        wt_line_number(out, "throttle_pwr", (sample->throttle & WT_THROTTLE_POWER_CAP) != 0);
        wt_line_number(out, "throttle_therm", (sample->throttle & WT_THROTTLE_THERMAL) != 0);
    }
    wt_line_raw(out, "}");
}

/* From the samples that are nearest in time. */
static void write_snapshot(const struct wt_gpufl_encoder *encoder, struct wt_bytes *out, uint64_t time_ns) {
    const struct wt_gpufl_facts *facts = &encoder->portion->facts;
    write_host(encoder, out, time_ns);
    wt_line_open(out, "devices", "[");
    for (size_t i = 0; i < facts->gpu_count; i++) write_gpu(encoder, out, &facts->gpus[i], time_ns);
    wt_line_raw(out, "]");
}

/* Of one vendor, or with NULL of all. */
static void write_static_gpus(const struct wt_gpufl_facts *facts, struct wt_bytes *out, const char *key,
                              const char *vendor) {
    wt_line_open(out, key, "[");
    for (size_t i = 0; i < facts->gpu_count; i++) {
        if (vendor && strcmp(vendor, vendor_of(&facts->gpus[i])) != 0) continue;
        const struct wt_device *row = &facts->gpus[i].row;
        char architecture[48] = "";
        if (row->compute_major != WT_ABSENT && row->compute_minor != WT_ABSENT)
            snprintf(architecture, sizeof architecture, "sm_%" PRIu64 "%" PRIu64, row->compute_major,
                     row->compute_minor);
        begin_gpu(out, &facts->gpus[i]);
        wt_line_text(out, "architecture", architecture);
        wt_line_number(out, "compute_major", row->compute_major);
        wt_line_number(out, "compute_minor", row->compute_minor);
        wt_line_number(out, "l2_cache_size_bytes", row->l2_bytes);
        /* On every GPU that CUDA 12 runs on, one block may have all of a multiprocessor's. */
        wt_line_number(out, "regs_per_block", row->registers_per_sm);
        wt_line_number(out, "multi_processor_count", row->sm_count);
        wt_line_number(out, "warp_size", row->warp_size);
        wt_line_raw(out, "}");
    }
    wt_line_raw(out, "]");
}

/* Where CUDA starts late, the record comes a second time, with the GPUs. */
static void state_job(struct wt_gpufl_encoder *encoder) {
    const struct wt_gpufl_identity *identity = &encoder->identity;
    const struct wt_gpufl_facts *facts = &encoder->portion->facts;
    struct wt_bytes *out = &encoder->job_start;
    if (out->count && !out->failed && encoder->stated_gpus == facts->gpu_count) return;
    encoder->stated_gpus = facts->gpu_count;
    wt_bytes_clear(out);
    wt_gpufl_begin_record(encoder, out, "job_start", WT_GPUFL_VERSIONED | WT_GPUFL_OF_PROCESS);
    wt_line_text(out, "log_path", identity->log_path);
    wt_line_number(out, "ts_ns", identity->settings.start_ns);
    wt_line_text(out, "hostname", facts->host);
    wt_line_text(out, "ip_addr", identity->address);
    write_snapshot(encoder, out, identity->settings.start_ns);
    write_static_gpus(facts, out, "gpu_static_devices", NULL);
    write_static_gpus(facts, out, "cuda_static_devices", "NVIDIA");
    write_static_gpus(facts, out, "rocm_static_devices", "AMD");
    wt_line_text(out, "session_kind", identity->settings.monitor ? "monitor" : "trace");
    if (!identity->settings.monitor && facts->traced) wt_line_text(out, "profiling_engine", wt_gpufl_engine_of(facts));
    if (*identity->analysis) {
        wt_line_text(out, "analysis_id", identity->analysis);
        wt_line_number(out, "pass_index", identity->settings.pass_index);
        wt_line_number(out, "pass_count", identity->settings.pass_count);
    }
    wt_line_end(out);
    encoder->sink.restate(encoder->sink.context);
}

static void write_switch(struct wt_gpufl_encoder *encoder, bool on, const char *name, uint64_t time_ns) {
    struct wt_bytes *out = &encoder->lines;
    wt_gpufl_begin_record(encoder, out, on ? "system_start" : "system_stop", WT_GPUFL_OF_PROCESS);
    wt_line_text(out, "name", name);
    wt_line_number(out, "ts_ns", time_ns);
    write_snapshot(encoder, out, time_ns);
    wt_line_end(out);
    wt_gpufl_flush(encoder, WT_GPUFL_SYSTEM);
    encoder->samplers = on ? encoder->samplers + 1 : encoder->samplers - (encoder->samplers > 0);
}

/* The tape always has samples, and under a launcher perhaps more than were asked for. `source` is a GPU or the host. */
static bool is_due(struct wt_gpufl_encoder *encoder, uint64_t time_ns, size_t source) {
    const struct wt_gpufl_settings *settings = &encoder->identity.settings;
    uint64_t *next_ns = &encoder->next_sample_ns[source];
    if (!settings->sample_ns || !(encoder->samplers || encoder->in_scopes) || !wt_gpufl_is_within(encoder, time_ns) ||
        time_ns + settings->sample_ns / 4 < *next_ns)
        return false;
    *next_ns = (time_ns < *next_ns + settings->sample_ns / 2 ? *next_ns : time_ns) + settings->sample_ns;
    return true;
}

struct cursor {
    size_t gpu, host;
};

static void write_gpu_samples(struct wt_gpufl_encoder *encoder, size_t *next, uint64_t until_ns) {
    const struct wt_gpufl_facts *facts = &encoder->portion->facts;
    const struct wt_gpu_sample *samples;
    for (const size_t count = WT_ROWS(&encoder->portion->rows, WT_KIND_GPU_SAMPLE, &samples);
         *next < count && samples[*next].time_ns < until_ns; ++*next) {
        const struct wt_gpu_sample *row = &samples[*next];
        if (row->device >= facts->gpu_count || !is_due(encoder, row->time_ns, row->device)) continue;
        wt_gpufl_add_row(encoder, WT_GPUFL_GPU_SAMPLES, false,
                         (uint64_t[]){row->time_ns, row->device, row->utilization_percent,
                                      row->memory_utilization_percent, row->temperature_c, row->power_mw,
                                      mib(row->memory_used_bytes), mib(facts->gpus[row->device].row.memory_bytes),
                                      row->sm_clock_mhz});
        wt_gpufl_flush_if_full(encoder, WT_GPUFL_SYSTEM);
    }
    wt_gpufl_flush(encoder, WT_GPUFL_SYSTEM);
}

static void write_samples(struct wt_gpufl_encoder *encoder, struct cursor *next, uint64_t until_ns) {
    write_gpu_samples(encoder, &next->gpu, until_ns);
    for (; next->host < encoder->hosts.count && encoder->hosts.items[next->host].time_ns < until_ns; next->host++) {
        const struct wt_gpufl_host *host = &encoder->hosts.items[next->host];
        /* A load takes two samples, and readers divide it without looking. */
        if (host->cpu_x100 == WT_ABSENT || !is_due(encoder, host->time_ns, WT_GPUFL_MAX_GPUS)) continue;
        wt_gpufl_add_row(
            encoder, WT_GPUFL_HOST_SAMPLES, false,
            (uint64_t[]){host->time_ns, host->cpu_x100, host->used_mib, mib(encoder->identity.host_memory_bytes)});
        wt_gpufl_flush_if_full(encoder, WT_GPUFL_SYSTEM);
    }
    wt_gpufl_flush(encoder, WT_GPUFL_SYSTEM);
}

void wt_gpufl_encode_system(struct wt_gpufl_encoder *encoder) {
    const struct wt_gpufl_portion *portion = encoder->portion;
    const struct wt_gpufl_settings *settings = &encoder->identity.settings;
    const bool first = !encoder->job_start.count;
    struct cursor next = {.host = take_hosts(encoder)};
    state_job(encoder);
    if (first && settings->sample_always) write_switch(encoder, true, "sampling_start", settings->start_ns);
    const struct wt_mark *marks;
    for (size_t i = 0, count = WT_ROWS(&portion->rows, WT_KIND_MARK, &marks); i < count; i++) {
        const char *start = wt_gpufl_mark_arguments(encoder, &marks[i], WT_GPUFL_SYSTEM_START);
        const char *stop = wt_gpufl_mark_arguments(encoder, &marks[i], WT_GPUFL_SYSTEM_STOP);
        const char *scopes = wt_gpufl_mark_arguments(encoder, &marks[i], WT_GPUFL_SCOPES_OPEN);
        if (start || stop || scopes) write_samples(encoder, &next, marks[i].time_ns);
        if (start || stop) write_switch(encoder, start, start ? start : stop, marks[i].time_ns);
        if (scopes)
            encoder->in_scopes =
                *scopes == '1' ? encoder->in_scopes + 1 : encoder->in_scopes - (encoder->in_scopes > 0);
    }
    write_samples(encoder, &next, WT_ABSENT);
    if (portion->last && portion->orderly && settings->sample_always)
        write_switch(encoder, false, "sampling_end", portion->until_ns);
}
