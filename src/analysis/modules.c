#include "analysis/modules.h"

#include <string.h>

#include "analysis/match.h"

enum {
    MAX_DEPTH = 64, /* the rest of a longer path is one name */
    /* The like siblings that it takes to fold them. Those of a list come from a loop, but fc1 and fc2, or layer1 to
     * layer4, were each written out and usually differ. */
    MIN_INDEXED = 3,
    MIN_NUMBERED = 5,
};

void wt_load_add(struct wt_report_load *sum, const struct wt_report_load *load) {
    sum->kernels += load->kernels;
    sum->backward_kernels += load->backward_kernels;
    wt_sum(&sum->gpu_ns, load->gpu_ns);
    wt_sum(&sum->backward_gpu_ns, load->backward_gpu_ns);
}

void wt_modules_deinit(struct wt_module_tree *tree) {
    wt_intern_deinit(&tree->numbers);
    free(tree->key.items);
    free(tree->nodes.items);
}

static void begin_key(struct wt_module_tree *tree, uint32_t parent) {
    wt_bytes_clear(&tree->key);
    wt_bytes_integer(&tree->key, parent, sizeof parent);
}

/* The node of the key, or 0 when out of memory. */
static uint32_t end_key(struct wt_module_tree *tree, uint32_t parent) {
    const size_t id = tree->key.failed ? 0 : wt_intern_add(&tree->numbers, tree->key.items, tree->key.count);
    if (!id || !WT_COVER(&tree->nodes, id)) return 0;
    tree->nodes.items[id].parent = parent;
    return (uint32_t)id;
}

static void add_own_load(struct wt_module_node *node, const struct wt_report_load *load) {
    node->worked = true;
    wt_load_add(&node->module.load, load);
    wt_sum(&node->module.self_gpu_ns, load->gpu_ns);
}

bool wt_modules_add(struct wt_pass *pass, struct wt_module_tree *tree, const char *path, const char *class_name,
                    const struct wt_report_load *load) {
    uint32_t id = 0;
    for (size_t start = 0, depth = 1;; depth++) {
        const size_t end = start + strcspn(path + start, depth < MAX_DEPTH ? "." : "");
        begin_key(tree, id);
        wt_bytes_append(&tree->key, path + start, end - start);
        if (!(id = end_key(tree, id))) return false;
        struct wt_report_module *module = &tree->nodes.items[id].module;
        if (!module->path) {
            module->path = wt_pass_keep(pass, strndup(path, end));
            if (pass->failed) return false;
            module->name = module->path + start;
        }
        if (!path[end]) break;
        start = end + 1;
    }
    struct wt_module_node *node = &tree->nodes.items[id];
    if (!node->module.class_name) node->module.class_name = class_name;
    if (load) add_own_load(node, load);
    return true;
}

static void sum_upwards(struct wt_module_tree *tree) {
    for (size_t id = tree->nodes.count; id-- > 1;) {
        struct wt_module_node *node = &tree->nodes.items[id], *parent = &tree->nodes.items[node->parent];
        node->entries += node->worked || node->entries;
        parent->entries += node->entries;
        wt_load_add(&parent->module.load, &node->module.load);
    }
}

static int compare_nodes(const void *left, const void *right, void *nodes) {
    const struct wt_module_node *a = (const struct wt_module_node *)nodes + *(const uint32_t *)left;
    const struct wt_module_node *b = (const struct wt_module_node *)nodes + *(const uint32_t *)right;
    int order = wt_ascending(a->parent, b->parent);
    if (!order) order = wt_descending(a->module.load.gpu_ns, b->module.load.gpu_ns);
    if (!order) order = strverscmp(a->module.name, b->module.name);
    return order ? order : wt_ascending(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* The list has room for every node. */
static bool lay_out(struct wt_module_tree *tree, struct wt_report_module *list, size_t *listed) {
    uint32_t *order = calloc(tree->nodes.count, sizeof *order), count = 0;
    if (!order) return false;
    sum_upwards(tree);
    for (uint32_t id = 1; id < tree->nodes.count; id++)
        if (tree->nodes.items[id].entries) order[count++] = id;
    qsort_r(order, count, sizeof *order, compare_nodes, tree->nodes.items);
    for (uint32_t i = 0; i < count; i++) {
        struct wt_module_node *node = &tree->nodes.items[order[i]], *parent = &tree->nodes.items[node->parent];
        node->module.depth = node->parent ? parent->module.depth + 1 : 0;
        list[parent->next_entry] = node->module;
        node->next_entry = parent->next_entry + 1;
        parent->next_entry += node->entries;
    }
    *listed = count;
    free(order);
    return true;
}

/* The node that a module shares with its siblings of the same class and, but for numbers, the same name. Its key has
 * NULs, and so is never that of a plain name. */
static uint32_t family_of(struct wt_module_tree *tree, uint32_t parent, const struct wt_report_module *module) {
    begin_key(tree, parent);
    wt_append_pattern(&tree->key, module->name);
    if (module->class_name) wt_bytes_append(&tree->key, module->class_name, strlen(module->class_name));
    return end_key(tree, parent);
}

struct folding {
    struct wt_module_tree families; /* whose `entries` count the members */
    struct wt_module_tree folded;
    uint32_t *places; /* by node of the whole tree: its node in the folded one */
};

static bool fold_node(struct wt_pass *pass, struct folding *folding, const struct wt_module_node *node, size_t id) {
    const struct wt_report_module *module = &node->module;
    const uint32_t family = family_of(&folding->families, node->parent, module), parent = folding->places[node->parent];
    if (!family) return false;
    const bool indexed = !module->name[strspn(module->name, "0123456789")];
    const bool folds = folding->families.nodes.items[family].entries >= (indexed ? MIN_INDEXED : MIN_NUMBERED);
    struct wt_module_tree *tree = &folding->folded;
    begin_key(tree, parent);
    wt_bytes_append(&tree->key, module->name, strlen(module->name));
    if (!(folding->places[id] = folds ? family_of(tree, parent, module) : end_key(tree, parent))) return false;
    struct wt_module_node *place = &tree->nodes.items[folding->places[id]];
    if (!place->module.name)
        place->module = (struct wt_report_module){
            module->path, folds ? wt_pass_pattern(pass, module->name) : module->name, .class_name = module->class_name};
    place->module.folded += folds;
    return true;
}

/* Call it while each node has only its own load. */
static bool fold(struct wt_pass *pass, const struct wt_module_tree *tree, struct folding *folding) {
    const struct wt_module_node *nodes = tree->nodes.items;
    if (!(folding->places = calloc(tree->nodes.count, sizeof *folding->places))) return false;
    /* Until a node has its place, this says whether it needs one. */
    for (size_t id = tree->nodes.count; id-- > 1;) {
        if (!(folding->places[id] |= nodes[id].worked)) continue;
        folding->places[nodes[id].parent] = nodes[id].parent != 0;
        const uint32_t family = family_of(&folding->families, nodes[id].parent, &nodes[id].module);
        if (!family) return false;
        folding->families.nodes.items[family].entries++;
    }
    for (size_t id = 1; id < tree->nodes.count; id++) {
        if (!folding->places[id]) continue;
        if (!fold_node(pass, folding, &nodes[id], id)) return false;
        if (nodes[id].worked) add_own_load(&folding->folded.nodes.items[folding->places[id]], &nodes[id].module.load);
    }
    return true;
}

bool wt_modules_list(struct wt_pass *pass, struct wt_module_tree *tree) {
    if (!tree->nodes.count) return true;
    struct wt_report_origins *origins = &pass->report->origins;
    struct folding folding = {0};
    const bool done = WT_COVER(&folding.folded.nodes, (size_t)0) && fold(pass, tree, &folding) &&
                      WT_RESERVE(&origins->modules, tree->nodes.count) &&
                      WT_RESERVE(&origins->folded_modules, folding.folded.nodes.count) &&
                      lay_out(tree, origins->modules.items, &origins->modules.count) &&
                      lay_out(&folding.folded, origins->folded_modules.items, &origins->folded_modules.count);
    wt_modules_deinit(&folding.families);
    wt_modules_deinit(&folding.folded);
    free(folding.places);
    return done;
}
