/* Natural loops, from dominators by the iterative method of Cooper, Harvey and Kennedy.
 *
 * Blocks are numbered from 1 in reverse postorder. 0 is a root above every function's entry, and above any block that
 * none of them reaches.
 */
#include <stdlib.h>

#include "binary/flow.h"

struct node {
    size_t number, edges_tried;
    bool seen, is_entry;
};

struct search {
    struct wt_flow *flow;
    struct node *nodes;          /* by block */
    size_t *blocks, *dominators; /* by number */
    size_t unnumbered;
    struct wt_indices stack;
};

static bool number_from(struct search *search, size_t entry) {
    if (search->nodes[entry].seen) return true;
    search->nodes[entry].seen = search->nodes[entry].is_entry = true;
    if (!WT_PUSH(&search->stack, entry)) return false;
    while (search->stack.count) {
        const size_t block = search->stack.items[search->stack.count - 1];
        const struct wt_indices *successors = &search->flow->blocks.items[block].successors;
        struct node *node = &search->nodes[block];
        if (node->edges_tried == successors->count) {
            node->number = search->unnumbered--;
            search->blocks[node->number] = block;
            search->stack.count--;
            continue;
        }
        const size_t next = successors->items[node->edges_tried++];
        if (!search->nodes[next].seen && !WT_PUSH(&search->stack, next)) return false;
        search->nodes[next].seen = true;
    }
    return true;
}

static size_t common_dominator(const struct search *search, size_t a, size_t b) {
    while (a != b) {
        if (a > b)
            a = search->dominators[a];
        else
            b = search->dominators[b];
    }
    return a;
}

static void find_dominators(struct search *search) {
    const size_t count = search->flow->blocks.count;
    for (size_t number = 1; number <= count; number++) search->dominators[number] = WT_NO_INDEX;
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t number = 1; number <= count; number++) {
            const size_t block = search->blocks[number];
            const struct wt_indices *predecessors = &search->flow->blocks.items[block].predecessors;
            size_t found = search->nodes[block].is_entry ? 0 : WT_NO_INDEX;
            for (size_t i = 0; i < predecessors->count; i++) {
                const size_t before = search->nodes[predecessors->items[i]].number;
                if (search->dominators[before] != WT_NO_INDEX)
                    found = found == WT_NO_INDEX ? before : common_dominator(search, found, before);
            }
            changed |= search->dominators[number] != found;
            search->dominators[number] = found;
        }
    }
}

/* Stacks the blocks that branch back to this one. */
static bool stack_latches(struct search *search, size_t number) {
    const struct wt_indices *predecessors = &search->flow->blocks.items[search->blocks[number]].predecessors;
    for (size_t i = 0; i < predecessors->count; i++) {
        const size_t before = search->nodes[predecessors->items[i]].number;
        if (before >= number && common_dominator(search, number, before) == number &&
            !WT_PUSH(&search->stack, predecessors->items[i]))
            return false;
    }
    return true;
}

/* Walks back from the latches. Outer loops come first, so an inner one takes its blocks from them. */
static bool add_loop(struct search *search, size_t header) {
    struct wt_flow *flow = search->flow;
    struct wt_block *blocks = flow->blocks.items;
    const size_t index = flow->loops.count, parent = blocks[header].loop;
    struct wt_loop loop = {header, parent, parent == WT_NO_INDEX ? 1 : flow->loops.items[parent].depth + 1,
                           blocks[header].count};
    blocks[header].loop = index;
    while (search->stack.count) {
        struct wt_block *block = &blocks[search->stack.items[--search->stack.count]];
        if (block->loop == index) continue;
        block->loop = index;
        loop.instructions += block->count;
        for (size_t i = 0; i < block->predecessors.count; i++)
            if (!WT_PUSH(&search->stack, block->predecessors.items[i])) return false;
    }
    return WT_PUSH(&flow->loops, loop);
}

bool wt_flow_find_loops(struct wt_flow *flow) {
    const size_t count = flow->blocks.count;
    struct search search = {
        .flow = flow,
        .nodes = calloc(count + 1, sizeof *search.nodes),
        .blocks = calloc(count + 1, sizeof *search.blocks),
        .dominators = calloc(count + 1, sizeof *search.dominators),
        .unnumbered = count,
    };
    bool ok = search.nodes && search.blocks && search.dominators;
    for (size_t i = 0; ok && i < count; i++) ok = number_from(&search, i);
    if (ok) find_dominators(&search);
    for (size_t number = 1; ok && number <= count; number++)
        ok = stack_latches(&search, number) && (!search.stack.count || add_loop(&search, search.blocks[number]));
    free(search.nodes);
    free(search.blocks);
    free(search.dominators);
    free(search.stack.items);
    return ok;
}

bool wt_flow_in_loop(const struct wt_flow *flow, size_t block, size_t loop) {
    size_t around = flow->blocks.items[block].loop;
    while (around != WT_NO_INDEX && around != loop) around = flow->loops.items[around].parent;
    return around != WT_NO_INDEX;
}

bool wt_flow_goes_back(const struct wt_flow *flow, size_t from, size_t to) {
    const size_t loop = flow->blocks.items[to].loop;
    return loop != WT_NO_INDEX && flow->loops.items[loop].header == to && wt_flow_in_loop(flow, from, loop);
}
