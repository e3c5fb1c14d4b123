/* The grammar of one instruction: [@guard] OPCODE[.MODIFIER...] operand, operand ... */
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "binary/sass_internal.h"

static const struct {
    const char *prefix;
    char zero;
    unsigned count;
} register_classes[WT_REGISTER_CLASSES] = {
    [WT_OPERAND_REGISTER] = {"R", 'Z', 255},
    [WT_OPERAND_PREDICATE] = {"P", 'T', 7},
    [WT_OPERAND_UNIFORM_REGISTER] = {"UR", 'Z', 255},
    [WT_OPERAND_UNIFORM_PREDICATE] = {"UP", 'T', 7},
};

struct parser {
    struct wt_listing *listing;
    const char *at;
    bool failed; /* out of memory */
};

static char *keep(struct parser *parser, const char *text, size_t length) {
    char *kept = wt_listing_keep(parser->listing, text, length);
    parser->failed |= !kept;
    return kept;
}

/* ---- Words and numbers. Each function moves on only if it succeeds. ---- */

static bool ends_word(const char *text) { return !*text || !strchr(WT_NAME_LETTERS, *text); }

static bool take_numbered(const char **text, const char *prefix, unsigned limit, unsigned *number) {
    const char *at = *text;
    const size_t digits = wt_skip(&at, prefix) ? strspn(at, WT_DIGITS) : 0;
    if (!digits || digits > 3 || !ends_word(at + digits)) return false;
    *number = (unsigned)strtoul(at, NULL, 10);
    if (*number < limit) *text = at + digits;
    return *number < limit;
}

static bool take_register(const char **text, struct wt_register *found) {
    for (unsigned kind = 0; kind < WT_REGISTER_CLASSES; kind++) {
        const char *at = *text;
        unsigned index = WT_ZERO_REGISTER;
        if (!wt_skip(&at, register_classes[kind].prefix)) continue;
        if (*at == register_classes[kind].zero && ends_word(at + 1))
            at++;
        else if (!take_numbered(&at, "", register_classes[kind].count, &index))
            return false;
        *found = (struct wt_register){(uint8_t)kind, (uint8_t)index, 1};
        *text = at;
        return true;
    }
    return false;
}

static bool take_integer(const char **text, int64_t *value) {
    const char *at = *text;
    const bool negative = wt_skip(&at, "-");
    const size_t digits = wt_skip(&at, "0x") ? strspn(at, WT_HEX_DIGITS) : 0;
    if (!digits || digits > 16) return false;
    const uint64_t magnitude = strtoull(at, NULL, 16);
    *value = (int64_t)(negative ? -magnitude : magnitude);
    *text = at + digits;
    return true;
}

static locale_t plain_locale;
static void make_plain_locale(void) { plain_locale = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0); }

/* Floating-point immediates are decimal, and integers never are. */
static bool is_real(const char *text, double *value) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *digits = text + (*text == '-' || *text == '+');
    if (wt_is_among(digits, "INF QNAN SNAN NAN")) {
        *value = copysign(*digits == 'I' ? INFINITY : NAN, *text == '-' ? -1 : 1);
        return true;
    }
    if (!strspn(digits, WT_DIGITS) || digits[strspn(digits, WT_DIGITS ".e+-")]) return false;
    pthread_once(&once, make_plain_locale);
    char *end;
    *value = plain_locale ? strtod_l(text, &end, plain_locale) : strtod(text, &end);
    return !*end;
}

/* `(name), 32@lo(name) or 32@hi((name + label@srel)) */
static bool take_symbol(const char **text) {
    const char *at = *text;
    if (!wt_skip(&at, "`")) {
        at += strspn(at, WT_DIGITS);
        if (!wt_skip(&at, "@")) return false;
        at += strspn(at, WT_NAME_LETTERS);
    }
    if (*at != '(') return false;
    for (size_t depth = 0; *at; at++) {
        if (*at == '(') depth++;
        if (*at != ')' || --depth) continue;
        *text = at + 1;
        return true;
    }
    return false;
}

/* ---- Operands ---- */

static bool take_address_register(const char **text, struct wt_operand *operand) {
    struct wt_register *slot = operand->base.count ? &operand->uniform : &operand->base;
    if (slot->count || !take_register(text, slot)) return false;
    for (unsigned stride; wt_skip(text, ".");) {
        if (wt_skip(text, "64"))
            slot->count = 2;
        else if (take_numbered(text, "X", 256, &stride))
            operand->stride = (uint8_t)stride;
        else if (wt_skip(text, "U32") || wt_skip(text, "S32"))
            operand->narrow = true;
        else
            return false;
    }
    return true;
}

/* [R2.64+UR4+0x10] */
static bool take_sum(const char **text, struct wt_operand *operand) {
    if (!wt_skip(text, "[")) return false;
    do {
        if (!take_integer(text, &operand->value) && !take_symbol(text) && !take_address_register(text, operand))
            return false;
    } while (wt_skip(text, "+") || **text == '-');
    return wt_skip(text, "]");
}

/* The last brackets hold the address, and any before them a bank or a descriptor. */
static bool take_memory(struct parser *parser, const char **text, struct wt_operand *operand) {
    const size_t name_length = strspn(*text, WT_NAME_LETTERS);
    if (name_length) operand->name = keep(parser, *text, name_length);
    *text += name_length;
    operand->kind = operand->name && wt_is_among(operand->name, "c cx") ? WT_OPERAND_CONSTANT : WT_OPERAND_ADDRESS;
    struct wt_operand first = {0};
    const char *after_first = *text;
    if (!take_sum(&after_first, &first)) return false;
    if (*wt_after_blanks(after_first) == '[') {
        operand->descriptor = first.base;
        operand->bank = (uint8_t)first.value;
        *text = wt_after_blanks(after_first);
    }
    return take_sum(text, operand);
}

static bool take_barrier(const char **text, struct wt_operand *operand) {
    unsigned number;
    if (!take_numbered(text, "B", 256, &number) && !take_numbered(text, "SB", 256, &number) &&
        !take_numbered(text, "gsb", 256, &number))
        return false;
    operand->kind = WT_OPERAND_BARRIER;
    operand->value = number;
    return true;
}

/* Selectors and flags, which may stand inside or outside the bars of an absolute value. */
static bool take_suffixes(struct parser *parser, const char *text, struct wt_operand *operand) {
    char suffix[64];
    size_t length = 0;
    bool open_bar = operand->absolute;
    while (*text) {
        if (open_bar && wt_skip(&text, "|")) {
            open_bar = false;
        } else if (wt_skip(&text, ".reuse")) {
            operand->reuse = true;
        } else {
            const size_t part = *text == '.' ? 1 + strspn(text + 1, WT_NAME_LETTERS) : 0;
            if (part < 2 || length + part > sizeof suffix) return false;
            memcpy(suffix + length, text, part);
            length += part;
            text += part;
        }
    }
    if (length) operand->suffix = keep(parser, suffix + 1, length - 1);
    return !open_bar;
}

static bool parse_location(struct parser *parser, const char *text, struct wt_operand *operand) {
    operand->negated = wt_skip(&text, "-");
    operand->inverted = wt_skip(&text, "!") || wt_skip(&text, "~");
    operand->absolute = wt_skip(&text, "|");
    if (take_register(&text, &operand->base))
        operand->kind = operand->base.kind;
    else if (!take_barrier(&text, operand) && !take_memory(parser, &text, operand))
        return false;
    return take_suffixes(parser, text, operand);
}

static bool consists_of(const char *text, const char *letters) { return *text && !text[strspn(text, letters)]; }

static enum wt_operand_kind classify_word(const char *text) {
    const char *digits = text + strspn(text, "UPR");
    if (digits > text && consists_of(digits, WT_DIGITS)) return WT_OPERAND_UNKNOWN; /* no such register */
    if (wt_is_among(text, "PR UPR") || (strncmp(text, "SR", 2) == 0 && consists_of(text, WT_NAME_LETTERS ".")))
        return WT_OPERAND_SPECIAL;
    if (*text == '{' && strcmp(text + 1 + strspn(text + 1, WT_DIGITS ", "), "}") == 0) return WT_OPERAND_KEYWORD;
    return consists_of(text, WT_CAPITALS WT_DIGITS "_.") && *text != '.' ? WT_OPERAND_KEYWORD : WT_OPERAND_UNKNOWN;
}

static struct wt_operand parse_operand(struct parser *parser, const char *text) {
    struct wt_operand operand = {.text = text};
    const char *end = text;
    if (take_integer(&end, &operand.value) && !*end) {
        operand.kind = WT_OPERAND_INTEGER;
    } else if (is_real(text, &operand.real)) {
        operand.kind = WT_OPERAND_REAL;
    } else if (end == text && take_symbol(&end) && !*end) {
        const char *name = strchr(text, '(') + 1;
        operand.kind = WT_OPERAND_SYMBOL;
        operand.name = keep(parser, name, (size_t)(end - 1 - name));
    } else if (!parse_location(parser, text, &operand)) {
        operand = (struct wt_operand){.kind = classify_word(text), .text = text};
    }
    return operand;
}

/* ---- The whole ---- */

/* Up to a comma or a blank outside brackets. Some releases print "c[0x0] [0x10]". */
static size_t token_length(const char *text) {
    size_t length = 0;
    for (size_t depth = 0; text[length]; length++) {
        const char letter = text[length];
        if (strchr("([{", letter)) depth++;
        if (strchr(")]}", letter) && depth) depth--;
        const bool splits_constant = length && text[length - 1] == ']' && letter == ' ' && text[length + 1] == '[' &&
                                     text[strspn(text, "-~|")] == 'c';
        if (!depth && strchr(", \t", letter) && !splits_constant) break;
    }
    return length;
}

/* NULL at the end. */
static const char *next_token(struct parser *parser) {
    const char *start = parser->at + strspn(parser->at, ", \t");
    const size_t length = token_length(start);
    parser->at = start + length;
    return length ? keep(parser, start, length) : NULL;
}

static void parse_guard(struct parser *parser, struct wt_instruction *instruction) {
    const char *token = wt_skip(&parser->at, "@") ? next_token(parser) : NULL;
    if (!token) return;
    instruction->guard = wt_listing_allocate(parser->listing, sizeof *instruction->guard);
    parser->failed |= !instruction->guard;
    if (!instruction->guard) return;
    *instruction->guard = parse_operand(parser, token);
    instruction->parsed &= wt_operand_is_predicate(instruction->guard);
}

static void parse_opcode(struct parser *parser, struct wt_instruction *instruction) {
    const char *token = next_token(parser);
    if (!token) token = "";
    const size_t length = strcspn(token, ".");
    instruction->opcode = keep(parser, token, length);
    instruction->modifiers = token + length;
    instruction->parsed &= strspn(token, WT_CAPITALS) && consists_of(token, WT_NAME_LETTERS ".");
}

/* nvdisasm names a target by a label, and cuobjdump by its offset. */
static void mark_target(const struct wt_instruction *instruction, struct wt_operand *last) {
    if (last->kind != WT_OPERAND_SYMBOL && last->kind != WT_OPERAND_INTEGER) return;
    if (!wt_instruction_is(instruction, WT_OPCODES_WITH_TARGET " RET LEPC") &&
        !wt_instruction_has(instruction, "COLLECTIVE"))
        return;
    if (last->kind == WT_OPERAND_SYMBOL || wt_instruction_has(instruction, "ABS")) last->value = -1;
    last->kind = WT_OPERAND_TARGET;
}

static void parse_operands(struct parser *parser, struct wt_instruction *instruction) {
    struct wt_operand operands[WT_MOST_OPERANDS];
    size_t count = 0;
    const char *token;
    while ((token = next_token(parser)) && count < WT_MOST_OPERANDS) {
        operands[count] = parse_operand(parser, token);
        instruction->parsed &= operands[count++].kind != WT_OPERAND_UNKNOWN;
    }
    instruction->parsed &= !token;
    if (!count || parser->failed) return;
    mark_target(instruction, &operands[count - 1]);
    instruction->operands = wt_listing_allocate(parser->listing, count * sizeof *operands);
    parser->failed |= !instruction->operands;
    if (!instruction->operands) return;
    memcpy(instruction->operands, operands, count * sizeof *operands);
    instruction->operand_count = count;
}

bool wt_instruction_parse(struct wt_listing *listing, const char *text, size_t length,
                          struct wt_instruction *instruction) {
    struct parser parser = {.listing = listing};
    char *kept = keep(&parser, text, length);
    if (!kept) return false;
    /* The tools pad with blanks, and differently. */
    char *end = kept;
    for (const char *at = wt_after_blanks(kept); *at; at++) {
        if (*at != ' ' && *at != '\t')
            *end++ = *at;
        else if (!strchr(", \t", at[1]))
            *end++ = ' ';
    }
    *end = '\0';
    instruction->text = parser.at = kept;
    instruction->parsed = true;
    parse_guard(&parser, instruction);
    parse_opcode(&parser, instruction);
    parse_operands(&parser, instruction);
    return !parser.failed;
}
