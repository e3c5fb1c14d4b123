/* A checkup for people, and for programs. Write errors stay on the FILE. */
#ifndef WT_DOCTOR_RENDER_H
#define WT_DOCTOR_RENDER_H

#include "doctor/checkup.h"
#include "render/page.h"

/* Fails only when out of memory. */
struct wt_error *wt_render_checkup(FILE *out, const struct wt_checkup *checkup, const struct wt_page_options *options);
void wt_render_checkup_json(FILE *out, const struct wt_checkup *checkup);

#endif
