/* Tape rows on their way through the ring, with the strings and shapes they refer to.
 *
 * A parcel stands alone, so losing one, or changing writers between two, breaks no other. Packing allocates: it is
 * not for the launch path.
 */
#ifndef WT_RING_PARCEL_H
#define WT_RING_PARCEL_H

#include "base/cursor.h"
#include "ring/queue.h"
#include "tape/dictionary.h"

/* A zeroed parcel is empty. */
struct wt_parcel {
    struct wt_bytes items;
    struct wt_dictionary dictionary;
    uint64_t rows;
};

void wt_parcel_deinit(struct wt_parcel *parcel);
void wt_parcel_clear(struct wt_parcel *parcel);

/* Numbers for use in this parcel's rows. */
uint64_t wt_parcel_string(struct wt_parcel *parcel, const char *text);
uint64_t wt_parcel_shape(struct wt_parcel *parcel, const struct wt_shape *shape);
void wt_parcel_add(struct wt_parcel *parcel, enum wt_kind kind, const void *row);

/* True once it should be sent. One more row always fits, even in the smallest ring. */
bool wt_parcel_is_full(const struct wt_parcel *parcel);
/* Memory ran out while packing, so it can never be sent. */
static inline bool wt_parcel_is_spoilt(const struct wt_parcel *parcel) {
    return parcel->items.failed || parcel->dictionary.failed;
}
/* False if the queue has no room, or the parcel is spoilt. The parcel is unchanged. */
bool wt_parcel_send(const struct wt_parcel *parcel, const struct wt_queue *queue, enum wt_priority priority);

/* Gives the next row of a received parcel, its references translated into `dictionary`. WT_KIND_NONE at the end.
 * `renumbering` starts each parcel empty. */
enum wt_kind wt_parcel_unpack(struct wt_cursor *cursor, struct wt_dictionary *dictionary,
                              struct wt_renumbering *renumbering, uint64_t row[WT_MAX_WIDTH]);

#endif
