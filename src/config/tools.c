#include "config/tools.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These refuse to run, or break, with a library of ours in CUDA_INJECTION64_PATH. Each is known by its name when it
 * is the command, and by its variables when we run under it. */
static const struct {
    const char *program, *variable_prefix;
} rivals[] = {
    {"ncu", "NV_COMPUTE_PROFILER_"},
    {"ncu", "NV_NSIGHT_INJECTION_"},
    {"nsys", "NSYS_PROFILING_SESSION_ID"},
    {"compute-sanitizer", "NV_SANITIZER_INJECTION_"},
    {"cuda-gdb", NULL},
};

enum wt_tool wt_tool_in(const char *variable) {
    const char *path = getenv(variable);
    if (!path || !*path) return WT_TOOL_NONE;
    if (strcmp(basename(path), WT_LIBRARY) != 0) return WT_TOOL_FOREIGN;
    return strstr(path, WT_ON_DEMAND_ENDING) ? WT_TOOL_ON_DEMAND : WT_TOOL_OURS;
}

static bool has_variable(const char *prefix) {
    for (char **entry = environ; prefix && entry && *entry; entry++)
        if (strncmp(*entry, prefix, strlen(prefix)) == 0) return true;
    return false;
}

const char *wt_tool_rival(const char *program) {
    for (size_t i = 0; i < WT_COUNT(rivals); i++)
        if ((program && strcmp(basename(program), rivals[i].program) == 0) || has_variable(rivals[i].variable_prefix))
            return rivals[i].program;
    return wt_tool_in(WT_CUDA_VARIABLE) == WT_TOOL_FOREIGN ? getenv(WT_CUDA_VARIABLE) : NULL;
}
