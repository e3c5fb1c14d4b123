/* Sends one request to many writers at once, and gathers their answers. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "base/files.h"
#include "base/units.h"
#include "cli/processes.h"
#include "cli/target.h"
#include "tape/peek.h"

/* A stream whose host died has no end. One that has been quiet this long is taken for such, unless it answers within a
 * few of the writer's rounds: its disk may be full, or the clocks may disagree. */
#define QUIET_NS (60 * WT_SECOND)
#define QUIET_PATIENCE_NS (1500 * WT_MS)
#define NOT_THE_OWNER "belongs to user %s, and only a job's owner can control it; run this as that user"
#define LONGEST_PAUSE_NS (50 * WT_MS)

struct call {
    const struct wt_peeked *peek;
    struct wt_ring_header *header; /* NULL unless its ring is on this host */
    bool quiet, waiting, answered;
    bool gone, ended; /* before the request, and after it */
    uint64_t deadline_ns, next_look_ns;
    struct wt_reply reply;
    char silence[WT_REASON_BYTES];
};

struct round {
    struct wt_request request;
    WT_ARRAY(struct call) calls;
    WT_ARRAY(struct wt_ring) rings;
};

static int compare_calls(const void *left, const void *right) {
    const struct wt_peeked *a = ((const struct call *)left)->peek, *b = ((const struct call *)right)->peek;
    const int hosts = strcmp(a->host, b->host);
    if (a->rank != b->rank) return a->rank < b->rank ? -1 : 1;
    return hosts ? hosts : (a->pid > b->pid) - (a->pid < b->pid);
}

/* Keeps the ring if it is that of a call, and otherwise closes it. */
static void offer_ring(struct round *round, struct wt_ring *ring) {
    for (struct call *call = round->calls.items; call < round->calls.items + round->calls.count; call++) {
        if (call->header || call->peek->stream != ring->header->destination.stream) continue;
        if (!WT_PUSH(&round->rings, *ring)) break;
        call->header = ring->header;
        return;
    }
    wt_ring_close(ring);
}

static void visit_ring(void *round, const char *path) {
    struct wt_ring ring;
    struct wt_error *error = wt_ring_open(&ring, path);
    if (!error) offer_ring(round, &ring);
    wt_error_free(error);
}

static void find_rings(struct round *round) {
    wt_ring_list(wt_variable("WARPTAPE_RING_DIR", ""), visit_ring, round);
    struct wt_ring ring;
    for (struct call *call = round->calls.items; call < round->calls.items + round->calls.count; call++)
        if (!call->header && wt_is_this_host(call->peek->host) && wt_process_ring(call->peek->pid, &ring))
            offer_ring(round, &ring);
}

static void post(struct call *call, struct wt_request request) {
    if ((call->gone = call->header && wt_ring_job_is_gone(call->header))) return;
    /* One without labels is damaged, and may as well be a launcher's or have ended. */
    call->quiet = !call->header && (call->peek->pid == WT_ABSENT || call->peek->written_ns + QUIET_NS < wt_wall_ns());
    if (call->quiet) request.patience_ns = wt_min(request.patience_ns, QUIET_PATIENCE_NS);
    if (call->peek->owner != geteuid()) {
        snprintf(call->silence, sizeof call->silence, "it " NOT_THE_OWNER, wt_user_name(call->peek->owner).text);
    } else if ((call->waiting = wt_request_post(call->peek->directory, &request))) {
        call->deadline_ns = wt_monotonic_ns() + request.patience_ns;
        call->next_look_ns = wt_monotonic_ns() + WT_SECOND;
        if (call->header) wt_bell_ring(&call->header->wake_writer);
    } else {
        snprintf(call->silence, sizeof call->silence, "cannot write a request into its directory: %m");
    }
}

static bool has_ended(struct call *call) {
    if (call->header) return wt_ring_job_is_gone(call->header);
    if (wt_monotonic_ns() < call->next_look_ns) return false;
    call->next_look_ns = wt_monotonic_ns() + WT_SECOND;
    struct wt_peeks peeks;
    wt_error_free(wt_peeks_init(&peeks, call->peek->directory));
    const bool ended = peeks.streams.count && peeks.streams.items[0].ended;
    wt_peeks_deinit(&peeks);
    return ended;
}

static void check(struct call *call, const struct wt_request *request, bool interrupted) {
    call->ended = has_ended(call);
    const bool late = interrupted || wt_monotonic_ns() >= call->deadline_ns;
    call->answered = wt_request_collect(call->peek->directory, request, &call->reply);
    call->waiting = !call->answered && !call->ended && !late;
    if (call->answered || call->waiting) return;
    const bool untouched = wt_request_withdraw(call->peek->directory, request);
    if (call->ended)
        snprintf(call->silence, sizeof call->silence, "it ended before it answered");
    else
        snprintf(call->silence, sizeof call->silence, "no answer in %s; %s",
                 wt_format_duration(request->patience_ns).text,
                 untouched ? "its writer is stopped or its host is down, and the request is withdrawn"
                           : "its writer took the request, and may yet carry it out");
}

/* The signals that would end us before we have withdrawn our requests. */
static void find_fatal_signals(sigset_t *fatal) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigemptyset(fatal);
    struct sigaction action;
    for (size_t i = 0; i < WT_COUNT(numbers); i++)
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL) sigaddset(fatal, numbers[i]);
}

static void converse(struct round *round) {
    struct call *const first = round->calls.items, *const end = first + round->calls.count;
    sigset_t fatal, before;
    find_fatal_signals(&fatal);
    sigprocmask(SIG_BLOCK, &fatal, &before);
    for (struct call *call = first; call < end; call++) post(call, round->request);
    int caught = 0;
    for (uint64_t pause_ns = WT_MS, waiting = 1; waiting; pause_ns = wt_min(pause_ns * 3 / 2, LONGEST_PAUSE_NS)) {
        const struct timespec pause = wt_timespec(pause_ns);
        caught = sigtimedwait(&fatal, NULL, &pause);
        waiting = 0;
        for (struct call *call = first; call < end; call++) {
            if (call->waiting) check(call, &round->request, caught > 0);
            waiting += call->waiting;
        }
    }
    if (caught > 0) raise(caught);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

struct wt_error *wt_target_ask(const struct wt_target *target, struct wt_request request,
                               void (*visit)(void *context, const struct wt_addressee *who,
                                             const struct wt_reply *reply),
                               void *context) {
    struct round round = {.request = request};
    round.request.id = wt_random_id();
    if (!request.patience_ns) round.request.patience_ns = WT_DEFAULT_PATIENCE_NS;
    struct wt_peeks peeks;
    struct wt_error *error = wt_peeks_init(&peeks, target->path);
    for (size_t i = 0; !error && i < peeks.streams.count; i++) {
        const struct wt_peeked *peek = &peeks.streams.items[i];
        if (peek->launcher || peek->ended || strcmp(peek->mode, "monitor") == 0 || !wt_target_has(target, peek->stream))
            continue;
        if (!WT_PUSH(&round.calls, (struct call){.peek = peek})) error = wt_error_no_memory();
    }
    if (!error && !peeks.streams.count && peeks.closed_by != WT_ABSENT)
        error = wt_error_new(WT_ERROR_SYSTEM, "cannot read %s: it " NOT_THE_OWNER, target->path,
                             wt_user_name(peeks.closed_by).text);
    if (!error && round.calls.count) {
        qsort(round.calls.items, round.calls.count, sizeof *round.calls.items, compare_calls);
        find_rings(&round);
        converse(&round);
    }
    for (size_t i = 0; !error && i < round.calls.count; i++) {
        const struct call *call = &round.calls.items[i];
        const struct wt_addressee who = {call->peek->stream,
                                         call->peek->pid,
                                         call->peek->rank,
                                         call->peek->host,
                                         call->answered ? NULL : call->silence,
                                         call->ended && !call->answered};
        if (call->answered || !(call->gone || call->quiet)) visit(context, &who, call->answered ? &call->reply : NULL);
    }
    for (size_t i = 0; i < round.rings.count; i++) wt_ring_close(&round.rings.items[i]);
    free(round.rings.items);
    free(round.calls.items);
    wt_peeks_deinit(&peeks);
    return error;
}
