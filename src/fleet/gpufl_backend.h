/* A server of gpufl's protocol, as its clients see it. There is no default one. */
#ifndef WT_FLEET_GPUFL_BACKEND_H
#define WT_FLEET_GPUFL_BACKEND_H

#include <zlib.h>

#include "fleet/client.h"
#include "json/tree.h"

#define WT_GPUFL_API_PATH "/api/v1"
#define WT_GPUFL_WIRE_VERSION "1"
#define WT_GPUFL_SESSION_HEADER "X-GpuFlight-Session-Id"
#define WT_GPUFL_TRACE_ROUTE "/events/import/torch-profiler"
/* In the reply about versions, from a server that takes any part of a running session on the route for files. */
#define WT_GPUFL_TAKES_PARTS "stream_parts"

enum { WT_GPUFL_URL_BYTES = 2048, WT_GPUFL_KEY_BYTES = 4096 };

struct wt_gpufl_backend {
    struct wt_client *client;
    char root[WT_GPUFL_URL_BYTES]; /* up to the end of the API's path */
    const char *key;
    uint64_t timeout_ns; /* of each request */
    struct wt_client_reply reply;
    struct wt_json_tree tree;
    const struct wt_node *answer; /* the reply's body; NULL unless that is JSON */
};

/* From an errand's backend_url, api_key and api_path, or else their variables. The request must outlast it. Call
 * wt_gpufl_backend_deinit even if it fails. */
struct wt_error *wt_gpufl_backend_init(struct wt_gpufl_backend *backend, const struct wt_bytes *request);
/* Likewise for an address that is whole. */
struct wt_error *wt_gpufl_backend_init_at(struct wt_gpufl_backend *backend, const struct wt_bytes *request,
                                          const char *url);
void wt_gpufl_backend_deinit(struct wt_gpufl_backend *backend);

struct wt_gpufl_call {
    const char *route;   /* after the root */
    const char *type;    /* of the body; NULL for a GET */
    const char *session; /* may be NULL */
    const void *body;
    size_t size;
    bool gzipped;
    enum { WT_GPUFL_BEARER, WT_GPUFL_KEY_HEADER, WT_GPUFL_NO_KEY } key;
};

/* A status outside 2xx is an error too, and stays in `reply`, where it is 0 if none came. */
struct wt_error *wt_gpufl_backend_call(struct wt_gpufl_backend *backend, const struct wt_gpufl_call *call);
/* Whether the call that gave this error may succeed later. */
bool wt_gpufl_backend_may_recover(const struct wt_gpufl_backend *backend, const struct wt_error *error);
/* Whether it has refused the key or the route, and so will refuse everything. */
bool wt_gpufl_backend_is_shut(const struct wt_gpufl_backend *backend);
/* An error only if it names its versions, and ours is not among them. */
struct wt_error *wt_gpufl_backend_check_version(struct wt_gpufl_backend *backend, bool *takes_parts);

/* Lines on their way into one request's gzipped body. A zeroed one is empty. */
struct wt_gpufl_part {
    struct wt_bytes packed;
    z_stream stream;
    uint64_t lines, bytes; /* before packing */
};

void wt_gpufl_part_add(struct wt_gpufl_part *part, const char *line, size_t size);
bool wt_gpufl_part_is_full(const struct wt_gpufl_part *part);
/* Of a part that has lines. False if memory ran out. */
bool wt_gpufl_part_finish(struct wt_gpufl_part *part, const char *session, struct wt_gpufl_call *call);
/* Leaves it empty. */
void wt_gpufl_part_clear(struct wt_gpufl_part *part);

#endif
