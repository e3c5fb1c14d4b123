/* `warptape inspect FILE` */
#include <signal.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

#include "binary/extract.h"
#include "binary/overview.h"
#include "cli/commands.h"
#include "cli/inspect_sass.h"
#include "cli/terminal.h"
#include "render/binary.h"
#include "render/json.h"
#include "render/page_sections.h"
#include "render/text.h"

enum { DEFAULT_TOP = 40, OUTPUT_BUFFER_BYTES = 1 << 16 };

struct options {
    struct wt_inventory_query query;
    struct wt_binary_view view;
    struct wt_sass_flags sass;
    const char *path, *directory;
    enum wt_kernel_order order;
    enum wt_color_choice color;
    uint64_t top;
    bool all, json, help;
};

static bool parse_arches(const char *text, void *field) {
    *(const char **)field = text;
    return wt_arch_list_has(text, (struct wt_arch){0}, &(bool){false});
}

static bool parse_kind(const char *text, void *field) {
    *(unsigned *)field = strcasecmp(text, "cubin") == 0 ? 1U << WT_IMAGE_CUBIN
                         : strcasecmp(text, "ptx") == 0 ? 1U << WT_IMAGE_PTX
                                                        : 0;
    return *(unsigned *)field;
}

static bool parse_order(const char *text, void *field) {
    enum wt_kernel_order *order = field;
    for (*order = 0; *order < WT_KERNEL_ORDERS; ++*order)
        if (strcmp(text, wt_kernel_order_names[*order]) == 0) return true;
    return false;
}

static bool parse_gpu(const char *text, void *field) { return wt_gpu_parse(text, field); }
static bool parse_size(const char *text, void *field) {
    return wt_parse_bytes(text, field) && *(uint64_t *)field <= WT_GIB;
}

static const struct wt_value arches_value = {parse_arches, "architectures such as sm_90 or sm_80,sm_90a"},
                             kind_value = {parse_kind, "cubin or ptx"},
                             order_value = {parse_order, "name, registers, stack, shared, code or file"},
                             gpu_value = {parse_gpu,
                                          "a compute capability such as sm_90 or 9.0, or a model such as H100"},
                             size_value = {parse_size, "a size such as 4096 or 48K"};

#define FIELD(member) offsetof(struct options, member)

static const struct wt_argument flags[] = {
    {"--name", "TEXT", &wt_value_text, FIELD(query.name),
     "kernels whose name or symbol has this, or matches this glob"},
    {"--arch", "LIST", &arches_value, FIELD(query.arches), "only these, as in sm_80,sm_90; sm_90 takes sm_90a too"},
    {"--kind", "KIND", &kind_value, FIELD(query.kinds), "only cubin or ptx"},
    {"--gpu", "GPU", &gpu_value, FIELD(view.plan.cc), "say whether it runs there, as in sm_90 or H100"},
    {"--block", "N", &wt_value_count, FIELD(view.plan.block_threads),
     "occupancy for N threads a block (the launch bound)"},
    {"--shared", "SIZE", &size_value, FIELD(view.plan.dynamic_shared_bytes), "and this much dynamic shared memory (0)"},
    {"--details", "", NULL, FIELD(view.details), "all about each kernel: parameters, banks, bounds"},
    {"--attributes", "", NULL, FIELD(query.attributes), "with its raw attributes"},
    {"--images", "", NULL, FIELD(view.images), "list the cubins and PTX"},
    {"--symbols", "", NULL, FIELD(query.symbols), "each cubin's notes and symbols"},
    {"--extract", "DIR", &wt_value_text, FIELD(directory), "write the cubins and PTX there"},
    WT_SASS_ARGUMENTS,
    {"--sort", "KEY", &order_value, FIELD(order), "name, registers, stack, shared, code or file"},
    {"--top", "N", &wt_value_count, FIELD(top), "kernels on the page (40)"},
    {"--all", "", NULL, FIELD(all), "every kernel"},
    {"--color", "WHEN", &wt_value_color, FIELD(color), "auto, always or never; auto honours NO_COLOR"},
    {"--json", "", NULL, FIELD(json), "every figure and whole names, for programs"},
    {"--help", "", NULL, FIELD(help), "this text"},
};

static void print_help(void) {
    puts("Usage: warptape inspect [options] FILE\n\n"
         "Says what the compiler made. FILE is an executable, library, object, archive,\n"
         "fatbin, cubin or PTX, or a directory of them; a profiled recording; or a listing\n"
         "that cuobjdump or nvdisasm printed. Needs no GPU.\n");
    wt_arguments_help(stdout, flags, WT_COUNT(flags));
    puts("\nExamples:\n"
         "  warptape inspect app --arch sm_90 --sort registers --block 256\n"
         "  warptape inspect libkernels.so --gpu H100\n"
         "  warptape inspect app --name saxpy --arch sm_90 --sass --mix\n"
         "  warptape inspect run --name attention --sass\n"
         "  warptape inspect ~/.triton/cache --name attention --extract cubins");
}

static void print_path(void *context, const char *path) {
    struct wt_json *json = context;
    char *clean = json ? NULL : wt_text_clean(path);
    if (json) wt_json_text(json, NULL, path);
    if (clean) puts(clean);
    free(clean);
}

static struct wt_error *extract(const struct options *options, const struct wt_inventory *inventory) {
    if (!options->json) return wt_extract(inventory, options->directory, print_path, NULL);
    struct wt_json json = {.out = stdout};
    wt_json_open(&json, NULL, '{');
    wt_json_integer(&json, "schema", 1);
    wt_json_open(&json, "files", '[');
    struct wt_error *error = wt_extract(inventory, options->directory, print_path, &json);
    wt_json_close(&json, ']');
    wt_json_close(&json, '}');
    return error;
}

static struct wt_page_options page_for(const struct options *options) {
    return wt_terminal_page(options->all ? SIZE_MAX : options->top, options->color);
}

static struct wt_error *show_page(const struct options *options, struct wt_inventory *inventory,
                                  const struct wt_binary_view *view) {
    const struct wt_page_options page = page_for(options);
    struct wt_report *report = NULL;
    struct wt_error *error = wt_inspect_profile(inventory->binary, &report);
    const bool profiled = report && report->profile, narrowed = profiled && !options->query.name && !options->all;
    if (narrowed) wt_inspect_keep_profiled(inventory, report->profile);
    wt_inventory_sort(inventory, options->order == WT_KERNEL_ORDERS ? WT_BY_NAME : options->order);
    if (!error) error = wt_render_binary(stdout, inventory, view, &page);
    if (!error && profiled) {
        struct wt_sheet sheet = wt_sheet_begin(stdout, &page);
        if (narrowed)
            wt_sheet_say(&sheet, WT_DIM, NULL,
                         "These were profiled; --all and --name reach their cubins' other kernels.");
        wt_sheet_say(&sheet, WT_DIM, NULL, "--sass shows each instruction with its samples and counts.");
        if (!options->query.name) wt_section_bottlenecks(&sheet, report);
        error = wt_sheet_end(&sheet);
    }
    wt_report_destroy(report);
    return error;
}

static struct wt_error *show(const struct options *options, struct wt_inventory *inventory) {
    struct wt_compatibility compatibility = {0};
    struct wt_binary_view view = options->view;
    struct wt_error *error = view.plan.cc ? wt_compatibility_init(&compatibility, inventory, view.plan.cc) : NULL;
    view.compatibility = view.plan.cc ? &compatibility : NULL;
    if (options->json && options->order != WT_KERNEL_ORDERS) wt_inventory_sort(inventory, options->order);
    if (!error)
        error = options->json ? wt_render_binary_json(stdout, inventory, &view) : show_page(options, inventory, &view);
    if (!error) error = wt_terminal_finish();
    if (!error && view.plan.cc && !compatibility.kernels[WT_SUPPORT_NATIVE] && !compatibility.kernels[WT_SUPPORT_JIT])
        error =
            wt_error_new(WT_ERROR_NOT_FOUND, "%s has no cubin or PTX that runs on sm_%u", options->path, view.plan.cc);
    wt_compatibility_deinit(&compatibility);
    return error;
}

/* What could be read is shown before what could not. */
static struct wt_error *use(const struct options *options, struct wt_inventory *inventory) {
    if (inventory->problem_count == inventory->images.count) return wt_inventory_check(inventory);
    struct wt_error *error = options->directory ? extract(options, inventory) : show(options, inventory);
    if (!error) error = wt_terminal_finish();
    if (!inventory->problem_count) return error;
    wt_error_free(error);
    return wt_inventory_check(inventory);
}

static struct wt_inventory_query query_for(const struct options *options, const struct wt_binary *binary) {
    struct wt_inventory_query query = options->query;
    const struct wt_binary_view *view = &options->view;
    const bool lists_kernels =
        !options->directory && (!view->images || view->details || view->plan.cc || query.symbols);
    query.headers_only = !query.name && !lists_kernels;
    query.entries = view->plan.cc || query.kinds == 1U << WT_IMAGE_PTX || !binary->kind_counts[WT_IMAGE_CUBIN];
    return query;
}

static struct wt_error *show_sass(const struct options *options) {
    const struct wt_binary_view *view = &options->view;
    if (options->directory || view->images || view->details || view->plan.cc || view->plan.block_threads ||
        view->plan.dynamic_shared_bytes || options->query.symbols || options->order != WT_KERNEL_ORDERS)
        return wt_error_new(WT_ERROR_USAGE, "SASS is shown on its own, for the kernels that --name and --arch choose; "
                                            "give the other flags in another run, on the binary");
    const struct wt_page_options page = page_for(options);
    return wt_inspect_sass(options->path, &options->query, &options->sass, options->json, &page);
}

static struct wt_error *inspect(const struct options *options) {
    if (wt_inspect_wants_sass(options->path, &options->sass)) return show_sass(options);
    struct wt_binary *binary;
    struct wt_error *error = wt_binary_open(options->path, &binary);
    if (error) return error;
    struct wt_inventory inventory;
    const struct wt_inventory_query query = query_for(options, binary);
    error = wt_inventory_init(&inventory, binary, &query);
    if (!error) error = use(options, &inventory);
    wt_inventory_deinit(&inventory);
    wt_binary_close(binary);
    return error;
}

int wt_command_inspect(int argc, char **argv) {
    struct options options = {.top = DEFAULT_TOP, .order = WT_KERNEL_ORDERS};
    struct wt_error *error = wt_arguments_parse_several(argc, argv, flags, WT_COUNT(flags), &options, &options.path, 1);
    if (!error && options.help) {
        print_help();
        return 0;
    }
    if (!error && !options.path)
        error = wt_error_new(WT_ERROR_USAGE, "inspect needs a file, as in `warptape inspect app`");
    if (!error && options.view.plan.cc && options.directory)
        error = wt_error_new(WT_ERROR_USAGE, "--extract does not take --gpu; choose what to write with --arch");
    options.view.details |= options.query.attributes;
    signal(SIGPIPE, SIG_IGN);
    /* A library's JSON is tens of megabytes in small pieces, and only this thread prints. */
    static char buffer[OUTPUT_BUFFER_BYTES];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    __fsetlocking(stdout, FSETLOCKING_BYCALLER);
    if (!error) error = inspect(&options);
    return error ? wt_terminal_fail(error) : 0;
}
