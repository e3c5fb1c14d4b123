/* Which streams of a recording make up the job in question, and how each of them ended. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "analysis/pass.h"
#include "analysis/postmortem_inquest.h"

enum { SHELL_SIGNAL_BASE = 128, LAST_PLAIN_SIGNAL = 31 };

uint64_t wt_last_signal(const struct wt_last_owner *owner) {
    if (wt_or_zero(owner->signal)) return owner->signal;
    const uint64_t status = wt_or_zero(owner->exit_status);
    return status > SHELL_SIGNAL_BASE && status <= SHELL_SIGNAL_BASE + LAST_PLAIN_SIGNAL ? status - SHELL_SIGNAL_BASE
                                                                                         : 0;
}

uint64_t wt_last_paused_ns(const struct wt_dictionary *dictionary, const struct wt_last_owner *owner) {
    if (!owner->stream->tracing.count) return 0;
    const struct wt_tracing *latest = &owner->stream->tracing.items[owner->stream->tracing.count - 1];
    return strcmp(wt_dictionary_string(dictionary, latest->reason), WT_TRACING_PAUSED) == 0 ? latest->time_ns : 0;
}

enum wt_verdict wt_inquest_ending(const struct wt_last_owner *owner) {
    static const uint64_t crashes[] = {SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    if (owner->life == WT_LIFE_RUNNING) return WT_VERDICT_RUNNING;
    const uint64_t signal = wt_last_signal(owner);
    for (size_t i = 0; i < WT_COUNT(crashes); i++)
        if (signal == crashes[i]) return WT_VERDICT_CRASHED;
    if (signal) return WT_VERDICT_KILLED;
    if (owner->exit_status == WT_ABSENT) return WT_VERDICT_UNKNOWN;
    return owner->exit_status ? WT_VERDICT_FAILED : WT_VERDICT_EXITED;
}

static void describe(struct wt_inquest *inquest, size_t index) {
    const struct wt_postmortem_query *query = inquest->query;
    const struct wt_tape *tape = inquest->tape;
    const struct wt_source source = wt_source_describe(tape, index);
    const struct wt_stream *stream = source.stream;
    struct wt_case *subject = &inquest->cases[index];
    subject->process = &inquest->result->by_stream[index];
    subject->process->watched = stream->watched;
    subject->launcher = source.launcher;

    struct wt_last_owner *owner = &subject->process->owner;
    *owner = (struct wt_last_owner){
        .stream = stream,
        .pid = source.pid,
        .rank = source.rank,
        .host = wt_tape_label(tape, stream, "host"),
        .command = wt_tape_label(tape, stream, "command"),
        .start_ns = wt_or_zero(source.start_ns),
        .last_ns = source.end_ns,
        .exit_status = WT_ABSENT,
        .signal = WT_ABSENT,
        .imported = wt_tape_label(tape, stream, "imported") != NULL,
        .hip = wt_tape_label(tape, stream, "hip") != NULL,
    };
    if (stream->end.ending) {
        owner->life = stream->end.ending == WT_ENDING_EXIT ? WT_LIFE_EXITED : WT_LIFE_VANISHED;
        if (wt_or_zero(stream->end.time_ns)) owner->last_ns = stream->end.time_ns;
        if (wt_or_zero(stream->end.signal))
            owner->signal = stream->end.signal;
        else
            owner->exit_status = stream->end.exit_status;
    } else if ((!subject->launcher && wt_elapsed(owner->last_ns, query->now_ns) < WT_FRESH_NS) ||
               (query->is_alive && query->is_alive(query->context, owner, subject->launcher))) {
        owner->life = WT_LIFE_RUNNING;
    }
    subject->asked_for = !subject->launcher && (query->pid == WT_ABSENT || query->pid == owner->pid) &&
                         (query->rank == WT_ABSENT || query->rank == owner->rank) &&
                         (!query->is_meant || query->is_meant(query->context, owner));
}

struct run {
    uint32_t id;
    uint64_t start_ns, end_ns;
    struct wt_last_owner *launcher;
    bool alive, asked_for;
};

struct runs {
    WT_ARRAY(struct run) list;
    struct wt_map places;
};

static struct run *run_of(const struct runs *runs, const struct wt_case *subject) {
    return &runs->list.items[wt_map_get(&runs->places, subject->process->owner.stream->run)];
}

static bool gather_runs(const struct wt_inquest *inquest, struct runs *runs) {
    for (size_t i = 0; i < inquest->count; i++) {
        const struct wt_case *subject = &inquest->cases[i];
        struct wt_last_owner *owner = &subject->process->owner;
        if (wt_map_get(&runs->places, owner->stream->run) == WT_ABSENT &&
            !(wt_map_put(&runs->places, owner->stream->run, runs->list.count) &&
              WT_PUSH(&runs->list, (struct run){.id = owner->stream->run, .start_ns = WT_ABSENT})))
            return false;
        struct run *run = run_of(runs, subject);
        if (owner->start_ns) run->start_ns = wt_min(run->start_ns, owner->start_ns);
        run->alive |= owner->life == WT_LIFE_RUNNING;
        run->end_ns = run->alive ? UINT64_MAX : wt_max(run->end_ns, owner->last_ns);
        run->asked_for |= subject->asked_for;
        if (subject->launcher) run->launcher = owner;
    }
    return true;
}

static bool is_named(const struct run *run, const char *wanted) {
    char id[16];
    snprintf(id, sizeof id, "%08" PRIx32, run->id);
    return !wanted || strcmp(wanted, "last") == 0 || strcasecmp(wanted, id) == 0;
}

static struct wt_error *nothing_matches(const struct wt_postmortem_query *query, bool run_exists) {
    if (!run_exists)
        return wt_error_new(WT_ERROR_NOT_FOUND, "the recording has no run '%s'; `warptape report` lists its runs",
                            query->run);
    if (query->rank == WT_ABSENT && query->pid == WT_ABSENT)
        return wt_error_new(WT_ERROR_NOT_FOUND, "that process has recorded nothing%s",
                            query->run ? " in that run" : "");
    const bool by_rank = query->rank != WT_ABSENT;
    return wt_error_new(WT_ERROR_NOT_FOUND, "no process matches %s %" PRIu64 "; `warptape last --all` lists them all",
                        by_rank ? "--rank" : "--pid", by_rank ? query->rank : query->pid);
}

/* Only a launcher learns of a signal, and only of the one that ends its own child. */
static void settle_ending(struct wt_inquest *inquest, struct wt_last_process *process) {
    struct wt_last_owner *owner = &process->owner;
    const struct wt_last_owner *launcher = process->launcher;
    const bool untold = launcher && owner->life != WT_LIFE_RUNNING && wt_inquest_ending(owner) == WT_VERDICT_UNKNOWN;
    if (untold && wt_number_label(inquest->tape, owner->stream, "parent_pid") == launcher->pid) {
        owner->signal = launcher->signal;
        owner->exit_status = launcher->exit_status;
    }
    process->ending = wt_inquest_ending(owner);
    if (!untold) return;
    if (launcher->life == WT_LIFE_EXITED) process->ending = wt_inquest_ending(launcher);
    /* A launcher outlasts every other signal. */
    if (launcher->life == WT_LIFE_UNKNOWN && owner->life == WT_LIFE_VANISHED) process->ending = WT_VERDICT_KILLED;
}

static struct wt_error *choose(struct wt_inquest *inquest, const struct runs *runs) {
    const struct wt_postmortem_query *query = inquest->query;
    const bool narrowed = inquest->narrowed;
    const struct run *newest = NULL;
    bool run_exists = false;
    for (const struct run *run = runs->list.items; run < runs->list.items + runs->list.count; run++) {
        if (!is_named(run, query->run)) continue;
        run_exists = true;
        if ((run->asked_for || !narrowed) && (!newest || wt_or_zero(run->start_ns) >= wt_or_zero(newest->start_ns)))
            newest = run;
    }
    if (!newest) return nothing_matches(query, run_exists);

    for (size_t i = 0; i < inquest->count; i++) {
        struct wt_case *subject = &inquest->cases[i];
        const struct run *run = run_of(runs, subject);
        subject->in_job =
            run == newest || (!query->run && run->start_ns <= newest->end_ns && newest->start_ns <= run->end_ns);
        /* A launcher writes nothing while it waits. */
        if (run->launcher && run->alive && run->launcher->life == WT_LIFE_UNKNOWN)
            run->launcher->life = WT_LIFE_RUNNING;
        if (!subject->in_job) continue;
        if (!subject->launcher) {
            subject->process->launcher = run->launcher;
            settle_ending(inquest, subject->process);
        } else if ((run->asked_for || !narrowed) && !WT_PUSH(&inquest->result->launchers, &subject->process->owner)) {
            return wt_error_no_memory();
        }
    }
    return NULL;
}

struct wt_error *wt_inquest_find_job(struct wt_inquest *inquest) {
    for (size_t i = 0; i < inquest->count; i++) describe(inquest, i);
    struct runs runs = {0};
    struct wt_error *error = gather_runs(inquest, &runs) ? choose(inquest, &runs) : wt_error_no_memory();
    free(runs.list.items);
    wt_map_deinit(&runs.places);
    return error;
}
