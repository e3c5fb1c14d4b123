/* What all questions share, and the two that only rank. */
#include "warehouse/answer.h"

#include "base/sums.h"
#include "base/units.h"

enum { MAX_GROUPINGS = 8 };

struct wt_grouping wt_answer_scope(const struct wt_answer *answer, struct wt_grouping grouping) {
    grouping.from_ns = answer->query.from_ns;
    grouping.to_ns = answer->query.to_ns;
    grouping.job = answer->query.job;
    return grouping;
}

struct wt_grouping wt_answer_shift(const struct wt_answer *answer, struct wt_grouping grouping) {
    grouping.from_ns -= wt_min(grouping.from_ns, answer->query.shift_ns);
    grouping.to_ns -= wt_min(grouping.to_ns, answer->query.shift_ns);
    return grouping;
}

static void forget_overflows(struct wt_answer *answer, struct wt_grouping *grouping) {
    for (size_t i = 0; i < grouping->groups.count; i++)
        for (uint64_t *figure = grouping->groups.items[i].figures, *end = figure + WT_MAX_MEASURES; figure < end;
             figure++)
            if (*figure == INT64_MAX) {
                *figure = WT_ABSENT;
                answer->overflowed = true;
            }
}

struct wt_error *wt_answer_run(struct wt_answer *answer, struct wt_grouping *const *groupings, size_t count) {
    struct wt_grouping *all[MAX_GROUPINGS] = {&answer->coverage.modes, &answer->coverage.losses, &answer->earlier.modes,
                                              &answer->earlier.losses};
    size_t total = answer->covered ? 0 : answer->question->looks_back ? 4 : 2;
    answer->covered = true;
    for (size_t i = 0; i < count; i++) all[total++] = groupings[i];
    struct wt_error *error = answer->warehouse->run(answer->warehouse, all, total);
    for (size_t i = 0; i < total; i++) forget_overflows(answer, all[i]);
    return error;
}

uint64_t wt_answer_number(const struct wt_answer *answer, uint32_t key) {
    uint64_t number;
    return wt_parse_integer(wt_warehouse_text(answer->warehouse, key), &number) ? number : WT_ABSENT;
}

uint64_t wt_coverage_lossy(const struct wt_coverage *coverage, const struct wt_group *mode) {
    for (size_t i = 0; i < coverage->losses.groups.count; i++)
        if (coverage->losses.groups.items[i].keys[0] == mode->keys[0])
            return coverage->losses.groups.items[i].figures[0];
    return 0;
}

/* ---- Kernels ---- */

static const struct wt_list_form kernels_form = {"kernels",
                                                 "Kernels",
                                                 "by measured GPU time",
                                                 NULL,
                                                 {{"total_ns", "GPU time", WT_CELL_TIME, 0},
                                                  {"share", "share", WT_CELL_SHARE, 1},
                                                  {"runs", "ran", WT_CELL_COUNT, 0},
                                                  {"timed", "timed", WT_CELL_COUNT, 0},
                                                  {"mean_ns", "mean", WT_CELL_TIME, 2},
                                                  {"jobs", "jobs", WT_CELL_COUNT, 3},
                                                  {"name", "kernel", WT_CELL_KERNEL, 0}}};

static uint64_t measured_ns(const struct wt_coverage *coverage) {
    uint64_t total_ns = 0;
    for (size_t i = 0; i < coverage->modes.groups.count; i++)
        wt_sum(&total_ns, coverage->modes.groups.items[i].figures[WT_COVERED_KERNEL_NS]);
    return total_ns;
}

static struct wt_error *answer_kernels(struct wt_answer *answer) {
    enum { TOTAL_NS, RUNS, TIMED, JOBS };
    struct wt_grouping kernels =
        wt_answer_scope(answer, (struct wt_grouping){.list = WT_LIST_KERNELS,
                                                     .keys = {WT_KERNELS_NAME},
                                                     .measures = {{WT_SUM, WT_KERNELS_TOTAL_NS},
                                                                  {WT_SUM, WT_KERNELS_RUNS},
                                                                  {WT_SUM, WT_KERNELS_TIMED},
                                                                  {WT_DISTINCT, WT_ROLLUP_JOB}},
                                                     .limit = answer->query.top + 1});
    struct wt_error *error = wt_answer_run(answer, (struct wt_grouping *[]){&kernels}, 1);
    struct wt_answer_list *list = &answer->lists[0];
    list->form = &kernels_form;
    const uint64_t all_ns = answer->overflowed ? WT_ABSENT : measured_ns(&answer->coverage);
    for (size_t i = 0; !error && i < kernels.groups.count; i++) {
        const uint64_t *of = kernels.groups.items[i].figures;
        if (!WT_PUSH(&list->rows, (struct wt_answer_row){{of[TOTAL_NS], wt_ratio(of[TOTAL_NS], all_ns, WT_MILLION),
                                                          of[RUNS], of[TIMED], wt_ratio(of[TOTAL_NS], of[TIMED], 1),
                                                          of[JOBS], kernels.groups.items[i].keys[0]}}))
            error = wt_error_no_memory();
    }
    free(kernels.groups.items);
    return error;
}

/* ---- Idle GPUs ---- */

// clang-format off
#define IDLE_COLUMNS \
    {"idle_ns", "idle", WT_CELL_TIME, 0}, \
    {"held_ns", "held", WT_CELL_TIME, 2}, \
    {"idle_share", "share", WT_CELL_SHARE, 0}, \
    {"gpus", "GPUs", WT_CELL_COUNT, 1}
// clang-format on

static const struct wt_list_form jobs_form = {
    "jobs",
    "Jobs",
    "by the GPU time that they held idle",
    NULL,
    {IDLE_COLUMNS, {"job", "job", WT_CELL_NAME, 0}, {"command", "command", WT_CELL_WORDS, 0}}};

static const struct wt_list_form processes_form = {"processes",
                                                   "Processes",
                                                   "as monitors saw them, recorded or not",
                                                   NULL,
                                                   {IDLE_COLUMNS,
                                                    {"host", "host", WT_CELL_NAME, 0},
                                                    {"pid", "pid", WT_CELL_ID, 0},
                                                    {"name", "name", WT_CELL_WORDS, 0}}};

static bool list_holders(const struct wt_answer *answer, const struct wt_grouping *holders,
                         struct wt_answer_list *list) {
    enum { IDLE_NS, HELD_NS, GPUS };
    for (size_t i = 0; i < holders->groups.count; i++) {
        const struct wt_group *group = &holders->groups.items[i];
        const uint64_t *of = group->figures;
        const uint64_t pid = wt_answer_number(answer, group->keys[1]);
        const struct wt_answer_row row = {{of[IDLE_NS], of[HELD_NS], wt_ratio(of[IDLE_NS], of[HELD_NS], WT_MILLION),
                                           of[GPUS], group->keys[0], holders->label ? group->label : pid,
                                           group->keys[2]}};
        if (of[IDLE_NS] && of[IDLE_NS] != WT_ABSENT && !WT_PUSH(&list->rows, row)) return false;
    }
    return true;
}

static struct wt_error *answer_idle(struct wt_answer *answer) {
    struct wt_grouping jobs =
        wt_answer_scope(answer, (struct wt_grouping){.list = WT_LIST_TELEMETRY,
                                                     .required = WT_ROLLUP_JOB,
                                                     .keys = {WT_ROLLUP_JOB},
                                                     .once_for = {WT_TELEMETRY_UUID, WT_ROLLUP_TIME},
                                                     .label = WT_ROLLUP_COMMAND,
                                                     .measures = {{WT_SUM, WT_TELEMETRY_IDLE_NS},
                                                                  {WT_SUM, WT_TELEMETRY_SAMPLED_NS},
                                                                  {WT_DISTINCT, WT_TELEMETRY_UUID}},
                                                     .limit = answer->query.top + 1});
    struct wt_grouping processes =
        wt_answer_scope(answer, (struct wt_grouping){.list = WT_LIST_PROCESSES,
                                                     .keys = {WT_ROLLUP_HOST, WT_PROCESSES_PID, WT_PROCESSES_NAME},
                                                     .once_for = {WT_PROCESSES_UUID, WT_ROLLUP_TIME},
                                                     .measures = {{WT_SUM, WT_PROCESSES_IDLE_NS},
                                                                  {WT_SUM, WT_PROCESSES_SAMPLED_NS},
                                                                  {WT_DISTINCT, WT_PROCESSES_UUID}},
                                                     .limit = answer->query.top + 1});
    struct wt_error *error = wt_answer_run(answer, (struct wt_grouping *[]){&jobs, &processes}, 2);
    answer->lists[0].form = &jobs_form;
    answer->lists[1].form = &processes_form;
    if (!error &&
        !(list_holders(answer, &jobs, &answer->lists[0]) && list_holders(answer, &processes, &answer->lists[1])))
        error = wt_error_no_memory();
    free(jobs.groups.items);
    free(processes.groups.items);
    return error;
}

/* ---- All ---- */

#define ALIKE                                                                                                          \
    "Kernels are alike in name, grid, block and GPU model, yet may have had other inputs: --by-command and --job "     \
    "narrow that. Of those that were timed, the 1,000 costliest are compared, but not NCCL's."

const struct wt_question wt_questions[WT_QUESTIONS] = {
    {"kernels", "which kernels cost the most GPU hours",
     "GPU time is that of the runs that were timed. A watched job's kernels are all counted, but timed only in "
     "windows.",
     false, answer_kernels},
    {"idle", "which jobs hold GPUs idle",
     "A GPU is idle while no kernel of any process runs on it, by its sampled utilization. One without samples is left "
     "out.",
     false, answer_idle},
    {"hosts", "which host runs the same kernel slower than its peers", ALIKE, false, wt_answer_hosts},
    {"slower", "what got slower since last week", ALIKE " Steps are alike in name, command, ranks and GPU model.", true,
     wt_answer_slower},
};

struct wt_error *wt_answer_find(struct wt_answer *answer) {
    answer->coverage.modes = wt_answer_scope(
        answer, (struct wt_grouping){.keys = {WT_ROLLUP_MODE},
                                     .measures = {[WT_COVERED_PROCESSES] = {WT_DISTINCT, WT_ROLLUP_STREAM},
                                                  [WT_COVERED_HOSTS] = {WT_DISTINCT, WT_ROLLUP_HOST},
                                                  [WT_COVERED_JOBS] = {WT_DISTINCT, WT_ROLLUP_JOB},
                                                  [WT_COVERED_RUNS] = {WT_SUM, WT_ROLLUP_KERNEL_RUNS},
                                                  [WT_COVERED_TIMED] = {WT_SUM, WT_ROLLUP_KERNELS_TIMED},
                                                  [WT_COVERED_KERNEL_NS] = {WT_SUM, WT_ROLLUP_KERNEL_NS},
                                                  [WT_COVERED_GRAPH_NS] = {WT_SUM, WT_ROLLUP_GRAPH_NS},
                                                  [WT_COVERED_SAMPLED_NS] = {WT_SUM, WT_ROLLUP_SAMPLED_NS},
                                                  [WT_COVERED_UNTRACED_NS] = {WT_SUM, WT_ROLLUP_UNTRACED_NS},
                                                  [WT_COVERED_FIRST_S] = {WT_MIN, WT_ROLLUP_TIME},
                                                  [WT_COVERED_LAST_S] = {WT_MAX, WT_ROLLUP_TIME}},
                                     .required = WT_ROLLUP_MODE});
    answer->coverage.losses =
        wt_answer_scope(answer, (struct wt_grouping){.required = WT_ROLLUP_LOST,
                                                     .keys = {WT_ROLLUP_MODE},
                                                     .measures = {{WT_DISTINCT, WT_ROLLUP_STREAM}}});
    answer->earlier.modes = wt_answer_shift(answer, answer->coverage.modes);
    answer->earlier.losses = wt_answer_shift(answer, answer->coverage.losses);
    struct wt_error *error = answer->question->answer(answer);
    for (struct wt_answer_list *list = answer->lists; list < answer->lists + WT_MAX_LISTS; list++) {
        list->more = list->rows.count > answer->query.top;
        list->rows.count = wt_min(list->rows.count, answer->query.top);
    }
    return error;
}

void wt_answer_deinit(struct wt_answer *answer) {
    void *const arrays[] = {answer->coverage.modes.groups.items, answer->coverage.losses.groups.items,
                            answer->earlier.modes.groups.items, answer->earlier.losses.groups.items};
    for (size_t i = 0; i < WT_COUNT(arrays); i++) free(arrays[i]);
    for (size_t i = 0; i < WT_MAX_LISTS; i++) free(answer->lists[i].rows.items);
}
