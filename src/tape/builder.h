/* Turns rows into the bytes of a segment. It touches no file.
 *
 * Rows gather until wt_builder_encode. Their references are numbers in the builder's own dictionary, whose new
 * entries are encoded ahead of them. If the bytes could not be stored, the rows are gone, but the entries are encoded
 * again next time, so the segment stays readable.
 */
#ifndef WT_TAPE_BUILDER_H
#define WT_TAPE_BUILDER_H

#include "tape/dictionary.h"
#include "tape/encode.h"

/* Small enough for a decoded chunk to stay in the processor's cache. */
enum { WT_BUILDER_CHUNK_ROWS = 1 << 13 };

struct wt_builder {
    struct wt_dictionary dictionary;
    size_t stored[WT_DICTIONARY_KINDS]; /* how many entries the segment already holds */
    struct wt_bytes rows[WT_KIND_COUNT];
    uint64_t events; /* rows of WT_ROLE_EVENT added since the last clear, even if memory ran out */
    struct wt_encoder encoder;
};

/* Returns the number of rows of a kind, and sets the pointer that `first` points to. */
#define WT_ROWS(builder, kind, first)                                                                                  \
    (*(first) = (const void *)(builder)->rows[kind].items, (builder)->rows[kind].count / sizeof **(first))

/* A zeroed builder is ready. */
void wt_builder_deinit(struct wt_builder *builder);

void wt_builder_add(struct wt_builder *builder, enum wt_kind kind, const void *row);
/* Adds another builder's rows of a kind, with all that they refer to. */
void wt_builder_import(struct wt_builder *builder, const struct wt_builder *from, enum wt_kind kind);
/* Appends chunks for the new dictionary entries and the rows; sets out->failed if memory ran out. They are in the order
 * of their kinds, with the end last, from which a sender tells one commit from the next. */
void wt_builder_encode(struct wt_builder *builder, struct wt_bytes *out);
/* Call once the encoded bytes are in the segment. */
void wt_builder_stored(struct wt_builder *builder);
/* Drops the rows, stored or not. */
void wt_builder_clear(struct wt_builder *builder);
/* Also frees the memory that they and their encoding took. */
void wt_builder_release(struct wt_builder *builder);
/* Starts a new dictionary: for the next segment an empty one, and otherwise one with just the entries that are stored.
 * The caller imports what else it still needs from `old`, and frees that. */
void wt_builder_restart(struct wt_builder *builder, bool next_segment, struct wt_dictionary *old);

#endif
