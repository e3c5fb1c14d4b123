/* Each kernel's local memory per thread. CUPTI 13.0 always reports 0, so the driver is asked at its first launch. */
#ifndef WT_SOURCES_NVIDIA_FUNCTIONS_H
#define WT_SOURCES_NVIDIA_FUNCTIONS_H

#include "sources/nvidia/cupti_library.h"

/* At the exit of a launch that succeeded. Only a function's first launch takes a lock. */
void wt_functions_note(CUfunction function, const CUpti_CallbackData *launch);
/* WT_ABSENT if no such kernel was launched directly or captured, or if two that match differ. `name` may be NULL. */
uint64_t wt_functions_local_bytes(const char *name, unsigned registers);

#endif
