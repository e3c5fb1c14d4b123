/* What the two halves of the NVML stand-in share. */
#ifndef STANDIN_NVML_DEVICES_H
#define STANDIN_NVML_DEVICES_H

#include "standin.h"

#include <nvml.h>

struct nvmlDevice_st {
    unsigned ordinal;
    unsigned instance; /* 0 for a whole GPU */
};

/* Whether the folder STANDIN_NVML_TROUBLE has the file TROUBLE-ORDINAL. */
bool standin_has_trouble(const char *trouble, unsigned ordinal);
/* What any call about the device returns, if it does. */
nvmlReturn_t standin_check(nvmlDevice_t device);
/* One that STANDIN_NVML_UNSUPPORTED takes away. */
nvmlReturn_t standin_sensor(nvmlDevice_t device, unsigned reading, unsigned *value);

#endif
