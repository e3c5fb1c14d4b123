/* A kernel's machine code, parsed from the text that NVIDIA's tools print for sm_70 and later.
 *
 * Listings come one at a time, from a saved file (here) or from a binary (disassembler.h). flow.h and liveness.h
 * analyse one, and sass_mix.h counts its instructions. All texts last as long as their listing.
 */
#ifndef WT_BINARY_SASS_H
#define WT_BINARY_SASS_H

#include <stdio.h>

#include "base/array.h"
#include "base/error.h"
#include "binary/arch.h"

enum { WT_INSTRUCTION_BYTES = 16, WT_MOST_OPERANDS = 12, WT_ZERO_REGISTER = 255, WT_NO_BARRIER = 7 };

#define WT_OPCODES_WITH_TARGET "BRA BSSY CALL JMP"

/* The first four are also the classes of register. */
enum wt_operand_kind {
    WT_OPERAND_REGISTER,          /* R4, RZ */
    WT_OPERAND_PREDICATE,         /* P0, PT */
    WT_OPERAND_UNIFORM_REGISTER,  /* UR4, URZ */
    WT_OPERAND_UNIFORM_PREDICATE, /* UP0, UPT */
    WT_OPERAND_SPECIAL,           /* SR_TID.X, SRZ, PR */
    WT_OPERAND_BARRIER,           /* B0, SB1, gsb0 */
    WT_OPERAND_INTEGER,           /* -0x38 */
    WT_OPERAND_REAL,              /* 1.5e-08, +INF */
    WT_OPERAND_CONSTANT,          /* c[0x0][0x210] */
    WT_OPERAND_ADDRESS,           /* desc[UR4][R2.64+0x10] */
    WT_OPERAND_TARGET,            /* where a branch or call goes */
    WT_OPERAND_SYMBOL,            /* what the linker or loader fills in: 32@lo(table) */
    WT_OPERAND_KEYWORD,           /* 2D, {3,2} */
    WT_OPERAND_UNKNOWN,
    WT_OPERAND_KINDS,
    WT_REGISTER_CLASSES = WT_OPERAND_SPECIAL
};

/* `count` registers in a row, as a wide operand names only its first. There is none if that is 0. */
struct wt_register {
    uint8_t kind, index, count; /* RZ, PT and their like are WT_ZERO_REGISTER */
};

struct wt_operand {
    enum wt_operand_kind kind;
    const char *text;
    const char *suffix; /* "H0_H0" or "64", without "reuse"; or NULL */
    const char *name;   /* a target's label; what precedes an address, as "desc" or "tmem"; or NULL */
    bool negated, inverted, absolute, reuse; /* inverted is ! and ~ */
    bool written;                            /* else its registers are read */
    struct wt_register base;                 /* the register itself, or the first between the last brackets */
    struct wt_register uniform, descriptor;  /* a second one there, and the one in the brackets before */
    uint8_t bank, stride;
    bool narrow;   /* an address's base is marked as 32 bits */
    int64_t value; /* an integer, an offset, or a barrier's number. Of a target outside the listing, -1. */
    double real;
};

enum wt_space { WT_SPACE_GENERIC, WT_SPACE_GLOBAL, WT_SPACE_SHARED, WT_SPACE_LOCAL, WT_SPACE_CONSTANT, WT_SPACES };
enum wt_access { WT_ACCESS_NONE, WT_ACCESS_LOAD, WT_ACCESS_STORE, WT_ACCESS_ATOMIC, WT_ACCESS_REDUCTION, WT_ACCESSES };

struct wt_source_line {
    const char *file; /* NULL if unknown */
    uint32_t line;
};

struct wt_instruction {
    uint32_t offset;
    const char *text;                    /* "@!P0 LDG.E.64 R2, [R4.64]" */
    const char *opcode;                  /* "LDG" */
    const char *modifiers;               /* ".E.64", or "" */
    struct wt_operand *guard, *operands; /* the guard may be NULL */
    size_t operand_count;
    bool parsed;  /* no part of it is unknown */
    bool encoded; /* the listing gave both words */
    uint64_t words[2];
    struct wt_source_line source, outermost; /* the second is the line of the kernel that the first is inlined at */
    uint32_t *targets;                       /* of an indirect branch, if known */
    size_t target_count;
    struct wt_register unprinted; /* read, though the text does not say so */
    enum wt_access access;
    enum wt_space space;
    unsigned bits; /* that a thread moves in that access */
    bool spill;    /* the compiler marked it as a spill or a refill */
};

/* What the scheduler is told about an instruction. */
struct wt_control {
    unsigned stall, yield;                /* cycles, and the raw bit */
    unsigned write_barrier, read_barrier; /* 0 to 5, or WT_NO_BARRIER */
    unsigned wait_mask, reuse_mask;
};

struct wt_listing {
    const char *symbol, *name; /* both empty for instructions without a heading */
    struct wt_arch arch;
    WT_ARRAY(struct wt_instruction) instructions; /* by rising offset; at least one */
    bool knows_spills;
    const struct wt_listed_kernel *kernel; /* NULL unless it comes from an inventory */

    /* Its own. */
    WT_ARRAY(uint8_t *) slabs;
    size_t slab_used;
};

/* The listing is freed afterwards, unless the visitor moves it away and leaves it zeroed. An error ends the reading. */
struct wt_listing_visitor {
    struct wt_error *(*visit)(void *context, struct wt_listing *listing);
    void *context;
};

/* Reads what cuobjdump or nvdisasm printed, or bare instructions, one a line. `name` is for errors. */
struct wt_error *wt_sass_read(FILE *in, const char *name, struct wt_listing_visitor visitor);
/* Accepts a zeroed one, and leaves one. */
void wt_listing_deinit(struct wt_listing *listing);
/* The index of the instruction at an offset, or SIZE_MAX. */
size_t wt_listing_find(const struct wt_listing *listing, int64_t offset);
/* The number of instructions before the padding, which is a branch to itself and any NOPs after it. */
size_t wt_listing_length(const struct wt_listing *listing);

/* The offset that a direct branch, call or BSSY names, or -1. */
int64_t wt_instruction_target(const struct wt_instruction *instruction);
/* Whether it calls a function outside the listing, or through a pointer. */
bool wt_instruction_calls_unknown(const struct wt_instruction *instruction);
/* The instruction must be `encoded`. */
struct wt_control wt_instruction_control(const struct wt_instruction *instruction);
/* Whether "64" is among its modifiers. A text of several, as "F32.F64", must be there in a row. */
bool wt_instruction_has(const struct wt_instruction *instruction, const char *modifier);
/* Whether its opcode is one of some, given with spaces between. */
bool wt_instruction_is(const struct wt_instruction *instruction, const char *opcodes);

static inline bool wt_operand_is_predicate(const struct wt_operand *operand) {
    return operand->kind == WT_OPERAND_PREDICATE || operand->kind == WT_OPERAND_UNIFORM_PREDICATE;
}

extern const char *const wt_operand_kind_names[WT_OPERAND_KINDS];
extern const char *const wt_space_names[WT_SPACES];
extern const char *const wt_access_names[WT_ACCESSES];

#endif
