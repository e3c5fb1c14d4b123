/* Preloaded, it steps the wall clock, stalls the disk and fails warptape's allocations, as a test orders.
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

/* test_faults.py has the same. */
struct orders {
    _Atomic int64_t clock_step_s;
    _Atomic int64_t disk_stalled, stalled_writes;
    _Atomic int64_t in_writer;        /* whose allocations count: the program's, or else the library's in the job */
    _Atomic int64_t allocations_left; /* the one that takes this to 0 fails */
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
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}

static bool fails(const void *caller) {
    Dl_info module;
    if (orders->allocations_left <= 0 || !dladdr(caller, &module)) return false;
    const char *name = strrchr(module.dli_fname, '/');
    name = name ? name + 1 : module.dli_fname;
    if (strcmp(name, orders->in_writer ? "warptape" : "libwarptape.so") != 0 || --orders->allocations_left)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) { return fails(__builtin_return_address(0)) ? NULL : NEXT(malloc)(size); }

void *calloc(size_t nmemb, size_t size) {
    return fails(__builtin_return_address(0)) ? NULL : NEXT(calloc)(nmemb, size);
}

void *realloc(void *ptr, size_t size) { return fails(__builtin_return_address(0)) ? NULL : NEXT(realloc)(ptr, size); }
