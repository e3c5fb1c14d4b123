/* The kernel names and graph contents that a watched job has sent, by their hashes. */
#ifndef WT_WRITER_DEFINITIONS_H
#define WT_WRITER_DEFINITIONS_H

#include "base/map.h"
#include "ring/events.h"
#include "tape/builder.h"

/* Set `builder` in a zeroed one. */
struct wt_definitions {
    struct wt_builder *builder;
    struct wt_intern values;
    struct wt_map known;  /* hash -> its value */
    struct wt_map stated; /* hash -> a name's string in this segment; for contents, that they are listed there */
    struct wt_map launches, replays; /* hash of a name, or of contents -> how often it was launched */
};

struct wt_launched {
    const char *symbol; /* until the next definition is added */
    uint64_t launches;
};

void wt_definitions_deinit(struct wt_definitions *definitions);

/* A name's text, or a struct wt_graph_contents_event with its counts. False if there are too many. */
bool wt_definitions_add(struct wt_definitions *definitions, uint64_t hash, const void *value, size_t size);
/* A string of the builder; 0 if the name is unknown. */
uint64_t wt_definitions_name(struct wt_definitions *definitions, uint64_t name);
/* Lists a graph's kernels, unless this segment has them. False if they are unknown. */
bool wt_definitions_list(struct wt_definitions *definitions, uint64_t contents, uint64_t time_ns);
/* For a new dictionary, and after rows were lost. */
void wt_definitions_forget_stated(struct wt_definitions *definitions);

/* Counts a launch in `launches` or `replays`, if what was launched is known. */
void wt_definitions_count(const struct wt_definitions *definitions, struct wt_map *counts, uint64_t hash,
                          uint64_t times);
/* Fills in up to `most` of the most launched kernels, in graphs too, and returns their number. */
size_t wt_definitions_top(struct wt_definitions *definitions, struct wt_launched *top, size_t most);

#endif
