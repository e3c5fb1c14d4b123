#include "monitor/tape.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "fleet/pusher.h"
#include "sources/host/identity.h"
#include "tape/layout.h"
#include "writer/telemetry.h"

/* Fewer and larger chunks take less room and less time. */
#define COMMIT_PERIOD_NS (5 * WT_SECOND)
enum { BYTES_PER_VALUE = 4 /* at worst, roughly */ };

struct wt_monitor_tape {
    struct wt_journal journal;
    struct wt_pusher *pusher;
    uint64_t next_commit_ns;
};

static void add_label_but_host(void *journal, const char *key, const char *value) {
    if (strcmp(key, "host") != 0) wt_journal_label(journal, key, value);
}

struct wt_error *wt_monitor_tape_open(const struct wt_monitor_tape_options *options,
                                      void (*tell)(void *context, const char *message), void *context,
                                      struct wt_monitor_tape **opened) {
    char own[HOST_NAME_MAX + 1] = "";
    gethostname(own, sizeof own - 1);
    const char *host = options->host && *options->host ? options->host : own;
    struct wt_destination destination = {.run = wt_checksum(host, strlen(host)) | 1,
                                         .stream = wt_random_id(),
                                         .max_bytes = options->max_bytes,
                                         .max_age_ns = options->max_age_ns,
                                         .min_free_bytes = options->min_free_bytes};
    /* A full disk is no reason to go without metrics. */
    if ((!wt_path_absolute(options->output, destination.output) || !wt_make_directories(destination.output) ||
         access(destination.output, W_OK) != 0) &&
        errno != ENOSPC && errno != EDQUOT)
        return wt_error_new(WT_ERROR_USAGE, "cannot record into %s: %m; choose another --output, or --no-tape",
                            options->output);
    struct wt_monitor_tape *tape = calloc(1, sizeof *tape);
    if (!tape) return wt_error_no_memory();
    struct wt_journal *journal = &tape->journal;
    wt_journal_init(journal, &destination, &(struct wt_stream_progress){0});
    journal->retention.drops_streams = true;
    journal->tell_user = tell;
    journal->context = context;
    wt_identity_labels(options->job ? options->job : "", NULL, add_label_but_host, journal);
    wt_journal_label(journal, "host", host);
    wt_journal_label(journal, "mode", "monitor");
    if (options->push) {
        wt_journal_label(journal, "push", "on");
        tape->pusher = wt_pusher_start(&destination, options->push, options->api_key_file ? options->api_key_file : "");
    }
    if (options->logs) wt_monitor_logs_begin(options->logs, journal);
    *opened = tape;
    return NULL;
}

static void commit(struct wt_monitor_tape *tape, bool last) {
    struct wt_journal *journal = &tape->journal;
    wt_builder_add(&journal->builder, WT_KIND_CLOCK, &(struct wt_clock){wt_wall_ns(), wt_monotonic_ns()});
    wt_journal_commit(journal, last);
    if (!last && wt_journal_segment_is_due(journal)) wt_journal_next_segment(journal);
    const char *problem = wt_pusher_tend(tape->pusher);
    if (problem) journal->tell_user(journal->context, problem);
    tape->next_commit_ns = wt_monotonic_ns() + COMMIT_PERIOD_NS;
}

/* Whether a commit might otherwise overshoot its segment by much. */
static bool is_loaded(const struct wt_journal *journal) {
    size_t values = 0;
    for (enum wt_kind kind = 0; kind < WT_KIND_COUNT; kind++)
        values += journal->builder.rows[kind].count / sizeof(uint64_t);
    return values * BYTES_PER_VALUE > journal->retention.segment_bytes;
}

bool wt_monitor_tape_add(struct wt_monitor_tape *tape, const struct wt_builder *rows) {
    struct wt_journal *journal = &tape->journal;
    const struct wt_device *devices;
    const struct wt_note *notes;
    const struct wt_gpu_event *events;
    const size_t device_count = WT_ROWS(rows, WT_KIND_DEVICE, &devices),
                 note_count = WT_ROWS(rows, WT_KIND_NOTE, &notes),
                 event_count = WT_ROWS(rows, WT_KIND_GPU_EVENT, &events);
    for (size_t i = 0; i < device_count; i++)
        wt_journal_add_fact(journal, WT_KIND_DEVICE, &devices[i], &rows->dictionary);
    for (size_t i = 0; i < note_count; i++) wt_journal_add_fact(journal, WT_KIND_NOTE, &notes[i], &rows->dictionary);
    for (size_t i = 0; i < event_count; i++) wt_telemetry_store_event(journal, &events[i]);
    for (enum wt_kind kind = WT_KIND_STRING; kind < WT_KIND_COUNT; kind++)
        if (wt_schema_of(kind)->role == WT_ROLE_SAMPLE && kind != WT_KIND_GPU_EVENT)
            wt_builder_import(&journal->builder, rows, kind);
    if (device_count + note_count + event_count || wt_monotonic_ns() >= tape->next_commit_ns || is_loaded(journal) ||
        wt_journal_segment_is_due(journal))
        commit(tape, false);
    return !journal->failing_since_ns;
}

void wt_monitor_tape_close(struct wt_monitor_tape *tape) {
    if (!tape) return;
    struct wt_journal *journal = &tape->journal;
    wt_journal_add_fact(journal, WT_KIND_END, &(struct wt_end){wt_wall_ns(), WT_ENDING_EXIT, 0, WT_ABSENT},
                        &journal->fact_dictionary);
    commit(tape, true);
    wt_journal_deinit(journal);
    wt_pusher_stop(tape->pusher);
    free(tape);
}
