#include "analysis/findings_backlog.h"

#include <string.h>

#include "base/array.h"
#include "base/sums.h"

enum { MAX_HELD = 1 << 17, NEARBY = 64 };

struct wt_deed *wt_backlog_room(struct wt_backlog *backlog, size_t count, size_t kept) {
    size_t dropped = backlog->next - wt_min(backlog->next, kept);
    if (backlog->count - dropped > MAX_HELD) dropped = backlog->count - MAX_HELD / 2;
    /* Moving the rest pays only when it spares growing. */
    if (dropped && backlog->count + count >= backlog->capacity) {
        backlog->count -= dropped;
        backlog->next -= wt_min(backlog->next, dropped);
        memmove(backlog->items, backlog->items + dropped, backlog->count * sizeof *backlog->items);
    }
    return WT_RESERVE(backlog, backlog->count + count + 1) ? backlog->items + backlog->count : NULL;
}

static int compare_starts(const void *left, const void *right) {
    const struct wt_deed *a = left, *b = right;
    return a->start_ns != b->start_ns ? wt_ascending(a->start_ns, b->start_ns) : wt_ascending(a->category, b->category);
}

/* Rows are mostly stored as they end, which is nearly the order of their starts. */
static void sort(struct wt_deed *deeds, size_t count) {
    size_t moves = 0;
    for (size_t i = 1; i < count; i++) {
        if (deeds[i - 1].start_ns <= deeds[i].start_ns) continue;
        const struct wt_deed deed = deeds[i];
        size_t place = i;
        for (; place && deeds[place - 1].start_ns > deed.start_ns; place--) deeds[place] = deeds[place - 1];
        deeds[place] = deed;
        if ((moves += i - place) <= NEARBY * count) continue;
        qsort(deeds, count, sizeof *deeds, compare_starts);
        return;
    }
}

bool wt_backlog_commit(struct wt_backlog *backlog, size_t count) {
    struct wt_deed *items = backlog->items;
    size_t old = backlog->count, to = backlog->count += count;
    sort(items + old, count);
    if (!count || old <= backlog->next || items[old - 1].start_ns <= items[old].start_ns) return true;
    struct wt_deed *fresh = malloc(count * sizeof *fresh);
    if (!fresh) return false;
    memcpy(fresh, items + old, count * sizeof *fresh);
    while (count) {
        const bool later = old > backlog->next && items[old - 1].start_ns > fresh[count - 1].start_ns;
        items[--to] = later ? items[--old] : fresh[--count];
    }
    free(fresh);
    return true;
}
