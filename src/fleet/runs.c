/* The routes that list runs. */
#include <string.h>

#include "base/clock.h"
#include "base/dates.h"
#include "base/units.h"
#include "fleet/collector.h"
#include "fleet/runs_page.h"
#include "render/json.h"
#include "view/server.h"

enum { DEFAULT_LIMIT = 100, MAX_LIMIT = 1000 };

static bool parse_time(const char *text, uint64_t *time_ns) {
    if (wt_parse_integer(text, time_ns)) return true;
    if (wt_parse_duration(text, time_ns)) {
        const uint64_t now_ns = wt_wall_ns();
        *time_ns = now_ns - wt_min(now_ns, *time_ns);
        return true;
    }
    return wt_parse_utc(text, time_ns);
}

static bool parse_limit(const char *text, uint64_t *limit) {
    return wt_parse_integer(text, limit) && *limit && *limit <= MAX_LIMIT;
}

/* A form sends its empty fields too. */
static const char *given(const struct wt_request *request, const char *name) {
    const char *text = wt_request_parameter(request, name);
    return text && *text ? text : NULL;
}

static struct wt_error *parse_filter(const struct wt_request *request, struct wt_catalog_filter *filter) {
    static const char times[] = "a time in UTC such as 2026-03-01T12:00, an age such as 2h, or nanoseconds since 1970";
    *filter =
        (struct wt_catalog_filter){given(request, "job"), given(request, "host"), 0, UINT64_MAX, 0, DEFAULT_LIMIT};
    const struct {
        const char *name, *expected;
        bool (*parse)(const char *text, uint64_t *value);
        uint64_t *value;
    } numbers[] = {{"since", times, parse_time, &filter->since_ns},
                   {"until", times, parse_time, &filter->until_ns},
                   {"skip", "a whole number", wt_parse_integer, &filter->skip},
                   {"limit", "a number from 1 to 1000", parse_limit, &filter->limit}};
    for (size_t i = 0; i < WT_COUNT(numbers); i++) {
        const char *text = given(request, numbers[i].name);
        if (text && !numbers[i].parse(text, numbers[i].value))
            return wt_error_new(WT_ERROR_USAGE, "`%s` needs %s", numbers[i].name, numbers[i].expected);
    }
    return NULL;
}

static void put_label(struct wt_json *json, const char *key, const char *text) {
    wt_json_text(json, key, *text ? text : NULL);
}

static void put_stream(struct wt_json *json, const struct wt_peeked *peek) {
    wt_json_open(json, NULL, '{');
    wt_json_text(json, "stream", basename(peek->directory));
    put_label(json, "role", peek->role);
    put_label(json, "mode", peek->mode);
    put_label(json, "host", peek->host);
    wt_json_integer(json, "pid", peek->pid);
    wt_json_integer(json, "rank", peek->rank);
    wt_json_integer(json, "start_ns", peek->start_ns);
    wt_json_integer(json, "last_ns", peek->last_ns);
    wt_json_boolean(json, "ended", peek->ended);
    wt_json_close(json, '}');
}

static void put_run(void *json, const struct wt_catalog_run *run) {
    wt_json_open(json, NULL, '{');
    wt_json_text(json, "name", run->stored->name);
    put_label(json, "job", run->job);
    put_label(json, "command", run->command);
    wt_json_text(json, "state", wt_run_states[run->state]);
    wt_json_integer(json, "start_ns", run->start_ns);
    wt_json_integer(json, "last_ns", run->last_ns);
    wt_json_integer(json, "received_ns", run->stored->written_ns);
    wt_json_integer(json, "processes", run->processes);
    wt_json_integer(json, "ranks", run->ranks);
    wt_json_open(json, "hosts", '[');
    for (size_t i = 0; i < run->hosts.count; i++) wt_json_text(json, NULL, run->hosts.items[i]);
    wt_json_close(json, ']');
    wt_json_open(json, "streams", '[');
    for (size_t i = 0; i < run->peeks.streams.count; i++) put_stream(json, &run->peeks.streams.items[i]);
    wt_json_close(json, ']');
    wt_json_close(json, '}');
}

static struct wt_error *get_json(void *context WT_UNUSED, const struct wt_request *request, struct wt_reply *reply) {
    struct wt_catalog_filter filter;
    struct wt_error *error = parse_filter(request, &filter);
    if (error) return error;
    struct wt_json json = {.out = reply->out};
    bool more;
    wt_json_open(&json, NULL, '{');
    wt_json_integer(&json, "schema", 1);
    wt_json_open(&json, "runs", '[');
    error = wt_catalog_visit(request->site->data, &filter, put_run, &json, &more);
    wt_json_close(&json, ']');
    wt_json_boolean(&json, "more", more);
    wt_json_close(&json, '}');
    return error;
}

static struct wt_error *get_page(void *context WT_UNUSED, const struct wt_request *request, struct wt_reply *reply) {
    struct wt_catalog_filter filter;
    struct wt_error *error = parse_filter(request, &filter);
    reply->type = "text/html; charset=utf-8";
    return error ? error : wt_runs_page(request, &filter, reply->out);
}

static struct wt_error *get_style(void *context WT_UNUSED, const struct wt_request *request, struct wt_reply *reply) {
    fputs(wt_page_file(request->path + 1, &reply->type), reply->out);
    return NULL;
}

static const struct wt_route routes[] = {
    {"GET", "/api/v1/runs", WT_ACCESS_READ, get_json},
    {"GET", "/", WT_ACCESS_READ, get_page},
    {"GET", "/runs.css", WT_ACCESS_OPEN, get_style},
    {"GET", "/style.css", WT_ACCESS_OPEN, get_style},
    {0},
};

const struct wt_service wt_service_runs = {routes, NULL, NULL};
