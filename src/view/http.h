/* An HTTP server with one thread. */
#ifndef WT_VIEW_HTTP_H
#define WT_VIEW_HTTP_H

#include "base/error.h"

struct wt_http;

struct wt_http_request {
    bool reads; /* its method is GET or HEAD */
    const char *path;
    const char *host;                                          /* NULL without that header */
    const char *(*parameter)(void *context, const char *name); /* of the query; NULL if it was not given */
    void *context;
};

enum { WT_MAX_HEADERS = 10 };

struct wt_http_response {
    unsigned status;
    const char *headers[WT_MAX_HEADERS][2]; /* up to one without a name; they must outlast the call */
    char *body;                             /* from malloc, and the server's to free; NULL if memory ran out */
    size_t size;
};

typedef void wt_http_handler(void *context, const struct wt_http_request *request, struct wt_http_response *response);

/* On the loopback interface. A port of 0 takes a free one, and becomes that. */
struct wt_error *wt_http_start(uint16_t *port, wt_http_handler *handle, void *context, struct wt_http **started);
/* Likewise on any address of this host. */
struct wt_error *wt_http_start_at(const char *host, uint16_t *port, wt_http_handler *handle, void *context,
                                  struct wt_http **started);
/* Waits for the handler. Accepts NULL. */
void wt_http_stop(struct wt_http *http);

#endif
