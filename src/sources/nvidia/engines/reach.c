#include "sources/nvidia/engines/reach.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cursor.h"
#include "sources/nvidia/engines/cubins.h"

/* Of the records in a function's .nv.info section. */
enum { INFO_SIZED = 4, INFO_EXTERNS = 0x0f };

/* cuBLAS makes cubins whose tables are not aligned, so their entries are copied out. */
struct code {
    const struct wt_loaded_cubin *cubin;
    Elf64_Ehdr header;
    Elf64_Shdr symbols;
};

static struct wt_cursor part(const struct code *code, uint64_t offset, uint64_t bytes) {
    struct wt_cursor whole = wt_cursor_over(code->cubin->bytes, code->cubin->size);
    wt_cursor_take(&whole, offset);
    const uint8_t *start = wt_cursor_take(&whole, bytes);
    return wt_cursor_over(start, start ? bytes : 0);
}

/* Leaves `entry` alone if there is none. */
static void read_entry(struct wt_cursor table, size_t index, void *entry, size_t bytes) {
    if (index < table.left / bytes) memcpy(entry, table.at + index * bytes, bytes);
}

static Elf64_Shdr section_at(const struct code *code, size_t index) {
    Elf64_Shdr section = {0};
    read_entry(part(code, code->header.e_shoff, code->header.e_shnum * sizeof section), index, &section,
               sizeof section);
    return section;
}

static Elf64_Sym symbol_at(const struct code *code, size_t index) {
    Elf64_Sym symbol = {0};
    read_entry(part(code, code->symbols.sh_offset, code->symbols.sh_size), index, &symbol, sizeof symbol);
    return symbol;
}

static const char *text(const struct code *code, size_t section, size_t offset) {
    const Elf64_Shdr header = section_at(code, section);
    const struct wt_cursor table = part(code, header.sh_offset, header.sh_size);
    return offset < table.left && memchr(table.at + offset, 0, table.left - offset) ? (const char *)table.at + offset
                                                                                    : "";
}

static const char *section_name(const struct code *code, size_t index) {
    return text(code, code->header.e_shstrndx, section_at(code, index).sh_name);
}

static const char *symbol_name(const struct code *code, size_t index) {
    return text(code, code->symbols.sh_link, symbol_at(code, index).st_name);
}

/* False unless it has that kernel. `info` is then the kernel's attributes. */
static bool open_code(const struct wt_loaded_cubin *cubin, const char *kernel, struct code *code, Elf64_Shdr *info) {
    static const char prefix[] = ".nv.info.";
    *code = (struct code){.cubin = cubin};
    *info = (Elf64_Shdr){0};
    read_entry(part(code, 0, cubin->size), 0, &code->header, sizeof code->header);
    for (size_t i = 0; i < code->header.e_shnum; i++) {
        const Elf64_Shdr section = section_at(code, i);
        const char *name = section_name(code, i);
        if (section.sh_type == SHT_SYMTAB) code->symbols = section;
        if (strncmp(name, prefix, sizeof prefix - 1) == 0 && strcmp(name + sizeof prefix - 1, kernel) == 0)
            *info = section;
    }
    return info->sh_type && code->symbols.sh_type;
}

/* printf, malloc and launches from the device have effects that cannot be taken back. A failed assertion ends the job.
 */
static bool calls_the_driver(const struct code *code, const Elf64_Shdr *info) {
    struct wt_cursor records = part(code, info->sh_offset, info->sh_size);
    while (!records.failed && records.left >= 4) {
        const uint64_t format = wt_cursor_integer(&records, 1), attribute = wt_cursor_integer(&records, 1);
        const uint64_t value = wt_cursor_integer(&records, 2), bytes = format == INFO_SIZED ? value : 0;
        struct wt_cursor externs = {wt_cursor_take(&records, bytes), bytes, false};
        while (externs.at && attribute == INFO_EXTERNS && externs.left >= 4)
            if (strcmp(symbol_name(code, wt_cursor_integer(&externs, 4)), "__assertfail") != 0) return true;
    }
    return false;
}

/* Several cubins may have a kernel of one name, so a variable that the module lacks counts only in the end. The
 * compiler's own are constants, and some cannot be looked up. */
static const char *include_variables(struct wt_snapshot *snapshot, const struct code *code, CUmodule module,
                                     bool *all) {
    *all = true;
    for (size_t i = 0; i < wt_min(code->symbols.sh_size, code->cubin->size) / sizeof(Elf64_Sym); i++) {
        const Elf64_Sym symbol = symbol_at(code, i);
        if (!symbol.st_size || strncmp(section_name(code, symbol.st_shndx), ".nv.global", 10) != 0) continue;
        const char *name = symbol_name(code, i), *obstacle = NULL;
        CUdeviceptr address;
        size_t bytes;
        if (wt_cuda.ModuleGetGlobal(&address, &bytes, module, name) != CUDA_SUCCESS)
            *all &= *name == '$' || strncmp(name, "__", 2) == 0;
        else if (wt_snapshot_place(snapshot, address) == WT_PLACE_UNKNOWN)
            *all = false;
        else if (!wt_snapshot_covers(snapshot, address + 1) || !wt_snapshot_covers(snapshot, address + bytes))
            obstacle = wt_snapshot_include(snapshot, address, bytes);
        if (obstacle) return obstacle;
    }
    return NULL;
}

static const char *check_code(struct wt_snapshot *snapshot, const char *kernel, CUfunction function) {
    CUmodule module;
    bool found = false, whole = false;
    if (wt_cuda.FuncGetModule(&module, function) != CUDA_SUCCESS) return "its module is not known";
    for (const struct wt_loaded_cubin *cubin = wt_cubins_loaded(); cubin; cubin = cubin->next) {
        struct code code;
        Elf64_Shdr info;
        if (!open_code(cubin, kernel, &code, &info)) continue;
        if (calls_the_driver(&code, &info)) return "it can print, allocate or launch from the device";
        bool all;
        const char *obstacle = include_variables(snapshot, &code, module, &all);
        if (obstacle) return obstacle;
        found = true;
        whole |= all;
    }
    return whole ? NULL : found ? "its module has variables that cannot be saved" : "its cubin was not seen";
}

static bool is_mapped_on_the_host(uint64_t address) {
    const uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    return msync((void *)(address - address % page_bytes), 1, MS_ASYNC) == 0;
}

/* Any aligned word may be a pointer. Padding holds stale host addresses, so only a whole argument counts as one. */
static const char *check_argument(const struct wt_snapshot *snapshot, const uint8_t *value, size_t bytes,
                                  bool pageable) {
    for (size_t at = 0; at + sizeof(uint64_t) <= bytes; at += sizeof(uint64_t)) {
        uint64_t address;
        memcpy(&address, value + at, sizeof address);
        if (address < UINT16_MAX || wt_snapshot_covers(snapshot, address)) continue;
        const enum wt_place place = wt_snapshot_place(snapshot, address);
        if (place == WT_PLACE_HOST ||
            (place == WT_PLACE_UNKNOWN && pageable && bytes == sizeof address && is_mapped_on_the_host(address)))
            return "it takes a pointer to host memory";
        if (place != WT_PLACE_UNKNOWN) return "it takes a pointer to memory that cannot be saved";
    }
    return NULL;
}

const char *wt_reach_check(struct wt_snapshot *snapshot, const struct wt_launch *launch, CUfunction function) {
    const char *obstacle = check_code(snapshot, launch->name, function);
    const bool pageable = wt_engine_gpu_attribute(snapshot->gpu, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
    const uint8_t *value;
    size_t bytes;
    for (size_t i = 0; !obstacle && wt_launch_argument(launch, function, i, &value, &bytes); i++)
        obstacle = value ? check_argument(snapshot, value, bytes, pageable) : "its arguments are not known";
    return obstacle;
}
