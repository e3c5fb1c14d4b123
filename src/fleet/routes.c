#include "fleet/routes.h"

#include <event2/http.h>
#include <sys/statvfs.h>

#include "base/units.h"

const char *wt_request_header(const struct wt_request *request, const char *name) {
    return evhttp_find_header(request->headers, name);
}

const char *wt_request_parameter(const struct wt_request *request, const char *name) {
    return evhttp_find_header(request->query, name);
}

struct wt_error *wt_request_check_room(const struct wt_request *request, uint64_t bytes, struct wt_reply *reply) {
    struct statvfs volume;
    if (statvfs(request->site->data, &volume) != 0 || !volume.f_blocks) return NULL;
    const uint64_t free_bytes = (uint64_t)volume.f_bavail * volume.f_frsize, asked = request->site->min_free_bytes;
    const uint64_t reserve =
        asked != WT_ABSENT ? asked : wt_min(WT_GIB, (uint64_t)volume.f_blocks * volume.f_frsize / 20);
    if (free_bytes >= reserve + bytes) return NULL;
    reply->status = WT_HTTP_NO_SPACE;
    return wt_error_new(WT_ERROR_SYSTEM,
                        "the collector's disk is too full, with %s free of the %s that --min-free keeps",
                        wt_format_bytes(free_bytes).text, wt_format_bytes(reserve).text);
}
