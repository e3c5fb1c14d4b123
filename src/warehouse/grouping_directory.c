/* Groupings without ClickHouse: over the shelf's rollups, and those that its keeper has yet to make. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/pass.h"
#include "base/files.h"
#include "warehouse/grouper.h"
#include "warehouse/shelf.h"

enum { MAX_PROBLEMS = 10 };

/* What cannot be read is left out and owned up to. */
static struct wt_error *tolerate(struct wt_warehouse *warehouse, struct wt_error *error) {
    if (!error || error->code == WT_ERROR_NO_MEMORY) return error;
    bool listed = error->code == WT_ERROR_NOT_FOUND || warehouse->problems.count == MAX_PROBLEMS;
    for (size_t i = 0; i < warehouse->problems.count; i++)
        listed |= strcmp(warehouse->problems.items[i], error->message) == 0;
    char *message = listed ? NULL : strdup(error->message);
    wt_error_free(error);
    if (listed || (message && WT_PUSH(&warehouse->problems, message))) return NULL;
    free(message);
    return wt_error_no_memory();
}

static uint64_t key_of(const struct wt_shelved *which) { return wt_pair_key(which->period_ns, which->stream.id); }

static bool has_folder(const char *path, const char *name) {
    char folder[PATH_MAX];
    return wt_path(folder, "%s/%s/", path, name) && access(folder, F_OK) == 0;
}

/* ---- Catching up ---- */

struct catching_up {
    struct wt_warehouse *warehouse;
    uint64_t from_ns, to_ns;
    size_t streams;
    struct wt_rollup rollup;
};

static struct wt_error *roll_period(struct catching_up *job, const char *run, const struct wt_survey *survey,
                                    uint64_t period_ns) {
    struct wt_warehouse *warehouse = job->warehouse;
    const struct wt_shelved which = {period_ns, survey->stream};
    if (period_ns < job->from_ns || period_ns >= job->to_ns || wt_map_get(&warehouse->superseded, key_of(&which)) == 1)
        return NULL;
    struct wt_error *error = wt_rollup_make(survey, run, period_ns, &job->rollup);
    if (error) return tolerate(warehouse, error);
    if (warehouse->data ? !wt_shelf_wants(warehouse->data, &which, &job->rollup) : job->rollup.empty) return NULL;
    if (!warehouse->fresh && !(warehouse->fresh = tmpfile())) return wt_error_system("cannot make a temporary file");
    if (fwrite(job->rollup.line.items, job->rollup.line.count, 1, warehouse->fresh) != 1 ||
        fflush(warehouse->fresh) != 0)
        return wt_error_system("cannot write a temporary file");
    return wt_map_put(&warehouse->superseded, key_of(&which), 1) ? NULL : wt_error_no_memory();
}

/* `run` is NULL outside a data directory. */
static struct wt_error *roll_recording(struct catching_up *job, const char *recording, const char *run) {
    struct wt_stored_streams streams = {0};
    struct wt_error *error = tolerate(job->warehouse, wt_stored_list_streams(recording, &streams));
    job->streams += streams.count;
    for (size_t i = 0; !error && i < streams.count; i++) {
        char file[PATH_MAX];
        struct wt_survey survey;
        const bool saved = run && wt_shelf_survey_path(job->warehouse->data, run, streams.items[i].name, file);
        error = tolerate(job->warehouse, wt_survey_take(&survey, recording, &streams.items[i], saved ? file : NULL));
        for (size_t stale = 0; !error && stale < survey.stale.count; stale++)
            error = roll_period(job, run, &survey, survey.stale.items[stale]);
        wt_survey_deinit(&survey);
    }
    free(streams.items);
    return error;
}

static struct wt_error *roll_runs(struct catching_up *job) {
    struct wt_stored_runs runs = {0};
    const char *data = job->warehouse->data;
    struct wt_error *error = has_folder(data, "runs") ? wt_stored_list_runs(data, &runs) : NULL;
    for (size_t i = 0; !error && i < runs.count; i++) {
        char recording[PATH_MAX];
        if (wt_stored_run_path(data, runs.items[i].name, recording))
            error = roll_recording(job, recording, runs.items[i].name);
    }
    free(runs.items);
    return error;
}

/* ---- Grouping ---- */

struct reading {
    struct wt_warehouse *warehouse;
    struct wt_grouper *groupers;
    size_t count;
    struct wt_bytes line;
    struct wt_json_tree tree;
};

static struct wt_error *take_line(struct reading *reading, const char *line, size_t size) {
    const struct wt_node *rollup = wt_json_tree_parse_line(&reading->tree, line, size);
    if (!rollup) return wt_error_new(WT_ERROR_FORMAT, "a rollup cannot be read: %s", reading->tree.problem);
    for (size_t i = 0; i < reading->count; i++) wt_grouper_add(&reading->groupers[i], rollup);
    return NULL;
}

static struct wt_error *take_shelved(void *context, const struct wt_shelved *which) {
    struct reading *reading = context;
    bool wanted = false;
    for (size_t i = 0; i < reading->count; i++) {
        const struct wt_grouping *grouping = reading->groupers[i].grouping;
        wanted |= which->period_ns >= grouping->from_ns && which->period_ns < grouping->to_ns;
    }
    if (!wanted || wt_map_get(&reading->warehouse->superseded, key_of(which)) == 1) return NULL;
    wt_bytes_clear(&reading->line);
    struct wt_error *error = wt_shelf_read(reading->warehouse->data, which, &reading->line);
    if (!error) error = take_line(reading, (const char *)reading->line.items, reading->line.count);
    return tolerate(reading->warehouse, error);
}

static struct wt_error *take_fresh(struct reading *reading, FILE *fresh) {
    char *line = NULL;
    size_t capacity = 0;
    struct wt_error *error = NULL;
    rewind(fresh);
    for (ssize_t size; !error && (size = getline(&line, &capacity, fresh)) > 0;)
        error = take_line(reading, line, (size_t)size);
    if (!error && !feof(fresh)) error = wt_error_system("cannot read a temporary file");
    free(line);
    return error;
}

static struct wt_error *run(struct wt_warehouse *warehouse, struct wt_grouping *const *groupings, size_t count) {
    struct reading reading = {
        .warehouse = warehouse, .groupers = calloc(count, sizeof *reading.groupers), .count = count};
    if (!reading.groupers) return wt_error_no_memory();
    uint64_t from_ns = UINT64_MAX, to_ns = 0;
    for (size_t i = 0; i < count; i++) {
        from_ns = wt_min(from_ns, groupings[i]->from_ns);
        to_ns = wt_max(to_ns, groupings[i]->to_ns);
        reading.groupers[i] = (struct wt_grouper){.grouping = groupings[i], .texts = &warehouse->texts};
        wt_grouper_begin(&reading.groupers[i]);
    }
    struct wt_error *error =
        warehouse->data ? wt_shelf_each(warehouse->data, from_ns, to_ns, take_shelved, &reading) : NULL;
    if (!error && warehouse->fresh) error = take_fresh(&reading, warehouse->fresh);
    for (size_t i = 0; i < count; i++) {
        wt_grouper_finish(&reading.groupers[i]);
        if (!error && reading.groupers[i].failed) error = wt_error_no_memory();
    }
    wt_json_tree_deinit(&reading.tree);
    free(reading.line.items);
    free(reading.groupers);
    return error;
}

struct wt_error *wt_warehouse_of_directory(struct wt_warehouse *warehouse, const char *path, uint64_t from_ns,
                                           uint64_t to_ns) {
    warehouse->run = run;
    if (!has_folder(path, "."))
        return wt_error_new(WT_ERROR_SYSTEM, "cannot read %s: %m; name a collector's data directory, or a recording",
                            path);
    warehouse->data = has_folder(path, "runs") || has_folder(path, "rollups") ? path : NULL;
    struct catching_up job = {.warehouse = warehouse, .from_ns = from_ns, .to_ns = to_ns};
    struct wt_error *error = warehouse->data ? roll_runs(&job) : roll_recording(&job, path, NULL);
    free(job.rollup.line.items);
    if (error || warehouse->data || job.streams) return error;
    if (warehouse->problems.count) return wt_error_new(WT_ERROR_SYSTEM, "%s", warehouse->problems.items[0]);
    return wt_error_new(WT_ERROR_FORMAT, "%s is neither the data directory of `warptape serve` nor a recording", path);
}

void wt_warehouse_deinit(struct wt_warehouse *warehouse) {
    wt_intern_deinit(&warehouse->texts);
    wt_clickhouse_deinit(&warehouse->clickhouse);
    if (warehouse->fresh) fclose(warehouse->fresh);
    wt_map_deinit(&warehouse->superseded);
    for (size_t i = 0; i < warehouse->problems.count; i++) free(warehouse->problems.items[i]);
    free(warehouse->problems.items);
}
