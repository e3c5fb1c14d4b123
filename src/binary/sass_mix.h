/* How many instructions of each sort a listing has. These count code, not what a run executes. */
#ifndef WT_BINARY_SASS_MIX_H
#define WT_BINARY_SASS_MIX_H

#include "binary/sass.h"

/* Accesses of 8, 16, ... 256 bits. */
enum { WT_WIDTHS = 6 };

struct wt_tally {
    char name[24];
    uint64_t count;
};

struct wt_mix {
    uint64_t instructions; /* without the padding at the end, as everything here */
    uint64_t unparsed;
    uint64_t accesses[WT_ACCESSES][WT_SPACES][WT_WIDTHS];
    uint64_t read_only_loads;                      /* LDG.CONSTANT */
    uint64_t spill_stores, spill_loads;            /* absent where the compiler's marks are, as in a saved listing */
    WT_ARRAY(struct wt_tally) opcodes, categories; /* most frequent first */
};

/* It does not point into the listing. Deinit it also if this fails. */
struct wt_error *wt_mix_init(struct wt_mix *mix, const struct wt_listing *listing);
void wt_mix_deinit(struct wt_mix *mix);

static inline unsigned wt_width_bits(unsigned width) { return 8U << width; }

#endif
