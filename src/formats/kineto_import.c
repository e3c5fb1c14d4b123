#include "formats/kineto_import.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/sums.h"
#include "base/units.h"
#include "formats/kineto_trace.h"

/* ---- One file ---- */

bool wt_kineto_check(struct wt_kineto_trace *trace, bool allocated) {
    if (!allocated && !trace->error) trace->error = wt_error_no_memory();
    return allocated;
}

void wt_kineto_store(struct wt_kineto_trace *trace, enum wt_kind kind, void *row) {
    if (trace->error) return;
    *(uint64_t *)row += trace->base_ns;
    trace->kinds |= WT_KIND_BIT(kind);
    wt_builder_add(&trace->stream.builder, kind, row);
    trace->error = wt_import_store_if_loaded(&trace->stream);
}

void wt_kineto_mark_step(struct wt_kineto_trace *trace, uint64_t time_ns) {
    struct wt_mark mark = {time_ns, wt_import_string(&trace->stream, "ProfilerStep"),
                           wt_import_string(&trace->stream, WT_STEP_DOMAIN), 0, trace->step_thread};
    wt_kineto_store(trace, WT_KIND_MARK, &mark);
}

static int compare_times(const void *left, const void *right) {
    const struct wt_kineto_host_event *a = left, *b = right;
    if (a->start_ns != b->start_ns) return wt_ascending(a->start_ns, b->start_ns);
    if (a->duration_ns != b->duration_ns) return wt_descending(a->duration_ns, b->duration_ns);
    return a->type != b->type ? wt_ascending(a->type, b->type) : wt_ascending(a->position, b->position);
}

static int compare_correlations(const void *left, const void *right) {
    const struct wt_kineto_correlated *a = left, *b = right;
    if (a->correlation != b->correlation) return wt_ascending(a->correlation, b->correlation);
    if (a->turn != b->turn) return wt_ascending(a->turn, b->turn);
    if (a->work.start_ns != b->work.start_ns) return wt_ascending(a->work.start_ns, b->work.start_ns);
    return wt_ascending(a->position, b->position);
}

static void add_label(struct wt_kineto_trace *trace, const char *key, uint64_t string) {
    if (!wt_or_zero(string)) return;
    wt_builder_add(&trace->stream.builder, WT_KIND_LABEL,
                   &(struct wt_label){wt_import_string(&trace->stream, key), string});
}

/* TensorBoard's handler names its files HOST_PID.TIME.pt.trace.json. */
static uint64_t host_in_name(struct wt_kineto_trace *trace, const char *path) {
    char pid[32];
    snprintf(pid, sizeof pid, "_%" PRIu64 ".", trace->pid);
    const char *name = basename(path), *end = strstr(name, pid);
    if (!end || !strstr(end, ".pt.trace.json")) return 0;
    return wt_dictionary_add_text(&trace->stream.builder.dictionary, name, (size_t)(end - name));
}

static void state_process(struct wt_kineto_trace *trace, const char *path) {
    struct wt_import_stream *stream = &trace->stream;
    const uint64_t work = WT_KIND_BIT(WT_KIND_KERNEL) | WT_KIND_BIT(WT_KIND_COPY) | WT_KIND_BIT(WT_KIND_MEMSET) |
                          WT_KIND_BIT(WT_KIND_GRAPH);
    char capture[64];
    snprintf(capture, sizeof capture, "%s%s%slate", trace->kinds & work ? "kernels,copies," : "",
             trace->kinds & WT_KIND_BIT(WT_KIND_MEMORY) ? "memory,allocator," : "",
             (trace->kinds & WT_KIND_BIT(WT_KIND_CALL)) && !trace->work_alone ? "calls,all_calls," : "");
    wt_import_label(stream, "role", "process");
    wt_import_label(stream, WT_IMPORTED_LABEL, "kineto");
    wt_import_label(stream, "capture", trace->kinds & (work | WT_KIND_BIT(WT_KIND_CALL)) ? capture : "");
    wt_import_number_label(stream, "pid", trace->pid);
    wt_import_number_label(stream, "rank", trace->rank);
    wt_import_number_label(stream, "world_size", trace->world_size);
    add_label(trace, "host", trace->host ? trace->host : host_in_name(trace, path));
    add_label(trace, "command", wt_map_get(&trace->process_names, trace->pid));
    uint64_t thread, name;
    for (size_t position = 0; wt_map_next(&trace->thread_names, &position, &thread, &name);)
        if (wt_map_get(&trace->threads, thread) != WT_ABSENT)
            wt_builder_add(&stream->builder, WT_KIND_THREAD, &(struct wt_thread){thread, name});
}

static void state_gaps(struct wt_kineto_trace *trace, const char *path, const struct wt_json_tokens *tokens) {
    const uint64_t time_ns = trace->base_ns + trace->last_ns;
    char message[PATH_MAX + 256];
    if (trace->untimed) {
        snprintf(message, sizeof message, "%s event%s without a usable time left out",
                 wt_format_count(trace->untimed).text, trace->untimed == 1 ? "" : "s");
        wt_import_note(&trace->stream, time_ns, message);
    }
    if (wt_or_zero(trace->lost))
        wt_builder_add(&trace->stream.builder, WT_KIND_LOSS,
                       &(struct wt_loss){wt_import_string(&trace->stream, "before_export"), trace->lost});
    if (trace->several_pids) {
        snprintf(message, sizeof message, "%s holds several processes, which were read as one; give each a file", path);
        wt_import_warn(&trace->stream, time_ns, message);
    }
    if (tokens->outcome == WT_JSON_CUT) {
        snprintf(message, sizeof message,
                 "%s is cut off at line %" PRIu64 ", after %s; the events up to there were read", path, tokens->line,
                 wt_format_bytes(wt_json_tokens_offset(tokens)).text);
        wt_import_warn(&trace->stream, time_ns, message);
    } else if (trace->events && trace->complete) {
        wt_builder_add(&trace->stream.builder, WT_KIND_END,
                       &(struct wt_end){time_ns, WT_ENDING_EXIT, WT_ABSENT, WT_ABSENT});
    }
}

static struct wt_error *sort_error(const struct wt_kineto_trace *trace) {
    return wt_import_failure(trace->stream.target,
                             trace->by_time.failure ? trace->by_time.failure : trace->by_correlation.failure);
}

static struct wt_error *judge(const struct wt_kineto_trace *trace, const char *path,
                              const struct wt_json_tokens *tokens) {
    struct wt_error *error = sort_error(trace);
    if (error) return error;
    const uint64_t offset = wt_json_tokens_offset(tokens);
    const bool begun = tokens->depth || trace->events;
    if (tokens->outcome == WT_JSON_CUT && !begun) return wt_error_new(WT_ERROR_FORMAT, "%s is empty", path);
    if (tokens->outcome == WT_JSON_REFUSED)
        return wt_error_new(WT_ERROR_FORMAT, "%s %s: line %" PRIu64 ", byte %" PRIu64 ": %s", path,
                            begun ? "cannot be read as a trace"
                                  : "is not a warptape segment, a PyTorch trace or a gpufl log",
                            tokens->line, offset + 1, tokens->problem);
    if (!trace->events && tokens->outcome == WT_JSON_CUT)
        return wt_error_new(WT_ERROR_FORMAT, "%s is cut off at line %" PRIu64 ", before its first event", path,
                            tokens->line);
    if (!trace->events)
        return wt_error_new(WT_ERROR_FORMAT, "%s %s", path,
                            trace->has_schema || trace->untimed
                                ? "holds no event with a time: nothing ran while the profiler was active"
                                : "is JSON, but holds no events of PyTorch's profiler and is no gpufl log");
    if (trace->base_ns > INT64_MAX - trace->last_ns)
        return wt_error_new(WT_ERROR_FORMAT, "%s has times after the year 2262, given its baseTimeNanoseconds", path);
    return NULL;
}

/* Stores all but the last rows, to which a warning can still be added. */
static void read_trace(struct wt_kineto_trace *trace, const char *path, struct wt_import_target *target) {
    *trace = (struct wt_kineto_trace){
        .stream.target = target,
        .by_time = {target->folder, sizeof(struct wt_kineto_host_event), .compare = compare_times},
        .by_correlation = {target->folder, sizeof(struct wt_kineto_correlated), .compare = compare_correlations},
        .first_ns = WT_ABSENT,
        .complete = true,
        .pid = WT_ABSENT,
        .rank = WT_ABSENT,
        .world_size = WT_ABSENT,
    };
    struct wt_json_tokens tokens;
    if (!wt_json_tokens_open(&tokens, path)) {
        trace->error = wt_error_system("cannot read %s", path);
        return;
    }
    wt_kineto_parse(trace, &tokens);
    if (!trace->error) trace->error = judge(trace, path, &tokens);
    /* From the content, so that reading a trace again gives the same ids. */
    const uint64_t identity[] = {trace->base_ns + trace->first_ns, trace->events, trace->pid, trace->rank};
    trace->stream.id = wt_hash_bytes(identity, sizeof identity);
    if (!target->shared_run) target->shared_run = (uint32_t)(trace->stream.id >> 32);
    trace->stream.run = target->shared_run;
    wt_kineto_replay(trace);
    wt_kineto_join(trace);
    if (!trace->error) trace->error = sort_error(trace);
    if (!trace->error) {
        state_process(trace, path);
        state_gaps(trace, path, &tokens);
    }
    wt_json_tokens_close(&tokens);
}

/* `remark` is a warning about the folder, or "". */
static struct wt_error *import_file(const char *path, struct wt_import_target *target, const char *remark) {
    const char *const operand = target->source;
    target->source = path;
    struct wt_kineto_trace trace;
    read_trace(&trace, path, target);
    if (!trace.error && *remark) wt_import_warn(&trace.stream, trace.base_ns + trace.last_ns, remark);
    if (!trace.error) trace.error = wt_import_store(&trace.stream);
    target->source = operand;
    wt_builder_deinit(&trace.stream.builder);
    wt_map_deinit(&trace.process_names);
    wt_map_deinit(&trace.thread_names);
    wt_map_deinit(&trace.threads);
    wt_intern_deinit(&trace.call_stacks);
    free(trace.call_stack_frames.items);
    return trace.error;
}

/* ---- Finding traces ---- */

/* A stump is JSON that is cut off or goes wrong before an event has ended. */
enum content { NO_JSON, STUMP, OTHER_JSON, TRACE };

/* Whether the open list begins with an event, and a whole one. */
static bool begins_with_event(struct wt_json_tokens *tokens) {
    if (wt_json_tokens_next(tokens) != WT_TOKEN_OBJECT || !wt_json_tokens_find(tokens, "ph")) return false;
    do wt_json_tokens_skip(tokens, wt_json_tokens_next(tokens));
    while (wt_json_tokens_next(tokens) == WT_TOKEN_KEY);
    return tokens->outcome != WT_JSON_CUT;
}

static bool holds_events(struct wt_json_tokens *tokens, enum wt_token first) {
    if (first == WT_TOKEN_ARRAY) return begins_with_event(tokens);
    if (!wt_json_tokens_find(tokens, "traceEvents")) return false;
    return (wt_json_tokens_next(tokens) == WT_TOKEN_ARRAY && begins_with_event(tokens)) ||
           tokens->outcome != WT_JSON_CUT;
}

static enum content sniff(const char *path) {
    struct stat status;
    struct wt_json_tokens tokens;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !wt_json_tokens_open(&tokens, path)) return NO_JSON;
    const enum wt_token first = wt_json_tokens_next(&tokens);
    enum content content = NO_JSON;
    if (first == WT_TOKEN_OBJECT || first == WT_TOKEN_ARRAY)
        content = holds_events(&tokens, first) ? TRACE : tokens.outcome ? STUMP : OTHER_JSON;
    wt_json_tokens_close(&tokens);
    return content;
}

static bool is_named_json(const char *path) {
    return fnmatch("*.json", path, 0) == 0 || fnmatch("*.json.gz", path, 0) == 0;
}

static int is_visible(const struct dirent *entry) { return *entry->d_name != '.'; }

bool wt_kineto_knows(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) return false;
    if (!S_ISDIR(status.st_mode)) return S_ISFIFO(status.st_mode) || sniff(path) == TRACE;
    DIR *directory = opendir(path);
    bool found = false;
    for (const struct dirent *entry; !found && directory && (entry = readdir(directory));) {
        char child[PATH_MAX];
        found = is_visible(entry) && wt_path(child, "%s/%s", path, entry->d_name) && sniff(child) == TRACE;
    }
    if (directory) closedir(directory);
    return found;
}

/* A trace that was unpacked beside its archive must not count twice. */
static bool has_twin(const char *path) {
    char packed[PATH_MAX];
    return wt_path(packed, "%s.gz", path) && sniff(packed) == TRACE;
}

static struct wt_error *import_entries(const char *folder, struct dirent **entries, size_t count,
                                       struct wt_import_target *target) {
    char path[PATH_MAX], remark[PATH_MAX + 128] = "";
    size_t passed = 0;
    const char *first_passed = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!wt_path(path, "%s/%s", folder, entries[i]->d_name)) return wt_error_system("cannot read %s", folder);
        const enum content content = sniff(path);
        /* A rank that was killed early leaves an empty file, or a stump. */
        if (content <= STUMP && is_named_json(path) && !passed++) first_passed = entries[i]->d_name;
        if (content != TRACE || has_twin(path)) entries[i]->d_ino = 0;
    }
    if (passed)
        snprintf(remark, sizeof remark,
                 "%s/%s is empty, cut off before its first event, or unreadable, and was left out%s", folder,
                 first_passed, passed > 1 ? " with others like it" : "");
    struct wt_error *error = NULL;
    for (size_t i = 0; i < count && !error; i++) {
        if (!entries[i]->d_ino || !wt_path(path, "%s/%s", folder, entries[i]->d_name)) continue;
        error = import_file(path, target, remark);
        *remark = '\0';
    }
    return error;
}

struct wt_error *wt_kineto_import(const char *path, struct wt_import_target *target) {
    struct dirent **entries;
    const int count = scandir(path, &entries, is_visible, versionsort);
    if (count < 0) return errno == ENOTDIR ? import_file(path, target, "") : wt_error_system("cannot read %s", path);
    struct wt_error *error = import_entries(path, entries, (size_t)count, target);
    for (int i = 0; i < count; i++) free(entries[i]);
    free(entries);
    return error;
}
