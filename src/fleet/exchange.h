/* One request, from its arrival to its reply: the route, the key check, the handler. */
#ifndef WT_FLEET_EXCHANGE_H
#define WT_FLEET_EXCHANGE_H

#include "fleet/connections.h"
#include "fleet/keys.h"
#include "fleet/workers.h"

struct wt_started_service {
    const struct wt_service *service;
    void *context;
};

struct wt_dispatcher {
    const struct wt_site *site;
    WT_ARRAY(struct wt_started_service) services;
    struct wt_keys keys;
    struct wt_connections connections;
    struct wt_workers *readers, *writers;
};

/* libevent's callback for every request. */
void wt_exchange_begin(struct evhttp_request *http, void *dispatcher);
/* For wt_connections. Where no keys are needed, everyone has all. */
unsigned wt_exchange_rights(void *dispatcher, const struct evkeyvalq *headers);
/* The workers' two. */
void wt_exchange_work(struct wt_task *task);
void wt_exchange_finish(struct wt_task *task);

#endif
