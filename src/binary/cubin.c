#include "binary/cubin.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/sums.h"
#include "binary/cubin_parts.h"
#include "binary/elf.h"

enum { SYMBOL_BYTES = 24, SYMBOL_IS_KERNEL = 0x10, SYMBOL_TEXTURE = 10, SYMBOL_SURFACE, SYMBOL_SAMPLER };
enum { ABI_7_SPECIFIC_TARGET = 0x800, ABI_8_SPECIFIC_TARGET = 0x8 };
enum { REGISTERS_SHIFT = 24, BARRIERS_SHIFT = 20, BARRIERS_MASK = 0x7f };
/* Sections and names that overlap could make a small file any amount of work. No compiler's come near this. */
enum { WORK_PER_BYTE = 16 };

struct parser {
    struct wt_cubin *cubin;
    struct wt_cursor file, sections, section_names;
    struct wt_elf_header header;
    struct wt_cubin_kernel **kernel_of_section, **kernel_of_symbol;
    uint64_t work;
};

static struct wt_error *spend(struct parser *parser, uint64_t bytes) {
    parser->work += bytes;
    return parser->work > WORK_PER_BYTE * parser->file.left ? wt_cubin_damaged("its sections or names overlap") : NULL;
}

static struct wt_cursor contents_of(const struct parser *parser, struct wt_elf_section section) {
    return wt_cursor_slice(parser->file, section.offset, section.size);
}

static const char *section_name(const struct parser *parser, uint64_t index) {
    if (!index || index >= parser->header.section_count) return NULL;
    return wt_elf_string(parser->section_names, wt_elf_section_at(parser->sections, index).name);
}

static struct wt_error *read_header(struct parser *parser) {
    const struct wt_elf_header *header = &parser->header;
    if (!wt_elf_header_read(parser->file, &parser->header) || header->machine != WT_ELF_MACHINE_CUDA)
        return wt_cubin_damaged("it does not start as a cubin does");
    struct wt_cubin_facts *facts = &parser->cubin->facts;
    *facts = (struct wt_cubin_facts){
        .abi = header->abi, .relocatable = header->type == ET_REL, .virtual_cc = WT_ABSENT, .toolkit = WT_ABSENT};
    if (header->abi == 7) {
        facts->arch = (struct wt_arch){header->flags & UINT8_MAX, header->flags & ABI_7_SPECIFIC_TARGET ? 'a' : 0};
        facts->virtual_cc = header->flags >> 16 & UINT8_MAX;
        facts->toolkit = header->version;
    } else if (header->abi == 8) {
        facts->arch = (struct wt_arch){header->flags >> 8 & UINT8_MAX, header->flags & ABI_8_SPECIFIC_TARGET ? 'a' : 0};
    } else {
        return wt_error_new(WT_ERROR_VERSION, "it has ABI version %u, and warptape reads 7 and 8; try cuobjdump",
                            header->abi);
    }
    return NULL;
}

static struct wt_error *find_sections(struct parser *parser) {
    struct wt_elf_header *header = &parser->header;
    wt_elf_header_extend(
        header, wt_elf_section_at(wt_cursor_slice(parser->file, header->sections_offset, WT_ELF_SECTION_BYTES), 0));
    parser->sections =
        wt_cursor_slice(parser->file, header->sections_offset, header->section_count * WT_ELF_SECTION_BYTES);
    if (parser->sections.failed) return wt_cubin_damaged("its section table is cut short");
    parser->section_names =
        wt_elf_strings(contents_of(parser, wt_elf_section_at(parser->sections, header->names_index)));
    return parser->section_names.left ? NULL : wt_cubin_damaged("its sections have no names");
}

/* Zeros if there is none. */
static struct wt_elf_section section_of_type(const struct parser *parser, uint32_t type) {
    for (uint64_t i = 0; i < parser->header.section_count; i++) {
        const struct wt_elf_section section = wt_elf_section_at(parser->sections, i);
        if (section.type == type) return section;
    }
    return (struct wt_elf_section){0};
}

static struct wt_error *read_symbols(struct parser *parser) {
    const struct wt_elf_section table = section_of_type(parser, SHT_SYMTAB);
    const struct wt_cursor strings =
        wt_elf_strings(contents_of(parser, wt_elf_section_at(parser->sections, table.link)));
    struct wt_cursor fields = contents_of(parser, table), wide_indexes = {0};
    if (fields.failed) return wt_cubin_damaged("its symbol table is cut short");
    if (parser->header.section_count >= SHN_LORESERVE)
        wide_indexes = contents_of(parser, section_of_type(parser, SHT_SYMTAB_SHNDX));
    struct wt_error *error = NULL;
    while (!error && fields.left >= SYMBOL_BYTES) {
        struct wt_symbol symbol = {.name = wt_elf_string(strings, wt_cursor_integer(&fields, 4))};
        if (!symbol.name) return wt_cubin_damaged("a symbol's name lies outside its table");
        symbol.info = wt_cursor_integer(&fields, 1);
        symbol.other = wt_cursor_integer(&fields, 1);
        const uint32_t index = wt_cursor_integer(&fields, 2), wide_index = wt_cursor_integer(&wide_indexes, 4);
        symbol.section_index = index == SHN_XINDEX ? wide_index : index;
        symbol.section = section_name(parser, symbol.section_index);
        symbol.value = wt_cursor_integer(&fields, 8);
        symbol.bytes = wt_cursor_integer(&fields, 8);
        if (!WT_PUSH(&parser->cubin->symbols, symbol)) return wt_error_no_memory();
        error = spend(parser, strlen(symbol.name) + (symbol.section ? strlen(symbol.section) : 0));
    }
    return error;
}

bool wt_symbol_is_kernel(const struct wt_symbol *symbol) {
    return ELF64_ST_TYPE(symbol->info) == STT_FUNC && symbol->other & SYMBOL_IS_KERNEL;
}

/* What follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool is_listed(const struct wt_cubin *cubin, const struct wt_symbol *symbol) {
    if (wt_symbol_is_kernel(symbol)) return symbol->section_index;
    if (!cubin->with_callees || ELF64_ST_TYPE(symbol->info) != STT_FUNC || !symbol->section) return false;
    const char *owner = after(symbol->section, ".text.");
    return owner && strcmp(owner, symbol->name) == 0;
}

/* Which kernel uses which is not known, so a kernel's count is known only if the module has none. */
static uint64_t references_of_type(const struct wt_cubin *cubin, unsigned type) {
    for (size_t i = 0; i < cubin->symbols.count; i++)
        if (ELF64_ST_TYPE(cubin->symbols.items[i].info) == type) return WT_ABSENT;
    return 0;
}

static struct wt_error *add_kernel(struct parser *parser, uint32_t index, struct wt_resources resources) {
    const struct wt_symbol *symbol = &parser->cubin->symbols.items[index];
    const struct wt_elf_section text = wt_elf_section_at(parser->sections, symbol->section_index);
    const struct wt_cursor code = contents_of(parser, text);
    if (!symbol->section || code.failed) return wt_cubin_damaged("the code of %.200s is cut short", symbol->name);
    resources.code_bytes = code.left;
    /* Older targets keep these in the section's header. Attributes, where there are any, replace them. */
    if (text.info >> REGISTERS_SHIFT) resources.registers = text.info >> REGISTERS_SHIFT;
    resources.barriers = text.flags >> BARRIERS_SHIFT & BARRIERS_MASK;
    const struct wt_cubin_kernel kernel = {.symbol = symbol->name,
                                           .symbol_index = index,
                                           .section_index = symbol->section_index,
                                           .callee = !wt_symbol_is_kernel(symbol),
                                           .code = code.at,
                                           .resources = resources};
    return WT_PUSH(&parser->cubin->kernels, kernel) ? NULL : wt_error_no_memory();
}

static struct wt_error *find_kernels(struct parser *parser) {
    struct wt_cubin *cubin = parser->cubin;
    const struct wt_resources blank = {.registers = WT_ABSENT,
                                       .register_limit = WT_ABSENT,
                                       .stack_bytes = WT_ABSENT,
                                       .frame_bytes = WT_ABSENT,
                                       .spills = WT_ABSENT,
                                       .textures = references_of_type(cubin, SYMBOL_TEXTURE),
                                       .surfaces = references_of_type(cubin, SYMBOL_SURFACE),
                                       .samplers = references_of_type(cubin, SYMBOL_SAMPLER)};
    for (uint32_t i = 0; i < cubin->symbols.count; i++) {
        if (!is_listed(cubin, &cubin->symbols.items[i])) continue;
        struct wt_error *error = add_kernel(parser, i, blank);
        if (error) return error;
    }
    parser->kernel_of_section = calloc(parser->header.section_count + cubin->symbols.count + 1, sizeof(void *));
    if (!parser->kernel_of_section) return wt_error_no_memory();
    parser->kernel_of_symbol = parser->kernel_of_section + parser->header.section_count;
    for (size_t i = 0; i < cubin->kernels.count; i++) {
        struct wt_cubin_kernel *kernel = &cubin->kernels.items[i];
        if (parser->kernel_of_section[kernel->section_index])
            return wt_cubin_damaged("%.200s shares its code with another kernel", kernel->symbol);
        parser->kernel_of_section[kernel->section_index] = parser->kernel_of_symbol[kernel->symbol_index] = kernel;
    }
    return NULL;
}

/* `name` follows ".nv.". Of these sections only the size matters, and most have no bytes in the file. */
static void count_memory(struct wt_cubin *cubin, struct wt_cubin_kernel *kernel, const char *name, uint64_t size) {
    struct wt_cubin_facts *facts = &cubin->facts;
    const char *bank_name = after(name, "constant");
    if (bank_name && isdigit((unsigned char)*bank_name)) {
        char *end;
        const unsigned long bank = strtoul(bank_name, &end, 10);
        if (bank >= WT_CONSTANT_BANKS) return;
        if (!*end) facts->constant_bytes[bank] = wt_min(size, UINT32_MAX);
        if (*end && kernel) kernel->resources.constant_bytes[bank] = wt_min(size, UINT32_MAX);
    }
    if (strcmp(name, "global") == 0 || strcmp(name, "global.init") == 0) wt_sum(&facts->global_bytes, size);
    if (kernel && after(name, "shared.")) wt_sum(&kernel->resources.shared_bytes, size);
    if (kernel && after(name, "local.")) wt_sum(&kernel->resources.local_bytes, size);
}

static void note_line_section(struct wt_line_sections *sections, const char *name, struct wt_cursor contents) {
    if (strcmp(name, ".debug_line") == 0) sections->table = contents;
    if (strcmp(name, ".rel.debug_line") == 0) sections->relocations[0] = contents;
    if (strcmp(name, ".rela.debug_line") == 0) sections->relocations[1] = contents;
}

static struct wt_error *read_section(struct parser *parser, struct wt_elf_section section, const char *name) {
    struct wt_cubin *cubin = parser->cubin;
    struct wt_cubin_kernel *kernel =
        section.info < parser->header.section_count ? parser->kernel_of_section[section.info] : NULL;
    const bool notes = after(name, ".note.nv."), module_info = strcmp(name, ".nv.info") == 0;
    const bool kernel_info = kernel && after(name, ".nv.info.");
    if (!notes && !module_info && !kernel_info && strcmp(name, ".nv.compat") != 0) {
        if (after(name, ".nv.")) count_memory(cubin, kernel, after(name, ".nv."), section.size);
        note_line_section(&cubin->line_sections, name, contents_of(parser, section));
        return NULL;
    }
    const struct wt_cursor contents = contents_of(parser, section);
    if (contents.failed) return wt_cubin_damaged("its section %.200s is cut short", name);
    struct wt_error *error = spend(parser, contents.left);
    if (error) return error;
    if (notes) return wt_cubin_read_notes(cubin, contents);
    if (module_info) return wt_cubin_read_module_info(cubin, contents, parser->kernel_of_symbol);
    return kernel_info ? wt_cubin_read_kernel_info(cubin, contents, kernel)
                       : wt_cubin_read_compatibility(cubin, contents);
}

static struct wt_error *read_sections(struct parser *parser) {
    struct wt_error *error = NULL;
    for (uint64_t i = 1; !error && i < parser->header.section_count; i++) {
        const struct wt_elf_section section = wt_elf_section_at(parser->sections, i);
        const char *name = wt_elf_string(parser->section_names, section.name);
        if (!name) return wt_cubin_damaged("a section's name lies outside its table");
        if (!(error = spend(parser, strlen(name)))) error = read_section(parser, section, name);
    }
    return error;
}

struct wt_error *wt_cubin_parse(struct wt_cubin *cubin, const void *data, size_t size) {
    cubin->kernels.count = cubin->parameters.count = cubin->symbols.count = cubin->notes.count = 0;
    cubin->line_sections = (struct wt_line_sections){0};
    struct parser parser = {.cubin = cubin, .file = wt_cursor_over(data, size)};
    struct wt_error *error = read_header(&parser);
    if (!error) error = find_sections(&parser);
    if (!error) error = read_symbols(&parser);
    if (!error) error = find_kernels(&parser);
    if (!error) error = read_sections(&parser);
    free(parser.kernel_of_section);
    return error;
}

void wt_cubin_deinit(struct wt_cubin *cubin) {
    free(cubin->kernels.items);
    free(cubin->parameters.items);
    free(cubin->symbols.items);
    free(cubin->notes.items);
}
