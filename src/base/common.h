/* What nearly every file needs. */
#ifndef WT_BASE_COMMON_H
#define WT_BASE_COMMON_H

#include <warptape/common.h>

#define WT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define WT_PRINTF(format_index, first_index) __attribute__((format(printf, format_index, first_index)))
/* Keeps a function, and the branches that lead to it, out of the way of a hot path. */
#define WT_COLD __attribute__((cold, noinline))
#define WT_RARELY(condition) __builtin_expect(!!(condition), 0)
#define WT_UNUSED __attribute__((unused))

#define WT_KIB UINT64_C(1024)
#define WT_MIB (1024 * WT_KIB)
#define WT_GIB (1024 * WT_MIB)

static inline uint64_t wt_min(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t wt_max(uint64_t a, uint64_t b) { return a > b ? a : b; }
static inline uint64_t wt_round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

#endif
