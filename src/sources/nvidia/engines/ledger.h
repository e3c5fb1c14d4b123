/* What memory the process has, and whether anything outside it can write there. It is kept from CUPTI's callbacks. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_LEDGER_H
#define WT_SOURCES_NVIDIA_ENGINES_LEDGER_H

#include "base/map.h"

/* Inside cuInit. Begun later, it would miss some. */
void wt_ledger_begin(void);

/* `bytes` is 0 for an allocation, whose size the driver knows. */
void wt_ledger_add(uint64_t address, uint64_t bytes);
/* Likewise 0, or else all that begin in that span. */
void wt_ledger_remove(uint64_t address, uint64_t bytes);
void wt_ledger_count_context(bool begins);
/* For good. The first reason holds. */
void wt_ledger_forbid_replay(const char *reason);

/* Why no kernel of this process can be replayed, or NULL. */
const char *wt_ledger_obstacle(void);
/* Address -> bytes. Only while the other threads are held. Some may be gone with their context. */
const struct wt_map *wt_ledger_entries(void);

#endif
