/* Names of columns never change. A record's column that no rule here names is an integer, or what it refers to. */
#include "reading/fields.h"

#include <string.h>

#include "analysis/origins.h"

#define PART(type, member) (offsetof(struct type, member) / sizeof(uint64_t))
#define WORDS(list) WT_FORM_WORD, .words = (list), .word_count = WT_COUNT(list)

// clang-format off
static const struct wt_word
    endings[] = {[WT_ENDING_EXIT] = {.key = "exit"}, [WT_ENDING_VANISHED] = {.key = "vanished"}},
    styles[] = {[WT_RANGE_PUSH_POP] = {.key = "push_pop"}, [WT_RANGE_START_END] = {.key = "start_end"},
                [WT_RANGE_SPAN] = {.key = "span"}},
    roles[] = {{.key = "stack"}, [WT_ORIGIN_LINE] = {.key = "line"}, [WT_ORIGIN_MODULE] = {.key = "module"},
               [WT_ORIGIN_OPERATOR] = {.key = "operator"}, [WT_ORIGIN_BACKWARD] = {.key = "backward"}},
    failures[] = {[WT_FAILURE_NONE] = {.key = "none"}, [WT_FAILURE_ERROR] = {.key = "error"},
                  [WT_FAILURE_OUT_OF_MEMORY] = {.key = "out_of_memory"}, [WT_FAILURE_FAULT] = {.key = "fault"}},
    node_types[] = {
        [WT_GRAPH_NODE_KERNEL] = {.key = "kernel"}, [WT_GRAPH_NODE_COPY] = {.key = "copy"},
        [WT_GRAPH_NODE_MEMSET] = {.key = "memset"}, [WT_GRAPH_NODE_HOST] = {.key = "host"},
        [WT_GRAPH_NODE_CHILD] = {.key = "child"}, [WT_GRAPH_NODE_EMPTY] = {.key = "empty"},
        [WT_GRAPH_NODE_EVENT_WAIT] = {.key = "event_wait"}, [WT_GRAPH_NODE_EVENT_RECORD] = {.key = "event_record"},
        [WT_GRAPH_NODE_SEMAPHORE_SIGNAL] = {.key = "semaphore_signal"},
        [WT_GRAPH_NODE_SEMAPHORE_WAIT] = {.key = "semaphore_wait"}, [WT_GRAPH_NODE_ALLOCATE] = {.key = "allocate"},
        [WT_GRAPH_NODE_FREE] = {.key = "free"}, [WT_GRAPH_NODE_MEMORY_OPERATIONS] = {.key = "memory_operations"},
        [WT_GRAPH_NODE_CONDITIONAL] = {.key = "conditional"}},
    methods[] = {[WT_METHOD_NONE] = {.key = "none"}, [WT_METHOD_REPLAY] = {.key = "replay"},
                 [WT_METHOD_LAUNCHES] = {.key = "launches"}, [WT_METHOD_SCOPE] = {.key = "scope"}},
    file_types[] = {[WT_FILE_CUBIN] = {.key = "cubin"}, [WT_FILE_SOURCE] = {.key = "source"}},
    states[] = {[WT_STREAM_IDLE] = {.key = "idle"}, [WT_STREAM_BUSY] = {.key = "busy"}};

/* A column of this name, in this table or with NULL in any. The first that fits holds. */
static const struct rule {
    const char *table;
    struct wt_field field;
} rules[] = {
    {NULL, {"direction", WORDS(wt_direction_words)}}, {NULL, {"category", WORDS(wt_category_words)}},
    {NULL, {"memory", WORDS(wt_memory_words)}}, {NULL, {"from_memory", WORDS(wt_memory_words)}},
    {NULL, {"to_memory", WORDS(wt_memory_words)}}, {"unified", {"event", WORDS(wt_unified_words)}},
    {"gpu_event", {"event", WORDS(wt_gpu_event_words)}}, {NULL, {"mig_enabled", .form = WT_FORM_BOOLEAN}},
    {NULL, {"remap_pending", .form = WT_FORM_BOOLEAN}}, {NULL, {"remap_failed", .form = WT_FORM_BOOLEAN}},
    {NULL, {"ending", WORDS(endings)}}, {NULL, {"style", WORDS(styles)}}, {"frame", {"role", WORDS(roles)}},
    {NULL, {"failure", WORDS(failures)}}, {"progress", {"state", WORDS(states)}}, {NULL, {"cause", WORDS(wt_cause_words)}},
    {"summary", {"kind", .form = WT_FORM_KIND}}, {"process", {"run", .form = WT_FORM_RUN}},
    {NULL, {"throttle", .form = WT_FORM_THROTTLE}}, {"stack", {"python", .form = WT_FORM_PYTHON_STACK}},
    {"counter", {"value", .form = WT_FORM_REAL}},
    {NULL, {"address", .form = WT_FORM_UNSIGNED}}, {NULL, {"communicator", .form = WT_FORM_UNSIGNED}},
    {NULL, {"contents", .form = WT_FORM_UNSIGNED}},
    {NULL, {"graph", .form = WT_FORM_OPTIONAL}}, {NULL, {"graph_node", .form = WT_FORM_OPTIONAL}},
    {NULL, {"cluster_x", .form = WT_FORM_OPTIONAL}}, {NULL, {"cluster_y", .form = WT_FORM_OPTIONAL}},
    {NULL, {"cluster_z", .form = WT_FORM_OPTIONAL}},
    {"scope", {"parent", .form = WT_FORM_OPTIONAL}}, {"frame", {"caller", .form = WT_FORM_OPTIONAL}},
    {NULL, {"on", .form = WT_FORM_BOOLEAN}}, {NULL, {"captured", .form = WT_FORM_BOOLEAN}},
    {NULL, {"freed", .form = WT_FORM_BOOLEAN}}, {NULL, {"variable", .form = WT_FORM_BOOLEAN}},
    {NULL, {"checkpoint", .form = WT_FORM_BOOLEAN}}, {NULL, {"conditional", .form = WT_FORM_BOOLEAN}},
    {NULL, {"lower_bound", .form = WT_FORM_BOOLEAN}}, {"process", {"damaged", .form = WT_FORM_BOOLEAN}},
    {"process", {"watched", .form = WT_FORM_BOOLEAN}},
    {"shape", {"name", .form = WT_FORM_DEMANGLED}}, {"graph_kernel", {"name", .form = WT_FORM_DEMANGLED}},
    {"summary", {"name", .form = WT_FORM_DEMANGLED}}, {"call", {"cuda_event", .form = WT_FORM_OPTIONAL}},
    {"graph_node", {"name", .form = WT_FORM_DEMANGLED}}, {"graph_node", {"type", WORDS(node_types)}},
    {"graph_node", {"parent", .form = WT_FORM_OPTIONAL}}, {"graph_node", {"enabled", .form = WT_FORM_BOOLEAN}},
    {"graph_node", {"original", .form = WT_FORM_OPTIONAL}}, {"graph_edge", {"programmatic", .form = WT_FORM_BOOLEAN}},
    {"measurement", {"method", WORDS(methods)}}, {"measurement", {"cold", .form = WT_FORM_BOOLEAN}},
    {"metric", {"value", .form = WT_FORM_REAL}}, {"pm_sample", {"value", .form = WT_FORM_REAL}},
    {"pc_sample", {"function", .form = WT_FORM_DEMANGLED}}, {"instruction", {"function", .form = WT_FORM_DEMANGLED}},
    {NULL, {"measurement", .form = WT_FORM_OPTIONAL}}, {"file_part", {"type", WORDS(file_types)}},
};

#define ORIGIN(title, shown, member) {title, shown, WT_FROM_ORIGIN, .part = PART(wt_origin_parts, member)}
#define SCOPE(title, member) {title, WT_FORM_STRING, WT_FROM_SCOPE, .part = PART(wt_scope, member)}

/* Further columns that follow from a record's. */
static const struct addition {
    const char *table, *column;
    struct wt_field field;
} additions[] = {
    {NULL, "origin", ORIGIN("operator", WT_FORM_STRING, operator_name)},
    {NULL, "origin", ORIGIN("module", WT_FORM_STRING, module)},
    {NULL, "origin", ORIGIN("module_class", WT_FORM_STRING, module_class)},
    {NULL, "origin", ORIGIN("backward", WT_FORM_STRING, backward)},
    {NULL, "origin", ORIGIN("source_file", WT_FORM_STRING, file)},
    {NULL, "origin", ORIGIN("source_line", WT_FORM_INTEGER, line)},
    {NULL, "origin", ORIGIN("source_function", WT_FORM_STRING, function)},
    {"kernel", "shape", {"theoretical_occupancy", WT_FORM_REAL, WT_FROM_OCCUPANCY, .part = WT_OCCUPANCY_SHARE}},
    {"kernel", "shape", {"limiter", WORDS(wt_limiter_words), .source = WT_FROM_OCCUPANCY, .part = WT_OCCUPANCY_LIMITER}},
    {"kernel", "shape", {"blocks_per_sm", WT_FORM_INTEGER, WT_FROM_OCCUPANCY, .part = WT_OCCUPANCY_BLOCKS}},
    {"kernel", "shape", {"waves", WT_FORM_REAL, WT_FROM_OCCUPANCY, .part = WT_OCCUPANCY_WAVES}},
    {"range", "scope", SCOPE("name", name)}, {"open_range", "scope", SCOPE("name", name)},
    {"range", "scope", SCOPE("domain", domain)}, {"open_range", "scope", SCOPE("domain", domain)},
    {"range", "scope", {"depth", .source = WT_FROM_DEPTH}}, {"open_range", "scope", {"depth", .source = WT_FROM_DEPTH}},
    {"device", "device", {"ordinal", .source = WT_FROM_ROW}},
    {"string", "length", {"text", WT_FORM_STRING, .source = WT_FROM_ID}},
    {"scope", "domain", {"path", WT_FORM_PATH, .source = WT_FROM_ID}},
};
// clang-format on

static bool is_for(const char *table, const struct wt_schema *schema) {
    return !table || strcmp(table, schema->name) == 0;
}

static struct wt_field plain_field(const struct wt_schema *schema, const struct wt_column *column) {
    static const enum wt_form references[WT_DICTIONARY_KINDS] = {
        [WT_KIND_STRING] = WT_FORM_STRING, [WT_KIND_SCOPE] = WT_FORM_PATH, [WT_KIND_FRAME] = WT_FORM_NATIVE_STACK};
    for (const struct rule *rule = rules; rule < rules + WT_COUNT(rules); rule++)
        if (is_for(rule->table, schema) && strcmp(rule->field.name, column->name) == 0) return rule->field;
    return (struct wt_field){.name = column->name, .form = references[column->refers_to]};
}

static void add(struct wt_fields *fields, struct wt_field field, unsigned column) {
    field.column = column;
    fields->items[fields->count++] = field;
    if (field.form != WT_FORM_DEMANGLED) return;
    field.name = "short_name";
    field.form = WT_FORM_SHORT_NAME;
    fields->items[fields->count++] = field;
    field.name = "symbol";
    field.form = WT_FORM_STRING;
    fields->items[fields->count++] = field;
}

static void add_shape(struct wt_fields *fields, unsigned column) {
    const struct wt_schema *shape = wt_schema_of(WT_KIND_SHAPE);
    for (unsigned part = 0; part < shape->width; part++) {
        struct wt_field field = plain_field(shape, &shape->columns[part]);
        field.source = WT_FROM_SHAPE;
        field.part = part;
        add(fields, field, column);
    }
}

static void add_column(struct wt_fields *fields, const struct wt_table_kind *table, unsigned index) {
    const struct wt_column *column = &table->schema->columns[index];
    if (column->refers_to == WT_KIND_SHAPE) {
        add_shape(fields, index);
    } else if (strcmp(column->name, "origin") != 0) {
        struct wt_field field = plain_field(table->schema, column);
        if (table->of_processes && wt_column_is_device(column)) field.source = WT_FROM_DEVICE;
        add(fields, field, index);
    }
    for (const struct addition *addition = additions; addition < additions + WT_COUNT(additions); addition++)
        if (is_for(addition->table, table->schema) && strcmp(addition->column, column->name) == 0)
            add(fields, addition->field, index);
}

static void add_all(struct wt_fields *fields, const struct wt_table_kind *table) {
    if (table->schema->role == WT_ROLE_DICTIONARY) add(fields, (struct wt_field){"id", .source = WT_FROM_ID}, 0);
    for (unsigned i = 0; i < table->schema->width; i++) add_column(fields, table, i);
    if (!table->of_processes) return;
    add(fields, (struct wt_field){"pid", .source = WT_FROM_PID}, 0);
    add(fields, (struct wt_field){"process_index", .source = WT_FROM_STREAM}, 0);
}

static const struct wt_field *find(const struct wt_fields *fields, const char *name) {
    for (size_t i = 0; i < fields->count; i++)
        if (strcmp(fields->items[i].name, name) == 0) return &fields->items[i];
    return NULL;
}

static struct wt_error *no_such_column(const struct wt_fields *all, const char *table, const char *name) {
    char known[WT_MAX_FIELDS * 32] = "";
    for (size_t i = 0; i < all->count; i++)
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", i ? ", " : "", all->items[i].name);
    return wt_error_new(WT_ERROR_NOT_FOUND, "the table '%s' has no column '%s'; its columns are %s", table, name,
                        known);
}

struct wt_error *wt_fields_of(const struct wt_table_kind *table, const char *const *names, struct wt_fields *fields) {
    struct wt_fields all = {0};
    add_all(names ? &all : fields, table);
    if (names && !*names) return wt_error_new(WT_ERROR_USAGE, "`columns` is empty; name one at least");
    for (; names && *names; names++) {
        const struct wt_field *field = find(&all, *names);
        if (!field) return no_such_column(&all, table->schema->name, *names);
        if (find(fields, *names)) return wt_error_new(WT_ERROR_USAGE, "`columns` has '%s' twice", *names);
        fields->items[fields->count++] = *field;
    }
    return NULL;
}

enum wt_datum_type wt_form_type(enum wt_form form) {
    static const enum wt_datum_type types[WT_FORM_WORD] = {
        [WT_FORM_INTEGER] = WT_DATUM_INTEGER,   [WT_FORM_OPTIONAL] = WT_DATUM_INTEGER,
        [WT_FORM_UNSIGNED] = WT_DATUM_UNSIGNED, [WT_FORM_REAL] = WT_DATUM_REAL,
        [WT_FORM_BOOLEAN] = WT_DATUM_BOOLEAN,
    };
    return form < WT_FORM_WORD ? types[form] : WT_DATUM_TEXT;
}
