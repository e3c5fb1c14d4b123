/* Takes NVTX's calls as Nsight does, and prints each. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <stdio.h>

static int NVTX_API push(const char *name) { return printf("nvtx push %s\n", name); }
static int NVTX_API pop(void) { return printf("nvtx pop\n"); }
static void NVTX_API mark(const char *name) { printf("nvtx mark %s\n", name); }
static void NVTX_API end(nvtxRangeId_t range) { printf("nvtx end %llu\n", (unsigned long long)range); }

static nvtxRangeId_t NVTX_API start(const char *name) {
    static nvtxRangeId_t last = 700;
    printf("nvtx start %s %llu\n", name, (unsigned long long)++last);
    return last;
}

__attribute__((visibility("default"))) int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table) {
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table;
    unsigned size;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size)) return 0;
    *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
    *table[NVTX_CBID_CORE_MarkA] = (NvtxFunctionPointer)mark;
    *table[NVTX_CBID_CORE_RangeStartA] = (NvtxFunctionPointer)start;
    *table[NVTX_CBID_CORE_RangeEnd] = (NvtxFunctionPointer)end;
    return 1;
}
