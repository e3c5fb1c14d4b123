/* libwarptape-watch.so, which `watch` preloads into every process of a job.
 *
 * The CUDA runtime looks up all of the driver's functions before cuInit, which is too early for CUDA's own injection.
 * So this sees that lookup coming, and calls the recorder first. It changes no result, and in a process without CUDA
 * or HIP it loads nothing. Sanitizers call dlsym before they can serve libc's functions, so most lookups reach none of
 * those.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/options.h"

#if defined(__x86_64__)
#define OLDEST_GLIBC "GLIBC_2.2.5"
#else
#define OLDEST_GLIBC "GLIBC_2.17"
#endif

typedef void *lookup_function(void *handle, const char *name);

/* glibc's, or that of a library which was preloaded after us. */
__attribute__((noinline)) static lookup_function *next_lookup(void) {
    static _Atomic(lookup_function *) next;
    if (!next) {
        lookup_function *own = (lookup_function *)dlvsym(RTLD_NEXT, "dlsym", OLDEST_GLIBC);
        lookup_function *found = (lookup_function *)own(RTLD_NEXT, "dlsym");
        next = found ? found : own;
    }
    return next;
}

static bool starts_with(const char *text, const char *prefix) {
    while (*prefix && *text == *prefix) text++, prefix++;
    return !*prefix;
}

static bool is_in_family(const char *name, const char *prefix, size_t length) {
    return starts_with(name, prefix) && name[length] >= 'A' && name[length] <= 'Z';
}

static void *load_recorder(void) {
    const char *mode = getenv(WT_MODE_VARIABLE);
    Dl_info self;
    if (!mode || strcmp(mode, "watch") != 0 || !dladdr((void *)load_recorder, &self)) return NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*slibwarptape.so", (int)(basename(self.dli_fname) - self.dli_fname), self.dli_fname);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library) return next_lookup()(library, "InitializeInjection");
    static atomic_bool warned;
    const char *cause = dlerror();
    if (!atomic_exchange(&warned, true)) fprintf(stderr, "warptape: this process is not watched: %s\n", cause);
    return NULL;
}

/* No lock: the caller may hold the loader's, and the recorder can be called by several threads at once. */
__attribute__((noinline)) static void call_recorder(void) {
    static _Atomic(void *) entry;
    const int saved_errno = errno;
    if (!entry) entry = load_recorder();
    if (entry) ((int (*)(void))entry)();
    errno = saved_errno;
}

#ifdef WT_HAVE_AMD
#define HIP "libamdhip64"

/* HIP has no injection, and PyTorch looks up none of its functions: it comes in as a library that another needs. But
 * whoever loads that one looks something up before calling it, so lookups in a handle are when we look for HIP. */
static struct {
    _Atomic pid_t process; /* 0 until our constructor has run */
    atomic_bool found;
    _Atomic uint64_t absent_at; /* a count of loads */
} hip;

struct search {
    uintptr_t caller; /* 0 once its library has been passed */
    uint64_t loads;
    bool found;
};

static int find_hip(struct dl_phdr_info *object, size_t size WT_UNUSED, void *argument) {
    struct search *search = argument;
    if ((search->loads = object->dlpi_adds) == hip.absent_at) return 1;
    for (const Elf64_Phdr *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD && search->caller - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            search->caller = 0;
    return search->found = starts_with(basename(object->dlpi_name), HIP);
}

__attribute__((noinline)) static void look_for_hip(const char *name, const void *caller) {
    /* These show that whatever was being loaded is ready for use. */
    const bool telling = is_in_family(name, "hip", 3) || starts_with(name, "PyInit_");
    /* A fork can leave the list of libraries locked, which dlsym itself would not mind. */
    if (!telling && getpid() != hip.process) return;
    struct search search = {.caller = telling ? 0 : (uintptr_t)caller};
    dl_iterate_phdr(find_hip, &search);
    if (!search.found) hip.absent_at = search.loads;
    /* A caller that was loaded after HIP may be the constructor of a library that HIP needs, and to open HIP from there
     * would run its own constructors too early. */
    if (!search.found || search.caller) return;
    call_recorder();
    hip.found = true;
}

/* Listing the libraries takes a lock that dlsym does not, and its holder may be waiting for our caller: threadpoolctl
 * lists them with a callback that needs Python's lock. So a process without HIP makes only more lookups. The caller's
 * own comes after these, and replaces their error. */
__attribute__((noinline)) static bool reaches_hip(void *handle) {
    return next_lookup()(handle, "hipLaunchKernel") || next_lookup()(RTLD_DEFAULT, "hipLaunchKernel");
}

static inline void notice_lookup(void *handle, const char *name, const void *caller) {
    if (!hip.process || hip.found) return;
    if (is_in_family(name, "hip", 3) || (handle != RTLD_DEFAULT && handle != RTLD_NEXT && reaches_hip(handle)))
        look_for_hip(name, caller);
}

__attribute__((constructor)) static void find_linked_hip(void) {
    hip.process = getpid();
    look_for_hip("hipInit", NULL);
}
#else
static inline void notice_lookup(void *handle WT_UNUSED, const char *name WT_UNUSED, const void *caller WT_UNUSED) {}
#endif

/* This must end in a jump, not a call: RTLD_NEXT and RTLD_DEFAULT go by the return address. The build sees to that. */
__attribute__((visibility("default"))) void *dlsym(void *restrict handle, const char *restrict name) {
    if (is_in_family(name, "cu", 2) || is_in_family(name, "cupti", 5) || is_in_family(name, "nccl", 4)) call_recorder();
    notice_lookup(handle, name, __builtin_return_address(0));
    return next_lookup()(handle, name);
}

/* A program that is linked with the driver looks nothing up. */
__attribute__((constructor)) static void find_linked_driver(void) {
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next)
        if (starts_with(basename(object->l_name), "libcuda.so")) call_recorder();
}
