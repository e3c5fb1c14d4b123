/* A GPU's UUID as NVML and nvidia-smi write it. */
#ifndef WT_SOURCES_NVIDIA_UUID_H
#define WT_SOURCES_NVIDIA_UUID_H

#include <cuda.h>
#include <stdio.h>

enum { WT_UUID_BYTES = 48 };

struct wt_uuid {
    char text[WT_UUID_BYTES];
};

static inline struct wt_uuid wt_uuid_format(const CUuuid *uuid) {
    struct wt_uuid result = {"GPU"};
    char *end = result.text + 3;
    for (int i = 0; i < 16; i++)
        end +=
            snprintf(end, 4, "%s%02x", i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "", (uint8_t)uuid->bytes[i]);
    return result;
}

#endif
