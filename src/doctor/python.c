#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/files.h"
#include "doctor/checkup.h"

/* Prints "VERSION FOLDER", or "- REASON". The working directory is left out of the search: it may hold a checkout. */
static const char script[] = "import sys\n"
                             "sys.path[:] = filter(None, sys.path)\n"
                             "try:\n"
                             "    import warptape\n"
                             "    print(warptape.__version__, warptape.__path__[0])\n"
                             "except Exception as error:\n"
                             "    print('-', error)\n";

static bool find_in(char python[PATH_MAX], const char *folder, size_t length, const char *tail) {
    char path[PATH_MAX];
    return length && wt_path(path, "%.*s%s/python3", (int)length, folder, tail) && access(path, X_OK) == 0 &&
           wt_path_absolute(path, python);
}

static bool find_on_path(char python[PATH_MAX]) {
    for (const char *at = getenv("PATH"); at && *at; at += strspn(at, ":")) {
        const size_t length = strcspn(at, ":");
        if (find_in(python, at, length, "")) return true;
        at += length;
    }
    return false;
}

/* From PREFIX/lib/python3.N/site-packages/... */
static bool find_own(char python[PATH_MAX]) {
    char own[PATH_MAX];
    char *packages = realpath("/proc/self/exe", own) ? strstr(own, "-packages/") : NULL;
    if (!packages) return false;
    *packages = '\0';
    for (int i = 0; i < 3; i++) wt_path_parent(own);
    return find_in(python, own, strlen(own), "/bin");
}

void wt_checkup_find_python(struct wt_checkup *checkup) {
    const bool active = getenv("VIRTUAL_ENV") || getenv("CONDA_PREFIX");
    if (active ? !find_on_path(checkup->python_path) && !find_own(checkup->python_path)
               : !find_own(checkup->python_path) && !find_on_path(checkup->python_path))
        *checkup->python_path = '\0';
}

/* Its last line, since an interpreter's start may print too. */
static void ask(const char *python, char answer[PATH_MAX]) {
    int ends[2];
    *answer = '\0';
    if (pipe(ends) != 0) return;
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDOUT_FILENO);
        execl(python, python, "-B", "-c", script, (char *)NULL);
        _exit(127);
    }
    close(ends[1]);
    FILE *in = fdopen(ends[0], "r");
    for (char line[PATH_MAX]; in && fgets(line, sizeof line, in);)
        wt_path(answer, "%.*s", (int)strcspn(line, "\n"), line);
    if (in) fclose(in);
}

static void examine(struct wt_checkup *checkup, const void *context WT_UNUSED) {
    struct wt_check *check = &checkup->checks[WT_CHECK_PYTHON];
    const char *python = checkup->python_path;
    if (!*python) {
        wt_check_set(check, WT_CHECK_LIMITED, "for `import warptape` and --torch, install Python 3.10 or later",
                     "there is no python3 on PATH");
        return;
    }
    char answer[PATH_MAX], remedy[sizeof check->remedy];
    wt_checkup_step(checkup, "`import warptape`");
    ask(python, answer);
    snprintf(remedy, sizeof remedy, "for `import warptape`, run `%s -m pip install` on warptape's wheel or source",
             python);
    char *rest = strchr(answer, ' ');
    if (rest) *rest++ = '\0';
    if (!rest || strcmp(answer, "-") == 0) {
        wt_check_set(check, WT_CHECK_LIMITED, remedy, "%s cannot import warptape: %s", python,
                     rest ? rest : "it gave no answer");
        return;
    }
    wt_path(checkup->package_path, "%s", rest);
    if (strcmp(answer, WT_VERSION) == 0)
        wt_check_set(check, WT_CHECK_OK, NULL, "%s imports warptape from %s", python, rest);
    else
        wt_check_set(check, WT_CHECK_LIMITED, remedy, "%s imports warptape %s from %s, but this command is " WT_VERSION,
                     python, answer, rest);
}

const struct wt_examination wt_examine_python = {examine, WT_CHECK_PYTHON, WT_CHECK_LIMITED,
                                                 "run `python3 -c 'import warptape'` to see why"};
