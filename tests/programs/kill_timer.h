/* SIGKILL from a timer, which finds the process at any instruction. Another process's would mostly find it asleep. */
#ifndef KILL_TIMER_H
#define KILL_TIMER_H

#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static inline void kill_after_us(int64_t delay_us) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    const struct itimerspec delay = {.it_value = {delay_us / 1000000, delay_us % 1000000 * 1000 + 1}};
    int timer;
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) != 0 ||
        syscall(SYS_timer_settime, timer, 0, &delay, NULL) != 0)
        abort();
}

#endif
