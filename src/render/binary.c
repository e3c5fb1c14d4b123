/* The page of a binary. */
#include "render/binary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "binary/overview.h"
#include "render/binary_words.h"
#include "render/sheet.h"

/* Bytes are exact here, as they are compared with limits and with ptxas. A zero is dimmed, so that the rest shows. */
static void put_count(struct wt_sheet *sheet, uint64_t count) {
    wt_sheet_cell(sheet, count && count != WT_ABSENT ? WT_PLAIN : WT_DIM, "%s", wt_show_count(count).text);
}

/* A column of these alone is left out. */
static void put_unless_zero(struct wt_sheet *sheet, uint64_t count) { put_count(sheet, count ? count : WT_ABSENT); }

static void put_words(struct wt_sheet *sheet, const char *text) {
    wt_sheet_cell(sheet, text ? WT_PLAIN : WT_DIM, "%s", text ? text : "-");
}

static struct wt_figure show_dimensions(const uint32_t size[3]) {
    struct wt_figure figure = {"-"};
    if (size[0])
        snprintf(figure.text, sizeof figure.text, size[1] == 1 && size[2] == 1 ? "%u" : "%ux%ux%u", size[0], size[1],
                 size[2]);
    return figure;
}

static void show_overview(struct wt_sheet *sheet, const struct wt_inventory *inventory,
                          const struct wt_overview *overview) {
    static const struct wt_heading headings[] = {{"cubins", WT_NUMBERS, 0},      {"PTX", WT_NUMBERS, 0},
                                                 {"link-time", WT_NUMBERS, 0},   {"unknown", WT_NUMBERS, 0},
                                                 {"kernels", WT_NUMBERS, 0},     {"unpacked", WT_NUMBERS, 1},
                                                 {"in the file", WT_NUMBERS, 2}, {"architecture", WT_WORDS, 1}};
    char *path = wt_text_clean(inventory->binary->path);
    if (path) wt_sheet_put(sheet, WT_BOLD, path, strlen(path));
    fputc('\n', sheet->out);
    sheet->failed |= !path;
    free(path);
    wt_sheet_say(sheet, WT_PLAIN, "kind", "%s", wt_binary_words[inventory->binary->kind].label);
    for (size_t i = 0; i < overview->toolkits.count; i++)
        wt_sheet_item(sheet, "CUDA %s", wt_show_version(overview->toolkits.items[i]).text);
    wt_sheet_say_list(sheet, WT_PLAIN, "toolkit");
    if (inventory->problem_count)
        wt_sheet_say(sheet, WT_WARNING, "incomplete", "%s could not be read",
                     wt_format_counted(inventory->problem_count, "image").text);
    wt_sheet_section(sheet, "Device code", "%s", wt_format_counted(inventory->images.count, "image").text);
    for (size_t i = 0; i < overview->arches.count; i++) {
        const struct wt_arch_total *total = &overview->arches.items[i];
        for (int kind = 0; kind < WT_IMAGE_KINDS; kind++) put_unless_zero(sheet, total->images[kind]);
        put_count(sheet, total->kernels);
        wt_sheet_figure(sheet, wt_show_bytes(total->bytes));
        wt_sheet_figure(sheet, wt_show_bytes(total->stored_bytes));
        wt_sheet_figure(sheet, wt_arch_name(total->arch));
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
}

static void say_names(struct wt_sheet *sheet, const struct wt_kernel_name *names, size_t count) {
    const size_t rows = wt_sheet_rows(sheet, count);
    for (size_t i = 0; i < rows; i++) put_words(sheet, names[i].name);
    wt_sheet_table(sheet, &(struct wt_heading){"kernel", WT_SYMBOLS, 0}, 1);
    wt_sheet_more(sheet, count - rows, "kernel");
}

static void show_compatibility(struct wt_sheet *sheet, const struct wt_compatibility *compatibility) {
    const size_t *kernels = compatibility->kernels;
    const size_t running = kernels[WT_SUPPORT_NATIVE] + kernels[WT_SUPPORT_JIT];
    const unsigned cc = compatibility->cc;
    char title[32];
    snprintf(title, sizeof title, "On sm_%u", cc);
    wt_sheet_section(sheet, title, "%s",
                     !running                   ? "it does not run"
                     : kernels[WT_SUPPORT_NONE] ? "it runs in part"
                     : kernels[WT_SUPPORT_JIT]  ? "it runs, by JIT"
                                                : "it runs natively");
    if (kernels[WT_SUPPORT_NATIVE])
        wt_sheet_say(sheet, WT_PLAIN, "natively", "%s", wt_format_counted(kernels[WT_SUPPORT_NATIVE], "kernel").text);
    if (kernels[WT_SUPPORT_JIT])
        wt_sheet_say(sheet, WT_PLAIN, "by JIT", "%s, compiled when first loaded by a driver that knows PTX ISA %s",
                     wt_format_counted(kernels[WT_SUPPORT_JIT], "kernel").text,
                     wt_show_version(compatibility->ptx_version).text);
    if (!kernels[WT_SUPPORT_NONE]) return;
    wt_sheet_say(sheet, WT_WARNING, "not at all", "%s%s; build with -gencode arch=compute_%u,code=sm_%u",
                 wt_format_counted(kernels[WT_SUPPORT_NONE], "kernel").text,
                 running ? ", harmless if launched only on other GPUs" : "", cc, cc);
    if (running) say_names(sheet, compatibility->missing.items, compatibility->missing.count);
}

static void put_occupancy(struct wt_sheet *sheet, const struct wt_planned_occupancy *planned) {
    if (planned->obstacle)
        wt_sheet_cell(sheet, WT_WARNING, "fails: %s", planned->obstacle);
    else if (planned->block_threads)
        wt_sheet_cell(sheet, WT_PLAIN, "%3.0f%% %s", 100 * planned->occupancy.share,
                      planned->occupancy.share < 1 ? wt_planned_limiter(planned).label : "");
    else
        put_words(sheet, NULL);
}

static void show_kernels(struct wt_sheet *sheet, const struct wt_inventory *inventory,
                         const struct wt_launch_plan *plan) {
    static const struct wt_heading headings[] = {
        {"arch", WT_WORDS, 0},     {"regs", WT_NUMBERS, 0},  {"spills", WT_NUMBERS, 0},  {"stack", WT_NUMBERS, 0},
        {"shared", WT_NUMBERS, 0}, {"const", WT_NUMBERS, 5}, {"params", WT_NUMBERS, 7},  {"bars", WT_NUMBERS, 6},
        {"code", WT_NUMBERS, 2},   {"bound", WT_NUMBERS, 3}, {"occupancy", WT_WORDS, 1}, {"kernel", WT_SYMBOLS, 0}};
    const size_t rows = wt_sheet_rows(sheet, inventory->kernels.count);
    bool has_occupancy = false;
    wt_sheet_section(sheet, "Kernels", "%s; sizes in bytes", wt_format_count(inventory->kernels.count).text);
    for (size_t i = 0; i < rows; i++) {
        const struct wt_listed_kernel *kernel = inventory->kernels.items[i];
        const struct wt_resources *own = &kernel->resources;
        const struct wt_planned_occupancy planned = wt_planned_occupancy_of(kernel, plan);
        wt_sheet_figure(sheet, wt_arch_name(kernel->arch));
        put_count(sheet, own->registers);
        put_unless_zero(sheet, own->spills);
        const uint64_t counts[] = {own->stack_bytes,     own->shared_bytes, wt_banks_total(own->constant_bytes),
                                   own->parameter_bytes, own->barriers,     own->code_bytes};
        for (size_t j = 0; j < WT_COUNT(counts); j++) put_count(sheet, counts[j]);
        wt_sheet_figure(sheet, show_dimensions(own->required_threads[0] ? own->required_threads : own->max_threads));
        put_occupancy(sheet, &planned);
        put_words(sheet, kernel->name);
        has_occupancy |= planned.block_threads != 0;
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
    wt_sheet_more(sheet, inventory->kernels.count - rows, "kernel");
    if (has_occupancy)
        wt_sheet_say(sheet, WT_DIM, NULL,
                     "Occupancy is theoretical, for %s and %s of dynamic shared memory (--block, --shared).",
                     plan->block_threads ? wt_format_counted(plan->block_threads, "thread").text : "the launch bound",
                     wt_format_counted(plan->dynamic_shared_bytes, "byte").text);
}

static void item_bytes(struct wt_sheet *sheet, const char *what, uint64_t bytes) {
    wt_sheet_item(sheet, "%s %s", what, bytes == WT_ABSENT ? "unknown" : wt_format_counted(bytes, "byte").text);
}

static void say_banks(struct wt_sheet *sheet, const uint32_t banks[WT_CONSTANT_BANKS]) {
    for (unsigned i = 0; i < WT_CONSTANT_BANKS; i++)
        if (banks[i]) wt_sheet_item(sheet, "%s in bank %u", wt_format_counted(banks[i], "byte").text, i);
    wt_sheet_say_list(sheet, WT_PLAIN, "constant");
}

static void say_attributes(struct wt_sheet *sheet, struct wt_cursor records) {
    const char *label = "attributes";
    for (struct wt_attribute attribute; wt_attribute_next(&records, &attribute); label = "") {
        const char *name = wt_attribute_name(attribute.code);
        wt_sheet_item(sheet, "0x%02x %s", attribute.code, name ? name : "unknown");
        for (uint64_t value; wt_attribute_take(&attribute, &value);) wt_sheet_item(sheet, "0x%" PRIx64, value);
        wt_sheet_say_list(sheet, WT_PLAIN, label);
    }
}

static void say_launch(struct wt_sheet *sheet, const struct wt_listed_kernel *kernel,
                       const struct wt_launch_plan *plan) {
    const struct wt_resources *own = &kernel->resources;
    if (own->max_threads[0]) wt_sheet_item(sheet, "at most %s threads", show_dimensions(own->max_threads).text);
    if (own->required_threads[0])
        wt_sheet_item(sheet, "exactly %s threads", show_dimensions(own->required_threads).text);
    if (own->cluster[0]) wt_sheet_item(sheet, "clusters of %s blocks", show_dimensions(own->cluster).text);
    wt_sheet_item(sheet, "%s", wt_format_counted(own->barriers, "barrier").text);
    wt_sheet_say_list(sheet, WT_PLAIN, "launch");
    const struct wt_planned_occupancy planned = wt_planned_occupancy_of(kernel, plan);
    const struct wt_phrase threads = wt_format_counted(planned.block_threads, "thread");
    if (planned.obstacle)
        wt_sheet_say(sheet, WT_WARNING, "occupancy", "a launch of %s fails for its %s", threads.text, planned.obstacle);
    else if (planned.block_threads)
        wt_sheet_say(sheet, WT_PLAIN, "occupancy", "%.0f%% in theory: %s of %s on an SM of sm_%u, limited by %s",
                     100 * planned.occupancy.share, wt_format_counted(planned.occupancy.blocks_per_sm, "block").text,
                     threads.text, planned.cc, wt_planned_limiter(&planned).label);
}

static void show_details(struct wt_sheet *sheet, const struct wt_inventory *inventory,
                         const struct wt_listed_kernel *kernel, const struct wt_launch_plan *plan) {
    const struct wt_resources *own = &kernel->resources;
    wt_sheet_section(sheet, wt_arch_name(kernel->arch).text, "%s", kernel->name);
    wt_sheet_say(sheet, WT_PLAIN, "symbol", "%s", kernel->symbol);
    wt_sheet_say(sheet, WT_PLAIN, "image", "%s", wt_image_name(inventory->binary, kernel->image).text);
    wt_sheet_item(sheet, "%s", wt_show_count(own->registers).text);
    if (own->register_limit != WT_ABSENT) wt_sheet_item(sheet, "of at most %" PRIu64, own->register_limit);
    if (own->spills != WT_ABSENT) wt_sheet_item(sheet, "%s", wt_format_counted(own->spills, "spill instruction").text);
    wt_sheet_say_list(sheet, WT_PLAIN, "registers");
    item_bytes(sheet, "stack", own->stack_bytes);
    if (own->frame_bytes != own->stack_bytes) item_bytes(sheet, "own frame", own->frame_bytes);
    item_bytes(sheet, "shared", own->shared_bytes);
    item_bytes(sheet, "local", own->local_bytes);
    item_bytes(sheet, "code", own->code_bytes);
    wt_sheet_say_list(sheet, WT_PLAIN, "memory");
    say_banks(sheet, own->constant_bytes);
    for (size_t i = 0; i < kernel->parameter_count; i++)
        wt_sheet_item(sheet, "%s at %u", wt_format_counted(kernel->parameters[i].bytes, "byte").text,
                      kernel->parameters[i].offset);
    wt_sheet_say_list(sheet, WT_PLAIN, "parameters");
    say_launch(sheet, kernel, plan);
    say_attributes(sheet, kernel->attributes);
}

static void show_images(struct wt_sheet *sheet, const struct wt_inventory *inventory) {
    static const struct wt_heading headings[] = {{"bytes", WT_NUMBERS, 0}, {"in the file", WT_NUMBERS, 3},
                                                 {"codec", WT_WORDS, 2},   {"PTX ISA", WT_NUMBERS, 4},
                                                 {"from", WT_NAMES, 1},    {"image", WT_NAMES, 0}};
    wt_sheet_section(sheet, "Images", "%s", "");
    for (size_t i = 0; i < inventory->images.count; i++) {
        const struct wt_image *image = inventory->images.items[i].image;
        put_count(sheet, image->bytes);
        put_count(sheet, image->stored_bytes);
        put_words(sheet, image->codec == WT_CODEC_NONE ? NULL : wt_codec_names[image->codec]);
        wt_sheet_figure(sheet, wt_show_version(image->ptx_version));
        put_words(sheet, image->member ? image->member : image->source);
        put_words(sheet, wt_image_name(inventory->binary, image).text);
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
}

static void show_symbols(struct wt_sheet *sheet, const struct wt_listed_image *listed) {
    static const struct wt_heading headings[] = {
        {"index", WT_NUMBERS, 0}, {"value", WT_NUMBERS, 1},    {"bytes", WT_NUMBERS, 0}, {"type", WT_WORDS, 0},
        {"binding", WT_WORDS, 2}, {"visibility", WT_WORDS, 4}, {"section", WT_WORDS, 3}, {"symbol", WT_NAMES, 0}};
    /* ELF keeps the first one empty. */
    for (size_t i = 1; i < listed->symbols.count; i++) {
        const struct wt_symbol *symbol = &listed->symbols.items[i];
        const struct wt_symbol_words words = wt_symbol_words_of(symbol);
        put_count(sheet, i);
        wt_sheet_cell(sheet, WT_PLAIN, "0x%" PRIx64, symbol->value);
        put_count(sheet, symbol->bytes);
        const char *const texts[] = {words.type, words.binding, words.visibility, symbol->section, symbol->name};
        for (size_t j = 0; j < WT_COUNT(texts); j++) put_words(sheet, texts[j]);
    }
    wt_sheet_table(sheet, headings, WT_COUNT(headings));
}

static void show_cubin(struct wt_sheet *sheet, const struct wt_inventory *inventory,
                       const struct wt_listed_image *listed) {
    const struct wt_cubin_facts *facts = &listed->facts;
    wt_sheet_section(sheet, "Cubin", "%s", wt_image_name(inventory->binary, listed->image).text);
    if (facts->toolkit != WT_ABSENT) wt_sheet_item(sheet, "CUDA %s", wt_show_version(facts->toolkit).text);
    if (facts->virtual_cc != WT_ABSENT) wt_sheet_item(sheet, "from compute_%" PRIu64, facts->virtual_cc);
    wt_sheet_item(sheet, "ABI %u%s%s", facts->abi, facts->relocatable ? ", relocatable" : "",
                  listed->image->debug ? ", debug" : "");
    wt_sheet_say_list(sheet, WT_PLAIN, "built");
    for (size_t i = 0; i < listed->notes.count; i++) {
        const struct wt_tool_note *note = &listed->notes.items[i];
        const char *const texts[] = {note->tool, note->version, note->branch, note->options, note->object};
        for (size_t j = 0; j < WT_COUNT(texts); j++)
            if (texts[j] && *texts[j]) wt_sheet_item(sheet, "%s", texts[j]);
        wt_sheet_say_list(sheet, WT_PLAIN, "note");
    }
    wt_sheet_say(sheet, WT_PLAIN, "global", "%s", wt_format_counted(facts->global_bytes, "byte").text);
    say_banks(sheet, facts->constant_bytes);
    show_symbols(sheet, listed);
}

/* With no cubin to give figures, the names are all that there is. */
static void show_entries(struct wt_sheet *sheet, const struct wt_inventory *inventory) {
    for (size_t i = 0; i < wt_sheet_rows(sheet, inventory->images.count); i++) {
        const struct wt_listed_image *listed = &inventory->images.items[i];
        if (!listed->entries.count) continue;
        wt_sheet_section(sheet, "PTX", "%s; its figures are settled when it is compiled",
                         wt_image_name(inventory->binary, listed->image).text);
        say_names(sheet, listed->entries.items, listed->entries.count);
    }
}

static void show_contents(struct wt_sheet *sheet, const struct wt_inventory *inventory,
                          const struct wt_binary_view *view) {
    if (view->images) show_images(sheet, inventory);
    for (size_t i = 0; inventory->query.symbols && i < inventory->images.count && !ferror(sheet->out); i++)
        if (inventory->images.items[i].parsed) show_cubin(sheet, inventory, &inventory->images.items[i]);
    if (view->details) {
        const size_t rows = wt_sheet_rows(sheet, inventory->kernels.count);
        for (size_t i = 0; i < rows; i++) show_details(sheet, inventory, inventory->kernels.items[i], &view->plan);
        wt_sheet_more(sheet, inventory->kernels.count - rows, "kernel");
    } else if (!view->images && !inventory->query.symbols) {
        if (inventory->kernels.count)
            show_kernels(sheet, inventory, &view->plan);
        else
            show_entries(sheet, inventory);
    }
    if (view->compatibility) show_compatibility(sheet, view->compatibility);
}

struct wt_error *wt_render_binary(FILE *out, const struct wt_inventory *inventory, const struct wt_binary_view *view,
                                  const struct wt_page_options *options) {
    struct wt_sheet sheet = wt_sheet_begin(out, options);
    struct wt_overview overview;
    sheet.failed = !wt_overview_init(&overview, inventory);
    show_overview(&sheet, inventory, &overview);
    show_contents(&sheet, inventory, view);
    wt_overview_deinit(&overview);
    return wt_sheet_end(&sheet);
}
