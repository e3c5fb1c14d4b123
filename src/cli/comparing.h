/* What `diff` and `check` share: how runs are chosen and divided into steps. */
#ifndef WT_CLI_COMPARING_H
#define WT_CLI_COMPARING_H

#include "analysis/comparison.h"
#include "analysis/filter_flags.h"
#include "cli/input.h"
#include "cli/terminal.h"

/* Fills a double, from "5%". */
extern const struct wt_value wt_value_percent;

struct wt_comparing {
    struct wt_digest_query query;
    double tolerance;   /* negative if none was given */
    const char *arches; /* of binaries */
    enum wt_color_choice color;
    bool json, help;
};

#define WT_COMPARING_AT(member) offsetof(struct wt_comparing, member)

/* Rows of a table of arguments, for options that begin with a struct wt_comparing. */
// clang-format off
#define WT_COMPARING_ARGUMENTS \
    {"--tolerance", "N%", &wt_value_percent, WT_COMPARING_AT(tolerance), "a smaller change is none (5%; 0% for binaries)"}, \
    {"--arch", "LIST", &wt_value_text, WT_COMPARING_AT(arches), "of binaries, only these, as in sm_80,sm_90"}, \
    {"--step", "NAME", &wt_value_text, WT_COMPARING_AT(query.step_scope), "the scope that is one step, if it is not found"}, \
    {"--whole-run", "", NULL, WT_COMPARING_AT(query.whole_run), "compare totals, not steps"}, \
    WT_FILTER_ARGUMENTS(WT_COMPARING_AT(query.filter)), \
    {"--color", "WHEN", &wt_value_color, WT_COMPARING_AT(color), "auto, always or never; auto honours NO_COLOR"}, \
    {"--json", "", NULL, WT_COMPARING_AT(json), "every figure and whole names, for programs"}, \
    {"--help", "", NULL, WT_COMPARING_AT(help), "this text"}
// clang-format on

struct wt_comparing wt_comparing_defaults(void);
/* Refuses flags that contradict each other. */
struct wt_error *wt_comparing_check(const struct wt_comparing *options, bool binaries);

/* Opens both. Close them, and deinit the comparison, also if this fails; all three start zeroed. */
struct wt_error *wt_comparing_run(const struct wt_comparing *options, const char *const paths[2],
                                  struct wt_input inputs[2], struct wt_comparison *comparison);
/* Prints what could not be read, or was left out. */
struct wt_error *wt_comparing_warn(const struct wt_digest *digest);

#endif
