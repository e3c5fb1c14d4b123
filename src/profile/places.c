/* Gives instructions their source lines and their text, from the files that the tape stores. */
#include <string.h>

#include "binary/disassembler.h"
#include "profile/study.h"

static uint64_t key_of(const char *symbol) { return wt_hash_bytes(symbol, strlen(symbol)); }

static struct wt_error *read_sizes(struct wt_profile_cubin *cubin, const struct wt_bytes *bytes) {
    struct wt_cubin parsed = {.with_callees = true};
    struct wt_error *error = wt_cubin_parse(&parsed, bytes->items, bytes->count);
    for (size_t i = 0; !error && i < parsed.kernels.count; i++) {
        const struct wt_cubin_kernel *section = &parsed.kernels.items[i];
        if (wt_or_zero(section->resources.code_bytes) &&
            !wt_map_put(&cubin->code_bytes, key_of(section->symbol), section->resources.code_bytes))
            error = wt_error_no_memory();
    }
    wt_cubin_deinit(&parsed);
    return error;
}

static struct wt_profile_cubin *cubin_of(struct wt_profile *profile, uint64_t id) {
    struct wt_profile_store *store = profile->store;
    for (size_t i = 0; i < store->cubins.count; i++)
        if (store->cubins.items[i]->id == id) return store->cubins.items[i];
    struct wt_profile_cubin *cubin = calloc(1, sizeof *cubin);
    if (!cubin || !WT_PUSH(&store->cubins, cubin)) {
        free(cubin);
        store->failed = true;
        return NULL;
    }
    cubin->id = id;
    if (!(cubin->file = wt_stored_cubin(&store->stored, id))) return cubin;
    struct wt_bytes bytes = {0};
    struct wt_error *error = wt_stored_load(&store->stored, cubin->file, &bytes);
    if (!error) error = wt_lines_parse(&cubin->lines, bytes.items, bytes.count);
    if (!error) error = read_sizes(cubin, &bytes);
    if (error) cubin->problem = wt_profile_format(profile, "its cubin cannot be read: %s", error->message);
    wt_error_free(error);
    free(bytes.items);
    return cubin;
}

void wt_kernel_drop_foreign_samples(struct wt_profile *profile, struct wt_profile_kernel *kernel) {
    const struct wt_profile_cubin *cubin = cubin_of(profile, kernel->file);
    const uint64_t end = cubin ? wt_map_get(&cubin->code_bytes, key_of(kernel->symbol)) : WT_ABSENT;
    if (end == WT_ABSENT) return;
    for (size_t i = 0; i < kernel->measurements.count; i++) wt_code_cut(&kernel->measurements.items[i].code, end);
    const uint64_t foreign = wt_code_cut(&kernel->sampled, end);
    if (!foreign) return;
    wt_sum(&profile->foreign_samples, foreign);
    if (profile->samples != WT_ABSENT) profile->samples -= wt_min(foreign, profile->samples);
}

static const struct wt_source_text *source_of(struct wt_profile *profile, const struct wt_line_file *file) {
    struct wt_profile_store *store = profile->store;
    for (size_t i = 0; i < store->sources.count; i++) {
        const struct wt_line_file *known = store->sources.items[i]->file;
        if (known->bytes == file->bytes && strcmp(known->path, file->path) == 0)
            return &store->sources.items[i]->source;
    }
    struct wt_profile_text *text = calloc(1, sizeof *text);
    if (!text || !WT_PUSH(&store->sources, text)) {
        free(text);
        store->failed = true;
        return NULL;
    }
    text->file = file;
    struct wt_error *error = wt_source_text_load(&text->source, &store->stored, file);
    store->failed |= error || !WT_PUSH(&profile->sources, (struct wt_profile_source){file->path, &text->source});
    wt_error_free(error);
    return &text->source;
}

/* Of the CUDA toolkit, however it was installed, of the C++ library, and of Triton's own. */
static bool is_of_a_toolkit(const char *path) {
    static const char *const marks[] = {
        "/bin/../include/",
        "/bin/..//include/",
        "/cuda/include/",
        "-linux/include/",
        "/cuda_runtime/include/",
        "/include/cuda_fp",
        "/include/cuda_bf",
        "/include/sm_",
        "/include/crt/",
        "/include/cccl/",
        "/include/cooperative_groups",
        "/include/c++/",
        "/usr/include/",
        "/triton/language/",
    };
    for (size_t i = 0; i < WT_COUNT(marks); i++)
        if (strstr(path, marks[i])) return true;
    return false;
}

static const struct wt_line *own_line(const struct wt_lines *lines, const struct wt_line *innermost) {
    for (const struct wt_line *line = innermost; line; line = wt_lines_caller(lines, line))
        if (!is_of_a_toolkit(wt_lines_path(lines, line))) return line;
    return innermost;
}

/* The function's section in a cubin, which `parsed` then holds. NULL if it has none, or the cubin cannot be read. */
static const struct wt_cubin_kernel *section_of(struct wt_cubin *parsed, const struct wt_bytes *bytes,
                                                const char *symbol) {
    *parsed = (struct wt_cubin){.with_callees = true};
    struct wt_error *error = wt_cubin_parse(parsed, bytes->items, bytes->count);
    const struct wt_cubin_kernel *found = NULL;
    for (size_t i = 0; !error && i < parsed->kernels.count; i++)
        if (strcmp(parsed->kernels.items[i].symbol, symbol) == 0) found = &parsed->kernels.items[i];
    wt_error_free(error);
    return found;
}

/* A warp goes on past a barrier for a few instructions before it waits. Findings must not depend on nvdisasm, so this
 * knows one opcode: that of BAR, which is the same from sm_75 to sm_120. */
static uint64_t barrier_before(const struct wt_cubin_kernel *section, uint64_t offset) {
    enum { OPCODE_MASK = 0x1ff, BAR = 0x11d, MAX_DEFERRED = 64 };
    const bool known = section && section->code && offset <= wt_or_zero(section->resources.code_bytes);
    for (uint64_t back = 1; known && back <= wt_min(offset / WT_INSTRUCTION_BYTES, MAX_DEFERRED); back++) {
        const uint8_t *bytes = section->code + offset - back * WT_INSTRUCTION_BYTES;
        if (((bytes[0] | bytes[1] << 8) & OPCODE_MASK) == BAR) return offset - back * WT_INSTRUCTION_BYTES;
    }
    return offset - WT_INSTRUCTION_BYTES;
}

void wt_place_barrier(struct wt_profile *profile, const struct wt_profile_kernel *kernel,
                      const struct wt_profile_instruction *waiting, struct wt_report_place *place) {
    const struct wt_profile_cubin *cubin = cubin_of(profile, kernel->file);
    if (!cubin || !cubin->lines.spans.count) return;
    const char *symbol = waiting->callee ? waiting->callee : kernel->symbol;
    struct wt_bytes bytes = {0};
    struct wt_cubin parsed = {0};
    struct wt_error *error = wt_stored_load(&profile->store->stored, cubin->file, &bytes);
    const uint64_t offset = barrier_before(error ? NULL : section_of(&parsed, &bytes, symbol), waiting->offset);
    const struct wt_line *line = own_line(&cubin->lines, wt_lines_find(&cubin->lines, symbol, offset));
    if (line) *place = (struct wt_report_place){.file = wt_lines_path(&cubin->lines, line), .line = line->line};
    wt_error_free(error);
    wt_cubin_deinit(&parsed);
    free(bytes.items);
}

struct placing {
    const struct wt_line_file *file;
    uint32_t line;
    struct wt_profile_instruction *instruction;
};

static int compare_placings(const void *left, const void *right) {
    const struct placing *a = left, *b = right;
    return a->file != b->file ? strcmp(a->file->path, b->file->path) : wt_ascending(a->line, b->line);
}

static struct wt_profile_line new_line(struct wt_profile *profile, const struct placing *placing) {
    const struct wt_source_text *source = source_of(profile, placing->file);
    return (struct wt_profile_line){.place = {.file = placing->file->path, .line = placing->line},
                                    .text = source ? wt_source_text_line(source, placing->line) : NULL,
                                    .source = source,
                                    .counts = WT_NO_COUNTS};
}

static void place_code(struct wt_profile *profile, const struct wt_lines *lines, const char *symbol,
                       struct wt_profile_code *code) {
    WT_ARRAY(struct placing) placings = {0};
    bool done = true;
    wt_code_forget_lines(code);
    for (size_t i = 0; done && i < code->instructions.count; i++) {
        struct wt_profile_instruction *instruction = &code->instructions.items[i];
        const char *function = instruction->callee ? instruction->callee : symbol;
        const struct wt_line *line = own_line(lines, wt_lines_find(lines, function, instruction->offset));
        if (line) done = WT_PUSH(&placings, (struct placing){&lines->files.items[line->file], line->line, instruction});
    }
    WT_SORT(&placings, compare_placings);
    /* All at once, because instructions point at their lines. */
    size_t count = 0;
    for (size_t i = 0; i < placings.count; i++)
        count += !i || compare_placings(&placings.items[i - 1], &placings.items[i]);
    done = done && WT_RESERVE(&code->lines, count);
    for (size_t i = 0; done && i < placings.count; i++) {
        const struct placing *placing = &placings.items[i];
        if (!i || compare_placings(placing - 1, placing))
            code->lines.items[code->lines.count++] = new_line(profile, placing);
        struct wt_profile_line *line = &code->lines.items[code->lines.count - 1];
        placing->instruction->line = line;
        wt_counts_add(&line->counts, &placing->instruction->counts);
        done = wt_stalls_add_all(&line->stalls, &placing->instruction->stalls);
    }
    free(placings.items);
    profile->store->failed |= !done;
}

static const char *why_no_lines(const struct wt_profile_kernel *kernel, const struct wt_profile_cubin *cubin) {
    if (!kernel->code->instructions.count) return "the engines pc and sass have nothing of its instructions";
    if (cubin->problem) return cubin->problem;
    if (wt_kernel_is_of_a_library(kernel))
        return "it has no line information, as is usual in a library; your own code gets it from -lineinfo";
    if (!cubin->file) return "its cubin is not on the tape; profile it by name with --kernel, and raise --max-size";
    return "it has no line information; compile it with -lineinfo, which leaves the code as it is";
}

void wt_kernel_place(struct wt_profile *profile, struct wt_profile_kernel *kernel) {
    const struct wt_profile_cubin *cubin = cubin_of(profile, kernel->file);
    if (!cubin) return;
    place_code(profile, &cubin->lines, kernel->symbol, &kernel->sampled);
    for (size_t i = 0; i < kernel->measurements.count; i++)
        place_code(profile, &cubin->lines, kernel->symbol, &kernel->measurements.items[i].code);
    if (!kernel->code->lines.count) kernel->no_lines = why_no_lines(kernel, cubin);
}

void wt_places_deinit(struct wt_profile_store *store) {
    for (size_t i = 0; i < store->sources.count; i++) {
        wt_source_text_deinit(&store->sources.items[i]->source);
        free(store->sources.items[i]);
    }
    for (size_t i = 0; i < store->cubins.count; i++) {
        wt_lines_deinit(&store->cubins.items[i]->lines);
        wt_map_deinit(&store->cubins.items[i]->code_bytes);
        free(store->cubins.items[i]);
    }
    free(store->sources.items);
    free(store->cubins.items);
    wt_stored_deinit(&store->stored);
}

/* ---- SASS ---- */

struct disassembly {
    struct wt_profile *profile;
    struct wt_profile_kernel *kernel;
};

static struct wt_error *take_listing(void *context, struct wt_listing *listing) {
    const struct disassembly *into = context;
    if (strcmp(listing->symbol, into->kernel->symbol) != 0) return NULL;
    /* A warp that has exited is seen at the first instruction of the padding. */
    const size_t count = wt_min(wt_listing_length(listing) + 1, listing->instructions.count);
    for (size_t i = 0; i < count; i++) {
        const struct wt_instruction *listed = &listing->instructions.items[i];
        struct wt_profile_instruction *instruction = wt_code_append(into->kernel->code, NULL, listed->offset);
        if (!instruction) return wt_error_no_memory();
        instruction->text = wt_profile_format(into->profile, "%s", listed->text);
    }
    return NULL;
}

static struct wt_error *list_kernel(struct disassembly *into, const struct wt_bytes *bytes) {
    struct wt_disassembler disassembler;
    struct wt_cubin cubin = {0};
    struct wt_error *error = wt_disassembler_find(&disassembler, NULL);
    const struct wt_cubin_kernel *found = error ? NULL : section_of(&cubin, bytes, into->kernel->symbol);
    if (found)
        error = wt_disassemble_cubin(&disassembler, "the stored cubin", bytes->items, bytes->count,
                                     &found->symbol_index, 1, (struct wt_listing_visitor){take_listing, into});
    else if (!error)
        error = wt_error_new(WT_ERROR_UNAVAILABLE, "the stored cubin has no readable section for this function");
    wt_cubin_deinit(&cubin);
    return error;
}

struct wt_error *wt_profile_disassemble(struct wt_profile *profile, struct wt_profile_kernel *kernel) {
    struct wt_profile_code *code = kernel->code;
    if (code->instructions.count && code->instructions.items->text) return NULL;
    const struct wt_profile_cubin *cubin = cubin_of(profile, kernel->file);
    if (!cubin) return wt_error_no_memory();
    if (!cubin->file) return wt_error_new(WT_ERROR_UNAVAILABLE, "the kernel's cubin is not on the tape");
    struct wt_bytes bytes = {0};
    struct wt_error *error = wt_stored_load(&profile->store->stored, cubin->file, &bytes);
    if (!error) error = list_kernel(&(struct disassembly){profile, kernel}, &bytes);
    free(bytes.items);
    profile->store->failed |= !wt_code_settle(code);
    place_code(profile, &cubin->lines, kernel->symbol, code);
    return error || !profile->store->failed ? error : wt_error_no_memory();
}

struct wt_error *wt_profile_detail(struct wt_profile *profile, size_t count) {
    profile->detailed = true;
    for (size_t i = 0; i < wt_min(count, profile->kernels.count); i++) {
        struct wt_profile_kernel *kernel = &profile->kernels.items[i];
        struct wt_error *error = wt_profile_disassemble(profile, kernel);
        if (error && error->code == WT_ERROR_NO_MEMORY) return error;
        if (error) kernel->no_sass = wt_profile_format(profile, "%s", error->message);
        wt_error_free(error);
    }
    return NULL;
}
