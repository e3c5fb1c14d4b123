/* Groupings as SQL. The shards do the adding, and only groups come back. */
#include <inttypes.h>
#include <string.h>

#include "warehouse/grouping.h"
#include "json/tree.h"

enum { HTTP_NOT_FOUND = 404 };

static const char *const aggregates[] = {[WT_MIN] = "min", [WT_MAX] = "max", [WT_DISTINCT] = "uniqExact"};

struct term {
    char text[80];
};

static struct term value_of(enum wt_field field) {
    struct term term;
    snprintf(term.text, sizeof term.text, wt_fields[field].type == WT_FIELD_TIME ? "toUInt32(`%s`)" : "`%s`",
             wt_fields[field].key);
    return term;
}

static void put_key(struct wt_bytes *sql, enum wt_field field) {
    wt_sql(sql, wt_fields[field].type == WT_FIELD_TEXT ? "%s" : "ifNull(toString(%s), '')", value_of(field).text);
}

/* ClickHouse's own sums wrap, which a month of 10,000 GPUs would make them do. */
static void put_aggregate(struct wt_bytes *sql, enum wt_aggregate aggregate, const char *term) {
    if (aggregate == WT_SUM)
        wt_sql(sql, "if(ifNull(sum(toFloat64(%s)), 0) >= 9.223372036854775e18, %" PRId64 ", sum(%s))", term, INT64_MAX,
               term);
    else
        wt_sql(sql, "%s(%s)", aggregates[aggregate], term);
}

/* "k0, k2" */
static void put_key_names(struct wt_bytes *sql, const struct wt_grouping *grouping) {
    const char *comma = "";
    for (size_t i = 0; i < WT_MAX_KEYS; i++) {
        if (!grouping->keys[i]) continue;
        wt_sql(sql, "%sk%zu", comma, i);
        comma = ", ";
    }
}

static void put_rows(struct wt_bytes *sql, const struct wt_warehouse *warehouse, const struct wt_grouping *grouping) {
    wt_sql(sql, " FROM %s.rollups FINAL", warehouse->clickhouse.database);
    if (grouping->list) wt_sql(sql, " ARRAY JOIN %s", wt_list_names[grouping->list]);
    wt_sql(sql, " WHERE time >= toDateTime(%" PRIu64 ") AND time < toDateTime(%" PRIu64 ")",
           grouping->from_ns / WT_SECOND, grouping->to_ns / WT_SECOND);
    if (grouping->job) {
        wt_sql(sql, " AND job = ");
        wt_sql_text(sql, grouping->job);
    }
    const struct wt_field_info *required = &wt_fields[grouping->required];
    if (grouping->required)
        wt_sql(sql, required->type == WT_FIELD_TEXT ? " AND `%s` != ''" : " AND ifNull(`%s`, 0) > 0", required->key);
    for (size_t i = 0; grouping->ids && i < grouping->ids->groups.count; i++) {
        wt_sql(sql, i ? ", " : " AND `%s` IN (", wt_fields[WT_KERNELS_ID].key);
        wt_sql_text(sql, wt_warehouse_text(warehouse, grouping->ids->groups.items[i].keys[0]));
    }
    if (grouping->ids) wt_sql(sql, ")");
}

/* For an outer query to add up, if `inner`. Names differ from level to level, since an alias would hide its source. */
static void put_select(struct wt_bytes *sql, const struct wt_warehouse *warehouse, const struct wt_grouping *grouping,
                       bool inner) {
    wt_sql(sql, "SELECT ");
    for (size_t i = 0; i < WT_MAX_KEYS; i++) {
        if (!grouping->keys[i]) continue;
        put_key(sql, grouping->keys[i]);
        wt_sql(sql, " AS k%zu, ", i);
    }
    if (grouping->label) wt_sql(sql, "min(`%s`) AS %slabel, ", wt_fields[grouping->label].key, inner ? "inner_" : "");
    for (size_t i = 0; i < wt_measure_count(grouping); i++) {
        const struct wt_aggregation *measure = &grouping->measures[i];
        if (i) wt_sql(sql, ", ");
        put_aggregate(sql, inner && measure->aggregate != WT_MIN ? WT_MAX : measure->aggregate,
                      value_of(measure->field).text);
        wt_sql(sql, " AS %sf%zu", inner ? "inner_" : "", i);
    }
    put_rows(sql, warehouse, grouping);
    wt_sql(sql, " GROUP BY ");
    put_key_names(sql, grouping);
    for (size_t i = 0; i < WT_MAX_ONCE_KEYS && grouping->once_for[i]; i++)
        wt_sql(sql, ", `%s`", wt_fields[grouping->once_for[i]].key);
}

static void put_query(struct wt_bytes *sql, const struct wt_warehouse *warehouse, const struct wt_grouping *grouping) {
    if (grouping->once_for[0]) {
        wt_sql(sql, "SELECT ");
        put_key_names(sql, grouping);
        if (grouping->label) wt_sql(sql, ", min(inner_label) AS label");
        for (size_t i = 0; i < wt_measure_count(grouping); i++) {
            struct term inner;
            snprintf(inner.text, sizeof inner.text, "inner_f%zu", i);
            wt_sql(sql, ", ");
            put_aggregate(sql, grouping->measures[i].aggregate, inner.text);
            wt_sql(sql, " AS f%zu", i);
        }
        wt_sql(sql, " FROM (");
        put_select(sql, warehouse, grouping, true);
        wt_sql(sql, ") GROUP BY ");
        put_key_names(sql, grouping);
    } else {
        put_select(sql, warehouse, grouping, false);
    }
    wt_sql(sql, " ORDER BY f0 DESC, %s", wt_measure_count(grouping) > 1 ? "f1 DESC, " : "");
    put_key_names(sql, grouping);
    if (grouping->limit) wt_sql(sql, " LIMIT %zu", grouping->limit);
    /* FINAL holds a block of each part, and the usual 65,536 rollups would be gigabytes. */
    wt_sql(sql, " SETTINGS max_block_size = 256 FORMAT JSONEachRow");
}

static uint32_t text_at(struct wt_warehouse *warehouse, const struct wt_node *row, const char *key) {
    const char *text = wt_node_text(row, key);
    return wt_intern_add(&warehouse->texts, text, strlen(text));
}

static bool add_group(struct wt_warehouse *warehouse, struct wt_grouping *grouping, const struct wt_node *row) {
    struct wt_group group = {.label = text_at(warehouse, row, "label")};
    bool done = group.label;
    char key[8];
    for (size_t i = 0; i < WT_MAX_KEYS; i++) {
        snprintf(key, sizeof key, "k%zu", i);
        group.keys[i] = text_at(warehouse, row, key);
        done &= group.keys[i] != 0;
    }
    for (size_t i = 0; i < WT_MAX_MEASURES; i++) {
        snprintf(key, sizeof key, "f%zu", i);
        group.figures[i] = wt_node_number(row, key);
    }
    return done && WT_PUSH(&grouping->groups, group);
}

static struct wt_error *read_groups(struct wt_warehouse *warehouse, struct wt_grouping *grouping) {
    const struct wt_clickhouse *clickhouse = &warehouse->clickhouse;
    struct wt_json_tree tree = {0};
    struct wt_error *error = NULL;
    for (const char *line = clickhouse->reply.body; !error && *line;) {
        const size_t length = strcspn(line, "\n");
        const struct wt_node *row = wt_json_tree_parse_line(&tree, line, length);
        if (!wt_node_find(row, "f0"))
            error = wt_error_new(WT_ERROR_FORMAT, "what %s answered is not ClickHouse's result; check the address",
                                 clickhouse->servers.items[clickhouse->next].url);
        else if (!add_group(warehouse, grouping, row))
            error = wt_error_no_memory();
        line += length + (line[length] != '\0');
    }
    wt_json_tree_deinit(&tree);
    return error;
}

static struct wt_error *explain_missing(struct wt_error *cause) {
    struct wt_error *error = wt_error_new(
        cause->code, "%s; give the address that a collector writes to, with its ?database=NAME", cause->message);
    wt_error_free(cause);
    return error;
}

static struct wt_error *run(struct wt_warehouse *warehouse, struct wt_grouping *const *groupings, size_t count) {
    struct wt_error *error = NULL;
    for (size_t i = 0; !error && i < count; i++) {
        if (groupings[i]->ids && !groupings[i]->ids->groups.count) continue;
        struct wt_bytes sql = {0};
        put_query(&sql, warehouse, groupings[i]);
        error = wt_clickhouse_ask(&warehouse->clickhouse, &sql);
        if (error && warehouse->clickhouse.reply.status == HTTP_NOT_FOUND) error = explain_missing(error);
        if (!error) error = read_groups(warehouse, groupings[i]);
    }
    return error;
}

struct wt_error *wt_warehouse_of_clickhouse(struct wt_warehouse *warehouse, const char *address) {
    warehouse->run = run;
    return wt_clickhouse_init(&warehouse->clickhouse, address);
}
