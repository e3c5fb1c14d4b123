#include "watch/graph_contents.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/map.h"
#include "recorder/log.h"
#include "watch/kernel_names.h"
#include "watch/runtime.h"

enum { MAX_SENT = 1 << 16 };

struct kernel {
    uint64_t name;
    bool disabled;
};

/* An update keeps a graph's form, so the kernels of the new graph take the places of the old in order. */
struct listing {
    wt_handle exec;
    WT_ARRAY(struct kernel) kernels;
    struct wt_map places; /* a kernel's node, or a child graph's, -> the place of its first kernel */
    bool conditional, failed;
    struct wt_replay replay; /* `contents` is 0 until they have been sent */
};

/* Never held across a call to the driver. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct wt_map numbers;             /* of graphs */
static WT_ARRAY(struct listing) listings; /* of executable graphs */
static struct wt_map listed;              /* those -> their places there */
static struct wt_map sent;                /* contents */
static uint32_t last_number;

static void deinit(struct listing *listing) {
    free(listing->kernels.items);
    wt_map_deinit(&listing->places);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the driver lets graphs nest */
static bool list_graph(struct listing *listing, wt_handle graph) {
    size_t count = 0;
    if (!wt_runtime.get_nodes || wt_runtime.get_nodes(graph, NULL, &count) != WT_RESULT_SUCCESS) return false;
    wt_handle *nodes = calloc(count + 1, sizeof(wt_handle));
    bool whole = nodes && (!count || wt_runtime.get_nodes(graph, nodes, &count) == WT_RESULT_SUCCESS);
    for (size_t i = 0; whole && i < count; i++) {
        struct wt_listed_node node = {0};
        if (!(whole = wt_runtime.read_node(nodes[i], &node))) break;
        listing->conditional |= node.kind == WT_LISTED_CONDITIONAL;
        if (node.kind != WT_LISTED_KERNEL && node.kind != WT_LISTED_CHILD) continue;
        whole = wt_map_put(&listing->places, (uintptr_t)nodes[i], listing->kernels.count) &&
                (node.kind == WT_LISTED_KERNEL ? WT_PUSH(&listing->kernels, (struct kernel){node.name, false})
                                               : list_graph(listing, node.child));
    }
    free(nodes);
    return whole;
}

uint32_t wt_graphs_number(wt_handle graph) {
    if (!graph) return 0;
    pthread_mutex_lock(&lock);
    uint64_t number = wt_map_get(&numbers, (uintptr_t)graph);
    if (number == WT_ABSENT) wt_map_put(&numbers, (uintptr_t)graph, number = ++last_number);
    pthread_mutex_unlock(&lock);
    return (uint32_t)number;
}

void wt_graphs_forget(const void *handle) {
    pthread_mutex_lock(&lock);
    wt_map_take(&numbers, (uintptr_t)handle);
    const uint64_t place = wt_map_take(&listed, (uintptr_t)handle);
    if (place < listings.count) {
        deinit(&listings.items[place]);
        listings.items[place] = listings.items[--listings.count];
        if (place < listings.count) wt_map_put(&listed, (uintptr_t)listings.items[place].exec, place);
    }
    pthread_mutex_unlock(&lock);
}

void wt_graphs_instantiated(wt_handle exec, wt_handle graph) {
    wt_graphs_forget(exec); /* one that went with its context */
    struct listing listing = {.exec = exec, .replay.graph = wt_graphs_number(graph)};
    listing.failed = !list_graph(&listing, graph);
    pthread_mutex_lock(&lock);
    if (WT_RESERVE(&listings, listings.count + 1) && wt_map_put(&listed, (uintptr_t)exec, listings.count))
        listings.items[listings.count++] = listing;
    else
        deinit(&listing);
    pthread_mutex_unlock(&lock);
}

/* Takes the lock, whatever it returns. */
static struct listing *lock_listing(wt_handle exec) {
    pthread_mutex_lock(&lock);
    const uint64_t place = wt_map_get(&listed, (uintptr_t)exec);
    return place < listings.count ? &listings.items[place] : NULL;
}

static void rename_kernels(wt_handle exec, wt_handle node, const struct kernel *kernels, size_t count, bool known) {
    struct listing *listing = lock_listing(exec);
    const uint64_t first = listing && node ? wt_map_get(&listing->places, (uintptr_t)node) : 0;
    if (listing) listing->failed |= !known || first > listing->kernels.count || count > listing->kernels.count - first;
    for (size_t i = 0; listing && !listing->failed && i < count; i++) {
        if (listing->kernels.items[first + i].name != kernels[i].name) listing->replay.contents = 0;
        listing->kernels.items[first + i].name = kernels[i].name;
    }
    pthread_mutex_unlock(&lock);
}

void wt_graphs_set_graph(wt_handle exec, wt_handle node, wt_handle graph) {
    struct listing fresh = {0};
    const bool known = list_graph(&fresh, graph);
    rename_kernels(exec, node, fresh.kernels.items, fresh.kernels.count, known);
    deinit(&fresh);
}

void wt_graphs_set_kernel(wt_handle exec, wt_handle node, wt_handle function) {
    rename_kernels(exec, node, &(struct kernel){wt_kernel_name(function, true), false}, 1, true);
}

void wt_graphs_enable(wt_handle exec, wt_handle node, bool enabled) {
    struct listing *listing = lock_listing(exec);
    const uint64_t place = listing ? wt_map_get(&listing->places, (uintptr_t)node) : WT_ABSENT;
    if (listing && place < listing->kernels.count && listing->kernels.items[place].disabled == enabled) {
        listing->kernels.items[place].disabled = !enabled;
        listing->replay.contents = 0;
    }
    pthread_mutex_unlock(&lock);
}

static bool send_counts(const struct listing *listing, uint64_t contents) {
    struct wt_map places = {0};
    WT_ARRAY(struct wt_kernel_count) counts = {0};
    bool whole = true;
    for (size_t i = 0; whole && i < listing->kernels.count; i++) {
        const struct kernel *kernel = &listing->kernels.items[i];
        const uint64_t place = wt_map_get(&places, kernel->name);
        if (kernel->disabled) continue;
        if (place < counts.count)
            counts.items[place].count++;
        else
            whole = wt_map_put(&places, kernel->name, counts.count) &&
                    WT_PUSH(&counts, (struct wt_kernel_count){kernel->name, 1});
    }
    whole = whole && wt_log_graph_contents((struct wt_graph_contents_event){contents, listing->conditional},
                                           counts.items, counts.count);
    wt_map_deinit(&places);
    free(counts.items);
    if (sent.count >= MAX_SENT) wt_map_clear(&sent);
    if (whole) wt_map_put(&sent, contents, 0);
    return whole;
}

static void publish(struct listing *listing) {
    uint64_t sum = listing->conditional;
    listing->replay.kernels = 0;
    for (size_t i = 0; i < listing->kernels.count; i++) {
        if (listing->kernels.items[i].disabled) continue;
        sum += wt_hash_integer(listing->kernels.items[i].name + 1);
        listing->replay.kernels++;
    }
    const uint64_t contents = wt_hash_integer(sum) >> 1 | 1;
    if (wt_map_get(&sent, contents) != WT_ABSENT || send_counts(listing, contents)) listing->replay.contents = contents;
}

struct wt_replay wt_graphs_replay(wt_handle exec) {
    struct listing *listing = lock_listing(exec);
    struct wt_replay replay = {listing ? listing->replay.graph : 0, 0, WT_ABSENT};
    if (listing && !listing->failed) {
        if (!listing->replay.contents) publish(listing);
        replay = listing->replay;
    }
    pthread_mutex_unlock(&lock);
    return replay;
}
