/* For a build without AMD's headers. */
#include "sources/amd/hip.h"

void wt_hip_attach(void) {}
