/* Which activity kinds are on, and for whom.
 *
 * CUPTI has one switch for each kind, and we share it with a guest profiler: it is on while either wants it. Each
 * gets only the records of calls made while it did, which the correlation ids tell.
 */
#ifndef WT_SOURCES_NVIDIA_CUPTI_KINDS_H
#define WT_SOURCES_NVIDIA_CUPTI_KINDS_H

#include "sources/nvidia/cupti_library.h"

enum wt_client { WT_CLIENT_RECORDER, WT_CLIENT_GUEST, WT_CLIENT_COUNT };

enum { WT_ACTIVITY_KINDS = 128 };

/* Widens a 32-bit id to the nearest 64-bit one. Each call that causes GPU work must be noted as it begins. */
uint64_t wt_correlation_note(uint32_t id);
uint64_t wt_correlation_widen(uint32_t id);

/* May be called from an API callback. */
CUptiResult wt_kinds_switch(enum wt_client client, CUpti_ActivityKind kind, bool on);
/* Stops or resumes taking a kind's records for the recorder, and leaves CUPTI's switch alone. */
void wt_kinds_listen(CUpti_ActivityKind kind, bool on);
void wt_kinds_switch_all_off(enum wt_client client);
/* Once all are off: records that are still to come are no longer the client's. */
void wt_kinds_forget(enum wt_client client);
bool wt_kinds_any_on(enum wt_client client);
/* Whether a client other than the recorder has any on. */
bool wt_kinds_shared(void);
/* Whether a record is the client's. `correlation` is WT_ABSENT for a kind that has none. */
bool wt_kinds_wanted(enum wt_client client, CUpti_ActivityKind kind, uint64_t correlation);

#endif
