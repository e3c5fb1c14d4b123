#include "sources/host/peek.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/files.h"
#include "base/map.h"

/* These two give 1 for a page that was read, 0 for a bad address, and -1 if that way is closed. Both go by thread,
 * because the process id stops working once the main thread has exited. */

static int read_by_call(uint64_t start, uint8_t *page) {
    const struct iovec to = {page, WT_PEEK_PAGE_BYTES}, from = {(void *)start, WT_PEEK_PAGE_BYTES};
    const long got = syscall(SYS_process_vm_readv, syscall(SYS_gettid), &to, 1L, &from, 1L, 0L);
    return got >= 0 || errno == EFAULT ? got == WT_PEEK_PAGE_BYTES : -1;
}

static int read_by_file(uint64_t start, uint8_t *page) {
    const int fd = open("/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
    if (fd < 0) return -1;
    const bool done = wt_read_at(fd, page, WT_PEEK_PAGE_BYTES, start);
    close(fd);
    return done;
}

/* The call is faster, and unlike the file leaves mapped devices alone. But a seccomp filter may kill the job for it. */
static bool read_page(uint64_t start, uint8_t *page) {
    const bool confined = prctl(PR_GET_SECCOMP, 0L, 0L, 0L, 0L) > 0;
    const int read = (confined ? read_by_file : read_by_call)(start, page);
    return (read >= 0 ? read : (confined ? read_by_call : read_by_file)(start, page)) > 0;
}

void wt_peek_forget(struct wt_peek *peek) { memset(peek->starts, 0, sizeof peek->starts); }

bool wt_peek_bytes(struct wt_peek *peek, uint64_t address, void *data, size_t size) {
    if (!peek) return address >= WT_PEEK_PAGE_BYTES && memcpy(data, (const void *)address, size);
    for (size_t done = 0; done < size;) {
        const uint64_t offset = (address + done) % WT_PEEK_PAGE_BYTES, start = address + done - offset;
        const size_t slot = wt_hash_integer(start / WT_PEEK_PAGE_BYTES) % WT_PEEK_PAGES;
        if (!start) return false;
        if (peek->starts[slot] != start) peek->starts[slot] = read_page(start, peek->pages[slot]) ? start : 0;
        if (!peek->starts[slot]) return false;
        const size_t part = wt_min(size - done, WT_PEEK_PAGE_BYTES - offset);
        memcpy((uint8_t *)data + done, peek->pages[slot] + offset, part);
        done += part;
    }
    return true;
}

uint64_t wt_peek_integer(struct wt_peek *peek, uint64_t address, unsigned width) {
    uint64_t value = 0;
    return wt_peek_bytes(peek, address, &value, width) ? value : 0;
}

bool wt_peek_equals(struct wt_peek *peek, uint64_t address, const char *text) {
    for (char byte; wt_peek_bytes(peek, address++, &byte, 1) && byte == *text; text++)
        if (!byte) return true;
    return false;
}

uint64_t wt_peek_next(struct wt_peek_cursor *cursor, unsigned width) {
    uint64_t value = 0;
    cursor->failed = !wt_peek_more(cursor) || width > cursor->end - cursor->at ||
                     !wt_peek_bytes(cursor->peek, cursor->at, &value, width);
    cursor->at += width;
    return cursor->failed ? 0 : value;
}

static uint64_t extend_sign(uint64_t value, unsigned bits) {
    const uint64_t sign = bits ? UINT64_C(1) << (bits - 1) : 0;
    return (value ^ sign) - sign;
}

uint64_t wt_peek_next_signed(struct wt_peek_cursor *cursor, unsigned width) {
    return extend_sign(wt_peek_next(cursor, width), 8 * width);
}

uint64_t wt_peek_next_leb(struct wt_peek_cursor *cursor, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint64_t byte = wt_peek_next(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (!(byte & 0x80)) return is_signed && shift + 7 < 64 ? extend_sign(value, shift + 7) : value;
    }
    cursor->failed = true;
    return 0;
}
