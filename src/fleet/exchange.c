#include "fleet/exchange.h"

#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>
#include <fnmatch.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "render/json.h"
#include "view/server.h"

#define JSON "application/json"

struct exchange {
    struct wt_task task;
    struct wt_dispatcher *dispatcher;
    struct evhttp_request *http;
    struct wt_claim claim;
    struct evkeyvalq query;
    struct wt_request request;
    const struct wt_route *route;
    void *context;
    struct wt_reply reply; /* its status is 0 until there is one */
    char *body;
    size_t size;
};

/* Prints the error, unless one was printed in the last second, and frees it. For any thread. */
static void log_error(struct wt_error *error) {
    static _Atomic uint64_t last_second;
    const uint64_t second = wt_monotonic_ns() / WT_SECOND;
    if (error && atomic_exchange(&last_second, second) != second) fprintf(stderr, "warptape: %s\n", error->message);
    wt_error_free(error);
}

static unsigned status_of(const struct wt_error *error) {
    switch (error->code) {
    case WT_ERROR_USAGE:
    case WT_ERROR_FORMAT:
    case WT_ERROR_VERSION: return WT_HTTP_BAD_REQUEST;
    case WT_ERROR_NOT_FOUND: return WT_HTTP_NOT_FOUND;
    case WT_ERROR_STATE: return WT_HTTP_CONFLICT;
    case WT_ERROR_UNAVAILABLE: return WT_HTTP_UNAVAILABLE;
    default: return WT_HTTP_FAILED;
    }
}

static void fail(struct exchange *exchange, unsigned status, struct wt_error *error) {
    free(exchange->body);
    exchange->body = NULL;
    exchange->size = 0;
    exchange->reply = (struct wt_reply){.status = status, .type = JSON};
    struct wt_json json = {.out = open_memstream(&exchange->body, &exchange->size)};
    if (json.out) {
        wt_json_open(&json, NULL, '{');
        wt_json_text(&json, "error", error->message);
        wt_json_close(&json, '}');
        fclose(json.out);
    }
    if (status == WT_HTTP_FAILED || status == WT_HTTP_NO_SPACE)
        log_error(error);
    else
        wt_error_free(error);
}

static bool refuse(struct exchange *exchange, unsigned status, const char *message) {
    fail(exchange, status, wt_error_new(WT_ERROR_USAGE, "%s", message));
    return false;
}

void wt_exchange_work(struct wt_task *task) {
    struct exchange *exchange = (struct exchange *)task;
    struct wt_request *request = &exchange->request;
    struct wt_reply *reply = &exchange->reply;
    *reply = (struct wt_reply){WT_HTTP_OK, JSON, open_memstream(&exchange->body, &exchange->size), ""};
    struct wt_error *error =
        request->body && reply->out ? exchange->route->handle(exchange->context, request, reply) : wt_error_no_memory();
    const bool failed = reply->out && ferror(reply->out);
    if (reply->out && (fclose(reply->out) != 0 || failed) && !error) error = wt_error_no_memory();
    if (error) fail(exchange, reply->status == WT_HTTP_OK ? status_of(error) : reply->status, error);
}

static void add_headers(const struct wt_reply *reply, struct evkeyvalq *headers) {
    evhttp_add_header(headers, "Content-Type", reply->type);
    evhttp_add_header(headers, "Content-Security-Policy", WT_PAGE_POLICY "; form-action 'self'");
    for (size_t i = 0; i < WT_PAGE_GUARDS; i++) evhttp_add_header(headers, wt_page_guards[i][0], wt_page_guards[i][1]);
    if (*reply->location) evhttp_add_header(headers, "Location", reply->location);
    if (reply->status == WT_HTTP_UNAUTHORIZED)
        evhttp_add_header(headers, "WWW-Authenticate", "Basic realm=\"warptape: any name, and a read key\"");
    if (reply->status == WT_HTTP_TOO_MANY || reply->status == WT_HTTP_UNAVAILABLE)
        evhttp_add_header(headers, "Retry-After", "1");
}

void wt_exchange_finish(struct wt_task *task) {
    struct exchange *exchange = (struct exchange *)task;
    struct evhttp_request *http = exchange->http;
    if (!exchange->reply.status) refuse(exchange, WT_HTTP_UNAVAILABLE, "the collector is stopping");
    add_headers(&exchange->reply, evhttp_request_get_output_headers(http));
    /* Now, since a client that reads no replies would keep its requests in memory. */
    evbuffer_drain(evhttp_request_get_input_buffer(http), SIZE_MAX);
    /* libevent 2.1 would send the body after HEAD too. */
    if (evhttp_request_get_command(http) == EVHTTP_REQ_HEAD || !exchange->size ||
        evbuffer_add(evhttp_request_get_output_buffer(http), exchange->body, exchange->size) == 0)
        evhttp_send_reply(http, (int)exchange->reply.status, NULL, NULL);
    else
        evhttp_send_error(http, HTTP_INTERNAL, NULL);
    wt_connections_release(&exchange->dispatcher->connections, exchange->claim);
    evhttp_clear_headers(&exchange->query);
    free(exchange->body);
    free(exchange);
}

static const char *method_of(const struct evhttp_request *http) {
    switch (evhttp_request_get_command(http)) {
    case EVHTTP_REQ_GET:
    case EVHTTP_REQ_HEAD: return "GET";
    case EVHTTP_REQ_POST: return "POST";
    case EVHTTP_REQ_PUT: return "PUT";
    case EVHTTP_REQ_DELETE: return "DELETE";
    default: return "";
    }
}

static bool find_route(struct exchange *exchange) {
    bool other_method = false;
    for (size_t i = 0; i < exchange->dispatcher->services.count; i++) {
        const struct wt_started_service *started = &exchange->dispatcher->services.items[i];
        for (const struct wt_route *route = started->service->routes; route && route->method; route++) {
            if (fnmatch(route->pattern, exchange->request.path, 0) != 0) continue;
            other_method = true;
            if (strcmp(route->method, method_of(exchange->http)) != 0) continue;
            exchange->route = route;
            exchange->context = started->context;
            return true;
        }
    }
    return other_method ? refuse(exchange, WT_HTTP_NOT_ALLOWED, "this route takes another method")
                        : refuse(exchange, WT_HTTP_NOT_FOUND, "this collector has no such route");
}

unsigned wt_exchange_rights(void *dispatcher, const struct evkeyvalq *headers) {
    struct wt_keys *keys = &((struct wt_dispatcher *)dispatcher)->keys;
    log_error(wt_keys_refresh(keys));
    return keys->required ? wt_keys_rights(keys, &(struct wt_request){.headers = headers}) : WT_ACCESS_EITHER;
}

/* A browser sends what it has, loopback or a remembered key, on behalf of any site. */
static bool admit(struct exchange *exchange) {
    const struct wt_request *request = &exchange->request;
    const enum wt_access access = exchange->route->access;
    if (access == WT_ACCESS_OPEN) return true;
    if (strcmp(exchange->route->method, "GET") != 0 && wt_request_header(request, "Origin"))
        return refuse(exchange, WT_HTTP_FORBIDDEN, "a web page cannot write to a collector");
    const unsigned rights = wt_exchange_rights(exchange->dispatcher, request->headers);
    if (!exchange->dispatcher->keys.required)
        return wt_is_loopback_name(wt_request_header(request, "Host")) ||
               refuse(exchange, WT_HTTP_FORBIDDEN,
                      "without keys, a collector answers only as 127.0.0.1 or localhost; see `warptape serve --help`");
    if (rights & access) return true;
    if (!rights) return refuse(exchange, WT_HTTP_UNAUTHORIZED, WT_NO_KEY_MESSAGE);
    return refuse(exchange, WT_HTTP_FORBIDDEN,
                  access == WT_ACCESS_READ ? "this needs a read key, not a write key" : WT_READ_KEY_MESSAGE);
}

static bool parse(struct exchange *exchange) {
    const struct evhttp_uri *address = evhttp_request_get_evhttp_uri(exchange->http);
    const char *path = evhttp_uri_get_path(address), *query = evhttp_uri_get_query(address);
    /* On the loop's thread, since the heap of each worker would keep room for the largest body that it had met. */
    struct evbuffer *input = evhttp_request_get_input_buffer(exchange->http);
    const size_t size = evbuffer_get_length(input);
    exchange->request = (struct wt_request){.site = exchange->dispatcher->site,
                                            .body = size ? evbuffer_pullup(input, -1) : (const uint8_t *)"",
                                            .size = size,
                                            .path = path ? path : "",
                                            .headers = evhttp_request_get_input_headers(exchange->http),
                                            .query = &exchange->query};
    return evhttp_parse_query_str(query ? query : "", &exchange->query) == 0 ||
           refuse(exchange, WT_HTTP_BAD_REQUEST, "the query is not of the form name=value&name=value");
}

void wt_exchange_begin(struct evhttp_request *http, void *dispatcher) {
    struct wt_dispatcher *to = dispatcher;
    struct exchange *exchange = calloc(1, sizeof *exchange);
    struct wt_claim claim;
    if (!exchange || !wt_connections_claim(&to->connections, http, &claim)) {
        free(exchange);
        evhttp_send_error(http, HTTP_SERVUNAVAIL, NULL);
        return;
    }
    *exchange = (struct exchange){.dispatcher = to, .http = http, .claim = claim};
    if (parse(exchange) && find_route(exchange) && admit(exchange))
        wt_workers_submit(exchange->route->access == WT_ACCESS_READ ? to->readers : to->writers, &exchange->task);
    else
        wt_exchange_finish(&exchange->task);
}
