#include "writer/scopes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

/* A server may have thousands of start/end ranges open, one for each request. All are stored, but only the newest few
 * on a thread enclose what follows. */
enum { MAX_ENCLOSING_STARTS = 16, MAX_STARTED = 1 << 16, ENDED_GENERATION = (1 << 12) - 1 };
/* The id of the entry that stands for a span, or another thread's scopes. It hides the entries below it. */
#define ADOPTED UINT64_MAX
/* Events are in the ring in nearly the order of their times. */
#define DISORDER_NS WT_SECOND
enum { THREADS_BETWEEN_SWEEPS = 1024 };

struct entry {
    struct wt_range row; /* a start of 0 stands in for a range whose opening we did not see */
    uint64_t scope;      /* differs from the row's once a range below it has closed */
    uint64_t id;         /* of a start/end range; 0 for a pushed one */
    uint64_t span;       /* that the thread worked for as it opened, or 0 */
};

struct thread {
    WT_ARRAY(struct entry) stack;
    size_t pushed;
    uint64_t span;    /* that it works for, or 0 */
    uint64_t gone_ns; /* when it was found to have ended, or 0 */
};

static void free_thread(struct thread *thread) {
    free(thread->stack.items);
    free(thread);
}

void wt_scopes_deinit(struct wt_scopes *scopes) {
    uint64_t id, value;
    for (size_t at = 0; wt_map_next(&scopes->threads, &at, &id, &value);) free_thread((struct thread *)value);
    for (size_t at = 0; wt_map_next(&scopes->started, &at, &id, &value);) free((struct wt_range *)value);
    wt_map_deinit(&scopes->threads);
    wt_map_deinit(&scopes->started);
    wt_generations_deinit(&scopes->ended);
}

static uint64_t top_scope(const struct thread *thread) {
    return thread && thread->stack.count ? thread->stack.items[thread->stack.count - 1].scope : 0;
}

static uint64_t child_scope(struct wt_scopes *scopes, uint64_t parent, uint64_t name, uint64_t domain) {
    return wt_dictionary_add(&scopes->journal->builder.dictionary, WT_KIND_SCOPE,
                             &(struct wt_scope){parent, name, domain});
}

uint64_t wt_scopes_unknown(struct wt_scopes *scopes, uint64_t parent) {
    return child_scope(scopes, parent, wt_dictionary_add_string(&scopes->journal->builder.dictionary, "(unknown)"), 0);
}

/* A range is counted as it is given up, since it may never close. */
static void give_up(struct wt_scopes *scopes, enum wt_loss_reason reason, bool pushed) {
    wt_journal_count_loss(scopes->journal, reason, 1);
    ++*(pushed ? &scopes->counted_pushes : &scopes->counted_starts);
}

/* It was given up, or else an earlier writer saw it open. */
static void close_unknown(struct wt_scopes *scopes, uint64_t *counted) {
    if (*counted)
        --*counted;
    else
        wt_journal_count_loss(scopes->journal, WT_LOSS_WRITER_RESTART, scopes->started_late);
}

static void store_range(struct wt_scopes *scopes, struct wt_range row, uint64_t end_ns) {
    if (!row.start_ns) {
        close_unknown(scopes, &scopes->counted_pushes);
        return;
    }
    if (scopes->paused_since_ns && row.start_ns >= scopes->paused_since_ns) return;
    /* The end precedes the start only if the clock was stepped back. */
    row.duration_ns = end_ns != WT_ABSENT && end_ns >= row.start_ns ? end_ns - row.start_ns : WT_ABSENT;
    wt_builder_add(&scopes->journal->builder, WT_KIND_RANGE, &row);
}

/* Puts each range from `index` on inside the entry that now lies below it. */
static void restack(struct wt_scopes *scopes, struct thread *thread, size_t index) {
    struct entry *stack = thread->stack.items;
    for (size_t i = index; i < thread->stack.count && stack[i].id != ADOPTED; i++) {
        const struct wt_scope *node = wt_dictionary_scope(&scopes->journal->builder.dictionary, stack[i].scope);
        if (node) stack[i].scope = child_scope(scopes, i ? stack[i - 1].scope : 0, node->name, node->domain);
    }
}

static void remove_entry(struct wt_scopes *scopes, struct thread *thread, size_t index) {
    struct entry *stack = thread->stack.items;
    thread->pushed -= !stack[index].id;
    memmove(stack + index, stack + index + 1, (--thread->stack.count - index) * sizeof *stack);
    restack(scopes, thread, index);
}

static bool pop(struct wt_scopes *scopes, struct thread *thread, size_t place, uint64_t end_ns) {
    for (size_t i = thread->stack.count, seen = thread->pushed; i-- > 0;) {
        if (thread->stack.items[i].id || --seen != place) continue;
        store_range(scopes, thread->stack.items[i].row, end_ns);
        remove_entry(scopes, thread, i);
        return true;
    }
    return false;
}

static bool push(struct thread *thread, struct wt_range row, uint64_t id) {
    if (!thread || !WT_PUSH(&thread->stack, (struct entry){row, row.scope, id, thread->span})) return false;
    thread->pushed += !id;
    return true;
}

static struct thread *find_thread(struct wt_scopes *scopes, uint64_t id, bool create) {
    const uint64_t found = wt_map_get(&scopes->threads, id);
    if (found != WT_ABSENT) return (struct thread *)found;
    struct thread *thread = create ? wt_allocate(1, sizeof *thread) : NULL;
    if (thread && wt_map_put(&scopes->threads, id, (uintptr_t)thread)) return thread;
    free(thread);
    return NULL;
}

/* Makes our count of pushed ranges match the thread's own. It has fewer if its id belonged to a thread that ended
 * with ranges open, and more if we started late. */
static struct thread *catch_up(struct wt_scopes *scopes, struct wt_thread_state state, bool create) {
    const size_t depth = wt_min(state.depth, WT_MAX_RANGE_DEPTH);
    struct thread *thread = find_thread(scopes, state.thread, create || depth);
    if (thread) thread->gone_ns = 0;
    while (thread && thread->pushed > depth) pop(scopes, thread, thread->pushed - 1, WT_ABSENT);
    while (thread && thread->pushed < depth) {
        if (!push(thread, (struct wt_range){.scope = wt_scopes_unknown(scopes, top_scope(thread))}, 0)) break;
    }
    return thread;
}

uint64_t wt_scopes_current(struct wt_scopes *scopes, struct wt_thread_state state) {
    return top_scope(catch_up(scopes, state, false));
}

static void make_room_for_start(struct wt_scopes *scopes, struct thread *thread) {
    for (size_t i = 0; i < thread->stack.count && thread->stack.count - thread->pushed >= MAX_ENCLOSING_STARTS; i++)
        if (thread->stack.items[i].id && thread->stack.items[i].id != ADOPTED) remove_entry(scopes, thread, i);
}

static void start(struct wt_scopes *scopes, struct thread *thread, struct wt_range row, uint64_t id) {
    const bool too_many = scopes->started.count >= MAX_STARTED || wt_map_get(&scopes->started, id) != WT_ABSENT;
    struct wt_range *kept = too_many ? NULL : wt_allocate(1, sizeof *kept);
    if (!kept || !wt_map_put(&scopes->started, id, (uintptr_t)kept)) {
        free(kept);
        give_up(scopes, too_many ? WT_LOSS_TOO_DEEP : WT_LOSS_WRITER_OUT_OF_MEMORY, false);
        return;
    }
    *kept = row;
    if (row.style != WT_RANGE_SPAN) push(thread, row, id);
}

static uint64_t scope_of_span(struct wt_scopes *scopes, uint64_t id) {
    const uint64_t open = wt_map_get(&scopes->started, id);
    if (open != WT_ABSENT) return ((struct wt_range *)open)->scope;
    const uint64_t ended = wt_generations_get(&scopes->ended, id);
    return ended != WT_ABSENT ? ended : wt_scopes_unknown(scopes, 0);
}

/* With a scope of 0, the thread works for itself again. `span` is 0 for a borrowed one. */
static void adopt(struct wt_scopes *scopes, struct thread *thread, uint64_t scope, uint64_t span) {
    if (!thread) return;
    for (size_t i = 0; i < thread->stack.count; i++)
        if (thread->stack.items[i].id == ADOPTED) remove_entry(scopes, thread, i);
    thread->span = span;
    if (!scope || !push(thread, (struct wt_range){.scope = scope}, ADOPTED)) return;
    /* What the thread opened when it last worked for this span is still inside it. */
    struct entry *stack = thread->stack.items;
    size_t place = thread->stack.count - 1;
    const struct entry adopted = stack[place];
    for (; span && place && stack[place - 1].span == span; place--) stack[place] = stack[place - 1];
    stack[place] = adopted;
    restack(scopes, thread, place + 1);
}

static void end(struct wt_scopes *scopes, uint64_t id, uint64_t end_ns) {
    const uint64_t found = wt_map_take(&scopes->started, id);
    if (found == WT_ABSENT) {
        close_unknown(scopes, &scopes->counted_starts);
        return;
    }
    struct wt_range *row = (struct wt_range *)found;
    struct thread *thread = find_thread(scopes, row->thread, false);
    for (size_t i = 0; thread && i < thread->stack.count; i++)
        if (thread->stack.items[i].id == id) remove_entry(scopes, thread, i);
    store_range(scopes, *row, end_ns);
    if (row->style == WT_RANGE_SPAN) wt_generations_put(&scopes->ended, ENDED_GENERATION, id, row->scope);
    free(row);
}

/* True once all of its events have been taken, which the time of the present one shows. */
static bool has_ended(const struct wt_scopes *scopes, struct thread *thread, uint64_t id, uint64_t time_ns) {
    if (!thread->gone_ns && syscall(SYS_tgkill, (pid_t)scopes->pid, (pid_t)id, 0) != 0 && errno == ESRCH)
        thread->gone_ns = wt_wall_ns();
    return thread->gone_ns && time_ns > thread->gone_ns + DISORDER_NS;
}

/* So that short-lived threads do not add up, also if they end inside a range or a span. */
static void sweep_threads(struct wt_scopes *scopes, uint64_t time_ns) {
    uint64_t id, value;
    for (size_t at = 0; wt_map_next(&scopes->threads, &at, &id, &value);) {
        struct thread *thread = (struct thread *)value;
        if (thread->stack.count && !has_ended(scopes, thread, id, time_ns)) continue;
        while (thread->pushed) pop(scopes, thread, thread->pushed - 1, WT_ABSENT);
        free_thread(thread);
        wt_map_take(&scopes->threads, id);
        at--; /* another may have moved into its slot */
    }
    scopes->swept_threads = scopes->threads.count;
}

void wt_scopes_apply(struct wt_scopes *scopes, enum wt_event_type type, const struct wt_range_event *event,
                     struct wt_range_texts texts) {
    if (scopes->threads.count >= scopes->swept_threads * 3 / 2 + THREADS_BETWEEN_SWEEPS)
        sweep_threads(scopes, event->time_ns);
    struct thread *thread = catch_up(scopes, event->state, true); /* NULL when out of memory */
    if (type == WT_EVENT_RANGE_POP) {
        if (!thread || !pop(scopes, thread, event->state.detail, event->time_ns))
            close_unknown(scopes, &scopes->counted_pushes);
    } else if (type == WT_EVENT_RANGE_END) {
        end(scopes, event->range, event->time_ns);
    } else if (type == WT_EVENT_SWITCH) {
        adopt(scopes, thread, event->range ? scope_of_span(scopes, event->range) : 0, event->range);
    } else if (type == WT_EVENT_BORROW) {
        adopt(scopes, thread,
              event->range == event->state.thread ? 0 : top_scope(find_thread(scopes, event->range, false)), 0);
    } else if (type == WT_EVENT_MARK) {
        const struct wt_mark mark = {event->time_ns, texts.name, texts.domain, top_scope(thread), event->state.thread};
        if (!scopes->paused_since_ns) wt_builder_add(&scopes->journal->builder, WT_KIND_MARK, &mark);
    } else {
        scopes->used = true;
        if (thread && type == WT_EVENT_RANGE_START) make_room_for_start(scopes, thread);
        const enum wt_range_style style = type == WT_EVENT_RANGE_PUSH    ? WT_RANGE_PUSH_POP
                                          : type == WT_EVENT_RANGE_START ? WT_RANGE_START_END
                                                                         : WT_RANGE_SPAN;
        const struct wt_range row = {
            event->time_ns,      WT_ABSENT, child_scope(scopes, top_scope(thread), texts.name, texts.domain),
            event->state.thread, style,     texts.tag};
        if (type != WT_EVENT_RANGE_PUSH)
            start(scopes, thread, row, event->range);
        else if (!push(thread, row, 0))
            give_up(scopes, WT_LOSS_WRITER_OUT_OF_MEMORY, true);
    }
}

size_t wt_scopes_depth(struct wt_scopes *scopes, uint64_t thread) {
    const struct thread *found = find_thread(scopes, thread, false);
    return found ? found->pushed : 0;
}

void wt_scopes_visit(struct wt_scopes *scopes,
                     void (*visit)(void *context, const struct wt_range *row, uint64_t id, size_t depth),
                     void *context) {
    uint64_t id, value;
    for (size_t at = 0; wt_map_next(&scopes->threads, &at, &id, &value);) {
        const struct thread *thread = (struct thread *)value;
        for (size_t i = 0, depth = 0; i < thread->stack.count; depth += !thread->stack.items[i++].id)
            if (thread->stack.items[i].id != ADOPTED)
                visit(context, &thread->stack.items[i].row, thread->stack.items[i].id, depth);
    }
}

static void list(struct wt_scopes *scopes, enum wt_kind kind, const struct wt_range *row) {
    if (kind == WT_KIND_RANGE)
        store_range(scopes, *row, WT_ABSENT);
    else if (row->start_ns)
        wt_builder_add(&scopes->journal->builder, kind, row);
}

void wt_scopes_list_open(struct wt_scopes *scopes, enum wt_kind kind) {
    uint64_t id, value;
    for (size_t at = 0; wt_map_next(&scopes->started, &at, &id, &value);) list(scopes, kind, (struct wt_range *)value);
    for (size_t at = 0; wt_map_next(&scopes->threads, &at, &id, &value);) {
        const struct thread *thread = (struct thread *)value;
        for (size_t i = 0; i < thread->stack.count; i++)
            if (!thread->stack.items[i].id) list(scopes, kind, &thread->stack.items[i].row);
    }
}

static void give_up_pushed(void *scopes, const struct wt_range *row, uint64_t id, size_t depth WT_UNUSED) {
    if (!id && row->start_ns) give_up(scopes, WT_LOSS_WRITER_OUT_OF_MEMORY, true);
}

void wt_scopes_forget(struct wt_scopes *scopes) {
    wt_scopes_visit(scopes, give_up_pushed, scopes);
    for (size_t i = 0; i < scopes->started.count; i++) give_up(scopes, WT_LOSS_WRITER_OUT_OF_MEMORY, false);
    wt_scopes_deinit(scopes);
}

void wt_scopes_carry_over(struct wt_scopes *scopes, const struct wt_dictionary *old) {
    struct wt_dictionary *dictionary = &scopes->journal->builder.dictionary;
    uint64_t id, value;
    for (size_t at = 0; wt_map_next(&scopes->started, &at, &id, &value);)
        wt_dictionary_import_row(dictionary, old, WT_KIND_RANGE, (struct wt_range *)value);
    struct wt_map *ended[] = {&scopes->ended.recent, &scopes->ended.older};
    for (size_t i = 0; i < WT_COUNT(ended); i++)
        for (size_t at = 0; wt_map_next(ended[i], &at, &id, &value);)
            wt_map_put(ended[i], id, wt_dictionary_import(dictionary, old, WT_KIND_SCOPE, value));
    for (size_t at = 0; wt_map_next(&scopes->threads, &at, &id, &value);) {
        struct thread *thread = (struct thread *)value;
        for (size_t i = 0; i < thread->stack.count; i++) {
            struct entry *entry = &thread->stack.items[i];
            entry->scope = wt_dictionary_import(dictionary, old, WT_KIND_SCOPE, entry->scope);
            wt_dictionary_import_row(dictionary, old, WT_KIND_RANGE, &entry->row);
        }
    }
}
