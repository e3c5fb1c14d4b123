/* docs/inspect.md lists the keys. */
#include "binary/overview.h"
#include "render/binary.h"
#include "render/binary_words.h"
#include "render/json.h"

enum { SCHEMA = 1 };

static void put_version(struct wt_json *json, const char *key, uint64_t version) {
    if (version != WT_ABSENT) wt_json_text(json, key, wt_show_version(version).text);
}

static void put_dimensions(struct wt_json *json, const char *key, const uint32_t dimensions[3]) {
    if (!dimensions[0]) return;
    wt_json_open(json, key, '[');
    for (int i = 0; i < 3; i++) wt_json_integer(json, NULL, dimensions[i]);
    wt_json_close(json, ']');
}

static void put_banks(struct wt_json *json, const uint32_t bytes[WT_CONSTANT_BANKS]) {
    wt_json_open(json, "constant_banks", '{');
    for (unsigned bank = 0; bank < WT_CONSTANT_BANKS; bank++)
        if (bytes[bank]) wt_json_integer(json, wt_format_count(bank).text, bytes[bank]);
    wt_json_close(json, '}');
    wt_json_integer(json, "constant_bytes", wt_banks_total(bytes));
}

static void put_parameters(struct wt_json *json, const struct wt_listed_kernel *kernel) {
    wt_json_open(json, "parameters", '[');
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        wt_json_open(json, NULL, '{');
        wt_json_integer(json, "offset", kernel->parameters[i].offset);
        wt_json_integer(json, "bytes", kernel->parameters[i].bytes);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

static void put_attributes(struct wt_json *json, struct wt_cursor records) {
    wt_json_open(json, "attributes", '[');
    for (struct wt_attribute attribute; wt_attribute_next(&records, &attribute);) {
        wt_json_open(json, NULL, '{');
        wt_json_integer(json, "code", attribute.code);
        wt_json_text(json, "name", wt_attribute_name(attribute.code));
        wt_json_integer(json, "format", attribute.format);
        wt_json_open(json, "values", '[');
        for (uint64_t value; wt_attribute_take(&attribute, &value);) wt_json_integer(json, NULL, value);
        wt_json_close(json, ']');
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

static void put_occupancy(struct wt_json *json, const struct wt_listed_kernel *kernel,
                          const struct wt_launch_plan *plan) {
    const struct wt_planned_occupancy planned = wt_planned_occupancy_of(kernel, plan);
    if (!planned.block_threads) return;
    wt_json_open(json, "occupancy", '{');
    wt_json_text(json, "gpu", wt_arch_name((struct wt_arch){planned.cc, 0}).text);
    wt_json_integer(json, "block_threads", planned.block_threads);
    wt_json_integer(json, "dynamic_shared_bytes", plan->dynamic_shared_bytes);
    wt_json_integer(json, "blocks_per_sm", planned.occupancy.blocks_per_sm);
    wt_json_real(json, "share", planned.occupancy.share);
    wt_json_text(json, "limiter", planned.obstacle ? NULL : wt_planned_limiter(&planned).key);
    wt_json_text(json, "obstacle", planned.obstacle);
    wt_json_close(json, '}');
}

static void put_kernel(struct wt_json *json, const struct wt_inventory *inventory,
                       const struct wt_listed_kernel *kernel, const char *image_name,
                       const struct wt_launch_plan *plan) {
    const struct wt_resources *resources = &kernel->resources;
    wt_json_open(json, NULL, '{');
    wt_json_text(json, "name", kernel->name);
    wt_json_text(json, "symbol", kernel->symbol);
    wt_json_text(json, "arch", wt_arch_name(kernel->arch).text);
    wt_json_text(json, "image", image_name);
    wt_json_integer(json, "registers", resources->registers);
    wt_json_integer(json, "register_limit", resources->register_limit);
    wt_json_integer(json, "spills", resources->spills);
    wt_json_integer(json, "stack_bytes", resources->stack_bytes);
    wt_json_integer(json, "frame_bytes", resources->frame_bytes);
    wt_json_integer(json, "shared_bytes", resources->shared_bytes);
    wt_json_integer(json, "local_bytes", resources->local_bytes);
    put_banks(json, resources->constant_bytes);
    wt_json_integer(json, "code_bytes", resources->code_bytes);
    wt_json_integer(json, "barriers", resources->barriers);
    wt_json_integer(json, "textures", resources->textures);
    wt_json_integer(json, "surfaces", resources->surfaces);
    wt_json_integer(json, "samplers", resources->samplers);
    put_dimensions(json, "max_threads", resources->max_threads);
    put_dimensions(json, "required_threads", resources->required_threads);
    put_dimensions(json, "cluster", resources->cluster);
    wt_json_integer(json, "parameter_bytes", resources->parameter_bytes);
    put_parameters(json, kernel);
    put_occupancy(json, kernel, plan);
    if (inventory->query.attributes) put_attributes(json, kernel->attributes);
    wt_json_close(json, '}');
}

static void put_kernels(struct wt_json *json, const struct wt_inventory *inventory, const struct wt_launch_plan *plan) {
    struct wt_image_name image_name = {""};
    wt_json_open(json, "kernels", '[');
    for (size_t i = 0; i < inventory->kernels.count && !ferror(json->out); i++) {
        const struct wt_listed_kernel *kernel = inventory->kernels.items[i];
        if (!i || kernel->image != inventory->kernels.items[i - 1]->image)
            image_name = wt_image_name(inventory->binary, kernel->image);
        put_kernel(json, inventory, kernel, image_name.text, plan);
    }
    wt_json_close(json, ']');
}

static void put_symbols(struct wt_json *json, const struct wt_listed_image *listed) {
    wt_json_open(json, "symbols", '[');
    for (size_t i = 0; i < listed->symbols.count; i++) {
        const struct wt_symbol *symbol = &listed->symbols.items[i];
        const struct wt_symbol_words words = wt_symbol_words_of(symbol);
        wt_json_open(json, NULL, '{');
        wt_json_integer(json, "index", i);
        wt_json_text(json, "name", symbol->name);
        wt_json_integer(json, "value", symbol->value);
        wt_json_integer(json, "bytes", symbol->bytes);
        wt_json_text(json, "type", words.type);
        wt_json_text(json, "binding", words.binding);
        wt_json_text(json, "visibility", words.visibility);
        wt_json_text(json, "section", symbol->section);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

static void put_cubin(struct wt_json *json, const struct wt_listed_image *listed) {
    const struct wt_cubin_facts *facts = &listed->facts;
    wt_json_integer(json, "abi", facts->abi);
    wt_json_boolean(json, "relocatable", facts->relocatable);
    if (facts->virtual_cc != WT_ABSENT)
        wt_json_text(json, "virtual_arch", wt_arch_virtual_name((struct wt_arch){facts->virtual_cc, 0}).text);
    put_version(json, "toolkit", facts->toolkit);
    wt_json_integer(json, "kernel_count", listed->kernels.count);
    wt_json_integer(json, "global_bytes", facts->global_bytes);
    put_banks(json, facts->constant_bytes);
    wt_json_open(json, "notes", '[');
    for (size_t i = 0; i < listed->notes.count; i++) {
        const struct wt_tool_note *note = &listed->notes.items[i];
        wt_json_open(json, NULL, '{');
        wt_json_text(json, "tool", note->tool);
        wt_json_text(json, "version", note->version);
        wt_json_text(json, "branch", note->branch);
        wt_json_text(json, "options", note->options);
        wt_json_text(json, "object", note->object);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

static void put_names(struct wt_json *json, const char *key, const struct wt_kernel_name *names, size_t count) {
    wt_json_open(json, key, '[');
    for (size_t i = 0; i < count; i++) {
        wt_json_open(json, NULL, '{');
        wt_json_text(json, "name", names[i].name);
        wt_json_text(json, "symbol", names[i].symbol);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

static void put_image(struct wt_json *json, const struct wt_inventory *inventory,
                      const struct wt_listed_image *listed) {
    const struct wt_image *image = listed->image;
    wt_json_open(json, NULL, '{');
    wt_json_text(json, "name", wt_image_name(inventory->binary, image).text);
    wt_json_text(json, "kind", wt_image_words[image->kind].key);
    wt_json_text(json, "arch", wt_arch_name(image->arch).text);
    wt_json_integer(json, "module", image->module);
    wt_json_text(json, "member", image->member);
    wt_json_text(json, "source", image->source);
    wt_json_integer(json, "offset", image->offset);
    wt_json_integer(json, "bytes", image->bytes);
    wt_json_integer(json, "stored_bytes", image->stored_bytes);
    wt_json_text(json, "compression", wt_codec_names[image->codec]);
    if (!image->bare) wt_json_boolean(json, "debug", image->debug);
    put_version(json, "ptx_version", image->ptx_version);
    if (listed->entries.count) put_names(json, "entries", listed->entries.items, listed->entries.count);
    if (listed->parsed) put_cubin(json, listed);
    if (listed->parsed && inventory->query.symbols) put_symbols(json, listed);
    if (listed->problem) wt_json_text(json, "problem", listed->problem->message);
    wt_json_close(json, '}');
}

static void put_overview(struct wt_json *json, const struct wt_overview *overview) {
    wt_json_open(json, "toolkits", '[');
    for (size_t i = 0; i < overview->toolkits.count; i++) put_version(json, NULL, overview->toolkits.items[i]);
    wt_json_close(json, ']');
    wt_json_open(json, "arches", '[');
    for (size_t i = 0; i < overview->arches.count; i++) {
        const struct wt_arch_total *total = &overview->arches.items[i];
        wt_json_open(json, NULL, '{');
        wt_json_text(json, "arch", wt_arch_name(total->arch).text);
        for (int kind = 0; kind < WT_IMAGE_KINDS; kind++)
            wt_json_integer(json, wt_image_words[kind].key, total->images[kind]);
        wt_json_integer(json, "kernels", total->kernels);
        wt_json_integer(json, "bytes", total->bytes);
        wt_json_integer(json, "stored_bytes", total->stored_bytes);
        wt_json_close(json, '}');
    }
    wt_json_close(json, ']');
}

static void put_compatibility(struct wt_json *json, const struct wt_compatibility *compatibility) {
    wt_json_open(json, "gpu", '{');
    wt_json_text(json, "arch", wt_arch_name((struct wt_arch){compatibility->cc, 0}).text);
    wt_json_text(json, "runs", wt_compatibility_verdict(compatibility));
    wt_json_integer(json, "native", compatibility->kernels[WT_SUPPORT_NATIVE]);
    wt_json_integer(json, "jit", compatibility->kernels[WT_SUPPORT_JIT]);
    wt_json_integer(json, "none", compatibility->kernels[WT_SUPPORT_NONE]);
    put_version(json, "ptx_version", compatibility->ptx_version);
    put_names(json, "missing", compatibility->missing.items, compatibility->missing.count);
    wt_json_close(json, '}');
}

struct wt_error *wt_render_binary_json(FILE *out, const struct wt_inventory *inventory,
                                       const struct wt_binary_view *view) {
    struct wt_overview overview;
    if (!wt_overview_init(&overview, inventory)) {
        wt_overview_deinit(&overview);
        return wt_error_no_memory();
    }
    struct wt_json json = {.out = out};
    wt_json_open(&json, NULL, '{');
    wt_json_integer(&json, "schema", SCHEMA);
    wt_json_text(&json, "path", inventory->binary->path);
    wt_json_text(&json, "kind", wt_binary_words[inventory->binary->kind].key);
    wt_json_boolean(&json, "complete", !inventory->problem_count);
    put_overview(&json, &overview);
    wt_overview_deinit(&overview);
    if (view->compatibility) put_compatibility(&json, view->compatibility);
    wt_json_open(&json, "images", '[');
    for (size_t i = 0; i < inventory->images.count; i++) put_image(&json, inventory, &inventory->images.items[i]);
    wt_json_close(&json, ']');
    put_kernels(&json, inventory, &view->plan);
    wt_json_close(&json, '}');
    return NULL;
}
