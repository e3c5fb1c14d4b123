#include "formats/gpufl_facts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/engines.h"

void wt_gpufl_read_numbers(const char *text, uint64_t *numbers, size_t count) {
    for (char *end; count--; text = end) {
        const uint64_t number = strtoull(text, &end, 10);
        if (end == text) return;
        *numbers++ = number;
    }
}

#define TEXT(key, field)                                                                                               \
    { key, offsetof(struct wt_gpufl_identity, field), sizeof((struct wt_gpufl_identity *)0)->field }

void wt_gpufl_identity_take(struct wt_gpufl_identity *identity, const char *key, const char *value) {
    static const struct {
        const char *key;
        size_t offset, size;
    } texts[] = {
        TEXT(WT_GPUFL_ID, id),   TEXT(WT_GPUFL_ADDRESS, address), TEXT(WT_GPUFL_ANALYSIS, analysis),
        TEXT(WT_GPUFL_APP, app), TEXT(WT_GPUFL_BASE, base),       TEXT(WT_GPUFL_LOG_PATH, log_path),
    };
    for (size_t i = 0; i < WT_COUNT(texts); i++)
        if (strcmp(key, texts[i].key) == 0) snprintf((char *)identity + texts[i].offset, texts[i].size, "%s", value);
    if (strcmp(key, WT_GPUFL_HOST_MEMORY) == 0) wt_gpufl_read_numbers(value, &identity->host_memory_bytes, 1);
    if (strcmp(key, WT_GPUFL_SETTINGS) != 0) return;
    uint64_t numbers[WT_GPUFL_SETTING_COUNT] = {0};
    wt_gpufl_read_numbers(value, numbers, WT_COUNT(numbers));
    memcpy(&identity->settings, numbers, sizeof numbers);
}

void wt_gpufl_facts_take(struct wt_gpufl_facts *facts, const struct wt_builder *rows) {
    const struct wt_dictionary *dictionary = &rows->dictionary;
    const struct wt_label *labels;
    for (size_t i = 0, count = WT_ROWS(rows, WT_KIND_LABEL, &labels); i < count; i++) {
        const char *key = wt_dictionary_string(dictionary, labels[i].key);
        const char *value = wt_dictionary_string(dictionary, labels[i].value);
        if (strcmp(key, "pid") == 0) wt_gpufl_read_numbers(value, &facts->pid, 1);
        if (strcmp(key, "engines") == 0) wt_error_free(wt_engines_parse(value, &facts->engines));
        if (strcmp(key, "host") == 0) snprintf(facts->host, sizeof facts->host, "%s", value);
    }
    const struct wt_tracing *changes;
    for (size_t i = 0, count = WT_ROWS(rows, WT_KIND_TRACING, &changes); i < count; i++)
        facts->traced |= changes[i].on == 1;
    const struct wt_device *devices;
    for (size_t i = 0, count = WT_ROWS(rows, WT_KIND_DEVICE, &devices); i < count; i++) {
        if (devices[i].device >= WT_GPUFL_MAX_GPUS) continue;
        struct wt_gpufl_gpu *gpu = &facts->gpus[devices[i].device];
        gpu->row = devices[i];
        snprintf(gpu->name, sizeof gpu->name, "%s", wt_dictionary_string(dictionary, devices[i].name));
        snprintf(gpu->uuid, sizeof gpu->uuid, "%s", wt_dictionary_string(dictionary, devices[i].uuid));
        facts->gpu_count = wt_max(facts->gpu_count, devices[i].device + 1);
    }
}

void wt_gpufl_facts_take_samples(struct wt_gpufl_facts *facts, const struct wt_builder *rows) {
    const struct wt_host_sample *host;
    const size_t host_count = WT_ROWS(rows, WT_KIND_HOST_SAMPLE, &host);
    if (host_count) facts->sample = host[host_count - 1];
    const struct wt_gpu_sample *samples;
    for (size_t i = 0, count = WT_ROWS(rows, WT_KIND_GPU_SAMPLE, &samples); i < count; i++)
        if (samples[i].device < WT_GPUFL_MAX_GPUS) facts->gpus[samples[i].device].sample = samples[i];
}
