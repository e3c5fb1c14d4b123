/* CUPTI's records and events, as the records of warptape/listen.h. */
#ifndef WT_SOURCES_NVIDIA_LISTEN_ACTIVITY_H
#define WT_SOURCES_NVIDIA_LISTEN_ACTIVITY_H

#include <warptape/listen.h>

#include "sources/nvidia/cupti_library.h"

/* For the thread that reads the buffers. False for a record that is of none of those kinds. */
bool wt_activity_from_record(const CUpti_Activity *record, struct wt_activity *activity);
/* The kind that a resource callback stands for, or 0. */
uint64_t wt_activity_kind_of_resource(CUpti_CallbackId id);
void wt_activity_from_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource, struct wt_activity *activity);
/* A synchronization's record has no device. This learns it from a call, on the program's thread. */
void wt_activity_note_context(const CUpti_CallbackData *call);

#endif
