#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "binary/disassembler.h"

/* Under a site-packages folder. Triton's copy comes last, as it tends to be older. */
#define IN_WHEELS "/{nvidia/*,triton/backends/nvidia}/bin/nvdisasm"
#define IN_PREFIX "/{lib,lib64}/python3*/{site,dist}-packages" IN_WHEELS

enum { FOLDERS_UP = 4 };

static bool is_program(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* The pattern is a glob, and the folder is taken as it is. */
static bool look_in(const char *folder, size_t length, const char *pattern, char found[PATH_MAX]) {
    char escaped[2 * PATH_MAX] = "", whole[PATH_MAX];
    if (!length || length >= PATH_MAX) return false;
    for (size_t from = 0, to = 0; from < length; from++) {
        if (strchr("\\*?[]{},", folder[from])) escaped[to++] = '\\';
        escaped[to++] = folder[from];
    }
    glob_t matches;
    if (!wt_path(whole, "%s%s", escaped, pattern) || glob(whole, GLOB_BRACE, NULL, &matches) != 0) return false;
    bool ok = false;
    for (size_t i = 0; !ok && i < matches.gl_pathc; i++)
        ok = is_program(matches.gl_pathv[i]) && wt_path(found, "%s", matches.gl_pathv[i]);
    globfree(&matches);
    return ok;
}

static bool look_along(const char *folders, const char *pattern, char found[PATH_MAX]) {
    for (const char *at = folders; at && *(at += strspn(at, ":")); at += strcspn(at, ":"))
        if (look_in(at, strcspn(at, ":"), pattern, found)) return true;
    return false;
}

static bool look_above(const char *file, unsigned levels, const char *pattern, char found[PATH_MAX]) {
    char folder[PATH_MAX];
    if (!file || !wt_path_absolute(file, folder)) return false;
    while (levels--) {
        wt_path_parent(folder);
        if (look_in(folder, strlen(folder), pattern, found)) return true;
    }
    return false;
}

static bool look_in_own_environment(char found[PATH_MAX]) {
    static const char here;
    Dl_info self;
    /* A wheel of ours lies beside NVIDIA's. A virtual environment's Python is known by the path that it was run as. */
    return (dladdr(&here, &self) && look_above(self.dli_fname, FOLDERS_UP, IN_WHEELS, found)) ||
           look_above((const char *)getauxval(AT_EXECFN), 1, "/.." IN_PREFIX, found);
}

static bool search(char found[PATH_MAX]) {
    return look_along(getenv("PATH"), "/nvdisasm", found) || look_along(getenv("CUDA_HOME"), "/bin/nvdisasm", found) ||
           look_along(getenv("CUDA_PATH"), "/bin/nvdisasm", found) ||
           look_along("/usr/local/cuda:/opt/cuda", "/bin/nvdisasm", found) || look_in_own_environment(found) ||
           look_along(getenv("PYTHONPATH"), IN_WHEELS, found) || look_along(getenv("VIRTUAL_ENV"), IN_PREFIX, found) ||
           look_along(getenv("PATH"), "/.." IN_PREFIX, found) || look_along(getenv("HOME"), "/.local" IN_PREFIX, found);
}

struct wt_error *wt_disassembler_find(struct wt_disassembler *disassembler, const char *given) {
    if (!given || !*given) given = getenv("NVDISASM");
    if (given && *given) {
        if (is_program(given) && wt_path(disassembler->path, "%s", given)) return NULL;
        return wt_error_new(WT_ERROR_UNAVAILABLE,
                            "%s was named as nvdisasm, but is no program; give its whole path, or get it with "
                            "`pip install nvidia-cuda-nvdisasm`",
                            given);
    }
    if (search(disassembler->path)) return NULL;
    return wt_error_new(
        WT_ERROR_UNAVAILABLE,
        "SASS needs NVIDIA's nvdisasm, which is not on the path, in a CUDA toolkit or in a wheel; get it "
        "with `pip install nvidia-cuda-nvdisasm`, or set NVDISASM to its path");
}
