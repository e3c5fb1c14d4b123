#include "sources/nvidia/driver.h"

#include "base/library.h"

struct wt_driver wt_driver;

#define IMPORT(field, symbol, optional)                                                                                \
    { #symbol, offsetof(struct wt_driver, field), optional }
static const struct wt_import imports[] = {
    IMPORT(get_version, cuDriverGetVersion, false),
    IMPORT(get_count, cuDeviceGetCount, false),
    IMPORT(get, cuDeviceGet, false),
    IMPORT(get_name, cuDeviceGetName, false),
    IMPORT(get_uuid, cuDeviceGetUuid_v2, false),
    IMPORT(get_memory, cuDeviceTotalMem_v2, false),
    IMPORT(get_attribute, cuDeviceGetAttribute, false),
    IMPORT(get_function_attribute, cuFuncGetAttribute, false),
    IMPORT(get_kernel_attribute, cuKernelGetAttribute, true),
};

int wt_driver_bind(void) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    int version = 0;
    if (!library || wt_library_import(library, imports, WT_COUNT(imports), &wt_driver)) return 0;
    return wt_driver.get_version(&version) == CUDA_SUCCESS ? version : 0;
}
