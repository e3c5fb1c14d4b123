/* Says whose each stream of a recording is, and whether it has ended, from a few bytes at both ends of its newest
 * segment. For the rest, and for damage, there is the reader. */
#ifndef WT_TAPE_PEEK_H
#define WT_TAPE_PEEK_H

#include <limits.h>

#include "base/array.h"
#include "base/error.h"

enum { WT_PEEKED_TEXT_BYTES = 256 };

struct wt_peeked {
    char *directory;
    uint32_t run;
    uint64_t stream;
    uint64_t owner;                           /* the user id of its directory */
    uint64_t written_ns;                      /* when its newest segment last changed */
    uint64_t pid, parent_pid, rank, start_ns; /* absent where the label is */
    uint64_t last_ns;                         /* of its last rows; absent if they are not at hand */
    char host[HOST_NAME_MAX + 1], role[16], mode[16];
    char job[WT_PEEKED_TEXT_BYTES], command[WT_PEEKED_TEXT_BYTES]; /* cut to fit */
    bool launcher, ended;
};

struct wt_peeks {
    WT_ARRAY(struct wt_peeked) streams;
    uint64_t closed_by; /* the owner of a directory that we may not read; absent without one */
};

/* `path` is a recording or one stream's directory; any other file has no streams. Deinit also after an error. */
struct wt_error *wt_peeks_init(struct wt_peeks *peeks, const char *path);
void wt_peeks_deinit(struct wt_peeks *peeks);

#endif
