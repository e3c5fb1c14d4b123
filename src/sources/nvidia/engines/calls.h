/* The driver calls that concern the engines, from CUPTI's callbacks. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_CALLS_H
#define WT_SOURCES_NVIDIA_ENGINES_CALLS_H

#include "sources/nvidia/cupti_library.h"

/* The number under which wt_engine_calls_take knows this driver function, or 0 if it is of no concern. */
uint8_t wt_engine_calls_concern(const char *function);
/* First at its entry and last at its exit, so that the call's own time leaves out a measurement. */
void wt_engine_calls_take(uint8_t concern, const CUpti_CallbackData *call);

#endif
