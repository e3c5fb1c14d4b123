#include "recorder/interpose.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct request {
    const struct wt_hook *hooks;
    size_t count;
    uintptr_t *originals;
    uintptr_t lowest, highest;
    const Elf64_Dyn *library; /* its dynamic section identifies it */
};

static const Elf64_Phdr *find_segment(const struct dl_phdr_info *object, uint32_t type, const void *containing) {
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        if (segment->p_type == type &&
            (!containing || (uintptr_t)containing - object->dlpi_addr - segment->p_vaddr < segment->p_memsz))
            return segment;
    }
    return NULL;
}

static const Elf64_Dyn *dynamic_section(const struct dl_phdr_info *object) {
    const Elf64_Phdr *segment = find_segment(object, PT_DYNAMIC, NULL);
    return segment ? (const Elf64_Dyn *)(object->dlpi_addr + segment->p_vaddr) : NULL;
}

static uint64_t dynamic_value(const struct dl_phdr_info *object, int64_t tag) {
    for (const Elf64_Dyn *entry = dynamic_section(object); entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

/* The loader has added the base to these, except where the section is read-only. */
static void *dynamic_table(const struct dl_phdr_info *object, int64_t tag) {
    const uint64_t value = dynamic_value(object, tag);
    return (void *)(value && value < object->dlpi_addr ? value + object->dlpi_addr : value);
}

/* One aligned store, so that other threads see the old address or the new. */
static bool overwrite(const struct dl_phdr_info *object, uint64_t *place, uint64_t value) {
    const uintptr_t page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE), page = (uintptr_t)place & ~(page_bytes - 1);
    const Elf64_Phdr *segment = find_segment(object, PT_LOAD, place),
                     *sealed = find_segment(object, PT_GNU_RELRO, place);
    if (!segment) return true;
    /* The loader seals whole pages only, so the last part of that range stays writable. */
    const bool is_sealed = sealed && page + page_bytes <= object->dlpi_addr + sealed->p_vaddr + sealed->p_memsz;
    const bool writable = (segment->p_flags & PF_W) && !is_sealed;
    const int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    if (!writable && mprotect((void *)page, page_bytes, protection | PROT_WRITE) != 0) return false;
    __atomic_store_n(place, value, __ATOMIC_RELEASE);
    return writable || mprotect((void *)page, page_bytes, protection) == 0;
}

static size_t symbol_count(const struct dl_phdr_info *object) {
    const uint32_t *classic = dynamic_table(object, DT_HASH), *gnu = dynamic_table(object, DT_GNU_HASH);
    if (classic || !gnu) return classic ? classic[1] : 0;
    /* The GNU table has no count: follow the last bucket's chain to its end. */
    const uint32_t bucket_count = gnu[0], first = gnu[1], *buckets = gnu + 4 + 2 * (size_t)gnu[2];
    uint32_t last = 0;
    for (uint32_t i = 0; i < bucket_count; i++) last = (uint32_t)wt_max(last, buckets[i]);
    if (last < first) return first;
    while (!(buckets[bucket_count + last - first] & 1)) last++;
    return last + 1;
}

/* The hook for the symbol at `index`, if `address` is that of its original. */
static const struct wt_hook *hook_for(const struct request *request, const struct dl_phdr_info *object, size_t index,
                                      uintptr_t address) {
    if (address < request->lowest || address > request->highest) return NULL;
    const Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    for (size_t i = 0; symbols && names && i < request->count; i++)
        if (address == request->originals[i] && strcmp(names + symbols[index].st_name, request->hooks[i].name) == 0)
            return &request->hooks[i];
    return NULL;
}

/* These two are dl_iterate_phdr callbacks, and return an errno value. */

static int redirect_symbols(struct dl_phdr_info *object, size_t size WT_UNUSED, void *argument) {
    const struct request *request = argument;
    if (dynamic_section(object) != request->library) return 0;
    Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
    for (size_t i = symbols ? symbol_count(object) : 0; i-- > 0;) {
        const struct wt_hook *hook = hook_for(request, object, i, object->dlpi_addr + symbols[i].st_value);
        if (hook && !overwrite(object, &symbols[i].st_value, (uintptr_t)hook->replacement - object->dlpi_addr))
            return errno;
    }
    return 0;
}

__attribute__((no_sanitize("address", "thread"))) /* it reads other code's variables as raw words */
static int
redirect_slots(struct dl_phdr_info *object, size_t size WT_UNUSED, void *argument) {
    static const int64_t tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const struct request *request = argument;
    if (dynamic_section(object) == request->library) return 0;
    for (size_t t = 0; t < WT_COUNT(tables); t++) {
        const Elf64_Rela *relocations = dynamic_table(object, tables[t][0]);
        const size_t count = relocations ? dynamic_value(object, tables[t][1]) / sizeof *relocations : 0;
        /* The first ones are relative, and name no symbol. */
        for (size_t i = tables[t][0] == DT_RELA ? dynamic_value(object, DT_RELACOUNT) : 0; i < count; i++) {
            const size_t symbol = ELF64_R_SYM(relocations[i].r_info);
            uint64_t *slot = (uint64_t *)(object->dlpi_addr + relocations[i].r_offset);
            if (!symbol || (uintptr_t)slot % sizeof *slot) continue;
            const struct wt_hook *hook = hook_for(request, object, symbol, *slot);
            if (hook && !overwrite(object, slot, (uintptr_t)hook->replacement)) return errno;
        }
    }
    return 0;
}

bool wt_interpose(void *library, const struct wt_hook *hooks, size_t count) {
    struct link_map *map;
    struct request request = {hooks, count, calloc(count, sizeof(uintptr_t)), UINTPTR_MAX, 0, NULL};
    int error = !request.originals ? ENOMEM : dlinfo(library, RTLD_DI_LINKMAP, &map) != 0 ? EINVAL : 0;
    for (size_t i = 0; !error && i < count; i++) {
        request.library = map->l_ld;
        if (!(request.originals[i] = (uintptr_t)dlsym(library, hooks[i].name))) continue;
        request.lowest = wt_min(request.lowest, request.originals[i]);
        request.highest = wt_max(request.highest, request.originals[i]);
    }
    if (!error) error = dl_iterate_phdr(redirect_symbols, &request);
    /* This lookup also waits for any dlopen in progress. Libraries loaded after it bind to us by themselves, so we
     * never change the protection of a page that the loader is still relocating. */
    for (size_t i = 0; !error && i < count; i++)
        if (request.originals[i] && dlsym(library, hooks[i].name) != hooks[i].replacement) error = ENOTSUP;
    if (!error) error = dl_iterate_phdr(redirect_slots, &request);
    dlerror(); /* names that were missing are not the program's errors */
    free(request.originals);
    errno = error;
    return !error;
}
