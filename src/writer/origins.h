/* Turns the recorder's numbers for origins, which last, into frames of the current segment. */
#ifndef WT_WRITER_ORIGINS_H
#define WT_WRITER_ORIGINS_H

#include "ring/events.h"
#include "tape/dictionary.h"

/* A call's scope and origin, for the work that it causes. The origin is the recorder's number. */
static inline uint64_t wt_cause(uint64_t scope, uint64_t origin) { return origin << 32 | (uint32_t)scope; }
static inline uint64_t wt_cause_scope(uint64_t cause) { return (uint32_t)cause; }
static inline uint64_t wt_cause_origin(uint64_t cause) { return cause >> 32 & (2 * WT_MAX_ORIGINS - 1); }

/* Renumbers its scope, and keeps all other bits. */
static inline uint64_t wt_cause_import(struct wt_dictionary *to, const struct wt_dictionary *from, uint64_t cause) {
    return wt_cause(wt_dictionary_import(to, from, WT_KIND_SCOPE, wt_cause_scope(cause)), cause >> 32);
}

struct wt_origin_link {
    uint32_t outer, role, line; /* a role of 0 until it is defined */
    uint32_t name, place;       /* in `texts` */
    uint32_t frame;             /* 0 until this segment has it */
};

/* Set `dictionary` in a zeroed one. */
struct wt_origins {
    struct wt_dictionary *dictionary;
    struct wt_dictionary texts;
    WT_ARRAY(struct wt_origin_link) links;
};

void wt_origins_deinit(struct wt_origins *origins);
void wt_origins_define(struct wt_origins *origins, const struct wt_origin_event *event, uint64_t name, uint64_t place);
/* 0 for one that an earlier writer was told of. */
uint64_t wt_origins_frame(struct wt_origins *origins, uint64_t origin);
void wt_origins_carry_over(struct wt_origins *origins);

#endif
