/* Uploads a running session from its outbox, as gpufl 0.1.x does: a request for each record. A server that says that it
 * takes parts gets each file whole. The outbox is only a copy, so whatever is not sent is still in the logs. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/units.h"
#include "fleet/errands.h"
#include "fleet/gpufl_backend.h"
#include "formats/gpufl_files.h"
#include "formats/gpufl_rotation.h"
#include "formats/json_line.h"

#define LOOK_EVERY_NS (50 * WT_MS)
/* For the writer to close the logs of a job that has gone. */
#define WRITER_PATIENCE_NS (25 * WT_SECOND)
#define RETRY_AFTER_END_NS (200 * WT_MS)
enum { TRIES_AFTER_END = 3 };

struct follower {
    struct wt_gpufl_backend backend;
    const char *session, *address;
    char folder[PATH_MAX], host[HOST_NAME_MAX + 1];
    pid_t job;
    uint64_t job_seen_ns;
    bool has_answered, takes_parts;

    struct wt_gpufl_part part;
    struct wt_json_tree tree;
    struct wt_map stated;     /* hashes of the records that every file repeats */
    struct wt_bytes shutdown; /* each channel has it, and it must come last */
    struct wt_bytes body, text;

    uint64_t refused;
    struct wt_error *refusal, *version, *failure; /* after a failure, nothing more is sent */
};

static bool has_file(const struct follower *follower, const char *name) {
    char path[PATH_MAX];
    return wt_path(path, "%s/%s", follower->folder, name) && access(path, F_OK) == 0;
}

/* A writer makes .tmp before the lock, and removes it once it has published all. One that was killed leaves it. */
static bool has_ended(struct follower *follower) {
    if (has_file(follower, WT_GPUFL_LOCK) && !has_file(follower, ".tmp")) return !wt_gpufl_is_written(follower->folder);
    if (kill(follower->job, 0) == 0 || errno != ESRCH) follower->job_seen_ns = wt_monotonic_ns();
    return wt_monotonic_ns() - follower->job_seen_ns > WRITER_PATIENCE_NS;
}

static void pause_after(struct follower *follower, unsigned failures) {
    const uint64_t until_ns = wt_monotonic_ns() + wt_backoff_ns(failures, follower->backend.reply.retry_after_ns);
    while (wt_monotonic_ns() < until_ns && !has_ended(follower)) wt_sleep_ns(LOOK_EVERY_NS);
}

/* While the session runs, it waits for the server for as long as that takes. */
static void deliver(struct follower *follower, const struct wt_gpufl_call *call, uint64_t records) {
    struct wt_gpufl_backend *backend = &follower->backend;
    struct wt_error *error;
    for (unsigned failures = 1, late = 0; (error = wt_gpufl_backend_call(backend, call)); failures++) {
        if (!wt_gpufl_backend_may_recover(backend, error)) break;
        if (!has_ended(follower)) {
            pause_after(follower, failures);
        } else if (++late < TRIES_AFTER_END) {
            wt_sleep_ns(wt_max(RETRY_AFTER_END_NS, wt_min(backend->reply.retry_after_ns, WRITER_PATIENCE_NS)));
        } else {
            follower->failure = error;
            return;
        }
        wt_error_free(error);
    }
    if (error && wt_gpufl_backend_is_shut(backend)) {
        follower->failure = error;
    } else if (error) {
        follower->refused += records;
        wt_error_free(follower->refusal);
        follower->refusal = error;
    }
}

static void send_record(struct follower *follower, const char *type, const char *line, size_t size) {
    char route[128];
    snprintf(route, sizeof route, "/events/%s", type);
    wt_bytes_clear(&follower->text);
    wt_bytes_append(&follower->text, line, size);
    wt_bytes_append(&follower->text, "", 1);
    struct wt_bytes *body = &follower->body;
    wt_bytes_clear(body);
    wt_line_open(body, NULL, "{");
    if (!follower->text.failed) wt_line_text(body, "data", (const char *)follower->text.items);
    wt_line_number(body, "agentSendingTime", wt_wall_ns() / WT_MS);
    wt_line_text(body, "hostname", follower->host);
    wt_line_text(body, "ipAddr", follower->address);
    wt_line_raw(body, "}");
    if (follower->text.failed || body->failed)
        follower->failure = wt_error_no_memory();
    else
        deliver(follower, &(struct wt_gpufl_call){route, "application/json", .body = body->items, .size = body->count},
                1);
}

static void send_part(struct follower *follower) {
    struct wt_gpufl_call call;
    if (follower->part.lines && !follower->failure) {
        if (wt_gpufl_part_finish(&follower->part, follower->session, &call))
            deliver(follower, &call, follower->part.lines);
        else
            follower->failure = wt_error_no_memory();
    }
    wt_gpufl_part_clear(&follower->part);
}

static bool was_stated(struct follower *follower, const char *line, size_t size) {
    if (!wt_gpufl_may_hold_names(line, size)) return false;
    const uint64_t hash = wt_hash_bytes(line, size);
    if (wt_map_get(&follower->stated, hash) != WT_ABSENT) return true;
    (void)wt_map_put(&follower->stated, hash, true);
    return false;
}

static bool take_line(void *context, const char *line, size_t size) {
    struct follower *follower = context;
    if (wt_gpufl_is_shutdown(line, size)) {
        wt_bytes_clear(&follower->shutdown);
        wt_bytes_append(&follower->shutdown, line, size);
    } else if (was_stated(follower, line, size)) {
        return true;
    } else if (follower->takes_parts) {
        wt_gpufl_part_add(&follower->part, line, size);
        if (wt_gpufl_part_is_full(&follower->part)) send_part(follower);
    } else {
        const char *type = wt_node_text(wt_json_tree_parse_line(&follower->tree, line, size), "type");
        if (*type) send_record(follower, type, line, size);
    }
    return !follower->failure;
}

/* Again each time, until the server is up. */
static void ask_version(struct follower *follower) {
    if (follower->has_answered || follower->failure) return;
    wt_error_free(follower->version);
    follower->version = wt_gpufl_backend_check_version(&follower->backend, &follower->takes_parts);
    follower->has_answered = follower->backend.reply.status;
}

static void empty_outbox(struct follower *follower, bool ended) {
    struct wt_gpufl_files files = {0};
    wt_error_free(wt_gpufl_files_find(&files, follower->folder));
    for (size_t i = 0; i < files.list.count; i++) {
        const struct wt_gpufl_file *file = &files.list.items[i];
        if (!file->number && !ended) continue;
        ask_version(follower);
        /* One that was deleted to make room has left a mark. */
        if (!follower->failure)
            wt_error_free(wt_gpufl_read_lines(file->path, take_line, follower, &(struct wt_gpufl_place){0}));
        send_part(follower);
        wt_gpufl_discard(follower->folder, file);
    }
    wt_gpufl_files_deinit(&files);
}

static void leave_problem(const struct follower *follower) {
    char path[PATH_MAX], text[1024] = "";
    if (follower->failure)
        snprintf(text, sizeof text, "%s", follower->failure->message);
    else if (follower->refusal)
        snprintf(text, sizeof text, "%s of its records were refused; at the last, %s",
                 wt_format_count(follower->refused).text, follower->refusal->message);
    else if (wt_gpufl_has_loss(follower->folder))
        snprintf(text, sizeof text, "its queue on the disk ran out of room");
    else if (follower->version)
        snprintf(text, sizeof text, "%s", follower->version->message);
    if (*text && wt_path(path, "%s" WT_GPUFL_PROBLEM_SUFFIX, follower->folder))
        wt_replace_file(path, text, strlen(text));
}

static void follow(struct follower *follower) {
    for (bool ended = false; !ended;) {
        ended = has_ended(follower);
        empty_outbox(follower, ended);
        if (!ended) wt_sleep_ns(LOOK_EVERY_NS);
    }
    if (follower->shutdown.count && !follower->failure)
        send_record(follower, "shutdown", (const char *)follower->shutdown.items, follower->shutdown.count);
    leave_problem(follower);
    wt_remove_folder(AT_FDCWD, follower->folder);
    wt_path_parent(follower->folder);
    rmdir(follower->folder);
}

struct wt_error *wt_errand_gpufl_follow(const struct wt_bytes *request, struct wt_bytes *answer) {
    struct follower follower = {.session = wt_errand_value(request, "session_id"),
                                .address = wt_errand_value(request, "address"),
                                .job = (pid_t)strtol(wt_errand_value(request, "pid"), NULL, 10),
                                .job_seen_ns = wt_monotonic_ns()};
    gethostname(follower.host, sizeof follower.host - 1);
    struct wt_error *error = wt_gpufl_backend_init(&follower.backend, request);
    if (!error && (!*follower.session ||
                   !wt_path(follower.folder, "%s/%s", wt_errand_value(request, "outbox"), follower.session)))
        error = wt_error_new(WT_ERROR_USAGE, "the session has no outbox");
    if (!error) {
        wt_errand_reply(NULL, answer);
        follow(&follower);
    }
    wt_gpufl_backend_deinit(&follower.backend);
    wt_json_tree_deinit(&follower.tree);
    wt_map_deinit(&follower.stated);
    free(follower.shutdown.items);
    free(follower.body.items);
    free(follower.text.items);
    wt_error_free(follower.refusal);
    wt_error_free(follower.version);
    wt_error_free(follower.failure);
    return error;
}
