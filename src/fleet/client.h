/* An HTTP and HTTPS client: the machine's own libcurl, loaded when the first one is made.
 *
 * A client keeps its connection open, and is for one thread at a time. It follows no redirect, so a key goes only where
 * the user said. Certificates are always checked: against the file that WARPTAPE_CA_FILE, CURL_CA_BUNDLE or
 * SSL_CERT_FILE names, or else the machine's.
 */
#ifndef WT_FLEET_CLIENT_H
#define WT_FLEET_CLIENT_H

#include "base/array.h"
#include "base/error.h"

enum { WT_QUOTE_BYTES = 256, WT_HEADER_BYTES = 64 };

struct wt_client;

struct wt_client_request {
    const char *method, *url;
    const char *const *headers; /* each "Name: value", up to a NULL; may be NULL */
    const char *key;            /* sent as a bearer's, unless NULL or empty */
    const void *body;           /* NULL for none */
    size_t size;
    uint64_t timeout_ns;       /* for all of it; with 0, it fails only after 10 s to connect or 60 s without progress */
    const char *wanted_header; /* the name of one that the reply may have, or NULL */
};

/* It lasts until the client's next request. */
struct wt_client_reply {
    unsigned status;
    const char *body; /* followed by a NUL; at most 256 MiB */
    size_t size;
    uint64_t retry_after_ns;      /* 0 without that header */
    char header[WT_HEADER_BYTES]; /* the wanted one's value, cut to fit; empty without it */
};

/* WT_ERROR_UNAVAILABLE, with the remedy, if there is no libcurl. */
struct wt_error *wt_client_create(struct wt_client **client);
/* Accepts NULL. */
void wt_client_destroy(struct wt_client *client);
/* Any status is a success. WT_ERROR_SYSTEM means that no reply came, and that trying again may help; WT_ERROR_USAGE
 * that the address or its certificate is wrong. A message names the host, and nothing else of the URL. */
struct wt_error *wt_client_send(struct wt_client *client, const struct wt_client_request *request,
                                struct wt_client_reply *reply);

/* Appends `text`, percent-encoded, and no NUL. */
void wt_url_encode(struct wt_bytes *out, const char *text);

/* The pause after that many failures in a row, from 1: it doubles from 0.25 s to 30 s, less a random part of up to
 * half, and is never shorter than the server asked, up to an hour. */
uint64_t wt_backoff_ns(unsigned failures, uint64_t retry_after_ns);

/* Copies a server's words for a terminal or a tape: in printable ASCII, and none of them if they quote the key. */
void wt_quote_server(const char *said, const char *key, char words[WT_QUOTE_BYTES]);

#endif
