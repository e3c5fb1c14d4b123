#include "fleet/connections.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "fleet/head.h"
#include "fleet/routes.h"

/* To close at once would reset a client that is still sending, before it has read why. */
static const struct timeval linger = {2, 0};
/* A slower body goes on arriving, but holds up no other. */
static const struct timeval longest_turn = {0, 100000};
/* What is read at a time without a turn. It fits the smallest of libevent's blocks. */
enum { SMALL_READ_BYTES = 960, FULL_READ = 0 };

static const struct refusal {
    const char *status, *header, *message;
} busy = {"429 Too Many Requests", "Retry-After: 1\r\n", "the collector is busy"},
  no_key = {"401 Unauthorized", "", WT_NO_KEY_MESSAGE}, read_key = {"403 Forbidden", "", WT_READ_KEY_MESSAGE},
  long_head = {"431 Request Header Fields Too Large", "", "the headers are over 16 KiB or 128 lines"};

enum stage { BEGINNING, WAITING, IN_TURN, SLOW, REFUSED };

struct wt_connection {
    struct wt_connections *all;
    struct bufferevent *channel;
    struct evhttp_connection *http;
    struct event *timer;               /* for adopting it, for ending its turn, and for ending it once it is refused */
    struct wt_connection_queue *queue; /* which it is in, if any */
    TAILQ_ENTRY(wt_connection) link;

    /* Of the request that is arriving. */
    enum stage stage;
    struct wt_head head;
    unsigned rights;
    uint64_t bytes; /* its part of all->bytes */
};

static void move_to(struct wt_connection *connection, struct wt_connection_queue *queue) {
    if (connection->queue) TAILQ_REMOVE(connection->queue, connection, link);
    if ((connection->queue = queue)) TAILQ_INSERT_TAIL(queue, connection, link);
}

static void give_turns(struct wt_connections *all) {
    for (struct wt_connection *next; all->free_turns > 0 && (next = TAILQ_FIRST(&all->waiting)); all->free_turns--) {
        move_to(next, NULL);
        next->stage = IN_TURN;
        event_add(next->timer, &longest_turn);
        bufferevent_set_max_single_read(next->channel, FULL_READ);
        bufferevent_enable(next->channel, EV_READ);
    }
}

/* Returns whether it had a turn, which is then the caller's to release. */
static bool leave_stage(struct wt_connection *connection, enum stage next) {
    const bool had_turn = connection->stage == IN_TURN;
    if (had_turn) event_del(connection->timer);
    if (connection->stage == WAITING || next == REFUSED) move_to(connection, NULL);
    connection->stage = next;
    return had_turn;
}

void wt_connections_release(struct wt_connections *connections, struct wt_claim claim) {
    connections->bytes -= claim.bytes;
    connections->free_turns += claim.turn;
    give_turns(connections);
}

static void refuse(struct wt_connection *connection, const struct refusal *why) {
    struct wt_connections *all = connection->all;
    char reply[512];
    const int size =
        snprintf(reply, sizeof reply,
                 "HTTP/1.1 %s\r\n%sConnection: close\r\nContent-Type: application/json\r\n"
                 "Content-Length: %zu\r\n\r\n{\"error\":\"%s\"}\n",
                 why->status, why->header, strlen("{\"error\":\"\"}\n") + strlen(why->message), why->message);
    const int fd = bufferevent_getfd(connection->channel);
    send(fd, reply, (size_t)size, MSG_NOSIGNAL);
    shutdown(fd, SHUT_WR);
    wt_connections_release(all, (struct wt_claim){.turn = leave_stage(connection, REFUSED)});
    bufferevent_set_max_single_read(connection->channel, FULL_READ);
    event_add(connection->timer, &linger);
    all->count--;
    if (++all->refused == WT_MAX_REFUSED) evconnlistener_disable(all->listener);
}

static bool may_write(const struct wt_connection *connection) { return connection->rights & WT_ACCESS_WRITE; }

static void look_for_key(struct wt_connection *connection, size_t added) {
    struct wt_connections *all = connection->all;
    struct evkeyvalq headers;
    if (!wt_head_add(&connection->head, bufferevent_get_input(connection->channel), added, &headers)) return;
    if ((connection->rights = all->rights_of(all->context, &headers))) move_to(connection, NULL);
    evhttp_clear_headers(&headers);
}

static void take_input(struct wt_connection *connection, size_t added) {
    struct wt_connections *all = connection->all;
    if (!may_write(connection)) look_for_key(connection, added);
    if (!may_write(connection)) {
        if (wt_head_is_too_long(&connection->head))
            refuse(connection, !connection->head.whole ? &long_head : connection->rights ? &read_key : &no_key);
    } else if (all->bytes + added > all->max_bytes) {
        refuse(connection, &busy);
    } else {
        all->bytes += added;
        connection->bytes += added;
        if (connection->stage != BEGINNING || connection->bytes < SMALL_READ_BYTES) return;
        connection->stage = WAITING;
        bufferevent_disable(connection->channel, EV_READ);
        move_to(connection, &all->waiting);
        give_turns(all);
    }
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context) {
    struct wt_connection *connection = context;
    if (!change->n_added) return;
    if (connection->stage != REFUSED) take_input(connection, change->n_added);
    if (connection->stage != REFUSED) return;
    /* libevent keeps the chunks that it has taken of a chunked body until the connection ends. */
    const uint64_t freed = wt_min(connection->bytes, evbuffer_get_length(input));
    connection->bytes -= freed;
    connection->all->bytes -= freed;
    evbuffer_drain(input, SIZE_MAX);
}

static void forget(struct evhttp_connection *http WT_UNUSED, void *context) {
    struct wt_connection *connection = context;
    struct wt_connections *all = connection->all;
    evbuffer_remove_cb(bufferevent_get_input(connection->channel), on_input, connection);
    wt_map_take(&all->by_channel, (uintptr_t)connection->channel);
    if (connection->stage != REFUSED)
        all->count--;
    else if (all->refused-- == WT_MAX_REFUSED && all->listener)
        evconnlistener_enable(all->listener);
    wt_connections_release(all, (struct wt_claim){connection->bytes, leave_stage(connection, REFUSED)});
    wt_head_reset(&connection->head);
    event_free(connection->timer);
    free(connection);
}

/* libevent 2.1 shows a connection only with its first whole request. Until then it is known as the argument of its
 * channel's callbacks, which are set after make_channel has returned. */
static void adopt(struct wt_connection *connection) {
    struct wt_connections *all = connection->all;
    struct bufferevent *channel = connection->channel;
    void *http = NULL;
    bufferevent_getcb(channel, NULL, NULL, NULL, &http);
    all->count++;
    if ((connection->http = http)) {
        evhttp_connection_set_closecb(http, forget, connection);
        bufferevent_set_max_single_read(channel, SMALL_READ_BYTES);
        move_to(connection, &all->strangers);
        if (!evbuffer_add_cb(bufferevent_get_input(channel), on_input, connection) ||
            !wt_map_put(&all->by_channel, (uintptr_t)channel, (uintptr_t)connection))
            refuse(connection, &busy);
        else if (all->count > all->max_count)
            refuse(TAILQ_FIRST(&all->strangers), &busy);
    } else {
        forget(NULL, connection);
    }
    bufferevent_decref(channel);
}

static void on_timer(evutil_socket_t fd WT_UNUSED, short events WT_UNUSED, void *context) {
    struct wt_connection *connection = context;
    if (!connection->http)
        adopt(connection);
    else if (connection->stage == REFUSED)
        shutdown(bufferevent_getfd(connection->channel), SHUT_RDWR); /* libevent then frees it, when it is safe to */
    else
        wt_connections_release(connection->all, (struct wt_claim){.turn = leave_stage(connection, SLOW)});
}

static struct bufferevent *make_channel(struct event_base *loop, void *all) {
    struct bufferevent *channel = bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE);
    struct wt_connection *connection = channel ? calloc(1, sizeof *connection) : NULL;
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
    TAILQ_INIT(&connections->strangers);
    TAILQ_INIT(&connections->waiting);
    evhttp_set_bevcb(server, make_channel, connections);
}

bool wt_connections_claim(struct wt_connections *connections, struct evhttp_request *request, struct wt_claim *claim) {
    struct bufferevent *channel = evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    const uint64_t found = wt_map_get(&connections->by_channel, (uintptr_t)channel);
    struct wt_connection *connection = (struct wt_connection *)(uintptr_t)found; /* NOLINT(performance-no-int-to-ptr) */
    if (found == WT_ABSENT || connection->stage == REFUSED) return false;
    const bool slow = connection->stage == SLOW;
    connections->free_turns -= slow;
    *claim = (struct wt_claim){connection->bytes, leave_stage(connection, BEGINNING) || slow};
    connection->bytes = connection->rights = 0;
    bufferevent_set_max_single_read(channel, SMALL_READ_BYTES);
    wt_head_reset(&connection->head);
    /* Behind a proxy, the next request may be another client's. Its start may be here already. */
    look_for_key(connection, evbuffer_get_length(bufferevent_get_input(channel)));
    return true;
}
