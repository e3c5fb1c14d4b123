/* Modules and libraries. As in NVIDIA's driver, the handles of unloaded functions are given out again. */
#include "driver.h"

#include <string.h>

/* Also a library. Never freed, because records point at the names. */
struct CUmod_st {
    struct name *names;
    CUmodule next;
    char text[];
};

struct name {
    struct name *next;
    char text[];
};

static CUmodule modules;
static CUfunction functions;

static CUmodule load(const char *text) {
    size_t size = strlen(text) + 1;
    CUmodule module = standin_new(sizeof *module + size);
    memcpy(module->text, text, size);
    pthread_mutex_lock(&driver_lock);
    module->next = modules;
    modules = module;
    pthread_mutex_unlock(&driver_lock);
    module_announce(text);
    return module;
}

static void unload(CUmodule module) {
    pthread_mutex_lock(&driver_lock);
    for (CUfunction function = functions; function; function = function->next)
        if (function->module == module) function->unloaded = true;
    pthread_mutex_unlock(&driver_lock);
}

/* Needs driver_lock. */
static CUfunction new_handle(CUmodule module, const char *name, bool is_kernel) {
    CUfunction *link = &functions;
    while (*link && !(*link)->unloaded) link = &(*link)->next;
    if (!*link) *link = standin_new(sizeof **link);
    **link = (struct CUfunc_st){.name = name, .is_kernel = is_kernel, .next = (*link)->next, .module = module};
    return *link;
}

static CUresult look_up(CUmodule module, const char *text, bool is_kernel, CUfunction *found) {
    if (!strstr(module->text, text)) return CUDA_ERROR_NOT_FOUND;
    size_t size = strlen(text) + 1;
    struct name *name = standin_new(sizeof *name + size);
    memcpy(name->text, text, size);
    pthread_mutex_lock(&driver_lock);
    name->next = module->names;
    module->names = name;
    *found = new_handle(module, name->text, is_kernel);
    if (is_kernel) {
        (*found)->twin = new_handle(module, name->text, false);
        (*found)->twin->twin = *found;
    }
    pthread_mutex_unlock(&driver_lock);
    return CUDA_SUCCESS;
}

void function_check(CUfunction function) {
    if (function->unloaded) standin_fatal("a function of an unloaded module was used");
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER(cuModuleLoadData, module, image);
    *module = load(image);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuModuleUnload(CUmodule hmod) {
    ENTER(cuModuleUnload, hmod);
    unload(hmod);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    ENTER(cuModuleGetFunction, hfunc, hmod, name);
    return LEAVE(look_up(hmod, name, false, hfunc));
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jitOptions, void **jitOptionsValues,
                           unsigned int numJitOptions, CUlibraryOption *libraryOptions, void **libraryOptionValues,
                           unsigned int numLibraryOptions) {
    ENTER_ANYWAY(cuLibraryLoadData, library, code, jitOptions, jitOptionsValues, numJitOptions, libraryOptions,
                 libraryOptionValues, numLibraryOptions);
    *library = (CUlibrary)load(code);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuLibraryUnload(CUlibrary library) {
    ENTER_ANYWAY(cuLibraryUnload, library);
    unload((CUmodule)library);
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuLibraryGetKernel(CUkernel *pKernel, CUlibrary library, const char *name) {
    ENTER_ANYWAY(cuLibraryGetKernel, pKernel, library, name);
    CUfunction found;
    REQUIRE(look_up((CUmodule)library, name, true, &found));
    *pKernel = (CUkernel)found;
    return LEAVE(CUDA_SUCCESS);
}

CUresult cuKernelGetFunction(CUfunction *pFunc, CUkernel kernel) {
    ENTER(cuKernelGetFunction, pFunc, kernel);
    CUfunction handle = (CUfunction)kernel;
    function_check(handle);
    if (!handle->is_kernel) return LEAVE(CUDA_ERROR_INVALID_HANDLE);
    *pFunc = handle->twin;
    return LEAVE(CUDA_SUCCESS);
}

static CUresult get_name(CUfunction function, bool is_kernel, const char **name) {
    if (standin_setting("STANDIN_NO_NAMES", 0)) return CUDA_ERROR_NOT_SUPPORTED;
    if (!function) return CUDA_ERROR_INVALID_VALUE;
    function_check(function);
    if (function->is_kernel != is_kernel) return CUDA_ERROR_INVALID_HANDLE;
    *name = function->name;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction hfunc) {
    ENTER(cuFuncGetName, name, hfunc);
    return LEAVE(get_name(hfunc, false, name));
}

CUresult cuKernelGetName(const char **name, CUkernel hfunc) {
    ENTER_ANYWAY(cuKernelGetName, name, hfunc);
    return LEAVE(get_name((CUfunction)hfunc, true, name));
}
