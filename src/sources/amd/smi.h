/* Telemetry of AMD's GPUs, through ROCm SMI. */
#ifndef WT_SOURCES_AMD_SMI_H
#define WT_SOURCES_AMD_SMI_H

#include "sources/gpu/source.h"

/* In a build without AMD's headers, its `init` says so. */
extern const struct wt_gpu_source wt_smi_source;
extern const bool wt_amd_is_built;

#endif
