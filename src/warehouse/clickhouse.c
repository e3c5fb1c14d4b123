#include "warehouse/clickhouse.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define QUERY_TIMEOUT_NS (600 * WT_SECOND)

/* Without the first, an error in mid-result would come with the status of a success. The rest override a user's
 * profile, which may have a query give what it has so far when a shard is down or a limit is reached. */
#define WHOLE_OR_NOTHING                                                                                               \
    "wait_end_of_query=1&skip_unavailable_shards=0&read_overflow_mode=throw&group_by_overflow_mode=throw"              \
    "&sort_overflow_mode=throw&result_overflow_mode=throw&timeout_overflow_mode=throw"

enum { HTTP_OK = 200, MAX_QUOTED_BYTES = 300 };

void wt_sql(struct wt_bytes *sql, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    sql->failed |= length < 0;
    if (length < 0) return;
    wt_bytes_append(sql, text, (size_t)length);
    free(text);
}

void wt_sql_text(struct wt_bytes *sql, const char *text) {
    wt_bytes_append(sql, "'", 1);
    for (; *text; text++) {
        if (*text == '\'' || *text == '\\') wt_bytes_append(sql, "\\", 1);
        wt_bytes_append(sql, text, 1);
    }
    wt_bytes_append(sql, "'", 1);
}

struct wt_error *wt_clickhouse_init(struct wt_clickhouse *clickhouse, const char *address) {
    struct wt_error *error = wt_clickhouse_parse(address, clickhouse);
    return error ? error : wt_client_create(&clickhouse->client);
}

void wt_clickhouse_deinit(struct wt_clickhouse *clickhouse) {
    wt_client_destroy(clickhouse->client);
    free(clickhouse->servers.items);
    *clickhouse = (struct wt_clickhouse){0};
}

/* Whatever answered may have repeated the request. */
static struct wt_error *refusal(const struct wt_clickhouse *clickhouse, size_t server) {
    const char *password = clickhouse->password, *at = clickhouse->reply.body;
    char quoted[MAX_QUOTED_BYTES + 1];
    size_t count = 0;
    for (; *at && *at != '\n' && count < MAX_QUOTED_BYTES; count++) {
        const bool secret = *password && strncmp(at, password, strlen(password)) == 0;
        quoted[count] = (char)(secret ? '*' : *at < ' ' || *at > '~' ? '?' : *at);
        at += secret ? strlen(password) : 1;
    }
    quoted[count] = '\0';
    return wt_error_new(WT_ERROR_SYSTEM, "ClickHouse at %s answered %u: %s", clickhouse->servers.items[server].url,
                        clickhouse->reply.status, quoted);
}

/* An insert whose body does not arrive in time can get a 200 with no text, and an error's code in a header. */
static struct wt_error *judge(const struct wt_clickhouse *clickhouse, size_t server) {
    const struct wt_client_reply *reply = &clickhouse->reply;
    if (reply->status != HTTP_OK) return refusal(clickhouse, server);
    if (!*reply->header) return NULL;
    return wt_error_new(WT_ERROR_SYSTEM, "ClickHouse at %s failed with its error %lu",
                        clickhouse->servers.items[server].url, strtoul(reply->header, NULL, 10));
}

static struct wt_error *post(struct wt_clickhouse *clickhouse, size_t server, const char *parameters,
                             const struct wt_bytes *body, uint64_t timeout_ns) {
    char url[1024], user[WT_CLICKHOUSE_SECRET_BYTES + 32], key[WT_CLICKHOUSE_SECRET_BYTES + 32];
    snprintf(url, sizeof url, "%s/?" WHOLE_OR_NOTHING "%s", clickhouse->servers.items[server].url, parameters);
    snprintf(user, sizeof user, "X-ClickHouse-User: %s", clickhouse->user);
    snprintf(key, sizeof key, "X-ClickHouse-Key: %s", clickhouse->password);
    const char *const headers[] = {"Content-Type: text/plain", user, *clickhouse->password ? key : NULL, NULL};
    const struct wt_client_request request = {"POST",
                                              url,
                                              headers,
                                              .body = body->items,
                                              .size = body->count,
                                              .timeout_ns = timeout_ns,
                                              .wanted_header = "X-ClickHouse-Exception-Code"};
    if (body->failed) return wt_error_no_memory();
    struct wt_error *cause = wt_client_send(clickhouse->client, &request, &clickhouse->reply);
    if (!cause) return judge(clickhouse, server);
    struct wt_error *error = wt_error_new(WT_ERROR_SYSTEM, "ClickHouse: %s", cause->message);
    wt_error_free(cause);
    return error;
}

static struct wt_error *post_to_any(struct wt_clickhouse *clickhouse, const char *parameters,
                                    const struct wt_bytes *body, uint64_t timeout_ns) {
    for (size_t tries = 1;; tries++) {
        struct wt_error *error = post(clickhouse, clickhouse->next, parameters, body, timeout_ns);
        if (error) clickhouse->next = (clickhouse->next + 1) % clickhouse->servers.count;
        if (!error || clickhouse->reply.status || tries == clickhouse->servers.count) return error;
        wt_error_free(error);
    }
}

static struct wt_error *release(struct wt_bytes *sql, struct wt_error *error) {
    free(sql->items);
    *sql = (struct wt_bytes){0};
    return error;
}

struct wt_error *wt_clickhouse_run(struct wt_clickhouse *clickhouse, size_t server, struct wt_bytes *sql) {
    return release(sql, post(clickhouse, server, "", sql, 0));
}

struct wt_error *wt_clickhouse_ask(struct wt_clickhouse *clickhouse, struct wt_bytes *sql) {
    return release(sql, post_to_any(clickhouse, "", sql, QUERY_TIMEOUT_NS));
}

/* By default a Distributed table answers as soon as it has queued the rows. */
struct wt_error *wt_clickhouse_insert(struct wt_clickhouse *clickhouse, const struct wt_bytes *lines) {
    char parameters[256];
    snprintf(parameters, sizeof parameters,
             "&insert_distributed_sync=1&query=INSERT%%20INTO%%20%s.rollups%%20FORMAT%%20JSONEachRow",
             clickhouse->database);
    struct wt_error *error = post_to_any(clickhouse, parameters, lines, 0);
    /* A success has no text. A server that reports progress in headers has sent its status before it can know. */
    return error || !clickhouse->reply.size ? error : refusal(clickhouse, clickhouse->next);
}
