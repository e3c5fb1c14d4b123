/* What `diff` prints. Write errors stay on the FILE. */
#ifndef WT_RENDER_COMPARISON_H
#define WT_RENDER_COMPARISON_H

#include "analysis/comparison.h"
#include "render/page.h"
#include "render/text.h"

struct wt_profile_differences;

/* `names` are what the user called the two recordings. `profiles` may be NULL. */
struct wt_error *wt_render_comparison(FILE *out, const struct wt_comparison *comparison,
                                      const struct wt_profile_differences *profiles, const char *const names[2],
                                      const struct wt_page_options *options);
void wt_render_comparison_json(FILE *out, const struct wt_comparison *comparison,
                               const struct wt_profile_differences *profiles, const char *const names[2]);

/* A mean, so a count may have a fraction. */
struct wt_figure wt_show_amount(double value, enum wt_unit unit);
/* "+10.2%"; "-" from nothing. */
struct wt_figure wt_show_growth(double before, double after);
/* Nanoseconds and bytes are rounded. */
struct wt_json;
void wt_json_amount(struct wt_json *json, const char *key, double value, enum wt_unit unit);

#endif
