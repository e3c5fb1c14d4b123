/* The records of GPUs that `monitor` adds to their samples. All that records.h says of rows holds for them too. */
#ifndef WT_TAPE_RECORDS_MONITOR_H
#define WT_TAPE_RECORDS_MONITOR_H

#include "base/common.h"

/* What is slow to read or slow to change. Counts are running totals, which begin again when the driver does. */
struct wt_gpu_health {
    uint64_t time_ns, device;
    uint64_t energy_mj;
    uint64_t memory_temperature_c, junction_temperature_c, fan_percent, voltage_mv;
    uint64_t ecc_corrected, ecc_uncorrected;
    uint64_t remap_pending, remap_failed; /* 1 if rows of memory wait for a reset to be replaced, or could not be */
    uint64_t pcie_generation, pcie_width, pcie_replays;
    uint64_t nvlinks_up, nvlink_errors;
    uint64_t mig_enabled;
};

/* A process that has the GPU open. All of a GPU's are listed together, with one time. */
struct wt_gpu_process {
    uint64_t time_ns, device;
    uint64_t process_id; /* as the driver numbers it, which in a container may be as the host does */
    uint64_t command;    /* string: its name */
    uint64_t memory_bytes;
    uint64_t instance; /* that it runs in; absent without MIG */
};

/* A MIG device. All of a GPU's are listed together, with one time. */
struct wt_gpu_instance {
    uint64_t time_ns, device;
    uint64_t instance;   /* the id of its GPU instance, whose figures these are, and which others may share */
    uint64_t name, uuid; /* strings */
    uint64_t memory_bytes, memory_used_bytes;
    uint64_t sm_activity_percent, sm_occupancy_percent, tensor_activity_percent, dram_activity_percent;
};

enum wt_gpu_event_type {
    WT_GPU_EVENT_XID = 1, /* which a tape has as a row of its own kind */
    WT_GPU_EVENT_LOST,    /* the driver says that it is gone */
    WT_GPU_EVENT_HUNG,    /* a call about it has not returned */
    WT_GPU_EVENT_BACK,    /* after either of those */
    WT_GPU_EVENT_ADDED,   /* it was not there at the start */
    WT_GPU_EVENT_FAULT,   /* of a GPU that has no Xids */
    WT_GPU_EVENT_RESET,
    WT_GPU_EVENT_COUNT
};

struct wt_gpu_event {
    uint64_t time_ns, device;
    uint64_t event; /* enum wt_gpu_event_type */
    uint64_t code;  /* the vendor's own, if it gave one */
};

#endif
