#include "sources/nvidia/graph_forms.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/map.h"
#include "recorder/emit.h"
#include "recorder/self.h"
#include "recorder/session.h"
#include "sources/nvidia/driver.h"

_Static_assert((int)WT_GRAPH_NODE_CONDITIONAL - (int)WT_GRAPH_NODE_KERNEL == CU_GRAPH_NODE_TYPE_CONDITIONAL,
               "the tape numbers types in the driver's order");

/* What each of these calls begins with. An instantiation's first is a pointer to the handle. */
struct arguments {
    CUgraphExec exec;
    union {
        CUgraph graph;
        CUgraphNode node;
    };
    const void *third;
};

/* One change to one executable graph, on its way to the writer. */
struct message {
    const struct wt_ring *ring;
    struct wt_graph_change_event event;
    struct wt_parcel parcel;
    uint64_t nodes;
};

static _Thread_local struct {
    bool instantiating;
    struct wt_map clones; /* by their originals */
} this_thread;

void wt_graph_forms_note_clone(uint64_t node, uint64_t original) {
    if (this_thread.instantiating && node != original) wt_map_put(&this_thread.clones, original, node);
}

static uint64_t last_clone(uint64_t original) {
    uint64_t clone = 0, next = wt_map_get(&this_thread.clones, original);
    for (size_t left = this_thread.clones.count; left && next != WT_ABSENT; left--)
        next = wt_map_get(&this_thread.clones, clone = next);
    return clone;
}

static uint64_t id_of(CUgraphNode node) {
    uint64_t id;
    return wt_cupti.get_graph_node_id(node, &id) == CUPTI_SUCCESS ? id : 0;
}

/* As bulk, so that it takes no room from calls. */
static bool send_part(struct message *message, bool last) {
    const struct wt_parcel *parcel = &message->parcel;
    message->event.last = last;
    const bool sent = !parcel->items.failed && !parcel->dictionary.failed &&
                      wt_queue_send(&message->ring->events, WT_EVENT_GRAPH_CHANGE,
                                    parcel->rows > 1 ? WT_PRIORITY_BULK : WT_PRIORITY_OPENING, &message->event,
                                    sizeof message->event, parcel->items.items, parcel->items.count);
    message->event.part++;
    wt_parcel_clear(&message->parcel);
    return sent;
}

static bool add(struct message *message, enum wt_kind kind, const void *row) {
    wt_parcel_add(&message->parcel, kind, row);
    return !wt_parcel_is_full(&message->parcel) || send_part(message, false);
}

/* ---- What a node does ---- */

static struct wt_graph_node blank(CUgraphNodeType type) {
    struct wt_graph_node row = {.type = WT_GRAPH_NODE_KERNEL + type, .enabled = 1};
    wt_graph_node_forget_work(&row);
    return row;
}

/* The driver has three types for this, alike as far as they go. Only those with `kern` allow `func` to be NULL. */
#define KERNEL_ROW(message, p)                                                                                         \
    kernel_row(message, (p)->func ? (p)->func : (CUfunction)(p)->kern,                                                 \
               (unsigned[]){(p)->gridDimX, (p)->gridDimY, (p)->gridDimZ},                                              \
               (unsigned[]){(p)->blockDimX, (p)->blockDimY, (p)->blockDimZ}, (p)->sharedMemBytes)

static struct wt_graph_node kernel_row(struct message *message, CUfunction function, const unsigned grid[3],
                                       const unsigned block[3], unsigned shared_bytes) {
    struct wt_graph_node row = blank(CU_GRAPH_NODE_TYPE_KERNEL);
    const char *name = wt_driver_kernel_name(function);
    row.name = name ? wt_parcel_string(&message->parcel, name) : 0;
    row.grid_x = grid[0], row.grid_y = grid[1], row.grid_z = grid[2];
    row.block_x = block[0], row.block_y = block[1], row.block_z = block[2];
    row.dynamic_shared_bytes = shared_bytes;
    return row;
}

static struct wt_graph_node sized_row(CUgraphNodeType type, uint64_t bytes) {
    struct wt_graph_node row = blank(type);
    row.bytes = bytes;
    return row;
}

static struct wt_graph_node copy_row(const CUDA_MEMCPY3D *copy) {
    return sized_row(CU_GRAPH_NODE_TYPE_MEMCPY, copy->WidthInBytes * wt_max(copy->Height, 1) * wt_max(copy->Depth, 1));
}

#define FILL_ROW(p) sized_row(CU_GRAPH_NODE_TYPE_MEMSET, (p)->width *(p)->elementSize *wt_max((p)->height, 1))

static struct wt_graph_node read_node(struct message *message, CUgraphNode node, CUgraphNodeType type) {
    union {
        CUDA_KERNEL_NODE_PARAMS_v2 kernel;
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS fill;
        CUDA_MEM_ALLOC_NODE_PARAMS allocation;
    } p;
    memset(&p, 0, sizeof p);
    const struct wt_driver *driver = &wt_driver;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL && driver->get_kernel_node(node, &p.kernel) == CUDA_SUCCESS)
        return KERNEL_ROW(message, &p.kernel);
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY && driver->get_copy_node &&
        driver->get_copy_node(node, &p.copy) == CUDA_SUCCESS)
        return copy_row(&p.copy);
    if (type == CU_GRAPH_NODE_TYPE_MEMSET && driver->get_fill_node &&
        driver->get_fill_node(node, &p.fill) == CUDA_SUCCESS)
        return FILL_ROW(&p.fill);
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && driver->get_allocation_node &&
        driver->get_allocation_node(node, &p.allocation) == CUDA_SUCCESS)
        return sized_row(type, p.allocation.bytesize);
    return blank(type);
}

/* ---- A whole graph ---- */

/* The older function refuses a graph with a programmatic edge, but a driver that lacks the newer has none. */
static bool get_edges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data, size_t *count) {
    if (wt_driver.get_edges) return wt_driver.get_edges(graph, from, to, data, count) == CUDA_SUCCESS;
    return wt_driver.get_plain_edges && wt_driver.get_plain_edges(graph, from, to, count) == CUDA_SUCCESS;
}

static bool add_edges(struct message *message, CUgraph graph, const struct wt_map *numbers) {
    size_t count = 0;
    if (!get_edges(graph, NULL, NULL, NULL, &count)) return false;
    CUgraphNode *from = calloc(count + 1, sizeof(CUgraphNode)), *to = calloc(count + 1, sizeof(CUgraphNode));
    CUgraphEdgeData *data = calloc(count + 1, sizeof *data);
    bool whole = from && to && data && (!count || get_edges(graph, from, to, data, &count));
    for (size_t i = 0; whole && i < count; i++) {
        const struct wt_graph_edge edge = {.from_node = wt_map_get(numbers, (uintptr_t)from[i]),
                                           .to_node = wt_map_get(numbers, (uintptr_t)to[i]),
                                           .programmatic = data[i].type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
        whole = add(message, WT_KIND_GRAPH_EDGE, &edge);
    }
    free(from);
    free(to);
    free(data);
    return whole;
}

static bool add_node(struct message *message, CUgraphNode node, CUgraphNodeType type, uint64_t parent) {
    struct wt_graph_node row = read_node(message, node, type);
    row.node = ++message->nodes;
    row.parent = parent;
    if (message->event.change == WT_CHANGE_INSTANTIATED) row.graph_node = last_clone(row.original = id_of(node));
    return add(message, WT_KIND_GRAPH_NODE, &row);
}

/* A graph's own nodes are numbered first, and then each child's in turn. The writer depends on that order. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the driver lets graphs nest */
static bool add_graph(struct message *message, CUgraph graph, uint64_t parent) {
    size_t count = 0;
    if (wt_driver.get_nodes(graph, NULL, &count) != CUDA_SUCCESS) return false;
    const uint64_t first = message->nodes + 1;
    struct wt_map numbers = {0};
    CUgraphNode *nodes = calloc(count + 1, sizeof(CUgraphNode));
    CUgraphNodeType *types = calloc(count + 1, sizeof *types);
    bool whole = nodes && types && (!count || wt_driver.get_nodes(graph, nodes, &count) == CUDA_SUCCESS);
    for (size_t i = 0; whole && i < count; i++)
        whole = wt_driver.get_node_type(nodes[i], &types[i]) == CUDA_SUCCESS &&
                wt_map_put(&numbers, (uintptr_t)nodes[i], first + i) && add_node(message, nodes[i], types[i], parent);
    whole = whole && add_edges(message, graph, &numbers);
    for (size_t i = 0; whole && i < count; i++) {
        CUgraph child;
        if (types[i] == CU_GRAPH_NODE_TYPE_GRAPH)
            whole = wt_driver.get_child_graph(nodes[i], &child) == CUDA_SUCCESS && add_graph(message, child, first + i);
    }
    wt_map_deinit(&numbers);
    free(nodes);
    free(types);
    return whole;
}

/* ---- The calls ---- */

static bool set_row(struct message *message, struct wt_graph_node row) {
    return add(message, WT_KIND_GRAPH_NODE, &row);
}

static bool read_graph(struct message *message, const struct arguments *a) { return add_graph(message, a->graph, 0); }

static bool set_child(struct message *message, const struct arguments *a) {
    return add_graph(message, (CUgraph)a->third, 0);
}

static bool set_kernel(struct message *message, const struct arguments *a) {
    return set_row(message, KERNEL_ROW(message, (const CUDA_KERNEL_NODE_PARAMS_v2 *)a->third));
}

static bool set_copy(struct message *message, const struct arguments *a) {
    return set_row(message, copy_row(a->third));
}

static bool set_fill(struct message *message, const struct arguments *a) {
    return set_row(message, FILL_ROW((const CUDA_MEMSET_NODE_PARAMS *)a->third));
}

static bool set_any(struct message *message, const struct arguments *a) {
    const CUgraphNodeParams *p = a->third;
    switch (p->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: return set_row(message, KERNEL_ROW(message, &p->kernel));
    case CU_GRAPH_NODE_TYPE_MEMCPY: return set_row(message, copy_row(&p->memcpy.copyParams));
    case CU_GRAPH_NODE_TYPE_MEMSET: return set_row(message, FILL_ROW(&p->memset));
    case CU_GRAPH_NODE_TYPE_GRAPH: return add_graph(message, p->graph.graph, 0);
    default: return true;
    }
}

static bool set_enabled(struct message *message, const struct arguments *a) {
    const bool enabled = ((const cuGraphNodeSetEnabled_params *)a)->isEnabled;
    return set_row(message, (struct wt_graph_node){.enabled = enabled});
}

static const struct concern {
    const char *pattern;
    enum wt_graph_change change;
    bool (*read)(struct message *message, const struct arguments *a);
} concerns[] = {
    {"cuGraphInstantiate*", WT_CHANGE_INSTANTIATED, read_graph},
    {"cuGraphExecUpdate*", WT_CHANGE_UPDATED, read_graph},
    {"cuGraphExecChildGraphNodeSetParams", WT_CHANGE_NODE_SET, set_child},
    {"cuGraphExecKernelNodeSetParams", WT_CHANGE_NODE_SET, set_kernel},
    {"cuGraphExecKernelNodeSetParams_v2", WT_CHANGE_NODE_SET, set_kernel},
    {"cuGraphExecMemcpyNodeSetParams", WT_CHANGE_NODE_SET, set_copy},
    {"cuGraphExecMemsetNodeSetParams", WT_CHANGE_NODE_SET, set_fill},
    {"cuGraphExecNodeSetParams", WT_CHANGE_NODE_SET, set_any},
    {"cuGraphNodeSetEnabled", WT_CHANGE_NODE_SWITCHED, set_enabled},
    {"cuGraphExecDestroy", WT_CHANGE_DESTROYED, NULL},
};

uint8_t wt_graph_forms_concern(const char *function) {
    for (size_t i = 0; i < WT_COUNT(concerns); i++)
        if (fnmatch(concerns[i].pattern, function, 0) == 0) return (uint8_t)(i + 1);
    return 0;
}

/* A node's id begins with its graph's, which serves where CUPTI is too old to be asked. */
static uint64_t graph_id(CUgraphExec exec, CUgraph source) {
    uint32_t id;
    if (wt_cupti.get_graph_exec_id) return wt_cupti.get_graph_exec_id(exec, &id) == CUPTI_SUCCESS ? id : 0;
    CUgraphNode node;
    size_t count = 1;
    if (!source || wt_driver.get_nodes(source, &node, &count) != CUDA_SUCCESS || !count) return 0;
    return last_clone(id_of(node)) >> 32;
}

static void note_gap(const struct wt_ring *ring) {
    static _Atomic(const struct wt_ring *) noted;
    if (atomic_exchange(&noted, ring) != ring)
        wt_session_note("graph", "a graph's nodes and edges, or an update to them, are not on the tape: the driver "
                                 "would not give them, or the ring was full; its kernels are not affected");
}

static void tell(const struct wt_ring *ring, const struct concern *concern, const struct arguments *a) {
    const bool is_new = concern->change == WT_CHANGE_INSTANTIATED;
    struct message message = {.ring = ring, .event = {.time_ns = wt_self_now_ns(wt_self()), .change = concern->change}};
    CUgraphExec exec = is_new ? *(const CUgraphExec *)a->exec : a->exec;
    message.event.exec = (uintptr_t)exec;
    if (is_new) message.event.id = graph_id(exec, a->graph);
    if (concern->change == WT_CHANGE_NODE_SET || concern->change == WT_CHANGE_NODE_SWITCHED)
        message.event.id = id_of(a->node);
    if (!(!concern->read || concern->read(&message, a)) || !send_part(&message, true)) note_gap(ring);
    wt_parcel_deinit(&message.parcel);
}

void wt_graph_forms_call(uint8_t concern, const CUpti_CallbackData *call) {
    const struct wt_ring *ring = wt_session_ring();
    const bool wanted = ring && wt_driver.can_watch && !wt_session_options()->watching;
    if (call->callbackSite == CUPTI_API_ENTER) {
        this_thread.instantiating = wanted && concerns[concern - 1].change == WT_CHANGE_INSTANTIATED;
        return;
    }
    const CUresult *result = call->functionReturnValue;
    if (wanted && result && *result == CUDA_SUCCESS && call->functionParams) {
        const bool was_muted = wt_emit_mute_thread(true);
        tell(ring, &concerns[concern - 1], call->functionParams);
        wt_emit_mute_thread(was_muted);
    }
    this_thread.instantiating = false;
    wt_map_deinit(&this_thread.clones);
}
