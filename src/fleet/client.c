#include "fleet/client.h"

#define CURL_DISABLE_TYPECHECK
#include <ctype.h>
#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/library.h"

#define MAX_REPLY_BYTES (256 * WT_MIB)
#define FIRST_PAUSE_NS (250 * WT_MS)
#define LONGEST_PAUSE_NS (30 * WT_SECOND)
enum { CONNECT_SECONDS = 10, STALL_SECONDS = 60, LONGEST_ASKED_SECONDS = 3600 };

static struct functions {
    __typeof__(curl_global_init) *global_init;
    __typeof__(curl_easy_init) *easy_init;
    __typeof__(curl_easy_reset) *easy_reset;
    __typeof__(curl_easy_setopt) *easy_setopt;
    __typeof__(curl_easy_perform) *easy_perform;
    __typeof__(curl_easy_getinfo) *easy_getinfo;
    __typeof__(curl_easy_strerror) *easy_strerror;
    __typeof__(curl_easy_cleanup) *easy_cleanup;
    __typeof__(curl_slist_append) *slist_append;
    __typeof__(curl_slist_free_all) *slist_free_all;
    __typeof__(curl_getdate) *getdate;
} curl;
static bool loaded;

#define IMPORT(name)                                                                                                   \
    { "curl_" #name, offsetof(struct functions, name), false }

struct wt_client {
    CURL *handle;
    struct wt_bytes body;
    const char *wanted_header;
    struct wt_client_reply reply; /* what the headers have said so far */
    char problem[CURL_ERROR_SIZE];
};

static void load(void) {
    static const char *const names[] = {"libcurl.so.4", "libcurl-gnutls.so.4"};
    static const struct wt_import imports[] = {IMPORT(global_init),    IMPORT(easy_init),    IMPORT(easy_reset),
                                               IMPORT(easy_setopt),    IMPORT(easy_perform), IMPORT(easy_getinfo),
                                               IMPORT(easy_strerror),  IMPORT(easy_cleanup), IMPORT(slist_append),
                                               IMPORT(slist_free_all), IMPORT(getdate)};
    for (size_t i = 0; !loaded && i < WT_COUNT(names); i++) {
        void *library = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
        loaded = library && !wt_library_import(library, imports, WT_COUNT(imports), &curl) &&
                 curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
    }
}

struct wt_error *wt_client_create(struct wt_client **client) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!loaded)
        return wt_error_new(WT_ERROR_UNAVAILABLE, "the network needs libcurl.so.4, which is missing; install libcurl4 "
                                                  "(Debian, Ubuntu) or libcurl (Fedora, RHEL, conda)");
    if ((*client = calloc(1, sizeof **client)) && ((*client)->handle = curl.easy_init())) return NULL;
    free(*client);
    *client = NULL;
    return wt_error_no_memory();
}

void wt_client_destroy(struct wt_client *client) {
    if (!client) return;
    curl.easy_cleanup(client->handle);
    free(client->body.items);
    free(client);
}

static size_t take_body(const char *data, size_t one WT_UNUSED, size_t size, void *context) {
    struct wt_bytes *body = context;
    if (body->count + size > MAX_REPLY_BYTES) return 0;
    wt_bytes_append(body, data, size);
    return body->failed ? 0 : size;
}

/* False, and `value` is left alone, if the line is another header's. */
static bool read_header(const char *line, size_t size, const char *name, char value[WT_HEADER_BYTES]) {
    size_t start = strlen(name);
    if (size <= start || strncasecmp(line, name, start) != 0 || line[start++] != ':') return false;
    while (start < size && isspace((unsigned char)line[start])) start++;
    while (start < size && isspace((unsigned char)line[size - 1])) size--;
    snprintf(value, WT_HEADER_BYTES, "%.*s", (int)(size - start), line + start);
    return true;
}

/* Retry-After holds seconds, or a date. */
static size_t take_header(const char *line, size_t one WT_UNUSED, size_t size, void *context) {
    struct wt_client *client = context;
    char value[WT_HEADER_BYTES], *rest;
    if (client->wanted_header) read_header(line, size, client->wanted_header, client->reply.header);
    if (!read_header(line, size, "Retry-After", value)) return size;
    long long seconds = strtoll(value, &rest, 10);
    if (rest == value) seconds = curl.getdate(value, NULL) - time(NULL);
    client->reply.retry_after_ns = seconds > 0 ? wt_min((uint64_t)seconds, LONGEST_ASKED_SECONDS) * WT_SECOND : 0;
    return size;
}

static bool add_header(struct curl_slist **list, const char *header) {
    struct curl_slist *longer = curl.slist_append(*list, header);
    if (longer) *list = longer;
    return longer;
}

static struct wt_error *list_headers(const struct wt_client_request *request, struct curl_slist **list) {
    bool listed = add_header(list, "Expect:"); /* which would cost a round trip */
    for (const char *const *header = request->headers; listed && header && *header; header++) {
        if (strpbrk(*header, "\r\n")) return wt_error_new(WT_ERROR_USAGE, "a header cannot hold a line break");
        listed = add_header(list, *header);
    }
    if (listed && request->key && *request->key) {
        if (strpbrk(request->key, "\r\n")) return wt_error_new(WT_ERROR_USAGE, "an API key cannot hold a line break");
        char *bearer;
        if (asprintf(&bearer, "Authorization: Bearer %s", request->key) < 0) return wt_error_no_memory();
        listed = add_header(list, bearer);
        free(bearer);
    }
    return listed ? NULL : wt_error_no_memory();
}

/* The host and port, without a user and password. */
static const char *host_of(const char *url, int *length) {
    const char *host = strstr(url, "://");
    host = host ? host + 3 : url;
    const char *at = memrchr(host, '@', strcspn(host, "/?#"));
    if (at) host = at + 1;
    *length = (int)strcspn(host, "/?#");
    return host;
}

static void choose_route(CURL *handle, const char *url) {
    static const char *const variables[] = {"WARPTAPE_CA_FILE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"};
    static const char *const own[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = WT_COUNT(variables); i-- > 0;) {
        const char *file = getenv(variables[i]);
        if (file && *file) curl.easy_setopt(handle, CURLOPT_CAINFO, file);
    }
    /* A proxy's loopback is not ours. */
    int length;
    const char *host = host_of(url, &length);
    for (size_t i = 0; i < WT_COUNT(own); i++)
        if (strncmp(host, own[i], strlen(own[i])) == 0 && strchr(":/", host[strlen(own[i])]))
            curl.easy_setopt(handle, CURLOPT_PROXY, "");
}

static void prepare(struct wt_client *client, const struct wt_client_request *request, struct curl_slist *headers) {
    CURL *handle = client->handle;
    curl.easy_reset(handle);
    wt_bytes_clear(&client->body);
    client->wanted_header = request->wanted_header;
    client->reply = (struct wt_client_reply){0};
    *client->problem = '\0';
    curl.easy_setopt(handle, CURLOPT_URL, request->url);
    curl.easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    curl.easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl.easy_setopt(handle, CURLOPT_USERAGENT, "warptape/" WT_VERSION);
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, client->problem);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl.easy_setopt(handle, CURLOPT_WRITEDATA, &client->body);
    curl.easy_setopt(handle, CURLOPT_HEADERFUNCTION, take_header);
    curl.easy_setopt(handle, CURLOPT_HEADERDATA, client);
    curl.easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl.easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)((request->timeout_ns + WT_MS - 1) / WT_MS));
    curl.easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, request->timeout_ns ? 0L : 1L);
    curl.easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    choose_route(handle, request->url);
    if (!request->body) return;
    curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->size);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDS, request->body);
}

static struct wt_error *explain(const struct wt_client *client, const char *url, CURLcode code) {
    int length;
    const char *host = host_of(url, &length), *cause = *client->problem ? client->problem : curl.easy_strerror(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return wt_error_new(WT_ERROR_USAGE, "%.*s is not trusted: %s; name its authority's file in WARPTAPE_CA_FILE",
                            length, host, cause);
    if (code == CURLE_URL_MALFORMAT) return wt_error_new(WT_ERROR_USAGE, "the address of %.*s is no URL", length, host);
    return wt_error_new(WT_ERROR_SYSTEM, "%.*s does not answer: %s", length, host, cause);
}

struct wt_error *wt_client_send(struct wt_client *client, const struct wt_client_request *request,
                                struct wt_client_reply *reply) {
    *reply = (struct wt_client_reply){.body = ""};
    if (strncasecmp(request->url, "http://", 7) != 0 && strncasecmp(request->url, "https://", 8) != 0)
        return wt_error_new(WT_ERROR_USAGE, "an address must begin with http:// or https://");
    struct curl_slist *headers = NULL;
    struct wt_error *error = list_headers(request, &headers);
    if (!error) {
        prepare(client, request, headers);
        const CURLcode code = curl.easy_perform(client->handle);
        if (code != CURLE_OK) error = explain(client, request->url, code);
    }
    curl.slist_free_all(headers);
    if (error) return error;
    wt_bytes_append(&client->body, "", 1);
    if (client->body.failed) return wt_error_no_memory();
    long status = 0;
    curl.easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &status);
    *reply = client->reply;
    reply->status = (unsigned)status;
    reply->body = (const char *)client->body.items;
    reply->size = client->body.count - 1;
    return NULL;
}

void wt_url_encode(struct wt_bytes *out, const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        char escape[4];
        const bool plain =
            (*at >= '0' && *at <= '9') || ((*at | 32) >= 'a' && (*at | 32) <= 'z') || strchr("-._~", *at);
        wt_bytes_append(out, escape, (size_t)snprintf(escape, sizeof escape, plain ? "%c" : "%%%02X", *at));
    }
}

void wt_quote_server(const char *said, const char *key, char words[WT_QUOTE_BYTES]) {
    snprintf(words, WT_QUOTE_BYTES, "%s", *key && strstr(said, key) ? "" : said);
    for (char *c = words; *c; c++)
        if (*c < ' ' || *c > '~') *c = '?';
}

uint64_t wt_backoff_ns(unsigned failures, uint64_t retry_after_ns) {
    const uint64_t full_ns = wt_min(FIRST_PAUSE_NS << wt_min(failures - 1, 8), LONGEST_PAUSE_NS);
    return wt_max(full_ns / 2, retry_after_ns) + wt_random_id() % (full_ns / 2);
}
