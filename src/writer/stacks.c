#include "writer/stacks.h"

#include <string.h>

/* Code that is generated at run time brings new ones for ever. */
enum { MAX_ADDRESSES = 1 << 16 };

void wt_stacks_forget(struct wt_stacks *stacks) {
    wt_dictionary_deinit(&stacks->located);
    wt_map_deinit(&stacks->addresses);
    wt_map_deinit(&stacks->frames);
}

void wt_stacks_deinit(struct wt_stacks *stacks) {
    wt_symbols_deinit(&stacks->symbols);
    wt_stacks_forget(stacks);
}

static uint64_t locate(struct wt_stacks *stacks, uint64_t address) {
    uint64_t id = wt_map_get(&stacks->addresses, address);
    if (id != WT_ABSENT) return id;
    const struct wt_location location = wt_symbols_locate(&stacks->symbols, address);
    const struct wt_frame frame = {0, wt_dictionary_add_string(&stacks->located, location.module), location.offset,
                                   wt_dictionary_add_string(&stacks->located, location.symbol), 0};
    id = wt_dictionary_add(&stacks->located, WT_KIND_FRAME, &frame);
    wt_map_put(&stacks->addresses, address, id);
    return id;
}

static bool is_tool(struct wt_stacks *stacks, uint64_t address) {
    static const char *const tools[] = {"libwarptape", "libcupti", "libcuda.so", "libasan", "libtsan"};
    const struct wt_frame *frame = wt_dictionary_frame(&stacks->located, locate(stacks, address));
    const char *module = frame ? basename(wt_dictionary_string(&stacks->located, frame->module)) : "";
    for (size_t i = 0; i < WT_COUNT(tools); i++)
        if (strncmp(module, tools[i], strlen(tools[i])) == 0) return true;
    return false;
}

static uint64_t add_frame(struct wt_stacks *stacks, uint64_t caller, uint64_t address) {
    const uint64_t located = locate(stacks, address), key = caller << 32 | located;
    uint64_t id = wt_map_get(&stacks->frames, key);
    if (id != WT_ABSENT) return id;
    if (!located) return caller;
    struct wt_frame frame = *wt_dictionary_frame(&stacks->located, located);
    frame.caller = caller;
    frame.module = wt_dictionary_import(stacks->dictionary, &stacks->located, WT_KIND_STRING, frame.module);
    frame.symbol = wt_dictionary_import(stacks->dictionary, &stacks->located, WT_KIND_STRING, frame.symbol);
    id = wt_dictionary_add(stacks->dictionary, WT_KIND_FRAME, &frame);
    wt_map_put(&stacks->frames, key, id);
    return id;
}

uint64_t wt_stacks_add_whole(struct wt_stacks *stacks, const uint64_t *addresses, size_t count) {
    uint64_t frame = 0;
    while (count) frame = add_frame(stacks, frame, addresses[--count]);
    return frame;
}

uint64_t wt_stacks_add(struct wt_stacks *stacks, const uint64_t *addresses, size_t count) {
    size_t first = 0;
    while (first < count && is_tool(stacks, addresses[first])) first++;
    return wt_stacks_add_whole(stacks, addresses + first, count - first);
}

void wt_stacks_carry_over(struct wt_stacks *stacks) {
    if (stacks->addresses.count > MAX_ADDRESSES) wt_stacks_forget(stacks);
    wt_map_deinit(&stacks->frames);
}
