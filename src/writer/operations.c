#include "writer/operations.h"

#include <stdlib.h>
#include <string.h>

#include "base/sums.h"

enum { MAX_COMMUNICATORS = 1 << 10 };

static struct wt_builder *builder_of(const struct wt_operations *operations) { return operations->definitions.builder; }

void wt_operations_deinit(struct wt_operations *operations) {
    wt_definitions_deinit(&operations->definitions);
    wt_holdings_deinit(&operations->holdings);
    free(operations->communicators.items);
}

static uint64_t unless_zero(uint64_t value) { return value ? value : WT_ABSENT; }

static uint64_t shape_of(struct wt_operations *operations, const struct wt_operation_event *event) {
    const uint32_t *grid = event->launch.grid;
    const uint16_t *block = event->launch.block, cluster = event->launch.cluster;
    /* The oldest launch functions are not told the shape, and a cluster's may be compiled into the kernel. */
    const bool told = grid[0] || block[0];
    struct wt_shape shape = {
        .name = wt_definitions_name(&operations->definitions, event->launch.name),
        .grid_x = told ? grid[0] : WT_ABSENT,
        .grid_y = told ? grid[1] : WT_ABSENT,
        .grid_z = told ? grid[2] : WT_ABSENT,
        .block_x = told ? block[0] : WT_ABSENT,
        .block_y = told ? block[1] : WT_ABSENT,
        .block_z = told ? block[2] : WT_ABSENT,
        .cluster_x = unless_zero(cluster & 31),
        .cluster_y = unless_zero(cluster >> 5 & 31),
        .cluster_z = unless_zero(cluster >> 10 & 31),
        .registers = WT_ABSENT,
        .static_shared_bytes = WT_ABSENT,
        .dynamic_shared_bytes = told ? event->launch.shared_bytes : WT_ABSENT,
        .local_bytes = WT_ABSENT,
        .carveout_bytes = WT_ABSENT,
    };
    return wt_dictionary_add(&builder_of(operations)->dictionary, WT_KIND_SHAPE, &shape);
}

static void describe(struct wt_operations *operations, const struct wt_operation_event *event,
                     struct wt_operation *row) {
    struct wt_definitions *definitions = &operations->definitions;
    const bool ran = !row->failure && !row->captured;
    switch (row->category) {
    case WT_CATEGORY_LAUNCH:
        row->shape = shape_of(operations, event);
        row->kernels = ran;
        if (ran) wt_definitions_count(definitions, &definitions->launches, event->launch.name, 1);
        operations->launches += ran;
        break;
    case WT_CATEGORY_GRAPH_LAUNCH:
        if (ran && wt_definitions_list(definitions, event->replay.contents, row->start_ns))
            row->contents = event->replay.contents;
        if (row->contents) wt_definitions_count(definitions, &definitions->replays, row->contents, 1);
        row->kernels = ran ? event->replay.kernels : 0;
        operations->launches += ran;
        break;
    case WT_CATEGORY_SYNC:
    case WT_CATEGORY_STREAM_WAIT:
        row->awaited_stream = event->awaited.stream;
        row->awaited_sequence = event->awaited.sequence;
        break;
    case WT_CATEGORY_OTHER: break;
    default:
        /* Physical memory counts where it is created, and not again where it is mapped. */
        row->bytes = event->memory.step == WT_STEP_MAPPING ? WT_ABSENT : event->memory.bytes;
        row->address = event->memory.address;
        row->direction = event->memory.direction;
        row->memory = event->memory.kind;
        if (ran && (row->category == WT_CATEGORY_ALLOCATE || row->category == WT_CATEGORY_FREE))
            wt_holdings_apply(&operations->holdings, event, row);
    }
}

void wt_operations_add(struct wt_operations *operations, const struct wt_operation_event *event, uint64_t error) {
    struct wt_calls *calls = operations->calls;
    struct wt_operation row = {
        .start_ns = event->start_ns,
        .duration_ns = event->end_ns == WT_ABSENT ? WT_ABSENT : event->end_ns - event->start_ns,
        .function = wt_calls_function(calls, event->state.detail),
        .category = calls->functions[event->state.detail % WT_MAX_FUNCTIONS].category,
        .thread = event->state.thread,
        .scope = wt_scopes_current(calls->scopes, event->state),
        .result = event->result,
        .error = error,
        .failure = event->failure,
        .captured = event->captured,
        .stream = event->stream,
        .sequence = event->sequence,
        .checkpoint = event->checkpoint,
        .graph = event->graph,
        .bytes = WT_ABSENT,
        .address = WT_ABSENT,
        .awaited_stream = WT_ABSENT,
        .awaited_sequence = WT_ABSENT,
    };
    describe(operations, event, &row);
    wt_sum(&operations->kernels, row.kernels);
    operations->latest_ns = event->end_ns == WT_ABSENT ? event->start_ns : event->end_ns;
    wt_builder_add(builder_of(operations), WT_KIND_OPERATION, &row);
    if (operations->on_trouble && (row.failure == WT_FAILURE_OUT_OF_MEMORY || row.failure == WT_FAILURE_FAULT))
        operations->on_trouble(operations->context, &row);
}

void wt_operations_add_collective(struct wt_operations *operations, const struct wt_collective_event *event) {
    const struct wt_collective row = {
        event->time_ns,      wt_calls_function(operations->calls, event->state.detail),
        event->state.thread, wt_scopes_current(operations->calls->scopes, event->state),
        event->communicator, event->rank,
        event->ranks,        event->sequence,
        event->bytes,        event->root,
        event->peer,         event->stream,
        event->captured,
    };
    wt_builder_add(builder_of(operations), WT_KIND_COLLECTIVE, &row);
    if (row.sequence == WT_ABSENT || row.peer != WT_ABSENT) return;
    struct wt_collective *latest = operations->communicators.items;
    size_t i = operations->communicators.count;
    while (i && (latest[i - 1].communicator != row.communicator || latest[i - 1].rank != row.rank)) i--;
    if (i) {
        latest[i - 1] = row;
        return;
    }
    if (operations->communicators.count == MAX_COMMUNICATORS)
        memmove(latest, latest + 1, --operations->communicators.count * sizeof *latest);
    (void)WT_PUSH(&operations->communicators, row); /* the row itself is stored either way */
}

void wt_operations_carry_over(struct wt_operations *operations, const struct wt_dictionary *old) {
    struct wt_dictionary *dictionary = &builder_of(operations)->dictionary;
    wt_definitions_forget_stated(&operations->definitions);
    wt_holdings_carry_over(&operations->holdings, dictionary, old);
    for (size_t i = 0; i < operations->communicators.count; i++)
        wt_dictionary_import_row(dictionary, old, WT_KIND_COLLECTIVE, &operations->communicators.items[i]);
}
