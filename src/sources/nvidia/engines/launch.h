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
/* False past the last. `value` is NULL if the launch lacks it. `function` is the loaded one. */
bool wt_launch_argument(const struct wt_launch *launch, CUfunction function, size_t index, const uint8_t **value,
                        size_t *bytes);
/* A hash of its arguments without those words that could be addresses: equal for launches that do like work. */
uint64_t wt_launch_likeness(const struct wt_launch *launch, CUfunction function);
/* Launches it again, and waits for it. */
bool wt_launch_repeat(const struct wt_launch *launch);

#endif
