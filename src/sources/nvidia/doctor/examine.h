/* The checks of NVIDIA's stack, in the order in which they must run. None creates a context. */
#ifndef WT_SOURCES_NVIDIA_DOCTOR_EXAMINE_H
#define WT_SOURCES_NVIDIA_DOCTOR_EXAMINE_H

#include "doctor/checkup.h"

/* CUPTI's context is the text of the `cupti` option. The others take none. */
extern const struct wt_examination wt_examine_driver, wt_examine_cupti, wt_examine_nvml;

/* Device nodes and counters. `root` goes before /dev and /proc, and is "" for the machine's own. */
void wt_examine_permissions(struct wt_checkup *checkup, const char *root);

/* ---- For the checks themselves ---- */

#define WT_SICK_DRIVER                                                                                                 \
    "see whether nvidia-smi works and dmesg shows an Xid; the GPU may need a reset, or the host a reboot"

/* Loads the driver so that starting it attaches no profiler. NULL, with dlerror set, if it cannot be loaded. */
void *wt_examine_load_driver(struct wt_checkup *checkup);
/* The file that a handle from dlopen stands for. */
void wt_examine_locate(void *library, char path[PATH_MAX]);

#endif
