/* How many instructions of each sort a listing has. These count code, not what a run executes. */
#ifndef WT_BINARY_SASS_MIX_H
#define WT_BINARY_SASS_MIX_H

#include "binary/sass.h"

/* Accesses of 8, 16, ... 256 bits. */
enum { WT_WIDTHS = 6 };

struct wt_sort_count {
    char name[24];
    uint64_t count;
};

struct wt_sort_counts {
    struct wt_sort_count *items;
    size_t count, capacity;
};

struct wt_mix {
    uint64_t instructions; /* without the padding at the end, as everything here */
    uint64_t unparsed;
    uint64_t accesses[WT_ACCESSES][WT_SPACES][WT_WIDTHS];
    uint64_t read_only_loads;           /* LDG.CONSTANT */
    uint64_t spill_stores, spill_loads; /* absent if it uses local memory and the compiler's marks are not known */
    struct wt_sort_counts opcodes, categories; /* most frequent first */
};

/* It does not point into the listing. Deinit it also if this fails. */
struct wt_error *wt_mix_init(struct wt_mix *mix, const struct wt_listing *listing);
void wt_mix_deinit(struct wt_mix *mix);

/* "fp32", "memory" and so on; NULL for an opcode that is not known. */
const char *wt_opcode_category(const char *opcode);

static inline unsigned wt_width_bits(unsigned width) { return 8U << width; }

#endif
