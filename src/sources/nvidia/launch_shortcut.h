/* A shorter way for the usual launch: a known kernel, on a known stream, with no capture under way. */
#ifndef WT_SOURCES_NVIDIA_LAUNCH_SHORTCUT_H
#define WT_SOURCES_NVIDIA_LAUNCH_SHORTCUT_H

#include "watch/wrappers.h"

/* A function to put in front of `thunk`, which gets all other cases. NULL if `stem` has none, or it is taken. */
void *wt_launch_shortcut(const char *stem, struct wt_wrapper *wrapper, void *thunk);

#endif
