/* The origins that each kernel spent the most time for. */
#include <string.h>

#include "analysis/match.h"
#include "analysis/origins.h"
#include "analysis/pass.h"

#define DIGITS "0123456789"

struct pair {
    uint32_t symbol, origin;
    uint64_t calls, total_ns;
};

/* Pairs that differ only in their outer lines, or in the numbers in their module's path. */
struct group {
    uint64_t symbol;
    uint64_t varying; /* a bit for each number of the path that is not the same in all */
    struct wt_report_kernel_origin origin;
};

struct kernel_origins {
    struct wt_map places; /* from shape << 32 | origin to a pair */
    WT_ARRAY(struct pair) pairs;
    struct wt_intern group_numbers;
    struct wt_bytes key;
    WT_ARRAY(struct group) groups;
};

static bool take(struct wt_pass *pass, void *state, const struct wt_batch *batch) {
    struct kernel_origins *all = state;
    if (!wt_dictionary_count(pass->dictionary, WT_KIND_FRAME)) return true;
    for (const struct wt_kernel *row = batch->rows, *end = row + batch->count; row < end; row++) {
        if (!row->origin) continue;
        const uint64_t key = row->shape << 32 | row->origin;
        uint64_t place = wt_map_get(&all->places, key);
        if (place == WT_ABSENT) {
            const struct pair pair = {(uint32_t)wt_pass_kernel_of(pass, row->shape), (uint32_t)row->origin, 0,
                                      WT_ABSENT};
            place = all->pairs.count;
            if (!wt_map_put(&all->places, key, place) || !WT_PUSH(&all->pairs, pair)) return false;
        }
        all->pairs.items[place].calls++;
        wt_sum(&all->pairs.items[place].total_ns, row->work.duration_ns);
    }
    return true;
}

static uint64_t bit_of(size_t number) { return UINT64_C(1) << wt_min(number, 63); }

static uint64_t differing_numbers(const char *a, const char *b) {
    uint64_t bits = 0;
    for (size_t number = 0; (a = strpbrk(a, DIGITS)) && (b = strpbrk(b, DIGITS)); number++) {
        const size_t length = strspn(a, DIGITS), other_length = strspn(b, DIGITS);
        if (length != other_length || memcmp(a, b, length) != 0) bits |= bit_of(number);
        a += length;
        b += other_length;
    }
    return bits;
}

/* A copy with * for those numbers. NULL when out of memory. */
static char *hide_numbers(const char *path, uint64_t bits) {
    char *copy = malloc(strlen(path) + 1), *end = copy;
    if (!copy) return NULL;
    for (size_t number = 0; *path;) {
        const size_t digits = strspn(path, DIGITS), length = digits ? digits : 1;
        end = digits && (bits & bit_of(number++)) ? mempcpy(end, "*", 1) : mempcpy(end, path, length);
        path += length;
    }
    *end = '\0';
    return copy;
}

static bool add_to_group(const struct wt_pass *pass, struct kernel_origins *all, const struct pair *pair) {
    const struct wt_origin_parts parts = wt_origin_resolve(pass->dictionary, pair->origin);
    const uint64_t alike[] = {pair->symbol, parts.operator_name, parts.backward,
                              parts.file,   parts.function,      parts.line};
    wt_bytes_clear(&all->key);
    wt_bytes_append(&all->key, alike, sizeof alike);
    wt_append_pattern(&all->key, wt_dictionary_string(pass->dictionary, parts.module));
    const size_t number = all->key.failed ? 0 : wt_intern_add(&all->group_numbers, all->key.items, all->key.count);
    const struct group fresh = {pair->symbol, .origin = {wt_optional_text(pass->dictionary, parts.operator_name),
                                                         wt_optional_text(pass->dictionary, parts.backward),
                                                         wt_optional_text(pass->dictionary, parts.module),
                                                         wt_pass_place(pass, &parts), 0, WT_ABSENT}};
    if (!number || (number > all->groups.count && !WT_PUSH(&all->groups, fresh))) return false;
    struct group *group = &all->groups.items[number - 1];
    if (parts.module) group->varying |= differing_numbers(group->origin.module, fresh.origin.module);
    group->origin.calls += pair->calls;
    wt_sum(&group->origin.total_ns, pair->total_ns);
    return true;
}

static int compare_groups(const void *left, const void *right) {
    const struct wt_report_kernel_origin *a = &((const struct group *)left)->origin;
    const struct wt_report_kernel_origin *b = &((const struct group *)right)->origin;
    int order = wt_descending(a->total_ns, b->total_ns);
    if (!order) order = wt_ascending(a->place.line, b->place.line);
    if (!order) order = wt_compare_texts(a->module, b->module);
    return order ? order : wt_compare_texts(a->operator_name, b->operator_name);
}

static bool finish(struct wt_pass *pass, void *state) {
    struct kernel_origins *all = state;
    struct wt_report *report = pass->report;
    for (size_t i = 0; i < all->pairs.count; i++)
        if (!add_to_group(pass, all, &all->pairs.items[i])) return false;
    WT_SORT(&all->groups, compare_groups);
    /* The report knows a kernel by the address of its symbol's text. */
    wt_map_clear(&all->places);
    for (size_t i = 0; all->groups.count && i < report->kernels.count; i++)
        if (!wt_map_put(&all->places, (uintptr_t)report->kernels.items[i].symbol, i)) return false;
    for (size_t i = 0; i < all->groups.count; i++) {
        struct group *group = &all->groups.items[i];
        const uint64_t place = wt_map_get(&all->places, (uintptr_t)wt_name_text(pass->dictionary, group->symbol));
        struct wt_report_kernel *kernel = &report->kernels.items[place];
        if (kernel->origins.count == WT_MAX_KERNEL_ORIGINS) continue;
        if (group->varying)
            group->origin.module = wt_pass_keep(pass, hide_numbers(group->origin.module, group->varying));
        if (!WT_PUSH(&kernel->origins, group->origin)) return false;
    }
    return true;
}

static void deinit(void *state) {
    struct kernel_origins *all = state;
    wt_map_deinit(&all->places);
    wt_intern_deinit(&all->group_numbers);
    free(all->pairs.items);
    free(all->key.items);
    free(all->groups.items);
}

const struct wt_part wt_part_kernel_origins = {
    .kinds = WT_KIND_BIT(WT_KIND_KERNEL),
    .state_bytes = sizeof(struct kernel_origins),
    .take = take,
    .finish = finish,
    .deinit = deinit,
};
