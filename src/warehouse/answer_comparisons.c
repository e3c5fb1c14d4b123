/* The two questions that compare mean times: between hosts, and with an earlier period. */
#include <string.h>

#include "base/sums.h"
#include "warehouse/answer.h"

enum { COMPARED_KERNELS = 1000, MIN_COUNT = 5 };

/* Of kernels' groups. Steps have their command and GPU in the same places. */
enum { ID, COMMAND, NAME, SHAPE, GPU, HOST = NAME };
enum { TOTAL_NS, COUNT };

static double mean_of(const struct wt_group *group) {
    return (double)group->figures[TOTAL_NS] / (double)group->figures[COUNT];
}

static bool is_comparable(const struct wt_group *group) {
    return wt_or_zero(group->figures[TOTAL_NS]) && wt_or_zero(group->figures[COUNT]) >= MIN_COUNT;
}

static uint64_t rounded(double value) { return value < 0x1p62 ? (uint64_t)(value + 0.5) : INT64_MAX; }

struct verdict {
    bool slower;
    uint64_t excess_ns, change, mean_ns, usual_ns;
};

static struct verdict judge(const struct wt_answer *answer, const struct wt_group *group, double usual_ns) {
    const double mean_ns = mean_of(group);
    if (mean_ns <= usual_ns * (1 + answer->query.tolerance)) return (struct verdict){0};
    return (struct verdict){true, rounded((mean_ns - usual_ns) * (double)group->figures[COUNT]),
                            rounded((mean_ns / usual_ns - 1) * WT_MILLION), rounded(mean_ns), rounded(usual_ns)};
}

static struct wt_grouping timed_kernels(const struct wt_answer *answer) {
    return wt_answer_scope(
        answer, (struct wt_grouping){.list = WT_LIST_KERNELS,
                                     .required = WT_KERNELS_ID,
                                     .keys = {WT_KERNELS_ID, answer->query.by_command ? WT_ROLLUP_COMMAND : WT_NO_FIELD,
                                              WT_KERNELS_NAME, WT_KERNELS_SHAPE, WT_ROLLUP_GPU},
                                     .measures = {{WT_SUM, WT_KERNELS_TOTAL_NS}, {WT_SUM, WT_KERNELS_TIMED}}});
}

/* By the first cell, and then by the others, so that the order does not depend on where the groups came from. */
static int compare_rows(const void *left, const void *right, void *context) {
    const struct wt_answer_row *a = left, *b = right;
    const void *const *about = context;
    const struct wt_answer_column *columns = about[1];
    int order = 0;
    for (size_t i = 0; !order && columns[i].key; i++)
        order = columns[i].kind > WT_CELL_KERNEL ? wt_descending(a->cells[i], b->cells[i])
                                                 : strcmp(wt_warehouse_text(about[0], (uint32_t)a->cells[i]),
                                                          wt_warehouse_text(about[0], (uint32_t)b->cells[i]));
    return order;
}

static void sort_rows(const struct wt_answer *answer, struct wt_answer_list *list) {
    if (list->rows.count)
        qsort_r(list->rows.items, list->rows.count, sizeof *list->rows.items, compare_rows,
                (const void *[]){answer->warehouse, list->form->columns});
}

/* ---- Hosts ---- */

static const struct wt_list_form hosts_form = {
    "hosts",
    "Hosts",
    "by the GPU time lost against their peers, each with the kernel that lost most",
    "kernel",
    {{"excess_ns", "lost", WT_CELL_TIME, 0},
     {"host", "host", WT_CELL_NAME, 0},
     {"slower_kernels", "slower in", WT_CELL_COUNT, 1},
     {"compared_kernels", "of", WT_CELL_COUNT, 1},
     {"kernel_excess_ns", NULL, WT_CELL_TIME, 0},
     {"change", "worst by", WT_CELL_CHANGE, 0},
     {"mean_ns", "mean", WT_CELL_TIME, 2},
     {"peers_mean_ns", "peers' mean", WT_CELL_TIME, 2},
     {"peers", "peers", WT_CELL_COUNT, 3},
     {"shape", NULL, WT_CELL_WORDS, 0},
     {"gpu", NULL, WT_CELL_WORDS, 0},
     {"command", NULL, WT_CELL_WORDS, 0},
     {"kernel", "kernel", WT_CELL_KERNEL, 0}}};

enum { EXCESS_CELL, HOST_CELL, SLOWER_CELL, COMPARED_CELL, WORST_CELL };

static uint64_t kernel_key(const struct wt_group *group) {
    return (uint64_t)group->keys[ID] << 32 | group->keys[COMMAND];
}

static int compare_runners(const void *left, const void *right) {
    const struct wt_group *a = left, *b = right;
    const int order = wt_ascending(kernel_key(a), kernel_key(b));
    return order ? order : (mean_of(a) > mean_of(b)) - (mean_of(a) < mean_of(b));
}

/* Of the others' means, which are in order. */
static double median_without(const struct wt_group *runners, size_t count, size_t own) {
    const size_t low = (count - 2) / 2, high = (count - 1) / 2;
    return (mean_of(&runners[low + (low >= own)]) + mean_of(&runners[high + (high >= own)])) / 2;
}

static bool judge_hosts(struct wt_answer *answer, struct wt_map *places, const struct wt_group *kernel,
                        const struct wt_group *runners, size_t count) {
    struct wt_answer_list *list = &answer->lists[0];
    list->compared++;
    for (size_t i = 0; i < count; i++) {
        const uint32_t host = runners[i].keys[HOST];
        if (wt_map_get(places, host) == WT_ABSENT &&
            !(wt_map_put(places, host, list->rows.count) && WT_PUSH(&list->rows, (struct wt_answer_row){{0, host}})))
            return false;
        uint64_t *cells = list->rows.items[wt_map_get(places, host)].cells;
        const struct verdict verdict = judge(answer, &runners[i], median_without(runners, count, i));
        cells[COMPARED_CELL]++;
        if (!verdict.slower) continue;
        wt_sum(&cells[EXCESS_CELL], verdict.excess_ns);
        const uint64_t worst[] = {verdict.excess_ns, verdict.change,      verdict.mean_ns,   verdict.usual_ns,
                                  count - 1,         kernel->keys[SHAPE], kernel->keys[GPU], kernel->keys[COMMAND],
                                  kernel->keys[NAME]};
        if (!cells[SLOWER_CELL]++ || verdict.excess_ns > cells[WORST_CELL])
            memcpy(cells + WORST_CELL, worst, sizeof worst);
    }
    return true;
}

static bool list_hosts(struct wt_answer *answer, const struct wt_grouping *kernels, struct wt_grouping *by_host) {
    struct wt_group *runners = by_host->groups.items;
    size_t count = 0;
    for (size_t i = 0; i < by_host->groups.count; i++)
        if (is_comparable(&runners[i])) runners[count++] = runners[i];
    by_host->groups.count = count;
    WT_SORT(&by_host->groups, compare_runners);
    struct wt_map firsts = {0}, places = {0};
    bool done = true;
    for (size_t i = count; i-- > 0;) done &= wt_map_put(&firsts, kernel_key(&runners[i]), i);
    for (size_t i = 0; done && i < kernels->groups.count; i++) {
        const struct wt_group *kernel = &kernels->groups.items[i];
        const size_t first = wt_min(wt_map_get(&firsts, kernel_key(kernel)), count);
        size_t end = first;
        while (end < count && kernel_key(&runners[end]) == kernel_key(kernel)) end++;
        if (end - first > 1) done = judge_hosts(answer, &places, kernel, runners + first, end - first);
    }
    wt_map_deinit(&firsts);
    wt_map_deinit(&places);
    return done;
}

struct wt_error *wt_answer_hosts(struct wt_answer *answer) {
    struct wt_answer_list *list = &answer->lists[0];
    list->form = &hosts_form;
    struct wt_grouping kernels = timed_kernels(answer), by_host = kernels;
    kernels.limit = COMPARED_KERNELS;
    by_host.ids = &kernels;
    by_host.required = by_host.keys[HOST] = WT_ROLLUP_HOST;
    by_host.keys[SHAPE] = by_host.keys[GPU] = WT_NO_FIELD;
    struct wt_error *error = wt_answer_run(answer, (struct wt_grouping *[]){&kernels}, 1);
    if (!error) error = wt_answer_run(answer, (struct wt_grouping *[]){&by_host}, 1);
    if (!error && !list_hosts(answer, &kernels, &by_host)) error = wt_error_no_memory();
    size_t kept = 0;
    for (size_t i = 0; i < list->rows.count; i++)
        if (list->rows.items[i].cells[SLOWER_CELL]) list->rows.items[kept++] = list->rows.items[i];
    list->rows.count = kept;
    sort_rows(answer, list);
    free(kernels.groups.items);
    free(by_host.groups.items);
    return error;
}

/* ---- Since last week ---- */

// clang-format off
#define SLOWER_COLUMNS \
    {"excess_ns", "lost", WT_CELL_TIME, 0}, \
    {"change", "change", WT_CELL_CHANGE, 0}, \
    {"mean_ns", "mean", WT_CELL_TIME, 0}, \
    {"earlier_mean_ns", "was", WT_CELL_TIME, 1}, \
    {"timed", "timed", WT_CELL_COUNT, 3}, \
    {"earlier_timed", NULL, WT_CELL_COUNT, 0}, \
    {"gpu", NULL, WT_CELL_WORDS, 0}
// clang-format on

static const struct wt_list_form kernels_form = {"kernels",
                                                 "Slower kernels",
                                                 "by the GPU time that this cost",
                                                 "kernel",
                                                 {SLOWER_COLUMNS,
                                                  {"shape", "grid x block", WT_CELL_WORDS, 2},
                                                  {"name", "kernel", WT_CELL_KERNEL, 0},
                                                  {"command", NULL, WT_CELL_WORDS, 0}}};

static const struct wt_list_form steps_form = {"steps",
                                               "Slower steps",
                                               "by the time that this cost, over all processes",
                                               "step",
                                               {SLOWER_COLUMNS,
                                                {"world_size", "ranks", WT_CELL_ID, 2},
                                                {"name", "step", WT_CELL_NAME, 0},
                                                {"command", "command", WT_CELL_WORDS, 0}}};

static bool list_slower(const struct wt_answer *answer, const struct wt_grouping *recent,
                        const struct wt_grouping *earlier, struct wt_answer_list *list) {
    struct wt_intern keys = {0};
    bool done = true;
    for (size_t i = 0; i < earlier->groups.count; i++)
        done &= wt_intern_add(&keys, earlier->groups.items[i].keys, sizeof earlier->groups.items->keys) != 0;
    for (size_t i = 0; done && i < recent->groups.count; i++) {
        const struct wt_group *now = &recent->groups.items[i];
        const uint32_t number = wt_intern_add(&keys, now->keys, sizeof now->keys);
        if (!(done = number) || number > earlier->groups.count) continue;
        const struct wt_group *then = &earlier->groups.items[number - 1];
        if (!is_comparable(now) || !is_comparable(then)) continue;
        list->compared++;
        const struct verdict verdict = judge(answer, now, mean_of(then));
        const uint64_t size =
            recent->list == WT_LIST_STEPS ? wt_answer_number(answer, now->keys[SHAPE]) : now->keys[SHAPE];
        done =
            !verdict.slower ||
            WT_PUSH(&list->rows, (struct wt_answer_row){{verdict.excess_ns, verdict.change, verdict.mean_ns,
                                                         verdict.usual_ns, now->figures[COUNT], then->figures[COUNT],
                                                         now->keys[GPU], size, now->keys[NAME], now->keys[COMMAND]}});
    }
    wt_intern_deinit(&keys);
    sort_rows(answer, list);
    return done;
}

struct wt_error *wt_answer_slower(struct wt_answer *answer) {
    answer->lists[0].form = &kernels_form;
    answer->lists[1].form = &steps_form;
    struct wt_grouping kernels = timed_kernels(answer), earlier_kernels = wt_answer_shift(answer, kernels);
    kernels.limit = COMPARED_KERNELS;
    earlier_kernels.ids = &kernels;
    struct wt_grouping steps = wt_answer_scope(
        answer, (struct wt_grouping){.list = WT_LIST_STEPS,
                                     .keys = {[COMMAND] = WT_ROLLUP_COMMAND,
                                              [NAME] = WT_STEPS_NAME,
                                              [SHAPE] = WT_ROLLUP_WORLD_SIZE,
                                              [GPU] = WT_ROLLUP_GPU},
                                     .measures = {{WT_SUM, WT_STEPS_TOTAL_NS}, {WT_SUM, WT_STEPS_COUNT}}});
    struct wt_grouping earlier_steps = wt_answer_shift(answer, steps);
    struct wt_error *error = wt_answer_run(answer, (struct wt_grouping *[]){&kernels, &steps, &earlier_steps}, 3);
    if (!error) error = wt_answer_run(answer, (struct wt_grouping *[]){&earlier_kernels}, 1);
    if (!error && !(list_slower(answer, &kernels, &earlier_kernels, &answer->lists[0]) &&
                    list_slower(answer, &steps, &earlier_steps, &answer->lists[1])))
        error = wt_error_no_memory();
    void *const arrays[] = {kernels.groups.items, earlier_kernels.groups.items, steps.groups.items,
                            earlier_steps.groups.items};
    for (size_t i = 0; i < WT_COUNT(arrays); i++) free(arrays[i]);
    return error;
}
