/* Which registers hold a value at each instruction. */
#ifndef WT_BINARY_LIVENESS_H
#define WT_BINARY_LIVENESS_H

#include "binary/flow.h"

enum { WT_REGISTER_WORDS = 4 };

struct wt_register_set {
    uint64_t bits[WT_REGISTER_CLASSES][WT_REGISTER_WORDS];
};

struct wt_register_use {
    unsigned span; /* the highest index, plus 1 */
    unsigned used; /* how many are ever live */
    unsigned peak; /* the most at once */
    uint32_t peak_offset;
};

struct wt_liveness {
    /* By instruction, for the first `count`, which the blocks cover: what it reads or writes, or a later one needs. */
    struct wt_register_set *live;
    size_t count;
    struct wt_register_use use[WT_REGISTER_CLASSES];
};

/* Deinit it also if this fails. */
struct wt_error *wt_liveness_init(struct wt_liveness *liveness, const struct wt_flow *flow);
void wt_liveness_deinit(struct wt_liveness *liveness);

void wt_instruction_registers(const struct wt_instruction *instruction, struct wt_register_set *read,
                              struct wt_register_set *written);
unsigned wt_register_set_count(const struct wt_register_set *set, unsigned kind);

static inline bool wt_register_set_has(const struct wt_register_set *set, unsigned kind, unsigned index) {
    return set->bits[kind][index / 64] >> index % 64 & 1;
}

/* "R", "P", "UR" and "UP" */
extern const char *const wt_register_prefixes[WT_REGISTER_CLASSES];

#endif
