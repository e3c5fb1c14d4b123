#include "binary/elf.h"

#include <string.h>

bool wt_elf_header_read(struct wt_cursor file, struct wt_elf_header *header) {
    *header = (struct wt_elf_header){0};
    const uint8_t *identity = wt_cursor_take(&file, EI_NIDENT);
    if (!identity || memcmp(identity, WT_ELF_MAGIC, strlen(WT_ELF_MAGIC)) != 0) return false;
    header->abi = identity[EI_ABIVERSION];
    header->type = wt_cursor_integer(&file, 2);
    header->machine = wt_cursor_integer(&file, 2);
    header->version = wt_cursor_integer(&file, 4);
    header->entry = wt_cursor_integer(&file, 8);
    wt_cursor_take(&file, 8); /* where the segments are */
    header->sections_offset = wt_cursor_integer(&file, 8);
    header->flags = wt_cursor_integer(&file, 4);
    wt_cursor_take(&file, 8); /* three sizes, and the count of segments */
    header->section_count = wt_cursor_integer(&file, 2);
    header->names_index = wt_cursor_integer(&file, 2);
    return !file.failed;
}

void wt_elf_header_extend(struct wt_elf_header *header, struct wt_elf_section first) {
    /* Capped, so that the table's size cannot overflow. */
    if (!header->section_count) header->section_count = wt_min(first.size, UINT32_MAX);
    if (header->names_index == SHN_XINDEX) header->names_index = first.link;
}

struct wt_elf_section wt_elf_section_at(struct wt_cursor table, uint64_t index) {
    struct wt_cursor fields = wt_cursor_slice(table, index * WT_ELF_SECTION_BYTES, WT_ELF_SECTION_BYTES);
    struct wt_elf_section section;
    section.name = wt_cursor_integer(&fields, 4);
    section.type = wt_cursor_integer(&fields, 4);
    section.flags = wt_cursor_integer(&fields, 8);
    wt_cursor_take(&fields, 8); /* its address */
    section.offset = wt_cursor_integer(&fields, 8);
    section.size = wt_cursor_integer(&fields, 8);
    section.link = wt_cursor_integer(&fields, 4);
    section.info = wt_cursor_integer(&fields, 4);
    return section;
}

struct wt_cursor wt_elf_strings(struct wt_cursor table) {
    const uint8_t *last = table.left ? memrchr(table.at, '\0', table.left) : NULL;
    table.left = last ? (size_t)(last - table.at) + 1 : 0;
    return table;
}
