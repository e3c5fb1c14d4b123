#include "profile/listed.h"

#include <string.h>

#include "base/sums.h"
#include "tape/stored.h"

bool wt_kernel_is_listed_as(const struct wt_profile_kernel *kernel, const struct wt_listed_kernel *listed) {
    return kernel && listed && listed->image->stored_file && listed->image->stored_file->id == kernel->file &&
           strcmp(listed->symbol, kernel->symbol) == 0;
}

const struct wt_profile_kernel *wt_profile_find_listed(const struct wt_profile *profile,
                                                       const struct wt_listed_kernel *listed) {
    for (size_t i = 0; profile && i < profile->kernels.count; i++)
        if (wt_kernel_is_listed_as(&profile->kernels.items[i], listed)) return &profile->kernels.items[i];
    return NULL;
}

static int compare_with_offset(const void *offset, const void *item) {
    const struct wt_profile_instruction *instruction = item;
    return instruction->callee ? -1 : wt_ascending(*(const uint64_t *)offset, instruction->offset);
}

const struct wt_profile_instruction *wt_code_instruction_at(const struct wt_profile_code *code, uint64_t offset) {
    if (!code->instructions.count) return NULL;
    return bsearch(&offset, code->instructions.items, code->instructions.count, sizeof *code->instructions.items,
                   compare_with_offset);
}
