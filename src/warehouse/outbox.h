/* Sends the shelf's unsent rollups to ClickHouse, and looks after its tables. A mark goes only once ClickHouse has
 * answered that it has the rollup. */
#ifndef WT_WAREHOUSE_OUTBOX_H
#define WT_WAREHOUSE_OUTBOX_H

#include <stdatomic.h>

#include "warehouse/clickhouse.h"
#include "warehouse/shelf.h"

struct wt_outbox {
    bool open;    /* there is a ClickHouse */
    bool waiting; /* there may be marks; whoever makes one sets this */

    const char *data;
    const atomic_bool *stopping;
    struct wt_clickhouse clickhouse;
    bool has_tables;
    uint64_t first_ns; /* ClickHouse has been asked to drop the days before this */
    unsigned failures;
    uint64_t next_ns, complain_ns; /* monotonic */
    struct wt_bytes lines;
    WT_ARRAY(struct wt_shelved) batch;
    uint64_t days[64]; /* of the batch: current releases refuse an insert with over 100 */
    size_t day_count;
};

/* `address` may be NULL. Deinit also after an error. */
struct wt_error *wt_outbox_init(struct wt_outbox *outbox, const char *data, const char *address,
                                const atomic_bool *stopping);
void wt_outbox_deinit(struct wt_outbox *outbox);
/* Does what is due, which is mostly nothing, and says on stderr what fails. `first_ns` is the oldest day to keep. */
void wt_outbox_serve(struct wt_outbox *outbox, uint64_t first_ns);

#endif
