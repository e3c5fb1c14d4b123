/* Finds and loads CUPTI. */
#ifndef WT_SOURCES_NVIDIA_CUPTI_LIBRARY_H
#define WT_SOURCES_NVIDIA_CUPTI_LIBRARY_H

#include <cupti.h>

#include "base/error.h"

/* CUPTI's own functions, which are still reached through here once a guest's calls to them come to us. */
struct wt_cupti {
    void *library;
    __typeof__(cuptiGetVersion) *get_version;
    __typeof__(cuptiGetResultString) *get_result_string;
    __typeof__(cuptiGetTimestamp) *get_timestamp;
    __typeof__(cuptiGetDeviceId) *get_device_id;
    __typeof__(cuptiGetContextId) *get_context_id;
    __typeof__(cuptiGetStreamIdEx) *get_stream_id;
    __typeof__(cuptiGetGraphNodeId) *get_graph_node_id;
    __typeof__(cuptiSubscribe) *subscribe;
    __typeof__(cuptiUnsubscribe) *unsubscribe;
    __typeof__(cuptiEnableCallback) *enable_callback;
    __typeof__(cuptiEnableDomain) *enable_domain;
    __typeof__(cuptiGetCallbackName) *get_callback_name;
    __typeof__(cuptiActivityRegisterCallbacks) *register_callbacks;
    __typeof__(cuptiActivitySetAttribute) *set_attribute;
    __typeof__(cuptiActivityEnable) *enable;
    __typeof__(cuptiActivityDisable) *disable;
    __typeof__(cuptiActivityFlushAll) *flush_all;
    __typeof__(cuptiActivityGetNextRecord) *get_next_record;
    __typeof__(cuptiActivityGetNumDroppedRecords) *get_dropped;
    __typeof__(cuptiActivityConfigureUnifiedMemoryCounter) *configure_unified_memory; /* may be NULL */
    CUptiResult (*get_graph_exec_id)(CUgraphExec, uint32_t *);                        /* likewise */
};

extern struct wt_cupti wt_cupti;

/* `chosen` is the user's choice, or "". `cuda_major` is that of the driver. Fills wt_cupti. */
struct wt_error *wt_cupti_load(const char *chosen, int cuda_major);
/* The same, as the program at that path would. */
struct wt_error *wt_cupti_load_for(const char *program, const char *chosen, int cuda_major);
/* Whether that would find one. It leaves none loaded that was not. */
struct wt_error *wt_cupti_probe(const char *chosen, int cuda_major);

const char *wt_cupti_describe(CUptiResult result);
struct wt_error *wt_cupti_refused(CUptiResult result);

#endif
