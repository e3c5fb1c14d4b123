/* The `warptape` that pip puts on the path. It becomes the real one, which lies in the package beside its libraries.
 * An entry point in Python would start slower, and would hand the job Python's signal dispositions and locale. */
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/common.h"

/* Several Pythons can share one bin/, each with another release. */
#define THIS_RELEASE "warptape-" WT_VERSION ".dist-info"

/* Where packages are, from the folder above ours. */
static const char *const places[] = {
    "lib*/python3*/*-packages/" THIS_RELEASE, /* in an environment, or under --user or --prefix */
    THIS_RELEASE,                             /* under --target */
    "../" THIS_RELEASE,                       /* in an unpacked wheel, which is what uv can link to */
};

static void cut_last_name(char *path) {
    char *slash = strrchr(path, '/');
    if (slash) *slash = '\0';
}

/* Returns only if the command is not there. */
static void run_from(const char *root, const char *place, char **argv) {
    char pattern[2 * PATH_MAX + 128], *end = pattern;
    for (; *root; *end++ = *root++)
        if (strchr("*?[\\", *root)) *end++ = '\\';
    snprintf(end, 128, "/%s", place);
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0) return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char command[PATH_MAX];
        cut_last_name(found.gl_pathv[i]);
        snprintf(command, sizeof command, "%s/warptape/bin/warptape", found.gl_pathv[i]);
        execv(command, argv);
        if (errno == ENOENT) continue;
        fprintf(stderr, "warptape: cannot run %s: %s; install warptape again\n", command, strerror(errno));
        exit(EXIT_FAILURE);
    }
    globfree(&found);
}

int main(int argc WT_UNUSED, char **argv) {
    char root[PATH_MAX];
    if (!realpath("/proc/self/exe", root)) {
        fprintf(stderr, "warptape: cannot find this program: %s; mount /proc\n", strerror(errno));
        return EXIT_FAILURE;
    }
    cut_last_name(root);
    cut_last_name(root);
    for (size_t i = 0; i < WT_COUNT(places); i++) run_from(root, places[i], argv);
    fprintf(stderr,
            "warptape: its Python package, release " WT_VERSION ", is not under %s/; link to this command rather than "
            "copy it, or run `python -m warptape`\n",
            root);
    return EXIT_FAILURE;
}
