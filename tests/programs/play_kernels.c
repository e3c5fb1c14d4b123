/* Commands that load and launch kernels. */
#include "play.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_SPIN_MS = 3000, OUT_OF_BOUNDS = 4096 };

#define TEN_TIMES(text) text text text text text text text text text text
#define LONG_NAME "long_" TEN_TIMES(TEN_TIMES(TEN_TIMES("name_"))) "end"
#define MANGLED_NAME "_ZN4demo5scaleIfLi4EEEvPT_"
#define ENTRY(name) ".visible .entry " name "(.param .u64 argument) "

/* Kernels by their name in scripts, and their symbols. Each takes one 64-bit argument. */
static const char *const kernel_names[] = {"empty", "other", "mangled", "long", "spin", "touch", "fault", "add", NULL};
static const char *const kernel_symbols[] = {"empty", "other", MANGLED_NAME, LONG_NAME,
                                             "spin",  "touch", "fault",      "add"};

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
    "}\n"
    ENTRY("add") "{\n"
    "    .reg .u64 address;\n"
    "    ld.param.u64 address, [argument];\n"
    "    red.add.u64 [address], 1;\n"
    "    ret;\n"
    "}\n"
    ENTRY("fault") "{\n"
    "    .reg .u64 address;\n"
    "    ld.param.u64 address, [argument];\n"
    "    st.global.u64 [address], address;\n"
    "    ret;\n"
    "}\n";
/* clang-format on */

/* A library's kernels are launched as they are, or through their functions. */
static const char *const sources[] = {"module", "library", "library_function", NULL};

struct code {
    enum source { MODULE, LIBRARY, LIBRARY_FUNCTION } source;
    CUmodule module;
    CUlibrary library;
};

static _Atomic uint64_t *tally;

static struct code load(enum source source) {
    struct code code = {.source = source};
    if (source == MODULE)
        CHECK(cuModuleLoadData(&code.module, ptx));
    else
        CHECK(cuLibraryLoadData(&code.library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    return code;
}

static CUfunction look_up(const struct code *code, const char *symbol) {
    CUfunction function = NULL;
    CUkernel kernel = NULL;
    if (code->source == MODULE)
        CHECK(cuModuleGetFunction(&function, code->module, symbol));
    else
        CHECK(cuLibraryGetKernel(&kernel, code->library, symbol));
    if (code->source == LIBRARY_FUNCTION) CHECK(cuKernelGetFunction(&function, kernel));
    return function ? function : (CUfunction)kernel;
}

/* All at once: loading one later would wait for a kernel that is spinning. */
static void load_kernels(struct context *context, enum source source) {
    struct code code = load(source);
    context->from_library = source == LIBRARY;
    for (size_t i = 0; i < COUNT_OF(kernel_symbols); i++) context->kernels[i] = look_up(&code, kernel_symbols[i]);
}

void play_load_kernels(struct context *context) { load_kernels(context, MODULE); }

CUfunction play_kernel(const struct player *player, const char *kernel) {
    return player->context->kernels[play_choice(kernel, kernel_names)];
}

static void run_kernels(struct player *player, const struct step *step) {
    load_kernels(player->context, play_choice(step->argument[0], sources));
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

static void run_style(struct player *player, const struct step *step) {
    player->style = play_choice(step->argument[0], (const char *[]){"plain", "ex", "cooperative", NULL});
}

static void run_tally(struct player *player, const struct step *step) {
    int file = open(step->argument[0], O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || ftruncate(file, sizeof *tally) != 0) play_fail("tally", strerror(errno));
    tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (tally == MAP_FAILED) play_fail("tally", strerror(errno));
    close(file);
}

__attribute__((noinline)) void play_launch(struct player *player, const char *kernel, uint64_t argument) {
    CUfunction function = play_kernel(player, kernel);
    CUlaunchConfig c = player->launch;
    void *arguments[] = {&argument};
    CUlaunchAttribute cluster = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.clusterDim = {player->cluster, 1, 1}};
    c.attrs = &cluster;
    c.numAttrs = player->cluster ? 1 : 0;
    if (player->cluster || player->style == STYLE_EX)
        CHECK(cuLaunchKernelEx(&c, function, arguments, NULL));
    else if (player->style == STYLE_COOPERATIVE)
        CHECK(cuLaunchCooperativeKernel(function, c.gridDimX, c.gridDimY, c.gridDimZ, c.blockDimX, c.blockDimY,
                                        c.blockDimZ, c.sharedMemBytes, c.hStream, arguments));
    else
        CHECK(cuLaunchKernel(function, c.gridDimX, c.gridDimY, c.gridDimZ, c.blockDimX, c.blockDimY, c.blockDimZ,
                             c.sharedMemBytes, c.hStream, arguments, NULL));
    if (tally) ++*tally;
}

static void run_fault(struct player *player, const struct step *step) { play_launch(player, "fault", OUT_OF_BOUNDS); }

static void run_transient(struct player *player, const struct step *step) {
    struct code code = load(play_choice(step->argument[0], sources));
    int kernel = play_choice(step->argument[1], kernel_names);
    CUfunction *slot = &player->context->kernels[kernel], lasting = *slot;
    *slot = look_up(&code, kernel_symbols[kernel]);
    play_launch(player, step->argument[1], 0);
    *slot = lasting;
    CHECK(cuCtxSynchronize());
    if (code.source == MODULE)
        CHECK(cuModuleUnload(code.module));
    else
        CHECK(cuLibraryUnload(code.library));
}

static void run_launch(struct player *player, const struct step *step) { play_launch(player, step->argument[0], 0); }

static void run_spin(struct player *player, const struct step *step) {
    play_launch(player, "spin", play_index(step->argument[0], MAX_SPIN_MS + 1) * 1000000);
}

static void run_bad_launch(struct player *player, const struct step *step) {
    uint64_t argument = 0;
    void *arguments[] = {&argument};
    printf("error %d\n",
           DRIVER(cuLaunchKernel(player->context->kernels[0], 1, 1, 1, 4096, 1, 1, 0, NULL, arguments, NULL)));
}

static void launch_empty(void *player) { play_launch(player, "empty", 0); }

static void run_runtime_launch(struct player *player, const struct step *step) {
    void (*runtime)(void (*)(void *), void *) =
        (void (*)(void (*)(void *), void *))dlsym(RTLD_DEFAULT, "standin_runtime_launch");
    if (!runtime) play_fail("runtime_launch", "needs the stand-ins");
    runtime(launch_empty, player);
}

static void run_describe_kernel(struct player *player, const struct step *step) {
    CUfunction function = play_kernel(player, step->argument[0]);
    int registers, shared, local;
    CHECK(cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function));
    CHECK(cuFuncGetAttribute(&shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function));
    CHECK(cuFuncGetAttribute(&local, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function));
    printf("kernel {\"registers\": %d, \"static_shared_bytes\": %d, \"local_bytes\": %d}\n", registers, shared, local);
}

const struct command kernel_commands[] = {
    {"launch", 1, USES_CUDA, run_launch},                   /* KERNEL, with the chosen shape and stream */
    {"spin", 1, USES_CUDA, run_spin},                       /* MILLISECONDS, at most 3000 */
    {"fault", 0, USES_CUDA, run_fault},                     /* a kernel that writes out of bounds */
    {"bad_launch", 0, USES_CUDA, run_bad_launch},           /* prints the driver's refusal */
    {"runtime_launch", 0, USES_CUDA, run_runtime_launch},   /* `launch empty` inside cudaLaunchKernel */
    {"shape", 7, PLAIN, run_shape},                         /* GRID_X Y Z BLOCK_X Y Z SHARED_BYTES */
    {"cluster", 1, PLAIN, run_cluster},                     /* BLOCKS, or 0 for none */
    {"style", 1, PLAIN, run_style},                         /* plain, ex or cooperative: the launch function */
    {"kernels", 1, USES_CUDA, run_kernels},                 /* SOURCE: loads them all again */
    {"transient", 2, USES_CUDA, run_transient},             /* SOURCE KERNEL: loads, launches, waits and unloads */
    {"tally", 1, PLAIN, run_tally},                         /* FILE: a 64-bit count of the launches that returned */
    {"describe_kernel", 1, USES_CUDA, run_describe_kernel}, /* KERNEL: prints its attributes as JSON */
    {0},
};
