/* Dictionaries, scopes and NVTX ranges. */
#include <string.h>

#include "base/sums.h"
#include "formats/gpufl_codes.h"
#include "formats/gpufl_importing.h"

/* Of scopes that are open at once, only so many of the latest are considered as a parent. */
enum { MAX_CANDIDATES = 512 };
/* A path with more bars than this has the rest as its last name. */
enum { MAX_DEPTH = 256 };

static void read_dictionary(struct wt_gpufl_run *run, const struct wt_node *entries, struct wt_map *names) {
    for (const struct wt_node *entry = NULL; (entry = wt_node_next(entries, entry));) {
        /* A function is followed by its source file. */
        const size_t length = names == &run->function_names ? strcspn(entry->text, "@") : strlen(entry->text);
        const uint64_t string = wt_dictionary_add_text(&run->stream.builder.dictionary, entry->text, length);
        run->failed |= !wt_map_put(names, wt_node_integer(&(struct wt_node){.text = entry->key}), string);
        if (names == &run->scope_names) run->failed |= !wt_map_put(&run->is_scope_name, string, true);
    }
}

bool wt_gpufl_read_names(struct wt_gpufl_run *run, const struct wt_node *record) {
    read_dictionary(run, wt_node_find(record, "kernel_dict"), &run->kernel_names);
    read_dictionary(run, wt_node_find(record, "scope_name_dict"), &run->scope_names);
    read_dictionary(run, wt_node_find(record, "function_dict"), &run->function_names);
    read_dictionary(run, wt_node_find(record, "metric_dict"), &run->metric_names);
    return true;
}

uint64_t wt_gpufl_name_of(struct wt_gpufl_run *run, const struct wt_map *names, uint64_t id) {
    const uint64_t string = id && id != WT_ABSENT ? wt_map_get(names, id) : 0;
    if (string != WT_ABSENT) return string;
    char placeholder[48];
    snprintf(placeholder, sizeof placeholder, "(unknown %" PRIu64 ")", id);
    return wt_import_string(&run->stream, placeholder);
}

static uint64_t child_of(struct wt_gpufl_run *run, uint64_t parent, uint64_t name, uint64_t domain) {
    return wt_dictionary_add(&run->stream.builder.dictionary, WT_KIND_SCOPE, &(struct wt_scope){parent, name, domain});
}

uint64_t wt_gpufl_node_of(struct wt_gpufl_run *run, const char *path, size_t length) {
    static const char outside[] = "global";
    if (length == strlen(outside) && memcmp(path, outside, length) == 0) return 0;
    uint64_t node = 0, depth = 0;
    for (const char *const end = path + length; path < end;) {
        const size_t part = wt_min(++depth < MAX_DEPTH ? strcspn(path, "|") : length, (size_t)(end - path));
        node = child_of(run, node, wt_dictionary_add_text(&run->stream.builder.dictionary, path, part), 0);
        path += part + 1;
    }
    return node;
}

/* Each scope is also in the log as an NVTX range of its name. */
bool wt_gpufl_read_marker(struct wt_gpufl_run *run, const struct wt_node *record) {
    const uint64_t name = wt_import_string(&run->stream, wt_node_text(record, "name"));
    const uint64_t domain = wt_import_string(&run->stream, wt_node_text(record, "domain"));
    const uint64_t duration_ns = wt_gpufl_duration_of(record);
    if (duration_ns == WT_ABSENT) return false;
    if (wt_map_get(&run->is_scope_name, name) != WT_ABSENT) return true;
    wt_gpufl_add(run, WT_KIND_RANGE,
                 &(struct wt_range){wt_node_number(record, "start_ns"), duration_ns, child_of(run, 0, name, domain),
                                    WT_ABSENT, WT_RANGE_START_END, 0});
    return true;
}

static int compare_scopes(const void *left, const void *right) {
    const struct wt_gpufl_scope *a = left, *b = right;
    if (a->start_ns != b->start_ns) return wt_ascending(a->start_ns, b->start_ns);
    return a->depth != b->depth ? wt_ascending(a->depth, b->depth) : wt_ascending(a->instance, b->instance);
}

void wt_gpufl_begin_scopes(struct wt_gpufl_run *run) {
    run->scopes = (struct wt_sort){
        .folder = run->stream.target->folder, .record_bytes = sizeof(struct wt_gpufl_scope), .compare = compare_scopes};
}

static void close_scope(struct wt_gpufl_run *run, uint64_t instance, uint64_t end_ns) {
    /* Its beginning may have been in a file that rotation has deleted. */
    const uint64_t place = wt_map_take(&run->scope_places, instance);
    if (place == WT_ABSENT) return;
    struct wt_gpufl_scope *scope = &run->open_scopes.items[place];
    if (end_ns >= scope->start_ns) scope->end_ns = end_ns;
    wt_sort_add(&run->scopes, scope);
    *scope = run->open_scopes.items[--run->open_scopes.count];
    if (place < run->open_scopes.count) run->failed |= !wt_map_put(&run->scope_places, scope->instance, place);
}

bool wt_gpufl_read_scope(struct wt_gpufl_run *run, const uint64_t *cells) {
    enum { TIME, INSTANCE, NAME, TYPE, DEPTH, TAG };
    if (run->failed || (cells[TYPE] != WT_GPUFL_SCOPE_BEGIN && cells[TYPE] != WT_GPUFL_SCOPE_END)) return false;
    close_scope(run, cells[INSTANCE], cells[TYPE] == WT_GPUFL_SCOPE_END ? cells[TIME] : WT_ABSENT);
    if (cells[TYPE] == WT_GPUFL_SCOPE_END) return true;
    const struct wt_gpufl_scope scope = {.start_ns = cells[TIME],
                                         .end_ns = WT_ABSENT,
                                         .depth = wt_or_zero(cells[DEPTH]),
                                         .instance = cells[INSTANCE],
                                         .name = wt_gpufl_name_of(run, &run->scope_names, cells[NAME]),
                                         .tag = wt_gpufl_name_of(run, &run->scope_names, cells[TAG])};
    run->failed |= !WT_PUSH(&run->open_scopes, scope) ||
                   !wt_map_put(&run->scope_places, scope.instance, run->open_scopes.count - 1);
    return true;
}

/* The log has a scope's depth, but not its thread. Its parent is taken to be the latest one level up that holds it. */
struct wt_error *wt_gpufl_settle_scopes(struct wt_gpufl_run *run) {
    struct wt_gpufl_scope open[MAX_CANDIDATES];
    size_t open_count = 0;
    struct wt_error *error = NULL;
    for (size_t i = 0; i < run->open_scopes.count; i++) wt_sort_add(&run->scopes, &run->open_scopes.items[i]);
    for (const struct wt_gpufl_scope *scope; !error && (scope = wt_sort_next(&run->scopes));) {
        uint64_t parent = 0;
        size_t kept = 0;
        for (size_t j = open_count == MAX_CANDIDATES; j < open_count; j++) {
            if (open[j].end_ns < scope->start_ns) continue;
            if (open[j].depth + 1 == scope->depth && open[j].end_ns >= scope->end_ns) parent = open[j].node;
            open[kept++] = open[j];
        }
        open[kept] = *scope;
        open[kept].node = child_of(run, parent, scope->name, 0);
        open_count = kept + 1;
        const uint64_t duration_ns = scope->end_ns == WT_ABSENT ? WT_ABSENT : scope->end_ns - scope->start_ns;
        wt_gpufl_add(run, WT_KIND_RANGE,
                     &(struct wt_range){scope->start_ns, duration_ns, open[kept].node, WT_ABSENT, WT_RANGE_PUSH_POP,
                                        scope->tag});
        error = wt_import_store_if_loaded(&run->stream);
    }
    return error ? error : wt_import_failure(run->stream.target, run->scopes.failure);
}
