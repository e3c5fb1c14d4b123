/* What the driver says about its GPUs. None of it needs or makes a context. */
#ifndef WT_SOURCES_NVIDIA_DEVICES_H
#define WT_SOURCES_NVIDIA_DEVICES_H

#include "tape/records.h"

/* Sends every visible GPU's properties. Returns their number, or -1 while cuInit has not succeeded. */
int wt_devices_send(void);
/* Its numbers, without name and UUID. False if the driver does not answer. */
bool wt_devices_read(int ordinal, struct wt_device *row);
/* Whether it has a primary context. */
bool wt_devices_is_active(int ordinal);

#endif
