/* Takes gpufl's records, one in an envelope or a file of them, into the spool. */
#include "fleet/gpufl_service.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/units.h"
#include "fleet/gpufl_backend.h"
#include "fleet/gpufl_imports.h"
#include "fleet/gpufl_spool.h"
#include "formats/gpufl_import.h"
#include "render/json.h"

/* Parsed, a line may take a dozen times its size. gpufl's longest are one function's machine code. */
#define MAX_LINE_BYTES (8 * WT_MIB)
enum { MAX_FAULTS = 10 };

struct fault {
    uint64_t line;
    char type[64], reason[128];
};

struct delivery {
    char session[WT_GPUFL_MAX_ID_BYTES + 1]; /* empty until a header or a line names it */
    struct wt_json_tree tree;
    struct wt_gpufl_place place;
    struct wt_gpufl_part part;
    uint64_t hash, rejected;
    bool has_shutdown, only_details;
    struct fault faults[MAX_FAULTS];
};

static const char *fault_of(struct delivery *delivery, const struct wt_node *record) {
    const char *id = wt_node_text(record, "session_id"), *fault = wt_gpufl_fault_of(record);
    if (fault) return fault;
    if (!wt_gpufl_is_session_id(id)) return "a session_id has up to 64 letters, digits, '.', '_' or '-'";
    if (!*delivery->session) snprintf(delivery->session, sizeof delivery->session, "%s", id);
    return strcmp(id, delivery->session) == 0 ? NULL : "it is of another session";
}

static bool take_line(void *context, const char *line, size_t size) {
    struct delivery *delivery = context;
    const struct wt_node *record = size > MAX_LINE_BYTES ? NULL : wt_json_tree_parse_line(&delivery->tree, line, size);
    const char *type = wt_node_text(record, "type");
    const char *reason = size > MAX_LINE_BYTES ? "it is longer than 8 MiB"
                         : record              ? fault_of(delivery, record)
                                               : delivery->tree.problem;
    if (!reason) {
        delivery->only_details =
            (delivery->only_details || !delivery->part.lines) && strcmp(type, "kernel_detail") == 0;
        delivery->has_shutdown |= strcmp(type, "shutdown") == 0;
        delivery->hash = wt_hash_integer(delivery->hash) ^ wt_hash_bytes(line, size);
        wt_gpufl_part_add(&delivery->part, line, size);
    } else if (delivery->rejected++ < MAX_FAULTS) {
        struct fault *fault = &delivery->faults[delivery->rejected - 1];
        fault->line = delivery->place.line;
        snprintf(fault->type, sizeof fault->type, "%s", type);
        snprintf(fault->reason, sizeof fault->reason, "%s", reason);
    }
    return true;
}

static struct wt_error *store(void *imports, const struct wt_request *request, struct delivery *delivery,
                              struct wt_reply *reply) {
    struct wt_gpufl_call packed;
    if (!delivery->part.lines) return NULL;
    if (!wt_gpufl_part_finish(&delivery->part, NULL, &packed)) return wt_error_no_memory();
    /* Two nodes of a graph may have the very same detail. */
    const uint64_t hash = delivery->only_details && delivery->part.lines == 1 ? 0 : delivery->hash;
    struct wt_error *error = wt_request_check_room(request, packed.size, reply);
    if (!error) error = wt_gpufl_spool_add(request->site->data, delivery->session, packed.body, packed.size, hash);
    const enum wt_gpufl_news news = delivery->has_shutdown ? WT_GPUFL_SHUT_DOWN : WT_GPUFL_GREW;
    return error || wt_gpufl_imports_tell(imports, delivery->session, news) ? error : wt_error_no_memory();
}

static void delivery_deinit(struct delivery *delivery) {
    wt_gpufl_part_clear(&delivery->part);
    wt_json_tree_deinit(&delivery->tree);
}

static struct wt_error *open_envelope(const struct wt_request *request, struct delivery *delivery) {
    struct wt_json_tree envelope = {0};
    const struct wt_node *root = request->size > 2 * MAX_LINE_BYTES
                                     ? NULL
                                     : wt_json_tree_parse(&envelope, (const char *)request->body, request->size);
    const struct wt_node *data = wt_node_find(root, "data");
    char *line = data && data->type == WT_NODE_TEXT ? strdup(data->text) : NULL;
    wt_json_tree_deinit(&envelope);
    if (!line)
        return wt_error_new(WT_ERROR_FORMAT, "the body must be a JSON object whose `data` is the record as a string");
    for (char *c = line; (c = strpbrk(c, "\r\n"));) *c = ' ';
    size_t size = strlen(line);
    while (size && line[size - 1] == ' ') size--;
    take_line(delivery, line, size);
    free(line);
    return delivery->rejected ? wt_error_new(WT_ERROR_FORMAT, "the record is wrong: %s", delivery->faults[0].reason)
                              : NULL;
}

static struct wt_error *post_record(void *imports, const struct wt_request *request, struct wt_reply *reply) {
    struct delivery delivery = {0};
    struct wt_error *error = open_envelope(request, &delivery);
    if (!error) error = store(imports, request, &delivery, reply);
    delivery_deinit(&delivery);
    if (error) return error;
    struct wt_json json = {.out = reply->out};
    wt_json_open(&json, NULL, '{');
    wt_json_text(&json, "status", "success");
    wt_json_text(&json, "message", "stored");
    wt_json_text(&json, "eventType", strrchr(request->path, '/') + 1);
    wt_json_close(&json, '}');
    return NULL;
}

struct wt_error *wt_gpufl_refuse_unpacked(const struct wt_request *request, struct wt_reply *reply) {
    reply->status = WT_HTTP_TOO_LARGE;
    return wt_error_new(WT_ERROR_USAGE, "it unpacks to more than %s; send less at a time, or raise --max-unpacked",
                        wt_format_bytes(request->site->max_unpacked_bytes).text);
}

/* The reader of logs tells gzip by its content, and wants a file. */
static struct wt_error *read_body(const struct wt_request *request, struct delivery *delivery, struct wt_reply *reply) {
    char path[PATH_MAX];
    const int fd = memfd_create("upload", MFD_CLOEXEC);
    struct wt_error *error = NULL;
    if (fd < 0 || !wt_write_at(fd, request->body, request->size, 0) || !wt_path(path, "/proc/self/fd/%d", fd))
        error = wt_error_system("cannot unpack the body");
    else
        error =
            wt_gpufl_read_lines_within(path, request->site->max_unpacked_bytes, take_line, delivery, &delivery->place);
    if (fd >= 0) close(fd);
    if (error && error->code == WT_ERROR_FORMAT) {
        struct wt_error *named = wt_error_new(WT_ERROR_FORMAT, "the body%s", error->message + strlen(path));
        wt_error_free(error);
        return named;
    }
    return error || delivery->place.bytes <= request->site->max_unpacked_bytes
               ? error
               : wt_gpufl_refuse_unpacked(request, reply);
}

static void write_receipt(const struct delivery *delivery, FILE *out) {
    struct wt_json json = {.out = out};
    wt_json_open(&json, NULL, '{');
    wt_json_integer(&json, "accepted", delivery->part.lines);
    wt_json_integer(&json, "rejected", delivery->rejected);
    wt_json_open(&json, "errors", '[');
    for (size_t i = 0; i < wt_min(delivery->rejected, MAX_FAULTS); i++) {
        wt_json_open(&json, NULL, '{');
        wt_json_integer(&json, "line", delivery->faults[i].line);
        wt_json_text(&json, "type", delivery->faults[i].type);
        wt_json_text(&json, "reason", delivery->faults[i].reason);
        wt_json_close(&json, '}');
    }
    wt_json_close(&json, ']');
    wt_json_close(&json, '}');
}

static struct wt_error *refuse_session(void) {
    return wt_error_new(WT_ERROR_USAGE, WT_GPUFL_SESSION_HEADER " must have up to 64 letters, digits, '.', '_' or '-'");
}

static struct wt_error *post_file(void *imports, const struct wt_request *request, struct wt_reply *reply) {
    const char *id = wt_request_header(request, WT_GPUFL_SESSION_HEADER);
    if (id && !wt_gpufl_is_session_id(id)) return refuse_session();
    struct delivery delivery = {0};
    snprintf(delivery.session, sizeof delivery.session, "%s", id ? id : "");
    struct wt_error *error = read_body(request, &delivery, reply);
    if (!error && !delivery.part.lines && delivery.rejected)
        error = wt_error_new(WT_ERROR_FORMAT, "the body has no record of this session; line %" PRIu64 ": %s",
                             delivery.faults[0].line, delivery.faults[0].reason);
    if (!error) error = store(imports, request, &delivery, reply);
    if (!error) write_receipt(&delivery, reply->out);
    delivery_deinit(&delivery);
    return error;
}

static struct wt_error *post_completion(void *imports, const struct wt_request *request, struct wt_reply *reply) {
    const char *id = wt_request_header(request, WT_GPUFL_SESSION_HEADER);
    if (!id || !wt_gpufl_is_session_id(id)) return refuse_session();
    if (wt_gpufl_spool_is_ahead(request->site->data, id) && !wt_gpufl_imports_tell(imports, id, WT_GPUFL_COMPLETE))
        return wt_error_no_memory();
    fputs("{\"status\": \"success\"}\n", reply->out);
    return NULL;
}

static struct wt_error *get_version(void *imports WT_UNUSED, const struct wt_request *request WT_UNUSED,
                                    struct wt_reply *reply) {
    fputs("{\"supported\": [\"" WT_GPUFL_WIRE_VERSION "\"], \"server\": \"warptape\", \"version\": \"" WT_VERSION
          "\", \"" WT_GPUFL_TAKES_PARTS "\": true}\n",
          reply->out);
    return NULL;
}

static struct wt_error *start(const struct wt_site *site, void **context) {
    struct wt_gpufl_imports *imports = NULL;
    struct wt_error *error = wt_gpufl_imports_start(site->data, &imports);
    *context = imports;
    return error;
}

static void stop(void *imports) { wt_gpufl_imports_stop(imports); }

static const struct wt_route routes[] = {
    {"GET", WT_GPUFL_API_PATH "/info/version", WT_ACCESS_OPEN, get_version},
    {"POST", WT_GPUFL_API_PATH "/events/stream", WT_ACCESS_WRITE, post_file},
    {"POST", WT_GPUFL_API_PATH "/events/session-complete", WT_ACCESS_WRITE, post_completion},
    {"POST", WT_GPUFL_API_PATH WT_GPUFL_TRACE_ROUTE, WT_ACCESS_WRITE, wt_gpufl_receive_trace},
    {"POST", WT_GPUFL_API_PATH "/events/?*", WT_ACCESS_WRITE, post_record},
    {0},
};

const struct wt_service wt_service_gpufl = {routes, start, stop};
