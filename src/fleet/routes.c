#include "fleet/routes.h"

#include <event2/http.h>

#include "writer/store.h"

const char *wt_request_header(const struct wt_request *request, const char *name) {
    return evhttp_find_header(request->headers, name);
}

const char *wt_request_parameter(const struct wt_request *request, const char *name) {
    return evhttp_find_header(request->query, name);
}

struct wt_error *wt_request_check_room(const struct wt_request *request, uint64_t bytes, struct wt_reply *reply) {
    struct statvfs volume;
    if (statvfs(request->site->data, &volume) != 0) return NULL;
    struct wt_error *error = wt_check_reserve(&volume, "the collector", request->site->min_free_bytes, bytes);
    if (error) reply->status = WT_HTTP_NO_SPACE;
    return error;
}
