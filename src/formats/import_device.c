#include "formats/import_device.h"

/* From the CUDA programming guide's table of compute capabilities. */
static const struct limits {
    uint16_t major, minor, threads, blocks, shared_kib, reserved_bytes;
} limits[] = {
    {5, 0, 2048, 32, 64, 0},      {5, 2, 2048, 32, 96, 0},      {6, 0, 2048, 32, 64, 0},
    {6, 1, 2048, 32, 96, 0},      {7, 0, 2048, 32, 96, 0},      {7, 2, 2048, 32, 96, 0},
    {7, 5, 1024, 16, 64, 0},      {8, 0, 2048, 32, 164, 1024},  {8, 6, 1536, 16, 100, 1024},
    {8, 7, 1536, 16, 164, 1024},  {8, 9, 1536, 24, 100, 1024},  {9, 0, 2048, 32, 228, 1024},
    {10, 0, 2048, 32, 228, 1024}, {10, 3, 2048, 32, 228, 1024}, {12, 0, 1536, 24, 100, 1024},
    {12, 1, 1536, 24, 100, 1024},
};

static void complete(uint64_t *field, uint64_t value) {
    if (*field == WT_ABSENT) *field = value;
}

void wt_import_complete_device(struct wt_device *device) {
    for (const struct limits *known = limits; known < limits + WT_COUNT(limits); known++) {
        if (known->major != device->compute_major || known->minor != device->compute_minor) continue;
        complete(&device->threads_per_sm, known->threads);
        complete(&device->blocks_per_sm, known->blocks);
        complete(&device->shared_bytes_per_sm, known->shared_kib * WT_KIB);
        complete(&device->reserved_shared_bytes, known->reserved_bytes);
    }
}
