/* The routes that take segments. They copy bytes and decode none, and reply only once those are on the disk. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/map.h"
#include "base/units.h"
#include "fleet/collector.h"
#include "fleet/store.h"
#include "fleet/wire.h"
#include "render/json.h"
#include "tape/layout.h"

enum { LOCK_BITS = 10 };

/* A stream's lock is held for a whole request. */
struct locks {
    pthread_mutex_t of_streams[1 << LOCK_BITS];
};

struct target {
    const char *data;
    struct wt_stored_stream stream;
    uint64_t sequence;
    char run[WT_RUN_NAME_BYTES]; /* empty for a stream that is new */
    char directory[PATH_MAX];
    int fd; /* -1 for a segment that is new */
    uint64_t bytes;
};

struct append {
    uint64_t offset, tail, checksum, closed, cut;
};

/* Paths are printed from the numbers, and never made of the request's own text. */
static struct wt_error *parse_target(const struct wt_request *request, struct target *target) {
    const char *rest = request->path + strlen(WT_TAPES_ROUTE), *segment = strchrnul(rest, '/');
    char name[64];
    *target = (struct target){.data = request->site->data, .fd = -1};
    snprintf(name, sizeof name, "%.*s", (int)(segment - rest), rest);
    if (*segment++ && wt_stored_stream_parse(name, &target->stream)) {
        target->sequence = strtoull(segment, NULL, 10);
        snprintf(name, sizeof name, WT_SEGMENT_FORMAT, target->sequence);
        if (target->sequence && target->sequence < INT64_MAX && strcmp(name, segment) == 0) return NULL;
    }
    return wt_error_new(WT_ERROR_USAGE, "a segment is called like 9c41d2aa-5be0c3f1a97d2e44/00000001.wts");
}

/* `fallback` is absent for one that must be given. */
static struct wt_error *parse_number(const struct wt_request *request, const char *name, uint64_t fallback,
                                     uint64_t *value) {
    const char *text = wt_request_parameter(request, name);
    *value = fallback;
    if ((!text || wt_parse_integer(text, value)) && *value <= INT64_MAX) return NULL;
    return wt_error_new(WT_ERROR_USAGE, "`%s` needs a whole number", name);
}

static bool segment_path(const struct target *target, uint64_t sequence, char path[PATH_MAX]) {
    return wt_path(path, "%s/" WT_SEGMENT_FORMAT, target->directory, sequence);
}

static bool link_path(const struct target *target, char path[PATH_MAX]) {
    return wt_path(path, "%s/streams/%s", target->data, target->stream.name);
}

static bool name_directory(struct target *target) {
    char run[PATH_MAX];
    return wt_stored_run_path(target->data, target->run, run) &&
           wt_path(target->directory, "%s/%s", run, target->stream.name);
}

static bool open_target(struct target *target) {
    char path[PATH_MAX], linked[PATH_MAX] = "";
    if (!link_path(target, path)) return false;
    if (readlink(path, linked, sizeof linked - 1) < 0) return errno == ENOENT;
    snprintf(target->run, sizeof target->run, "%s", basename(linked));
    if (!name_directory(target) || !segment_path(target, target->sequence, path)) return false;
    if ((target->fd = open(path, O_RDWR | O_CLOEXEC)) < 0) return errno == ENOENT;
    struct stat status;
    if (fstat(target->fd, &status) != 0) return false;
    target->bytes = (uint64_t)status.st_size;
    return true;
}

/* The link comes first, so that a stream stays in one run whatever job a later sender names. */
static bool create_segment(struct target *target, const char *job) {
    char path[PATH_MAX], linked[PATH_MAX];
    if (!*target->run) {
        wt_stored_run_name(job ? job : "", target->stream.run, target->stream.id, target->run);
        if (!name_directory(target) || !link_path(target, path) || !wt_path(linked, "../runs/%s", target->run) ||
            symlink(linked, path) != 0)
            return false;
    }
    return wt_make_directories(target->directory) && segment_path(target, target->sequence, path) &&
           (target->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666)) >= 0;
}

/* Every name that leads to the segment: a collector that was killed may have made them, and not synced them. */
static bool sync_names(const struct target *target) {
    char path[PATH_MAX];
    if (!wt_path(path, "%s/streams", target->data) || !wt_sync_path(path)) return false;
    wt_path(path, "%s", target->directory);
    for (int level = 0; level < 3; level++, wt_path_parent(path))
        if (!wt_sync_path(path)) return false;
    return true;
}

static bool has_segment(const struct target *target, uint64_t sequence) {
    char path[PATH_MAX];
    return segment_path(target, sequence, path) && access(path, F_OK) == 0;
}

/* Only summaries can have later segments here. The last goes first, so that a kill leaves a prefix. */
static bool cut(const struct target *target, uint64_t offset) {
    char path[PATH_MAX];
    uint64_t last = target->sequence;
    while (has_segment(target, last + 1)) last++;
    if (!wt_stored_count_cut(target->directory)) return false;
    for (; last > target->sequence; last--)
        if (!segment_path(target, last, path) || unlink(path) != 0) return false;
    return ftruncate(target->fd, (off_t)offset) == 0 && fdatasync(target->fd) == 0 &&
           wt_stored_count_cut(target->directory);
}

static struct wt_error *check_header(const struct target *target, const struct wt_request *request) {
    if (request->size < WT_SEGMENT_HEADER_BYTES ||
        !wt_segment_belongs(request->body, target->stream.name, target->sequence))
        return wt_error_new(WT_ERROR_FORMAT, "this does not begin like segment %" PRIu64 " of stream %s",
                            target->sequence, target->stream.name);
    if (wt_segment_header_decode(request->body, &(struct wt_segment_header){0}) != WT_SEGMENT_NEWER) return NULL;
    return wt_error_new(WT_ERROR_VERSION,
                        "this segment's format is newer than warptape " WT_VERSION " reads; upgrade the collector");
}

static struct wt_error *check_place(const struct target *target, const struct append *append, struct wt_reply *reply) {
    if (append->offset > target->bytes || (append->offset < target->bytes && !append->cut) ||
        wt_checksum_tail(target->fd, append->offset) != append->tail)
        return wt_error_new(WT_ERROR_STATE, "this does not continue the %" PRIu64 " bytes that are stored",
                            target->bytes);
    const bool rewrites = append->cut && !wt_is_summary_sequence(target->sequence);
    if ((append->closed && !rewrites) || !*target->run || !has_segment(target, target->sequence + 1)) return NULL;
    reply->status = WT_HTTP_GONE;
    return wt_error_new(WT_ERROR_STATE, "the stream has gone on past this segment");
}

static bool write_durably(struct target *target, const struct append *append, const struct wt_request *request) {
    if (target->fd < 0 && !create_segment(target, wt_request_parameter(request, "job"))) return false;
    if (append->offset < target->bytes && !cut(target, append->offset)) return false;
    target->bytes = append->offset + request->size;
    if (wt_write_at(target->fd, request->body, request->size, append->offset) && fdatasync(target->fd) == 0 &&
        (append->offset || sync_names(target)))
        return true;
    /* After a failed sync, the cache would show bytes that the disk lacks. */
    const int cause = errno;
    if (ftruncate(target->fd, (off_t)append->offset) == 0) errno = cause;
    return false;
}

static void put_state(const struct target *target, uint64_t checksum, FILE *out) {
    struct wt_json json = {.out = out};
    wt_json_open(&json, NULL, '{');
    wt_json_integer(&json, "bytes", target->bytes);
    wt_json_integer(&json, "checksum", checksum);
    wt_json_text(&json, "run", *target->run ? target->run : NULL);
    wt_json_close(&json, '}');
}

static struct wt_error *cannot_store(const struct target *target, struct wt_reply *reply) {
    if (errno == ENOSPC || errno == EDQUOT) reply->status = WT_HTTP_NO_SPACE;
    return wt_error_system("the collector cannot store stream %s", target->stream.name);
}

static struct wt_error *store(struct target *target, const struct wt_request *request, struct wt_reply *reply) {
    struct append append;
    struct wt_error *error = parse_number(request, "offset", WT_ABSENT, &append.offset);
    if (!error) error = parse_number(request, "checksum", WT_ABSENT, &append.checksum);
    if (!error) error = parse_number(request, "tail", 0, &append.tail);
    if (!error) error = parse_number(request, "closed", 0, &append.closed);
    if (!error) error = parse_number(request, "cut", 0, &append.cut);
    if (!error && wt_checksum(request->body, request->size) != append.checksum)
        error = wt_error_new(WT_ERROR_STATE, "the body does not have the checksum that was sent with it");
    if (!error && !append.offset) error = check_header(target, request);
    if (!error && append.offset && append.offset < WT_SEGMENT_HEADER_BYTES)
        error = wt_error_new(WT_ERROR_USAGE, "a segment's header is sent whole");
    if (!error) error = check_place(target, &append, reply);
    if (!error) error = wt_request_check_room(request, request->size, reply);
    if (!error && !write_durably(target, &append, request)) error = cannot_store(target, reply);
    if (!error) error = wt_stored_touch_run(target->data, target->run);
    if (!error) put_state(target, WT_ABSENT, reply->out);
    return error;
}

/* A sender takes this for an acknowledgement too. */
static struct wt_error *describe(struct target *target, const struct wt_request *request, struct wt_reply *reply) {
    uint64_t first;
    struct wt_error *error = parse_number(request, "first", INT64_MAX, &first);
    if (error) return error;
    const uint64_t checksum = wt_checksum_part(target->fd, 0, wt_min(first, target->bytes));
    if (checksum == WT_ABSENT || (target->fd >= 0 && (fdatasync(target->fd) != 0 || !sync_names(target))))
        return cannot_store(target, reply);
    put_state(target, checksum, reply->out);
    return NULL;
}

static struct wt_error *with_target(struct locks *locks, const struct wt_request *request, struct wt_reply *reply,
                                    __typeof__(store) *act) {
    struct target target;
    struct wt_error *error = parse_target(request, &target);
    if (error) return error;
    pthread_mutex_t *lock = &locks->of_streams[wt_hash_place(target.stream.id, LOCK_BITS)];
    pthread_mutex_lock(lock);
    error = open_target(&target) ? act(&target, request, reply) : cannot_store(&target, reply);
    pthread_mutex_unlock(lock);
    if (target.fd >= 0) close(target.fd);
    return error;
}

static struct wt_error *put_segment(void *locks, const struct wt_request *request, struct wt_reply *reply) {
    return with_target(locks, request, reply, store);
}

static struct wt_error *get_segment(void *locks, const struct wt_request *request, struct wt_reply *reply) {
    return with_target(locks, request, reply, describe);
}

static struct wt_error *get_health(void *locks WT_UNUSED, const struct wt_request *request WT_UNUSED,
                                   struct wt_reply *reply) {
    fputs("{\"status\": \"ok\"}\n", reply->out);
    return NULL;
}

static struct wt_error *start(const struct wt_site *site WT_UNUSED, void **context) {
    struct locks *locks = *context = malloc(sizeof *locks);
    if (!locks) return wt_error_no_memory();
    for (size_t i = 0; i < WT_COUNT(locks->of_streams); i++) pthread_mutex_init(&locks->of_streams[i], NULL);
    return NULL;
}

static const struct wt_route routes[] = {
    {"PUT", WT_TAPES_ROUTE "*", WT_ACCESS_WRITE, put_segment},
    {"GET", WT_TAPES_ROUTE "*", WT_ACCESS_WRITE, get_segment},
    {"GET", "/health", WT_ACCESS_OPEN, get_health},
    {0},
};

const struct wt_service wt_service_tapes = {routes, start, free};
