#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "doctor/checkup.h"

/* A process that is stuck inside the driver may not die at all. */
#define DEATH_NS (200 * WT_MS)

struct shared {
    struct wt_checkup checkup;
    bool finished;
};

void wt_checkup_step(struct wt_checkup *checkup, const char *step) {
    snprintf(checkup->step, sizeof checkup->step, "%s", step);
}

static _Noreturn void be_child(struct shared *shared, const struct wt_examination *examination, const void *context) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* Otherwise one that cannot be killed would keep the reader of our output waiting. */
    const int nothing = open("/dev/null", O_RDWR);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) dup2(nothing, fd);
    examination->run(&shared->checkup, context);
    shared->finished = true;
    _exit(0);
}

static bool await_end(pid_t child, uint64_t timeout_ns, int *status) {
    const uint64_t start_ns = wt_monotonic_ns();
    while (waitpid(child, status, WNOHANG) == 0) {
        if (wt_monotonic_ns() - start_ns >= timeout_ns) return false;
        wt_sleep_ns(2 * WT_MS);
    }
    return true;
}

static void run_child(struct shared *shared, struct wt_checkup *checkup, const struct wt_examination *examination,
                      const void *context, uint64_t timeout_ns) {
    struct wt_check *check = &checkup->checks[examination->check];
    const pid_t child = fork();
    if (child == 0) be_child(shared, examination, context);
    if (child < 0) {
        wt_check_set(check, examination->state, "raise the limit on processes (ulimit -u)", "cannot be checked: %s",
                     strerror(errno));
        return;
    }
    int status = 0;
    const bool ended = await_end(child, timeout_ns, &status);
    if (!ended && kill(child, SIGKILL) == 0) await_end(child, DEATH_NS, &status);
    *checkup = shared->checkup;
    if (shared->finished) return;
    if (!ended)
        wt_check_set(check, examination->state, examination->remedy, "%s did not return within %s (--timeout)",
                     checkup->step, wt_format_duration(timeout_ns).text);
    else
        wt_check_set(check, examination->state, examination->remedy, "%s crashed: %s", checkup->step,
                     WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it ended the process");
}

void wt_checkup_isolate(struct wt_checkup *checkup, const struct wt_examination *examination, const void *context,
                        uint64_t timeout_ns) {
    struct shared *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) {
        wt_check_set(&checkup->checks[examination->check], examination->state, "free some memory",
                     "cannot be checked: %s", strerror(errno));
        return;
    }
    signal(SIGCHLD, SIG_DFL); /* if it was inherited as ignored, there would be no status */
    shared->checkup = *checkup;
    wt_checkup_step(&shared->checkup, "the check");
    run_child(shared, checkup, examination, context, timeout_ns);
    munmap(shared, sizeof *shared);
}
