/* What the job, the writer and the commands all know of AMD's GPUs. It needs none of AMD's headers. */
#ifndef WT_SOURCES_AMD_IDENTITY_H
#define WT_SOURCES_AMD_IDENTITY_H

#include <stdbool.h>
#include <string.h>

/* A GPU's UUID is its PCI address, as in "AMD-0000:c1:00.0". That is the one name which HIP and ROCm SMI both give for
 * every GPU; many have no unique id. */
#define WT_AMD_UUID_PREFIX "AMD-"
#define WT_AMD_DEVICE_NODE "/dev/kfd"
/* With this label, a gpufl session's samples are of all of AMD's GPUs. */
#define WT_AMD_SAMPLING_LABEL "gpufl.amd"

#define WT_AMD_NO_TIMING "kernel timing is not available on AMD GPUs"
#define WT_AMD_NOT_BUILT "this warptape was built without AMD support"
#define WT_AMD_REBUILD "install the wheel, or build again with libamdhip64-dev and librocm-smi-dev"

static inline bool wt_amd_owns(const char *uuid) {
    return strncmp(uuid, WT_AMD_UUID_PREFIX, strlen(WT_AMD_UUID_PREFIX)) == 0;
}

#endif
