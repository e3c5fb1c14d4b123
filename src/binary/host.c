/* Executables, libraries and objects, which keep their fatbins in sections. */
#include <stdlib.h>
#include <string.h>

#include "binary/elf.h"
#include "binary/scan.h"

struct host {
    const struct wt_scan *scan;
    struct wt_elf_header header;
    struct wt_cursor sections, names;
    struct wt_room sections_room, names_room;
};

static struct wt_error *read_tables(struct host *host) {
    const struct wt_scan *scan = host->scan;
    struct wt_elf_header *header = &host->header;
    struct wt_room *room = &host->sections_room;
    struct wt_cursor bytes;
    struct wt_error *error = wt_scan_read(scan, 0, WT_ELF_HEADER_BYTES, "its ELF header", room, &bytes);
    if (error || !wt_elf_header_read(bytes, header) || !header->sections_offset) return error;
    error = wt_scan_read(scan, header->sections_offset, wt_max(header->section_count, 1) * WT_ELF_SECTION_BYTES,
                         "its section table", room, &bytes);
    if (error) return error;
    wt_elf_header_extend(header, wt_elf_section_at(bytes, 0));
    error = wt_scan_read(scan, header->sections_offset, header->section_count * WT_ELF_SECTION_BYTES,
                         "its section table", room, &host->sections);
    if (error) return error;
    if (header->names_index >= header->section_count) return wt_scan_damaged(scan, "its sections have no names");
    const struct wt_elf_section names = wt_elf_section_at(host->sections, header->names_index);
    error = wt_scan_read(scan, names.offset, names.size, "its table of section names", &host->names_room, &bytes);
    host->names = wt_elf_strings(bytes);
    return error;
}

/* Moves `index` past the next section of that name that has contents. */
static bool find_section(const struct host *host, const char *name, uint64_t *index, struct wt_elf_section *section) {
    while (*index < host->sections.left / WT_ELF_SECTION_BYTES) {
        *section = wt_elf_section_at(host->sections, (*index)++);
        const char *own = wt_elf_string(host->names, section->name);
        if (own && strcmp(own, name) == 0 && section->type != SHT_NOBITS) return true;
    }
    return false;
}

static bool has_section(const struct host *host, const char *name) {
    return find_section(host, name, &(uint64_t){0}, &(struct wt_elf_section){0});
}

static struct wt_error *scan_sections(const struct host *host, const char *name, bool only_ptx) {
    struct wt_error *error = NULL;
    struct wt_elf_section section;
    for (uint64_t index = 0, total = 0; !error && find_section(host, name, &index, &section);) {
        struct wt_scan part;
        if ((error = wt_scan_narrow(host->scan, section.offset, section.size, "its device code", &part))) break;
        total += section.size;
        error = total > host->scan->size ? wt_scan_damaged(host->scan, "its sections overlap")
                                         : wt_scan_fatbins(&part, only_ptx);
    }
    return error;
}

static enum wt_binary_kind kind_of(const struct host *host) {
    if (host->header.type == ET_REL) return WT_BINARY_OBJECT;
    return host->header.type == ET_EXEC || has_section(host, ".interp") ? WT_BINARY_EXECUTABLE : WT_BINARY_LIBRARY;
}

struct wt_error *wt_scan_host(const struct wt_scan *scan, enum wt_binary_kind *kind) {
    struct host host = {.scan = scan};
    struct wt_error *error = read_tables(&host);
    if (!error) error = scan_sections(&host, ".nv_fatbin", false);
    /* Linked cubins supersede the relocatable ones. Their PTX still counts: the driver can compile and link it. */
    if (!error) error = scan_sections(&host, "__nv_relfatbin", has_section(&host, ".nv_fatbin"));
    *kind = kind_of(&host);
    free(host.sections_room.data);
    free(host.names_room.data);
    return error;
}
