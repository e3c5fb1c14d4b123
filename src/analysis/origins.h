/* What made a call, from the chain of links in a row's `origin`. */
#ifndef WT_ANALYSIS_ORIGINS_H
#define WT_ANALYSIS_ORIGINS_H

#include "tape/dictionary.h"

/* The innermost link of each role. All but `line` are strings, 0 where the chain has no such link. */
struct wt_origin_parts {
    uint64_t file, function;
    uint64_t line; /* absent if unknown */
    uint64_t module, module_class;
    uint64_t backward; /* the node; the line and the module are then those of its forward call */
    uint64_t operator_name;
};

/* `origin` is a frame, and may be 0. This walks the chain, so a caller with many rows keeps the results. */
struct wt_origin_parts wt_origin_resolve(const struct wt_dictionary *dictionary, uint64_t origin);

/* Whether the dictionary has links of origins, or with false, frames of stacks. */
bool wt_has_frames(const struct wt_dictionary *dictionary, bool of_origins);

#endif
