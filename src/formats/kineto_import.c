#include "formats/kineto_import.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/sums.h"
#include "base/units.h"
#include "formats/kineto_files.h"
#include "formats/kineto_trace.h"

/* The files that are read together, be it only one. */
struct folder {
    struct wt_import_target *target;
    uint64_t last_ns;               /* of those read so far, or 0 */
    bool eventless;                 /* the latest was refused only for want of events */
    char remark[2 * PATH_MAX + 96]; /* a warning that is still to be stored */
};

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
    if (trace->untimed_work)
        wt_builder_add(&trace->stream.builder, WT_KIND_LOSS,
                       &(struct wt_loss){wt_import_string(&trace->stream, "no_timestamp"), trace->untimed_work});
    if (trace->several_pids) {
        snprintf(message, sizeof message, "%s holds several processes, which were read as one; give each a file", path);
        wt_import_warn(&trace->stream, time_ns, message);
    }
    if (tokens->outcome == WT_JSON_CUT && trace->events) {
        snprintf(message, sizeof message,
                 "%s is cut off at line %" PRIu64 ", after %s; the events up to there were read", path, tokens->line,
                 wt_format_bytes(wt_json_tokens_offset(tokens)).text);
        wt_import_warn(&trace->stream, time_ns, message);
    } else if (tokens->outcome == WT_JSON_WHOLE && trace->complete) {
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
    const uint64_t offset = wt_json_tokens_offset(tokens);
    const bool begun = tokens->depth || trace->events;
    if (tokens->outcome == WT_JSON_CUT && !begun) return wt_error_new(WT_ERROR_FORMAT, "%s is empty", path);
    if (tokens->outcome == WT_JSON_REFUSED && trace->has_session && !begun)
        return wt_error_new(WT_ERROR_FORMAT, "%s is a gpufl log, which cannot be piped; name its file or folder", path);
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

/* Beside other ranks, one that died early or did nothing is a process without events. */
static void excuse(struct wt_kineto_trace *trace, const struct wt_json_tokens *tokens, struct folder *folder) {
    if (!trace->error || trace->events || (tokens->outcome == WT_JSON_WHOLE && !trace->has_schema)) return;
    if (!folder->last_ns) {
        folder->eventless = true;
        return;
    }
    trace->base_ns = folder->last_ns;
    wt_import_warn(&trace->stream, trace->base_ns, trace->error->message);
    wt_error_free(trace->error);
    trace->error = NULL;
}

/* From the content, so that reading a trace again gives the same ids. */
static void identify(struct wt_kineto_trace *trace, const char *path, struct wt_import_target *target) {
    const uint64_t start_ns = trace->base_ns + wt_or_zero(trace->first_ns);
    const uint64_t identity[] = {start_ns, trace->events, trace->pid, trace->rank};
    trace->stream.id = trace->events ? wt_hash_bytes(identity, sizeof identity) : wt_hash_bytes(path, strlen(path));
    trace->error = wt_import_claim(target, trace->stream.id,
                                   "repeats another of the traces, and would count twice; leave one out");
    if (!trace->error) trace->error = wt_import_join_run(&trace->stream, target, trace->rank, start_ns);
}

/* Stores all but the last rows, to which a warning can still be added. */
static void read_trace(struct wt_kineto_trace *trace, const char *path, struct folder *folder) {
    struct wt_import_target *target = folder->target;
    folder->eventless = false;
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
    if (!trace->error) trace->error = sort_error(trace);
    if (!trace->error) {
        trace->error = judge(trace, path, &tokens);
        excuse(trace, &tokens, folder);
    }
    if (!trace->error) identify(trace, path, target);
    wt_kineto_replay(trace);
    wt_kineto_join(trace);
    if (!trace->error) trace->error = sort_error(trace);
    if (!trace->error) {
        state_process(trace, path);
        state_gaps(trace, path, &tokens);
    }
    wt_json_tokens_close(&tokens);
}

static struct wt_error *import_file(struct folder *folder, const char *path) {
    struct wt_import_target *target = folder->target;
    const char *const operand = target->source;
    target->source = path;
    struct wt_kineto_trace trace;
    read_trace(&trace, path, folder);
    if (!trace.error && *folder->remark) {
        wt_import_warn(&trace.stream, trace.base_ns + trace.last_ns, folder->remark);
        *folder->remark = '\0';
    }
    if (!trace.error) trace.error = wt_import_store(&trace.stream);
    if (!trace.error) folder->last_ns = wt_max(folder->last_ns, trace.base_ns + trace.last_ns);
    target->source = operand;
    wt_builder_deinit(&trace.stream.builder);
    wt_map_deinit(&trace.process_names);
    wt_map_deinit(&trace.thread_names);
    wt_map_deinit(&trace.threads);
    wt_intern_deinit(&trace.call_stacks);
    free(trace.call_stack_frames.items);
    return trace.error;
}

/* A file without events takes its time from the others, so one that comes before them all is read again. */
static struct wt_error *import_files(struct folder *folder, const struct wt_kineto_files *files) {
    struct wt_error *error = NULL, *first_refusal = NULL;
    size_t early = 0;
    for (size_t i = 0; i < files->paths.count && !error; i++) {
        error = import_file(folder, files->paths.items[i]);
        if (!error || !folder->eventless) continue;
        if (early++)
            wt_error_free(error);
        else
            first_refusal = error;
        error = NULL;
    }
    if (!error && !folder->last_ns) return first_refusal;
    wt_error_free(first_refusal);
    for (size_t i = 0; i < early && !error; i++) error = import_file(folder, files->paths.items[i]);
    return error;
}

struct wt_error *wt_kineto_import(const char *path, struct wt_import_target *target) {
    struct wt_kineto_files files = {0};
    struct folder folder = {.target = target};
    struct wt_error *error = wt_kineto_files_find(&files, path);
    if (*files.passed)
        snprintf(folder.remark, sizeof folder.remark,
                 "%s has traces of its own, so those in subfolders such as %s were not read", path,
                 basename(files.passed));
    if (!error) error = import_files(&folder, &files);
    wt_kineto_files_deinit(&files);
    return error;
}
