#include "ring/pulse.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/files.h"
#include "ring/ring.h"
#include "tape/layout.h"

enum { TRIES = 3 };

/* Never 0, which is what a ring starts with. */
static uint64_t checksum_of(const struct wt_pulse *pulse) {
    return (uint64_t)sizeof *pulse << 32 | wt_checksum(&pulse->time_ns, sizeof *pulse - sizeof pulse->checksum);
}

void wt_pulse_seal(struct wt_pulse *pulse) { pulse->checksum = checksum_of(pulse); }

bool wt_pulse_read(const char *path, struct wt_pulse *pulse) {
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode)) return false;
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) return false;
    bool whole = false;
    for (int tries = 0; !whole && tries < TRIES; tries++) {
        if (tries) wt_sleep_ns(100 * WT_US);
        if (!wt_read_at(fd, pulse, sizeof *pulse, offsetof(struct wt_ring_header, pulse)) || !pulse->checksum) break;
        whole = pulse->checksum == checksum_of(pulse);
    }
    close(fd);
    pulse->job[WT_PULSE_TEXT_BYTES - 1] = '\0';
    for (size_t i = 0; i < WT_PULSE_STEPS; i++) pulse->steps[i].name[WT_PULSE_TEXT_BYTES - 1] = '\0';
    for (size_t i = 0; i < WT_PULSE_KERNELS; i++) pulse->top[i].symbol[WT_PULSE_SYMBOL_BYTES - 1] = '\0';
    return whole;
}
