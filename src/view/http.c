#include "view/http.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { BACKLOG = 64, IDLE_SECONDS = 60, MAX_REQUEST_BYTES = 64 << 10 };

struct wt_http {
    struct event_base *loop;
    struct evhttp *server;
    int stop_fd; /* an eventfd: the loop has no locks, so no other thread may call it */
    struct event *stopping;
    pthread_t thread;
    bool running;
    wt_http_handler *handle;
    void *context;
};

static const char *parameter(void *query, const char *name) { return evhttp_find_header(query, name); }

static bool fill_reply(struct evhttp_request *exchange, const struct wt_http_response *response) {
    for (size_t i = 0; i < WT_MAX_HEADERS && response->headers[i][0]; i++)
        if (evhttp_add_header(evhttp_request_get_output_headers(exchange), response->headers[i][0],
                              response->headers[i][1]))
            return false;
    /* libevent 2.1 would send the body after HEAD too. */
    return evhttp_request_get_command(exchange) == EVHTTP_REQ_HEAD ||
           evbuffer_add(evhttp_request_get_output_buffer(exchange), response->body, response->size) == 0;
}

static void respond(struct evhttp_request *exchange, void *context) {
    const struct wt_http *http = context;
    const struct evhttp_uri *address = evhttp_request_get_evhttp_uri(exchange);
    const char *path = evhttp_uri_get_path(address), *text = evhttp_uri_get_query(address);
    struct evkeyvalq query;
    if (evhttp_parse_query_str(text ? text : "", &query) != 0) {
        evhttp_send_error(exchange, HTTP_BADREQUEST, NULL);
        return;
    }
    const struct wt_http_request request = {
        .reads = evhttp_request_get_command(exchange) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD),
        .path = path ? path : "",
        .host = evhttp_find_header(evhttp_request_get_input_headers(exchange), "Host"),
        .parameter = parameter,
        .context = &query,
    };
    struct wt_http_response response = {0};
    http->handle(http->context, &request, &response);
    if (response.body && fill_reply(exchange, &response))
        evhttp_send_reply(exchange, (int)response.status, NULL, NULL);
    else
        evhttp_send_error(exchange, HTTP_INTERNAL, NULL);
    free(response.body);
    evhttp_clear_headers(&query);
}

static struct wt_error *bind_to(const struct addrinfo *address, const char *host, uint16_t *port, const char *remedy,
                                int *listener) {
    /* The port is in the same place for IPv6. */
    struct sockaddr_in *bound = (struct sockaddr_in *)address->ai_addr;
    socklen_t size = address->ai_addrlen;
    bound->sin_port = htons(*port);
    const int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, address->ai_addr, size) == 0 && listen(fd, BACKLOG) == 0 &&
        getsockname(fd, address->ai_addr, &size) == 0) {
        *port = ntohs(bound->sin_port);
        *listener = fd;
        return NULL;
    }
    struct wt_error *error = *port ? wt_error_system("%s to get a free one; %s:%u cannot be used", remedy, host, *port)
                                   : wt_error_system("no port of %s can be used", host);
    if (fd >= 0) close(fd);
    return error;
}

static struct wt_error *listen_on(const char *host, uint16_t *port, const char *remedy, int *listener) {
    struct addrinfo *found;
    const int failure = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure)
        return wt_error_new(WT_ERROR_USAGE, "'%s' is no address of this host: %s", host, gai_strerror(failure));
    struct wt_error *error = bind_to(found, host, port, remedy, listener);
    freeaddrinfo(found);
    return error;
}

static void leave_loop(evutil_socket_t fd WT_UNUSED, short events WT_UNUSED, void *loop) { event_base_loopbreak(loop); }

static void *run_loop(void *loop) {
    event_base_dispatch(loop);
    return NULL;
}

/* Takes over the listener. */
static bool start_loop(struct wt_http *http, int listener) {
    if (!(http->loop = event_base_new()) || !(http->server = evhttp_new(http->loop)) ||
        evhttp_accept_socket(http->server, listener) != 0) {
        close(listener);
        return false;
    }
    evhttp_set_timeout(http->server, IDLE_SECONDS);
    evhttp_set_max_headers_size(http->server, MAX_REQUEST_BYTES);
    evhttp_set_max_body_size(http->server, MAX_REQUEST_BYTES);
    evhttp_set_gencb(http->server, respond, http);
    if ((http->stop_fd = eventfd(0, EFD_CLOEXEC)) < 0 ||
        !(http->stopping = event_new(http->loop, http->stop_fd, EV_READ, leave_loop, http->loop)) ||
        event_add(http->stopping, NULL) != 0)
        return false;
    errno = pthread_create(&http->thread, NULL, run_loop, http->loop);
    return http->running = !errno;
}

static struct wt_error *start(const char *host, uint16_t *port, const char *remedy, wt_http_handler *handle,
                              void *context, struct wt_http **started) {
    struct wt_http *http = malloc(sizeof *http);
    if (!http) return wt_error_no_memory();
    *http = (struct wt_http){.stop_fd = -1, .handle = handle, .context = context};
    int listener = -1;
    struct wt_error *error = listen_on(host, port, remedy, &listener);
    if (!error && !start_loop(http, listener)) error = wt_error_system("the server cannot start");
    if (error)
        wt_http_stop(http);
    else
        *started = http;
    return error;
}

struct wt_error *wt_http_start(uint16_t *port, wt_http_handler *handle, void *context, struct wt_http **started) {
    return start("127.0.0.1", port, "leave --port out", handle, context, started);
}

struct wt_error *wt_http_start_at(const char *host, uint16_t *port, wt_http_handler *handle, void *context,
                                  struct wt_http **started) {
    return start(host, port, "give --port 0", handle, context, started);
}

void wt_http_stop(struct wt_http *http) {
    if (!http) return;
    if (http->running) {
        eventfd_write(http->stop_fd, 1);
        pthread_join(http->thread, NULL);
    }
    if (http->stopping) event_free(http->stopping);
    if (http->stop_fd >= 0) close(http->stop_fd);
    if (http->server) evhttp_free(http->server);
    if (http->loop) event_base_free(http->loop);
    free(http);
}
