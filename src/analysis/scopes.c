/* The tree of ranges, and the GPU work launched inside each.
 *
 * A parent's number is below its child's, so plain loops over the numbers visit the tree from either end, however
 * deep it is. Node 0 stands above the roots, and holds the work outside every scope.
 */
#include <string.h>

#include "analysis/census.h"
#include "analysis/pass.h"

struct node {
    uint64_t calls, cpu_ns, kernels, gpu_ns, self_gpu_ns, launches, launched_kernels;
    uint32_t parent, depth, level;
    uint32_t entries;    /* that it and the scopes inside it have in the report */
    uint32_t next_entry; /* where its next child goes */
    bool timed, worked, listed;
};

struct scopes {
    struct node *nodes;
    uint32_t count;
};

static bool begin(struct wt_pass *pass, void *state) {
    struct scopes *scopes = state;
    scopes->count = (uint32_t)wt_dictionary_count(pass->dictionary, WT_KIND_SCOPE) + 1;
    scopes->nodes = calloc(scopes->count, sizeof *scopes->nodes);
    return scopes->nodes;
}

static void take_ranges(struct node *nodes, const struct wt_source *source, const struct wt_range *rows, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct node *node = &nodes[rows[i].scope];
        node->calls++;
        node->timed |= rows[i].duration_ns != WT_ABSENT;
        wt_sum(&node->cpu_ns, wt_own_time(source, rows[i].start_ns, rows[i].duration_ns));
    }
}

static void take_summaries(struct node *nodes, const struct wt_summary *rows, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct node *node = &nodes[rows[i].scope];
        if (rows[i].kind == WT_KIND_RANGE) {
            wt_sum(&node->calls, rows[i].calls);
            node->timed |= rows[i].total_ns != WT_ABSENT;
            wt_sum(&node->cpu_ns, rows[i].total_ns);
        } else if (wt_summary_launches(&rows[i])) {
            node->worked = true;
            wt_sum(&node->launches, rows[i].calls);
            wt_sum(&node->launched_kernels, rows[i].kernels);
        }
    }
}

static void take_work(struct node *nodes, const struct wt_batch *batch) {
    const size_t width = wt_schema_of(batch->kind)->width;
    for (size_t i = 0; i < batch->count; i++) {
        const struct wt_work *work = (const void *)((const uint64_t *)batch->rows + i * width);
        struct node *node = &nodes[work->scope];
        node->worked = true;
        node->kernels += batch->kind == WT_KIND_KERNEL;
        wt_sum(&node->self_gpu_ns, work->duration_ns);
    }
}

static bool take(struct wt_pass *pass, void *state, const struct wt_batch *batch) {
    struct scopes *scopes = state;
    if (batch->kind == WT_KIND_RANGE)
        take_ranges(scopes->nodes, &pass->sources[batch->stream], batch->rows, batch->count);
    else if (batch->kind == WT_KIND_SUMMARY)
        take_summaries(scopes->nodes, batch->rows, batch->count);
    else
        take_work(scopes->nodes, batch);
    return true;
}

static void sum_upwards(const struct wt_pass *pass, struct scopes *scopes) {
    /* Under these filters, a scope without such work is beside the point. */
    const bool work_only = pass->report->filter.name || !wt_selection_has_launches(pass);
    for (uint32_t id = scopes->count; id-- > 1;) {
        struct node *node = &scopes->nodes[id];
        node->parent = (uint32_t)wt_dictionary_scope(pass->dictionary, id)->parent;
        node->listed = (node->entries || node->worked || (node->calls && !work_only)) &&
                       (!pass->chosen_scopes || pass->chosen_scopes[id]);
        node->entries += node->listed;
        wt_sum(&node->gpu_ns, node->self_gpu_ns);
        struct node *parent = &scopes->nodes[node->parent];
        parent->entries += node->entries;
        parent->kernels += node->kernels;
        wt_sum(&parent->launches, node->launches);
        wt_sum(&parent->launched_kernels, node->launched_kernels);
        wt_sum(&parent->gpu_ns, node->gpu_ns);
    }
    wt_sum(&scopes->nodes[0].gpu_ns, scopes->nodes[0].self_gpu_ns);
}

static int compare_nodes(const void *left, const void *right, void *nodes) {
    const uint32_t left_id = *(const uint32_t *)left, right_id = *(const uint32_t *)right;
    const struct node *a = (const struct node *)nodes + left_id, *b = (const struct node *)nodes + right_id;
    int order = wt_ascending(a->parent, b->parent);
    if (!order) order = wt_descending(a->gpu_ns, b->gpu_ns);
    if (!order) order = wt_descending(a->cpu_ns, b->cpu_ns);
    return order ? order : wt_ascending(left_id, right_id);
}

/* The node's parent has its place already, as have the siblings that come before it. */
static void place(const struct wt_pass *pass, struct node *nodes, uint32_t id) {
    struct node *node = &nodes[id], *parent = &nodes[node->parent];
    const uint32_t entry = parent->next_entry;
    parent->next_entry += node->entries;
    node->next_entry = entry + node->listed;
    node->depth = node->parent ? parent->depth + 1 : 0;
    node->level = parent->level + parent->listed;
    if (!node->listed) return;
    const struct wt_scope *scope = wt_dictionary_scope(pass->dictionary, id);
    pass->report->scopes.items[entry] = (struct wt_report_scope){
        .name = wt_name_text(pass->dictionary, scope->name),
        .domain = wt_optional_text(pass->dictionary, scope->domain),
        .id = id,
        .depth = node->depth,
        .level = node->level,
        .calls = node->calls,
        .cpu_ns = node->timed ? node->cpu_ns : WT_ABSENT,
        .kernels = node->kernels,
        .gpu_ns = node->gpu_ns,
        .self_gpu_ns = node->self_gpu_ns,
        .launches = node->launches,
        .launched_kernels = node->launched_kernels,
    };
}

static bool finish(struct wt_pass *pass, void *state) {
    struct scopes *scopes = state;
    struct wt_report *report = pass->report;
    const struct node *top = &scopes->nodes[0];
    report->totals.unscoped_kernels = top->kernels;
    report->totals.unscoped_gpu_ns = top->self_gpu_ns;
    sum_upwards(pass, scopes);
    report->totals.gpu_ns = top->gpu_ns;

    if (!WT_RESERVE(&report->scopes, top->entries)) return false;
    uint32_t *order = calloc(scopes->count, sizeof *order), count = 0;
    if (!order) return false;
    for (uint32_t id = 1; id < scopes->count; id++)
        if (scopes->nodes[id].entries) order[count++] = id;
    qsort_r(order, count, sizeof *order, compare_nodes, scopes->nodes);
    for (uint32_t i = 0; i < count; i++) place(pass, scopes->nodes, order[i]);
    report->scopes.count = top->entries;
    free(order);
    return true;
}

static void deinit(void *state) { free(((struct scopes *)state)->nodes); }

const struct wt_part wt_part_scopes = {
    WT_WORK_KINDS | WT_KIND_BIT(WT_KIND_RANGE) | WT_KIND_BIT(WT_KIND_SUMMARY),
    false,
    sizeof(struct scopes),
    begin,
    take,
    finish,
    deinit,
};

size_t wt_scope_path(const struct wt_dictionary *dictionary, uint64_t scope, const char *names[WT_MAX_SCOPE_PATH]) {
    size_t first = WT_MAX_SCOPE_PATH;
    for (const struct wt_scope *node; first && (node = wt_dictionary_scope(dictionary, scope)); scope = node->parent)
        names[--first] = wt_name_text(dictionary, node->name);
    memmove(names, names + first, (WT_MAX_SCOPE_PATH - first) * sizeof *names);
    return WT_MAX_SCOPE_PATH - first;
}
