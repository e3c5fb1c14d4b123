/* Whether this machine has AMD GPUs, and what works on them. */
#ifndef WT_SOURCES_AMD_DOCTOR_EXAMINE_H
#define WT_SOURCES_AMD_DOCTOR_EXAMINE_H

#include "doctor/checkup.h"

extern const struct wt_examination wt_examine_amd;

/* For explaining an empty tape. */
bool wt_amd_is_present(void);

#endif
