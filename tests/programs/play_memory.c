/* Commands for allocations, copies and memsets. */
#include "play.h"

#include <stdio.h>
#include <string.h>

enum { SCRATCH_BYTES = 1 << 20, MAX_ALLOCATIONS = 16 };
enum kind { DEVICE, PINNED, MANAGED, POOL, VIRTUAL, VIRTUAL_RELEASED };

static const char *const kinds[] = {"device", "pinned", "managed", "pool", "virtual", "virtual_released", NULL};

/* A stack, for one thread at a time. */
static struct allocation {
    enum kind kind;
    CUdeviceptr address;
    size_t bytes;
    CUmemGenericAllocationHandle handle;
} allocations[MAX_ALLOCATIONS];
static size_t allocation_count;

static void allocate_scratch(struct context *context) {
    if (context->pinned) return;
    for (size_t i = 0; i < COUNT_OF(context->scratch); i++) CHECK(cuMemAlloc(&context->scratch[i], SCRATCH_BYTES));
    CHECK(cuMemHostAlloc(&context->pinned, SCRATCH_BYTES, 0));
}

static void run_scratch(struct player *player, const struct step *step) { allocate_scratch(player->context); }

static void run_copy(struct player *player, const struct step *step) {
    enum { PAGEABLE_IN, PAGEABLE_OUT, PINNED_IN, PINNED_OUT, ON_DEVICE, BLOCKING_IN, BLOCKING_OUT, INFERRED };
    static const char *const routes[] = {"pageable_in", "pageable_out", "pinned_in", "pinned_out", "on_device",
                                         "blocking_in", "blocking_out", "inferred",  NULL};
    static char pageable[SCRATCH_BYTES];
    struct context *context = player->context;
    CUstream stream = player->launch.hStream;
    int route = play_choice(step->argument[0], routes);
    size_t bytes = play_index(step->argument[1], SCRATCH_BYTES + 1);
    allocate_scratch(context);
    void *host = route == PINNED_IN || route == PINNED_OUT ? context->pinned : pageable;
    if (route == ON_DEVICE)
        CHECK(cuMemcpyDtoDAsync(context->scratch[1], context->scratch[0], bytes, stream));
    else if (route == INFERRED)
        CHECK(cuMemcpyAsync(context->scratch[1], context->scratch[0], bytes, stream));
    else if (route == BLOCKING_IN)
        CHECK(cuMemcpyHtoD(context->scratch[0], host, bytes));
    else if (route == BLOCKING_OUT)
        CHECK(cuMemcpyDtoH(host, context->scratch[0], bytes));
    else if (route == PAGEABLE_IN || route == PINNED_IN)
        CHECK(cuMemcpyHtoDAsync(context->scratch[0], host, bytes, stream));
    else
        CHECK(cuMemcpyDtoHAsync(host, context->scratch[0], bytes, stream));
}

static void run_copy_to(struct player *player, const struct step *step) {
    struct context *from = player->context, *to = play_primary_context((int)play_number(step->argument[0]));
    CHECK(cuCtxSetCurrent(to->handle));
    allocate_scratch(to);
    CHECK(cuCtxSetCurrent(from->handle));
    allocate_scratch(from);
    CHECK(cuMemcpyPeerAsync(to->scratch[0], to->handle, from->scratch[0], from->handle,
                            play_index(step->argument[1], SCRATCH_BYTES + 1), player->launch.hStream));
}

static void run_memset(struct player *player, const struct step *step) {
    allocate_scratch(player->context);
    CHECK(cuMemsetD8Async(player->context->scratch[0], (unsigned char)play_number(step->argument[0]),
                          play_index(step->argument[1], SCRATCH_BYTES + 1), player->launch.hStream));
}

/* Memory whose handle is released while it is mapped lives on until it is unmapped. */
static void map_virtual(struct allocation *allocation, CUdevice device) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
    CHECK(cuMemAddressReserve(&allocation->address, allocation->bytes, 0, 0, 0));
    CHECK(cuMemCreate(&allocation->handle, allocation->bytes, &properties, 0));
    CHECK(cuMemMap(allocation->address, allocation->bytes, 0, allocation->handle, 0));
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CHECK(cuMemSetAccess(allocation->address, allocation->bytes, &access, 1));
    if (allocation->kind == VIRTUAL_RELEASED) CHECK(cuMemRelease(allocation->handle));
}

static void run_alloc(struct player *player, const struct step *step) {
    if (allocation_count == MAX_ALLOCATIONS) play_fail("alloc", "too many");
    struct allocation *made = &allocations[allocation_count++];
    *made = (struct allocation){play_choice(step->argument[0], kinds), .bytes = play_number(step->argument[1])};
    void *host = NULL;
    switch (made->kind) {
    case DEVICE: CHECK(cuMemAlloc(&made->address, made->bytes)); break;
    case PINNED: CHECK(cuMemHostAlloc(&host, made->bytes, 0)); break;
    case MANAGED: CHECK(cuMemAllocManaged(&made->address, made->bytes, CU_MEM_ATTACH_GLOBAL)); break;
    case POOL: CHECK(cuMemAllocAsync(&made->address, made->bytes, player->launch.hStream)); break;
    default: map_virtual(made, player->context->device); break;
    }
    if (host) made->address = (uintptr_t)host;
    printf("address %llu\n", made->address);
}

static struct allocation *newest(void) {
    if (!allocation_count) play_fail("memory", "nothing is allocated");
    return &allocations[allocation_count - 1];
}

static void run_free(struct player *player, const struct step *step) {
    struct allocation *last = newest();
    switch (last->kind) {
    case DEVICE:
    case MANAGED: CHECK(cuMemFree(last->address)); break;
    case PINNED: CHECK(cuMemFreeHost((void *)last->address)); break;
    case POOL: CHECK(cuMemFreeAsync(last->address, player->launch.hStream)); break;
    default: CHECK(cuMemUnmap(last->address, last->bytes)); break;
    }
    if (last->kind == VIRTUAL) CHECK(cuMemRelease(last->handle));
    allocation_count--;
}

static void run_touch(struct player *player, const struct step *step) {
    struct allocation *last = newest();
    memset((void *)last->address, 1, last->bytes);
    play_launch(player, "touch", last->address);
}

static void run_add(struct player *player, const struct step *step) { play_launch(player, "add", newest()->address); }

static void run_value(struct player *player, const struct step *step) {
    unsigned long long value = 0;
    CHECK(cuMemcpyDtoH(&value, newest()->address, sizeof value));
    printf("value %llu\n", value);
}

static void run_bad_alloc(struct player *player, const struct step *step) {
    CUdeviceptr address;
    printf("error %d\n", DRIVER(cuMemAlloc(&address, (size_t)1 << 42)));
}

static void run_query(struct player *player, const struct step *step) {
    size_t available, total;
    CHECK(cuMemGetInfo(&available, &total));
}

const struct command memory_commands[] = {
    {"copy", 2, USES_CUDA, run_copy},           /* ROUTE BYTES; pageable_out blocks until the stream is idle */
    {"copy_to", 2, USES_CUDA, run_copy_to},     /* DEVICE BYTES */
    {"memset", 2, USES_CUDA, run_memset},       /* VALUE BYTES */
    {"scratch", 0, USES_CUDA, run_scratch},     /* allocates what those three need, as they cannot in a capture */
    {"alloc", 2, USES_CUDA, run_alloc},         /* KIND BYTES: prints the address */
    {"free", 0, USES_CUDA, run_free},           /* the newest allocation */
    {"touch", 0, USES_CUDA, run_touch},         /* writes the newest allocation from the host, then from a kernel */
    {"add", 0, USES_CUDA, run_add},             /* a kernel that counts in the newest allocation */
    {"value", 0, USES_CUDA, run_value},         /* prints that count */
    {"bad_alloc", 0, USES_CUDA, run_bad_alloc}, /* prints the driver's refusal */
    {"query", 0, USES_CUDA, run_query},         /* a call that does no work: cuMemGetInfo */
    {0},
};
