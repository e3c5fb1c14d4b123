#include "sources/gpu/source.h"

#include <string.h>

#include "base/clock.h"
#include "tape/schema.h"

const struct wt_gpu_description wt_gpu_unknown = {.memory_bytes = WT_ABSENT, WT_ABSENT, WT_ABSENT};

void wt_gpu_row_init(enum wt_kind kind, void *row, uint64_t device) {
    const struct wt_schema *schema = wt_schema_of(kind);
    uint64_t *values = row;
    for (unsigned i = 0; i < schema->width; i++) values[i] = schema->columns[i].refers_to ? 0 : WT_ABSENT;
    values[0] = wt_wall_ns();
    values[1] = device;
}

struct wt_device wt_gpu_device_row(const struct wt_gpu_description *description, uint64_t device,
                                   struct wt_dictionary *dictionary) {
    struct wt_device row;
    memset(&row, 0xff, sizeof row); /* absent */
    row.device = device;
    row.name = wt_dictionary_add_string(dictionary, description->name);
    row.uuid = wt_dictionary_add_string(dictionary, description->uuid);
    row.compute_major = description->compute_major;
    row.compute_minor = description->compute_minor;
    row.memory_bytes = description->memory_bytes;
    return row;
}
