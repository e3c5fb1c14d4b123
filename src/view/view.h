/* A recording as the page in web/ asks for it. Every answer is JSON whose moments count from the recording's start,
 * since a browser's numbers cannot hold nanoseconds since 1970. It is between the two alone, and may change. */
#ifndef WT_VIEW_VIEW_H
#define WT_VIEW_VIEW_H

#include <stdio.h>

#include "analysis/report.h"

struct wt_view;

/* What bounds its memory, and the time that an answer takes. */
struct wt_view_limits {
    size_t index_cells;  /* a tape with no more rows than this is held whole */
    size_t decoded_rows; /* for one picture */
    size_t file_pieces;  /* in the self-contained page */
};

#define WT_VIEW_LIMITS ((struct wt_view_limits){768 << 10, 600000, 120000})

/* Decodes no event. The tape, the filter's texts and the title must outlast the view. */
struct wt_error *wt_view_open(struct wt_tape *tape, const struct wt_filter *filter, const char *title,
                              struct wt_view_limits limits, struct wt_view **result);
/* Each reads the whole tape, and is called once. They may run at the same time as each other and as answers, which
 * improve as they go. A failure is also shown in the page. */
struct wt_error *wt_view_build_index(struct wt_view *view);
struct wt_error *wt_view_build_report(struct wt_view *view);
/* Accepts NULL. */
void wt_view_close(struct wt_view *view);

struct wt_question {
    const char *name;                                          /* a row of the table in view.c */
    const char *(*parameter)(void *context, const char *name); /* NULL if it was not given */
    void *context;
};

/* WT_ERROR_NOT_FOUND for an unknown question, and WT_ERROR_USAGE for a bad parameter. Write errors stay on the FILE. */
struct wt_error *wt_view_answer(struct wt_view *view, const struct wt_question *question, FILE *out);

/* Writes the page, with the answers that fit, as one file. Build both the index and the report first. */
struct wt_error *wt_view_write_html(struct wt_view *view, FILE *out);

#endif
