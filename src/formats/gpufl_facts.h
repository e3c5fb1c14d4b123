/* What a stream has said so far about its process and its gpufl session, as plain values. A zeroed one is ready. */
#ifndef WT_FORMATS_GPUFL_FACTS_H
#define WT_FORMATS_GPUFL_FACTS_H

#include "tape/builder.h"
#include "tape/gpufl_session.h"

enum { WT_GPUFL_MAX_GPUS = 64 };

struct wt_gpufl_identity {
    struct wt_gpufl_settings settings;
    char id[WT_GPUFL_UUID_BYTES], address[48], analysis[256];
    char app[PATH_MAX], base[PATH_MAX], log_path[PATH_MAX];
    uint64_t host_memory_bytes;
};

struct wt_gpufl_gpu {
    struct wt_device row; /* its strings are below */
    char name[256], uuid[48];
    struct wt_gpu_sample sample; /* the latest; it has no time before the first */
};

struct wt_gpufl_facts {
    uint64_t pid;
    char host[256];
    bool traced;
    unsigned engines;             /* bits of enum wt_engine */
    struct wt_host_sample sample; /* likewise */
    size_t gpu_count;
    struct wt_gpufl_gpu gpus[WT_GPUFL_MAX_GPUS];
};

void wt_gpufl_identity_take(struct wt_gpufl_identity *identity, const char *key, const char *value);
void wt_gpufl_facts_take(struct wt_gpufl_facts *facts, const struct wt_builder *rows);
void wt_gpufl_facts_take_samples(struct wt_gpufl_facts *facts, const struct wt_builder *rows);

/* Reads numbers that have spaces between them. Those that are missing stay as they are. */
void wt_gpufl_read_numbers(const char *text, uint64_t *numbers, size_t count);

#endif
