/* Texts that many rows share, each made once for a portion. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/demangle.h"
#include "base/sums.h"
#include "formats/gpufl_encoding.h"
#include "tape/occupancy.h"

enum { MAX_PATH_PARTS = 256, DEVICE_SHIFT = 32, PURPOSE_SHIFT = 56 };

enum purpose { DEMANGLED, ESCAPED_NAME, SCOPE_PATH, STACK, SHAPE_MEMBERS };

static void make_demangled(struct wt_gpufl_encoder *encoder, uint64_t string, struct wt_bytes *out) {
    char *name = wt_demangle(wt_dictionary_string(encoder->dictionary, string));
    if (name) wt_line_raw(out, name);
    out->failed |= !name;
    free(name);
}

static void make_escaped_name(struct wt_gpufl_encoder *encoder, uint64_t string, struct wt_bytes *out) {
    wt_line_escape(out, wt_gpufl_demangled(encoder, string));
}

static void make_scope_path(struct wt_gpufl_encoder *encoder, uint64_t id, struct wt_bytes *out) {
    uint64_t names[MAX_PATH_PARTS];
    size_t count = 0;
    for (const struct wt_scope *scope;
         count < WT_COUNT(names) && (scope = wt_dictionary_scope(encoder->dictionary, id)); id = scope->parent)
        names[count++] = scope->name;
    if (!count) wt_line_raw(out, "global");
    while (count--) {
        wt_line_escape(out, wt_dictionary_string(encoder->dictionary, names[count]));
        if (count) wt_line_raw(out, "|");
    }
}

/* Like gpufl's, it has the frames that have a name. */
static void make_stack(struct wt_gpufl_encoder *encoder, uint64_t id, struct wt_bytes *out) {
    uint64_t symbols[MAX_PATH_PARTS];
    size_t count = 0;
    for (const struct wt_frame *frame;
         count < WT_COUNT(symbols) && (frame = wt_dictionary_frame(encoder->dictionary, id)); id = frame->caller)
        if (frame->symbol) symbols[count++] = frame->symbol;
    while (count--) {
        wt_line_raw(out, wt_gpufl_escaped_name(encoder, symbols[count]));
        if (count) wt_line_raw(out, "|");
    }
}

static void write_dimensions(struct wt_bytes *out, const char *key, uint64_t x, uint64_t y, uint64_t z) {
    if (x == WT_ABSENT || y == WT_ABSENT || z == WT_ABSENT) return;
    char text[80];
    snprintf(text, sizeof text, "(%" PRIu64 ",%" PRIu64 ",%" PRIu64 ")", x, y, z);
    wt_line_text(out, key, text);
}

static void write_share(struct wt_bytes *out, const char *key, double share) {
    wt_line_fixed(out, key, (uint64_t)(share * 1e6 + 0.5), 6);
}

static void make_shape_members(struct wt_gpufl_encoder *encoder, uint64_t key, struct wt_bytes *out) {
    static const char *const limiters[WT_LIMITER_COUNT] = {"warps", "registers", "shared_mem", "blocks"};
    const struct wt_shape *shape = wt_dictionary_shape(encoder->dictionary, key & UINT32_MAX);
    const struct wt_gpufl_facts *facts = &encoder->portion->facts;
    const uint64_t device = key >> DEVICE_SHIFT;
    write_dimensions(out, "grid", shape->grid_x, shape->grid_y, shape->grid_z);
    write_dimensions(out, "block", shape->block_x, shape->block_y, shape->block_z);
    wt_line_number(out, "static_shared", shape->static_shared_bytes);
    wt_line_number(out, "local_bytes", shape->local_bytes);
    const struct wt_occupancy occupancy =
        device < facts->gpu_count ? wt_occupancy_of(shape, &facts->gpus[device].row) : (struct wt_occupancy){0};
    if (occupancy.known) {
        write_share(out, "occupancy", occupancy.share);
        write_share(out, "reg_occupancy", occupancy.shares[WT_LIMITER_REGISTERS]);
        write_share(out, "smem_occupancy", occupancy.shares[WT_LIMITER_SHARED_MEMORY]);
        write_share(out, "warp_occupancy", occupancy.shares[WT_LIMITER_WARPS]);
        write_share(out, "block_occupancy", occupancy.shares[WT_LIMITER_BLOCKS]);
        wt_line_text(out, "limiting_resource", limiters[occupancy.limiter]);
        wt_line_number(out, "max_active_blocks", occupancy.blocks_per_sm);
    }
    wt_line_number(out, "local_mem_per_thread_bytes", shape->local_bytes);
}

static const char *recall(struct wt_gpufl_encoder *encoder, enum purpose purpose, uint64_t id) {
    static void (*const makers[])(struct wt_gpufl_encoder *, uint64_t, struct wt_bytes *) = {
        make_demangled, make_escaped_name, make_scope_path, make_stack, make_shape_members};
    const uint64_t key = (uint64_t)purpose << PURPOSE_SHIFT | id;
    uint64_t number = wt_map_get(&encoder->memo, key);
    if (number == WT_ABSENT) {
        struct wt_bytes text = {0};
        makers[purpose](encoder, id, &text);
        number = text.count ? wt_intern_add(&encoder->memo_texts, text.items, text.count) : 0;
        encoder->failed |= text.failed || (text.count && !number) || !wt_map_put(&encoder->memo, key, number);
        free(text.items);
    }
    return number ? wt_intern_get(&encoder->memo_texts, number, NULL) : "";
}

const char *wt_gpufl_demangled(struct wt_gpufl_encoder *encoder, uint64_t string) {
    return recall(encoder, DEMANGLED, string);
}

const char *wt_gpufl_escaped_name(struct wt_gpufl_encoder *encoder, uint64_t string) {
    return recall(encoder, ESCAPED_NAME, string);
}

const char *wt_gpufl_scope_path(struct wt_gpufl_encoder *encoder, uint64_t scope) {
    return recall(encoder, SCOPE_PATH, scope);
}

const char *wt_gpufl_stack(struct wt_gpufl_encoder *encoder, uint64_t frame) { return recall(encoder, STACK, frame); }

const char *wt_gpufl_shape_members(struct wt_gpufl_encoder *encoder, uint64_t shape, uint64_t device) {
    return recall(encoder, SHAPE_MEMBERS, wt_min(device, WT_GPUFL_MAX_GPUS) << DEVICE_SHIFT | shape);
}

uint64_t wt_gpufl_scope_depth(const struct wt_gpufl_encoder *encoder, uint64_t id) {
    uint64_t depth = 0;
    for (const struct wt_scope *scope; (scope = wt_dictionary_scope(encoder->dictionary, id)); id = scope->parent)
        depth++;
    return depth;
}
