/* The part of `diff` that is about profiles. Both write nothing if neither tape is profiled. */
#ifndef WT_RENDER_PROFILE_DIFFERENCES_H
#define WT_RENDER_PROFILE_DIFFERENCES_H

#include "profile/differences.h"
#include "render/json.h"
#include "render/sheet.h"

void wt_section_profile_differences(struct wt_sheet *sheet, const struct wt_profile_differences *differences);
/* The member `profile`. */
void wt_put_profile_differences(struct wt_json *json, const struct wt_profile_differences *differences);

#endif
