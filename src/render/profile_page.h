/* What the files that show a profile share. */
#ifndef WT_RENDER_PROFILE_PAGE_H
#define WT_RENDER_PROFILE_PAGE_H

#include "profile/profile.h"
#include "render/page_sections.h"

/* These give "-" for NAN. */
struct wt_figure wt_show_percent(double percent);
struct wt_figure wt_show_real(double value);
/* "1.25 TB/s" for the unit "B/s". */
struct wt_figure wt_show_scaled(double value, const char *unit);

/* Prints a kernel's name, cut to fit what `before` and `after` leave of the line. */
void wt_say_kernel_name(struct wt_sheet *sheet, const char *before, const char *name, const char *after);

#endif
