/* Finds a job's steps in its step marks, ranges and graph launches, and how much work each issued. */
#ifndef WT_WRITER_TRIGGERS_STEPS_H
#define WT_WRITER_TRIGGERS_STEPS_H

#include "base/map.h"
#include "tape/builder.h"
#include "writer/triggers_series.h"

enum { WT_STEP_GRAPHS = 256, WT_STEP_PATH_BYTES = 1024 };

/* In a step's `scope`, this bit says that the rest is the name of the mark that ended it. */
#define WT_STEP_OF_MARK (UINT64_C(1) << 63)

struct wt_step {
    struct wt_observation measurement;
    uint64_t rules;        /* a bit for each rule that is about it */
    uint64_t scope, graph; /* one of them is 0 */
};

/* A family is the scopes whose paths differ only in digits. Zero it, and set the first three. */
struct wt_steps {
    const struct wt_rules *rules;
    void (*visit)(void *context, const struct wt_step *step);
    void *context;

    const struct wt_dictionary *dictionary;
    struct wt_map families, naming_rules; /* by scope, for the present rows only */
    struct wt_map history;                /* by family: twice the number that have closed, +1 if the last was long */
    struct wt_map open_work;              /* by thread and family */
    uint64_t work;                        /* of the whole process so far */
    uint64_t ranges_rule_until_ns;        /* before this, graph launches are not steps */
    uint64_t mark_ns, mark_work; /* at the last step mark; 0 before the first, after which nothing else is the step */
    struct wt_last_replay {
        uint64_t graph, start_ns, work;
    } replays[WT_STEP_GRAPHS];
};

void wt_steps_deinit(struct wt_steps *steps);
/* Visits the steps that end in these rows. */
void wt_steps_find(struct wt_steps *steps, const struct wt_builder *builder);

/* "train/step 17", or a mark's name. Of a path that is too long, the innermost names that fit in `capacity`. Returns a
 * place in `buffer`.
 */
char *wt_steps_path(const struct wt_dictionary *dictionary, uint64_t scope, char *buffer, size_t capacity);
/* "epoch 3/step_17" becomes "epoch/step". */
void wt_steps_drop_numbers(char *path);

#endif
