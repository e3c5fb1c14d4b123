/* Kernels, copies, memsets, graphs, waits and allocations. */
#include <stdlib.h>
#include <string.h>

#include "formats/gpufl_codes.h"
#include "formats/gpufl_importing.h"

/* gpufl 0.1.x cuts these texts. */
enum { CUT_NAME_BYTES = 127, CUT_PATH_BYTES = 255 };
/* And it ends a batch here, so no detail lies further from the one before. */
enum { MAX_BATCH_ROWS = 2048 };

enum { TIME, DURATION, DEVICE, STREAM, CORRELATION, WORK_COLUMNS };

/* gpufl's own rows name no device, which leaves no doubt only where there is one. */
static struct wt_work work_of(const struct wt_gpufl_run *run, const uint64_t *cells) {
    return (struct wt_work){.start_ns = cells[TIME],
                            .duration_ns = cells[DURATION],
                            .device = cells[DEVICE] == WT_ABSENT && run->gpu_count == 1 ? 0 : cells[DEVICE],
                            .context = WT_ABSENT,
                            .stream = cells[STREAM],
                            .correlation = cells[CORRELATION]};
}

static struct wt_work work_of_record(const struct wt_gpufl_run *run, const struct wt_node *record) {
    return work_of(run, (uint64_t[]){wt_node_number(record, "start_ns"), wt_gpufl_duration_of(record),
                                     wt_node_number(record, "device_id"), wt_node_number(record, "stream_id"),
                                     wt_node_number(record, "corr_id")});
}

static bool is_timed(const uint64_t *cells) { return cells[DURATION] <= INT64_MAX - cells[TIME]; }

bool wt_gpufl_read_kernel(struct wt_gpufl_run *run, const uint64_t *cells) {
    enum { NAME = WORK_COLUMNS, DYNAMIC_SHARED, REGISTERS };
    if (!is_timed(cells)) return false;
    struct wt_gpufl_launch launch = {.row.work = work_of(run, cells)};
    memset(&launch.shape, 0xff, sizeof launch.shape);
    launch.shape.name = wt_gpufl_name_of(run, &run->kernel_names, cells[NAME]);
    launch.shape.dynamic_shared_bytes = cells[DYNAMIC_SHARED];
    launch.shape.registers = cells[REGISTERS];
    run->failed |= !WT_PUSH(&run->launches, launch);
    return true;
}

void wt_gpufl_settle_launches(struct wt_gpufl_run *run) {
    for (size_t i = 0; i < run->launches.count; i++) {
        struct wt_gpufl_launch *launch = &run->launches.items[i];
        launch->row.shape = wt_dictionary_add(&run->stream.builder.dictionary, WT_KIND_SHAPE, &launch->shape);
        wt_gpufl_add(run, WT_KIND_KERNEL, &launch->row);
    }
    free(run->launches.items);
    memset(&run->launches, 0, sizeof run->launches);
    run->next_launch = 0;
}

/* Details come in the order of their batch's rows, and the nodes of a graph share an id. */
static struct wt_gpufl_launch *find_launch(struct wt_gpufl_run *run, uint64_t correlation) {
    for (size_t ahead = 0; ahead < wt_min(run->launches.count, MAX_BATCH_ROWS); ahead++) {
        struct wt_gpufl_launch *launch = &run->launches.items[(run->next_launch + ahead) % run->launches.count];
        if (launch->row.work.correlation != correlation || launch->detailed) continue;
        run->next_launch += ahead + 1;
        return launch;
    }
    return NULL;
}

/* "(64,1,1)" */
static void read_dimensions(const char *text, uint64_t *x, uint64_t *y, uint64_t *z) {
    uint64_t *const targets[] = {x, y, z};
    for (size_t i = 0; i < WT_COUNT(targets) && *text == (i ? ',' : '('); i++) {
        char *end;
        const uint64_t value = strtoull(++text, &end, 10);
        if (end != text) *targets[i] = value;
        text = end;
    }
}

/* How much of a user_scope is scopes. The kernel's name follows them in most releases, and may itself hold a bar. */
static size_t scopes_length(const char *path, const char *kernel) {
    const size_t length = strlen(path), name_length = strlen(kernel);
    for (const char *bar = strchr(path, '|'); bar; bar = strchr(bar + 1, '|')) {
        const size_t rest = length - (size_t)(bar + 1 - path);
        const bool cut = rest < name_length ? length == CUT_PATH_BYTES : name_length == CUT_NAME_BYTES;
        if ((rest == name_length || cut) && memcmp(bar + 1, kernel, wt_min(rest, name_length)) == 0)
            return (size_t)(bar - path);
    }
    return length;
}

bool wt_gpufl_read_detail(struct wt_gpufl_run *run, const struct wt_node *record) {
    struct wt_gpufl_launch *launch = find_launch(run, wt_node_number(record, "corr_id"));
    /* Its batch may have been in a file that rotation has deleted. */
    if (!launch) return true;
    struct wt_shape *shape = &launch->shape;
    launch->detailed = true;
    read_dimensions(wt_node_text(record, "grid"), &shape->grid_x, &shape->grid_y, &shape->grid_z);
    read_dimensions(wt_node_text(record, "block"), &shape->block_x, &shape->block_y, &shape->block_z);
    shape->static_shared_bytes = wt_node_number(record, "static_shared");
    shape->local_bytes = wt_node_number(record, "local_mem_per_thread_bytes");
    const char *path = wt_node_text(record, "user_scope");
    const size_t length = scopes_length(path, wt_dictionary_string(&run->stream.builder.dictionary, shape->name));
    launch->row.work.scope = wt_gpufl_node_of(run, path, length);
    return true;
}

bool wt_gpufl_read_copy(struct wt_gpufl_run *run, const uint64_t *cells) {
    enum { BYTES = WORK_COLUMNS, KIND };
    static const enum wt_direction amd_kinds[] = {WT_DIRECTION_UNKNOWN, WT_DIRECTION_TO_DEVICE, WT_DIRECTION_TO_HOST,
                                                  WT_DIRECTION_ON_DEVICE, WT_DIRECTION_ON_HOST};
    if (!is_timed(cells)) return false;
    struct wt_copy copy = {work_of(run, cells), cells[BYTES], .from_device = WT_ABSENT, .to_device = WT_ABSENT};
    for (size_t i = 0; i < WT_COUNT(wt_gpufl_copy_kinds); i++)
        if (wt_gpufl_copy_kinds[i].code == cells[KIND]) copy.direction = wt_gpufl_copy_kinds[i].direction;
    if (run->amd && cells[KIND] < WT_COUNT(amd_kinds)) copy.direction = amd_kinds[cells[KIND]];
    wt_gpufl_add(run, WT_KIND_COPY, &copy);
    return true;
}

bool wt_gpufl_read_memset(struct wt_gpufl_run *run, const struct wt_node *record) {
    struct wt_memset fill = {work_of_record(run, record), wt_node_number(record, "bytes"), .value = WT_ABSENT};
    if (fill.work.duration_ns == WT_ABSENT) return false;
    const char *path = wt_node_text(record, "user_scope"), *call = strrchr(path, '|');
    fill.work.scope = wt_gpufl_node_of(run, path, call ? (size_t)(call - path) : strlen(path));
    wt_gpufl_add(run, WT_KIND_MEMSET, &fill);
    return true;
}

bool wt_gpufl_read_graph(struct wt_gpufl_run *run, const struct wt_node *record) {
    struct wt_graph graph = {.work = work_of_record(run, record)};
    if (graph.work.duration_ns == WT_ABSENT) return false;
    graph.work.graph = wt_node_number(record, "graph_id");
    wt_gpufl_add(run, WT_KIND_GRAPH, &graph);
    return true;
}

bool wt_gpufl_read_wait(struct wt_gpufl_run *run, const uint64_t *cells) {
    const uint64_t type = cells[2];
    if (!is_timed(cells)) return false;
    const char *function = type && type < WT_COUNT(wt_gpufl_waits) ? wt_gpufl_waits[type] : "(unknown wait)";
    const struct wt_call call = {
        .start_ns = cells[TIME],
        .duration_ns = cells[DURATION],
        .function = wt_import_string(&run->stream, function),
        .category = type == WT_GPUFL_STREAM_WAIT ? WT_CATEGORY_STREAM_WAIT : WT_CATEGORY_SYNC,
        .thread = WT_ABSENT,
        .correlation = cells[CORRELATION],
        .stream = cells[STREAM] == WT_GPUFL_NO_ID ? WT_ABSENT : cells[STREAM],
    };
    wt_gpufl_add(run, WT_KIND_CALL, &call);
    return true;
}

bool wt_gpufl_read_allocation(struct wt_gpufl_run *run, const uint64_t *cells) {
    enum { OPERATION = 1, KIND, ADDRESS, BYTES, ON_DEVICE, ON_STREAM, CAUSE };
    if (cells[OPERATION] != WT_GPUFL_ALLOCATE && cells[OPERATION] != WT_GPUFL_FREE) return false;
    struct wt_memory change = {.time_ns = cells[TIME],
                               .freed = cells[OPERATION] == WT_GPUFL_FREE,
                               .bytes = cells[BYTES],
                               .address = cells[ADDRESS],
                               .device = cells[ON_DEVICE],
                               .stream = cells[ON_STREAM],
                               .correlation = cells[CAUSE]};
    for (size_t i = 0; i < WT_COUNT(wt_gpufl_memory_kinds); i++) {
        if (wt_gpufl_memory_kinds[i].code != cells[KIND]) continue;
        change.memory = wt_gpufl_memory_kinds[i].memory;
        change.variable = wt_gpufl_memory_kinds[i].variable;
    }
    wt_gpufl_add(run, WT_KIND_MEMORY, &change);
    return true;
}
