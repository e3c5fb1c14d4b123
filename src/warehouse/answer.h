/* The questions of `warptape fleet`, and their answers: lists of rows, and what those were drawn from. */
#ifndef WT_WAREHOUSE_ANSWER_H
#define WT_WAREHOUSE_ANSWER_H

#include "render/page.h"
#include "warehouse/grouping.h"

enum { WT_MAX_CELLS = 13, WT_MAX_LISTS = 2, WT_MILLION = 1000000 };

/* The first three are texts. A share or a change is in millionths. */
enum wt_cell_kind {
    WT_CELL_WORDS,
    WT_CELL_NAME,
    WT_CELL_KERNEL,
    WT_CELL_COUNT,
    WT_CELL_ID,
    WT_CELL_TIME,
    WT_CELL_SHARE,
    WT_CELL_CHANGE
};

struct wt_answer_column {
    const char *key, *title; /* without a title it is only in JSON; without a key the columns end */
    enum wt_cell_kind kind;
    unsigned spare; /* as in a sheet's heading */
};

struct wt_answer_row {
    uint64_t cells[WT_MAX_CELLS];
};

struct wt_list_form {
    const char *key, *title, *remark;
    const char *compared; /* a noun for what was compared, if anything is */
    struct wt_answer_column columns[WT_MAX_CELLS + 1];
};

struct wt_answer_list {
    const struct wt_list_form *form;
    WT_ARRAY(struct wt_answer_row) rows;
    uint64_t compared;
    bool more; /* than were asked for */
};

struct wt_query {
    uint64_t from_ns, to_ns; /* on the bounds of periods */
    uint64_t shift_ns;       /* back to the period that it is compared with */
    const char *job;         /* NULL for all */
    size_t top;
    double tolerance;
    bool by_command;
};

/* A coverage's groups are modes, with these figures. Its losses have one figure: the processes that had any. */
enum {
    WT_COVERED_PROCESSES,
    WT_COVERED_HOSTS,
    WT_COVERED_JOBS,
    WT_COVERED_RUNS,
    WT_COVERED_TIMED,
    WT_COVERED_KERNEL_NS,
    WT_COVERED_GRAPH_NS,
    WT_COVERED_SAMPLED_NS,
    WT_COVERED_UNTRACED_NS,
    WT_COVERED_FIRST_S,
    WT_COVERED_LAST_S
};

struct wt_coverage {
    struct wt_grouping modes, losses;
};

struct wt_answer {
    const struct wt_question *question;
    struct wt_warehouse *warehouse;
    struct wt_query query;
    struct wt_coverage coverage, earlier; /* the second only if the question looks back */
    struct wt_answer_list lists[WT_MAX_LISTS];
    bool covered;    /* the coverage has been run */
    bool overflowed; /* some sum was too great, and is absent */
};

struct wt_question {
    const char *name, *purpose, *caveat;
    bool looks_back;
    struct wt_error *(*answer)(struct wt_answer *answer);
};

enum { WT_QUESTIONS = 4 };
extern const struct wt_question wt_questions[WT_QUESTIONS];

/* Set the first three fields, and zero the rest. Deinit also after an error. The warehouse must stay. */
struct wt_error *wt_answer_find(struct wt_answer *answer);
void wt_answer_deinit(struct wt_answer *answer);

/* ---- For the questions ---- */

/* A grouping over the query's period and job. */
struct wt_grouping wt_answer_scope(const struct wt_answer *answer, struct wt_grouping grouping);
/* The same over the earlier period. */
struct wt_grouping wt_answer_shift(const struct wt_answer *answer, struct wt_grouping grouping);
/* Runs up to four, with the coverage's the first time, so that a directory is read once for all. */
struct wt_error *wt_answer_run(struct wt_answer *answer, struct wt_grouping *const *groupings, size_t count);
/* What a key spells; absent if it is empty. */
uint64_t wt_answer_number(const struct wt_answer *answer, uint32_t key);

struct wt_error *wt_answer_hosts(struct wt_answer *answer);
struct wt_error *wt_answer_slower(struct wt_answer *answer);

/* ---- answer_page.c and answer_json.c ---- */

struct wt_error *wt_render_answer(FILE *out, const struct wt_answer *answer, const struct wt_page_options *options);
void wt_render_answer_json(FILE *out, const struct wt_answer *answer);

/* Of a mode's processes. */
uint64_t wt_coverage_lossy(const struct wt_coverage *coverage, const struct wt_group *mode);

#endif
