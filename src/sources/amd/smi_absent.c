/* For a build without AMD's headers. */
#include "sources/amd/identity.h"
#include "sources/amd/smi.h"

static struct wt_error *init(void) { return wt_error_new(WT_ERROR_UNAVAILABLE, WT_AMD_NOT_BUILT "; " WT_AMD_REBUILD); }

const struct wt_gpu_source wt_smi_source = {.vendor = "amd", .owns = wt_amd_owns, .init = init};
const bool wt_amd_is_built = false;
