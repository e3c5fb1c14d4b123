/* `--push`: runs `warptape sender` beside whoever writes a stream, which therefore never waits for the network.
 *
 * A sender is an orphan in its own session. It goes on after its owner has gone, until all is sent or ten minutes
 * pass without progress. None of these calls blocks. They are for the warptape program alone, and for one thread.
 */
#ifndef WT_FLEET_PUSHER_H
#define WT_FLEET_PUSHER_H

#include "ring/ring.h"

struct wt_pusher;

/* Follows the stream as it is written, and has its unsent segments evicted last. `key_file` is "" to take the key from
 * WARPTAPE_API_KEY. NULL, which the next two accept, if `url` is "" or memory ran out. */
struct wt_pusher *wt_pusher_start(const struct wt_destination *stream, const char *url, const char *key_file);
/* Call it about once a second: it replaces a sender that has died. Gives a problem to tell the user, once, or NULL. */
const char *wt_pusher_tend(struct wt_pusher *pusher);
/* After the stream's last commit. */
void wt_pusher_stop(struct wt_pusher *pusher);

/* Sends, once, what the destination's stream holds now, or with `whole_run` all streams of its run. */
void wt_pusher_send_once(const struct wt_destination *destination, bool whole_run, const char *url,
                         const char *key_file);
/* What a sender of the run has last failed with; false if none has. */
bool wt_pusher_find_problem(const struct wt_destination *destination, char problem[WT_MESSAGE_BYTES]);

#endif
