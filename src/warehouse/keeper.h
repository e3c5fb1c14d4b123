/* The collector's thread that keeps the rollups up to date, sends them to ClickHouse, and expires them.
 *
 * It finds its work on the disk, so no request waits for it, and it may be killed at any point.
 */
#ifndef WT_WAREHOUSE_KEEPER_H
#define WT_WAREHOUSE_KEEPER_H

#include "fleet/routes.h"
#include "warehouse/columns.h"

#define WT_DEFAULT_RETENTION_NS (90 * WT_DAY_NS)

/* It has no routes, and a process runs one at most. */
extern const struct wt_service wt_service_rollups;

#endif
