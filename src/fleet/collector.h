/* The server of `warptape serve`. One thread does the network, and workers run the handlers. */
#ifndef WT_FLEET_COLLECTOR_H
#define WT_FLEET_COLLECTOR_H

#include "fleet/routes.h"

struct wt_collector;

struct wt_collector_options {
    struct wt_site site;
    const char *keys;    /* the file, which need not exist on loopback */
    const char *address; /* a name or a number */
    uint64_t port;       /* 0 takes a free one */
    uint64_t max_buffered_bytes;
    const struct wt_service *const *services; /* up to a NULL */
};

/* Locks the data directory, listens and starts the services. The options must outlast the collector. */
struct wt_error *wt_collector_open(const struct wt_collector_options *options, struct wt_collector **opened);
const char *wt_collector_url(const struct wt_collector *collector);
/* Serves until `stop_fd` can be read. */
struct wt_error *wt_collector_run(struct wt_collector *collector, int stop_fd);
/* Accepts NULL. */
void wt_collector_close(struct wt_collector *collector);

/* Takes segments, lists runs, opens them in the viewer, and deletes old ones. */
extern const struct wt_service wt_service_tapes, wt_service_runs, wt_service_viewer, wt_service_expiry;

#endif
