#include "cli/inspect_sass.h"

#include <string.h>
#include <sys/stat.h>

#include "binary/disassembler.h"
#include "binary/sass_saved.h"
#include "profile/listed.h"
#include "render/text.h"

/* More than this take minutes. */
enum { MANY_KERNELS = 500 };

static bool parse_graph(const char *text, void *field) {
    enum wt_sass_format *format = field;
    *format = strcmp(text, "dot") == 0 ? WT_SASS_DOT : strcmp(text, "mermaid") == 0 ? WT_SASS_MERMAID : WT_SASS_PAGE;
    return *format != WT_SASS_PAGE;
}

const struct wt_value wt_value_graph = {parse_graph, "dot or mermaid"};

static bool wants_code(const struct wt_sass_flags *flags) { return flags->sass || flags->control || flags->live; }

static bool has_type(const char *path, mode_t type) {
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

/* A pipe cannot be looked into first, and a binary is never read from one. */
static bool is_surely_listing(const char *path) { return has_type(path, S_IFIFO) || wt_sass_recognize(path); }

static bool may_be_listing(const char *path) {
    return is_surely_listing(path) || (has_type(path, S_IFREG) && !wt_binary_recognize(path));
}

bool wt_inspect_wants_sass(const char *path, const struct wt_sass_flags *flags) {
    return wants_code(flags) || flags->mix || flags->graph || is_surely_listing(path);
}

static struct wt_error *visit_saved(const char *path, const struct wt_inventory_query *query,
                                    struct wt_listing_visitor visitor) {
    FILE *in = fopen(path, "re");
    if (!in) return wt_error_system("cannot read %s", path);
    struct wt_error *error = wt_sass_read_saved(in, path, query, visitor);
    fclose(in);
    return error;
}

static struct wt_error *visit_inventory(const struct wt_inventory *inventory, const char *nvdisasm,
                                        struct wt_listing_visitor visitor) {
    const size_t count = inventory->kernels.count;
    if (!count)
        return wt_error_new(
            WT_ERROR_NOT_FOUND,
            "%s has no compiled kernel to show; PTX has no SASS until it is compiled, as by -arch=sm_90",
            inventory->binary->path);
    struct wt_disassembler disassembler;
    struct wt_error *error = wt_disassembler_find(&disassembler, nvdisasm);
    if (error) return error;
    if (count > MANY_KERNELS)
        fprintf(stderr, "warptape: disassembling %s kernels takes long; choose some with --name and --arch\n",
                wt_format_count(count).text);
    return wt_disassemble(&disassembler, inventory->binary, inventory->kernels.items, count, visitor);
}

struct wt_error *wt_inspect_profile(const struct wt_binary *binary, struct wt_report **report) {
    struct wt_tape *tape = wt_binary_tape(binary);
    return tape ? wt_profiled_report_create(tape, &WT_NO_FILTER, NULL, report) : NULL;
}

void wt_inspect_keep_profiled(struct wt_inventory *inventory, const struct wt_profile *profile) {
    const struct wt_listed_kernel **listed = inventory->kernels.items;
    size_t kept = 0;
    for (size_t i = 0; i < profile->kernels.count; i++)
        for (size_t j = kept; j < inventory->kernels.count; j++) {
            const struct wt_listed_kernel *found = listed[j];
            if (!wt_kernel_is_listed_as(&profile->kernels.items[i], found)) continue;
            listed[j] = listed[kept];
            listed[kept++] = found;
        }
    if (kept) inventory->kernels.count = kept;
}

static struct wt_error *visit_binary(const char *path, const struct wt_inventory_query *query, const char *nvdisasm,
                                     struct wt_sass_printer *printer) {
    struct wt_report *report = NULL;
    struct wt_binary *binary = NULL;
    struct wt_inventory inventory = {0};
    struct wt_error *error = wt_binary_open(path, &binary);
    if (!error) error = wt_inventory_init(&inventory, binary, query);
    if (!error) error = wt_inspect_profile(binary, &report);
    printer->options.profile = report ? report->profile : NULL;
    if (printer->options.profile && !query->name) wt_inspect_keep_profiled(&inventory, report->profile);
    /* A damaged image is reported after the sound ones are shown. */
    if (!error && !inventory.kernels.count) error = wt_inventory_check(&inventory);
    if (!error) error = visit_inventory(&inventory, nvdisasm, (struct wt_listing_visitor){wt_sass_print, printer});
    if (!error) error = wt_inventory_check(&inventory);
    wt_report_destroy(report);
    wt_inventory_deinit(&inventory);
    wt_binary_close(binary);
    return error;
}

struct wt_error *wt_inspect_sass(const char *path, const struct wt_inventory_query *query,
                                 const struct wt_sass_flags *flags, bool json, const struct wt_page_options *page) {
    if (flags->graph && (json || flags->mix || wants_code(flags)))
        return wt_error_new(
            WT_ERROR_USAGE,
            "--cfg prints only a graph; give --json, --mix, --sass, --control or --live in another run");
    const struct wt_sass_options options = {
        .format = json ? WT_SASS_JSON : flags->graph,
        .code = wants_code(flags) || !flags->mix,
        .mix = flags->mix,
        .control = flags->control,
        .live = flags->live,
        .page = *page,
    };
    struct wt_sass_printer printer = {.out = stdout, .options = options};
    const struct wt_listing_visitor visitor = {wt_sass_print, &printer};
    struct wt_error *error =
        may_be_listing(path) ? visit_saved(path, query, visitor) : visit_binary(path, query, flags->nvdisasm, &printer);
    wt_sass_print_end(&printer);
    if (ferror(stdout)) {
        wt_error_free(error);
        return wt_terminal_finish();
    }
    if (printer.unparsed)
        fprintf(stderr, "warptape: did not understand all of %s, so liveness may be wrong; --sass marks them\n",
                wt_format_counted(printer.unparsed, "instruction").text);
    return error ? error : wt_terminal_finish();
}
