#include "formats/gpufl_mirror.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/thread.h"
#include "formats/gpufl_log.h"

#define MAX_QUEUED_BYTES (256 * WT_MIB)
/* For the first samples and the GPUs' description, which job_start holds. */
#define OPENING_PATIENCE_NS (2 * WT_SECOND)
#define CLOSING_PATIENCE_NS (20 * WT_SECOND)

struct parcel {
    struct parcel *next;
    uint64_t bytes, generation;
    struct wt_gpufl_identity identity;
    struct wt_gpufl_portion portion;
};

struct wt_gpufl_mirror {
    uint64_t generation; /* for the sessions that the first commit announces, and then 0 */
    struct wt_gpufl_facts facts;
    struct wt_gpufl_identity announced, session;
    bool running, opened;
    uint64_t opening_deadline_ns;
    struct parcel *gathering;
    struct wt_map numbers; /* from this commit's dictionary to that parcel's */
    char told[PATH_MAX + 256];

    struct wt_gpufl_log *log; /* the thread's own */

    pthread_mutex_t lock; /* guards the rest */
    struct parcel *first, *newest;
    uint64_t queued_bytes;
    bool working;
    uint64_t failed_serial;
    char problem[PATH_MAX + 256];
};

struct wt_gpufl_mirror *wt_gpufl_mirror_create(uint64_t generation) {
    struct wt_gpufl_mirror *mirror = calloc(1, sizeof *mirror);
    if (!mirror) return NULL;
    mirror->generation = generation;
    mirror->facts.pid = mirror->announced.host_memory_bytes = WT_ABSENT;
    pthread_mutex_init(&mirror->lock, NULL);
    return mirror;
}

static void free_parcel(struct parcel *parcel) {
    if (parcel) wt_builder_deinit(&parcel->portion.rows);
    free(parcel);
}

static bool is_working(struct wt_gpufl_mirror *mirror) {
    pthread_mutex_lock(&mirror->lock);
    const bool working = mirror->working;
    pthread_mutex_unlock(&mirror->lock);
    return working;
}

void wt_gpufl_mirror_destroy(struct wt_gpufl_mirror *mirror) {
    /* A thread that hangs in a file system still needs it. */
    if (!mirror || is_working(mirror)) return;
    wt_error_free(wt_gpufl_log_close(mirror->log));
    free_parcel(mirror->gathering);
    wt_map_deinit(&mirror->numbers);
    pthread_mutex_destroy(&mirror->lock);
    free(mirror);
}

/* Keeps each session's first. It frees the error, which may be NULL. */
static void report(struct wt_gpufl_mirror *mirror, const struct wt_gpufl_identity *session, struct wt_error *error) {
    pthread_mutex_lock(&mirror->lock);
    if (error && mirror->failed_serial < session->settings.serial) {
        mirror->failed_serial = session->settings.serial;
        snprintf(mirror->problem, sizeof mirror->problem, "gpufl's logs are incomplete, but the tape goes on: %s",
                 error->message);
    }
    pthread_mutex_unlock(&mirror->lock);
    wt_error_free(error);
}

static void write_parcel(struct wt_gpufl_mirror *mirror, const struct parcel *parcel) {
    if (!mirror->log) mirror->log = wt_gpufl_log_open(&parcel->identity, parcel->generation);
    report(mirror, &parcel->identity,
           mirror->log ? wt_gpufl_log_write(mirror->log, &parcel->portion) : wt_error_no_memory());
    if (!parcel->portion.last) return;
    report(mirror, &parcel->identity, wt_gpufl_log_close(mirror->log));
    mirror->log = NULL;
}

static void *work(void *argument) {
    struct wt_gpufl_mirror *mirror = argument;
    for (;;) {
        pthread_mutex_lock(&mirror->lock);
        struct parcel *parcel = mirror->first;
        mirror->working = parcel;
        if (parcel) {
            mirror->first = parcel->next;
            mirror->queued_bytes -= parcel->bytes;
        }
        pthread_mutex_unlock(&mirror->lock);
        if (!parcel) return NULL;
        write_parcel(mirror, parcel);
        free_parcel(parcel);
    }
}

static void submit(struct wt_gpufl_mirror *mirror) {
    struct parcel *parcel = mirror->gathering;
    mirror->gathering = NULL;
    mirror->opened = true;
    parcel->bytes += sizeof *parcel + wt_dictionary_bytes(&parcel->portion.rows.dictionary);
    pthread_mutex_lock(&mirror->lock);
    const bool fits = parcel->portion.last || mirror->queued_bytes < MAX_QUEUED_BYTES;
    const bool starts = fits && !mirror->working;
    if (fits) {
        *(mirror->first ? &mirror->newest->next : &mirror->first) = parcel;
        mirror->newest = parcel;
        mirror->queued_bytes += parcel->bytes;
        mirror->working = true;
    }
    pthread_mutex_unlock(&mirror->lock);
    if (starts && !wt_thread_start("gpufl-logs", work, mirror)) work(mirror);
    if (fits) return;
    free_parcel(parcel);
    report(mirror, &mirror->session,
           wt_error_new(WT_ERROR_SYSTEM, "%s cannot be written as fast as the job runs; name a faster disk in log_path",
                        mirror->session.base));
}

static uint64_t renumber(struct wt_gpufl_mirror *mirror, const struct wt_dictionary *from, enum wt_kind kind,
                         uint64_t id) {
    const uint64_t key = id * WT_DICTIONARY_KINDS + kind;
    uint64_t number = wt_map_get(&mirror->numbers, key);
    if (number != WT_ABSENT) return number;
    number = wt_dictionary_import(&mirror->gathering->portion.rows.dictionary, from, kind, id);
    (void)wt_map_put(&mirror->numbers, key, number);
    return number;
}

static bool copy_rows(struct wt_gpufl_mirror *mirror, const struct wt_builder *rows, enum wt_kind kind) {
    const struct wt_schema *schema = wt_schema_of(kind);
    const size_t size = rows->rows[kind].count;
    if (!size) return true;
    uint8_t *copy = wt_bytes_extend(&mirror->gathering->portion.rows.rows[kind], size);
    if (!copy) return false;
    uint64_t *cells = memcpy(copy, rows->rows[kind].items, size);
    mirror->gathering->bytes += size;
    for (unsigned column = 0; column < schema->width; column++) {
        const enum wt_kind target = schema->columns[column].refers_to;
        for (size_t i = column; target && i < size / sizeof *cells; i += schema->width)
            if (cells[i]) cells[i] = renumber(mirror, &rows->dictionary, target, cells[i]);
    }
    return true;
}

static bool gather(struct wt_gpufl_mirror *mirror, const struct wt_builder *rows, uint64_t until_ns) {
    static const enum wt_kind kinds[] = {WT_KIND_KERNEL,     WT_KIND_COPY,        WT_KIND_MEMSET,      WT_KIND_GRAPH,
                                         WT_KIND_CALL,       WT_KIND_MEMORY,      WT_KIND_RANGE,       WT_KIND_MARK,
                                         WT_KIND_GPU_SAMPLE, WT_KIND_HOST_SAMPLE, WT_KIND_MEASUREMENT, WT_KIND_METRIC,
                                         WT_KIND_PC_SAMPLE,  WT_KIND_INSTRUCTION, WT_KIND_PM_SAMPLE};
    const bool fresh = !mirror->gathering;
    if (fresh && !(mirror->gathering = calloc(1, sizeof *mirror->gathering))) {
        report(mirror, &mirror->session, wt_error_no_memory());
        return false;
    }
    struct wt_gpufl_portion *portion = &mirror->gathering->portion;
    if (fresh) {
        mirror->gathering->identity = mirror->session;
        mirror->gathering->generation = mirror->generation;
        portion->facts = mirror->facts;
    }
    wt_gpufl_facts_take(&portion->facts, rows);
    portion->until_ns = until_ns;
    wt_map_clear(&mirror->numbers);
    bool whole = true;
    for (size_t i = 0; i < WT_COUNT(kinds); i++) whole &= copy_rows(mirror, rows, kinds[i]);
    if (!whole || portion->rows.dictionary.failed) report(mirror, &mirror->session, wt_error_no_memory());
    return true;
}

static void end_session(struct wt_gpufl_mirror *mirror, const struct wt_builder *rows, uint64_t end_ns, bool orderly) {
    mirror->running = false;
    if (!gather(mirror, rows, end_ns)) return;
    mirror->gathering->portion.last = true;
    mirror->gathering->portion.orderly = orderly;
    submit(mirror);
    const uint64_t deadline_ns = wt_monotonic_ns() + CLOSING_PATIENCE_NS;
    while (is_working(mirror) && wt_monotonic_ns() < deadline_ns) wt_sleep_ns(WT_MS);
    if (is_working(mirror))
        report(mirror, &mirror->session,
               wt_error_new(WT_ERROR_SYSTEM, "%s is too slow to finish; name a faster disk in log_path",
                            mirror->session.base));
}

/* Each segment repeats all labels, and a writer that takes over is shown those of sessions that are long closed. */
static void take_label(struct wt_gpufl_mirror *mirror, const struct wt_builder *rows, const char *key,
                       const char *value) {
    wt_gpufl_identity_take(&mirror->announced, key, value);
    if (strcmp(key, WT_GPUFL_END) == 0 && mirror->running) {
        uint64_t end[2] = {0};
        wt_gpufl_read_numbers(value, end, WT_COUNT(end));
        if (end[0] != mirror->session.settings.serial) return;
        if (!mirror->generation) end_session(mirror, rows, end[1], true);
        mirror->running = false;
    }
    if (strcmp(key, WT_GPUFL_ID) != 0 || mirror->announced.settings.serial <= mirror->session.settings.serial) return;
    if (mirror->running && !mirror->generation) end_session(mirror, rows, mirror->announced.settings.start_ns, false);
    mirror->session = mirror->announced;
    mirror->running = true;
    mirror->opened = false;
    mirror->opening_deadline_ns = wt_monotonic_ns() + OPENING_PATIENCE_NS;
}

static bool can_open(const struct wt_gpufl_mirror *mirror) {
    const struct wt_gpufl_settings *settings = &mirror->session.settings;
    const struct wt_gpufl_facts *facts = &mirror->facts;
    const bool gpu_known = settings->sample_ns ? facts->gpus[0].sample.time_ns : facts->gpu_count;
    return (facts->sample.time_ns && (gpu_known || !settings->expects_gpu)) ||
           wt_monotonic_ns() >= mirror->opening_deadline_ns;
}

const char *wt_gpufl_mirror_take(struct wt_gpufl_mirror *mirror, const struct wt_builder *rows, bool last) {
    wt_gpufl_facts_take(&mirror->facts, rows);
    const struct wt_label *labels;
    for (size_t i = 0, count = WT_ROWS(rows, WT_KIND_LABEL, &labels); i < count; i++)
        take_label(mirror, rows, wt_dictionary_string(&rows->dictionary, labels[i].key),
                   wt_dictionary_string(&rows->dictionary, labels[i].value));
    const struct wt_end *end;
    const bool has_end = WT_ROWS(rows, WT_KIND_END, &end);
    if (mirror->running && last)
        end_session(mirror, rows, has_end ? end->time_ns : wt_wall_ns(), has_end && end->ending == WT_ENDING_EXIT);
    const bool gathered = mirror->running && gather(mirror, rows, wt_wall_ns());
    wt_gpufl_facts_take_samples(&mirror->facts, rows);
    if (gathered && (mirror->opened || can_open(mirror))) submit(mirror);
    mirror->generation = 0;

    pthread_mutex_lock(&mirror->lock);
    snprintf(mirror->told, sizeof mirror->told, "%s", mirror->problem);
    *mirror->problem = '\0';
    pthread_mutex_unlock(&mirror->lock);
    return *mirror->told ? mirror->told : NULL;
}

bool wt_gpufl_mirror_samples(const struct wt_gpufl_mirror *mirror) {
    return mirror->running && mirror->session.settings.sample_ns;
}
