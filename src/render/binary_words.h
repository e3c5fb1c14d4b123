/* What the parts of a binary are called. */
#ifndef WT_RENDER_BINARY_WORDS_H
#define WT_RENDER_BINARY_WORDS_H

#include "binary/gpus.h"
#include "render/words.h"

extern const struct wt_word wt_binary_words[WT_BINARY_KINDS], wt_image_words[WT_IMAGE_KINDS];
extern const char *const wt_codec_names[WT_CODECS];

/* "13.0" for 130, and "-" if it is absent. */
struct wt_figure wt_show_version(uint64_t version);
/* Of a launch that can run. */
struct wt_word wt_planned_limiter(const struct wt_planned_occupancy *planned);

struct wt_symbol_words {
    const char *type, *binding, *visibility;
};
struct wt_symbol_words wt_symbol_words_of(const struct wt_symbol *symbol);

#endif
