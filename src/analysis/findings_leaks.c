/* The rule about memory that grows throughout a run. */
#include <string.h>

#include "analysis/findings_inquiry.h"

enum { PARTS = 8, MIN_PARTS = 7, MIN_LEAKS = 8, MIN_LEAK_BYTES = 1 << 20, MAX_LEAKS_SHOWN = 8 };

struct maker {
    uint32_t source, family, origin, memory;
};

struct block {
    uint64_t time_ns, bytes, address;
    uint32_t maker; /* 0 in a slot that is free, whose address is then the next such slot, plus 1 */
    uint32_t freed;
};
_Static_assert(sizeof(struct block) == sizeof(struct wt_timed), "a block travels through the queue as a wt_timed");

struct wt_holdings {
    struct wt_reorder queue;
    struct wt_intern makers;
    struct wt_map places; /* by process and address */
    WT_ARRAY(struct block) blocks;
    size_t vacant; /* plus 1 */
};

static const struct maker *maker_of(const struct wt_holdings *holdings, uint32_t number) {
    return wt_intern_get(&holdings->makers, number, NULL);
}

static bool replay(struct wt_holdings *holdings, const struct block *block) {
    const uint64_t key = wt_pair_key(maker_of(holdings, block->maker)->source, block->address);
    const uint64_t old = wt_map_take(&holdings->places, key);
    if (old != WT_ABSENT) {
        holdings->blocks.items[old] = (struct block){.address = holdings->vacant};
        holdings->vacant = old + 1;
    }
    if (block->freed) return true;
    const size_t place = holdings->vacant ? holdings->vacant - 1 : holdings->blocks.count;
    if (!WT_COVER(&holdings->blocks, place)) return false;
    holdings->vacant = holdings->blocks.items[place].address;
    holdings->blocks.items[place] = *block;
    return wt_map_put(&holdings->places, key, place);
}

static bool retire(struct wt_holdings *holdings, uint64_t watermark_ns) {
    const struct wt_timed *due;
    const size_t count = wt_reorder_release(&holdings->queue, watermark_ns, &due);
    for (size_t i = 0; i < count; i++) {
        struct block block;
        memcpy(&block, &due[i], sizeof block);
        if (!replay(holdings, &block)) return false;
    }
    return true;
}

bool wt_holdings_take(struct wt_inquiry *inquiry, const struct wt_batch *batch) {
    if (!inquiry->holdings && !(inquiry->holdings = calloc(1, sizeof *inquiry->holdings))) return false;
    struct wt_holdings *holdings = inquiry->holdings;
    for (const struct wt_memory *row = batch->rows, *end = row + batch->count; row < end; row++) {
        if (row->variable == 1 || row->address == WT_ABSENT) continue;
        const struct maker maker = {(uint32_t)batch->stream, inquiry->families.of_scope[row->scope],
                                    (uint32_t)row->origin, (uint32_t)row->memory};
        const struct block block = {row->time_ns, row->bytes, row->address,
                                    wt_intern_add(&holdings->makers, &maker, sizeof maker),
                                    wt_or_zero(row->freed) != 0};
        struct wt_timed *room = block.maker ? wt_reorder_extend(&holdings->queue, 1) : NULL;
        if (!room) return false;
        memcpy(room, &block, sizeof block);
    }
    return retire(holdings, batch->watermark_ns);
}

void wt_holdings_destroy(struct wt_holdings *holdings) {
    if (!holdings) return;
    wt_reorder_deinit(&holdings->queue);
    wt_intern_deinit(&holdings->makers);
    wt_map_deinit(&holdings->places);
    free(holdings->blocks.items);
    free(holdings);
}

struct leak {
    uint32_t maker;
    unsigned parts; /* a bit for each part of the process's steady time in which it grew */
    uint64_t count, bytes;
    bool scattered; /* it is the sum of a process's places, of which `maker` is any */
};

static int compare_leaks(const void *left, const void *right) {
    const struct leak *a = left, *b = right;
    return a->bytes != b->bytes ? wt_descending(a->bytes, b->bytes) : wt_ascending(a->maker, b->maker);
}

/* Where any record is missing, it may be the free. */
static void add_block(const struct wt_inquiry *inquiry, const struct block *block, struct leak *leak) {
    const struct wt_subject *subject = &inquiry->subjects[maker_of(inquiry->holdings, block->maker)->source];
    if (!subject->uses || subject->source->stream->losses.count || wt_source_is_watched(subject->source) ||
        block->time_ns < subject->warm_until_ns || block->time_ns >= subject->last_ns)
        return;
    const uint64_t part_ns = (subject->last_ns - subject->warm_until_ns) / PARTS + 1;
    leak->maker = block->maker;
    leak->parts |= 1U << (block->time_ns - subject->warm_until_ns) / part_ns;
    leak->count++;
    wt_sum(&leak->bytes, block->bytes);
}

static bool is_leak(const struct leak *leak) {
    return leak->bytes >= MIN_LEAK_BYTES && leak->count >= MIN_LEAKS && __builtin_popcount(leak->parts) >= MIN_PARTS;
}

/* Ranks run the same code, and one finding does for all. Voids the later leaks at the first's place, and counts them.
 */
static uint64_t absorb_twins(const struct wt_holdings *holdings, struct leak *leaks, size_t count) {
    const struct maker *maker = maker_of(holdings, leaks->maker);
    uint64_t twins = 0;
    for (size_t i = 1; i < count; i++) {
        const struct maker *other = is_leak(&leaks[i]) ? maker_of(holdings, leaks[i].maker) : NULL;
        if (!other || other->memory != maker->memory || leaks[i].scattered != leaks->scattered) continue;
        if (!leaks->scattered && (other->family != maker->family || other->origin != maker->origin)) continue;
        leaks[i].count = 0;
        twins++;
    }
    return twins;
}

static void describe_leak(struct wt_inquiry *inquiry, const struct leak *leak, uint64_t twins) {
    const struct maker *maker = maker_of(inquiry->holdings, leak->maker);
    const struct wt_subject *subject = &inquiry->subjects[maker->source];
    struct wt_report_finding *finding =
        wt_finding_add(inquiry, WT_ABSENT, "%s memory grows throughout: %s is still held at the end.",
                       maker->memory == WT_MEMORY_PINNED ? "Pinned" : "GPU", wt_format_bytes(leak->bytes).text);
    if (!finding) return;
    finding->bytes = leak->bytes;
    finding->process = subject->source->process;
    if (!leak->scattered) {
        finding->scope = wt_family_path(inquiry, maker->family);
        wt_finding_set_origin(inquiry, finding, maker->origin);
    }
    wt_finding_note(inquiry, finding, "It is %s allocations from %s, spread over %s.", WT_NUMBER(leak->count),
                    leak->scattered ? "several places" : "one place",
                    WT_TIME(subject->last_ns - subject->warm_until_ns));
    if (finding->operator_name)
        wt_finding_note(inquiry, finding, "The framework's cache ran out there; what is kept may be made elsewhere.");
    finding->operator_name = finding->module = NULL;
    if (twins)
        wt_finding_note(inquiry, finding, "It grows there in %s processes, and most in this one.",
                        WT_NUMBER(twins + 1));
}

/* A caching allocator grows wherever it runs out, so no one place may show a leak. `sums` is by process. */
static void add_up_places(const struct wt_inquiry *inquiry, const struct leak *leaks, size_t count, struct leak *sums) {
    for (const struct leak *leak = leaks; leak < leaks + count; leak++) {
        const struct maker *maker = leak->count ? maker_of(inquiry->holdings, leak->maker) : NULL;
        if (!maker || maker->memory != WT_MEMORY_DEVICE) continue;
        struct leak *sum = &sums[maker->source];
        *sum = (struct leak){leak->maker, sum->parts | leak->parts, sum->count + leak->count, sum->bytes, true};
        wt_sum(&sum->bytes, leak->bytes);
    }
    for (const struct leak *leak = leaks; leak < leaks + count; leak++)
        if (is_leak(leak)) sums[maker_of(inquiry->holdings, leak->maker)->source].count = 0;
}

void wt_judge_leaks(struct wt_inquiry *inquiry) {
    struct wt_holdings *holdings = inquiry->holdings;
    if (!holdings) return;
    const size_t places = wt_intern_count(&holdings->makers) + 1, count = places + inquiry->subject_count;
    struct leak *leaks = retire(holdings, UINT64_MAX) ? calloc(count, sizeof *leaks) : NULL;
    if (!leaks) {
        inquiry->pass->failed = true;
        return;
    }
    for (size_t i = 0; i < holdings->blocks.count; i++)
        if (holdings->blocks.items[i].maker)
            add_block(inquiry, &holdings->blocks.items[i], &leaks[holdings->blocks.items[i].maker]);
    add_up_places(inquiry, leaks, places, leaks + places);
    qsort(leaks, count, sizeof *leaks, compare_leaks);
    for (size_t i = 0, shown = 0; i < count && shown < MAX_LEAKS_SHOWN; i++) {
        if (!is_leak(&leaks[i])) continue;
        describe_leak(inquiry, &leaks[i], absorb_twins(holdings, &leaks[i], count - i));
        shown++;
    }
    free(leaks);
}
