#include "fleet/connections.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <sys/socket.h>

/* To close at once would reset a client that is still sending, before it has read why. */
static const struct timeval linger = {2, 0};

struct connection {
    struct wt_connections *all;
    struct bufferevent *channel;
    struct evhttp_connection *http;
    struct event *timer; /* for adopting it, and for ending it once it is refused */
    uint64_t bytes;      /* of the request that is arriving */
    bool refused;
};

static void refuse(struct connection *connection) {
    static const char reply[] = "HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nConnection: close\r\n"
                                "Content-Type: application/json\r\nContent-Length: 34\r\n\r\n"
                                "{\"error\":\"the collector is busy\"}\n";
    struct wt_connections *all = connection->all;
    const int fd = bufferevent_getfd(connection->channel);
    send(fd, reply, sizeof reply - 1, MSG_NOSIGNAL);
    shutdown(fd, SHUT_WR);
    event_add(connection->timer, &linger);
    connection->refused = true;
    all->count--;
    if (++all->refused == WT_MAX_REFUSED) evconnlistener_disable(all->listener);
}

static void count_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context) {
    struct connection *connection = context;
    struct wt_connections *all = connection->all;
    if (!change->n_added) return;
    if (!connection->refused && all->bytes + change->n_added > all->max_bytes) refuse(connection);
    if (connection->refused) {
        evbuffer_drain(input, evbuffer_get_length(input));
        all->bytes -= connection->bytes;
        connection->bytes = 0;
    } else {
        all->bytes += change->n_added;
        connection->bytes += change->n_added;
    }
}

static void forget(struct evhttp_connection *http WT_UNUSED, void *context) {
    struct connection *connection = context;
    struct wt_connections *all = connection->all;
    evbuffer_remove_cb(bufferevent_get_input(connection->channel), count_input, connection);
    wt_map_take(&all->by_channel, (uintptr_t)connection->channel);
    all->bytes -= connection->bytes;
    if (!connection->refused)
        all->count--;
    else if (all->refused-- == WT_MAX_REFUSED && all->listener)
        evconnlistener_enable(all->listener);
    event_free(connection->timer);
    free(connection);
}

/* libevent 2.1 shows a connection only with its first whole request. Until then it is known as the argument of its
 * channel's callbacks, which are set after make_channel has returned. */
static void adopt(struct connection *connection) {
    struct wt_connections *all = connection->all;
    struct bufferevent *channel = connection->channel;
    void *http = NULL;
    bufferevent_getcb(channel, NULL, NULL, NULL, &http);
    all->count++;
    if ((connection->http = http)) {
        evhttp_connection_set_closecb(http, forget, connection);
        if (!evbuffer_add_cb(bufferevent_get_input(channel), count_input, connection) ||
            !wt_map_put(&all->by_channel, (uintptr_t)channel, (uintptr_t)connection) || all->count > all->max_count)
            refuse(connection);
    } else {
        forget(NULL, connection);
    }
    bufferevent_decref(channel);
}

static void on_timer(evutil_socket_t fd WT_UNUSED, short events WT_UNUSED, void *context) {
    struct connection *connection = context;
    if (connection->http)
        shutdown(bufferevent_getfd(connection->channel), SHUT_RDWR); /* libevent then frees it, when it is safe to */
    else
        adopt(connection);
}

static struct bufferevent *make_channel(struct event_base *loop, void *all) {
    struct bufferevent *channel = bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE);
    struct connection *connection = channel ? calloc(1, sizeof *connection) : NULL;
    if (!connection || !(connection->timer = evtimer_new(loop, on_timer, connection))) {
        free(connection);
        return channel;
    }
    connection->all = all;
    connection->channel = channel;
    bufferevent_incref(channel);
    event_active(connection->timer, EV_TIMEOUT, 1); /* before the loop looks for input again */
    return channel;
}

void wt_connections_attach(struct wt_connections *connections, struct evhttp *server) {
    evhttp_set_bevcb(server, make_channel, connections);
}

uint64_t wt_connections_claim(struct wt_connections *connections, struct evhttp_request *request) {
    const struct bufferevent *channel = evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    const uint64_t found = wt_map_get(&connections->by_channel, (uintptr_t)channel);
    struct connection *connection = (struct connection *)(uintptr_t)found; /* NOLINT(performance-no-int-to-ptr) */
    if (found == WT_ABSENT || connection->refused) return WT_ABSENT;
    const uint64_t bytes = connection->bytes;
    connection->bytes = 0;
    return bytes;
}
