/* GPU time as two trees, of scopes and of origins, whose leaves are the names of the work. A loop's numbered scopes
 * are one node. */
#include "view/internal.h"

enum {
    MAX_LEAVES = 1 << 18, /* beyond that, work counts only towards its scope or origin */
    MAX_NODES = 1 << 13,  /* in an answer */
};

#define NO_NAME UINT32_MAX

static const char *const tree_keys[WT_FLAME_TREES] = {"scopes", "origins"};

static bool add_work(struct wt_flame *flame, uint64_t node, uint32_t name, uint64_t duration_ns) {
    uint64_t place = wt_map_get(&flame->places, node << 32 | name);
    if (place == WT_ABSENT && flame->leaves.count >= MAX_LEAVES) {
        name = NO_NAME;
        place = wt_map_get(&flame->places, node << 32 | name);
    }
    if (place == WT_ABSENT) {
        place = flame->leaves.count;
        if (!WT_PUSH(&flame->leaves, (struct wt_flame_leaf){(uint32_t)node, name, 0, 0}) ||
            !wt_map_put(&flame->places, node << 32 | name, place))
            return false;
    }
    flame->leaves.items[place].calls++;
    wt_sum(&flame->leaves.items[place].total_ns, duration_ns);
    return true;
}

bool wt_view_add_to_flames(struct wt_view *view, struct wt_batch batch) {
    if (!batch.count || !(wt_selection_kinds(&view->pass) & WT_KIND_BIT(batch.kind))) return true;
    if (!wt_selection_apply(&view->pass, &batch)) return false;
    const size_t width = wt_schema_of(batch.kind)->width, origin = wt_origin_column(batch.kind);
    const bool origins = wt_dictionary_count(view->dictionary, WT_KIND_FRAME);
    for (size_t i = 0; i < batch.count; i++) {
        const uint64_t *row = (const uint64_t *)batch.rows + i * width;
        const struct wt_work *work = (const struct wt_work *)row;
        const uint32_t name = wt_view_work_name(view, batch.kind, row);
        if (!add_work(&view->flames[WT_FLAME_SCOPES], view->families.of_scope[work->scope], name, work->duration_ns) ||
            (origins && !add_work(&view->flames[WT_FLAME_ORIGINS], row[origin], name, work->duration_ns)))
            return false;
    }
    return true;
}

struct total {
    uint64_t calls, ns;
    uint64_t place; /* in the answer */
};

static size_t node_count(const struct wt_view *view, enum wt_flame_tree tree) {
    return tree == WT_FLAME_SCOPES ? view->families.list.count
                                   : wt_dictionary_count(view->dictionary, WT_KIND_FRAME) + 1;
}

static uint64_t parent_of(const struct wt_view *view, enum wt_flame_tree tree, uint64_t id) {
    const uint64_t parent = tree == WT_FLAME_SCOPES ? view->families.list.items[id].parent
                                                    : wt_dictionary_frame(view->dictionary, id)->caller;
    return parent < id ? parent : 0;
}

static void label_node(struct wt_view *view, enum wt_flame_tree tree, uint64_t id, char label[WT_LINK_LABEL_BYTES]) {
    if (tree == WT_FLAME_ORIGINS) {
        wt_view_link(view, WT_KIND_FRAME, id, label);
        return;
    }
    char *brief = wt_view_brief_name(wt_family_title(&view->pass, &view->families.list.items[id]));
    snprintf(label, WT_LINK_LABEL_BYTES, "%s", brief ? brief : "");
    view->failed |= !brief;
    free(brief);
}

/* Only a leaf has `work`, the number of its whole name: the labels of two kernels may be alike. */
static void put_node(struct wt_json *json, uint64_t parent, const char *label, struct total total, uint64_t work) {
    wt_json_open(json, NULL, '{');
    wt_json_integer(json, "parent", parent);
    wt_json_text(json, "name", label);
    wt_json_integer(json, "ns", total.ns);
    wt_json_integer(json, "calls", total.calls);
    wt_json_integer(json, "work", work);
    wt_json_close(json, '}');
}

/* The least time at which few enough nodes are left. A parent has no less than its child, so it stays too. */
static uint64_t least_shown(const struct wt_flame *flame, const struct total *totals, size_t count) {
    for (uint64_t least_ns = 1;; least_ns *= 2) {
        size_t nodes = 0;
        for (size_t i = 0; i < count; i++) nodes += totals[i].ns >= least_ns;
        for (size_t i = 0; i < flame->leaves.count; i++) nodes += flame->leaves.items[i].total_ns >= least_ns;
        if (nodes <= MAX_NODES || least_ns > INT64_MAX) return least_ns;
    }
}

/* The root first, and each parent before its children. */
static void put_nodes(struct wt_view *view, struct wt_json *json, enum wt_flame_tree tree, struct total *totals,
                      size_t count) {
    const struct wt_flame *flame = &view->flames[tree];
    const uint64_t least_ns = least_shown(flame, totals, count);
    put_node(json, WT_ABSENT, "all GPU work", totals[0], WT_ABSENT);
    for (uint64_t id = 1, place = 1; id < count; id++) {
        if (totals[id].ns < least_ns) continue;
        char label[WT_LINK_LABEL_BYTES];
        label_node(view, tree, id, label);
        totals[id].place = place++;
        put_node(json, totals[parent_of(view, tree, id)].place, label, totals[id], WT_ABSENT);
    }
    for (size_t i = 0; i < flame->leaves.count; i++) {
        const struct wt_flame_leaf *leaf = &flame->leaves.items[i];
        if (leaf->total_ns >= least_ns && leaf->name != NO_NAME)
            put_node(json, totals[leaf->node].place, wt_view_name(view, leaf->name).brief,
                     (struct total){leaf->calls, leaf->total_ns, 0}, leaf->name);
    }
}

static bool put_tree(struct wt_view *view, struct wt_json *json, enum wt_flame_tree tree) {
    const struct wt_flame *flame = &view->flames[tree];
    const size_t count = node_count(view, tree);
    struct total *totals = calloc(count, sizeof *totals);
    if (!totals) return false;
    bool branches = false;
    for (size_t i = 0; i < flame->leaves.count; i++) {
        const struct wt_flame_leaf *leaf = &flame->leaves.items[i];
        totals[leaf->node].calls += leaf->calls;
        wt_sum(&totals[leaf->node].ns, leaf->total_ns);
        branches |= leaf->node != 0;
    }
    for (size_t id = count; id-- > 1;) {
        struct total *parent = &totals[parent_of(view, tree, id)];
        parent->calls += totals[id].calls;
        wt_sum(&parent->ns, totals[id].ns);
    }
    if (totals[0].ns && (branches || tree == WT_FLAME_SCOPES)) {
        wt_json_open(json, tree_keys[tree], '[');
        put_nodes(view, json, tree, totals, count);
        wt_json_close(json, ']');
    }
    free(totals);
    return true;
}

struct wt_error *wt_view_put_flames(struct wt_view *view, const struct wt_question *question WT_UNUSED, FILE *out) {
    struct wt_json *json = &(struct wt_json){.out = out};
    wt_json_open(json, NULL, '{');
    for (int tree = 0; view->indexed && tree < WT_FLAME_TREES; tree++)
        if (!put_tree(view, json, tree)) return wt_error_no_memory();
    wt_json_close(json, '}');
    return NULL;
}
