/* Turns one session's rows into the lines of gpufl's logs. It touches no file. */
#ifndef WT_FORMATS_GPUFL_ENCODER_H
#define WT_FORMATS_GPUFL_ENCODER_H

#include "formats/gpufl_facts.h"

struct wt_gpufl_sink {
    /* Whole lines that belong in one file. Each file must begin with the preamble. */
    void (*put)(void *context, enum wt_gpufl_channel channel, const struct wt_bytes *lines);
    /* The preamble is there, or says more than it did. */
    void (*restate)(void *context);
    void *context;
};

/* Rows in the order of their recording. Their dictionary need not be that of the last portion. */
struct wt_gpufl_portion {
    struct wt_builder rows;
    struct wt_gpufl_facts facts; /* with the samples before these rows */
    uint64_t until_ns;           /* the host's part is complete up to here */
    bool last;                   /* the session ends there, and later rows are not its own */
    bool orderly;                /* by a shutdown or an exit */
};

struct wt_gpufl_encoder;

/* `generation` counts the encoders that the session had before, whose numbers are not used again. NULL when out of
 * memory. */
struct wt_gpufl_encoder *wt_gpufl_encoder_create(const struct wt_gpufl_identity *identity, uint64_t generation,
                                                 struct wt_gpufl_sink sink);
void wt_gpufl_encoder_destroy(struct wt_gpufl_encoder *encoder);

/* False if memory ran out, and lines are missing. */
bool wt_gpufl_encode(struct wt_gpufl_encoder *encoder, const struct wt_gpufl_portion *portion);
/* Appends job_start and the dictionaries, with which a file stands alone. The sink may call it. */
void wt_gpufl_encode_preamble(const struct wt_gpufl_encoder *encoder, struct wt_bytes *out);

#endif
