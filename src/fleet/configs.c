/* Both ends: the collector's routes, and the errand of `record` and `watch`. */
#include "fleet/configs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "fleet/errands.h"
#include "fleet/gpufl_backend.h"
#include "fleet/remote.h"

#define CONFIGS_ROUTE "/api/v1/configs/"
enum { MAX_BYTES = 1 << 16 };

static struct wt_error *hand_out(const struct wt_request *request, const char *name, const char *suffix, FILE *out) {
    char path[PATH_MAX];
    if (!name || !wt_is_plain_name(name) || !wt_path(path, "%s/configs/%s%s", request->site->data, name, suffix))
        return wt_error_new(WT_ERROR_USAGE, "a configuration's name has letters, digits, '.', '_' and '-'");
    char *text = malloc(MAX_BYTES + 2);
    if (!text) return wt_error_no_memory();
    const ssize_t size = wt_read_file(path, text, MAX_BYTES + 2);
    struct wt_error *error = NULL;
    if (size < 0 && errno == ENOENT)
        error = wt_error_new(WT_ERROR_NOT_FOUND, "the data directory has no configs/%s%s", name, suffix);
    else if (size < 0)
        error = wt_error_system("cannot read configs/%s%s", name, suffix);
    else if (size > MAX_BYTES)
        error = wt_error_new(WT_ERROR_SYSTEM, "configs/%s%s is larger than 64 KiB", name, suffix);
    else
        fwrite(text, 1, (size_t)size, out);
    free(text);
    return error;
}

static struct wt_error *get_ours(void *context WT_UNUSED, const struct wt_request *request, struct wt_reply *reply) {
    struct wt_error *error = hand_out(request, request->path + strlen(CONFIGS_ROUTE), ".conf", reply->out);
    if (!error) reply->type = "text/plain; charset=utf-8";
    return error;
}

static struct wt_error *get_gpufl(void *context WT_UNUSED, const struct wt_request *request, struct wt_reply *reply) {
    return hand_out(request, wt_request_parameter(request, "config"), ".json", reply->out);
}

static const struct wt_route routes[] = {
    {"GET", CONFIGS_ROUTE "*", WT_ACCESS_EITHER, get_ours},
    {"GET", WT_GPUFL_API_PATH "/config", WT_ACCESS_EITHER, get_gpufl},
    {0},
};

const struct wt_service wt_service_configs = {routes, NULL, NULL};

struct wt_error *wt_errand_config(const struct wt_bytes *request, struct wt_bytes *answer) {
    const char *url = wt_errand_value(request, "url");
    struct wt_bytes address = {0};
    wt_bytes_append(&address, url, strlen(url));
    while (address.count && address.items[address.count - 1] == '/') address.count--;
    wt_bytes_append(&address, CONFIGS_ROUTE, strlen(CONFIGS_ROUTE));
    wt_url_encode(&address, wt_errand_value(request, "name"));
    wt_bytes_append(&address, "", 1);
    struct wt_remote remote = {.url = url, .key_file = wt_errand_value(request, "key_file")};
    const struct wt_client_request get = {"GET", (const char *)address.items, .key = remote.key,
                                          .timeout_ns = WT_CONFIG_PATIENCE_MS * WT_MS};
    struct wt_client_reply reply = {0};
    struct wt_error *error = address.failed ? wt_error_no_memory() : wt_remote_prepare(&remote);
    if (!error) error = wt_client_send(remote.client, &get, &reply);
    if (!error && reply.status == WT_HTTP_NOT_FOUND)
        error = wt_error_new(WT_ERROR_NOT_FOUND, "the server has none of that name in its folder `configs`");
    else if (!error && reply.status != WT_HTTP_OK)
        error = wt_error_new(WT_ERROR_SYSTEM, "the server answered %u%s", reply.status,
                             reply.status == WT_HTTP_UNAUTHORIZED ? "; put a key in WARPTAPE_API_KEY or --api-key-file"
                                                                  : "");
    else if (!error && (reply.size > MAX_BYTES || memchr(reply.body, 0, reply.size)))
        error = wt_error_new(WT_ERROR_FORMAT, "it is not UTF-8 text of at most 64 KiB");
    else if (!error)
        wt_bytes_append(answer, reply.body, reply.size);
    wt_remote_deinit(&remote);
    free(address.items);
    return error;
}
