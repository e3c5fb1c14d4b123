/* What occupancy needs and other tools do not write down. */
#ifndef WT_FORMATS_IMPORT_DEVICE_H
#define WT_FORMATS_IMPORT_DEVICE_H

#include "tape/records.h"

/* Gives one of NVIDIA's GPUs the limits of its architecture, where it lacks them. */
void wt_import_complete_device(struct wt_device *device);

#endif
