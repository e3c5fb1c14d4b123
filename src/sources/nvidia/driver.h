/* The few driver functions that the recorder calls itself. They only ask; none changes the program's state. */
#ifndef WT_SOURCES_NVIDIA_DRIVER_H
#define WT_SOURCES_NVIDIA_DRIVER_H

#include <cuda.h>

struct wt_driver {
    __typeof__(cuDriverGetVersion) *get_version;
    __typeof__(cuDeviceGetCount) *get_count;
    __typeof__(cuDeviceGet) *get;
    __typeof__(cuDeviceGetName) *get_name;
    __typeof__(cuDeviceGetUuid) *get_uuid;
    __typeof__(cuDeviceTotalMem) *get_memory;
    __typeof__(cuDeviceGetAttribute) *get_attribute;
    __typeof__(cuFuncGetAttribute) *get_function_attribute;
    __typeof__(cuKernelGetAttribute) *get_kernel_attribute; /* may be NULL */
};

extern struct wt_driver wt_driver;

/* Binds the driver that is already loaded. Returns its CUDA version, as 13000 for 13.0, or 0. */
int wt_driver_bind(void);

#endif
