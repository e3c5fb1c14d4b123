/* A cubin: the ELF file of device code for one architecture, in ABI version 7 or 8.
 *
 * A parsed cubin points into the bytes that it was parsed from. A figure that the file does not give is WT_ABSENT, and
 * such a text is NULL.
 */
#ifndef WT_BINARY_CUBIN_H
#define WT_BINARY_CUBIN_H

#include "base/array.h"
#include "base/cursor.h"
#include "base/error.h"
#include "binary/arch.h"

enum { WT_CONSTANT_BANKS = 18 };

struct wt_resources {
    uint64_t registers, register_limit, barriers;
    uint64_t stack_bytes;  /* with its callees'; absent under recursion, and before device linking */
    uint64_t frame_bytes;  /* its own */
    uint64_t shared_bytes; /* static; from sm_90 a linked cubin counts the 1 KiB that the driver reserves */
    uint64_t spills;       /* instructions that the compiler marked as spills or refills; CUDA 12 may mark none */
    uint64_t local_bytes, parameter_bytes, code_bytes;
    uint64_t textures, surfaces, samplers; /* absent if the module declares any, as only legacy code does */
    uint32_t constant_bytes[WT_CONSTANT_BANKS];
    /* __launch_bounds__, the required block size and __cluster_dims__. Zeros where there is none. */
    uint32_t max_threads[3], required_threads[3], cluster[3];
};

static inline uint64_t wt_banks_total(const uint32_t bytes[WT_CONSTANT_BANKS]) {
    uint64_t total = 0;
    for (size_t i = 0; i < WT_CONSTANT_BANKS; i++) total += bytes[i];
    return total;
}

struct wt_parameter {
    uint32_t ordinal, offset, bytes;
};

struct wt_cubin_kernel {
    const char *symbol;
    uint32_t symbol_index, section_index;
    bool callee;         /* no kernel, but a device function: see `with_callees` */
    const uint8_t *code; /* its whole section, of resources.code_bytes */
    struct wt_resources resources;
    size_t first_parameter, parameter_count; /* in the cubin's list */
    struct wt_cursor attributes;             /* for wt_attribute_next */
};

struct wt_symbol {
    const char *name, *section; /* the section is NULL for an undefined symbol */
    uint64_t value, bytes;
    uint32_t section_index;
    uint8_t info, other; /* as in ELF */
};

bool wt_symbol_is_kernel(const struct wt_symbol *symbol);

struct wt_cubin_facts {
    struct wt_arch arch;
    uint32_t abi;
    bool relocatable;
    uint64_t virtual_cc, toolkit; /* the toolkit as 130 for 13.0 */
    uint64_t global_bytes;
    uint32_t constant_bytes[WT_CONSTANT_BANKS]; /* the module's own */
};

/* A tool that had a hand in the cubin, from its note. */
struct wt_tool_note {
    const char *object, *tool, *version, *branch, *options;
};

/* A record of .nv.info. */
struct wt_attribute {
    uint8_t format, code;
    uint16_t value;           /* in formats 2 and 3 */
    struct wt_cursor payload; /* in format 4 */
};

enum { WT_FORMAT_FLAG = 1, WT_FORMAT_BYTE, WT_FORMAT_HALF, WT_FORMAT_SIZED };

/* False at the end, and when a record is cut short, which fails the cursor. */
bool wt_attribute_next(struct wt_cursor *records, struct wt_attribute *attribute);
/* Takes the next of its values, a payload in words of 32 bits. False when none is left. */
bool wt_attribute_take(struct wt_attribute *attribute, uint64_t *value);
/* Takes the offset of the next instruction that the record marks as a spill or a refill. */
bool wt_attribute_take_spill(struct wt_attribute *attribute, uint32_t *offset);
/* Without the prefix EIATTR_. NULL for an unknown code. */
const char *wt_attribute_name(uint8_t code);

struct wt_cubin {
    /* Set by the caller: `kernels` also gets the device functions that have a section of their own, as in relocatable
     * and debug code. */
    bool with_callees;
    struct wt_cubin_facts facts;
    WT_ARRAY(struct wt_cubin_kernel) kernels;
    WT_ARRAY(struct wt_parameter) parameters;
    WT_ARRAY(struct wt_symbol) symbols; /* by index */
    WT_ARRAY(struct wt_tool_note) notes;
    /* For lines.h: .debug_line, and its relocations without and with addends. Each is empty if there is none. */
    struct wt_line_sections {
        struct wt_cursor table, relocations[2];
    } line_sections;
};

/* `cubin` is zeroed, or holds an earlier one, whose memory is used again. An error is a clause about "it", such as
 * "its symbol table is cut short", for wt_image_blame. Deinit it also if this fails. */
struct wt_error *wt_cubin_parse(struct wt_cubin *cubin, const void *data, size_t size);
void wt_cubin_deinit(struct wt_cubin *cubin);

#endif
