/* Serves a view to whoever has its link. */
#ifndef WT_VIEW_SERVER_H
#define WT_VIEW_SERVER_H

#include "view/view.h"

enum { WT_TOKEN_DIGITS = 32 };

struct wt_server {
    uint16_t port;
    char token[WT_TOKEN_DIGITS + 1]; /* the first part of every path: other users can reach loopback too */
    /* A path that leads to the token once. They can also read the arguments of the browser that is started. */
    char ticket[WT_TOKEN_DIGITS + 1];

    struct wt_view *view;
    struct wt_http *http;
    char home[WT_TOKEN_DIGITS + 3];
    bool ticket_used;
};

/* A port of 0 takes a free one. */
struct wt_error *wt_server_start(struct wt_server *server, struct wt_view *view, uint16_t port);
/* Accepts a zeroed one. */
void wt_server_stop(struct wt_server *server);

#endif
