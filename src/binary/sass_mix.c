#include "binary/sass_mix.h"

#include <stdlib.h>

#include "binary/sass_internal.h"

static const struct {
    const char *name, *opcodes;
} categories[] = {
    {"fp32",
     "FADD FADD2 FADD32I FCHK FFMA FFMA2 FFMA32I FHADD FHFMA FMNMX FMNMX3 FMUL FMUL2 FMUL32I FSEL FSET FSETP FSWZADD"},
    {"integer",
     "BMSK BREV FLO IABS IADD IADD3 IADD32I IDP IDP4A IMAD IMNMX IMUL IMUL32I ISCADD ISCADD32I ISETP LEA LOP "
     "LOP3 LOP32I POPC SGXT SHF SHL SHR VABSDIFF VABSDIFF4 VIADD VIADDMNMX VIMNMX VIMNMX3"},
    {"memory",
     "ATOM ATOMG ATOMS CCTL CCTLL CCTLT LD LDC LDCU LDG LDGMC LDGSTS LDL LDS LDSM LDT LDTM QSPC RED REDAS REDG "
     "ST STAS STG STL STS STSM STT STTM UBLKCP UBLKPF UBLKRED UCCTL ULDC UTCCP UTCSHIFT UTMACCTL UTMALDG UTMAPF "
     "UTMAREDG UTMASTG"},
    {"move", "B2R BMOV CS2R CS2UR GETLMEMBASE LEPC MOV MOV32I MOVM P2R PRMT R2B R2P R2UR RPCMOV S2R S2UR SEL SETCTAID "
             "SETLMEMBASE ULEPC"},
    {"fp16", "HADD2 HADD2_32I HFMA2 HFMA2_32I HMNMX2 HMUL2 HMUL2_32I HSET2 HSETP2 VHMNMX"},
    {"fp64", "DADD DFMA DMNMX DMUL DSETP"},
    {"tensor", "BGMMA BMMA DMMA HGMMA HMMA IGMMA IMMA OMMA QGMMA QMMA UTCHMMA UTCIMMA UTCOMMA UTCQMMA"},
    {"special_function", "MUFU"},
    {"conversion", "F2F F2FP F2I F2IP FRND I2F I2FP I2I I2IP"},
    {"predicate", "PLOP3 PSETP"},
    {"uniform",
     "UBMSK UBREV UCLEA UF2F UF2FP UF2I UF2IP UFADD UFFMA UFLO UFMNMX UFMUL UFRND UFSEL UFSET UFSETP UI2F UI2FP "
     "UI2I UI2IP UIABS UIADD3 UIMAD UIMNMX UISETP ULEA ULOP ULOP3 ULOP32I UMOV UP2UR UPLOP3 UPOPC UPRMT UPSETP "
     "UR2UP USEL USGXT USHF USHL USHR UVIADD UVIMNMX UVIRTCOUNT"},
    {"warp", "CREDUX ELECT MATCH REDUX SHFL VOTE VOTEU"},
    {"texture", "SUATOM SULD SUQUERY SURED SUST TEX TLD TLD4 TMML TXD TXQ"},
    {"synchronization",
     "ACQBULK ACQSHMINIT ARRIVES BAR CGAERRBAR DEPBAR ERRBAR FENCE LDGDEPBAR MEMBAR SYNCS UCGABAR_ARV "
     "UCGABAR_WAIT UTCATOMSWS UTCBAR UTMACMDFLUSH WARPGROUP WARPGROUPSET WARPSYNC"},
    {"control",
     "BPT BRA BREAK BRX BRXU BSSY BSYNC CALL ENDCOLLECTIVE EXIT JMP JMX JMXU KILL NANOSLEEP NOP PMTRIG PREEXIT RET RTT "
     "UGETNEXTWORKID UMEMSETS USETMAXREG USETSHMSZ YIELD"},
};

const char *wt_opcode_category(const char *opcode) {
    for (size_t i = 0; i < WT_COUNT(categories); i++)
        if (wt_is_among(opcode, categories[i].opcodes)) return categories[i].name;
    return NULL;
}

static bool tally(struct wt_sort_counts *tallies, const char *name, uint64_t count) {
    struct wt_sort_count fresh = {.count = count};
    snprintf(fresh.name, sizeof fresh.name, "%s", name);
    for (size_t i = 0; i < tallies->count; i++) {
        if (strcmp(tallies->items[i].name, fresh.name) != 0) continue;
        tallies->items[i].count += count;
        return true;
    }
    return WT_PUSH(tallies, fresh);
}

static int most_frequent_first(const void *left, const void *right) {
    const struct wt_sort_count *a = left, *b = right;
    return a->count == b->count ? strcmp(a->name, b->name) : a->count < b->count ? 1 : -1;
}

static void count_access(struct wt_mix *mix, const struct wt_instruction *instruction) {
    unsigned width = 0;
    while (wt_width_bits(width) < instruction->bits) width++;
    mix->accesses[instruction->access][instruction->space][width]++;
    mix->read_only_loads += wt_instruction_is(instruction, "LDG") && wt_instruction_has(instruction, "CONSTANT");
    mix->spill_stores += instruction->spill && instruction->access == WT_ACCESS_STORE;
    mix->spill_loads += instruction->spill && instruction->access == WT_ACCESS_LOAD;
}

struct wt_error *wt_mix_init(struct wt_mix *mix, const struct wt_listing *listing) {
    *mix = (struct wt_mix){.instructions = wt_listing_length(listing)};
    bool local = false;
    for (size_t i = 0; i < mix->instructions; i++) {
        const struct wt_instruction *instruction = &listing->instructions.items[i];
        mix->unparsed += !instruction->parsed;
        local |= instruction->space == WT_SPACE_LOCAL;
        if (instruction->access) count_access(mix, instruction);
        if (!tally(&mix->opcodes, instruction->opcode, 1)) return wt_error_no_memory();
    }
    if (local && !listing->knows_spills) mix->spill_stores = mix->spill_loads = WT_ABSENT;
    for (size_t i = 0; i < mix->opcodes.count; i++) {
        const char *category = wt_opcode_category(mix->opcodes.items[i].name);
        if (!tally(&mix->categories, category ? category : "other", mix->opcodes.items[i].count))
            return wt_error_no_memory();
    }
    if (!mix->opcodes.count || !mix->categories.count) return NULL;
    qsort(mix->opcodes.items, mix->opcodes.count, sizeof *mix->opcodes.items, most_frequent_first);
    qsort(mix->categories.items, mix->categories.count, sizeof *mix->categories.items, most_frequent_first);
    return NULL;
}

void wt_mix_deinit(struct wt_mix *mix) {
    free(mix->opcodes.items);
    free(mix->categories.items);
    *mix = (struct wt_mix){0};
}
