#include "sources/nvidia/listen/names.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/caller.h"
#include "sources/nvidia/cupti_calls.h"
#include "sources/nvidia/listen/refusals.h"

/* Rows, not pointers: a process that never asks pays no relocation for them. */
typedef char name_row[80];

static const name_row driver_names[] = {
#include <driver_names.inc>
};

static const name_row runtime_names[] = {
#include <runtime_names.inc>
};

static const name_row resource_names[] = {
    [1] = "context_created",
    [2] = "context_destroy_starting",
    [3] = "stream_created",
    [4] = "stream_destroy_starting",
    [5] = "cu_init_finished",
    [6] = "module_loaded",
    [7] = "module_unload_starting",
    [8] = "module_profiled",
    [9] = "graph_created",
    [10] = "graph_destroy_starting",
    [11] = "graph_cloned",
    [12] = "graphnode_create_starting",
    [13] = "graphnode_created",
    [14] = "graphnode_destroy_starting",
    [15] = "graphnode_dependency_created",
    [16] = "graphnode_dependency_destroy_starting",
    [17] = "graphexec_create_starting",
    [18] = "graphexec_created",
    [19] = "graphexec_destroy_starting",
    [20] = "graphnode_cloned",
    [21] = "stream_attribute_changed",
    [22] = "graph_node_updated",
    [23] = "graph_node_set_params",
};

static const name_row sync_names[] = {[1] = "stream_synchronized", [2] = "context_synchronized"};

/* Those that nvtx.c serves. */
#define NVTX(name) [CUPTI_CBID_NVTX_nvtx##name] = "nvtx" #name
static const name_row nvtx_names[] = {
    NVTX(MarkA),
    NVTX(MarkW),
    NVTX(MarkEx),
    NVTX(RangeStartA),
    NVTX(RangeStartW),
    NVTX(RangeStartEx),
    NVTX(RangeEnd),
    NVTX(RangePushA),
    NVTX(RangePushW),
    NVTX(RangePushEx),
    NVTX(RangePop),
    NVTX(NameOsThreadA),
    NVTX(NameOsThreadW),
    NVTX(DomainMarkEx),
    NVTX(DomainRangeStartEx),
    NVTX(DomainRangeEnd),
    NVTX(DomainRangePushEx),
    NVTX(DomainRangePop),
    NVTX(DomainRegisterStringA),
    NVTX(DomainRegisterStringW),
    NVTX(DomainCreateA),
    NVTX(DomainCreateW),
};

static const struct {
    const name_row *names;
    size_t count;
} tables[] = {
    [WT_CALLBACK_DRIVER] = {driver_names, WT_COUNT(driver_names)},
    [WT_CALLBACK_RUNTIME] = {runtime_names, WT_COUNT(runtime_names)},
    [WT_CALLBACK_RESOURCE] = {resource_names, WT_COUNT(resource_names)},
    [WT_CALLBACK_SYNC] = {sync_names, WT_COUNT(sync_names)},
    [WT_CALLBACK_NVTX] = {nvtx_names, WT_COUNT(nvtx_names)},
};

_Static_assert(WT_COUNT(driver_names) <= WT_CALLBACK_IDS, "every callback can be selected");

const char *wt_names_get(enum wt_callback_domain domain, uint32_t id) {
    return id < tables[domain].count && *tables[domain].names[id] ? tables[domain].names[id] : NULL;
}

struct parts {
    name_row stem;
    long version; /* 0 for the first */
    bool per_thread;
};

/* The endings come in either order: cuMemcpyHtoD_v2_ptds, cudaMemcpy_ptds_v7000. */
static struct parts take_apart(const char *name) {
    struct parts parts = {0};
    snprintf(parts.stem, sizeof parts.stem, "%s", name);
    for (char *ending; (ending = strrchr(parts.stem, '_')); *ending = '\0') {
        if (strcmp(ending, "_ptsz") == 0 || strcmp(ending, "_ptds") == 0)
            parts.per_thread = true;
        else if (fnmatch("_v[0-9]*", ending, 0) == 0)
            parts.version = (long)wt_max((uint64_t)parts.version, strtoul(ending + 2, NULL, 10));
        else
            break;
    }
    return parts;
}

bool wt_names_match(const char *pattern, const char *name) {
    return fnmatch(pattern, name, 0) == 0 || fnmatch(pattern, take_apart(name).stem, 0) == 0;
}

/* The newest form that is not per-thread. Only a name with an ending asks for one form exactly. */
static bool find_in(enum wt_callback_domain domain, const char *wanted, uint32_t *found) {
    const bool exact = strcmp(take_apart(wanted).stem, wanted) != 0;
    long newest = -1;
    for (uint32_t id = 1; id < tables[domain].count; id++) {
        const char *name = tables[domain].names[id];
        const struct parts parts = take_apart(name);
        if (exact ? strcmp(name, wanted) != 0 : parts.per_thread || strcmp(parts.stem, wanted) != 0) continue;
        if (parts.version > newest) *found = id;
        if (parts.version > newest) newest = parts.version;
    }
    return newest >= 0;
}

struct wt_error *wt_callback_find(const char *name, enum wt_callback_domain *domain, uint32_t *id) {
    WT_SPARE_CALLER;
    if (!name || !domain || !id) return wt_refuse_null(__func__, !name ? "name" : !domain ? "domain" : "id");
    for (int each = WT_CALLBACK_DRIVER; *name && each <= WT_LAST_DOMAIN; each++) {
        if (!find_in(each, name, id)) continue;
        *domain = each;
        return NULL;
    }
    return wt_error_new(WT_ERROR_NOT_FOUND, "no callback has the name '%s'; CUPTI's cupti_*_cbid.h list them", name);
}
