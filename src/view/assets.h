/* The files of web/, which embed.cmake puts in the program. */
#ifndef WT_VIEW_ASSETS_H
#define WT_VIEW_ASSETS_H

#include "base/common.h"

struct wt_asset {
    const char *name, *text;
};

/* It ends with one that has no name. */
extern const struct wt_asset wt_assets[];

/* NULL if there is none. */
const struct wt_asset *wt_asset_find(const char *name);

#endif
