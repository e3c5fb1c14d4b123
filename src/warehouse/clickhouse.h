/* ClickHouse's HTTP interface. The SQL is what release 18.16 and current ones both take.
 *
 * The user and the password travel in headers, and no message holds them. A handle is for one thread at a time.
 */
#ifndef WT_WAREHOUSE_CLICKHOUSE_H
#define WT_WAREHOUSE_CLICKHOUSE_H

#include "base/arguments.h"
#include "fleet/client.h"

#define WT_CLICKHOUSE_VARIABLE "WARPTAPE_CLICKHOUSE"
#define WT_CLICKHOUSE_PASSWORD_VARIABLE "WARPTAPE_CLICKHOUSE_PASSWORD"

enum { WT_CLICKHOUSE_NAME_BYTES = 64, WT_CLICKHOUSE_SECRET_BYTES = 256 };

struct wt_clickhouse_server {
    char url[320]; /* without credentials, so it may be shown */
};

struct wt_clickhouse {
    WT_ARRAY(struct wt_clickhouse_server) servers;
    char database[WT_CLICKHOUSE_NAME_BYTES], cluster[WT_CLICKHOUSE_NAME_BYTES]; /* the second may be empty */
    char user[WT_CLICKHOUSE_SECRET_BYTES], password[WT_CLICKHOUSE_SECRET_BYTES];
    size_t next; /* the server to ask; it moves on after a failure */
    struct wt_client *client;
    struct wt_client_reply reply; /* the latest */
};

/* ---- clickhouse_address.c ---- */

/* http[s]://[USER[:PASSWORD]@]HOST[:PORT][,HOST[:PORT]...][/][?database=NAME&cluster=NAME]. Only parses. */
struct wt_error *wt_clickhouse_parse(const char *address, struct wt_clickhouse *clickhouse);
/* Fills a const char * with a copy of an address, and overwrites the credentials in the argument itself, so that `ps`
 * no longer shows them. There is one such copy in a process. */
extern const struct wt_value wt_value_clickhouse;
/* An error if `directory`, which may be NULL, is an address that lacks its flag. */
struct wt_error *wt_clickhouse_check_not_meant(const char *directory);
/* NULL if WT_CLICKHOUSE_VARIABLE is unset or empty. */
const char *wt_clickhouse_of_environment(void);

/* ---- clickhouse.c ---- */

/* Touches no network. Deinit also after an error. */
struct wt_error *wt_clickhouse_init(struct wt_clickhouse *clickhouse, const char *address);
void wt_clickhouse_deinit(struct wt_clickhouse *clickhouse);
/* Runs the statement, which it frees, on one server. `reply` has the result. */
struct wt_error *wt_clickhouse_run(struct wt_clickhouse *clickhouse, size_t server, struct wt_bytes *sql);
/* Likewise, on the first server that answers. */
struct wt_error *wt_clickhouse_ask(struct wt_clickhouse *clickhouse, struct wt_bytes *sql);
/* Success means that each line is on its shard. After an error any of them may be, and sending again is harmless. */
struct wt_error *wt_clickhouse_insert(struct wt_clickhouse *clickhouse, const struct wt_bytes *lines);

void wt_sql(struct wt_bytes *sql, const char *format, ...) WT_PRINTF(2, 3);
/* Appends it in quotes. */
void wt_sql_text(struct wt_bytes *sql, const char *text);

/* ---- clickhouse_tables.c ---- */

/* Sets `fresh` if any server lacks the rollups' table. One that does not suit the address is an error. */
struct wt_error *wt_clickhouse_check_tables(struct wt_clickhouse *clickhouse, bool *fresh);
/* Creates what is missing, on every server. */
struct wt_error *wt_clickhouse_create_tables(struct wt_clickhouse *clickhouse);
/* Drops the days before the one that begins then, on every server. */
struct wt_error *wt_clickhouse_expire(struct wt_clickhouse *clickhouse, uint64_t day_ns);

#endif
