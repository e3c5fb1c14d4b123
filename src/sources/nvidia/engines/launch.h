/* A kernel launch, as its callback shows it. It lasts as long as that call. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_LAUNCH_H
#define WT_SOURCES_NVIDIA_ENGINES_LAUNCH_H

#include "sources/nvidia/cupti_library.h"

enum wt_launch_form { WT_LAUNCH_PLAIN, WT_LAUNCH_EXTENDED, WT_LAUNCH_COOPERATIVE };

struct wt_launch {
    enum wt_launch_form form;
    const char *name;
    CUfunction function; /* or a CUkernel */
    CUlaunchConfig config;
    void **parameters, **extra;
    uint64_t correlation;
};

/* False for one that the driver is going to refuse. */
bool wt_launch_read(const CUpti_CallbackData *call, enum wt_launch_form form, bool per_thread,
                    struct wt_launch *launch);
/* Loads its code, which would otherwise count towards its time. NULL if that fails. */
CUfunction wt_launch_load(const struct wt_launch *launch);
/* Launches it again, and waits for it. */
bool wt_launch_repeat(const struct wt_launch *launch);

#endif
