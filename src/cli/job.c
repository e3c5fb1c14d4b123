/* A signal sent to the process group or from the terminal reaches the job directly; one sent to us alone must be
 * passed on. Nothing in a signal says which it was. So a witness process sits in the group, where nobody has a reason
 * to signal it alone: what it got too was sent to everyone. */
#include "cli/job.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

/* A scheduler signals a job's processes one after another, so the witness may get its signal after ours. */
#define GRACE_NS (50 * WT_MS)
enum { WITNESS_TIMEOUT_MS = 1000 };

struct job {
    pid_t pid, witness;
    int to_witness;
    bool stop_requested;
};

static bool take_pending(int number, uint64_t timeout_ns) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    const struct timespec timeout = wt_timespec(timeout_ns);
    return sigtimedwait(&one, NULL, &timeout) == number;
}

/* All signals are blocked. Answers whether the one it is asked about is pending, until the launcher is gone. */
static _Noreturn void be_witness(int channel) {
    prctl(PR_SET_NAME, "wt-witness"); /* so that `pkill warptape` passes it by */
    for (int number; read(channel, &number, sizeof number) == sizeof number;) {
        const bool got = take_pending(number, GRACE_NS);
        if (write(channel, &got, sizeof got) < 0) break;
    }
    _exit(0);
}

static void start_witness(struct job *job) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return;
    if ((job->witness = fork()) == 0) {
        close(ends[0]);
        be_witness(ends[1]);
    }
    close(ends[1]);
    job->to_witness = ends[0];
}

static bool witness_got(const struct job *job, int number) {
    bool got;
    return job->witness > 0 && send(job->to_witness, &number, sizeof number, MSG_NOSIGNAL) > 0 &&
           poll(&(struct pollfd){.fd = job->to_witness, .events = POLLIN}, 1, WITNESS_TIMEOUT_MS) > 0 &&
           read(job->to_witness, &got, sizeof got) == sizeof got && got;
}

static bool is_stop(int number) { return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU; }

static void relay(struct job *job, const siginfo_t *signal) {
    const int number = signal->si_signo;
    const bool to_everyone = witness_got(job, number);
    /* `timeout` signals us and then the group: one request, of which the job has had its copy. */
    if (to_everyone && number < SIGRTMIN && take_pending(number, 0)) witness_got(job, number);
    job->stop_requested = is_stop(number) || (job->stop_requested && number != SIGCONT);
    if (signal->si_pid == job->pid || (to_everyone && getpgid(job->pid) == getpgrp())) return;
    if (signal->si_code == SI_QUEUE)
        sigqueue(job->pid, number, signal->si_value);
    else
        kill(job->pid, number);
}

static void raise_unblocked(int number) {
    sigset_t one, previous;
    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    kill(getpid(), number); /* while it is blocked, so that it merges with one that is pending */
    sigprocmask(SIG_UNBLOCK, &one, &previous);
    sigprocmask(SIG_SETMASK, &previous, NULL);
}

static int follow(struct job *job, const sigset_t *all) {
    for (bool stopped = false;;) {
        int status;
        siginfo_t signal;
        /* As a container's process 1 we inherit orphans, the writers among them, and must reap those too. */
        for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
            if (child == job->witness && !WIFSTOPPED(status) && !WIFCONTINUED(status)) job->witness = 0;
            if (child != job->pid) continue;
            if (WIFEXITED(status) || WIFSIGNALED(status)) return status;
            stopped = WIFSTOPPED(status);
            job->stop_requested |= stopped && is_stop(WSTOPSIG(status));
        }
        /* The shell watches us, so we stop once the job has. */
        if (stopped && job->stop_requested) {
            job->stop_requested = false;
            raise_unblocked(SIGTSTP);
        }
        if (sigwaitinfo(all, &signal) > 0 && signal.si_signo != SIGCHLD) relay(job, &signal);
    }
}

/* Returns the errno of a failed start, or 0. */
static int start(struct job *job, char *const *command, const sigset_t *mask, const struct sigaction *on_child) {
    int ends[2], error = 0;
    if (pipe2(ends, O_CLOEXEC) != 0) return errno;
    if ((job->pid = fork()) == 0) {
        sigaction(SIGCHLD, on_child, NULL);
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(command[0], command);
        error = errno;
        _exit(write(ends[1], &error, sizeof error) < 0 ? 126 : 127);
    }
    if (job->pid < 0) error = errno;
    close(ends[1]);
    if (job->pid > 0 && read(ends[0], &error, sizeof error) == sizeof error) waitpid(job->pid, NULL, 0);
    close(ends[0]);
    return error;
}

struct wt_error *wt_job_run(char *const *command, int *status) {
    sigset_t all, mask;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &mask);
    /* Were SIGCHLD ignored, the job's status would be thrown away. */
    struct sigaction on_child;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    struct job job = {.to_witness = -1};
    start_witness(&job);
    const int error = start(&job, command, &mask, &on_child);
    *status = error ? W_EXITCODE(error == ENOENT ? 127 : 126, 0) : follow(&job, &all);
    if (job.witness > 0 && kill(job.witness, SIGKILL) == 0) waitpid(job.witness, NULL, 0);
    if (job.to_witness >= 0) close(job.to_witness);
    errno = error;
    return error ? wt_error_system("cannot run %s", command[0]) : NULL;
}

int wt_job_pass_on(int status) {
    if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
    prctl(PR_SET_DUMPABLE, 0); /* our core must not replace the job's */
    raise_unblocked(WTERMSIG(status));
    return 128 + WTERMSIG(status); /* process 1 cannot signal itself */
}
