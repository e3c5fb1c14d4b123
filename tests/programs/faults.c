/* Preloaded, it steps the wall clock, fills or stalls the disk, kills a writer and fails allocations, as a test orders.
 *
 * The orders are in the file that FAULTS names, which every process of the test maps. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "kill_timer.h"

/* faults.py has the same. */
struct orders {
    _Atomic int64_t clock_step_s;
    _Atomic int64_t disk_full, disk_stalled, stalled_writes;
    _Atomic int64_t writes_left, kill_delay_us;      /* the write that takes the first to 0 starts the timer */
    _Atomic int64_t allocations_left, failures_left; /* that many succeed, and then that many fail */
    char module[32];                                 /* the file whose allocations count */
};

static struct orders none, *orders = &none;

#define NEXT(function)                                                                                                 \
    ({                                                                                                                 \
        static __typeof__(function) *_Atomic next;                                                                     \
        if (!next) next = (__typeof__(function) *)dlsym(RTLD_NEXT, #function);                                         \
        (__typeof__(function) *)next;                                                                                  \
    })

__attribute__((constructor)) static void map_orders(void) {
    const char *path = getenv("FAULTS");
    const int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0) abort();
    void *mapped = mmap(NULL, sizeof *orders, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED) abort();
    close(fd);
    orders = mapped;
}

int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    const int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (result == 0 && clock_id == CLOCK_REALTIME) tp->tv_sec += orders->clock_step_s;
    return result;
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset) {
    if (orders->disk_stalled) orders->stalled_writes++;
    while (orders->disk_stalled) poll(NULL, 0, 5);
    if (orders->writes_left > 0 && !--orders->writes_left) kill_after_us(orders->kill_delay_us);
    if (!orders->disk_full) return syscall(SYS_pwrite64, fd, buf, n, offset);
    errno = ENOSPC;
    return -1;
}

static bool fails(const void *caller) {
    Dl_info module;
    if (orders->failures_left <= 0 || !dladdr(caller, &module)) return false;
    const char *name = strrchr(module.dli_fname, '/');
    name = name ? name + 1 : module.dli_fname;
    if (strcmp(name, orders->module) != 0 || orders->allocations_left-- > 0) return false;
    orders->failures_left--;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) { return fails(__builtin_return_address(0)) ? NULL : NEXT(malloc)(size); }

void *calloc(size_t nmemb, size_t size) {
    return fails(__builtin_return_address(0)) ? NULL : NEXT(calloc)(nmemb, size);
}

void *realloc(void *ptr, size_t size) { return fails(__builtin_return_address(0)) ? NULL : NEXT(realloc)(ptr, size); }

/* A sanitizer's does not go through realloc. */
void *reallocarray(void *ptr, size_t nmemb, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(nmemb, size, &bytes)) abort();
    return fails(__builtin_return_address(0)) ? NULL : NEXT(realloc)(ptr, bytes);
}
