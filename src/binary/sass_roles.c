/* What an instruction does to its operands. NVIDIA does not publish this: the rules were fitted to the life ranges that
 * nvdisasm prints, and bench/sass_agreement.py measures how well. */
#include <stdlib.h>

#include "binary/sass_internal.h"

/* ---- Memory ---- */

static const struct {
    const char *opcodes;
    enum wt_access access;
    enum wt_space space;
} accesses[] = {
    {"LD", WT_ACCESS_LOAD, WT_SPACE_GENERIC},
    {"LDG LDGSTS", WT_ACCESS_LOAD, WT_SPACE_GLOBAL},
    {"LDS LDSM", WT_ACCESS_LOAD, WT_SPACE_SHARED},
    {"LDL", WT_ACCESS_LOAD, WT_SPACE_LOCAL},
    {"LDC ULDC LDCU", WT_ACCESS_LOAD, WT_SPACE_CONSTANT},
    {"ST", WT_ACCESS_STORE, WT_SPACE_GENERIC},
    {"STG", WT_ACCESS_STORE, WT_SPACE_GLOBAL},
    {"STS STSM STAS", WT_ACCESS_STORE, WT_SPACE_SHARED},
    {"STL", WT_ACCESS_STORE, WT_SPACE_LOCAL},
    {"ATOM", WT_ACCESS_ATOMIC, WT_SPACE_GENERIC},
    {"ATOMG", WT_ACCESS_ATOMIC, WT_SPACE_GLOBAL},
    {"ATOMS", WT_ACCESS_ATOMIC, WT_SPACE_SHARED},
    {"RED REDG", WT_ACCESS_REDUCTION, WT_SPACE_GLOBAL},
    {"REDAS", WT_ACCESS_REDUCTION, WT_SPACE_SHARED},
};

static const struct {
    const char *modifier;
    unsigned bits;
} widths[] = {
    {"U8", 8},    {"S8", 8},      {"U16", 16},    {"S16", 16},     {"64", 64},     {"U64", 64},
    {"S64", 64},  {"F64", 64},    {"F32x2", 64},  {"F16x4", 64},   {"BF16x4", 64}, {"2", 64},
    {"128", 128}, {"F32x4", 128}, {"F16x8", 128}, {"BF16x8", 128}, {"4", 128},     {"256", 256},
};

static unsigned bits_of(const struct wt_instruction *instruction) {
    for (size_t i = 0; i < WT_COUNT(widths); i++)
        if (wt_instruction_has(instruction, widths[i].modifier)) return widths[i].bits;
    return 32;
}

/* ---- Roles ---- */

/* Results come first: up to `results` operands that are no predicates, and up to `flags` that are.
 *
 * `sizes` has a letter for each operand that is neither a predicate nor an address. Those beyond it are one register.
 *
 * - 1 to 9: that many registers
 * - w: as wide as the modifiers say
 * - d, s: the destination's and the source's type in a conversion
 * - a, b, c: a fragment of that matrix
 * - g: one of A, or of C if the descriptor before it stands for A too
 * - p: a pair, if the operand is marked as one
 * - l, h: the lower two and the higher two of a texture's channels
 * - t, u: a texture's coordinates, and its other arguments
 * - x: the number in a modifier such as "x32"
 */
static const struct rule {
    const char *opcodes, *modifier;
    unsigned results, flags;
    const char *sizes;
} rules[] = {
    {"IMAD UIMAD", "WIDE", 1, 1, "2112"},
    {"IMAD UIMAD", "HI", 1, 1, "1112"},
    {"IADD UIADD3 IADD3 MOV UMOV SEL USEL IMNMX UIMNMX VIMNMX", NULL, 1, 2, "wwww"},
    {"ISETP UISETP", NULL, 0, 2, "ww"},
    {"DSETP", NULL, 0, 2, "22"},
    {"FSETP UFSETP HSETP2 PLOP3 UPLOP3 PSETP UPSETP", NULL, 0, 2, ""},
    {"FCHK", NULL, 0, 1, ""},
    {"VOTE VOTEU", NULL, 1, 1, ""},
    {"DADD DMUL DFMA DMNMX", NULL, 1, 0, "2222"},
    {"FADD2 FMUL2 FFMA2", NULL, 1, 0, "2ppp"},
    {"SYNCS", "EXCH", 1, 0, "22"},
    {"CS2R CS2UR", "32", 1, 0, "1"},
    {"CS2R CS2UR LEPC ULEPC", NULL, 1, 0, "2"},
    {"F2F F2I I2F FRND UF2F UF2I UI2F", NULL, 1, 0, "ds"},
    {"MATCH", NULL, 1, 1, "1w"},
    {"LDG LD", "256", 2, 1, "44"},
    {"STG ST", "256", 0, 0, "44"},
    {"LD LDG LDS LDL LDC ULDC LDCU LDSM ATOM ATOMG ATOMS", NULL, 1, 1, "www"},
    {"ST STG STS STL STSM STAS RED REDG REDAS", NULL, 0, 0, "w"},
    {"SYNCS", "ARRIVE", 1, 0, "2"},
    {"TEX TLD TLD4 TXD TMML", NULL, 2, 1, "hltu2"},
    {"SULD SUATOM", NULL, 1, 1, "w"},
    {"SUST SURED", NULL, 0, 0, "w"},
    {"LDTM", NULL, 1, 0, "x"},
    {"STTM", NULL, 0, 0, "x"},
    {"HMMA IMMA DMMA BMMA QMMA OMMA", NULL, 1, 0, "cabc"},
    {"HGMMA IGMMA QGMMA BGMMA", NULL, 1, 0, "cgc"},
    {"RET BRX BRXU JMX JMXU CALL", NULL, 0, 0, "2"},
    {"BRA JMP EXIT BREAK BSSY BSYNC BAR WARPSYNC NANOSLEEP YIELD KILL LDGSTS", NULL, 0, 0, ""},
};

static const struct rule usual = {.results = 1, .flags = 2, .sizes = ""};

static const struct rule *rule_for(const struct wt_instruction *instruction) {
    for (const struct rule *rule = rules; rule < rules + WT_COUNT(rules); rule++)
        if (wt_instruction_is(instruction, rule->opcodes) &&
            (!rule->modifier || wt_instruction_has(instruction, rule->modifier)))
            return rule;
    return &usual;
}

/* ---- Sizes ---- */

static unsigned conversion_size(const struct wt_instruction *instruction, bool destination) {
    if (wt_instruction_is(instruction, "F2F UF2F")) {
        const char *type = strstr(instruction->modifiers, ".F64");
        const bool narrows = type && !wt_instruction_has(instruction, "F64.F32") &&
                             !wt_instruction_has(instruction, "F64.F16") &&
                             !wt_instruction_has(instruction, "F64.BF16");
        return type && destination != narrows ? 2 : 1;
    }
    const bool integer = wt_instruction_is(instruction, destination ? "F2I UF2I" : "I2F UI2F");
    if (!integer) return wt_instruction_has(instruction, "F64") ? 2 : 1;
    return wt_instruction_has(instruction, "S64") || wt_instruction_has(instruction, "U64") ? 2 : 1;
}

/* The registers of each thread for the matrices A, B and C. The first row that fits counts. */
static const struct {
    const char *opcodes, *shape, *modifier;
    uint8_t sizes[3];
} fragments[] = {
    {"HMMA", "884", NULL, {2, 2, 2}},        {"HMMA", "1684", NULL, {2, 1, 4}},
    {"HMMA", "1688", "TF32", {4, 2, 4}},     {"HMMA", "1688", NULL, {2, 1, 4}},
    {"HMMA", "SP.16816", "TF32", {4, 4, 4}}, {"HMMA", "SP.16816", NULL, {2, 2, 4}},
    {"HMMA", "16816", NULL, {4, 2, 4}},      {"HMMA", "16832", NULL, {4, 4, 4}},
    {"IMMA", "8816", NULL, {1, 1, 2}},       {"IMMA", "8832", NULL, {1, 1, 2}},
    {"IMMA QMMA", "16816", NULL, {2, 1, 4}}, {"IMMA", "SP.16832", NULL, {2, 2, 4}},
    {"IMMA", "16832", "S4", {2, 1, 4}},      {"IMMA", "16832", "U4", {2, 1, 4}},
    {"IMMA QMMA", "16832", NULL, {4, 2, 4}}, {"IMMA QMMA", "16864", "SP", {4, 4, 4}},
    {"IMMA OMMA", "16864", NULL, {4, 2, 4}}, {"IMMA OMMA", "168128", NULL, {4, 4, 4}},
    {"BMMA", "88128", NULL, {1, 1, 2}},      {"BMMA", "168128", NULL, {2, 1, 4}},
    {"BMMA", "168256", NULL, {4, 2, 4}},     {"DMMA", "884", NULL, {2, 2, 4}},
    {"DMMA", "8x8x4", NULL, {2, 2, 4}},      {"DMMA", "16x8x4", NULL, {4, 2, 8}},
    {"DMMA", "16x8x8", NULL, {8, 4, 8}},     {"DMMA", "16x8x16", NULL, {16, 8, 8}},
};

static unsigned number_after(const char *modifiers, const char *prefix) {
    const char *found = strstr(modifiers, prefix);
    return found ? (unsigned)wt_min(strtoul(found + strlen(prefix), NULL, 10), 256) : 0;
}

static unsigned fragment_size(const struct wt_instruction *instruction, unsigned matrix) {
    const bool halves =
        matrix == 2 && wt_instruction_has(instruction, "F16") && !wt_instruction_has(instruction, "F32");
    /* A warpgroup's 128 threads share 64 rows of that many columns. */
    const unsigned columns = number_after(instruction->modifiers, ".64x");
    if (columns) return matrix == 2 ? columns / (halves ? 4 : 2) : 4;
    for (size_t i = 0; i < WT_COUNT(fragments); i++)
        if (wt_instruction_is(instruction, fragments[i].opcodes) &&
            wt_instruction_has(instruction, fragments[i].shape) &&
            (!fragments[i].modifier || wt_instruction_has(instruction, fragments[i].modifier)))
            return halves ? 2 : fragments[i].sizes[matrix];
    return 1;
}

static unsigned tensor_memory_size(const struct wt_instruction *instruction) {
    const unsigned each = wt_instruction_has(instruction, "16dp256bit")   ? 4
                          : wt_instruction_has(instruction, "16dp128bit") ? 2
                                                                          : 1;
    return each * (unsigned)wt_max(number_after(instruction->modifiers, ".x"), 1);
}

/* Of a texture, a surface or a tensor: "2D" or "ARRAY_2D" is a modifier or an operand. */
static unsigned coordinate_count(const struct wt_instruction *instruction) {
    unsigned count = strstr(instruction->text, "CUBE") ? 3 : 1;
    for (const char *at = instruction->text + 1; (at = strchr(at, 'D')); at++)
        if (at[-1] >= '1' && at[-1] <= '5') count = (unsigned)(at[-1] - '0');
    return count + (strstr(instruction->text, "ARRAY") != NULL);
}

static unsigned channel_count(const struct wt_instruction *instruction) {
    const struct wt_operand *mask = &instruction->operands[instruction->operand_count - 1];
    return mask->kind == WT_OPERAND_INTEGER ? (unsigned)__builtin_popcountll(mask->value & 0xf) : 4;
}

static unsigned texture_argument_size(const struct wt_instruction *instruction, const struct wt_operand *operand,
                                      bool first) {
    static const char *const extras[] = {"LL", "LB", "AOFFI", "DC", "B"};
    if (operand->kind == WT_OPERAND_UNIFORM_REGISTER) return 2; /* the texture's handle */
    const unsigned coordinates = coordinate_count(instruction);
    unsigned others = wt_instruction_is(instruction, "TXD") ? 2 * coordinates : 0;
    for (size_t i = 0; i < WT_COUNT(extras); i++) others += wt_instruction_has(instruction, extras[i]);
    /* The scalar form shares them out evenly. */
    if (wt_instruction_has(instruction, "SCR")) return (coordinates + others + first) / 2;
    return first ? coordinates : others;
}

static unsigned size_for(const struct wt_instruction *instruction, const struct wt_operand *operand, char letter) {
    switch (letter) {
    case 'p': return operand->suffix && strstr(operand->suffix, "x2") ? 2 : 1;
    case 'w': return bits_of(instruction) / 32;
    case 'd':
    case 's': return conversion_size(instruction, letter == 'd');
    case 'a':
    case 'b':
    case 'c': return fragment_size(instruction, (unsigned)(letter - 'a'));
    case 'g': return fragment_size(instruction, operand[-1].kind == WT_OPERAND_ADDRESS ? 2 : 0);
    case 'l': return (unsigned)wt_min(channel_count(instruction), 2);
    case 'h': return (unsigned)wt_max(channel_count(instruction), 2) - 2;
    case 't':
    case 'u': return texture_argument_size(instruction, operand, letter == 't');
    case 'x': return tensor_memory_size(instruction);
    default: return (unsigned)(letter - '0');
    }
}

static void widen(struct wt_register *first, unsigned count) {
    if (!first->count) return;
    first->count =
        first->index == WT_ZERO_REGISTER ? 1 : (uint8_t)wt_min(wt_max(count, 1), WT_ZERO_REGISTER - first->index);
}

/* Some brackets hold the first of several registers that describe a matrix, a copy or a place in an image. */
static unsigned description_size(const struct wt_instruction *instruction, const struct wt_operand *operand) {
    const bool first = operand == &instruction->operands[0];
    if (operand->name && strcmp(operand->name, "gdesc") == 0) return strstr(instruction->opcode, "GMMA") ? 4 : 2;
    if (operand->name) return strcmp(operand->name, "desc") == 0 && !operand->descriptor.count ? 2 : 1;
    if (wt_instruction_is(instruction, "SULD SUST SURED SUATOM")) return coordinate_count(instruction);
    if (wt_instruction_is(instruction, "UTMALDG")) return first ? 2 + coordinate_count(instruction) : 2;
    if (wt_instruction_is(instruction, "UTMASTG UTMAREDG UTMAPF")) return first ? 1 + coordinate_count(instruction) : 2;
    return wt_instruction_is(instruction, "UBLKCP UBLKPF UBLKRED UTMACCTL") ? 2 : 1;
}

static void size_address(const struct wt_instruction *instruction, struct wt_operand *operand) {
    widen(&operand->base, (unsigned)wt_max(operand->base.count, description_size(instruction, operand)));
    widen(&operand->descriptor, 2);
    const bool in_shared =
        wt_instruction_is(instruction, "LDGSTS") && !operand->descriptor.count && operand == &instruction->operands[0];
    if (wt_instruction_has(instruction, "E") && !in_shared) {
        widen(&operand->uniform, 2);
        if (!operand->narrow) widen(&operand->base, 2);
    }
}

static void assign_roles(struct wt_instruction *instruction, const struct rule *rule) {
    unsigned results = rule->results, flags = rule->flags;
    const char *sizes = rule->sizes;
    for (size_t i = 0; i < instruction->operand_count; i++) {
        struct wt_operand *operand = &instruction->operands[i];
        const bool predicate = wt_operand_is_predicate(operand), address = operand->kind == WT_OPERAND_ADDRESS;
        unsigned *left = predicate ? &flags : &results;
        operand->written = *left && (operand->kind <= WT_OPERAND_BARRIER) && !operand->inverted;
        if (operand->written)
            --*left;
        else
            results = flags = 0;
        if (address) size_address(instruction, operand);
        if (operand->kind == WT_OPERAND_CONSTANT) widen(&operand->descriptor, 2);
        if (predicate || address || !*sizes) continue;
        if (operand->kind < WT_REGISTER_CLASSES) widen(&operand->base, size_for(instruction, operand, *sizes));
        sizes++;
    }
}

/* From sm_80 an access to global memory has a descriptor, but before sm_90 the tools seldom print it. */
static void find_unprinted(struct wt_instruction *instruction, struct wt_arch arch) {
    const struct wt_operand *address = NULL;
    for (size_t i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == WT_OPERAND_ADDRESS) address = &instruction->operands[i];
    /* Only the text has widened anything so far, and it says ".64" of just those addresses that have a descriptor. */
    if (arch.cc / 10 != 8 || !instruction->encoded || !address || address->base.count != 2 || address->uniform.count ||
        address->descriptor.count)
        return;
    const uint64_t field =
        wt_instruction_is(instruction, "LD LDG") ? instruction->words[0] >> 32 : instruction->words[1];
    if ((field & 63) != 63) instruction->unprinted = (struct wt_register){WT_OPERAND_UNIFORM_REGISTER, field & 63, 2};
}

/* The compiler pads asynchronous copies with "@!PT LDS RZ, [RZ]". */
static bool never_runs(const struct wt_instruction *instruction) {
    const struct wt_operand *guard = instruction->guard;
    return guard && guard->inverted && guard->base.index == WT_ZERO_REGISTER;
}

void wt_instruction_interpret(struct wt_instruction *instruction, struct wt_arch arch) {
    for (size_t i = 0; i < WT_COUNT(accesses) && !never_runs(instruction); i++) {
        if (!wt_instruction_is(instruction, accesses[i].opcodes)) continue;
        instruction->access = accesses[i].access;
        instruction->space = accesses[i].space;
        instruction->bits = bits_of(instruction);
    }
    find_unprinted(instruction, arch);
    assign_roles(instruction, rule_for(instruction));
}
