#include "sources/nvidia/cupti_library.h"

#include <glob.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/files.h"
#include "base/library.h"

enum { OLDEST_MAJOR = 12 };

struct wt_cupti wt_cupti;

#define IMPORT(field, symbol)                                                                                          \
    { #symbol, offsetof(struct wt_cupti, field), false }
static const struct wt_import imports[] = {
    IMPORT(get_version, cuptiGetVersion),
    IMPORT(get_result_string, cuptiGetResultString),
    IMPORT(get_timestamp, cuptiGetTimestamp),
    IMPORT(get_device_id, cuptiGetDeviceId),
    IMPORT(get_context_id, cuptiGetContextId),
    IMPORT(get_stream_id, cuptiGetStreamIdEx),
    IMPORT(get_graph_node_id, cuptiGetGraphNodeId),
    IMPORT(subscribe, cuptiSubscribe),
    IMPORT(unsubscribe, cuptiUnsubscribe),
    IMPORT(enable_callback, cuptiEnableCallback),
    IMPORT(enable_domain, cuptiEnableDomain),
    IMPORT(get_callback_name, cuptiGetCallbackName),
    IMPORT(register_callbacks, cuptiActivityRegisterCallbacks),
    IMPORT(set_attribute, cuptiActivitySetAttribute),
    IMPORT(enable, cuptiActivityEnable),
    IMPORT(disable, cuptiActivityDisable),
    IMPORT(flush_all, cuptiActivityFlushAll),
    IMPORT(get_next_record, cuptiActivityGetNextRecord),
    IMPORT(get_dropped, cuptiActivityGetNumDroppedRecords),
    {"cuptiActivityConfigureUnifiedMemoryCounter", offsetof(struct wt_cupti, configure_unified_memory), true},
    {"cuptiGetGraphExecId", offsetof(struct wt_cupti, get_graph_exec_id), true},
};

struct loaded {
    char cupti[PATH_MAX], runtime[PATH_MAX];
};

static int note_loaded(struct dl_phdr_info *object, size_t size WT_UNUSED, void *argument) {
    struct loaded *loaded = argument;
    const char *name = basename(object->dlpi_name);
    /* Wheels that bundle a library rename it, as in libcupti-ae79a72e.so.12. */
    if (!*loaded->cupti && (strncmp(name, "libcupti.so", 11) == 0 || strncmp(name, "libcupti-", 9) == 0))
        wt_path(loaded->cupti, "%s", object->dlpi_name);
    if (!*loaded->runtime && strncmp(name, "libcudart.so.", 13) == 0) wt_path(loaded->runtime, "%s", object->dlpi_name);
    return 0;
}

static void *open_library(const char *path) { return dlopen(path, RTLD_NOW | RTLD_LOCAL); }

/* `places` are directories under `root`, with wildcards, and end with NULL. */
static void *open_under(const char *root, const char *const *places, int major) {
    void *library = NULL;
    for (; !library && root && *root && *places; places++) {
        char pattern[PATH_MAX];
        glob_t found;
        if (!wt_path(pattern, "%s/%s/libcupti.so.%d", root, *places, major) || glob(pattern, 0, NULL, &found) != 0)
            continue;
        library = open_library(found.gl_pathv[0]);
        globfree(&found);
    }
    return library;
}

static void *open_in_python_environment(const char *program, int major) {
    static const char *const wheels[] = {"lib*/python3*/*-packages/nvidia/cu[0-9]*/lib",
                                         "lib*/python3*/*-packages/nvidia/cuda_cupti/lib", "lib", NULL};
    char prefix[PATH_MAX];
    if (!program || !wt_path(prefix, "%s", program)) return NULL;
    wt_path_parent(prefix);
    wt_path_parent(prefix);
    void *library = *program == '/' ? open_under(prefix, wheels, major) : NULL;
    if (!library) library = open_under(getenv("VIRTUAL_ENV"), wheels, major);
    return library ? library : open_under(getenv("CONDA_PREFIX"), wheels, major);
}

static void *open_installed(int major) {
    static const char *const toolkit[] = {"extras/CUPTI/lib64", "lib64", "lib", NULL};
    char name[32];
    snprintf(name, sizeof name, "libcupti.so.%d", major);
    void *library = open_library(name);
    if (!library) library = open_under(getenv("CUDA_HOME"), toolkit, major);
    return library ? library : open_under("/usr/local/cuda", toolkit, major);
}

/* Where pip has installed warptape itself, whether or not that environment is active. */
static void *open_beside_own_package(int major) {
    static const char *const wheels[] = {"nvidia/cu[0-9]*/lib", "nvidia/cuda_cupti/lib", NULL};
    Dl_info unused;
    const struct link_map *own;
    char path[PATH_MAX];
    if (!dladdr1(wheels, &unused, (void **)&own, RTLD_DL_LINKMAP) ||
        !realpath(*own->l_name ? own->l_name : "/proc/self/exe", path))
        return NULL;
    char *packages = strstr(path, "-packages/warptape/");
    if (!packages) return NULL;
    *strchr(packages, '/') = '\0';
    return open_under(path, wheels, major);
}

static void *search(const char *program, char runtime[PATH_MAX], int cuda_major) {
    static const char *const beside[] = {".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64",
                                         "../../../extras/CUPTI/lib64", NULL};
    void *library = NULL;
    const int runtime_major = *runtime ? (int)strtol(basename(runtime) + 13, NULL, 10) : 0;
    if (runtime_major >= OLDEST_MAJOR) {
        wt_path_parent(runtime);
        library = open_under(runtime, beside, runtime_major);
    }
    /* A CUPTI newer than the driver refuses to start. */
    for (int major = cuda_major; !library && major >= OLDEST_MAJOR; major--)
        library = open_in_python_environment(program, major);
    for (int major = cuda_major; !library && major >= OLDEST_MAJOR; major--) library = open_installed(major);
    for (int major = cuda_major; !library && major >= OLDEST_MAJOR; major--) library = open_beside_own_package(major);
    return library;
}

static struct wt_error *load(struct wt_cupti *cupti, const char *program, const char *chosen, int cuda_major) {
    struct loaded *loaded = calloc(1, sizeof *loaded);
    if (!loaded) return wt_error_no_memory();
    dl_iterate_phdr(note_loaded, loaded);
    const char *path = *loaded->cupti ? loaded->cupti : chosen;
    const bool named = *path;
    cupti->library = named ? open_library(path) : search(program, loaded->runtime, cuda_major);
    free(loaded);
    const char *cause = dlerror();
    if (!cupti->library && named) return wt_error_new(WT_ERROR_SYSTEM, "cannot load CUPTI: %s", cause);
    if (!cupti->library)
        return wt_error_new(
            WT_ERROR_SYSTEM,
            "CUPTI was not found; install it with the CUDA toolkit or `pip install nvidia-cuda-cupti%s`, "
            "or set WARPTAPE_CUPTI to libcupti.so.%d",
            cuda_major == 12 ? "-cu12" : "", cuda_major);
    const char *missing = wt_library_import(cupti->library, imports, WT_COUNT(imports), cupti);
    if (missing) return wt_error_new(WT_ERROR_VERSION, "this CUPTI lacks %s; warptape needs CUDA 12 or later", missing);
    return NULL;
}

/* The path the interpreter was started by: /proc/self/exe would follow a virtual environment's link out of it. */
static const char *own_program(void) { return (const char *)getauxval(AT_EXECFN); }

struct wt_error *wt_cupti_load(const char *chosen, int cuda_major) {
    return load(&wt_cupti, own_program(), chosen, cuda_major);
}

struct wt_error *wt_cupti_load_for(const char *program, const char *chosen, int cuda_major) {
    return load(&wt_cupti, program, chosen, cuda_major);
}

struct wt_error *wt_cupti_probe(const char *chosen, int cuda_major) {
    struct wt_cupti cupti = {0};
    struct wt_error *error = load(&cupti, own_program(), chosen, cuda_major);
    if (cupti.library) dlclose(cupti.library);
    return error;
}

const char *wt_cupti_describe(CUptiResult result) {
    const char *text = NULL;
    return wt_cupti.get_result_string(result, &text) == CUPTI_SUCCESS && text ? text : "an unknown CUPTI error";
}

struct wt_error *wt_cupti_refused(CUptiResult result) {
    const bool lacks_room = result == CUPTI_ERROR_NOT_INITIALIZED || result == CUPTI_ERROR_OUT_OF_MEMORY;
    return wt_error_new(WT_ERROR_SYSTEM, "CUPTI refused: %s%s", wt_cupti_describe(result),
                        lacks_room ? "; is the GPU's memory full? It needs some to start" : "");
}
