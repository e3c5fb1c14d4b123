/* Takes a trace of torch.profiler's from gpufl's import_trace, and answers once it is a run. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/files.h"
#include "fleet/gpufl_service.h"
#include "fleet/gpufl_spool.h"
#include "fleet/store.h"
#include "formats/import_scratch.h"
#include "formats/kineto_import.h"
#include "render/json.h"

enum { MAX_BOUNDARY_BYTES = 70, BLOCK_BYTES = 1 << 16 };

struct field {
    const char *start;
    size_t size;
};

static const char *search(const char *from, const char *end, const char *text) {
    return memmem(from, (size_t)(end - from), text, strlen(text));
}

static bool find_trace(const struct wt_request *request, struct field *trace) {
    const char *type = wt_request_header(request, "Content-Type"), *name = type ? strcasestr(type, "boundary=") : NULL;
    if (!name || !request->size) return false;
    name += strlen("boundary=");
    name += *name == '"';
    char boundary[MAX_BOUNDARY_BYTES + 8];
    snprintf(boundary, sizeof boundary, "\r\n--%.*s", (int)strcspn(name, "\";"), name);
    const char *const end = (const char *)request->body + request->size;
    for (const char *part = search((const char *)request->body, end, boundary + 2), *next; part; part = next + 2) {
        const char *content = search(part, end, "\r\n\r\n");
        if (!content || !(next = search(content + 4, end, boundary))) return false;
        *trace = (struct field){content + 4, (size_t)(next - content - 4)};
        if (search(part, content, " name=\"trace\"") || search(part, content, ";name=\"trace\"")) return true;
    }
    return false;
}

static bool unpacks_within(const char *path, uint64_t most_bytes) {
    char block[BLOCK_BYTES];
    uint64_t bytes = 0;
    gzFile in = gzopen(path, "rbe");
    for (int got; in && bytes <= most_bytes && (got = gzread(in, block, sizeof block)) > 0;) bytes += (uint64_t)got;
    if (in) gzclose(in);
    return bytes <= most_bytes;
}

static struct wt_error *import(const struct wt_request *request, struct field trace, const char *run,
                               struct wt_reply *reply) {
    char folder[PATH_MAX], path[PATH_MAX];
    struct wt_import_result scratch = {0};
    struct wt_import_target target = {scratch.tape, folder, "to `warptape serve`", "the trace", .strict = true};
    struct wt_error *error = NULL;
    if (!wt_path(folder, "%s/" WT_GPUFL_SPOOL "/.traces", request->site->data) || !wt_make_directories(folder) ||
        !wt_import_scratch_create(&scratch, folder, "import") || !wt_path(path, "%s/trace.json", scratch.tape) ||
        !wt_replace_file(path, trace.start, trace.size))
        error = wt_import_write_error(&target);
    else if (!unpacks_within(path, request->site->max_unpacked_bytes))
        error = wt_gpufl_refuse_unpacked(request, reply);
    else if (!(error = wt_kineto_import(path, &target)))
        error = wt_gpufl_install(scratch.tape, request->site->data, run);
    wt_import_target_deinit(&target);
    wt_import_remove(&scratch);
    return error;
}

struct wt_error *wt_gpufl_receive_trace(void *context WT_UNUSED, const struct wt_request *request,
                                        struct wt_reply *reply) {
    struct field trace;
    if (!find_trace(request, &trace))
        return wt_error_new(WT_ERROR_FORMAT,
                            "the body must be multipart/form-data, with the file in the field `trace`");
    char run[WT_RUN_NAME_BYTES], url[PATH_MAX];
    snprintf(run, sizeof run, "trace-%016" PRIx64, wt_hash_bytes(trace.start, trace.size));
    struct wt_error *error = wt_request_check_room(request, trace.size, reply);
    if (error || (error = import(request, trace, run, reply))) return error;
    const char *host = wt_request_header(request, "Host"), *scheme = wt_request_header(request, "X-Forwarded-Proto");
    const char *site = !host ? "" : scheme && strcmp(scheme, "https") == 0 ? "https://" : "http://";
    wt_path(url, "%s%.256s/runs/%s/", site, host ? host : "", run);
    struct wt_json json = {.out = reply->out};
    wt_json_open(&json, NULL, '{');
    wt_json_text(&json, "session_url", url);
    wt_json_close(&json, '}');
    return NULL;
}
