/* `rollups` is the table of a single server, or a Distributed table over each shard's `rollups_local`.
 *
 * All versions of a rollup have one key and go to one shard, where FINAL keeps the highest. That is why a retry stores
 * nothing twice. Tables are made and days dropped server by server, so neither ZooKeeper nor TTL is needed.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "warehouse/clickhouse.h"
#include "warehouse/columns.h"

static const char *const type_names[] = {[WT_FIELD_TEXT] = "String",
                                         [WT_FIELD_TIME] = "DateTime",
                                         [WT_FIELD_COUNT] = "UInt64",
                                         [WT_FIELD_FIGURE] = "Nullable(UInt64)"};

static const char *stored_table(const struct wt_clickhouse *clickhouse) {
    return *clickhouse->cluster ? "rollups_local" : "rollups";
}

static void begin_table(struct wt_bytes *sql, const struct wt_clickhouse *clickhouse, const char *name) {
    wt_sql(sql, "CREATE TABLE IF NOT EXISTS %s.%s (", clickhouse->database, name);
    for (int i = WT_NO_FIELD + 1; i < WT_FIELDS; i++) {
        const struct wt_field_info *field = &wt_fields[i];
        wt_sql(sql, "%s`%s` %s%s%s", i > WT_NO_FIELD + 1 ? ", " : "", field->key, field->list ? "Array(" : "",
               type_names[field->type], field->list ? ")" : "");
    }
    wt_sql(sql, ") ENGINE = ");
}

static struct wt_error *create_view(struct wt_clickhouse *clickhouse, size_t server, enum wt_list list) {
    struct wt_bytes sql = {0};
    wt_sql(&sql, "CREATE VIEW IF NOT EXISTS %s.%s AS SELECT time, stream, job, host, mode, command, rank, gpu",
           clickhouse->database, wt_list_names[list]);
    for (int i = 0; i < WT_FIELDS; i++)
        if (wt_fields[i].list == list)
            wt_sql(&sql, ", `%s` AS %s", wt_fields[i].key, strchr(wt_fields[i].key, '.') + 1);
    wt_sql(&sql, " FROM %s.rollups FINAL ARRAY JOIN %s", clickhouse->database, wt_list_names[list]);
    return wt_clickhouse_run(clickhouse, server, &sql);
}

static struct wt_error *check_table(struct wt_clickhouse *clickhouse, size_t server, bool *fresh) {
    struct wt_bytes sql = {0};
    wt_sql(&sql, "SELECT engine FROM system.tables WHERE database = '%s' AND name = 'rollups'", clickhouse->database);
    struct wt_error *error = wt_clickhouse_run(clickhouse, server, &sql);
    if (error) return error;
    const bool distributed = strcmp(clickhouse->reply.body, "Distributed\n") == 0;
    *fresh |= !clickhouse->reply.size;
    if (!clickhouse->reply.size || distributed == (*clickhouse->cluster != '\0')) return NULL;
    return wt_error_new(WT_ERROR_STATE, "%s.rollups at %s was made %s a cluster; %s, or name another database",
                        clickhouse->database, clickhouse->servers.items[server].url, distributed ? "for" : "without",
                        distributed ? "add ?cluster=NAME to the address" : "take the cluster out of the address");
}

static struct wt_error *create_stored_table(struct wt_clickhouse *clickhouse, size_t server) {
    struct wt_bytes sql = {0};
    wt_sql(&sql, "CREATE DATABASE IF NOT EXISTS %s", clickhouse->database);
    struct wt_error *error = wt_clickhouse_run(clickhouse, server, &sql);
    if (error) return error;
    begin_table(&sql, clickhouse, stored_table(clickhouse));
    /* Days are counted as the shelf counts them, whatever the server's time zone. A row can hold a megabyte. */
    wt_sql(&sql, "ReplacingMergeTree(version) PARTITION BY intDiv(toUInt32(time), 86400) ORDER BY (time, stream) "
                 "SETTINGS index_granularity = 256");
    return wt_clickhouse_run(clickhouse, server, &sql);
}

static struct wt_error *create_fronts(struct wt_clickhouse *clickhouse, size_t server) {
    struct wt_error *error = NULL;
    if (*clickhouse->cluster) {
        struct wt_bytes sql = {0};
        begin_table(&sql, clickhouse, "rollups");
        wt_sql(&sql, "Distributed('%s', '%s', 'rollups_local', sipHash64(stream))", clickhouse->cluster,
               clickhouse->database);
        error = wt_clickhouse_run(clickhouse, server, &sql);
    }
    for (int list = WT_NO_LIST + 1; !error && list < WT_LISTS; list++) error = create_view(clickhouse, server, list);
    return error;
}

struct wt_error *wt_clickhouse_check_tables(struct wt_clickhouse *clickhouse, bool *fresh) {
    struct wt_error *error = NULL;
    for (size_t i = 0; !error && i < clickhouse->servers.count; i++) error = check_table(clickhouse, i, fresh);
    return error;
}

struct wt_error *wt_clickhouse_create_tables(struct wt_clickhouse *clickhouse) {
    struct wt_error *error = NULL;
    for (size_t i = 0; !error && i < clickhouse->servers.count; i++) error = create_stored_table(clickhouse, i);
    for (size_t i = 0; !error && i < clickhouse->servers.count; i++) error = create_fronts(clickhouse, i);
    return error;
}

/* After a refusal the other days and servers are still tried, and the first is kept. After silence they are not. */
static bool goes_on(const struct wt_clickhouse *clickhouse, struct wt_error **kept, struct wt_error *error) {
    const bool silent = error && !clickhouse->reply.status, replaces = silent || !*kept;
    wt_error_free(replaces ? *kept : error);
    if (replaces) *kept = error;
    return !silent;
}

static struct wt_error *expire(struct wt_clickhouse *clickhouse, size_t server, uint64_t first_day) {
    struct wt_bytes sql = {0};
    wt_sql(&sql, "SELECT DISTINCT partition FROM system.parts WHERE active AND database = '%s' AND table = '%s'",
           clickhouse->database, stored_table(clickhouse));
    struct wt_error *error = wt_clickhouse_run(clickhouse, server, &sql);
    if (error) return error;
    char *days = strdup(clickhouse->reply.body), *end = days;
    if (!days) return wt_error_no_memory();
    for (const char *at = days;; at = end) {
        const uint64_t day = strtoull(at, &end, 10);
        if (end == at) break;
        if (day >= first_day) continue;
        wt_sql(&sql, "ALTER TABLE %s.%s DROP PARTITION %" PRIu64, clickhouse->database, stored_table(clickhouse), day);
        if (!goes_on(clickhouse, &error, wt_clickhouse_run(clickhouse, server, &sql))) break;
    }
    free(days);
    return error;
}

struct wt_error *wt_clickhouse_expire(struct wt_clickhouse *clickhouse, uint64_t day_ns) {
    struct wt_error *error = NULL;
    for (size_t i = 0; i < clickhouse->servers.count; i++)
        if (!goes_on(clickhouse, &error, expire(clickhouse, i, day_ns / WT_DAY_NS))) break;
    return error;
}
