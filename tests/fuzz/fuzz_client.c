/* What the HTTP client reads for itself: an address's host, and a reply's headers. This file plays libcurl. */
#define CURL_DISABLE_TYPECHECK
#include <ctype.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <stdarg.h>

#include "base/clock.h"
#include "fleet/client.h"
#include "standins.h"
#include "targets.h"

#undef curl_easy_setopt
#undef curl_easy_getinfo

#define EXPORTED __attribute__((visibility("default")))

typedef size_t taker(const char *data, size_t one, size_t size, void *context);

__typeof__(wt_client_create) __real_wt_client_create;
__typeof__(wt_client_send) __real_wt_client_send;
__typeof__(wt_client_destroy) __real_wt_client_destroy;

static struct transfer {
    taker *take_header, *take_body;
    void *header_context, *body_context;
    struct wt_cursor headers, body;
    CURLcode outcome;
} transfer;

STANDIN(dlopen);
void *__wrap_dlopen(const char *name, int flags) {
    return __real_dlopen(name && strncmp(name, "libcurl", 7) == 0 ? NULL : name, flags);
}

EXPORTED CURLcode curl_global_init(long flags WT_UNUSED) { return CURLE_OK; }
EXPORTED CURL *curl_easy_init(void) { return &transfer; }
EXPORTED void curl_easy_reset(CURL *curl WT_UNUSED) {}
EXPORTED void curl_easy_cleanup(CURL *curl WT_UNUSED) {}
EXPORTED const char *curl_easy_strerror(CURLcode code WT_UNUSED) { return "it failed"; }
EXPORTED time_t curl_getdate(const char *p, const time_t *unused WT_UNUSED) { return *p ? INT32_MAX : -1; }
EXPORTED void curl_slist_free_all(struct curl_slist *list WT_UNUSED) {}
EXPORTED CURLcode curl_easy_getinfo(CURL *curl WT_UNUSED, CURLINFO info WT_UNUSED, ...) { return CURLE_OK; }

EXPORTED struct curl_slist *curl_slist_append(struct curl_slist *list WT_UNUSED, const char *data) {
    static struct curl_slist any;
    FUZZ_CHECK(!strpbrk(data, "\r\n"));
    return &any;
}

EXPORTED CURLcode curl_easy_setopt(CURL *curl WT_UNUSED, CURLoption option, ...) {
    va_list value;
    va_start(value, option);
    if (option == CURLOPT_HEADERFUNCTION) transfer.take_header = va_arg(value, taker *);
    if (option == CURLOPT_WRITEFUNCTION) transfer.take_body = va_arg(value, taker *);
    if (option == CURLOPT_HEADERDATA) transfer.header_context = va_arg(value, void *);
    if (option == CURLOPT_WRITEDATA) transfer.body_context = va_arg(value, void *);
    va_end(value);
    return CURLE_OK;
}

/* libcurl promises no NUL after a header. */
EXPORTED CURLcode curl_easy_perform(CURL *curl WT_UNUSED) {
    for (struct wt_cursor *left = &transfer.headers; left->left;) {
        const uint8_t *end = memchr(left->at, '\n', left->left);
        const size_t size = end ? (size_t)(end + 1 - left->at) : left->left;
        const char *line = memcpy(fuzz_keep(malloc(size)), wt_cursor_take(left, size), size);
        FUZZ_CHECK(transfer.take_header(line, 1, size, transfer.header_context) == size);
    }
    if (transfer.body.left)
        transfer.take_body((const char *)transfer.body.at, 1, transfer.body.left, transfer.body_context);
    return transfer.outcome;
}

/* The first line is "CURL_CODE URL KEY HEADER". The parts are the reply's headers and its body. */
void fuzz_client(struct wt_cursor input) {
    char *line = fuzz_line(&input);
    if (!line) return;
    transfer = (struct transfer){.outcome = (CURLcode)(fuzz_number(&line) % CURL_LAST)};
    transfer.headers = fuzz_part(&input);
    transfer.body = input;
    const char *url = fuzz_word(&line), *key = fuzz_word(&line), *const headers[] = {line, NULL};
    const struct wt_client_request request = {"PUT", url, headers, key, "", .wanted_header = "X-Wanted"};
    struct wt_client_reply reply;
    struct wt_client *client;
    fuzz_must(__real_wt_client_create(&client));
    struct wt_error *error = __real_wt_client_send(client, &request, &reply);
    /* A message has nothing of an address's password or query. */
    FUZZ_CHECK(!error || !strpbrk(error->message, "@?#"));
    if (fuzz_ok(error)) {
        FUZZ_CHECK(reply.size == input.left && !reply.body[reply.size] && reply.retry_after_ns <= 3600 * WT_SECOND);
        FUZZ_CHECK(strnlen(reply.header, sizeof reply.header) < sizeof reply.header);
        FUZZ_CHECK(!isspace((unsigned char)*reply.header) && !strchr(reply.header, '\n'));
    }
    __real_wt_client_destroy(client);
}
