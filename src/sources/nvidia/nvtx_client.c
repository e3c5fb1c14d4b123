#include "sources/nvidia/nvtx_client.h"

#include <nvtx3/nvToolsExt.h>
#include <stdatomic.h>

#include "config/tools.h"
#include "recorder/ranges.h"

enum { SPAN_SLOTS = 1 << 16, SLOTS_TRIED = 16 };

bool wt_nvtx_has_other_tool;

/* The tool's id for each open span. One that finds no slot is not sent. */
static struct {
    _Atomic uint64_t span;
    _Atomic nvtxRangeId_t range;
} spans[SPAN_SLOTS];

__attribute__((constructor)) static void find_tool(void) {
    wt_nvtx_has_other_tool = wt_tool_in(WT_NVTX_VARIABLE) == WT_TOOL_FOREIGN;
}

void wt_nvtx_push(const char *name) { nvtxRangePushA(name ? name : ""); }
void wt_nvtx_pop(void) { nvtxRangePop(); }
void wt_nvtx_mark(const char *name) { nvtxMarkA(name ? name : ""); }

void wt_nvtx_start(uint64_t span, const char *name) {
    for (uint64_t first = span >> WT_RANGE_FLAG_BITS, slot = first; slot < first + SLOTS_TRIED; slot++)
        if (atomic_compare_exchange_strong(&spans[slot % SPAN_SLOTS].span, &(uint64_t){0}, span)) {
            spans[slot % SPAN_SLOTS].range = nvtxRangeStartA(name ? name : "");
            return;
        }
}

void wt_nvtx_end(uint64_t span) {
    for (uint64_t first = span >> WT_RANGE_FLAG_BITS, slot = first; slot < first + SLOTS_TRIED; slot++) {
        const nvtxRangeId_t range = spans[slot % SPAN_SLOTS].range;
        if (!atomic_compare_exchange_strong(&spans[slot % SPAN_SLOTS].span, &(uint64_t){span}, 0)) continue;
        nvtxRangeEnd(range);
        return;
    }
}
