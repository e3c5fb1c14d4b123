#include "standins.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/spawn.h"
#include "fleet/client.h"
#include "fleet/gpufl_imports.h"
#include "fleet/gpufl_spool.h"
#include "harness.h"
#include "ring/ring.h"

struct standins standins;

/* ---- The network ---- */

STANDIN(wt_client_create);
struct wt_error *__wrap_wt_client_create(struct wt_client **client) {
    *client = malloc(1);
    return NULL;
}

STANDIN(wt_client_destroy);
void __wrap_wt_client_destroy(struct wt_client *client) { free(client); }

STANDIN(wt_client_send);
struct wt_error *__wrap_wt_client_send(struct wt_client *client WT_UNUSED,
                                       const struct wt_client_request *request WT_UNUSED,
                                       struct wt_client_reply *reply) {
    *reply = (struct wt_client_reply){.body = ""};
    struct wt_cursor part = fuzz_part(&standins.replies);
    char *status = fuzz_line(&part);
    if (!status) return wt_error_new(WT_ERROR_USAGE, "the input has no more replies");
    char *body = fuzz_keep(calloc(part.left + 1, 1));
    reply->status = (unsigned)fuzz_number(&status);
    reply->body = memcpy(body, part.at, reply->size = part.left);
    snprintf(reply->header, sizeof reply->header, "%s", status);
    return NULL;
}

STANDIN(wt_backoff_ns);
uint64_t __wrap_wt_backoff_ns(unsigned failures WT_UNUSED, uint64_t retry_after_ns WT_UNUSED) { return 0; }

STANDIN(wt_http_start);
struct wt_error *__wrap_wt_http_start(uint16_t *port WT_UNUSED, wt_http_handler *handle, void *context,
                                      struct wt_http **started) {
    standins.handler = handle;
    standins.handler_context = context;
    *started = NULL;
    return NULL;
}

/* ---- The collector's thread of imports, whose work is done at once ---- */

STANDIN(wt_gpufl_imports_start);
struct wt_error *__wrap_wt_gpufl_imports_start(const char *data, struct wt_gpufl_imports **started) {
    *started = (struct wt_gpufl_imports *)data;
    return NULL;
}

STANDIN(wt_gpufl_imports_stop);
void __wrap_wt_gpufl_imports_stop(struct wt_gpufl_imports *imports WT_UNUSED) {}

STANDIN(wt_gpufl_imports_tell);
bool __wrap_wt_gpufl_imports_tell(struct wt_gpufl_imports *imports, const char *id, enum wt_gpufl_news news) {
    if (news != WT_GPUFL_GREW) fuzz_ok(wt_gpufl_spool_import((const char *)imports, id));
    return true;
}

/* ---- The host ---- */

STANDIN(wt_ring_list);
void __wrap_wt_ring_list(const char *directory, void (*visit)(void *context, const char *path), void *context) {
    wt_ring_list_in(directory, visit, context);
}

STANDIN(fsync);
int __wrap_fsync(int fd WT_UNUSED) { return 0; }

STANDIN(fdatasync);
int __wrap_fdatasync(int fd WT_UNUSED) { return 0; }

STANDIN(wt_spawn_run);
bool __wrap_wt_spawn_run(const struct wt_spawn *spawn WT_UNUSED, const char *command WT_UNUSED,
                         const char *argument WT_UNUSED, int input) {
    FUZZ_CHECK(standins.errand);
    standins.errand(input);
    return true;
}

STANDIN(clock_gettime);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now) {
    if (!standins.now_ns || clock == CLOCK_REALTIME) return __real_clock_gettime(clock, now);
    *now = wt_timespec(standins.now_ns);
    return 0;
}

STANDIN(nanosleep);
int __wrap_nanosleep(const struct timespec *span, struct timespec *left) {
    if (!standins.now_ns) return __real_nanosleep(span, left);
    standins.now_ns += wt_timespec_ns(*span);
    return 0;
}

/* The process's own memory stays what it is. */
static const char *in_place_of(const char *path) {
    if (strcmp(path, "/proc/thread-self/mem") == 0) return path;
    if (standins.rooted) return strstr(path, "..") ? "" : *path == '/' ? fuzz_format("root%s", path) : path;
    return standins.proc && strncmp(path, "/proc/", 6) == 0 ? standins.proc : path;
}

STANDIN(opendir);
DIR *__wrap_opendir(const char *path) { return __real_opendir(in_place_of(path)); }

STANDIN(fopen);
FILE *__wrap_fopen(const char *path, const char *mode) { return __real_fopen(in_place_of(path), mode); }

STANDIN(open);
int __wrap_open(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    const mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return __real_open(in_place_of(path), flags, mode);
}
