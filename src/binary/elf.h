/* What host files and cubins share: 64-bit, little-endian ELF. */
#ifndef WT_BINARY_ELF_H
#define WT_BINARY_ELF_H

#include <elf.h>

#include "base/cursor.h"

#define WT_ELF_MAGIC ELFMAG "\2\1"

enum { WT_ELF_HEADER_BYTES = 64, WT_ELF_SECTION_BYTES = 64, WT_ELF_MACHINE_CUDA = 190 };

struct wt_elf_header {
    uint8_t abi;
    uint16_t type, machine;
    uint32_t version, flags;
    uint64_t entry, sections_offset, section_count, names_index;
};

struct wt_elf_section {
    uint32_t name, type, link, info;
    uint64_t flags, offset, size;
};

/* False if it is cut short, or not such a header. */
bool wt_elf_header_read(struct wt_cursor file, struct wt_elf_header *header);
/* A file with very many sections keeps their count, and the index of their names, in its first one. */
void wt_elf_header_extend(struct wt_elf_header *header, struct wt_elf_section first);
/* Zeros if the table lacks it. */
struct wt_elf_section wt_elf_section_at(struct wt_cursor table, uint64_t index);

/* Cuts a table of strings after its last NUL, so that wt_elf_string need not look for one. */
struct wt_cursor wt_elf_strings(struct wt_cursor table);
/* NULL if the offset is outside. */
static inline const char *wt_elf_string(struct wt_cursor strings, uint64_t offset) {
    return offset < strings.left ? (const char *)wt_cursor_slice(strings, offset, 1).at : NULL;
}

#endif
