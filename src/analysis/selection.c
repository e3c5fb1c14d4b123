/* Applies a filter: first to streams and names, once, and then to rows. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "analysis/census.h"
#include "analysis/match.h"
#include "analysis/pass.h"
#include "base/units.h"

enum { MAX_OFFERS = 12, OFFER_BYTES = 64 };

/* What the user could have asked for instead. */
struct offers {
    char items[MAX_OFFERS][OFFER_BYTES];
    size_t count;
    bool more;
};

WT_PRINTF(2, 3) static void offer(struct offers *offers, const char *format, ...) {
    char text[OFFER_BYTES];
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(text, sizeof text, format, arguments) >= OFFER_BYTES) memcpy(text + sizeof text - 4, "...", 4);
    va_end(arguments);
    for (size_t i = 0; i < offers->count; i++)
        if (strcmp(offers->items[i], text) == 0) return;
    if (offers->count < MAX_OFFERS)
        memcpy(offers->items[offers->count++], text, sizeof text);
    else
        offers->more = true;
}

static struct wt_error *no_match(const char *what, const char *wanted, const struct offers *offers) {
    char list[MAX_OFFERS * (OFFER_BYTES + 2)] = "none", *end = list;
    for (size_t i = 0; i < offers->count; i++) end = stpcpy(stpcpy(end, i ? ", " : ""), offers->items[i]);
    return wt_error_new(WT_ERROR_NOT_FOUND, "no %s matches '%s'; the recording has %s%s", what, wanted, list,
                        offers->more ? " and more" : "");
}

static struct wt_error *no_such_number(const char *what, uint64_t wanted, const struct offers *offers) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, wanted);
    return no_match(what, text, offers);
}

static struct wt_error *choose_runs(struct wt_pass *pass) {
    const char *wanted = pass->report->filter.run;
    uint32_t last = pass->ordered[0]->stream->run;
    for (size_t i = 0; i < pass->source_count; i++)
        if (pass->ordered[i]->run_start_ns != WT_ABSENT) last = pass->ordered[i]->stream->run;
    struct offers offers = {0};
    bool any = false;
    for (size_t i = 0; i < pass->source_count; i++) {
        const struct wt_source *source = pass->ordered[i];
        char id[16];
        snprintf(id, sizeof id, "%08" PRIx32, source->stream->run);
        offer(&offers, "%s", id);
        if (wanted && (strcmp(wanted, "last") == 0 ? source->stream->run != last : strcasecmp(wanted, id) != 0))
            continue;
        any = pass->chosen_streams[source->index] = true;
        pass->report->start_ns = wt_min(pass->report->start_ns, source->start_ns);
    }
    return any ? NULL : no_match("run", wanted, &offers);
}

/* Keeps the processes whose field at `offset` has the wanted value, and the launchers of their runs. */
static struct wt_error *choose_processes(struct wt_pass *pass, const char *what, size_t offset, uint64_t wanted) {
    if (wanted == WT_ABSENT) return NULL;
    struct offers offers = {0};
    struct wt_map runs = {0};
    for (size_t i = 0; i < pass->source_count; i++) {
        const struct wt_source *source = pass->ordered[i];
        if (source->launcher || !pass->chosen_streams[source->index]) continue;
        const uint64_t value = *(const uint64_t *)((const char *)source + offset);
        if (value != WT_ABSENT) offer(&offers, "%" PRIu64, value);
        pass->chosen_streams[source->index] = value == wanted;
        if (value == wanted) pass->failed |= !wt_map_put(&runs, source->stream->run, 1);
    }
    for (size_t i = 0; i < pass->source_count; i++)
        pass->chosen_streams[i] &= wt_map_get(&runs, pass->sources[i].stream->run) == 1;
    const bool any = runs.count > 0;
    wt_map_deinit(&runs);
    if (pass->failed) return wt_error_no_memory();
    return any ? NULL : no_such_number(what, wanted, &offers);
}

static const struct wt_window *find_window(const struct wt_pass *pass, uint64_t wanted, struct offers *offers) {
    const struct wt_window *found = NULL;
    for (size_t i = 0; i < pass->windows.count; i++) {
        const struct wt_window *window = &pass->windows.items[i];
        if (!pass->chosen_streams[window->stream]) continue;
        offer(offers, "%" PRIu64, window->number);
        if (wanted == WT_LAST_WINDOW ? !found || window->number > found->number : window->number == wanted)
            found = window;
    }
    return found;
}

/* Narrows the period to the window's, and the streams to its process and that one's launcher. */
static struct wt_error *choose_window(struct wt_pass *pass) {
    struct wt_filter *filter = &pass->report->filter;
    if (filter->window == WT_ABSENT) return NULL;
    struct offers offers = {0};
    const struct wt_window *window = find_window(pass, filter->window, &offers);
    if (!window && filter->window == WT_LAST_WINDOW) return no_match("window", "last", &offers);
    if (!window) return no_such_number("window", filter->window, &offers);
    filter->window = window->number;
    const struct wt_stream *stream = pass->sources[window->stream].stream;
    for (size_t i = 0; i < pass->source_count; i++)
        pass->chosen_streams[i] &=
            i == window->stream || (pass->sources[i].launcher && pass->sources[i].stream->run == stream->run);
    pass->from_ns = wt_max(pass->from_ns, window->start_ns);
    pass->work_to_ns = wt_min(pass->to_ns, window->reach_ns);
    if (!window->open) pass->to_ns = wt_min(pass->to_ns, window->end_ns);
    /* A window's events are kept, and evicted, together with its GPU work. */
    uint64_t start_ns = WT_ABSENT, end_ns = 0;
    wt_stream_work_period(stream, &start_ns, &end_ns);
    pass->in_detail = start_ns < window->reach_ns && end_ns >= window->start_ns;
    return NULL;
}

static struct wt_error *choose_period(struct wt_pass *pass) {
    const struct wt_filter *filter = &pass->report->filter;
    const uint64_t origin_ns = wt_min(wt_or_zero(pass->report->start_ns), INT64_MAX);
    pass->from_ns = filter->from_ns == WT_ABSENT ? 0 : origin_ns + wt_min(filter->from_ns, INT64_MAX);
    pass->to_ns = filter->to_ns == WT_ABSENT ? UINT64_MAX : origin_ns + wt_min(filter->to_ns, INT64_MAX);
    pass->work_to_ns = pass->to_ns;
    uint64_t end_ns = origin_ns;
    for (size_t i = 0; i < pass->source_count; i++)
        if (pass->chosen_streams[i]) end_ns = wt_max(end_ns, pass->sources[i].end_ns);
    if (pass->from_ns <= end_ns) return NULL;
    return wt_error_new(WT_ERROR_NOT_FOUND, "nothing was recorded from %s on; the recording lasts %s",
                        wt_format_duration(filter->from_ns).text, wt_format_duration(end_ns - origin_ns).text);
}

static struct wt_error *choose_scopes(struct wt_pass *pass) {
    const char *pattern = pass->report->filter.scope;
    if (!pattern) return NULL;
    const size_t count = wt_dictionary_count(pass->dictionary, WT_KIND_SCOPE);
    if (!(pass->chosen_scopes = calloc(count + 1, sizeof *pass->chosen_scopes))) return wt_error_no_memory();
    struct offers offers = {0};
    bool any = false;
    for (size_t id = 1; id <= count; id++) {
        const struct wt_scope *scope = wt_dictionary_scope(pass->dictionary, id);
        pass->chosen_scopes[id] = pass->chosen_scopes[scope->parent] || wt_match_scope(pattern, pass->dictionary, id);
        any |= pass->chosen_scopes[id];
        if (!offers.more) offer(&offers, "'%s'", wt_name_text(pass->dictionary, scope->name));
    }
    return any ? NULL : no_match("scope", pattern, &offers);
}

static bool matches_link(const struct wt_dictionary *dictionary, enum wt_origin_role role, const char *pattern,
                         const struct wt_frame *link, struct offers *offers) {
    if (link->role != role && (role != WT_ORIGIN_OPERATOR || link->role != WT_ORIGIN_BACKWARD)) return false;
    const char *name = wt_dictionary_string(dictionary, role == WT_ORIGIN_LINE ? link->module : link->symbol);
    if (role == WT_ORIGIN_LINE) {
        if (!offers->more) offer(offers, "%s:%" PRIu64, basename(name), wt_or_zero(link->offset));
        return wt_match_line(pattern, name, link->offset);
    }
    if (!offers->more) offer(offers, "'%s'", name);
    return role == WT_ORIGIN_MODULE ? wt_match_module(pattern, name) : wt_match_operator(pattern, name);
}

/* Narrows the chosen origins to those in which any link matches. */
static struct wt_error *choose_origins(struct wt_pass *pass, const char *what, enum wt_origin_role role,
                                       const char *pattern) {
    if (!pattern) return NULL;
    const size_t count = wt_dictionary_count(pass->dictionary, WT_KIND_FRAME);
    bool *chosen = calloc(count + 1, sizeof *chosen), any = false;
    if (!chosen) return wt_error_no_memory();
    struct offers offers = {0};
    for (size_t id = 1; id <= count; id++) {
        const struct wt_frame *link = wt_dictionary_frame(pass->dictionary, id);
        any |= chosen[id] = chosen[link->caller] || matches_link(pass->dictionary, role, pattern, link, &offers);
    }
    for (size_t id = 1; pass->chosen_origins && id <= count; id++) chosen[id] &= pass->chosen_origins[id];
    free(pass->chosen_origins);
    pass->chosen_origins = chosen;
    if (any) return NULL;
    if (offers.count) return no_match(what, pattern, &offers);
    return wt_error_new(WT_ERROR_NOT_FOUND,
                        "no %s matches '%s'; the recording has none, and `record --torch` adds them", what, pattern);
}

/* A long name is offered bare: in a framework, the namespaces alone would fill the offer. */
static void offer_kernel(struct offers *offers, const char *name) {
    static const char anonymous[] = "(anonymous namespace)::";
    if (strncmp(name, "void ", strlen("void ")) == 0) name += strlen("void ");
    if (strlen(name) + sizeof "''" <= OFFER_BYTES) {
        offer(offers, "'%s'", name);
        return;
    }
    for (;;) {
        const size_t length = strcspn(name, ":<(");
        if (strncmp(name, anonymous, strlen(anonymous)) == 0) {
            name += strlen(anonymous);
        } else if (strncmp(name + length, "::", 2) == 0) {
            name += length + 2;
        } else {
            offer(offers, "'%.*s'", (int)wt_min(length ? length : strlen(name), OFFER_BYTES), name);
            return;
        }
    }
}

struct naming {
    struct wt_pass *pass;
    bool *seen; /* by string */
    struct offers offers;
    bool any;
};

static bool choose_name(struct naming *naming, uint64_t symbol) {
    struct wt_pass *pass = naming->pass;
    if (naming->seen[symbol]) return pass->chosen_names[symbol];
    naming->seen[symbol] = true;
    const char *name = wt_pass_readable(pass, symbol);
    pass->chosen_names[symbol] =
        wt_match_kernel(pass->report->filter.name, name, wt_name_text(pass->dictionary, symbol));
    naming->any |= pass->chosen_names[symbol];
    if (!naming->offers.more) offer_kernel(&naming->offers, name);
    return pass->chosen_names[symbol];
}

static struct wt_error *choose_summarized_names(void *naming, const struct wt_batch *batch) {
    for (const struct wt_summary *row = batch->rows, *end = row + batch->count; row < end; row++)
        if (wt_summary_launches(row) && row->category == WT_CATEGORY_LAUNCH) choose_name(naming, row->name);
    return NULL;
}

/* A kernel has no shape on the tape if it ran only in graphs, or only long ago. */
static struct wt_error *choose_watched_names(struct naming *naming) {
    struct wt_pass *pass = naming->pass;
    for (size_t i = 0; i < pass->contents.all.count; i++)
        for (size_t kernel = 0; kernel < pass->contents.all.items[i].kernels.count; kernel++)
            choose_name(naming, pass->contents.all.items[i].kernels.items[kernel].name);
    wt_contents_narrow(&pass->contents, pass->chosen_names);
    const struct wt_scan scan = {.kinds = WT_KIND_BIT(WT_KIND_SUMMARY),
                                 .streams = pass->chosen_streams,
                                 .visit = choose_summarized_names,
                                 .context = naming};
    return wt_tape_scan(pass->tape, &scan);
}

struct wt_error *wt_selection_choose_kernels(struct wt_pass *pass) {
    const char *pattern = pass->report->filter.name;
    if (!pattern) return NULL;
    const size_t shapes = wt_dictionary_count(pass->dictionary, WT_KIND_SHAPE);
    const size_t strings = wt_dictionary_count(pass->dictionary, WT_KIND_STRING);
    pass->chosen_shapes = calloc(shapes + 1, sizeof *pass->chosen_shapes);
    pass->chosen_names = calloc(strings + 1, sizeof *pass->chosen_names);
    struct naming naming = {.pass = pass, .seen = calloc(strings + 1, sizeof *naming.seen)};
    const bool ready = pass->chosen_shapes && pass->chosen_names && naming.seen;
    for (size_t id = 1; ready && id <= shapes; id++)
        pass->chosen_shapes[id] = choose_name(&naming, wt_pass_kernel_of(pass, id));
    struct wt_error *error = ready ? choose_watched_names(&naming) : wt_error_no_memory();
    free(naming.seen);
    return error || naming.any ? error : no_match("kernel", pattern, &naming.offers);
}

struct wt_error *wt_selection_begin(struct wt_pass *pass) {
    const struct wt_filter *filter = &pass->report->filter;
    if (!(pass->chosen_streams = calloc(pass->source_count, sizeof *pass->chosen_streams))) return wt_error_no_memory();
    struct wt_error *error = choose_runs(pass);
    if (!error && !wt_windows_survey(pass)) error = wt_error_no_memory();
    if (!error) error = choose_processes(pass, "rank", offsetof(struct wt_source, rank), filter->rank);
    if (!error) error = choose_processes(pass, "process", offsetof(struct wt_source, pid), filter->pid);
    if (!error) error = choose_period(pass);
    if (!error) error = choose_window(pass);
    if (!error) error = choose_origins(pass, "module", WT_ORIGIN_MODULE, filter->module);
    if (!error) error = choose_origins(pass, "operator", WT_ORIGIN_OPERATOR, filter->operator_name);
    if (!error) error = choose_origins(pass, "line", WT_ORIGIN_LINE, filter->line);
    return error ? error : choose_scopes(pass);
}

struct wt_error *wt_selection_finish(const struct wt_pass *pass) {
    const struct wt_report *report = pass->report;
    if (report->filter.device == WT_ABSENT || wt_map_get(&pass->gpu_numbers, report->filter.device) != WT_ABSENT)
        return NULL;
    struct offers offers = {0};
    for (size_t gpu = WT_UNKNOWN_GPU + 1; gpu < report->devices.count; gpu++) {
        const struct wt_report_device *device = &report->devices.items[gpu];
        offer(&offers, "%" PRIu64 " (%s)", device->number, device->name ? device->name : "no name");
    }
    return no_such_number("device", report->filter.device, &offers);
}

uint64_t wt_selection_kinds(const struct wt_pass *pass) {
    const struct wt_filter *filter = &pass->report->filter;
    uint64_t kinds = UINT64_MAX;
    if (filter->name || filter->device != WT_ABSENT)
        kinds &= ~(WT_KIND_BIT(WT_KIND_CALL) | WT_KIND_BIT(WT_KIND_MARK) | WT_KIND_BIT(WT_KIND_WAITING));
    if (wt_filter_has_origin(filter)) kinds &= ~(WT_KIND_BIT(WT_KIND_MARK) | WT_KIND_BIT(WT_KIND_WAITING));
    if (wt_filter_picks_work(filter)) kinds &= ~WT_KIND_BIT(WT_KIND_UNIFIED);
    if (filter->name) kinds &= ~WT_WORK_KINDS | WT_KIND_BIT(WT_KIND_KERNEL);
    return kinds;
}

bool wt_selection_has_gpu(const struct wt_pass *pass, uint32_t gpu) {
    const uint64_t wanted = pass->report->filter.device;
    return wanted == WT_ABSENT || pass->report->devices.items[gpu].number == wanted;
}

bool wt_selection_has_launches(const struct wt_pass *pass) {
    return pass->report->filter.device == WT_ABSENT && !wt_filter_has_origin(&pass->report->filter);
}

bool wt_selection_has_steps(const struct wt_pass *pass) {
    return !pass->report->filter.name && wt_selection_has_launches(pass);
}

bool wt_selection_has_window(const struct wt_pass *pass, const struct wt_window *window) {
    const uint64_t wanted = pass->report->filter.window;
    if (wanted != WT_ABSENT) return window->number == wanted;
    return pass->chosen_streams[window->stream] && window->start_ns < pass->to_ns && window->end_ns >= pass->from_ns;
}

/* Under --name, a graph launch counts with those of its kernels that match, and so the row may change. */
static bool narrow_summary(const struct wt_pass *pass, size_t stream, struct wt_summary *row) {
    if (row->kind == WT_KIND_RANGE) return true;
    if (!wt_selection_has_launches(pass)) return false;
    if (!pass->chosen_names) return true;
    if (!wt_summary_launches(row)) return false;
    if (row->category == WT_CATEGORY_LAUNCH) return pass->chosen_names[row->name];
    const struct wt_contents *contents = wt_contents_find(&pass->contents, stream, row->contents);
    row->kernels = contents ? wt_product(wt_or_zero(row->calls), contents->total) : 0;
    return row->kernels != 0;
}

#define COLUMN(row, field) (offsetof(struct row, field) / sizeof(uint64_t))

/* Where each kind has what filters look at. Column 0 is always the time, so here it means none. */
static const struct {
    size_t scope, device, shape, origin;
} columns[WT_KIND_COUNT] = {
    [WT_KIND_KERNEL] = {COLUMN(wt_work, scope), COLUMN(wt_work, device), COLUMN(wt_kernel, shape),
                        COLUMN(wt_kernel, origin)},
    [WT_KIND_COPY] = {COLUMN(wt_work, scope), COLUMN(wt_work, device), 0, COLUMN(wt_copy, origin)},
    [WT_KIND_MEMSET] = {COLUMN(wt_work, scope), COLUMN(wt_work, device), 0, COLUMN(wt_memset, origin)},
    [WT_KIND_GRAPH] = {COLUMN(wt_work, scope), COLUMN(wt_work, device), 0, COLUMN(wt_graph, origin)},
    [WT_KIND_CALL] = {.scope = COLUMN(wt_call, scope), .origin = COLUMN(wt_call, origin)},
    [WT_KIND_RANGE] = {.scope = COLUMN(wt_range, scope)},
    [WT_KIND_MARK] = {.scope = COLUMN(wt_mark, scope)},
    [WT_KIND_UNIFIED] = {.device = COLUMN(wt_unified, device)},
    [WT_KIND_GPU_SAMPLE] = {.device = COLUMN(wt_gpu_sample, device)},
    [WT_KIND_GPU_HEALTH] = {.device = COLUMN(wt_gpu_health, device)},
    [WT_KIND_GPU_PROCESS] = {.device = COLUMN(wt_gpu_process, device)},
    [WT_KIND_GPU_INSTANCE] = {.device = COLUMN(wt_gpu_instance, device)},
    [WT_KIND_GPU_EVENT] = {.device = COLUMN(wt_gpu_event, device)},
    [WT_KIND_XID] = {.device = COLUMN(wt_xid, device)},
    [WT_KIND_WAITING] = {.scope = COLUMN(wt_waiting, scope)},
    [WT_KIND_SUMMARY] = {.scope = COLUMN(wt_summary, scope)},
};

bool wt_selection_apply(struct wt_pass *pass, struct wt_batch *batch) {
    const size_t scope = pass->chosen_scopes ? columns[batch->kind].scope : 0;
    const size_t shape = pass->chosen_shapes ? columns[batch->kind].shape : 0;
    const size_t origin = pass->chosen_origins ? columns[batch->kind].origin : 0;
    const size_t device = pass->report->filter.device != WT_ABSENT ? columns[batch->kind].device : 0;
    const bool narrowed = batch->kind == WT_KIND_SUMMARY && (pass->chosen_names || !wt_selection_has_launches(pass));
    const uint64_t to_ns = wt_kind_is_work(batch->kind) ? pass->work_to_ns : pass->to_ns;
    if (!scope && !shape && !origin && !device && !narrowed && !pass->from_ns && to_ns == UINT64_MAX) return true;
    const size_t width = wt_schema_of(batch->kind)->width;
    if (!WT_RESERVE(&pass->chosen_rows, width * batch->count)) return false;
    const uint64_t *row = batch->rows;
    size_t kept = 0;
    for (size_t i = 0; i < batch->count; i++, row += width) {
        if (row[0] < pass->from_ns || row[0] >= to_ns) continue;
        if (scope && !pass->chosen_scopes[row[scope]]) continue;
        if (shape && !pass->chosen_shapes[row[shape]]) continue;
        if (origin && !pass->chosen_origins[row[origin]]) continue;
        if (device && !wt_selection_has_gpu(pass, wt_pass_gpu(pass, batch->stream, row[device]))) continue;
        void *copy = memcpy(pass->chosen_rows.items + kept * width, row, width * sizeof *row);
        kept += !narrowed || narrow_summary(pass, batch->stream, copy);
    }
    batch->rows = pass->chosen_rows.items;
    batch->count = kept;
    return true;
}
