#include "binary/inventory.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/demangle.h"
#include "analysis/match.h"
#include "base/map.h"
#include "binary/ptx.h"

/* Each thread holds an image, and should have this much to unpack. */
enum { MOST_THREADS = 8, BYTES_PER_THREAD = 4 << 20 };
/* A name that is this many times as long as its symbol was made to fill memory. */
enum { MOST_EXPANSION = 64 };

struct job {
    struct wt_inventory *inventory;
    atomic_size_t next_image;
    pthread_mutex_t names_lock; /* over the inventory's symbols, names and copies */
};

struct worker {
    struct job *job;
    struct wt_loader loader;
    struct wt_cubin cubin;
};

/* Its name is NULL until it is known, and both are when out of memory. */
static struct wt_kernel_name remember(struct job *job, struct wt_cursor symbol, const char *name) {
    struct wt_inventory *inventory = job->inventory;
    struct wt_kernel_name known = {0};
    pthread_mutex_lock(&job->names_lock);
    const uint32_t id = wt_intern_add(&inventory->symbols, symbol.at, symbol.left);
    if (id && WT_COVER(&inventory->names, id)) {
        struct wt_kernel_name *slot = &inventory->names.items[id];
        if (!slot->symbol) slot->symbol = wt_copies_keep(&inventory->copies, symbol.at, symbol.left);
        if (!slot->name) slot->name = wt_copies_keep_text(&inventory->copies, name);
        known = *slot;
    }
    pthread_mutex_unlock(&job->names_lock);
    return known;
}

/* In relocatable code, a static kernel's symbol follows "__nv_static_", a length, and a module's id of that length. */
static const char *without_module(const char *symbol) {
    static const char prefix[] = "__nv_static_";
    if (strncmp(symbol, prefix, strlen(prefix)) != 0) return symbol;
    char *rest;
    const unsigned long length = strtoul(symbol + strlen(prefix), &rest, 10);
    const size_t left = strlen(rest);
    return length < left && length + 2 < left && rest[length + 1] == '_' ? rest + length + 2 : symbol;
}

/* The name is NULL when out of memory. */
static struct wt_kernel_name name_kernel(struct job *job, struct wt_cursor symbol) {
    struct wt_kernel_name known = remember(job, symbol, NULL);
    if (known.name || !known.symbol) return known;
    char *name = wt_demangle(without_module(known.symbol));
    known = remember(job, symbol, name && strlen(name) > MOST_EXPANSION * symbol.left ? known.symbol : name);
    free(name);
    return known;
}

static bool is_wanted(const struct wt_inventory_query *query, struct wt_kernel_name kernel) {
    return !query->name || wt_match_kernel(query->name, kernel.name, kernel.symbol);
}

static bool keep_entries(struct worker *worker, struct wt_listed_image *listed) {
    struct wt_cursor text = wt_cursor_over(worker->loader.data, worker->loader.size), symbol;
    while (wt_ptx_next_entry(&text, &symbol)) {
        const struct wt_kernel_name entry = name_kernel(worker->job, symbol);
        if (!entry.name) return false;
        if (is_wanted(&worker->job->inventory->query, entry) && !WT_PUSH(&listed->entries, entry)) return false;
    }
    return true;
}

static bool keep_kernels(struct worker *worker, struct wt_listed_image *listed) {
    const struct wt_inventory_query *query = &worker->job->inventory->query;
    const struct wt_cubin *cubin = &worker->cubin;
    const struct wt_parameter *parameters =
        wt_copies_keep(&listed->copies, cubin->parameters.items, cubin->parameters.count * sizeof *parameters);
    for (size_t i = 0; !listed->copies.failed && i < cubin->kernels.count; i++) {
        const struct wt_cubin_kernel *kernel = &cubin->kernels.items[i];
        const struct wt_kernel_name name =
            name_kernel(worker->job, wt_cursor_over(kernel->symbol, strlen(kernel->symbol)));
        if (!name.name) return false;
        if (!is_wanted(query, name)) continue;
        struct wt_listed_kernel kept = {.name = name.name,
                                        .symbol = name.symbol,
                                        .image = listed->image,
                                        .arch = listed->image->arch,
                                        .symbol_index = kernel->symbol_index,
                                        .relocatable = cubin->facts.relocatable,
                                        .callee = kernel->callee,
                                        .resources = kernel->resources,
                                        .parameters = parameters ? parameters + kernel->first_parameter : NULL,
                                        .parameter_count = kernel->parameter_count};
        if (query->hashes) kept.code_hash = wt_hash_bytes(kernel->code, kernel->resources.code_bytes);
        const struct wt_cursor records = kernel->attributes;
        if (query->attributes)
            kept.attributes = wt_cursor_over(wt_copies_keep(&listed->copies, records.at, records.left), records.left);
        if (!WT_PUSH(&listed->kernels, kept)) return false;
    }
    return true;
}

static bool keep_symbols(const struct wt_cubin *cubin, struct wt_listed_image *listed) {
    for (size_t i = 0; i < cubin->symbols.count; i++) {
        struct wt_symbol symbol = cubin->symbols.items[i];
        symbol.name = wt_copies_keep_text(&listed->copies, symbol.name);
        symbol.section = wt_copies_keep_text(&listed->copies, symbol.section);
        if (!WT_PUSH(&listed->symbols, symbol)) return false;
    }
    return true;
}

static bool keep_notes(const struct wt_cubin *cubin, struct wt_listed_image *listed) {
    for (size_t i = 0; i < cubin->notes.count; i++) {
        struct wt_tool_note note = cubin->notes.items[i];
        const char **texts[] = {&note.object, &note.tool, &note.version, &note.branch, &note.options};
        for (size_t j = 0; j < WT_COUNT(texts); j++) *texts[j] = wt_copies_keep_text(&listed->copies, *texts[j]);
        if (!WT_PUSH(&listed->notes, note)) return false;
    }
    return true;
}

static struct wt_error *read_image(struct worker *worker, struct wt_listed_image *listed) {
    const struct wt_inventory *inventory = worker->job->inventory;
    const struct wt_image *image = listed->image;
    const bool entries = image->kind == WT_IMAGE_PTX && (inventory->query.entries || inventory->query.name);
    if (image->kind != WT_IMAGE_CUBIN && !entries) return NULL;
    struct wt_error *error = wt_image_load(inventory->binary, image, &worker->loader);
    if (error) return error;
    if (entries) return keep_entries(worker, listed) ? NULL : wt_error_no_memory();
    error = wt_cubin_parse(&worker->cubin, worker->loader.data, worker->loader.size);
    if (error) return wt_image_blame(inventory->binary, image, error);
    listed->parsed = true;
    listed->facts = worker->cubin.facts;
    const bool kept = keep_kernels(worker, listed) && keep_notes(&worker->cubin, listed) &&
                      (!inventory->query.symbols || keep_symbols(&worker->cubin, listed));
    return kept && !listed->copies.failed ? NULL : wt_error_no_memory();
}

static void *work(void *job) {
    struct worker worker = {.job = job};
    const struct wt_inventory *inventory = worker.job->inventory;
    worker.cubin.with_callees = inventory->query.callees;
    for (size_t i; (i = atomic_fetch_add(&worker.job->next_image, 1)) < inventory->images.count;)
        inventory->images.items[i].problem = read_image(&worker, &inventory->images.items[i]);
    wt_loader_deinit(&worker.loader);
    wt_cubin_deinit(&worker.cubin);
    return NULL;
}

static size_t threads_for(const struct wt_inventory *inventory) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < inventory->images.count; i++) bytes += inventory->images.items[i].image->bytes;
    cpu_set_t allowed;
    const size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
    return wt_min(wt_min(cores, MOST_THREADS), wt_min(inventory->images.count, bytes / BYTES_PER_THREAD));
}

static void read_images(struct wt_inventory *inventory) {
    struct job job = {.inventory = inventory, .names_lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_t helpers[MOST_THREADS];
    size_t started = 0;
    for (const size_t threads = threads_for(inventory); started + 1 < threads; started++)
        if (pthread_create(&helpers[started], NULL, work, &job) != 0) break;
    work(&job);
    while (started) pthread_join(helpers[--started], NULL);
}

static void deinit_image(struct wt_listed_image *listed) {
    free(listed->entries.items);
    free(listed->kernels.items);
    free(listed->symbols.items);
    free(listed->notes.items);
    wt_error_free(listed->problem);
    wt_copies_deinit(&listed->copies);
}

/* Drops the images in which the name matched nothing, and lists the kernels of the rest. */
static bool gather(struct wt_inventory *inventory) {
    size_t kept = 0;
    bool fits = true;
    for (size_t i = 0; i < inventory->images.count; i++) {
        struct wt_listed_image *listed = &inventory->images.items[i];
        if (inventory->query.name && !listed->problem && !listed->kernels.count && !listed->entries.count) {
            deinit_image(listed);
            continue;
        }
        inventory->problem_count += listed->problem != NULL;
        fits &= !listed->problem || listed->problem->code != WT_ERROR_NO_MEMORY;
        for (size_t j = 0; fits && j < listed->kernels.count; j++)
            fits = WT_PUSH(&inventory->kernels, &listed->kernels.items[j]);
        inventory->images.items[kept++] = *listed;
    }
    inventory->images.count = kept;
    return fits;
}

struct wt_error *wt_inventory_init(struct wt_inventory *inventory, const struct wt_binary *binary,
                                   const struct wt_inventory_query *query) {
    *inventory = (struct wt_inventory){.binary = binary, .query = *query};
    for (size_t i = 0; i < binary->images.count; i++) {
        const struct wt_image *image = &binary->images.items[i];
        bool wanted = true;
        if (query->arches && !wt_arch_list_has(query->arches, image->arch, &wanted))
            return wt_error_new(WT_ERROR_USAGE, "'%s' is not a list of architectures such as sm_90 or sm_80,sm_90a",
                                query->arches);
        wanted &= !query->kinds || query->kinds >> image->kind & 1;
        if (wanted && !WT_PUSH(&inventory->images, (struct wt_listed_image){.image = image}))
            return wt_error_no_memory();
    }
    if (query->headers_only) return NULL;
    read_images(inventory);
    return gather(inventory) ? NULL : wt_error_no_memory();
}

void wt_inventory_deinit(struct wt_inventory *inventory) {
    for (size_t i = 0; i < inventory->images.count; i++) deinit_image(&inventory->images.items[i]);
    free(inventory->images.items);
    free(inventory->kernels.items);
    free(inventory->names.items);
    wt_intern_deinit(&inventory->symbols);
    wt_copies_deinit(&inventory->copies);
}

struct wt_error *wt_inventory_check(const struct wt_inventory *inventory) {
    for (size_t i = 0; i < inventory->images.count; i++)
        if (inventory->images.items[i].problem) return wt_error_copy(inventory->images.items[i].problem);
    if (inventory->images.count) return NULL;
    const struct wt_inventory_query *query = &inventory->query;
    return wt_error_new(WT_ERROR_NOT_FOUND, "%s has no %s%s%s%s%s; inspect it without filters to see what it has",
                        inventory->binary->path,
                        query->name    ? "kernel"
                        : query->kinds ? "such image"
                                       : "code",
                        query->arches ? " for " : "", query->arches ? query->arches : "",
                        query->name ? " that matches " : "", query->name ? query->name : "");
}
