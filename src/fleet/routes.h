/* What a collector answers: tables of routes. The server checks the key and the limits before it calls a handler. */
#ifndef WT_FLEET_ROUTES_H
#define WT_FLEET_ROUTES_H

#include <stdio.h>

#include "base/error.h"

enum wt_http_status {
    WT_HTTP_OK = 200,
    WT_HTTP_SEE_OTHER = 303,
    WT_HTTP_BAD_REQUEST = 400,
    WT_HTTP_UNAUTHORIZED = 401,
    WT_HTTP_FORBIDDEN = 403,
    WT_HTTP_NOT_FOUND = 404,
    WT_HTTP_NOT_ALLOWED = 405,
    WT_HTTP_TIMEOUT = 408,
    WT_HTTP_CONFLICT = 409,
    WT_HTTP_GONE = 410,
    WT_HTTP_TOO_LARGE = 413,
    WT_HTTP_TOO_MANY = 429,
    WT_HTTP_FAILED = 500,
    WT_HTTP_UNAVAILABLE = 503,
    WT_HTTP_NO_SPACE = 507,
};

/* The keys that a route takes, from `Authorization: Bearer`, `X-API-Key`, or the password of `Authorization: Basic`.
 * Routes for read keys have threads of their own, so that they never hold up a sender. */
enum wt_access { WT_ACCESS_OPEN, WT_ACCESS_READ = 1, WT_ACCESS_WRITE = 2, WT_ACCESS_EITHER = 3 };

#define WT_NO_KEY_MESSAGE "the API key is missing or unknown"
#define WT_READ_KEY_MESSAGE "this needs a write key, not a read key"

/* What `warptape serve` was told. */
struct wt_site {
    const char *data; /* the directory of fleet/store.h */
    uint64_t max_body_bytes, max_connections;
    uint64_t max_unpacked_bytes; /* for a handler that unpacks a body to enforce */
    uint64_t max_age_ns;         /* of segments; 0 for no limit */
    const char *clickhouse;      /* its address, which may hold a password; NULL for none */
    uint64_t retention_ns;       /* of rollups; 0 for ever */
    uint64_t min_free_bytes;     /* absent to follow the size of the disk */
};

struct wt_request {
    const struct wt_site *site;
    const char *path; /* as it was sent, so still percent-encoded, and without the query */
    const uint8_t *body;
    size_t size;
    const struct evkeyvalq *headers, *query;
};

/* NULL if it was not sent. Parameters are decoded. */
const char *wt_request_header(const struct wt_request *request, const char *name);
const char *wt_request_parameter(const struct wt_request *request, const char *name);

struct wt_reply {
    unsigned status;    /* 200 at first */
    const char *type;   /* JSON at first; it must outlast the call */
    FILE *out;          /* takes the body */
    char location[128]; /* for a redirect; empty at first */
};

/* Handlers run on several threads at once, and may block. An error replaces the body with {"error": message}. Unless
 * the handler has set a status, that is 400 for USAGE, FORMAT and VERSION, 404 for NOT_FOUND, 409 for STATE, 503 for
 * UNAVAILABLE, and otherwise 500, which is also logged. */
struct wt_route {
    const char *method;  /* GET also answers HEAD */
    const char *pattern; /* for fnmatch, where `*` also matches slashes; the first route that matches is taken */
    enum wt_access access;
    struct wt_error *(*handle)(void *context, const struct wt_request *request, struct wt_reply *reply);
};

/* A part of the collector. cli/serve.c lists them. */
struct wt_service {
    const struct wt_route *routes; /* up to one without a method */
    /* Both may be NULL. `start` runs before the first request, with the data directory made and locked, and gives the
     * handlers' context. `stop` runs after the last. */
    struct wt_error *(*start)(const struct wt_site *site, void **context);
    void (*stop)(void *context);
};

/* For a handler that is about to store `bytes`: an error, and the status 507, if the disk would lose its reserve. */
struct wt_error *wt_request_check_room(const struct wt_request *request, uint64_t bytes, struct wt_reply *reply);

#endif
