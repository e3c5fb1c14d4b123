/* Commands for contexts, streams, kernels and graphs. */
#include "play.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

/* Declared in cudaProfiler.h, which NVIDIA ships apart from the other headers. */
CUresult cuProfilerStart(void);
CUresult cuProfilerStop(void);

enum { MAX_CONTEXTS = 8, MAX_GRAPHS = 4, MAX_SPIN_MS = 3000 };

#define TEN_TIMES(text) text text text text text text text text text text
#define LONG_NAME "long_" TEN_TIMES(TEN_TIMES(TEN_TIMES("name_"))) "end"
#define MANGLED_NAME "_ZN4demo5scaleIfLi4EEEvPT_"
#define ENTRY(name) ".visible .entry " name "(.param .u64 argument) "

/* Kernels by their name in scripts, and their symbols. Each takes one 64-bit argument. */
static const char *const kernel_names[] = {"empty", "other", "mangled", "long", "spin", "touch", NULL};
static const char *const kernel_symbols[] = {"empty", "other", MANGLED_NAME, LONG_NAME, "spin", "touch"};

/* clang-format off */
static const char ptx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ENTRY("empty") "{ ret; }\n"
    ENTRY("other") "{ ret; }\n"
    ENTRY(LONG_NAME) "{ ret; }\n"
    ENTRY(MANGLED_NAME) "{\n"
    "    .shared .align 8 .b8 tile[512];\n"
    "    .reg .u64 value;\n"
    "    ld.param.u64 value, [argument];\n"
    "    st.volatile.shared.u64 [tile], value;\n"
    "    ret;\n"
    "}\n"
    ENTRY("spin") "{\n"
    "    .reg .u64 now, end;\n"
    "    .reg .pred early;\n"
    "    ld.param.u64 end, [argument];\n"
    "    mov.u64 now, %globaltimer;\n"
    "    add.u64 end, end, now;\n"
    "again:\n"
    "    mov.u64 now, %globaltimer;\n"
    "    setp.lt.u64 early, now, end;\n"
    "    @early bra again;\n"
    "    ret;\n"
    "}\n"
    ENTRY("touch") "{\n"
    "    .reg .u64 address;\n"
    "    ld.param.u64 address, [argument];\n"
    "    st.u64 [address], address;\n"
    "    ret;\n"
    "}\n";
/* clang-format on */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct context contexts[MAX_CONTEXTS], *primary_contexts[MAX_CONTEXTS];
static size_t context_count;
static CUgraphExec graphs[MAX_GRAPHS];

/* Loads every kernel at once: loading one later would wait for a kernel that is spinning. Needs `lock`. */
static struct context *adopt(CUcontext handle, CUdevice device) {
    if (context_count == MAX_CONTEXTS) play_fail("context", "too many");
    struct context *context = &contexts[context_count++];
    *context = (struct context){.handle = handle, .device = device};
    CUmodule module;
    CHECK(cuCtxSetCurrent(handle));
    CHECK(cuModuleLoadData(&module, ptx));
    for (size_t i = 0; i < COUNT_OF(kernel_symbols); i++)
        CHECK(cuModuleGetFunction(&context->kernels[i], module, kernel_symbols[i]));
    return context;
}

struct context *play_primary_context(int ordinal) {
    if (ordinal >= MAX_CONTEXTS) play_fail("device", "too large");
    pthread_mutex_lock(&lock);
    if (!primary_contexts[ordinal]) {
        CUdevice device;
        CUcontext handle;
        CHECK(cuInit(0));
        CHECK(cuDeviceGet(&device, ordinal));
        CHECK(cuDevicePrimaryCtxRetain(&handle, device));
        primary_contexts[ordinal] = adopt(handle, device);
    }
    pthread_mutex_unlock(&lock);
    return primary_contexts[ordinal];
}

void play_bind(struct player *player) {
    if (player->bound) return;
    if (!player->context) player->context = play_primary_context(0);
    CHECK(cuCtxSetCurrent(player->context->handle));
    player->bound = true;
}

static void switch_context(struct player *player, struct context *context) {
    player->context = context;
    player->bound = false;
    player->launch.hStream = NULL;
    play_bind(player);
}

static void run_init(struct player *player, const struct step *step) {}

static void run_try_init(struct player *player, const struct step *step) { printf("init %d\n", cuInit(0)); }

static void run_device(struct player *player, const struct step *step) {
    switch_context(player, play_primary_context((int)play_number(step->argument[0])));
}

static void run_context(struct player *player, const struct step *step) {
    CUcontext handle;
    pthread_mutex_lock(&lock);
    CHECK(cuCtxCreate(&handle, NULL, 0, player->context->device));
    struct context *context = adopt(handle, player->context->device);
    pthread_mutex_unlock(&lock);
    switch_context(player, context);
}

static CUstream find_stream(struct context *context, const char *word) {
    size_t index = play_index(word, MAX_STREAMS);
    pthread_mutex_lock(&lock);
    if (index && !context->streams[index]) CHECK(cuStreamCreate(&context->streams[index], CU_STREAM_NON_BLOCKING));
    pthread_mutex_unlock(&lock);
    return context->streams[index];
}

static void run_stream(struct player *player, const struct step *step) {
    player->launch.hStream = find_stream(player->context, step->argument[0]);
}

static void run_shape(struct player *player, const struct step *step) {
    CUlaunchConfig *c = &player->launch;
    unsigned *fields[] = {&c->gridDimX,  &c->gridDimY,  &c->gridDimZ,      &c->blockDimX,
                          &c->blockDimY, &c->blockDimZ, &c->sharedMemBytes};
    for (size_t i = 0; i < COUNT_OF(fields); i++) *fields[i] = (unsigned)play_number(step->argument[i]);
}

static void run_cluster(struct player *player, const struct step *step) {
    player->cluster = (unsigned)play_number(step->argument[0]);
}

__attribute__((noinline)) void play_launch(struct player *player, const char *kernel, uint64_t argument) {
    CUfunction function = player->context->kernels[play_choice(kernel, kernel_names)];
    CUlaunchConfig c = player->launch;
    void *arguments[] = {&argument};
    if (!player->cluster) {
        CHECK(cuLaunchKernel(function, c.gridDimX, c.gridDimY, c.gridDimZ, c.blockDimX, c.blockDimY, c.blockDimZ,
                             c.sharedMemBytes, c.hStream, arguments, NULL));
        return;
    }
    CUlaunchAttribute cluster = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.clusterDim = {player->cluster, 1, 1}};
    c.attrs = &cluster;
    c.numAttrs = 1;
    CHECK(cuLaunchKernelEx(&c, function, arguments, NULL));
}

static void run_launch(struct player *player, const struct step *step) { play_launch(player, step->argument[0], 0); }

static void run_spin(struct player *player, const struct step *step) {
    play_launch(player, "spin", play_index(step->argument[0], MAX_SPIN_MS + 1) * 1000000);
}

static void run_bad_launch(struct player *player, const struct step *step) {
    uint64_t argument = 0;
    void *arguments[] = {&argument};
    printf("error %d\n", cuLaunchKernel(player->context->kernels[0], 1, 1, 1, 4096, 1, 1, 0, NULL, arguments, NULL));
}

static void launch_empty(void *player) { play_launch(player, "empty", 0); }

static void run_runtime_launch(struct player *player, const struct step *step) {
    void (*runtime)(void (*)(void *), void *) =
        (void (*)(void (*)(void *), void *))dlsym(RTLD_DEFAULT, "standin_runtime_launch");
    if (!runtime) play_fail("runtime_launch", "needs the stand-ins");
    runtime(launch_empty, player);
}

static void run_sync(struct player *player, const struct step *step) { CHECK(cuCtxSynchronize()); }

static void run_stream_sync(struct player *player, const struct step *step) {
    CHECK(cuStreamSynchronize(player->launch.hStream));
}

static void run_after(struct player *player, const struct step *step) {
    CUevent event;
    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    CHECK(cuEventRecord(event, find_stream(player->context, step->argument[0])));
    CHECK(cuStreamWaitEvent(player->launch.hStream, event, 0));
}

static void run_capture(struct player *player, const struct step *step) {
    CUgraphExec *executable = &graphs[play_index(step->argument[0], MAX_GRAPHS)];
    CUgraph graph;
    if (*executable) CHECK(cuGraphExecDestroy(*executable));
    CHECK(cuStreamBeginCapture(player->launch.hStream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    play_block(player, step->block);
    CHECK(cuStreamEndCapture(player->launch.hStream, &graph));
    CHECK(cuGraphInstantiate(executable, graph, 0));
    CHECK(cuGraphDestroy(graph));
}

static void run_replay(struct player *player, const struct step *step) {
    CHECK(cuGraphLaunch(graphs[play_index(step->argument[0], MAX_GRAPHS)], player->launch.hStream));
}

static void run_profile(struct player *player, const struct step *step) {
    CHECK(cuProfilerStart());
    play_block(player, step->block);
    CHECK(cuProfilerStop());
}

static void run_describe_kernel(struct player *player, const struct step *step) {
    CUfunction function = player->context->kernels[play_choice(step->argument[0], kernel_names)];
    int registers, shared, local;
    CHECK(cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function));
    CHECK(cuFuncGetAttribute(&shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function));
    CHECK(cuFuncGetAttribute(&local, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function));
    printf("kernel {\"registers\": %d, \"static_shared_bytes\": %d, \"local_bytes\": %d}\n", registers, shared, local);
}

static void run_describe_device(struct player *player, const struct step *step) {
    static const struct {
        const char *column;
        CUdevice_attribute attribute;
    } columns[] = {
        {"compute_major", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {"compute_minor", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {"l2_bytes", CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
        {"sm_count", CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {"warp_size", CU_DEVICE_ATTRIBUTE_WARP_SIZE},
        {"threads_per_sm", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
        {"blocks_per_sm", CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR},
        {"registers_per_sm", CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR},
        {"shared_bytes_per_sm", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR},
        {"reserved_shared_bytes", CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK},
        {"clock_khz", CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
        {"memory_clock_khz", CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE},
        {"memory_bus_bits", CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH},
    };
    CUdevice device = player->context->device;
    char name[256];
    size_t bytes;
    CUuuid uuid;
    CHECK(cuDeviceGetName(name, sizeof name, device));
    CHECK(cuDeviceTotalMem(&bytes, device));
    CHECK(cuDeviceGetUuid(&uuid, device));
    printf("device {\"device\": %d, \"name\": \"%s\", \"memory_bytes\": %zu", device, name, bytes);
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        int value;
        CHECK(cuDeviceGetAttribute(&value, columns[i].attribute, device));
        printf(", \"%s\": %d", columns[i].column, value);
    }
    printf(", \"uuid\": \"GPU");
    for (int i = 0; i < 16; i++)
        printf("%s%02x", i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", (unsigned char)uuid.bytes[i]);
    printf("\"}\n");
}

const struct command cuda_commands[] = {
    {"launch", 1, USES_CUDA, run_launch},                   /* KERNEL, with the chosen shape and stream */
    {"spin", 1, USES_CUDA, run_spin},                       /* MILLISECONDS, at most 3000 */
    {"bad_launch", 0, USES_CUDA, run_bad_launch},           /* prints the driver's refusal */
    {"runtime_launch", 0, USES_CUDA, run_runtime_launch},   /* `launch empty` inside cudaLaunchKernel */
    {"shape", 7, PLAIN, run_shape},                         /* GRID_X Y Z BLOCK_X Y Z SHARED_BYTES */
    {"cluster", 1, PLAIN, run_cluster},                     /* BLOCKS, or 0 for none */
    {"init", 0, USES_CUDA, run_init},                       /* only starts CUDA */
    {"try_init", 0, PLAIN, run_try_init},                   /* prints the result of cuInit */
    {"device", 1, PLAIN, run_device},                       /* ORDINAL: switches to its primary context */
    {"context", 0, USES_CUDA, run_context},                 /* switches to a new context on the same device */
    {"stream", 1, USES_CUDA, run_stream},                   /* NUMBER, or 0 for the default stream */
    {"after", 1, USES_CUDA, run_after},                     /* STREAM: the chosen stream waits for that one */
    {"sync", 0, USES_CUDA, run_sync},                       /* waits for the context */
    {"stream_sync", 0, USES_CUDA, run_stream_sync},         /* waits for the chosen stream */
    {"capture", 1, USES_CUDA | TAKES_BLOCK, run_capture},   /* GRAPH: captures the block and instantiates it */
    {"replay", 1, USES_CUDA, run_replay},                   /* GRAPH */
    {"profile", 0, USES_CUDA | TAKES_BLOCK, run_profile},   /* between cuProfilerStart and cuProfilerStop */
    {"describe_kernel", 1, USES_CUDA, run_describe_kernel}, /* KERNEL: prints its attributes as JSON */
    {"describe_device", 0, USES_CUDA, run_describe_device}, /* prints the device's as JSON */
    {0},
};
