/* One small JSON document, parsed into a flat array. Unlike YAJL's own tree it keeps 64-bit integers, needs no
 * recursion, and reuses its memory from one line of a log to the next. A zeroed tree is ready. */
#ifndef WT_JSON_TREE_H
#define WT_JSON_TREE_H

#include "base/array.h"

enum wt_node_type { WT_NODE_NULL, WT_NODE_BOOLEAN, WT_NODE_NUMBER, WT_NODE_TEXT, WT_NODE_ARRAY, WT_NODE_OBJECT };

/* A container's members follow it directly. Nodes last until the next parse. */
struct wt_node {
    enum wt_node_type type;
    uint32_t span;    /* itself and all inside it */
    const char *key;  /* "" outside an object */
    const char *text; /* a number or a boolean as it was written; "" for null and containers */
};

struct wt_json_tree {
    WT_ARRAY(struct wt_node) nodes;
    WT_ARRAY(char) texts;
    char problem[128];
    bool cut; /* the problem of a line is only that it ends too early */
};

/* The root, or NULL with `problem` set. A byte order mark is passed over. */
const struct wt_node *wt_json_tree_parse(struct wt_json_tree *tree, const char *text, size_t size);
/* Likewise for a line of a log, with the leniency of json/tokens.h, and without comments. */
const struct wt_node *wt_json_tree_parse_line(struct wt_json_tree *tree, const char *line, size_t size);
void wt_json_tree_deinit(struct wt_json_tree *tree);

/* All of these accept NULL for a node. */

/* The member after `member`, or with NULL the first. NULL after the last. */
static inline const struct wt_node *wt_node_next(const struct wt_node *parent, const struct wt_node *member) {
    if (!parent) return NULL;
    member = member ? member + member->span : parent + 1;
    return member < parent + parent->span ? member : NULL;
}

const struct wt_node *wt_node_find(const struct wt_node *object, const char *key);
/* "" if there is no such member. */
const char *wt_node_text(const struct wt_node *object, const char *key);
/* Of a number that is not negative, quoted or not, and without its fraction. Otherwise WT_ABSENT. */
uint64_t wt_node_integer(const struct wt_node *node);

static inline uint64_t wt_node_number(const struct wt_node *object, const char *key) {
    return wt_node_integer(wt_node_find(object, key));
}

#endif
