/* The profiling engines that --engines names, and which of them can share a run. */
#ifndef WT_CONFIG_ENGINES_H
#define WT_CONFIG_ENGINES_H

#include "base/error.h"

/* What `warptape profile` runs unless told otherwise. */
#define WT_DEFAULT_ENGINES "pc,counters,sass"

enum wt_engine {
    WT_ENGINE_PC = 1,
    WT_ENGINE_COUNTERS = 2,
    WT_ENGINE_SASS = 4,
    WT_ENGINE_PM = 8,
    WT_ENGINE_SCOPES = 16
};
enum { WT_ENGINES_TEXT_BYTES = 32 };

/* Names between commas, or `all` or `none`, to bits of enum wt_engine. */
struct wt_error *wt_engines_parse(const char *text, unsigned *engines);
void wt_engines_format(unsigned engines, char text[WT_ENGINES_TEXT_BYTES]);
/* The first group of them that can share a run. */
unsigned wt_engines_first_pass(unsigned engines);

/* Copies the next word of such a list, cut to `size`, and moves past it. False at the end. */
bool wt_list_next(const char **list, char *word, size_t size);

#endif
