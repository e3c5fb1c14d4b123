/* Reads this process's memory through the kernel, so that a bad address is a failed read and not a fault. */
#ifndef WT_SOURCES_HOST_PEEK_H
#define WT_SOURCES_HOST_PEEK_H

#include "base/common.h"

enum { WT_PEEK_PAGE_BYTES = 4096, WT_PEEK_PAGES = 64 };

/* A cache of pages. A zeroed one is empty. NULL in its place reads directly, for memory that is known to be there. */
struct wt_peek {
    uint64_t starts[WT_PEEK_PAGES];
    uint8_t pages[WT_PEEK_PAGES][WT_PEEK_PAGE_BYTES];
};

/* Makes later reads see memory as it is then. */
void wt_peek_forget(struct wt_peek *peek);
bool wt_peek_bytes(struct wt_peek *peek, uint64_t address, void *data, size_t size);
/* 0 if it cannot be read, which ends a walk along pointers. */
uint64_t wt_peek_integer(struct wt_peek *peek, uint64_t address, unsigned width);

static inline uint64_t wt_peek_word(struct wt_peek *peek, uint64_t address) {
    return wt_peek_integer(peek, address, 8);
}

/* True if `text` and its NUL are at `address`. */
bool wt_peek_equals(struct wt_peek *peek, uint64_t address, const char *text);

/* Like wt_cursor, over the addresses from `at` to `end`: a bad read sets `failed` and gives 0. */
struct wt_peek_cursor {
    struct wt_peek *peek;
    uint64_t at, end;
    bool failed;
};

static inline bool wt_peek_more(const struct wt_peek_cursor *cursor) {
    return !cursor->failed && cursor->at < cursor->end;
}

uint64_t wt_peek_next(struct wt_peek_cursor *cursor, unsigned width);
/* Extends the sign. */
uint64_t wt_peek_next_signed(struct wt_peek_cursor *cursor, unsigned width);
/* DWARF's LEB128. */
uint64_t wt_peek_next_leb(struct wt_peek_cursor *cursor, bool is_signed);

#endif
