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

/* ---- For any server of the page ---- */

/* Its Content-Security-Policy, but for form-action, and its other headers. */
#define WT_PAGE_POLICY                                                                                                 \
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; "    \
    "frame-ancestors 'none'; require-trusted-types-for 'script'"
enum { WT_PAGE_GUARDS = 5 };
extern const char *const wt_page_guards[WT_PAGE_GUARDS][2];

/* Of a Host header, which may be NULL. Another name for this address is a site that has pointed its own at it. A tunnel
 * may change the port. */
bool wt_is_loopback_name(const char *host);
/* The text and type of a file of web/, where "" is the page itself. NULL if there is none. */
const char *wt_page_file(const char *name, const char **type);

#endif
