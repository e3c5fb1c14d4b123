/* gpufl's errands of one request: a configuration, and a trace of PyTorch's. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/units.h"
#include "fleet/errands.h"
#include "fleet/gpufl_backend.h"
#include "formats/json_line.h"

struct wt_error *wt_errand_gpufl_config(const struct wt_bytes *request, struct wt_bytes *answer) {
    struct wt_bytes route = {0};
    wt_line_raw(&route, "/config?config=");
    wt_url_encode(&route, wt_errand_value(request, "config_name"));
    wt_bytes_append(&route, "", 1);
    struct wt_gpufl_backend backend;
    struct wt_error *error = wt_gpufl_backend_init(&backend, request);
    if (!error && route.failed) error = wt_error_no_memory();
    backend.timeout_ns = WT_CONFIG_PATIENCE_MS * WT_MS;
    const struct wt_gpufl_call call = {.route = (const char *)route.items, .key = WT_GPUFL_KEY_HEADER};
    if (!error) error = wt_gpufl_backend_call(&backend, &call);
    if (!error) wt_bytes_append(answer, backend.reply.body, backend.reply.size);
    wt_gpufl_backend_deinit(&backend);
    free(route.items);
    return error;
}

static struct wt_error *make_form(const char *path, const char *boundary, struct wt_bytes *form) {
    char text[NAME_MAX + 256], name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%s", basename(path));
    for (char *c = name; (c = strpbrk(c, "\"\\\r\n"));) *c = '_';
    snprintf(text, sizeof text,
             "--%s\r\nContent-Disposition: form-data; name=\"trace\"; filename=\"%s\"\r\n"
             "Content-Type: application/octet-stream\r\n\r\n",
             boundary, name);
    wt_line_raw(form, text);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    uint8_t *room = fd >= 0 && fstat(fd, &status) == 0 ? wt_bytes_extend(form, (size_t)status.st_size) : NULL;
    struct wt_error *error =
        room && wt_read_at(fd, room, (size_t)status.st_size, 0) ? NULL : wt_error_system("cannot read %s", path);
    if (fd >= 0) close(fd);
    snprintf(text, sizeof text, "\r\n--%s--\r\n", boundary);
    wt_line_raw(form, text);
    return error || !form->failed ? error : wt_error_no_memory();
}

/* `*route` is what to add to the backend's root. */
static struct wt_error *find_trace_server(struct wt_gpufl_backend *backend, const struct wt_bytes *request,
                                          const char **route) {
    const char *whole = wt_errand_value(request, "endpoint"), *site = getenv("GPUFL_API_URL");
    if (!*whole) whole = getenv("GPUFL_TRACE_IMPORT_URL");
    *route = "";
    if (whole && *whole) return wt_gpufl_backend_init_at(backend, request, whole);
    *route = WT_GPUFL_TRACE_ROUTE;
    if (!site || !*site) return wt_gpufl_backend_init(backend, request);
    char root[2 * WT_GPUFL_URL_BYTES];
    snprintf(root, sizeof root, "%.*s" WT_GPUFL_API_PATH, (int)strlen(site) - (site[strlen(site) - 1] == '/'), site);
    return wt_gpufl_backend_init_at(backend, request, root);
}

struct wt_error *wt_errand_gpufl_trace(const struct wt_bytes *request, struct wt_bytes *answer) {
    char boundary[40], type[96];
    snprintf(boundary, sizeof boundary, "%016" PRIx64 "%016" PRIx64, wt_random_id(), wt_random_id());
    snprintf(type, sizeof type, "multipart/form-data; boundary=%s", boundary);
    struct wt_gpufl_backend backend;
    struct wt_gpufl_call call = {.type = type};
    struct wt_bytes form = {0};
    struct wt_error *error = find_trace_server(&backend, request, &call.route);
    if (!error) error = make_form(wt_errand_value(request, "path"), boundary, &form);
    wt_parse_integer(wt_errand_value(request, "timeout_ns"), &backend.timeout_ns);
    call.body = form.items;
    call.size = form.count;
    if (!error) error = wt_gpufl_backend_call(&backend, &call);
    const char *url = wt_node_text(backend.answer, "session_url");
    if (!error && !*url) error = wt_error_new(WT_ERROR_FORMAT, "the server took the trace, but named no session_url");
    wt_line_raw(answer, url);
    wt_gpufl_backend_deinit(&backend);
    free(form.items);
    return error;
}
