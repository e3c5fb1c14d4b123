/* The rules about throttling and leaks. */
#include <string.h>

#include "analysis/findings_inquiry.h"

/* ---- Throttling ---- */

enum { MIN_THROTTLED_SAMPLES = 3, NOTABLE_SLOWDOWN_PERCENT = 5 };

/* In the order of enum wt_throttle. Its other causes are settings that somebody chose. */
static const struct {
    const char *cause, *remedy;
} throttles[] = {
    {"its power cap", "Raise the power limit (nvidia-smi -pl) if it is below the board's. At the board's own limit, "
                      "this is the price of a full load."},
    {"heat", "Check the GPU's cooling and the temperature of the air that reaches it."},
    {"a hardware slowdown", "Check the power supply and the cooling; nvidia-smi -q -d PERFORMANCE says more."},
};

bool wt_clocks_take(struct wt_inquiry *inquiry, const struct wt_batch *batch) {
    for (const struct wt_gpu_sample *row = batch->rows, *end = row + batch->count; row < end; row++) {
        if (row->throttle == WT_ABSENT || row->sm_clock_mhz == WT_ABSENT || !wt_or_zero(row->utilization_percent))
            continue;
        const size_t gpu = wt_pass_gpu(inquiry->pass, batch->stream, row->device);
        if (!WT_COVER(&inquiry->clocks, gpu)) return false;
        struct wt_clock_tally *tally = &inquiry->clocks.items[gpu];
        const double load = (double)row->utilization_percent;
        tally->samples++;
        tally->load += load;
        tally->top_mhz = wt_max(tally->top_mhz, row->sm_clock_mhz);
        if (!(row->throttle % (1 << WT_COUNT(throttles)))) continue;
        tally->throttled++;
        tally->throttled_load += load;
        tally->throttled_mhz += load * (double)row->sm_clock_mhz;
        for (size_t cause = 0; cause < WT_COUNT(throttles); cause++)
            tally->by_cause[cause] += row->throttle >> cause & 1;
    }
    return true;
}

static void judge_clock(struct wt_inquiry *inquiry, const struct wt_clock_tally *tally,
                        const struct wt_report_device *device) {
    const uint64_t top_mhz = wt_max(tally->top_mhz, wt_or_zero(device->properties.clock_khz) / 1000);
    if (tally->throttled < MIN_THROTTLED_SAMPLES || !top_mhz || !device->used) return;
    const double mhz = tally->throttled_mhz / tally->throttled_load;
    const double lost = tally->throttled_load / tally->load * (1 - mhz / (double)top_mhz);
    if (lost * 100 < NOTABLE_SLOWDOWN_PERCENT) return;
    size_t cause = 0;
    for (size_t i = 1; i < WT_COUNT(throttles); i++)
        if (tally->by_cause[i] > tally->by_cause[cause]) cause = i;
    /* A watched job's samples are of all its time, and its busy time only that of the windows. */
    const bool timed = device->time.busy_ns != WT_ABSENT && !inquiry->pass->report->watch.present;
    const uint64_t at_stake_ns = timed ? (uint64_t)(lost * (double)device->time.busy_ns) : WT_ABSENT;
    if (timed && !wt_matters(inquiry, wt_product(at_stake_ns, inquiry->clocks.count))) return;
    struct wt_report_finding *finding =
        wt_finding_add(inquiry, at_stake_ns, "The GPU is throttled by %s.", throttles[cause].cause);
    if (!finding) return;
    finding->remedy = throttles[cause].remedy;
    finding->device = device->number;
    wt_finding_note(inquiry, finding, "In %s of %s samples under load it ran at %s MHz on average, of a possible %s.",
                    WT_NUMBER(tally->throttled), WT_NUMBER(tally->samples), WT_NUMBER((uint64_t)(mhz + 0.5)),
                    WT_NUMBER(top_mhz));
}

void wt_judge_throttling(struct wt_inquiry *inquiry) {
    for (size_t gpu = 0; gpu < inquiry->clocks.count; gpu++)
        judge_clock(inquiry, &inquiry->clocks.items[gpu], &inquiry->pass->report->devices.items[gpu]);
}

/* ---- Leaks ---- */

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

static void describe_leak(struct wt_inquiry *inquiry, const struct leak *leak) {
    const struct maker *maker = maker_of(inquiry->holdings, leak->maker);
    const struct wt_subject *subject = &inquiry->subjects[maker->source];
    struct wt_report_finding *finding =
        wt_finding_add(inquiry, WT_ABSENT, "%s memory grows throughout the run: %s was never freed.",
                       maker->memory == WT_MEMORY_PINNED ? "Pinned" : "GPU", wt_format_bytes(leak->bytes).text);
    if (!finding) return;
    finding->bytes = leak->bytes;
    finding->process = subject->source->process;
    finding->scope = wt_family_path(inquiry, maker->family);
    wt_finding_set_origin(inquiry, finding, maker->origin);
    wt_finding_note(inquiry, finding, "It is %s allocations from one place, spread over %s.", WT_NUMBER(leak->count),
                    WT_TIME(subject->last_ns - subject->warm_until_ns));
}

void wt_judge_leaks(struct wt_inquiry *inquiry) {
    struct wt_holdings *holdings = inquiry->holdings;
    if (!holdings) return;
    const size_t count = wt_intern_count(&holdings->makers) + 1;
    struct leak *leaks = retire(holdings, UINT64_MAX) ? calloc(count, sizeof *leaks) : NULL;
    if (!leaks) {
        inquiry->pass->failed = true;
        return;
    }
    for (size_t i = 0; i < holdings->blocks.count; i++)
        if (holdings->blocks.items[i].maker)
            add_block(inquiry, &holdings->blocks.items[i], &leaks[holdings->blocks.items[i].maker]);
    qsort(leaks, count, sizeof *leaks, compare_leaks);
    for (size_t i = 0, shown = 0; i < count && leaks[i].bytes >= MIN_LEAK_BYTES && shown < MAX_LEAKS_SHOWN; i++) {
        if (leaks[i].count < MIN_LEAKS || __builtin_popcount(leaks[i].parts) < MIN_PARTS) continue;
        describe_leak(inquiry, &leaks[i]);
        shown++;
    }
    free(leaks);
}
