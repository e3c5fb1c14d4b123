/* A profile as JSON: docs/kernels.md lists the keys. */
#ifndef WT_RENDER_PROFILE_JSON_H
#define WT_RENDER_PROFILE_JSON_H

#include "profile/profile.h"
#include "render/json.h"

/* The member `profile`, if the report has one. A kernel's instructions are in it if `detailed` is set. */
void wt_put_profile(struct wt_json *json, const struct wt_report *report);
/* The members of one kernel. */
void wt_put_profile_kernel(struct wt_json *json, const struct wt_report *report, const struct wt_profile_kernel *kernel,
                           bool with_instructions);
/* An instruction's samples and counts, as members. `ran` is NULL if the code has neither for it. */
void wt_put_profiled_instruction(struct wt_json *json, const struct wt_profile_code *code,
                                 const struct wt_profile_instruction *ran);

#endif
