/* HIP as a runtime to watch. */
#ifndef WT_SOURCES_AMD_HIP_H
#define WT_SOURCES_AMD_HIP_H

/* Wraps libamdhip64, if it is loaded and is not wrapped yet. It starts nothing. */
void wt_hip_attach(void);

#endif
