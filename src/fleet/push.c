#include "fleet/push.h"

#include <dirent.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "fleet/sender.h"

#define PERIOD_NS WT_SECOND
/* Rests grow from this, as a stream may be about to begin, or another sender about to finish. */
#define FIRST_PERIOD_NS (100 * WT_MS)

struct pushing {
    const struct wt_push *push;
    struct wt_remote remote;
    struct wt_intern directories;
    WT_ARRAY(struct wt_sender) senders; /* in the same order */
    bool owned;
    unsigned failures;       /* in a row */
    uint64_t failing_ns;     /* since when they count against the patience */
    unsigned settled_rounds; /* in a row */
};

static bool add_sender(struct pushing *pushing, const char *directory) {
    const uint32_t number = wt_intern_add(&pushing->directories, directory, strlen(directory));
    if (number <= pushing->senders.count) return number;
    if (!WT_RESERVE(&pushing->senders, number) || !wt_sender_init(&pushing->senders.items[number - 1], directory))
        return false;
    pushing->senders.count++;
    return true;
}

static struct wt_error *find_streams(struct pushing *pushing) {
    const struct wt_push *push = pushing->push;
    DIR *listing = opendir(push->path);
    if (!listing)
        return wt_error_new(WT_ERROR_NOT_FOUND,
                            "cannot read %s: %m; name a directory that `warptape record`, `watch` or `import` wrote",
                            push->path);
    char prefix[16] = "", child[PATH_MAX];
    if (push->run) snprintf(prefix, sizeof prefix, WT_RUN_FORMAT "-", push->run);
    bool added = true;
    for (const struct dirent *entry; added && (entry = readdir(listing));) {
        if (entry->d_name[0] == '.' || strncmp(entry->d_name, prefix, strlen(prefix)) != 0) continue;
        if (wt_is_segment_name(entry->d_name))
            added = add_sender(pushing, push->path);
        else if (entry->d_type != DT_REG && wt_path(child, "%s/%s", push->path, entry->d_name))
            added = add_sender(pushing, child);
    }
    closedir(listing);
    return added ? NULL : wt_error_no_memory();
}

static struct wt_error *send_round(struct pushing *pushing) {
    struct wt_error *error = find_streams(pushing);
    if (!error && (pushing->failures || !pushing->remote.client)) error = wt_remote_prepare(&pushing->remote);
    for (size_t i = 0; !error && i < pushing->senders.count; i++)
        error = wt_sender_round(&pushing->senders.items[i], &pushing->remote, pushing->push);
    return error;
}

static bool is_settled(const struct pushing *pushing) {
    const struct wt_push *push = pushing->push;
    bool any = false;
    for (size_t i = 0; i < pushing->senders.count; i++) {
        const struct wt_sender *sender = &pushing->senders.items[i];
        /* Sent once, a growing stream is left where it was, but none is left out. */
        if (sender->behind && (push->follow || push->background || sender->ended || !*sender->stream)) return false;
        if (!*sender->stream) continue;
        if (push->follow && !sender->ended && !(push->background && sender->idle)) return false;
        any = true;
    }
    return any || !push->follow || push->background;
}

/* An owner that leaves ends a rest, unless the collector asked for it. False once the deadline would be passed. */
static bool rest(struct pushing *pushing, uint64_t span_ns) {
    const uint64_t end_ns = wt_monotonic_ns() + span_ns;
    if (pushing->push->deadline_ns && end_ns >= pushing->push->deadline_ns) return false;
    for (uint64_t now_ns; (now_ns = wt_monotonic_ns()) < end_ns;) {
        struct pollfd owner = {pushing->owned ? pushing->push->owner_fd : -1, POLLIN, 0};
        if (poll(&owner, 1, (int)((end_ns - now_ns) / WT_MS) + 1) <= 0) continue;
        pushing->owned = false;
        pushing->failing_ns = wt_monotonic_ns();
        if (!pushing->remote.retry_after_ns) break;
    }
    return true;
}

/* Frees the error if there is to be another try. */
static bool back_off(struct pushing *pushing, struct wt_error *error, bool progressed) {
    const struct wt_push *push = pushing->push;
    const bool passing = error->code == WT_ERROR_SYSTEM || error->code == WT_ERROR_STATE;
    if (error->code == WT_ERROR_NOT_FOUND || (!passing && !pushing->owned)) return false;
    const uint64_t now_ns = wt_monotonic_ns();
    if (!pushing->failures || progressed) {
        pushing->failing_ns = now_ns;
        pushing->failures = 0;
    }
    uint64_t pause_ns = wt_backoff_ns(++pushing->failures, pushing->remote.retry_after_ns);
    if (!pushing->owned) {
        const uint64_t left_ns = push->patience_ns - wt_min(push->patience_ns, now_ns - pushing->failing_ns);
        if (left_ns <= pushing->remote.retry_after_ns) return false;
        pause_ns = wt_min(pause_ns, left_ns);
    }
    /* One failure is no news. */
    if (pushing->failures == (passing ? 3 : 1)) push->warn(push->context, error->message);
    if (!rest(pushing, pause_ns)) return false;
    wt_error_free(error);
    return true;
}

static struct wt_error *send_all(struct pushing *pushing) {
    const struct wt_push *push = pushing->push;
    /* A watched stream's last summaries come after its end, and one process may follow another. */
    const unsigned rounds_to_settle = push->follow && !push->background ? 2 : 1;
    for (uint64_t period_ns = FIRST_PERIOD_NS;; period_ns = wt_min(2 * period_ns, PERIOD_NS)) {
        const uint64_t appends = pushing->remote.appends;
        struct wt_error *error = send_round(pushing);
        if (error && !back_off(pushing, error, pushing->remote.appends != appends)) return error;
        if (error) continue;
        pushing->failures = 0;
        pushing->settled_rounds = !pushing->owned && is_settled(pushing) ? pushing->settled_rounds + 1 : 0;
        if (pushing->settled_rounds == rounds_to_settle) return NULL;
        /* Ranks begin together, and should not all ask together. */
        if (!rest(pushing, period_ns - period_ns / 8 + wt_random_id() % (period_ns / 4)))
            return wt_error_new(WT_ERROR_SYSTEM, "the time ran out before all of %s was sent", push->path);
    }
}

struct wt_error *wt_push(const struct wt_push *push, struct wt_pushed *pushed) {
    struct pushing pushing = {
        .push = push,
        .remote = {.url = push->url, .key_file = push->key_file, .deadline_ns = push->deadline_ns},
        .owned = push->owner_fd >= 0};
    struct wt_error *error = send_all(&pushing);
    pushed->sent_bytes = pushing.remote.sent_bytes;
    pushed->requests = pushing.remote.requests;
    pushed->ended = true;
    for (size_t i = 0; i < pushing.senders.count; i++) {
        struct wt_sender *sender = &pushing.senders.items[i];
        pushed->unsendable_segments += sender->unsendable;
        pushed->streams += *sender->stream != '\0';
        pushed->ended &= sender->ended || !*sender->stream;
        if (*sender->run && !wt_intern_add(&pushed->runs, sender->run, strlen(sender->run)) && !error)
            error = wt_error_no_memory();
        wt_sender_deinit(sender);
    }
    free(pushing.senders.items);
    wt_intern_deinit(&pushing.directories);
    wt_remote_deinit(&pushing.remote);
    return error;
}
