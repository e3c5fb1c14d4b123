/* Bounds a server's connections, and the bytes of requests that it holds, neither of which libevent 2.1 does.
 *
 * - A request that shows no write key is no longer than a head may be, and takes nothing of `max_bytes`.
 * - Bodies are read in turns. The others wait in the kernel, so memory does not follow the number of senders.
 * - A connection that has shown no key gives way to a new one.
 *
 * A connection beyond a limit is told so at once, and what it still sends is thrown away. Only the loop's thread may
 * call these.
 */
#ifndef WT_FLEET_CONNECTIONS_H
#define WT_FLEET_CONNECTIONS_H

#include <event2/http.h>
#include <sys/queue.h>

#include "base/map.h"

TAILQ_HEAD(wt_connection_queue, wt_connection);

struct wt_connections {
    uint64_t max_count, max_bytes;
    int64_t free_turns; /* negative while slow bodies that have arrived make up for theirs */
    unsigned (*rights_of)(void *context, const struct evkeyvalq *headers); /* bits of wt_access */
    void *context;

    uint64_t count, refused, bytes;
    struct evconnlistener *listener; /* NULL once the server is being freed */
    struct wt_map by_channel;
    struct wt_connection_queue strangers, waiting; /* the oldest first */
};

/* What a request holds from its arrival to its reply. */
struct wt_claim {
    uint64_t bytes;
    bool turn;
};

/* Refused connections that may linger. Beyond that, new ones wait in the kernel. */
enum { WT_MAX_REFUSED = 256 };

/* With the first group of members set. */
void wt_connections_attach(struct wt_connections *connections, struct evhttp *server);
/* For a request that has arrived. False if its connection was refused. */
bool wt_connections_claim(struct wt_connections *connections, struct evhttp_request *request, struct wt_claim *claim);
void wt_connections_release(struct wt_connections *connections, struct wt_claim claim);

#endif
