#include "writer/origins.h"

#include <stdlib.h>

void wt_origins_deinit(struct wt_origins *origins) {
    wt_dictionary_deinit(&origins->texts);
    free(origins->links.items);
}

void wt_origins_define(struct wt_origins *origins, const struct wt_origin_event *event, uint64_t name, uint64_t place) {
    if (event->origin <= WT_MAX_ORIGINS && event->outer < event->origin && WT_COVER(&origins->links, event->origin))
        origins->links.items[event->origin] =
            (struct wt_origin_link){event->outer, event->role, event->line, (uint32_t)name, (uint32_t)place, 0};
}

uint64_t wt_origins_frame(struct wt_origins *origins, uint64_t origin) {
    if (!origin || origin >= origins->links.count) return 0;
    struct wt_origin_link *links = origins->links.items;
    while (!links[origin].frame) {
        struct wt_origin_link *link = &links[origin];
        while (link->outer && !links[link->outer].frame) link = &links[link->outer];
        if (!link->role) return 0;
        const struct wt_frame frame = {
            .caller = links[link->outer].frame,
            .module = wt_dictionary_import(origins->dictionary, &origins->texts, WT_KIND_STRING, link->place),
            .offset = link->line ? link->line : WT_ABSENT,
            .symbol = wt_dictionary_import(origins->dictionary, &origins->texts, WT_KIND_STRING, link->name),
            .role = link->role,
        };
        if (!(link->frame = (uint32_t)wt_dictionary_add(origins->dictionary, WT_KIND_FRAME, &frame))) return 0;
    }
    return links[origin].frame;
}

void wt_origins_carry_over(struct wt_origins *origins) {
    for (size_t i = 0; i < origins->links.count; i++) origins->links.items[i].frame = 0;
}
