#include "view/server.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>

#include "render/text.h"
#include "view/assets.h"
#include "view/http.h"

enum {
    OK = 200,
    SEE_OTHER = 303,
    BAD_REQUEST = 400,
    FORBIDDEN = 403,
    NOT_FOUND = 404,
    NOT_ALLOWED = 405,
    FAILED = 500
};

#define TEXT "text/plain; charset=utf-8"

const char *const wt_page_guards[WT_PAGE_GUARDS][2] = {
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
};

static const char *const types[][2] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
};

static void add_header(struct wt_http_response *response, const char *name, const char *value) {
    size_t i = 0;
    while (response->headers[i][0]) i++;
    response->headers[i][0] = name;
    response->headers[i][1] = value;
}

static void reply(struct wt_http_response *response, unsigned status, const char *type, const char *text) {
    response->status = status;
    response->body = strdup(text);
    response->size = strlen(text);
    add_header(response, "Content-Type", type);
}

bool wt_is_loopback_name(const char *host) {
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < WT_COUNT(names); i++) {
        if (strncasecmp(host, names[i], strlen(names[i])) != 0) continue;
        const char *rest = host + strlen(names[i]);
        return !*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "0123456789")]);
    }
    return false;
}

/* In a time that does not say how much of it was right. */
static bool starts_with_secret(const char *path, const char *secret) {
    if (path[0] != '/' || strlen(path) <= WT_TOKEN_DIGITS) return false;
    unsigned difference = 0;
    for (size_t i = 0; i < WT_TOKEN_DIGITS; i++) difference |= (unsigned)(path[i + 1] ^ secret[i]);
    return !difference;
}

static void answer(const struct wt_server *server, const struct wt_http_request *request, const char *name,
                   struct wt_http_response *response) {
    char *body = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&body, &size);
    if (!out) return;
    struct wt_error *error =
        wt_view_answer(server->view, &(struct wt_question){name, request->parameter, request->context}, out);
    if ((error = wt_text_close(out, &body, error))) {
        reply(response,
              error->code == WT_ERROR_USAGE       ? BAD_REQUEST
              : error->code == WT_ERROR_NOT_FOUND ? NOT_FOUND
                                                  : FAILED,
              TEXT, error->message);
        wt_error_free(error);
        return;
    }
    response->status = OK;
    response->body = body;
    response->size = size;
    add_header(response, "Content-Type", "application/json");
}

const char *wt_page_file(const char *name, const char **type) {
    const struct wt_asset *asset = wt_asset_find(*name ? name : "index.html");
    for (size_t i = 0; asset && i < WT_COUNT(types); i++) {
        if (strcmp(strrchr(asset->name, '.'), types[i][0]) != 0) continue;
        *type = types[i][1];
        return asset->text;
    }
    return NULL;
}

static void serve(const struct wt_server *server, const struct wt_http_request *request, const char *name,
                  struct wt_http_response *response) {
    const char *type, *text = wt_page_file(name, &type);
    if (text)
        reply(response, OK, type, text);
    else
        answer(server, request, name, response);
}

static void lead_home(const struct wt_server *server, struct wt_http_response *response) {
    add_header(response, "Location", server->home);
    reply(response, SEE_OTHER, TEXT, "");
}

static void handle(void *context, const struct wt_http_request *request, struct wt_http_response *response) {
    struct wt_server *server = context;
    add_header(response, "Content-Security-Policy", WT_PAGE_POLICY "; form-action 'none'");
    for (size_t i = 0; i < WT_PAGE_GUARDS; i++) add_header(response, wt_page_guards[i][0], wt_page_guards[i][1]);
    if (!wt_is_loopback_name(request->host)) {
        reply(response, FORBIDDEN, TEXT,
              "warptape view answers only as 127.0.0.1 or localhost; use ssh -L from another host\n");
    } else if (!request->reads) {
        add_header(response, "Allow", "GET, HEAD");
        reply(response, NOT_ALLOWED, TEXT, "warptape view can only be read\n");
    } else if (!server->ticket_used && starts_with_secret(request->path, server->ticket)) {
        server->ticket_used = true;
        lead_home(server, response);
    } else if (!starts_with_secret(request->path, server->token)) {
        reply(response, FORBIDDEN, TEXT, "this link lacks the token; open the one that `warptape view` printed\n");
    } else if (request->path[1 + WT_TOKEN_DIGITS] != '/') {
        lead_home(server, response);
    } else {
        serve(server, request, request->path + 2 + WT_TOKEN_DIGITS, response);
    }
}

static bool make_secret(char secret[WT_TOKEN_DIGITS + 1]) {
    uint8_t bytes[WT_TOKEN_DIGITS / 2];
    if (getrandom(bytes, sizeof bytes, 0) != (ssize_t)sizeof bytes) return false;
    for (size_t i = 0; i < sizeof bytes; i++) snprintf(secret + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

struct wt_error *wt_server_start(struct wt_server *server, struct wt_view *view, uint16_t port) {
    *server = (struct wt_server){.port = port, .view = view};
    if (!make_secret(server->token) || !make_secret(server->ticket))
        return wt_error_system("the link's token needs the kernel's random numbers");
    snprintf(server->home, sizeof server->home, "/%s/", server->token);
    return wt_http_start(&server->port, handle, server, &server->http);
}

void wt_server_stop(struct wt_server *server) {
    wt_http_stop(server->http);
    server->http = NULL;
}
