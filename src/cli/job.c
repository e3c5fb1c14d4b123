#include "cli/job.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/witness.h"

struct job {
    pid_t pid;
    struct wt_witness witness;
    bool stop_requested;
    uint64_t stopped_ns; /* when we last stopped ourselves, until the signals of that time are dealt with; else 0 */
};

/* The job starts with the signal mask that we did. */
static sigset_t original_mask;

void wt_job_prepare(void) {
    sigset_t from_writing;
    sigemptyset(&from_writing);
    sigaddset(&from_writing, SIGPIPE);
    sigaddset(&from_writing, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &from_writing, &original_mask);
    /* A closed standard descriptor stays closed for the job, but must not become one of our files. */
    int fd;
    while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO) continue;
    if (fd >= 0) close(fd);
}

static bool take_pending(int number) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    return sigtimedwait(&one, NULL, &(struct timespec){0}) == number;
}

static bool is_stop(int number) { return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU; }

static void relay(struct job *job, const siginfo_t *signal) {
    const int number = signal->si_signo;
    if (signal->si_pid == getpid()) return; /* one of our own writes failed */
    const uint64_t since_ns = job->stopped_ns ? job->stopped_ns : wt_monotonic_ns();
    const bool to_everyone = wt_witness_got(&job->witness, number, since_ns);
    /* `timeout` signals us and then the group: one request, of which the job has had its copy. */
    if (to_everyone && number < SIGRTMIN && take_pending(number)) wt_witness_got(&job->witness, number, since_ns);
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
            if (child == job->witness.pid && !WIFSTOPPED(status) && !WIFCONTINUED(status)) job->witness.pid = 0;
            if (child != job->pid) continue;
            if (WIFEXITED(status) || WIFSIGNALED(status)) return status;
            stopped = WIFSTOPPED(status);
            job->stop_requested |= stopped && is_stop(WSTOPSIG(status));
        }
        /* The shell watches us, so we stop once the job has. */
        if (stopped && job->stop_requested) {
            job->stop_requested = false;
            job->stopped_ns = wt_monotonic_ns();
            raise_unblocked(SIGTSTP);
        }
        sigset_t pending;
        if (sigpending(&pending) == 0 && sigisemptyset(&pending)) job->stopped_ns = 0;
        if (sigwaitinfo(all, &signal) > 0 && signal.si_signo != SIGCHLD) relay(job, &signal);
    }
}

/* Returns the errno of a failed start, or 0. */
static int start(struct job *job, char *const *command, const struct sigaction *on_child) {
    int ends[2], error = 0;
    if (pipe2(ends, O_CLOEXEC) != 0) return errno;
    if ((job->pid = fork()) == 0) {
        sigaction(SIGCHLD, on_child, NULL);
        sigprocmask(SIG_SETMASK, &original_mask, NULL);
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
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    /* Were SIGCHLD ignored, the job's status would be thrown away. */
    struct sigaction on_child;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    struct job job = {0};
    wt_witness_start(&job.witness, command);
    const int error = start(&job, command, &on_child);
    *status = error ? W_EXITCODE(error == ENOENT ? 127 : 126, 0) : follow(&job, &all);
    wt_witness_stop(&job.witness);
    sigaction(SIGCHLD, &on_child, NULL);
    errno = error;
    return error ? wt_error_system("cannot run %s", command[0]) : NULL;
}

int wt_job_pass_on(int status) {
    if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
    prctl(PR_SET_DUMPABLE, 0); /* our core must not replace the job's */
    raise_unblocked(WTERMSIG(status));
    return 128 + WTERMSIG(status); /* process 1 cannot signal itself */
}
