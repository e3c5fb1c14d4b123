#include "fleet/remote.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "fleet/wire.h"
#include "tape/layout.h"

/* What nginx takes by default. */
#define BATCH_BYTES WT_MIB
#define SMALLEST_BATCH_BYTES (4 * WT_KIB)
#define BLANKS " \t\r\n"

static struct wt_error *read_key(struct wt_remote *remote) {
    char text[WT_KEY_BYTES];
    const char *given = *remote->key_file ? text : getenv("WARPTAPE_API_KEY");
    if (*remote->key_file && wt_read_file(remote->key_file, text, sizeof text) < 0)
        return wt_error_new(WT_ERROR_USAGE, "cannot read the API key's file %s: %m", remote->key_file);
    given = given ? wt_key_text(given) : "";
    const size_t length = strcspn(given, BLANKS);
    if (length >= sizeof remote->key - 1 || given[length + strspn(given + length, BLANKS)])
        return wt_error_new(WT_ERROR_USAGE, "%s must hold one API key, and nothing else",
                            *remote->key_file ? remote->key_file : "WARPTAPE_API_KEY");
    snprintf(remote->key, sizeof remote->key, "%.*s", (int)length, given);
    return NULL;
}

struct wt_error *wt_remote_prepare(struct wt_remote *remote) {
    if (!remote->batch_bytes) remote->batch_bytes = BATCH_BYTES;
    struct wt_error *error = remote->client ? NULL : wt_client_create(&remote->client);
    return error ? error : read_key(remote);
}

void wt_remote_deinit(struct wt_remote *remote) {
    wt_client_destroy(remote->client);
    wt_json_tree_deinit(&remote->tree);
}

static struct wt_error *explain(struct wt_remote *remote, unsigned status, const char *answer) {
    char said[WT_QUOTE_BYTES];
    wt_quote_server(answer, remote->key, said);
    enum wt_error_code code = WT_ERROR_USAGE;
    const char *remedy = "; give the address that `warptape serve` prints, or that of its proxy";
    /* A link to a run asks for a read key. */
    if (status == WT_HTTP_UNAUTHORIZED || (status == WT_HTTP_FORBIDDEN && !strstr(remote->url, "/runs/"))) {
        remedy = "; put a write key in WARPTAPE_API_KEY, or name its file with --api-key-file";
    } else if (status == WT_HTTP_TOO_LARGE && remote->batch_bytes > SMALLEST_BATCH_BYTES) {
        remote->batch_bytes /= 2;
        code = WT_ERROR_STATE;
    } else if (status == WT_HTTP_CONFLICT || status == WT_HTTP_GONE) {
        code = status == WT_HTTP_GONE ? WT_ERROR_NOT_FOUND : WT_ERROR_STATE;
    } else if (status == WT_HTTP_TIMEOUT || status == WT_HTTP_TOO_MANY || status >= WT_HTTP_FAILED) {
        code = WT_ERROR_SYSTEM;
    }
    if (code != WT_ERROR_USAGE || (status == WT_HTTP_BAD_REQUEST && *said)) remedy = "";
    return wt_error_new(code, "%s answers %u%s%s%s", remote->url, status, *said ? ": " : "", said, remedy);
}

/* `answer` has a number of `bytes`. */
static struct wt_error *call(struct wt_remote *remote, const struct wt_remote_segment *segment, const char *query,
                             struct wt_client_request *request, const struct wt_node **answer) {
    char path[PATH_MAX];
    struct wt_bytes url = {0};
    size_t length = strlen(remote->url);
    while (remote->url[length - 1] == '/') length--;
    wt_path(path, "%.*s" WT_TAPES_ROUTE "%s/" WT_SEGMENT_FORMAT "?%s&job=", (int)length, remote->url, segment->stream,
            segment->sequence, query);
    wt_bytes_append(&url, path, strlen(path));
    wt_url_encode(&url, segment->job);
    wt_bytes_append(&url, "", 1);
    request->url = (const char *)url.items;
    request->key = remote->key;
    const uint64_t now_ns = wt_monotonic_ns();
    if (remote->deadline_ns) request->timeout_ns = wt_max(remote->deadline_ns, now_ns + 1) - now_ns;
    struct wt_client_reply reply = {0};
    struct wt_error *error = url.failed ? wt_error_no_memory() : wt_client_send(remote->client, request, &reply);
    free(url.items);
    remote->requests++;
    remote->retry_after_ns = reply.retry_after_ns;
    if (error) return error;
    *answer = wt_json_tree_parse(&remote->tree, reply.body, reply.size);
    if (reply.status != WT_HTTP_OK || wt_node_number(*answer, "bytes") == WT_ABSENT)
        return explain(remote, reply.status, wt_node_text(*answer, "error"));
    const char *run = wt_node_text(*answer, "run");
    if (wt_is_plain_name(run)) snprintf(segment->run, WT_RUN_NAME_BYTES, "%s", run);
    return NULL;
}

struct wt_error *wt_remote_ask(struct wt_remote *remote, const struct wt_remote_segment *segment, uint64_t first,
                               uint64_t *bytes, uint64_t *checksum) {
    char query[32];
    snprintf(query, sizeof query, "first=%" PRIu64, first);
    const struct wt_node *answer = NULL;
    struct wt_error *error = call(remote, segment, query, &(struct wt_client_request){.method = "GET"}, &answer);
    *bytes = wt_node_number(answer, "bytes");
    *checksum = wt_node_number(answer, "checksum");
    return error;
}

struct wt_error *wt_remote_append(struct wt_remote *remote, const struct wt_remote_segment *segment,
                                  const struct wt_remote_append *append) {
    static const char *const headers[] = {"Content-Type: application/octet-stream", NULL};
    char query[128];
    snprintf(query, sizeof query, "offset=%" PRIu64 "&tail=%" PRIu64 "&checksum=%" PRIu32 "&closed=%d&cut=%d",
             append->offset, append->tail, wt_checksum(append->bytes, append->size), append->closed, append->cut);
    struct wt_client_request request = {
        .method = "PUT", .headers = headers, .body = append->bytes, .size = append->size};
    const struct wt_node *answer = NULL;
    struct wt_error *error = call(remote, segment, query, &request, &answer);
    if (error) return error;
    if (wt_node_number(answer, "bytes") != append->offset + append->size) return explain(remote, WT_HTTP_OK, "");
    remote->sent_bytes += append->size;
    remote->appends++;
    return NULL;
}
