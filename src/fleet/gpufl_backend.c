#include "fleet/gpufl_backend.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/errand.h"
#include "fleet/routes.h"

#define VERSION_PATIENCE_NS (2 * WT_SECOND)
#define DEFAULT_TIMEOUT_NS (15 * WT_SECOND)
/* Well inside the 30 and 128 MiB that gpufl's own client keeps to, and enough for a file that rotated at 64 MiB. */
#define FULL_PACKED_BYTES (8 * WT_MIB)
#define FULL_BYTES (65 * WT_MIB)
enum { BLOCK_BYTES = 1 << 14, GZIP_WINDOW = 15 + 16, MEMORY_LEVEL = 8, MAX_HEADERS = 10 };

static const char *setting(const struct wt_bytes *request, const char *name, const char *variable) {
    const char *given = wt_errand_value(request, name), *inherited = getenv(variable);
    return *given || !inherited ? given : inherited;
}

struct wt_error *wt_gpufl_backend_init_at(struct wt_gpufl_backend *backend, const struct wt_bytes *request,
                                          const char *url) {
    *backend = (struct wt_gpufl_backend){.key = setting(request, "api_key", "GPUFL_API_KEY"),
                                         .timeout_ns = DEFAULT_TIMEOUT_NS};
    if (snprintf(backend->root, sizeof backend->root, "%s", url) >= (int)sizeof backend->root)
        return wt_error_new(WT_ERROR_USAGE, "the server's address is longer than %d bytes", WT_GPUFL_URL_BYTES - 1);
    if (strlen(backend->key) >= WT_GPUFL_KEY_BYTES || backend->key[strcspn(backend->key, "\r\n")])
        return wt_error_new(WT_ERROR_USAGE, "api_key: it is too long or holds a line break; give the key alone");
    return wt_client_create(&backend->client);
}

struct wt_error *wt_gpufl_backend_init(struct wt_gpufl_backend *backend, const struct wt_bytes *request) {
    *backend = (struct wt_gpufl_backend){0};
    const char *url = setting(request, "backend_url", "GPUFL_BACKEND_URL");
    if (!*url) url = setting(request, "remote_config", "GPUFL_REMOTE_CONFIG");
    if (!*url)
        return wt_error_new(WT_ERROR_USAGE, "there is no default server; name one in backend_url or GPUFL_BACKEND_URL");
    const bool secure = strncasecmp(url, "https://", 8) == 0;
    const char *host = strstr(url, "://") ? strstr(url, "://") + 3 : url;
    if (host != url && !secure && strncasecmp(url, "http://", 7) != 0)
        return wt_error_new(WT_ERROR_USAGE, "backend_url: it must begin with http:// or https://");
    const char *path = setting(request, "api_path", "GPUFL_API_PATH");
    path += strspn(path, "/");
    size_t length = strlen(path);
    while (length && path[length - 1] == '/') length--;
    char root[2 * WT_GPUFL_URL_BYTES];
    snprintf(root, sizeof root, "%s://%.*s%s%.*s", secure ? "https" : "http", (int)strcspn(host, "/?#"), host,
             length ? "/" : WT_GPUFL_API_PATH, (int)length, path);
    return wt_gpufl_backend_init_at(backend, request, root);
}

void wt_gpufl_backend_deinit(struct wt_gpufl_backend *backend) {
    wt_client_destroy(backend->client);
    wt_json_tree_deinit(&backend->tree);
}

static struct wt_error *refusal(const struct wt_gpufl_backend *backend) {
    const char *said = wt_node_text(backend->answer, "message");
    if (!*said) said = wt_node_text(backend->answer, "error");
    char words[WT_QUOTE_BYTES];
    wt_quote_server(said, backend->key, words);
    const unsigned status = backend->reply.status;
    return wt_error_new(WT_ERROR_SYSTEM, "the server answered %u%s%s%s%s", status, *words ? " (" : "", words,
                        *words ? ")" : "",
                        status == WT_HTTP_UNAUTHORIZED || status == WT_HTTP_FORBIDDEN ? "; check the API key" : "");
}

struct wt_error *wt_gpufl_backend_call(struct wt_gpufl_backend *backend, const struct wt_gpufl_call *call) {
    char url[2 * WT_GPUFL_URL_BYTES], type[128], session[256], key[WT_GPUFL_KEY_BYTES + 16];
    char host[HOST_NAME_MAX + 32] = "X-GpuFlight-Hostname: ";
    const char *headers[MAX_HEADERS] = {"User-Agent: gpufl/" WT_VERSION " (warptape)",
                                        "X-GpuFlight-Client-Version: " WT_VERSION,
                                        "X-GpuFlight-Wire-Version: " WT_GPUFL_WIRE_VERSION, "Accept: application/json"};
    size_t count = 4;
    snprintf(url, sizeof url, "%s%s", backend->root, call->route);
    if (call->type && snprintf(type, sizeof type, "Content-Type: %s", call->type) > 0) headers[count++] = type;
    if (call->gzipped) headers[count++] = "Content-Encoding: gzip";
    if (call->session) {
        snprintf(session, sizeof session, WT_GPUFL_SESSION_HEADER ": %.*s", (int)strcspn(call->session, "\r\n"),
                 call->session);
        headers[count++] = session;
        if (gethostname(host + strlen(host), HOST_NAME_MAX) == 0) headers[count++] = host;
    }
    snprintf(key, sizeof key, "X-API-Key: %s", backend->key);
    if (call->key == WT_GPUFL_KEY_HEADER && *backend->key) headers[count++] = key;
    const struct wt_client_request request = {.method = call->type ? "POST" : "GET",
                                              .url = url,
                                              .headers = headers,
                                              .key = call->key == WT_GPUFL_BEARER ? backend->key : NULL,
                                              .body = call->body,
                                              .size = call->size,
                                              .timeout_ns = backend->timeout_ns};
    backend->answer = NULL;
    struct wt_error *error = wt_client_send(backend->client, &request, &backend->reply);
    if (error) {
        backend->reply = (struct wt_client_reply){0};
        return error;
    }
    backend->answer = wt_json_tree_parse(&backend->tree, backend->reply.body, backend->reply.size);
    return backend->reply.status / 100 == 2 ? NULL : refusal(backend);
}

bool wt_gpufl_backend_may_recover(const struct wt_gpufl_backend *backend, const struct wt_error *error) {
    const unsigned status = backend->reply.status;
    return status ? status >= WT_HTTP_FAILED || status == WT_HTTP_TOO_MANY || status == WT_HTTP_TIMEOUT
                  : error->code == WT_ERROR_SYSTEM;
}

bool wt_gpufl_backend_is_shut(const struct wt_gpufl_backend *backend) {
    const unsigned status = backend->reply.status;
    return status < WT_HTTP_BAD_REQUEST || status == WT_HTTP_UNAUTHORIZED || status == WT_HTTP_FORBIDDEN ||
           status == WT_HTTP_NOT_FOUND;
}

struct wt_error *wt_gpufl_backend_check_version(struct wt_gpufl_backend *backend, bool *takes_parts) {
    const uint64_t timeout_ns = backend->timeout_ns;
    backend->timeout_ns = wt_min(timeout_ns, VERSION_PATIENCE_NS);
    wt_error_free(
        wt_gpufl_backend_call(backend, &(struct wt_gpufl_call){.route = "/info/version", .key = WT_GPUFL_NO_KEY}));
    backend->timeout_ns = timeout_ns;
    *takes_parts = strcmp(wt_node_text(backend->answer, WT_GPUFL_TAKES_PARTS), "true") == 0;
    const struct wt_node *versions = wt_node_find(backend->answer, "supported");
    for (const struct wt_node *version = NULL; (version = wt_node_next(versions, version));)
        if (strcmp(version->text, WT_GPUFL_WIRE_VERSION) == 0) return NULL;
    return versions ? wt_error_new(WT_ERROR_VERSION, "the server does not list wire version " WT_GPUFL_WIRE_VERSION
                                                     ", and may not understand what it is sent")
                    : NULL;
}

static void pack(struct wt_gpufl_part *part, const char *data, size_t size, int flush) {
    part->stream.next_in = (Bytef *)data;
    part->stream.avail_in = (uInt)size;
    do {
        if (!(part->stream.next_out = wt_bytes_extend(&part->packed, BLOCK_BYTES))) return;
        part->stream.avail_out = BLOCK_BYTES;
        deflate(&part->stream, flush);
        part->packed.count -= part->stream.avail_out;
    } while (!part->stream.avail_out);
}

void wt_gpufl_part_add(struct wt_gpufl_part *part, const char *line, size_t size) {
    if (!part->lines++)
        part->packed.failed = deflateInit2(&part->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                                           Z_DEFAULT_STRATEGY) != Z_OK;
    part->bytes += size + 1;
    pack(part, line, size, Z_NO_FLUSH);
    pack(part, "\n", 1, Z_NO_FLUSH);
}

bool wt_gpufl_part_is_full(const struct wt_gpufl_part *part) {
    return part->packed.count >= FULL_PACKED_BYTES || part->bytes >= FULL_BYTES;
}

bool wt_gpufl_part_finish(struct wt_gpufl_part *part, const char *session, struct wt_gpufl_call *call) {
    pack(part, "", 0, Z_FINISH);
    *call = (struct wt_gpufl_call){.route = "/events/stream",
                                   .type = "application/x-ndjson",
                                   .session = session,
                                   .body = part->packed.items,
                                   .size = part->packed.count,
                                   .gzipped = true};
    return !part->packed.failed;
}

void wt_gpufl_part_clear(struct wt_gpufl_part *part) {
    if (part->lines) deflateEnd(&part->stream);
    free(part->packed.items);
    *part = (struct wt_gpufl_part){0};
}
