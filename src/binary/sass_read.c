/* The lines of a listing: headings, labels, source lines and instructions, as cuobjdump and nvdisasm print them. */
#include <stdlib.h>

#include "analysis/demangle.h"
#include "base/intern.h"
#include "binary/sass_internal.h"
#include "binary/sass_mix.h"

enum { OLDEST_CC = 70 };

/* An indirect branch's labels, which may come later in the listing. */
struct table {
    size_t instruction;
    const char *labels;
};

struct reader {
    const char *name;
    struct wt_listing_visitor visitor;
    size_t line, visited;
    struct wt_arch arch;
    bool in_data; /* a section other than code */
    bool headed;  /* the tools' own lines were seen, so that others are not instructions */

    /* Of the listing being read. */
    struct wt_listing listing;
    const char *awaited_end; /* how its tool ends a listing, until that is seen */
    struct wt_intern labels;
    WT_ARRAY(size_t) labelled; /* by a label's number: one more than the index of the instruction after it */
    WT_ARRAY(struct table) tables;
    struct wt_source_line source, outermost;
    bool in_chain, awaits_word;
};

static struct wt_error *complain(const struct reader *reader, const char *cause) {
    return wt_error_new(WT_ERROR_FORMAT, "%s, line %zu: %s", reader->name, reader->line, cause);
}

static bool is_too_old(const struct reader *reader) { return reader->arch.cc && reader->arch.cc < OLDEST_CC; }

/* ---- Finishing a listing ---- */

/* The label's entry in `labelled`; NULL when out of memory. */
static size_t *find_label(struct reader *reader, const char *label, size_t length) {
    const size_t number = wt_intern_add(&reader->labels, label, length);
    return number && WT_COVER(&reader->labelled, number) ? &reader->labelled.items[number] : NULL;
}

static int64_t resolve(struct reader *reader, const char *label, size_t length) {
    const size_t *place = find_label(reader, label, length);
    if (!place || !*place || *place > reader->listing.instructions.count) return -1;
    return reader->listing.instructions.items[*place - 1].offset;
}

static bool resolve_table(struct reader *reader, const struct table *table) {
    struct wt_instruction *branch = &reader->listing.instructions.items[table->instruction];
    branch->targets = wt_listing_allocate(&reader->listing, (strlen(table->labels) / 2 + 1) * sizeof *branch->targets);
    for (const char *at = table->labels; branch->targets && *(at += strspn(at, ", "));) {
        const size_t length = strcspn(at, ", ");
        const int64_t offset = resolve(reader, at, length);
        if (offset >= 0) branch->targets[branch->target_count++] = (uint32_t)offset;
        at += length;
    }
    return branch->targets;
}

static bool complete(struct reader *reader) {
    struct wt_listing *listing = &reader->listing;
    for (size_t i = 0; i < listing->instructions.count; i++) {
        struct wt_instruction *instruction = &listing->instructions.items[i];
        wt_instruction_interpret(instruction, listing->arch);
        struct wt_operand *last = instruction->operands ? &instruction->operands[instruction->operand_count - 1] : NULL;
        if (last && last->kind == WT_OPERAND_TARGET && last->name)
            last->value = resolve(reader, last->name, strlen(last->name));
    }
    for (size_t i = 0; i < reader->tables.count; i++)
        if (!resolve_table(reader, &reader->tables.items[i])) return false;
    if (!listing->symbol) listing->symbol = "";
    char *name = wt_demangle(listing->symbol);
    listing->name = name ? wt_listing_keep(listing, name, strlen(name)) : NULL;
    free(name);
    return listing->name;
}

static struct wt_error *finish(struct reader *reader) {
    struct wt_error *error = NULL;
    if (reader->awaited_end) {
        error = wt_error_new(WT_ERROR_FORMAT, "%s, line %zu: the code of %s is cut short; save the listing again",
                             reader->name, reader->line, reader->listing.symbol);
    } else if (reader->listing.instructions.count) {
        reader->visited++;
        error =
            complete(reader) ? reader->visitor.visit(reader->visitor.context, &reader->listing) : wt_error_no_memory();
    }
    wt_listing_deinit(&reader->listing);
    wt_intern_clear(&reader->labels);
    for (size_t i = 0; i < reader->labelled.count; i++) reader->labelled.items[i] = 0;
    reader->labelled.count = reader->tables.count = 0;
    reader->source = reader->outermost = (struct wt_source_line){0};
    reader->in_chain = reader->awaits_word = false;
    return error;
}

/* ---- Headings and other directives ---- */

static const char dotted_line[] = ".....";

static struct wt_error *begin(struct reader *reader, const char *symbol, size_t length) {
    struct wt_error *error = finish(reader);
    if (error) return error;
    reader->in_data = false;
    reader->listing.symbol = wt_listing_keep(&reader->listing, symbol, length);
    return reader->listing.symbol ? NULL : wt_error_no_memory();
}

static struct wt_error *read_function(struct reader *reader, const char *rest) {
    struct wt_error *error = begin(reader, rest, strlen(rest));
    reader->awaited_end = dotted_line;
    return error;
}

static struct wt_error *read_dots(struct reader *reader, const char *rest WT_UNUSED) {
    reader->awaited_end = NULL;
    return finish(reader);
}

static struct wt_error *read_section(struct reader *reader, const char *rest) {
    if (wt_skip(&rest, ".text.")) return begin(reader, rest, strcspn(rest, ", \t"));
    reader->in_data = true;
    return finish(reader);
}

/* ".size kernel,(.L_x_9 - kernel)" names the label that ends the code. */
static struct wt_error *read_size(struct reader *reader, const char *rest) {
    const char *symbol = reader->listing.symbol;
    if (!symbol || !wt_skip(&rest, symbol) || !wt_skip(&rest, ",(")) return NULL;
    reader->awaited_end = wt_listing_keep(&reader->listing, rest, strcspn(rest, " \t"));
    return reader->awaited_end ? NULL : wt_error_no_memory();
}

static struct wt_error *read_target(struct reader *reader, const char *rest) {
    char name[16];
    snprintf(name, sizeof name, "%.*s", (int)wt_min(strspn(rest, WT_NAME_LETTERS), sizeof name), rest);
    if (!wt_arch_parse(name, &reader->arch)) reader->arch = (struct wt_arch){0};
    return NULL;
}

/* Older releases of nvdisasm give the architecture only here. */
static struct wt_error *read_flags(struct reader *reader, const char *rest) {
    const char *flag = strstr(rest, "EF_CUDA_SM");
    if (flag && wt_skip(&flag, "EF_CUDA_SM") && strtoul(flag, NULL, 10) != reader->arch.cc)
        return read_target(reader, flag);
    return NULL;
}

/* A chain of these goes from the innermost inlined function to the kernel. */
static struct wt_error *read_source(struct reader *reader, const char *rest) {
    const char *end = wt_skip(&rest, "\"") ? strstr(rest, "\", line ") : NULL;
    if (!end) return NULL;
    reader->outermost.file = wt_listing_keep(&reader->listing, rest, (size_t)(end - rest));
    reader->outermost.line = (uint32_t)strtoul(end + strlen("\", line "), NULL, 10);
    if (!reader->in_chain) reader->source = reader->outermost;
    reader->in_chain = true;
    return reader->outermost.file ? NULL : wt_error_no_memory();
}

static const struct directive {
    const char *start;
    struct wt_error *(*read)(struct reader *reader, const char *rest);
} directives[] = {
    {"Function :", read_function}, {dotted_line, read_dots}, {".section", read_section},   {".size", read_size},
    {"code for", read_target},     {".target", read_target}, {".headerflags", read_flags}, {"//## File", read_source},
};

static struct wt_error *read_label(struct reader *reader, const char *label, size_t length) {
    size_t *place = find_label(reader, label, length);
    if (!place) return wt_error_no_memory();
    *place = reader->listing.instructions.count + 1;
    const char *end = reader->awaited_end;
    if (end && strlen(end) == length && memcmp(end, label, length) == 0) reader->awaited_end = NULL;
    return NULL;
}

/* ---- Instructions ---- */

/* A comment that holds only a number: an offset, or with "0x" a word of the encoding. */
static bool take_comment(const char **text, const char *prefix, uint64_t *value) {
    const char *at = wt_after_blanks(*text);
    if (!wt_skip(&at, "/*")) return false;
    at = wt_after_blanks(at);
    const size_t digits = wt_skip(&at, prefix) ? strspn(at, WT_HEX_DIGITS) : 0;
    const char *end = wt_after_blanks(at + digits);
    if (!digits || digits > 16 || !wt_skip(&end, "*/")) return false;
    *value = strtoull(at, NULL, 16);
    *text = wt_after_blanks(end);
    return true;
}

/* Without what may follow the operands: "&wr=0x1", "?trans1", a remark in (* *), or a comment. */
static size_t statement_length(const char *text) {
    size_t length = 0;
    while (text[length += strcspn(text + length, ";&?(/")] == '(' && text[length + 1] != '*') length++;
    return length;
}

static bool read_remarks(struct reader *reader, const char *rest, struct wt_instruction *instruction) {
    const char *labels = strstr(rest, "(*\"BRANCH_TARGETS"), *end = strchr(rest, ';');
    if (labels && wt_skip(&labels, "(*\"BRANCH_TARGETS")) {
        const struct table table = {reader->listing.instructions.count,
                                    wt_listing_keep(&reader->listing, labels, strcspn(labels, "\""))};
        if (!table.labels || !WT_PUSH(&reader->tables, table)) return false;
    }
    instruction->spill = strstr(rest, "(*\"SpillRefill\"*)");
    reader->listing.knows_spills |= instruction->spill;
    if (end) rest = end + 1;
    reader->awaits_word = take_comment(&rest, "0x", &instruction->words[0]);
    return true;
}

static struct wt_error *read_instruction(struct reader *reader, uint64_t offset, const char *text) {
    struct wt_listing *listing = &reader->listing;
    const size_t count = listing->instructions.count, length = statement_length(text);
    if (is_too_old(reader)) return NULL;
    if (offset > INT32_MAX || (count && offset <= listing->instructions.items[count - 1].offset))
        return complain(reader, "the offset does not follow the one before; keep the heading of each function");
    listing->arch = reader->arch;
    struct wt_instruction instruction = {
        .offset = (uint32_t)offset, .source = reader->source, .outermost = reader->outermost};
    reader->in_chain = false;
    const bool added = wt_instruction_parse(listing, text, length, &instruction) &&
                       read_remarks(reader, text + length, &instruction) &&
                       WT_PUSH(&listing->instructions, instruction);
    return added ? NULL : wt_error_no_memory();
}

/* Whether a line without an offset is an instruction, and not prose. */
static bool looks_like_instruction(const char *text) {
    if (*text == '@') text = wt_after_blanks(text + strcspn(text, " \t"));
    char opcode[24];
    const size_t length = strspn(text, WT_CAPITALS WT_DIGITS "_");
    if (!strspn(text, WT_CAPITALS) || length >= sizeof opcode || !strchr(". \t;", text[length])) return false;
    snprintf(opcode, sizeof opcode, "%.*s", (int)length, text);
    return wt_opcode_category(opcode) || strchr(text, ';');
}

static struct wt_error *read_bare(struct reader *reader, const char *text) {
    const size_t count = reader->listing.instructions.count;
    if (reader->headed || !*text || strchr("/#`.", *text)) return NULL;
    if (looks_like_instruction(text)) return read_instruction(reader, count * WT_INSTRUCTION_BYTES, text);
    return count ? complain(reader, "this is no instruction; end it with ; if it is one, or else start it with //")
                 : NULL;
}

/* ---- Lines ---- */

static struct wt_error *read_line(struct reader *reader, const char *text) {
    uint64_t number;
    if (take_comment(&text, "0x", &number)) {
        if (!reader->awaits_word)
            return is_too_old(reader)
                       ? NULL
                       : complain(
                             reader,
                             "the instruction that this word belongs to is missing or damaged; save the listing again");
        struct wt_instruction *last = &reader->listing.instructions.items[reader->listing.instructions.count - 1];
        last->words[1] = number;
        last->encoded = true;
        reader->awaits_word = false;
        return NULL;
    }
    if (take_comment(&text, "", &number)) {
        reader->headed = true;
        return reader->in_data || *text == '.' ? NULL : read_instruction(reader, number, text);
    }
    for (const struct directive *directive = directives; directive < directives + WT_COUNT(directives); directive++) {
        const char *rest = text;
        if (!wt_skip(&rest, directive->start) || !strchr(" \t.", *rest)) continue;
        reader->headed |= directive->read == read_function || directive->read == read_section;
        return directive->read(reader, wt_after_blanks(rest));
    }
    const size_t length = strcspn(text, ": \t");
    if (length && text[length] == ':') return read_label(reader, text, length);
    return read_bare(reader, text);
}

/* Takes out what comes with a copy from a terminal or a web page: colours, fixed spaces, a byte-order mark. */
static const char *tidy(char *line) {
    char *end = line;
    for (const char *at = line; *at;) {
        if (wt_skip(&at, "\x1b[")) {
            at += strspn(at, WT_DIGITS ";");
            at += *at != '\0';
        } else if (wt_skip(&at, "\xc2\xa0") || wt_skip(&at, "\xef\xbb\xbf")) {
            *end++ = ' ';
        } else {
            *end++ = *at++;
        }
    }
    while (end > line && strchr(" \t\n", end[-1])) end--;
    *end = '\0';
    return wt_after_blanks(line);
}

static struct wt_error *read_lines(struct reader *reader, FILE *in) {
    struct wt_error *error = NULL;
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; !error && (length = getline(&line, &capacity, in)) > 0;) {
        reader->line++;
        if (memchr(line, '\0', (size_t)length))
            error = complain(reader, "this is neither a CUDA binary nor plain text; if it is UTF-16, save it as UTF-8");
        for (char *rest = line; !error && rest;) error = read_line(reader, tidy(strsep(&rest, "\r")));
    }
    free(line);
    if (!error && ferror(in)) error = wt_error_system("cannot read %s", reader->name);
    return error ? error : finish(reader);
}

struct wt_error *wt_sass_read(FILE *in, const char *name, struct wt_listing_visitor visitor) {
    struct reader reader = {.name = name, .visitor = visitor};
    struct wt_error *error = read_lines(&reader, in);
    if (!error && !reader.visited)
        error =
            wt_error_new(WT_ERROR_NOT_FOUND,
                         "%s has no SASS for sm_70 or later; save what `cuobjdump -sass` or `nvdisasm` prints", name);
    wt_listing_deinit(&reader.listing);
    wt_intern_deinit(&reader.labels);
    free(reader.labelled.items);
    free(reader.tables.items);
    return error;
}
