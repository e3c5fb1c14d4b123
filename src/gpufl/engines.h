/* gpufl's engines, as settings of wt_start. */
#ifndef WT_GPUFL_ENGINES_H
#define WT_GPUFL_ENGINES_H

#include "gpufl/options.h"

enum { WT_GPUFL_ENGINE_SETTINGS = 5 };

struct wt_gpufl_engines {
    char texts[WT_GPUFL_ENGINE_SETTINGS][PATH_MAX];
    size_t count;
    char left_out[64]; /* our names of those that cannot share the run, or "" */
};

/* Where nothing chose an engine, neither gpufl's options nor a launcher nor WARPTAPE_ENGINES, it is PcSampling. */
void wt_gpufl_default_engine(struct wt_gpufl_options *options, bool launched);
void wt_gpufl_engines_init(struct wt_gpufl_engines *engines, const struct wt_gpufl_options *options);

#endif
