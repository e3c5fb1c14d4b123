/* Bounds a server's connections, and the bytes of requests that it holds, neither of which libevent 2.1 does.
 *
 * A connection beyond either limit is told 429 at once, and what it still sends is thrown away. Only the loop's thread
 * may call these.
 */
#ifndef WT_FLEET_CONNECTIONS_H
#define WT_FLEET_CONNECTIONS_H

#include <event2/http.h>

#include "base/map.h"

struct wt_connections {
    uint64_t max_count, max_bytes;
    uint64_t count, refused, bytes;
    struct evconnlistener *listener; /* NULL once the server is being freed */
    struct wt_map by_channel;
};

/* Refused connections that may linger. Beyond that, new ones wait in the kernel. */
enum { WT_MAX_REFUSED = 256 };

/* With the limits and the listener set. */
void wt_connections_attach(struct wt_connections *connections, struct evhttp *server);
/* For a request that has arrived: gives the bytes that it holds, which the caller takes off `bytes` after replying.
 * Absent if its connection was refused. */
uint64_t wt_connections_claim(struct wt_connections *connections, struct evhttp_request *request);

#endif
