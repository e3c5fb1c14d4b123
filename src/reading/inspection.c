#include <warptape/inspect.h>

#include <pthread.h>
#include <stdlib.h>

#include "base/sized.h"
#include "binary/disassembler.h"
#include "binary/sass_saved.h"
#include "reading/reader.h"
#include "render/binary.h"
#include "render/sass.h"
#include "render/text.h"

enum { PAGE_WIDTH = 100 };

struct wt_inspection {
    pthread_mutex_t lock;
    char *path, *name, *arch, *nvdisasm;
    struct wt_binary *binary; /* NULL for a saved listing */
    struct wt_inventory inventory;
    WT_ARRAY(struct wt_listing) listings; /* by kernel; empty until it is disassembled */
};

/* ---- Opening ---- */

static struct wt_error *keep_saved(void *context, struct wt_listing *listing) {
    struct wt_inspection *inspection = context;
    if (!WT_PUSH(&inspection->listings, *listing)) return wt_error_no_memory();
    *listing = (struct wt_listing){0};
    return NULL;
}

static struct wt_error *read_input(struct wt_inspection *inspection, const struct wt_inspection_options *options) {
    const struct wt_inventory_query query = {
        .name = inspection->name, .arches = inspection->arch, .symbols = true, .attributes = true, .entries = true};
    const char *path = inspection->path;
    if (options->listing || wt_sass_recognize(path)) {
        FILE *in =
            options->listing ? fmemopen((void *)options->listing, options->listing_bytes, "r") : fopen(path, "re");
        if (!in) return wt_error_system("cannot read %s", path);
        struct wt_error *error =
            wt_sass_read_saved(in, path, &query, (struct wt_listing_visitor){keep_saved, inspection});
        fclose(in);
        return error;
    }
    struct wt_error *error = wt_binary_open(path, &inspection->binary);
    if (!error) error = wt_inventory_init(&inspection->inventory, inspection->binary, &query);
    if (!error) error = wt_inventory_check(&inspection->inventory);
    const size_t count = inspection->inventory.kernels.count;
    return error || !count || WT_COVER(&inspection->listings, count - 1) ? error : wt_error_no_memory();
}

static bool copy_text(char **copy, const char *text) { return !text || (*copy = strdup(text)); }

struct wt_error *wt_inspection_open(const char *path, const struct wt_inspection_options *given,
                                    struct wt_inspection **result) {
    if (result) *result = NULL;
    if (!path || !result) return wt_error_new(WT_ERROR_USAGE, "`%s` is NULL", path ? "inspection" : "path");
    struct wt_inspection_options options;
    struct wt_error *error = wt_sized_read(&options, sizeof options, given, "wt_inspection_options");
    if (error) return error;
    struct wt_inspection *inspection = calloc(1, sizeof *inspection);
    if (!inspection) return wt_error_no_memory();
    pthread_mutex_init(&inspection->lock, NULL);
    const bool copied = copy_text(&inspection->path, path) && copy_text(&inspection->name, options.name) &&
                        copy_text(&inspection->arch, options.arch) &&
                        copy_text(&inspection->nvdisasm, options.nvdisasm);
    error = copied ? read_input(inspection, &options) : wt_error_no_memory();
    if (error)
        wt_inspection_close(inspection);
    else
        *result = inspection;
    return error;
}

void wt_inspection_close(struct wt_inspection *inspection) {
    if (!inspection) return;
    for (size_t i = 0; i < inspection->listings.count; i++) wt_listing_deinit(&inspection->listings.items[i]);
    free(inspection->listings.items);
    wt_inventory_deinit(&inspection->inventory);
    wt_binary_close(inspection->binary);
    free(inspection->path);
    free(inspection->name);
    free(inspection->arch);
    free(inspection->nvdisasm);
    pthread_mutex_destroy(&inspection->lock);
    free(inspection);
}

/* ---- Texts ---- */

static void summarize_saved(FILE *out, const struct wt_inspection *inspection) {
    struct wt_json json = {.out = out};
    wt_json_open(&json, NULL, '{');
    wt_json_text(&json, "path", inspection->path);
    wt_json_text(&json, "kind", "listing");
    wt_json_open(&json, "kernels", '[');
    for (size_t i = 0; i < inspection->listings.count; i++) {
        wt_json_open(&json, NULL, '{');
        wt_sass_json_identity(&json, &inspection->listings.items[i]);
        wt_json_close(&json, '}');
    }
    wt_json_close(&json, ']');
    wt_json_close(&json, '}');
}

static struct wt_error *summarize_binary(FILE *out, const struct wt_inspection *inspection,
                                         const struct wt_summary_options *options) {
    struct wt_binary_view view = {.plan = {options->block, options->dynamic_shared_bytes, 0}};
    if (options->gpu && !wt_gpu_parse(options->gpu, &view.plan.cc))
        return wt_error_new(WT_ERROR_USAGE, "the GPU `%s` is unknown; give a compute capability such as sm_90",
                            options->gpu);
    struct wt_inventory shown = inspection->inventory;
    shown.query.symbols = shown.query.attributes = options->flags & WT_SUMMARY_DETAILS;
    struct wt_compatibility compatibility = {0};
    struct wt_error *error = options->gpu ? wt_compatibility_init(&compatibility, &shown, view.plan.cc) : NULL;
    if (options->gpu) view.compatibility = &compatibility;
    if (!error) error = wt_render_binary_json(out, &shown, &view);
    wt_compatibility_deinit(&compatibility);
    return error;
}

struct wt_error *wt_inspection_summary(struct wt_inspection *inspection, const struct wt_summary_options *given,
                                       char **json) {
    if (json) *json = NULL;
    if (!inspection || !json) return wt_error_new(WT_ERROR_USAGE, "`%s` is NULL", inspection ? "json" : "inspection");
    struct wt_summary_options options;
    struct wt_error *error = wt_sized_read(&options, sizeof options, given, "wt_summary_options");
    if (!error) error = wt_check_flags(options.flags, WT_SUMMARY_DETAILS, "wt_summary_options");
    if (error) return error;
    size_t size;
    FILE *out = open_memstream(json, &size);
    if (!out) return wt_error_no_memory();
    if (inspection->binary)
        error = summarize_binary(out, inspection, &options);
    else
        summarize_saved(out, inspection);
    return wt_text_close(out, json, error);
}

struct wt_error *wt_inspection_image(struct wt_inspection *inspection, size_t image, void **data, size_t *size) {
    if (data) *data = NULL;
    if (!inspection || !data || !size) return wt_error_new(WT_ERROR_USAGE, "`inspection`, `data` or `size` is NULL");
    if (image >= inspection->inventory.images.count)
        return wt_error_new(WT_ERROR_USAGE, "%s has no image at index %zu", inspection->path, image);
    struct wt_loader loader = {0};
    struct wt_error *error =
        wt_image_load(inspection->binary, inspection->inventory.images.items[image].image, &loader);
    void *copy = error ? NULL : malloc(loader.size + 1);
    if (copy) *data = memcpy(copy, loader.data, loader.size);
    if (!copy && !error) error = wt_error_no_memory();
    *size = copy ? loader.size : 0;
    wt_loader_deinit(&loader);
    return error;
}

/* ---- SASS ---- */

static struct wt_error *keep_disassembled(void *context, struct wt_listing *listing) {
    struct wt_inspection *inspection = context;
    for (size_t i = 0; i < inspection->listings.count; i++) {
        struct wt_listing *slot = &inspection->listings.items[i];
        if (inspection->inventory.kernels.items[i] != listing->kernel || slot->instructions.count) continue;
        *slot = *listing;
        *listing = (struct wt_listing){0};
        break;
    }
    return NULL;
}

static struct wt_error *disassemble_missing(struct wt_inspection *inspection, const size_t *kernels, size_t count) {
    WT_ARRAY(const struct wt_listed_kernel *) missing = {0};
    struct wt_error *error = NULL;
    for (size_t i = 0; !error && i < count; i++) {
        if (kernels[i] >= inspection->listings.count)
            error = wt_error_new(WT_ERROR_USAGE, "%s has no kernel at index %zu", inspection->path, kernels[i]);
        else if (!inspection->listings.items[kernels[i]].instructions.count &&
                 !WT_PUSH(&missing, inspection->inventory.kernels.items[kernels[i]]))
            error = wt_error_no_memory();
    }
    struct wt_disassembler disassembler;
    if (!error && missing.count) error = wt_disassembler_find(&disassembler, inspection->nvdisasm);
    if (!error && missing.count)
        error = wt_disassemble(&disassembler, inspection->binary, missing.items, missing.count,
                               (struct wt_listing_visitor){keep_disassembled, inspection});
    free(missing.items);
    return error;
}

struct wt_error *wt_inspection_sass(struct wt_inspection *inspection, const size_t *kernels, size_t count,
                                    enum wt_inspection_format format, char **text) {
    static const enum wt_sass_format formats[] = {WT_SASS_PAGE, WT_SASS_JSON, WT_SASS_DOT, WT_SASS_MERMAID};
    if (text) *text = NULL;
    if (!inspection || !text || !kernels || !count || (size_t)format >= WT_COUNT(formats))
        return wt_error_new(WT_ERROR_USAGE,
                            "wt_inspection_sass needs an inspection, a kernel, a known format and `text`");
    size_t size;
    struct wt_sass_printer printer = {
        .out = open_memstream(text, &size),
        .options = {.format = formats[format], .code = true, .page = {.width = PAGE_WIDTH}},
    };
    if (!printer.out) return wt_error_no_memory();
    pthread_mutex_lock(&inspection->lock);
    struct wt_error *error = disassemble_missing(inspection, kernels, count);
    for (size_t i = 0; !error && i < count; i++)
        error = wt_sass_print(&printer, &inspection->listings.items[kernels[i]]);
    pthread_mutex_unlock(&inspection->lock);
    wt_sass_print_end(&printer);
    return wt_text_close(printer.out, text, error);
}
