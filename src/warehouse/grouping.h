/* The one kind of query that questions are made of: filter rollups, group them, and add up. ClickHouse and the data
 * directory each run it, in integers and with a total order, so that they give the same groups. */
#ifndef WT_WAREHOUSE_GROUPING_H
#define WT_WAREHOUSE_GROUPING_H

#include <stdio.h>

#include "base/error.h"
#include "base/intern.h"
#include "base/map.h"
#include "warehouse/clickhouse.h"
#include "warehouse/columns.h"

enum { WT_MAX_KEYS = 5, WT_MAX_ONCE_KEYS = 3, WT_MAX_MEASURES = 11 };

/* Absent values are passed over, and a group without any other has an absent result. Sums stop at INT64_MAX.
 * DISTINCT counts texts. */
enum wt_aggregate { WT_SUM, WT_MIN, WT_MAX, WT_DISTINCT };

struct wt_aggregation {
    enum wt_aggregate aggregate;
    enum wt_field field;
};

struct wt_group {
    uint32_t keys[WT_MAX_KEYS], label; /* texts; a number is spelled out */
    uint64_t figures[WT_MAX_MEASURES];
};

/* Any field may be WT_NO_FIELD: as a key it gives the empty text, and it ends the measures. At least one key is set. */
struct wt_grouping {
    enum wt_list list; /* each of its entries is a row; without one, each rollup is */
    uint64_t from_ns, to_ns;
    const char *job;               /* NULL for all */
    enum wt_field required;        /* only rows where it is neither empty, absent nor 0 */
    const struct wt_grouping *ids; /* only kernels whose id is the first key of one of its groups */

    enum wt_field keys[WT_MAX_KEYS];
    /* Of a group's rows that are alike in these, a sum takes only the greatest. They include what DISTINCT counts. */
    enum wt_field once_for[WT_MAX_ONCE_KEYS];
    enum wt_field label; /* the least of its texts */
    struct wt_aggregation measures[WT_MAX_MEASURES];
    size_t limit; /* 0 for none */

    WT_ARRAY(struct wt_group) groups; /* the result: by the first two figures, greatest first, and then by keys */
};

static inline size_t wt_measure_count(const struct wt_grouping *grouping) {
    size_t count = 0;
    while (count < WT_MAX_MEASURES && grouping->measures[count].field) count++;
    return count;
}

/* Where rollups are. Its texts hold for all groupings, so that keys compare as numbers. Start from zero. */
struct wt_warehouse {
    struct wt_intern texts;
    struct wt_error *(*run)(struct wt_warehouse *warehouse, struct wt_grouping *const *groupings, size_t count);

    struct wt_clickhouse clickhouse;

    const char *data;          /* NULL for a recording */
    FILE *fresh;               /* the lines of rollups that the shelf lacks, or has older */
    struct wt_map superseded;  /* which those are */
    WT_ARRAY(char *) problems; /* what could not be read, and is missing from every answer */
};

/* Deinit also after an error. */
struct wt_error *wt_warehouse_of_clickhouse(struct wt_warehouse *warehouse, const char *address);
/* `path` is a data directory or a recording, and is only read. No grouping may go beyond the period. */
struct wt_error *wt_warehouse_of_directory(struct wt_warehouse *warehouse, const char *path, uint64_t from_ns,
                                           uint64_t to_ns);
void wt_warehouse_deinit(struct wt_warehouse *warehouse);

/* It lasts until the next run. */
static inline const char *wt_warehouse_text(const struct wt_warehouse *warehouse, uint32_t text) {
    return wt_intern_get(&warehouse->texts, text, NULL);
}

#endif
