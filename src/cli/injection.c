#include "cli/injection.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "config/tools.h"
#include "sources/amd/doctor/examine.h"
#include "sources/amd/identity.h"
#include "sources/amd/smi.h"
#include "tape/layout.h"
#include "tape/reader.h"

#define PRELOAD "libwarptape-watch.so"

struct wt_error *wt_injection_find_library(char library[PATH_MAX]) {
    static const char *const places[] = {".", "../" WT_INSTALL_LIBDIR};
    char directory[PATH_MAX], path[PATH_MAX];
    if (!realpath("/proc/self/exe", directory)) return wt_error_system("cannot find this program");
    wt_path_parent(directory);
    for (size_t i = 0; i < WT_COUNT(places); i++)
        if (wt_path(path, "%s/%s/" WT_LIBRARY, directory, places[i]) && realpath(path, library)) return NULL;
    return wt_error_new(WT_ERROR_SYSTEM, WT_LIBRARY " is missing from %s; build or install it beside warptape",
                        directory);
}

static bool prepend(const char *variable, const char *first) {
    const char *rest = getenv(variable);
    char *joined;
    if (rest && strncmp(rest, first, strlen(first)) == 0) return true;
    if (asprintf(&joined, "%s%s%s", first, rest && *rest ? ":" : "", rest ? rest : "") < 0) return false;
    const bool done = setenv(variable, joined, 1) == 0;
    free(joined);
    return done;
}

struct wt_error *wt_injection_preload(const char *library) {
    char path[PATH_MAX];
    if (!wt_path(path, "%.*s" PRELOAD, (int)(basename(library) - library), library) || access(path, R_OK) != 0)
        return wt_error_new(WT_ERROR_SYSTEM, PRELOAD " is missing; build or install it beside %s", library);
    if (strpbrk(path, " :"))
        return wt_error_new(WT_ERROR_SYSTEM, "%s cannot be preloaded, as its path has a space or a colon; move it",
                            path);
    /* AddressSanitizer would refuse to run behind it. */
    return prepend("LD_PRELOAD", path) && prepend("ASAN_OPTIONS", "verify_asan_link_order=0") ? NULL
                                                                                              : wt_error_no_memory();
}

struct wt_error *wt_injection_python(const char *library) {
    /* From the library's folder: in the build tree, after `make install`, and in a wheel. */
    static const char *const packages[] = {"python/warptape", "warptape/python/warptape", ".."};
    char path[PATH_MAX], package[PATH_MAX];
    for (size_t i = 0; i < WT_COUNT(packages); i++) {
        if (!wt_path(path, "%.*s%s", (int)(basename(library) - library), library, packages[i]) ||
            !realpath(path, package) || !wt_path(path, "%s/_origins.abi3.so", package) || access(path, R_OK) != 0)
            continue;
        if (strchr(package, ':') || !wt_path(path, "%s/_boot", package))
            return wt_error_new(WT_ERROR_SYSTEM, "%s cannot be put on PYTHONPATH, as its path has a colon; move it",
                                package);
        return prepend("PYTHONPATH", path) ? NULL : wt_error_no_memory();
    }
    return wt_error_new(WT_ERROR_SYSTEM,
                        "--torch and --python need warptape's Python package, which is missing beside %s; install "
                        "warptape with pip, or build it with Python's headers (python3-dev)",
                        library);
}

static bool has_nvidia_driver(void) { return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0; }

/* Why a HIP program leaves nothing on the tape, or NULL if it would. */
static const char *amd_obstacle(bool watching) {
    return !wt_amd_is_built ? WT_AMD_NOT_BUILT "; " WT_AMD_REBUILD
           : watching       ? NULL
                            : WT_AMD_NO_TIMING "; `warptape watch` logs a HIP program's launches, copies and waits";
}

bool wt_injection_arrange(const char *library, const char *program, bool watching, struct wt_journal *journal) {
    const char *rival = wt_tool_rival(program), *obstacle = amd_obstacle(watching);
    /* Now, so that nobody waits for the job to end before hearing it. */
    if (obstacle && !has_nvidia_driver() && access(WT_AMD_DEVICE_NODE, F_OK) == 0)
        fprintf(stderr, "warptape: %s\n", obstacle);
    if (rival && watching) {
        if (wt_tool_in(WT_CUDA_VARIABLE) != WT_TOOL_FOREIGN) unsetenv(WT_CUDA_VARIABLE);
        wt_journal_note(journal, "other_profiler",
                        "NVTX ranges and trace windows are left to another profiler (%s); calls are still logged",
                        rival);
        return true;
    }
    if (rival) {
        wt_journal_note(journal, "other_profiler",
                        "nothing is being recorded: another profiler (%s) has the GPU; run one of them at a time",
                        rival);
        return false;
    }
    setenv(WT_CUDA_VARIABLE, library, 1);
    if (wt_tool_in(WT_NVTX_VARIABLE) == WT_TOOL_FOREIGN)
        wt_journal_note(journal, "other_profiler",
                        "NVTX ranges are not being recorded: another tool takes them "
                        "(NVTX_INJECTION64_PATH=%s); unset that to record them",
                        getenv(WT_NVTX_VARIABLE));
    else
        setenv(WT_NVTX_VARIABLE, library, 1);
    return true;
}

static bool has_driver_label(const char *segment) {
    struct wt_tape *tape = NULL;
    wt_error_free(wt_tape_open(segment, &tape));
    const bool found = tape && (wt_tape_label(tape, wt_tape_stream(tape, 0), "driver") ||
                                wt_tape_label(tape, wt_tape_stream(tape, 0), "hip"));
    wt_tape_close(tape);
    return found;
}

/* Each segment repeats its stream's labels, so the newest ones settle this without reading a long tape. */
static bool used_gpu(const struct wt_destination *destination) {
    char pattern[2 * PATH_MAX + 32], *end = pattern;
    for (const char *at = destination->output; *at; *end++ = *at++)
        if (strchr("*?[\\", *at)) *end++ = '\\';
    snprintf(end, 32, "/" WT_RUN_FORMAT "-*/*" WT_SEGMENT_SUFFIX, destination->run);
    glob_t segments = {0};
    bool found = false;
    if (glob(pattern, 0, NULL, &segments) != 0) return false;
    for (size_t i = segments.gl_pathc; !found && i-- > 0;) found = has_driver_label(segments.gl_pathv[i]);
    globfree(&segments);
    return found;
}

void wt_injection_verify(struct wt_journal *journal, bool watching) {
    /* Where nothing could be stored, an empty tape proves nothing. */
    if (journal->failing_since_ns || used_gpu(&journal->store.destination)) return;
    const char *const unused =
        "no process used it, or one ran under another profiler, in a container, or with a cleared environment";
    const char *obstacle = amd_obstacle(watching);
    if (!wt_amd_is_present())
        wt_journal_note(journal, "nothing_attached", "no GPU work was recorded, as nothing attached to CUDA: %s",
                        has_nvidia_driver() ? unused : "this machine has no NVIDIA GPU or driver");
    else if (obstacle)
        wt_journal_note(journal, "nothing_attached", "no GPU work was recorded, as nothing attached to CUDA, and %s",
                        obstacle);
    else
        wt_journal_note(journal, "nothing_attached", "no GPU work was recorded, as nothing attached to CUDA or HIP: %s",
                        unused);
}
