/* What only a replay asks of the driver, and the kernels that act on memory under STANDIN_REAL_MEMORY. */
#include "driver.h"

#include <elf.h>
#include <stdio.h>

enum { MAX_KERNELS = 16, FIRST_INFO = 3 };

CUresult cuFuncLoad(CUfunction function) {
    ENTER(cuFuncLoad, function);
    return LEAVE(function->is_kernel ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS);
}

CUresult cuFuncGetModule(CUmodule *hmod, CUfunction hfunc) {
    ENTER(cuFuncGetModule, hmod, hfunc);
    *hmod = hfunc->module;
    return LEAVE(CUDA_SUCCESS);
}

/* Each of the player's kernels takes one 64-bit argument. */
CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset, size_t *paramSize) {
    ENTER(cuFuncGetParamInfo, func, paramIndex, paramOffset, paramSize);
    *paramOffset = 0;
    *paramSize = sizeof(uint64_t);
    return LEAVE(paramIndex ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
}

CUresult cuModuleGetGlobal(CUdeviceptr *dptr, size_t *bytes, CUmodule hmod, const char *name) {
    ENTER(cuModuleGetGlobal_v2, dptr, bytes, hmod, name);
    return LEAVE(CUDA_ERROR_NOT_FOUND);
}

void kernel_act(const char *name, unsigned blocks, void **arguments) {
    if (!standin_setting("STANDIN_REAL_MEMORY", 0)) return;
    if (strcmp(name, "add") == 0) ++**(uint64_t **)arguments[0];
    if (strcmp(name, "warptape_compare") != 0) return;
    const uint64_t(*table)[3] = *(void **)arguments[0];
    uint32_t *differs = *(void **)arguments[1];
    for (unsigned i = 0; i < blocks; i++)
        differs[i] = memcmp((void *)table[i][0], (void *)table[i][1], table[i][2]) != 0;
}

static bool report_real_cubin(void) {
    static char bytes[1 << 16];
    FILE *file = getenv("STANDIN_CUBIN") ? fopen(getenv("STANDIN_CUBIN"), "re") : NULL;
    if (!file) return false;
    tool_cubin(bytes, fread(bytes, 1, sizeof bytes, file));
    fclose(file);
    return true;
}

/* Only the attribute sections of its kernels, and one undefined symbol, which STANDIN_PRINTING_KERNEL calls. */
void module_announce(const char *ptx) {
    if (report_real_cubin()) return;
    static const char entry[] = ".entry ";
    struct image {
        Elf64_Ehdr header;
        Elf64_Shdr sections[FIRST_INFO + MAX_KERNELS];
        Elf64_Sym symbols[2];
        uint32_t externs[2];
        char names[];
    } *image = standin_new(sizeof *image + strlen(ptx));
    const char *printing = getenv("STANDIN_PRINTING_KERNEL");
    uint32_t used = 1 + (uint32_t)sprintf(image->names + 1, "vprintf") + 1;
    uint16_t count = FIRST_INFO;
    for (const char *at = ptx; count < FIRST_INFO + MAX_KERNELS && (at = strstr(at, entry)); count++) {
        at += strlen(entry);
        const int length = (int)strcspn(at, "(");
        const bool prints = printing && strncmp(at, printing, (size_t)length) == 0;
        image->sections[count] = (Elf64_Shdr){used, SHT_LOPROC, .sh_offset = offsetof(struct image, externs),
                                              .sh_size = prints ? sizeof image->externs : 0};
        used += (uint32_t)sprintf(image->names + used, ".nv.info.%.*s", length, at) + 1;
    }
    image->header =
        (Elf64_Ehdr){ELFMAG, .e_shoff = offsetof(struct image, sections), .e_shnum = count, .e_shstrndx = 1};
    image->sections[1] = (Elf64_Shdr){0, SHT_STRTAB, .sh_offset = offsetof(struct image, names), .sh_size = used};
    image->sections[2] = (Elf64_Shdr){0, SHT_SYMTAB, .sh_offset = offsetof(struct image, symbols),
                                      .sh_size = sizeof image->symbols, .sh_link = 1};
    image->symbols[1].st_name = 1;
    image->externs[0] = 0x00040f04;
    image->externs[1] = 1;
    tool_cubin(image, offsetof(struct image, names) + used);
    free(image);
}
