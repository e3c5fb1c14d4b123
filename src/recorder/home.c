#include "recorder/home.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "base/files.h"
#include "config/options.h"
#include "config/tools.h"

atomic_bool wt_home_injected;

static char directory[PATH_MAX];
static void *first_copy; /* NULL if that is this one */

static void *find_first_copy(const Dl_info *self) {
    void *library = dlopen(WT_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    void *entry_point = library ? dlsym(library, "InitializeInjection") : NULL;
    dlerror();
    Dl_info first;
    return entry_point && dladdr(entry_point, &first) && first.dli_fbase != self->dli_fbase ? library : NULL;
}

/* At load time: the path may be relative to a directory that the job later leaves, and dladdr takes the loader's
 * lock, which a thread that is starting the session must not wait for. */
__attribute__((constructor)) static void settle_in(void) {
    const int saved_errno = errno;
    Dl_info self;
    if (dladdr(directory, &self)) {
        if (realpath(self.dli_fname, directory)) wt_path_parent(directory);
        first_copy = find_first_copy(&self);
    }
    wt_home_injected = wt_tool_in(WT_CUDA_VARIABLE) == WT_TOOL_OURS || wt_tool_in(WT_NVTX_VARIABLE) == WT_TOOL_OURS ||
                       wt_mode_from_environment() == WT_MODE_WATCH;
    /* Now, since each library asks for NVTX's tool only once, and may do so before a recording starts. */
    if (!wt_home_injected && !first_copy && !wt_tool_rival(NULL)) wt_home_invite(WT_NVTX_VARIABLE);
    errno = saved_errno;
}

const char *wt_home_directory(void) { return directory; }

void *wt_home_enter(const char *entry_point, const char *variable) {
    if (first_copy) return dlsym(first_copy, entry_point);
    /* The variable may have been set since we were loaded, or name this library by a link. */
    if (!wt_home_injected && wt_tool_in(variable) > WT_TOOL_ON_DEMAND) wt_home_injected = true;
    return NULL;
}

void wt_home_invite(const char *variable) {
    char path[PATH_MAX];
    if (wt_tool_in(variable) == WT_TOOL_NONE && wt_path(path, "%s" WT_ON_DEMAND_ENDING, directory))
        setenv(variable, path, 1);
}

void wt_home_uninvite(const char *variable) {
    if (wt_tool_in(variable) == WT_TOOL_ON_DEMAND) unsetenv(variable);
}
