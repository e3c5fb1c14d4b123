#include "json/tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "json/tokens.h"

struct parser {
    struct wt_json_tree *tree;
    const char *key;
    size_t open[WT_JSON_MAX_DEPTH], depth;
};

/* The room was reserved, so texts never move. */
static const char *keep(struct wt_json_tree *tree, const void *text, size_t length) {
    if (length >= tree->texts.capacity - tree->texts.count) return NULL;
    char *kept = memcpy(tree->texts.items + tree->texts.count, text, length);
    kept[length] = '\0';
    tree->texts.count += length + 1;
    return kept;
}

static int add(struct parser *parser, enum wt_node_type type, const char *text) {
    const struct wt_node node = {type, 1, parser->key, text};
    parser->key = "";
    return text && WT_PUSH(&parser->tree->nodes, node);
}

static int on_null(void *parser) { return add(parser, WT_NODE_NULL, ""); }

static int on_boolean(void *parser, int value) { return add(parser, WT_NODE_BOOLEAN, value ? "true" : "false"); }

static int on_number(void *context, const char *text, size_t length) {
    struct parser *parser = context;
    return add(parser, WT_NODE_NUMBER, keep(parser->tree, text, length));
}

static int on_text(void *context, const unsigned char *text, size_t length) {
    struct parser *parser = context;
    return add(parser, WT_NODE_TEXT, keep(parser->tree, text, length));
}

static int on_key(void *context, const unsigned char *text, size_t length) {
    struct parser *parser = context;
    return (parser->key = keep(parser->tree, text, length)) != NULL;
}

static int begin(struct parser *parser, enum wt_node_type type) {
    if (parser->depth == WT_JSON_MAX_DEPTH) return false;
    parser->open[parser->depth++] = parser->tree->nodes.count;
    return add(parser, type, "");
}

static int on_object(void *parser) { return begin(parser, WT_NODE_OBJECT); }

static int on_array(void *parser) { return begin(parser, WT_NODE_ARRAY); }

static int on_end(void *context) {
    struct parser *parser = context;
    const size_t first = parser->open[--parser->depth];
    parser->tree->nodes.items[first].span = (uint32_t)(parser->tree->nodes.count - first);
    return true;
}

static void describe(struct wt_json_tree *tree, yajl_handle yajl, yajl_status status, const char *text, size_t size) {
    size_t line = 1;
    for (size_t i = 0; i + 1 < size; i++) line += text[i] == '\n';
    char *message = status == yajl_status_error ? (char *)yajl_get_error(yajl, 0, NULL, 0) : NULL;
    const char *cause = message ? message : "it is too deep or too large";
    snprintf(tree->problem, sizeof tree->problem, "line %zu: %.*s", line, (int)strcspn(cause, ".\n"), cause);
    if (message) yajl_free_error(yajl, (unsigned char *)message);
}

const struct wt_node *wt_json_tree_parse(struct wt_json_tree *tree, const char *text, size_t size) {
    static const yajl_callbacks callbacks = {on_null,   on_boolean, NULL,   NULL,     on_number, on_text,
                                             on_object, on_key,     on_end, on_array, on_end};
    if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) text += 3, size -= 3;
    struct parser parser = {.tree = tree, .key = ""};
    tree->nodes.count = tree->texts.count = 0;
    /* Each text loses its quotes or is followed by a separator, which makes room for its NUL. */
    yajl_handle yajl = WT_RESERVE(&tree->texts, size + 1) ? yajl_alloc(&callbacks, NULL, &parser) : NULL;
    if (!yajl) {
        snprintf(tree->problem, sizeof tree->problem, "out of memory");
        return NULL;
    }
    yajl_config(yajl, yajl_dont_validate_strings, 1);
    yajl_config(yajl, yajl_allow_comments, 1);
    yajl_status status = yajl_parse(yajl, (const unsigned char *)text, size);
    const size_t reached = status == yajl_status_ok ? size : wt_min(size, yajl_get_bytes_consumed(yajl));
    if (status == yajl_status_ok) status = yajl_complete_parse(yajl);
    if (status != yajl_status_ok) describe(tree, yajl, status, text, reached);
    yajl_free(yajl);
    return status == yajl_status_ok ? tree->nodes.items : NULL;
}

static bool add_token(struct parser *parser, const struct wt_json_tokens *tokens, enum wt_token token) {
    switch (token) {
    case WT_TOKEN_CLOSE: return on_end(parser);
    case WT_TOKEN_OBJECT: return on_object(parser);
    case WT_TOKEN_ARRAY: return on_array(parser);
    case WT_TOKEN_KEY: parser->key = tokens->text; return true;
    case WT_TOKEN_TEXT: return add(parser, WT_NODE_TEXT, tokens->text);
    case WT_TOKEN_NUMBER: return on_number(parser, tokens->text, tokens->length);
    default: return *tokens->text == 'n' ? on_null(parser) : on_boolean(parser, *tokens->text == 't');
    }
}

const struct wt_node *wt_json_tree_parse_line(struct wt_json_tree *tree, const char *line, size_t size) {
    struct parser parser = {.tree = tree, .key = ""};
    struct wt_json_tokens tokens = {.problem = "out of memory"};
    tree->nodes.count = 0;
    /* Texts stay in a copy of the line. Numbers follow it, since they have no quote to give up for their NUL. */
    tree->texts.count = size + 1;
    if (WT_RESERVE(&tree->texts, 2 * size + 2)) {
        wt_json_tokens_over(&tokens, memcpy(tree->texts.items, line, size), size);
        for (enum wt_token token; (token = wt_json_tokens_next(&tokens));)
            if (!add_token(&parser, &tokens, token)) wt_json_tokens_refuse(&tokens, "out of memory");
    }
    tree->cut = tokens.outcome == WT_JSON_CUT;
    if (tokens.outcome == WT_JSON_WHOLE) return tree->nodes.items;
    snprintf(tree->problem, sizeof tree->problem, "%s", tokens.problem);
    return NULL;
}

void wt_json_tree_deinit(struct wt_json_tree *tree) {
    free(tree->nodes.items);
    free(tree->texts.items);
}

const struct wt_node *wt_node_find(const struct wt_node *object, const char *key) {
    const struct wt_node *member = NULL;
    while ((member = wt_node_next(object, member)) && (*member->key != *key || strcmp(member->key, key) != 0)) {
    }
    return member;
}

const char *wt_node_text(const struct wt_node *object, const char *key) {
    const struct wt_node *member = wt_node_find(object, key);
    return member ? member->text : "";
}

uint64_t wt_node_integer(const struct wt_node *node) {
    if (!node || *node->text < '0' || *node->text > '9') return WT_ABSENT;
    const char *end = node->text;
    uint64_t value = 0;
    for (; *end >= '0' && *end <= '9'; end++)
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, *end - '0', &value))
            return WT_ABSENT;
    if (*end == '.') end += 1 + strspn(end + 1, "0123456789");
    return *end ? WT_ABSENT : value;
}
