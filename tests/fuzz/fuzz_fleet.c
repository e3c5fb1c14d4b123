/* Both ends of a collector's protocols, without the network between them. */
#include <event2/http.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "base/clock.h"
#include "fleet/collector.h"
#include "fleet/configs.h"
#include "fleet/errands.h"
#include "fleet/gpufl_service.h"
#include "fleet/head.h"
#include "fleet/keys.h"
#include "fleet/push.h"
#include "fleet/wire.h"
#include "rows.h"
#include "standins.h"
#include "tape/layout.h"
#include "targets.h"

enum { PIECE_BYTES = 61, MAX_REQUESTS = 16 };

static const struct wt_service *const services[] = {&wt_service_tapes, &wt_service_runs, &wt_service_gpufl,
                                                    &wt_service_configs, &wt_service_viewer};

struct collector {
    struct wt_keys keys;
    void *contexts[WT_COUNT(services)];
    struct wt_bytes sent; /* the bodies so far, each at its offset */
};

static const struct wt_site site = {"data", .max_unpacked_bytes = 32 * WT_KIB};
/* The viewer would read a run on threads that outlast the request. */
static const struct wt_site site_without_runs = {.data = "nothing"};

/* As they would arrive, a few bytes at a time. */
static bool read_head(struct wt_cursor bytes, struct evkeyvalq *headers) {
    struct evbuffer *buffer = evbuffer_new();
    struct wt_head head = {0};
    bool whole = false;
    while (bytes.left) {
        const size_t size = wt_min(bytes.left, PIECE_BYTES);
        FUZZ_CHECK(buffer && evbuffer_add(buffer, wt_cursor_take(&bytes, size), size) == 0);
        whole |= wt_head_add(&head, buffer, size, headers);
    }
    wt_head_reset(&head);
    evbuffer_free(buffer);
    return whole;
}

/* A request that names its own checksums keeps them, since the first of a name counts. */
static void add_checksums(struct collector *collector, const struct wt_request *request, struct evkeyvalq *query) {
    struct wt_bytes *sent = &collector->sent;
    const char *offset = wt_request_parameter(request, "offset");
    if (!offset) return;
    sent->count = wt_min(sent->count, strtoull(offset, NULL, 10));
    const size_t tail = wt_min(sent->count, WT_TAIL_BYTES);
    evhttp_add_header(query, "tail",
                      fuzz_format("%" PRIu32, tail ? wt_checksum(sent->items + sent->count - tail, tail) : 0));
    evhttp_add_header(query, "checksum", fuzz_format("%" PRIu32, wt_checksum(request->body, request->size)));
    wt_bytes_append(sent, request->body, request->size);
}

static void dispatch(struct collector *collector, const char *method, struct wt_request *request) {
    for (size_t i = 0; i < WT_COUNT(services); i++) {
        for (const struct wt_route *route = services[i]->routes; route->method; route++) {
            if (strcmp(route->method, method) != 0 || fnmatch(route->pattern, request->path, 0) != 0) continue;
            struct wt_reply reply = {WT_HTTP_OK, "application/json", fuzz_out(), ""};
            request->site = services[i] == &wt_service_viewer ? &site_without_runs : &site;
            if (fuzz_ok(route->handle(collector->contexts[i], request, &reply)) && strstr(reply.type, "json"))
                fuzz_expect_json();
            return;
        }
    }
}

static void take_request(struct collector *collector, struct wt_cursor bytes) {
    struct evkeyvalq headers, query;
    if (!read_head(bytes, &headers)) return;
    char *line = fuzz_line(&bytes);
    const char *method = fuzz_word(&line);
    struct evhttp_uri *address = evhttp_uri_parse_with_flags(fuzz_word(&line), EVHTTP_URI_NONCONFORMANT);
    while ((line = fuzz_line(&bytes)) && *line && strcmp(line, "\r") != 0) continue;
    const char *parameters = address ? evhttp_uri_get_query(address) : NULL;
    if (address && evhttp_parse_query_str(parameters ? parameters : "", &query) == 0) {
        const void *body = memcpy(fuzz_keep(malloc(wt_max(bytes.left, 1))), bytes.at, bytes.left);
        struct wt_request request = {&site, evhttp_uri_get_path(address), body, bytes.left, &headers, &query};
        FUZZ_CHECK(wt_keys_rights(&collector->keys, &request) <= WT_ACCESS_EITHER);
        add_checksums(collector, &request, &query);
        dispatch(collector, method, &request);
        evhttp_clear_headers(&query);
    }
    if (address) evhttp_uri_free(address);
    evhttp_clear_headers(&headers);
}

/* The parts are the file of keys, a run's rows, and then requests. */
void fuzz_collector(struct wt_cursor input) {
    struct collector collector = {.keys.path = "data/keys"};
    fuzz_write_part("data/keys", fuzz_part(&input));
    fuzz_write("data/configs/usual.conf", "", 0);
    fuzz_rows_write(fuzz_part(&input), "data/runs/stored");
    FUZZ_CHECK(wt_make_directories("data/runs") && wt_make_directories("data/streams"));
    fuzz_ok(wt_keys_refresh(&collector.keys));
    for (size_t i = 0; i < WT_COUNT(services); i++)
        if (services[i]->start) fuzz_must(services[i]->start(&site, &collector.contexts[i]));
    for (unsigned i = 0; i < MAX_REQUESTS && input.left; i++) take_request(&collector, fuzz_part(&input));
    for (size_t i = 0; i < WT_COUNT(services); i++)
        if (services[i]->stop) services[i]->stop(collector.contexts[i]);
    free(collector.keys.known.items);
    free(collector.sent.items);
}

/* ---- The clients ---- */

static void ignore_warning(void *context WT_UNUSED, const char *message WT_UNUSED) {}

static void push(struct wt_cursor rows) {
    /* The deadline has passed, so there is one round and no rest. */
    const struct wt_push push = {"tape",         "http://collector", "key",
                                 .owner_fd = -1, .deadline_ns = 1,   .warn = ignore_warning};
    struct wt_pushed pushed = {0};
    fuzz_rows_write(rows, "tape");
    fuzz_ok(wt_push(&push, &pushed));
    wt_intern_deinit(&pushed.runs);
}

static void run_errand(wt_errand_task *task) {
    static const char *const settings[][2] = {
        {"url", "http://collector"}, {"backend_url", "http://collector"},
        {"name", "usual"},           {"key_file", "key"},
        {"api_key", "secret"},       {"path", "key"},
        {"log_path", "logs"},        {"cursor_filename", "cursor"},
        {"max_retries", "1"},        {"all_sessions", "1"},
    };
    struct wt_bytes request = {0}, answer = {0};
    for (size_t i = 0; i < WT_COUNT(settings); i++) wt_errand_add(&request, settings[i][0], settings[i][1]);
    wt_errand_add_number(&request, "total_ns", 3600 * WT_SECOND);
    if (fuzz_ok(task(&request, &answer)) && task == wt_errand_gpufl_upload) {
        fwrite(answer.items, 1, answer.count, fuzz_out());
        fuzz_expect_json();
    }
    free(request.items);
    free(answer.items);
}

/* The first line names a client. The parts are its file of a key or its cursor, what it sends, and then replies. */
void fuzz_replies(struct wt_cursor input) {
    static const struct {
        const char *name;
        wt_errand_task *task;
    } errands[] = {{"config", wt_errand_config},
                   {"gpufl_config", wt_errand_gpufl_config},
                   {"upload", wt_errand_gpufl_upload},
                   {"trace", wt_errand_gpufl_trace}};
    const char *client = fuzz_line(&input);
    const struct wt_cursor own = fuzz_part(&input), sent = fuzz_part(&input);
    standins.replies = input;
    fuzz_write_part("key", own);
    fuzz_write_part("logs/cursor", own);
    fuzz_write_part("logs/app.device.log", sent);
    if (client && strcmp(client, "push") == 0) push(sent);
    for (size_t i = 0; client && i < WT_COUNT(errands); i++)
        if (strcmp(client, errands[i].name) == 0) run_errand(errands[i].task);
}
