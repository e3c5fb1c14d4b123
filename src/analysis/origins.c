#include "analysis/origins.h"

/* Bounds the work on a tape whose chains are absurdly long. */
enum { MAX_LINKS = 1024 };

static void take_link(struct wt_origin_parts *parts, const struct wt_frame *link) {
    switch (link->role) {
    case WT_ORIGIN_LINE:
        parts->file = link->module;
        parts->function = link->symbol;
        parts->line = link->offset ? link->offset : WT_ABSENT;
        break;
    case WT_ORIGIN_MODULE:
        parts->module = link->symbol;
        parts->module_class = link->module;
        break;
    case WT_ORIGIN_OPERATOR: parts->operator_name = link->symbol; break;
    case WT_ORIGIN_BACKWARD: parts->backward = link->symbol; break;
    default: break;
    }
}

struct wt_origin_parts wt_origin_resolve(const struct wt_dictionary *dictionary, uint64_t origin) {
    struct wt_origin_parts parts = {.line = WT_ABSENT};
    bool seen[WT_ORIGIN_BACKWARD + 1] = {0};
    const struct wt_frame *link = wt_dictionary_frame(dictionary, origin);
    for (size_t i = 0; link && i < MAX_LINKS; i++, link = wt_dictionary_frame(dictionary, link->caller)) {
        if (link->role >= WT_COUNT(seen) || seen[link->role]) continue;
        seen[link->role] = true;
        take_link(&parts, link);
    }
    return parts;
}

bool wt_has_frames(const struct wt_dictionary *dictionary, bool of_origins) {
    for (size_t id = 1; id <= wt_dictionary_count(dictionary, WT_KIND_FRAME); id++) {
        const uint64_t role = wt_dictionary_frame(dictionary, id)->role;
        if ((role && role != WT_ABSENT) == of_origins) return true;
    }
    return false;
}
