/* The work that each event was last recorded after, as far as a small table remembers. */
#ifndef WT_WATCH_STREAM_EVENTS_H
#define WT_WATCH_STREAM_EVENTS_H

#include "watch/streams.h"

void wt_events_note(wt_handle event, struct wt_stream_place place);
struct wt_stream_place wt_events_place(wt_handle event);

#endif
