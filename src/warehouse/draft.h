/* A rollup in the making: rollup.c, rollup_kernels.c and rollup_gpus.c each fill their fields. */
#ifndef WT_WAREHOUSE_DRAFT_H
#define WT_WAREHOUSE_DRAFT_H

#include "analysis/report.h"
#include "formats/json_line.h"
#include "warehouse/survey.h"

struct wt_draft {
    struct wt_tape *tape;
    struct wt_opened opened;
    const struct wt_stream *stream;
    uint64_t period_ns;
    const char *gpu; /* the model, if all that did the work are of one */
    uint64_t runs, timed, kernel_ns, graph_ns, sampled_ns, samples;
    uint64_t holds, held_ns;           /* profiling's, and the sampled time that they spoilt */
    struct wt_bytes values[WT_FIELDS]; /* as JSON, with commas between them */
};

/* NULL is the empty text. */
static inline void wt_draft_text(struct wt_draft *draft, enum wt_field field, const char *text) {
    wt_line_text(&draft->values[field], NULL, text ? text : "");
}

static inline void wt_draft_number(struct wt_draft *draft, enum wt_field field, uint64_t value) {
    wt_line_number(&draft->values[field], NULL, value);
}

void wt_draft_kernels(struct wt_draft *draft, const struct wt_report *report);
struct wt_error *wt_draft_gpus(struct wt_draft *draft);

#endif
