#include "writer/definitions.h"

/* Tens of thousands of kernels. Later ones go without a name. */
#define MAX_BYTES (32 * WT_MIB)

void wt_definitions_deinit(struct wt_definitions *definitions) {
    wt_intern_deinit(&definitions->values);
    wt_map_deinit(&definitions->known);
    wt_map_deinit(&definitions->stated);
    wt_map_deinit(&definitions->launches);
    wt_map_deinit(&definitions->replays);
}

bool wt_definitions_add(struct wt_definitions *definitions, uint64_t hash, const void *value, size_t size) {
    if (definitions->values.values.count + size > MAX_BYTES) return wt_map_get(&definitions->known, hash) != WT_ABSENT;
    const uint32_t id = wt_intern_add(&definitions->values, value, size);
    if (id) wt_map_put(&definitions->known, hash, id);
    return true;
}

static const void *value_of(const struct wt_definitions *definitions, uint64_t hash, size_t *size) {
    const uint64_t id = wt_map_get(&definitions->known, hash);
    return id == WT_ABSENT ? NULL : wt_intern_get(&definitions->values, id, size);
}

uint64_t wt_definitions_name(struct wt_definitions *definitions, uint64_t name) {
    uint64_t string = wt_map_get(&definitions->stated, name);
    if (string != WT_ABSENT) return string;
    const char *text = value_of(definitions, name, NULL);
    if (!text) return 0;
    wt_map_put(&definitions->stated, name, string = wt_dictionary_add_string(&definitions->builder->dictionary, text));
    return string;
}

/* The counts follow it. NULL if the contents are unknown. */
static const struct wt_graph_contents_event *contents_of(const struct wt_definitions *definitions, uint64_t contents,
                                                         size_t *count) {
    size_t size;
    const struct wt_graph_contents_event *event = value_of(definitions, contents, &size);
    if (!event || size < sizeof *event) return NULL;
    *count = (size - sizeof *event) / sizeof(struct wt_kernel_count);
    return event;
}

bool wt_definitions_list(struct wt_definitions *definitions, uint64_t contents, uint64_t time_ns) {
    if (wt_map_get(&definitions->stated, contents) != WT_ABSENT) return true;
    size_t count;
    const struct wt_graph_contents_event *event = contents_of(definitions, contents, &count);
    if (!event) return false;
    const struct wt_kernel_count *kernels = (const struct wt_kernel_count *)(event + 1);
    struct wt_graph_kernel row = {time_ns, contents, 0, 0, event->conditional};
    if (!count) wt_builder_add(definitions->builder, WT_KIND_GRAPH_KERNEL, &row);
    for (size_t i = 0; i < count; i++) {
        row.name = wt_definitions_name(definitions, kernels[i].name);
        row.count = kernels[i].count;
        wt_builder_add(definitions->builder, WT_KIND_GRAPH_KERNEL, &row);
    }
    wt_map_put(&definitions->stated, contents, 0);
    return true;
}

void wt_definitions_forget_stated(struct wt_definitions *definitions) { wt_map_clear(&definitions->stated); }

void wt_definitions_count(const struct wt_definitions *definitions, struct wt_map *counts, uint64_t hash,
                          uint64_t times) {
    const uint64_t before = wt_map_get(counts, hash);
    if (before != WT_ABSENT)
        wt_map_put(counts, hash, before + times);
    else if (wt_map_get(&definitions->known, hash) != WT_ABSENT)
        wt_map_put(counts, hash, times);
}

/* Only now and then, so that a replay costs the same however large its graph is. */
static void spread_replays(struct wt_definitions *definitions) {
    uint64_t contents, replays;
    for (size_t at = 0; wt_map_next(&definitions->replays, &at, &contents, &replays);) {
        size_t count;
        const struct wt_graph_contents_event *event = contents_of(definitions, contents, &count);
        if (!event) continue;
        const struct wt_kernel_count *kernels = (const struct wt_kernel_count *)(event + 1);
        for (size_t i = 0; i < count; i++)
            wt_definitions_count(definitions, &definitions->launches, kernels[i].name, kernels[i].count * replays);
    }
    wt_map_clear(&definitions->replays);
}

size_t wt_definitions_top(struct wt_definitions *definitions, struct wt_launched *top, size_t most) {
    size_t count = 0;
    uint64_t name, launches;
    spread_replays(definitions);
    for (size_t at = 0; wt_map_next(&definitions->launches, &at, &name, &launches);) {
        size_t place = count;
        count += count < most;
        for (; place && top[place - 1].launches < launches; place--)
            if (place < most) top[place] = top[place - 1];
        if (place < most) top[place] = (struct wt_launched){value_of(definitions, name, NULL), launches};
    }
    return count;
}
