/* Nothing here opens a device: that alone can start a GPU, or hang on a sick one. */
#include <glob.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "sources/nvidia/doctor/examine.h"

#define ALLOW_COUNTERS                                                                                                 \
    "run as root with CAP_SYS_ADMIN (docker: --cap-add SYS_ADMIN), or load the nvidia module with "                    \
    "NVreg_RestrictProfilingToAdminUsers=0"

enum { PERFMON = 38 /* CAP_PERFMON, which older headers lack */, FIRST_RELEASE_WITH_PERFMON = 565 };

struct nodes {
    size_t present, usable;
};

static struct nodes count_nodes(const char *root, const char *pattern) {
    char path[PATH_MAX];
    glob_t found;
    struct nodes nodes = {0};
    if (!wt_path(path, "%s%s", root, pattern) || glob(path, 0, NULL, &found) != 0) return nodes;
    nodes.present = found.gl_pathc;
    for (size_t i = 0; i < found.gl_pathc; i++) nodes.usable += access(found.gl_pathv[i], R_OK | W_OK) == 0;
    globfree(&found);
    return nodes;
}

static void examine_nodes(struct wt_checkup *checkup, const char *root) {
    static const char *const needed[] = {"/dev/nvidiactl", "/dev/nvidia[0-9]*", "/dev/nvidia-uvm"};
    struct wt_check *check = &checkup->checks[WT_CHECK_DEVICE_NODES];
    if (count_nodes(root, "/dev/dxg").usable) {
        wt_check_set(check, WT_CHECK_OK, NULL, "/dev/dxg can be read and written");
        return;
    }
    wt_check_set(check, WT_CHECK_OK, NULL, "/dev/nvidiactl, /dev/nvidia-uvm and a GPU's can be read and written");
    for (size_t i = 0; i < WT_COUNT(needed); i++) {
        const struct nodes nodes = count_nodes(root, needed[i]);
        if (nodes.usable) continue;
        if (checkup->driver_starts)
            wt_check_set(check, WT_CHECK_OK, NULL, "the driver starts without %s", needed[i]);
        else if (nodes.present)
            wt_check_set(check, WT_CHECK_FAILED, "join the group that `ls -l /dev/nvidia*` shows, and log in again",
                         "this user may not read and write %s", needed[i]);
        else
            wt_check_set(
                check, WT_CHECK_FAILED,
                "with the driver installed, run `nvidia-modprobe -u -c 0`; start a container with `--gpus all`",
                "there is no %s", needed[i]);
        return;
    }
}

/* The number after "\nKEY:" in a file of /proc, or absent. */
static uint64_t read_field(const char *root, const char *file, const char *key, int base) {
    static char text[16384] = "\n";
    char path[PATH_MAX];
    if (!wt_path(path, "%s%s", root, file) || wt_read_file(path, text + 1, sizeof text - 1) < 0) return WT_ABSENT;
    const char *line = strstr(text, key);
    return line ? strtoull(line + strlen(key), NULL, base) : WT_ABSENT;
}

/* Those of a user namespace mean nothing to the driver. */
static uint64_t capabilities(const char *root) {
    char path[PATH_MAX], map[256];
    if (wt_path(path, "%s/proc/self/uid_map", root) && wt_read_file(path, map, sizeof map) >= 0 &&
        !strstr(map, " 4294967295"))
        return 0;
    const uint64_t bits = read_field(root, "/proc/self/status", "\nCapEff:", 16);
    return bits == WT_ABSENT ? 0 : bits;
}

static void examine_counters(struct wt_checkup *checkup, const char *root) {
    struct wt_check *check = &checkup->checks[WT_CHECK_COUNTERS];
    const uint64_t restricted = read_field(root, "/proc/driver/nvidia/params", "\nRmProfilingAdminOnly:", 10);
    const uint64_t held = capabilities(root);
    const bool perfmon = held >> PERFMON & 1 && strtol(checkup->driver_release, NULL, 10) >= FIRST_RELEASE_WITH_PERFMON;
    if (restricted == WT_ABSENT)
        wt_check_set(check, WT_CHECK_SKIPPED, NULL,
                     "/proc/driver/nvidia/params does not say who may read them; tracing needs none");
    else if (!restricted)
        wt_check_set(check, WT_CHECK_OK, NULL, "open to all users");
    else if (held >> CAP_SYS_ADMIN & 1 || perfmon)
        wt_check_set(check, WT_CHECK_OK, NULL, "for administrators only, and this process has %s",
                     perfmon ? "CAP_PERFMON" : "CAP_SYS_ADMIN");
    else
        wt_check_set(check, WT_CHECK_LIMITED, ALLOW_COUNTERS,
                     "for administrators only, which this process is not; tracing needs none");
}

void wt_examine_permissions(struct wt_checkup *checkup, const char *root) {
    examine_nodes(checkup, root);
    examine_counters(checkup, root);
}
