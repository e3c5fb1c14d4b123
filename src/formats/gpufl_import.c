#include "formats/gpufl_import.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "formats/gpufl_importing.h"

/* Other types say nothing that a tape holds. */
static const struct type {
    const char *name;
    wt_gpufl_record_reader *read_record;
    wt_gpufl_row_reader *read_row;
    const char *columns[WT_GPUFL_MAX_COLUMNS];
} types[] = {
    {"kernel_detail", wt_gpufl_read_detail, NULL, {0}},
    {"memset_event", wt_gpufl_read_memset, NULL, {0}},
    {"nvtx_marker_event", wt_gpufl_read_marker, NULL, {0}},
    {"graph_launch_event", wt_gpufl_read_graph, NULL, {0}},
    {"dictionary_update", wt_gpufl_read_names, NULL, {0}},
    {"job_start", wt_gpufl_read_job, NULL, {0}},
    {"shutdown", wt_gpufl_read_shutdown, NULL, {0}},
    {"profile_sample_batch",
     NULL,
     wt_gpufl_read_profile_sample,
     {"dt_ns", "device_id", "function_id", "pc_offset", "metric_id", "metric_value", "sample_kind"}},
    {"pm_sample_batch", NULL, wt_gpufl_read_pm_sample, {"dt_ns", "device_id", "metric_id", "value"}},
    {"perf_metric_event", wt_gpufl_read_range_counters, NULL, {0}},
    {"kernel_perf_metric_event", wt_gpufl_read_kernel_counters, NULL, {0}},
    {"kernel_event_batch",
     NULL,
     wt_gpufl_read_kernel,
     {"dt_ns", "duration_ns", "device_id", "stream_id", "corr_id", "kernel_id", "dyn_shared", "num_regs"}},
    {"memcpy_event_batch",
     NULL,
     wt_gpufl_read_copy,
     {"dt_ns", "duration_ns", "device_id", "stream_id", "corr_id", "bytes", "copy_kind"}},
    {"synchronization_event_batch",
     NULL,
     wt_gpufl_read_wait,
     {"dt_ns", "duration_ns", "sync_type", "stream_id", "corr_id"}},
    {"memory_alloc_event_batch",
     NULL,
     wt_gpufl_read_allocation,
     {"dt_ns", "memory_op", "memory_kind", "address", "bytes", "device_id", "stream_id", "corr_id"}},
    {"scope_event_batch",
     NULL,
     wt_gpufl_read_scope,
     {"dt_ns", "scope_instance_id", "name_id", "event_type", "depth", "tag_id"}},
    {"device_metric_batch",
     NULL,
     wt_gpufl_read_gpu_sample,
     {"dt_ns", "device_id", "gpu_util", "mem_util", "used_mib", "power_mw", "temp_c", "clock_sm", "clock_mem"}},
    {"host_metric_batch", NULL, wt_gpufl_read_host_sample, {"dt_ns", "cpu_pct_x100", "ram_used_mib", "ram_total_mib"}},
};

/* An upload's files come in any order, so all names are read before any row. */
enum pass { NAMES, ROWS };

struct importer {
    const struct wt_import_target *target;
    struct wt_json_tree tree;
    struct wt_intern ids; /* a run's place is its session's number, less one */
    WT_ARRAY(struct wt_gpufl_run *) runs;
    const char *path;
    struct wt_gpufl_place place;
    struct wt_gpufl_run *latest; /* of this file's last good line */
    bool lost_a_file;
    uint64_t bad_lines;
    char first_bad[PATH_MAX + 192];
    struct wt_error *refusal; /* of the first fault that no kill explains */
    WT_ARRAY(struct wt_error *) problems;
    struct wt_error *error;

    const char *only; /* the session of an upload, or NULL */
    enum pass pass;
    struct wt_map seen; /* a set of hashes of an upload's lines */
};

uint32_t wt_gpufl_run_of(const char *session_id) {
    char digits[9] = "";
    if (strspn(session_id, "0123456789abcdef") < 8) return (uint32_t)wt_hash_bytes(session_id, strlen(session_id));
    return (uint32_t)strtoul(memcpy(digits, session_id, 8), NULL, 16);
}

/* An upload is the same stream each time that it is imported. */
static uint64_t stream_of(const char *session_id) { return wt_hash_bytes(session_id, strlen(session_id)) | 1; }

static struct wt_gpufl_run *find_run(struct importer *importer, const char *id) {
    const uint32_t number = wt_intern_add(&importer->ids, id, strlen(id));
    if (!number) return NULL;
    if (number <= importer->runs.count) return importer->runs.items[number - 1];
    struct wt_gpufl_run *run = calloc(1, sizeof *run);
    if (!run || !WT_PUSH(&importer->runs, run)) {
        free(run);
        return NULL;
    }
    run->stream = (struct wt_import_stream){.target = importer->target, .run = wt_gpufl_run_of(id)};
    if (importer->only) run->stream.id = stream_of(id);
    wt_gpufl_begin_scopes(run);
    wt_import_label(&run->stream, "role", "process");
    wt_import_label(&run->stream, WT_IMPORTED_LABEL, "gpufl");
    wt_import_label(&run->stream, WT_GPUFL_ID, id);
    return run;
}

/* A row's time is an offset, which may be negative. */
static uint64_t time_of(const struct wt_node *cell, uint64_t base_ns) {
    const bool before = *cell->text == '-';
    const uint64_t offset = wt_node_integer(&(struct wt_node){.text = cell->text + before});
    if (offset > INT64_MAX || (before && offset > base_ns)) return WT_ABSENT;
    return before ? base_ns - offset : base_ns + offset;
}

/* In a shorter row, nothing tells which cell is missing. */
static bool fills(const struct wt_node *row, const struct wt_node *columns) { return row->span >= columns->span; }

static bool read_batch(struct wt_gpufl_run *run, const struct type *type, const struct wt_node *record) {
    enum { MAX_WIDTH = 64 };
    const struct wt_node *names = wt_node_find(record, "columns"), *rows = wt_node_find(record, "rows");
    const uint64_t base_ns = wt_node_number(record, "base_time_ns");
    if (!names || !rows || base_ns > INT64_MAX) return false;
    size_t places[MAX_WIDTH], width = 0, real = SIZE_MAX;
    for (const struct wt_node *name = NULL; width < MAX_WIDTH && (name = wt_node_next(names, name));) {
        size_t place = 0;
        while (type->columns[place] && strcmp(type->columns[place], name->text) != 0) place++;
        if (type->columns[place] && strcmp(name->text, "value") == 0) real = place;
        places[width++] = place;
    }
    if (type->read_row == wt_gpufl_read_kernel) wt_gpufl_settle_launches(run);
    bool whole = true;
    for (const struct wt_node *row = NULL; (row = wt_node_next(rows, row));) {
        uint64_t cells[WT_GPUFL_MAX_COLUMNS];
        memset(cells, 0xff, sizeof cells);
        size_t i = 0;
        for (const struct wt_node *cell = NULL; i < width && (cell = wt_node_next(row, cell)); i++)
            cells[places[i]] = !places[i]          ? time_of(cell, base_ns)
                               : places[i] == real ? wt_gpufl_real_of(cell)
                                                   : wt_node_integer(cell);
        whole &= fills(row, names) && cells[0] && cells[0] <= INT64_MAX && type->read_row(run, cells);
    }
    return whole;
}

static bool read_record(struct wt_gpufl_run *run, const struct wt_node *record) {
    const char *name = wt_node_text(record, "type"), *app = wt_node_text(record, "app");
    /* Not only from job_start, which gpufl's rotation deletes. */
    if (!run->named && (run->named = *app)) {
        wt_import_label(&run->stream, WT_GPUFL_APP, app);
        wt_import_label(&run->stream, "command", app);
        wt_import_number_label(&run->stream, "pid", wt_node_number(record, "pid"));
    }
    for (const struct type *type = types; type < types + WT_COUNT(types); type++)
        if (strcmp(type->name, name) == 0)
            return type->read_record ? type->read_record(run, record) : read_batch(run, type, record);
    return *name;
}

/* The next session goes on in the very line that a kill tore. */
static bool is_torn(const struct wt_json_tree *tree, const char *line, size_t size) {
    return tree->cut || (*line == '{' && (memmem(line + 1, size - 1, "{\"version\":", 11) ||
                                          memmem(line + 1, size - 1, "{\"type\":", 8)));
}

const char *wt_gpufl_fault_of(const struct wt_node *record) {
    const char *type = wt_node_text(record, "type");
    if (!*type || !*wt_node_text(record, "session_id")) return "a record must have a type and a session_id";
    const struct wt_node *rows = wt_node_find(record, "rows"), *columns = wt_node_find(record, "columns");
    if (!strstr(type, "_batch")) return NULL;
    if (!rows || !columns || wt_node_number(record, "base_time_ns") > INT64_MAX)
        return "a batch must have columns, rows and a base_time_ns";
    for (const struct wt_node *cell = rows; cell < rows + rows->span; cell++)
        if (cell->type == WT_NODE_TEXT && wt_node_integer(cell) == WT_ABSENT) return "a row must hold numbers";
    for (const struct wt_node *row = NULL; (row = wt_node_next(rows, row));)
        if (!fills(row, columns)) return "a row must have a cell for each column";
    return NULL;
}

static void skip_line(struct importer *importer, const char *cause, bool excused) {
    if (!importer->bad_lines++)
        snprintf(importer->first_bad, sizeof importer->first_bad, "%s, line %" PRIu64 ": %s", importer->path,
                 importer->place.line, cause);
    if (!excused && !importer->refusal)
        importer->refusal = wt_error_new(WT_ERROR_FORMAT, "cannot read %s: line %" PRIu64 ": %s; remove that line",
                                         importer->path, importer->place.line, cause);
    if (importer->latest) importer->latest->damaged = true;
}

static void skip_record(struct importer *importer, const struct wt_node *record) {
    const char *fault = wt_gpufl_fault_of(record);
    skip_line(importer, fault ? fault : "a record lacks its times", !fault);
}

/* A copy of a log, in the same file or beside it, shows when its first kernels come again. */
static void refuse_repeat(struct importer *importer, struct wt_gpufl_run *run, const char *line, size_t size) {
    const uint64_t hash = wt_hash_bytes(line, size);
    if (hash == run->first_kernels && !importer->refusal)
        importer->refusal = wt_error_new(WT_ERROR_FORMAT,
                                         "cannot read %s: line %" PRIu64
                                         ": these kernels came before, and would count twice; remove the copy",
                                         importer->path, importer->place.line);
    if (!run->first_kernels) run->first_kernels = hash;
}

/* Equal details are no repeats: the nodes of a graph share an id. One that finds no kernel waiting is passed over. */
static bool is_passed_over(struct importer *importer, const struct wt_node *record, const char *line, size_t size) {
    if (!record) return false;
    if (strcmp(wt_node_text(record, "session_id"), importer->only) != 0) return true;
    if (strcmp(wt_node_text(record, "type"), "kernel_detail") == 0) return false;
    const uint64_t hash = wt_hash_bytes(line, size);
    if (wt_map_get(&importer->seen, hash) != WT_ABSENT) return true;
    if (!wt_map_put(&importer->seen, hash, true)) importer->error = wt_error_no_memory();
    return importer->error;
}

static bool take_line(void *context, const char *line, size_t size) {
    struct importer *importer = context;
    if (importer->only && wt_gpufl_may_hold_names(line, size) != (importer->pass == NAMES)) return true;
    const struct wt_node *record = wt_json_tree_parse_line(&importer->tree, line, size);
    if (importer->only && is_passed_over(importer, record, line, size)) return !importer->error;
    const char *id = wt_node_text(record, "session_id");
    struct wt_gpufl_run *run = *id ? find_run(importer, id) : NULL;
    if (run) importer->latest = run;
    if (!record)
        skip_line(importer, importer->tree.problem, is_torn(&importer->tree, line, size));
    else if (!run || !read_record(run, record))
        skip_record(importer, record);
    if (*id && (!run || run->failed)) importer->error = wt_error_no_memory();
    if (!run || importer->error) return !importer->error;
    const char *type = wt_node_text(record, "type");
    if (strcmp(type, "kernel_event_batch") == 0) refuse_repeat(importer, run, line, size);
    /* A flat log may hold thousands of sessions, which must not all keep their rows. */
    const bool over = strcmp(type, "shutdown") == 0;
    if (over) wt_gpufl_settle_launches(run);
    importer->error = over ? wt_import_store(&run->stream) : wt_import_store_if_loaded(&run->stream);
    return !importer->error;
}

static void state_capture(struct wt_gpufl_run *run) {
    static const struct {
        enum wt_kind kind;
        const char *word;
    } words[] = {{WT_KIND_KERNEL, ",kernels,copies"}, {WT_KIND_GRAPH, ",graph_launches"}, {WT_KIND_MEMORY, ",memory"}};
    char list[64] = "";
    for (size_t i = 0; i < WT_COUNT(words); i++)
        if (run->kinds & WT_KIND_BIT(words[i].kind))
            snprintf(list + strlen(list), sizeof list - strlen(list), "%s", words[i].word);
    wt_import_label(&run->stream, "capture", list + (*list != '\0'));
}

static void state_notes(const struct importer *importer, struct wt_gpufl_run *run) {
    char message[sizeof importer->first_bad + 128];
    for (size_t i = 0; i < importer->problems.count; i++)
        wt_import_warn(&run->stream, run->start_ns, importer->problems.items[i]->message);
    if (importer->bad_lines) {
        snprintf(message, sizeof message, "%s unreadable line%s skipped, the first in %s",
                 wt_format_count(importer->bad_lines).text, importer->bad_lines == 1 ? " was" : "s were",
                 importer->first_bad);
        wt_import_warn(&run->stream, run->start_ns, message);
    }
    if (run->unknown_samples)
        wt_import_note(&run->stream, run->start_ns,
                       "some of the log's counters from inside kernels have no place on a tape, and were not read");
}

static struct wt_error *finish_run(const struct importer *importer, struct wt_gpufl_run *run) {
    wt_gpufl_settle_launches(run);
    struct wt_error *error = wt_gpufl_settle_scopes(run);
    if (error) return error;
    state_capture(run);
    state_notes(importer, run);
    if (run->end_ns && !run->damaged && !importer->lost_a_file)
        wt_gpufl_add(run, WT_KIND_END, &(struct wt_end){run->end_ns, WT_ENDING_EXIT, WT_ABSENT, WT_ABSENT});
    return run->failed ? wt_error_no_memory() : wt_import_store(&run->stream);
}

static void destroy_run(struct wt_gpufl_run *run) {
    wt_builder_deinit(&run->stream.builder);
    wt_map_deinit(&run->kernel_names);
    wt_map_deinit(&run->scope_names);
    wt_map_deinit(&run->function_names);
    wt_map_deinit(&run->metric_names);
    wt_map_deinit(&run->is_scope_name);
    wt_map_deinit(&run->scope_places);
    wt_sort_deinit(&run->scopes);
    free(run->launches.items);
    free(run->open_scopes.items);
    free(run);
}

bool wt_gpufl_knows(const char *logs) {
    struct wt_gpufl_files files = {0};
    wt_error_free(wt_gpufl_files_find(&files, logs));
    const bool found = files.list.count;
    wt_gpufl_files_deinit(&files);
    return found;
}

static void read_file(struct importer *importer, const char *path) {
    importer->path = path;
    importer->latest = NULL;
    struct wt_error *problem = wt_gpufl_read_lines(path, take_line, importer, &importer->place);
    if (!problem || importer->pass == NAMES) {
        wt_error_free(problem);
        return;
    }
    if (importer->latest) importer->latest->damaged = true;
    importer->lost_a_file |= !importer->latest;
    if (!importer->place.cut && !importer->refusal) importer->refusal = wt_error_copy(problem);
    if (!WT_PUSH(&importer->problems, problem)) importer->error = problem;
}

static struct wt_error *import(const char *logs, const struct wt_gpufl_files *files, const char *only,
                               struct wt_import_target *target) {
    struct importer importer = {.target = target, .only = only};
    for (importer.pass = only ? NAMES : ROWS; importer.pass <= ROWS; importer.pass++)
        for (size_t i = 0; i < files->list.count && !importer.error; i++)
            read_file(&importer, files->list.items[i].path);
    if (!importer.error && (target->strict || !importer.runs.count)) importer.error = wt_error_copy(importer.refusal);
    if (!importer.error && !importer.runs.count)
        importer.error = importer.problems.count
                             ? importer.problems.items[--importer.problems.count]
                             : wt_error_new(WT_ERROR_FORMAT, "%s has no record of gpufl's%s%s", logs,
                                            importer.bad_lines ? "; see " : "", importer.first_bad);
    wt_error_free(importer.refusal);
    for (size_t i = 0; i < importer.runs.count; i++) {
        const char *id = wt_intern_get(&importer.ids, i + 1, NULL);
        if (!importer.error)
            importer.error = wt_import_claim(target, wt_hash_bytes(id, strlen(id)),
                                             "has a session that was named before; name the logs' folder, and once");
        if (!importer.error) importer.error = finish_run(&importer, importer.runs.items[i]);
        destroy_run(importer.runs.items[i]);
    }
    for (size_t i = 0; i < importer.problems.count; i++) wt_error_free(importer.problems.items[i]);
    free(importer.problems.items);
    free(importer.runs.items);
    wt_intern_deinit(&importer.ids);
    wt_json_tree_deinit(&importer.tree);
    wt_map_deinit(&importer.seen);
    return importer.error;
}

struct wt_error *wt_gpufl_import(const char *logs, struct wt_import_target *target) {
    struct wt_gpufl_files files = {0};
    struct wt_error *error = wt_gpufl_files_find(&files, logs);
    if (!error) error = import(logs, &files, NULL, target);
    wt_gpufl_files_deinit(&files);
    return error;
}

struct wt_error *wt_gpufl_import_upload(const char *session_id, const struct wt_gpufl_files *files,
                                        struct wt_import_target *target) {
    return import(target->source, files, session_id, target);
}
