#include "warehouse/grouper.h"

#include <string.h>

#include "base/sums.h"

/* A rollup's values, with its lists at one entry. A field that it lacks is NULL. */
struct row {
    const struct wt_node *values[WT_FIELDS], *arrays[WT_FIELDS];
};

static const char *text_of(const struct row *row, enum wt_field field) {
    return row->values[field] ? row->values[field]->text : "";
}

static uint32_t number(struct wt_grouper *grouper, struct wt_intern *table, const void *data, size_t size) {
    const uint32_t id = wt_intern_add(table, data, size);
    grouper->failed |= !id;
    return id;
}

static uint32_t intern(struct wt_grouper *grouper, const char *text) {
    return number(grouper, grouper->texts, text, strlen(text));
}

void wt_grouper_begin(struct wt_grouper *grouper) {
    const struct wt_grouping *ids = grouper->grouping->ids;
    for (size_t i = 0; ids && i < ids->groups.count; i++)
        grouper->failed |= !wt_map_put(&grouper->ids, ids->groups.items[i].keys[0], 1);
}

static bool counts(struct wt_grouper *grouper, const struct row *row) {
    const enum wt_field required = grouper->grouping->required;
    if (required && (wt_fields[required].type == WT_FIELD_TEXT ? !*text_of(row, required)
                                                               : !wt_or_zero(wt_node_integer(row->values[required]))))
        return false;
    return !grouper->grouping->ids || wt_map_get(&grouper->ids, intern(grouper, text_of(row, WT_KERNELS_ID))) == 1;
}

static struct wt_group *group_of(struct wt_grouper *grouper, const struct row *row) {
    struct wt_grouping *grouping = grouper->grouping;
    struct wt_group group = {.label = intern(grouper, text_of(row, grouping->label))};
    for (size_t i = 0; i < WT_MAX_KEYS; i++) group.keys[i] = intern(grouper, text_of(row, grouping->keys[i]));
    memset(group.figures, 0xff, sizeof group.figures);
    const uint32_t id = number(grouper, &grouper->keys, group.keys, sizeof group.keys);
    if (id > grouping->groups.count) grouper->failed |= !WT_PUSH(&grouping->groups, group);
    if (grouper->failed) return NULL;
    struct wt_group *found = &grouping->groups.items[id - 1];
    if (strcmp(text_of(row, grouping->label), wt_intern_get(grouper->texts, found->label, NULL)) < 0)
        found->label = group.label;
    return found;
}

/* NULL without `once_for`. */
static uint64_t *greatest_so_far(struct wt_grouper *grouper, const struct row *row, uint32_t group) {
    const struct wt_grouping *grouping = grouper->grouping;
    if (!grouping->once_for[0]) return NULL;
    uint32_t key[1 + WT_MAX_ONCE_KEYS] = {group};
    for (size_t i = 0; i < WT_MAX_ONCE_KEYS; i++) key[1 + i] = intern(grouper, text_of(row, grouping->once_for[i]));
    const size_t width = wt_measure_count(grouping), end = number(grouper, &grouper->once, key, sizeof key) * width;
    grouper->failed |= !WT_COVER(&grouper->once_figures, end);
    return grouper->failed ? NULL : &grouper->once_figures.items[end - width];
}

static bool is_new(struct wt_grouper *grouper, uint32_t group, size_t measure, const char *text) {
    const uint32_t key[] = {group, (uint32_t)measure, intern(grouper, text)};
    const size_t known = wt_intern_count(&grouper->distinct);
    return number(grouper, &grouper->distinct, key, sizeof key) > known;
}

static void add_row(struct wt_grouper *grouper, const struct row *row) {
    const struct wt_grouping *grouping = grouper->grouping;
    struct wt_group *group = counts(grouper, row) ? group_of(grouper, row) : NULL;
    if (!group) return;
    const uint32_t place = (uint32_t)(group - grouping->groups.items);
    uint64_t *greatest = greatest_so_far(grouper, row, place);
    for (size_t i = 0, count = wt_measure_count(grouping); i < count; i++) {
        const struct wt_aggregation *measure = &grouping->measures[i];
        uint64_t *figure = &group->figures[i];
        const uint64_t value = measure->aggregate == WT_DISTINCT
                                   ? is_new(grouper, place, i, text_of(row, measure->field))
                                   : wt_node_integer(row->values[measure->field]);
        if (value == WT_ABSENT) continue;
        if (measure->aggregate == WT_MIN) {
            *figure = wt_min(*figure, value);
        } else if (measure->aggregate == WT_MAX) {
            wt_keep_max(figure, value);
        } else if (measure->aggregate == WT_SUM && greatest) {
            wt_sum(figure, value - wt_min(value, greatest[i]));
            greatest[i] = wt_max(greatest[i], value);
        } else {
            wt_sum(figure, value);
        }
    }
}

/* Moves to the list's next entry. */
static bool advance(struct row *row, int first, int end) {
    for (int field = first; field < end; field++)
        row->values[field] = wt_node_next(row->arrays[field], row->values[field]);
    return row->values[first];
}

void wt_grouper_add(struct wt_grouper *grouper, const struct wt_node *rollup) {
    const struct wt_grouping *grouping = grouper->grouping;
    struct row row = {0};
    int first = WT_FIELDS, end = 0;
    for (int field = WT_NO_FIELD + 1; field < WT_FIELDS; field++) {
        if (!wt_fields[field].list) {
            row.values[field] = wt_node_find(rollup, wt_fields[field].key);
        } else if (wt_fields[field].list == grouping->list) {
            row.arrays[field] = wt_node_find(rollup, wt_fields[field].key);
            if (!end) first = field;
            end = field + 1;
        }
    }
    const uint64_t time_ns = wt_node_integer(row.values[WT_ROLLUP_TIME]) * WT_SECOND;
    if (time_ns < grouping->from_ns || time_ns >= grouping->to_ns) return;
    if (grouping->job && strcmp(grouping->job, text_of(&row, WT_ROLLUP_JOB)) != 0) return;
    if (!grouping->list) add_row(grouper, &row);
    while (grouping->list && advance(&row, first, end)) add_row(grouper, &row);
}

static int compare_groups(const void *left, const void *right, void *texts) {
    const struct wt_group *a = left, *b = right;
    int order = wt_descending(a->figures[0], b->figures[0]);
    if (!order) order = wt_descending(a->figures[1], b->figures[1]);
    for (size_t i = 0; !order && i < WT_MAX_KEYS; i++)
        order = strcmp(wt_intern_get(texts, a->keys[i], NULL), wt_intern_get(texts, b->keys[i], NULL));
    return order;
}

void wt_grouper_finish(struct wt_grouper *grouper) {
    struct wt_grouping *grouping = grouper->grouping;
    if (grouping->groups.count && !grouper->failed)
        qsort_r(grouping->groups.items, grouping->groups.count, sizeof *grouping->groups.items, compare_groups,
                grouper->texts);
    if (grouping->limit) grouping->groups.count = wt_min(grouping->groups.count, grouping->limit);
    wt_map_deinit(&grouper->ids);
    wt_intern_deinit(&grouper->keys);
    wt_intern_deinit(&grouper->distinct);
    wt_intern_deinit(&grouper->once);
    free(grouper->once_figures.items);
}
