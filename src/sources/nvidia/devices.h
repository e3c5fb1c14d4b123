/* What the driver says about itself and its GPUs. None of it needs or makes a context. */
#ifndef WT_SOURCES_NVIDIA_DEVICES_H
#define WT_SOURCES_NVIDIA_DEVICES_H

#include "base/common.h"

/* Binds the driver that is already loaded. Returns its CUDA version, as 13000 for 13.0, or 0. */
int wt_devices_init(void);
/* Sends every visible GPU's properties. Returns their number, or -1 while cuInit has not succeeded. */
int wt_devices_send(void);

#endif
