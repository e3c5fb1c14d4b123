#include "cli/witness.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#define NAME "wt-witness"
/* A scheduler signals a job's processes one after another, so the witness may get its signal before or after ours. */
#define EARLY_NS (500 * WT_MS)
#define LATE_NS (50 * WT_MS)
enum { ANSWER_TIMEOUT_MS = 1000 };

struct question {
    uint64_t number, since_ns;
};

struct arrivals {
    uint64_t count, last_ns;
};

static void note_arrivals(int signals, struct arrivals arrivals[NSIG]) {
    for (struct signalfd_siginfo info; read(signals, &info, sizeof info) == sizeof info;) {
        struct arrivals *these = &arrivals[info.ssi_signo];
        const uint64_t now_ns = wt_monotonic_ns();
        /* Only real-time signals queue up for the launcher. */
        const bool queued = (int)info.ssi_signo >= SIGRTMIN && now_ns - these->last_ns < EARLY_NS;
        *these = (struct arrivals){queued ? these->count + 1 : 1, now_ns};
    }
}

static bool answer(int signals, struct arrivals arrivals[NSIG], struct question question) {
    struct arrivals *these = &arrivals[question.number];
    for (const uint64_t deadline_ns = wt_monotonic_ns() + LATE_NS;;) {
        note_arrivals(signals, arrivals);
        if (these->count && these->last_ns + EARLY_NS >= question.since_ns) return these->count--;
        if (wt_monotonic_ns() >= deadline_ns) return false;
        poll(&(struct pollfd){.fd = signals, .events = POLLIN}, 1, 5);
    }
}

/* So that pkill, pidof and the like, aimed at warptape, pass it by. */
static void change_name(char *const *arguments) {
    while (arguments[1]) arguments++;
    const size_t room = (size_t)(*arguments + strlen(*arguments) - program_invocation_name);
    strncpy(program_invocation_name, NAME, room);
    prctl(PR_SET_NAME, NAME);
}

/* Until the launcher is gone. */
static _Noreturn void watch(int channel) {
    struct arrivals arrivals[NSIG] = {{0}};
    sigset_t all;
    sigfillset(&all);
    const int signals = signalfd(-1, &all, SFD_NONBLOCK);
    struct pollfd sources[] = {{.fd = channel, .events = POLLIN}, {.fd = signals, .events = POLLIN}};
    for (;;) {
        struct question question;
        if (poll(sources, WT_COUNT(sources), -1) < 0) continue;
        note_arrivals(signals, arrivals);
        if (!sources[0].revents) continue;
        if (read(channel, &question, sizeof question) != sizeof question) _exit(0);
        const bool got = answer(signals, arrivals, question);
        if (write(channel, &got, sizeof got) < 0) _exit(0);
    }
}

void wt_witness_start(struct wt_witness *witness, char *const *arguments) {
    int ends[2];
    *witness = (struct wt_witness){0, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return;
    const pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        change_name(arguments);
        watch(ends[1]);
    }
    close(ends[1]);
    *witness = (struct wt_witness){pid > 0 ? pid : 0, ends[0]};
}

void wt_witness_stop(struct wt_witness *witness) {
    if (witness->pid && kill(witness->pid, SIGKILL) == 0) waitpid(witness->pid, NULL, 0);
    if (witness->channel >= 0) close(witness->channel);
}

bool wt_witness_got(const struct wt_witness *witness, int number, uint64_t since_ns) {
    const struct question question = {(uint64_t)number, since_ns};
    bool got;
    /* An answer that came too late for an earlier question. */
    while (recv(witness->channel, &got, sizeof got, MSG_DONTWAIT) > 0) continue;
    return witness->pid && send(witness->channel, &question, sizeof question, MSG_NOSIGNAL) > 0 &&
           poll(&(struct pollfd){.fd = witness->channel, .events = POLLIN}, 1, ANSWER_TIMEOUT_MS) > 0 &&
           read(witness->channel, &got, sizeof got) == sizeof got && got;
}
