#include "writer/steering.h"

#include <stdio.h>

/* The first window has CUPTI to load. */
#define ORDER_PATIENCE_NS (8 * WT_SECOND)

/* Again at each commit, in case there was no memory for them. */
static void create_triggers(struct wt_steering *steering) {
    struct wt_ring_header *header = steering->header;
    if (steering->incidents && !steering->triggers)
        steering->triggers = wt_triggers_create(&header->windows, &header->board, wt_wall_ns());
}

void wt_steering_init(struct wt_steering *steering, struct wt_ring_header *header, struct wt_ingest *ingest,
                      struct wt_incidents *incidents) {
    *steering = (struct wt_steering){.header = header, .ingest = ingest, .incidents = incidents};
    create_triggers(steering);
}

void wt_steering_deinit(struct wt_steering *steering) { wt_triggers_destroy(steering->triggers); }

static void conclude(struct wt_steering *steering, const char *refusal) {
    snprintf(steering->reply.refusal, sizeof steering->reply.refusal, "%.*s", WT_REASON_BYTES - 1, refusal);
    steering->phase = steering->requested ? WT_STEERING_DONE : WT_STEERING_IDLE;
    if (steering->requested || !*refusal || steering->refusal_noted) return;
    steering->refusal_noted = true;
    wt_journal_note(steering->ingest->journal, "cupti", "a trace window could not be opened: %s",
                    steering->reply.refusal);
}

static void order(struct wt_steering *steering, const struct wt_request *request, const char *reason) {
    struct wt_board *board = &steering->header->board;
    struct wt_order *slot = &board->order;
    if (!board->takes_orders || slot->posted != slot->done) {
        conclude(steering, board->takes_orders ? "it has not finished with an earlier order"
                                               : "it has not started CUDA, or cannot be traced");
        return;
    }
    const struct wt_window_policy *policy = &steering->header->windows;
    const bool bounded = request->duration_ns || request->launches;
    slot->verb = request->verb;
    slot->launches = bounded ? request->launches : policy->launches;
    slot->duration_ns = bounded ? request->duration_ns : policy->duration_ns;
    if (!slot->launches && !slot->duration_ns) slot->duration_ns = WT_DEFAULT_WINDOW_NS;
    snprintf(slot->reason, sizeof slot->reason, "%s", reason);
    slot->posted++;
    wt_bell_ring(&slot->bell);
    steering->phase = WT_STEERING_ORDERED;
    steering->deadline_ns = wt_monotonic_ns() + ORDER_PATIENCE_NS;
}

void wt_steering_observe(struct wt_steering *steering) {
    const struct wt_journal *journal = steering->ingest->journal;
    create_triggers(steering);
    if (!steering->triggers || wt_journal_is_starved(journal)) return;
    const uint64_t unseen =
        journal->recorder_losses[WT_LOSS_RING_FULL] + journal->store.progress.losses[WT_LOSS_WRITER_OUT_OF_MEMORY];
    const char *reason = wt_triggers_observe(steering->triggers, &journal->builder, unseen, wt_wall_ns());
    if (reason) snprintf(steering->triggered, sizeof steering->triggered, "%s", reason);
}

static void begin(struct wt_steering *steering) {
    const enum wt_verb verb = steering->request.verb;
    if (verb == WT_VERB_STATUS) {
        conclude(steering, "");
    } else if (verb != WT_VERB_SNAPSHOT) {
        order(steering, &steering->request, "ctl");
    } else if (steering->incidents) {
        wt_incidents_state(steering->incidents, WT_CAUSE_SNAPSHOT);
        steering->phase = WT_STEERING_AWAITS_STACKS;
    } else {
        conclude(steering, "a snapshot needs a job that runs under `warptape watch`");
    }
}

static void take_next(struct wt_steering *steering) {
    const struct wt_board *board = &steering->header->board;
    steering->requested = false;
    if (*steering->triggered && !board->tracing && !board->paused)
        order(steering, &(struct wt_request){.verb = WT_VERB_TRACE}, steering->triggered);
    *steering->triggered = '\0';
    if (steering->phase != WT_STEERING_IDLE || !steering->may_be_waiting) return;
    steering->may_be_waiting = steering->requested =
        wt_request_take(steering->ingest->journal->store.directory, &steering->request);
    if (steering->requested) begin(steering);
}

bool wt_steering_step(struct wt_steering *steering, bool look) {
    const struct wt_order *slot = &steering->header->board.order;
    steering->may_be_waiting |= look;
    if (look && steering->incidents && wt_alarm_heard(&steering->header->destination, &steering->alarm_seen))
        wt_incidents_state(steering->incidents, WT_CAUSE_PEER_STALL);
    if (steering->phase == WT_STEERING_IDLE) take_next(steering);
    if (steering->phase == WT_STEERING_AWAITS_STACKS && !wt_incidents_await_stacks(steering->incidents))
        conclude(steering, "");
    if (steering->phase == WT_STEERING_ORDERED && slot->done == slot->posted) conclude(steering, slot->refusal);
    if (steering->phase == WT_STEERING_ORDERED && wt_monotonic_ns() > steering->deadline_ns)
        conclude(steering, "it is stopped, or stuck in the driver; it will do so if it ever goes on");
    return steering->phase == WT_STEERING_DONE;
}

void wt_steering_answer(struct wt_steering *steering) {
    if (!steering->requested || steering->phase == WT_STEERING_IDLE) return;
    if (steering->phase == WT_STEERING_ORDERED) conclude(steering, "it has ended");
    const struct wt_board *board = &steering->header->board;
    const struct wt_incidents *incidents = steering->incidents;
    const struct wt_journal *journal = steering->ingest->journal;
    struct wt_reply *reply = &steering->reply;
    const uint64_t now_ns = wt_wall_ns();
    reply->watching = incidents != NULL;
    reply->paused = board->paused;
    reply->tracing = board->tracing;
    reply->windows = board->windows;
    reply->stalled_ns = incidents && incidents->stall.since_ns ? now_ns - wt_min(now_ns, incidents->stall.since_ns) : 0;
    reply->launches = incidents ? steering->ingest->operations.launches : WT_ABSENT;
    reply->busy_streams = incidents ? wt_follower_count_busy(&incidents->follower) : WT_ABSENT;
    for (int reason = 0; reason < WT_LOSS_REASON_COUNT; reason++)
        reply->lost += journal->recorder_losses[reason] + journal->store.progress.losses[reason];
    wt_request_answer(journal->store.directory, &steering->request, reply);
    *reply = (struct wt_reply){0};
    steering->phase = WT_STEERING_IDLE;
}
