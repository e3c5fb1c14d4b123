/* What the HIP program of the tests can do. */
#include "scenes.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char scale[1], hang[1], fault[1];

__attribute__((constructor)) static void register_kernels(void) {
    standin_register(scale, "_Z5scalePf");
    standin_register(hang, "hang");
    standin_register(fault, "fault");
}

static hipError_t launch(const void *stub, unsigned threads, hipStream_t stream) {
    return hipLaunchKernel(stub, (dim3){1, 1, 1}, (dim3){threads, 1, 1}, NULL, 0, stream);
}

static void launch_many(int count, hipStream_t stream) {
    while (count--) CHECK(launch(scale, 64, stream));
}

static void work(void) {
    launch_many(100, NULL);
    CHECK(hipDeviceSynchronize());
    CHECK(hipGetLastError());
}

static void graph(void) {
    hipStream_t stream;
    hipGraph_t inner, outer;
    hipGraphExec_t exec;
    hipGraphNode_t node;
    hipFunction_t function;
    CHECK(hipStreamCreate(&stream));
    launch_many(1, stream);
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    launch_many(3, stream);
    CHECK(hipStreamEndCapture(stream, &inner));
    CHECK(hipGraphCreate(&outer, 0));
    CHECK(hipGraphAddEmptyNode(&node, outer, NULL, 0));
    CHECK(hipGraphAddChildGraphNode(&node, outer, NULL, 0, inner));
    CHECK(hipModuleGetFunction(&function, NULL, "gemm"));
    CHECK(hipGraphAddKernelNode(&node, outer, NULL, 0, &(hipKernelNodeParams){.func = function}));
    CHECK(hipGraphInstantiateWithFlags(&exec, outer, 0));
    CHECK(hipGraphLaunch(exec, stream));
    CHECK(hipGraphExecKernelNodeSetParams(exec, node, &(hipKernelNodeParams){.func = (void *)scale}));
    CHECK(hipGraphLaunch(exec, stream));
    CHECK(hipStreamSynchronize(stream));
}

/* As after <<<...>>>, it hears of each failure only by asking. */
static void failures(void) {
    void *memory, *rubbish = calloc(1, 1);
    work();
    (void)launch(hang, 2000, NULL);
    printf("error %s\n", hipGetErrorName(hipGetLastError()));
    (void)launch(rubbish, 64, NULL);
    printf("error %s\n", hipGetErrorName(hipGetLastError()));
    (void)hipSetDevice(9);
    printf("error %s\n", hipGetErrorName(hipGetLastError()));
    CHECK(hipMalloc(&memory, 1 << 30));
    CHECK(hipDeviceReset());
    CHECK(hipMalloc(&memory, 1 << 20));
    (void)hipMalloc(&memory, (size_t)1 << 40);
    printf("error %s\n", hipGetErrorName(hipGetLastError()));
    free(rubbish);
}

/* On the second GPU, from a thread whose own is the first. */
static void stall(void) {
    hipStream_t stream;
    int device;
    CHECK(hipSetDevice(1));
    CHECK(hipStreamCreate(&stream));
    CHECK(hipSetDevice(0));
    launch_many(70, stream);
    CHECK(launch(hang, 64, stream));
    launch_many(2, stream);
    CHECK(hipGetDevice(&device));
    printf("device %d\n", device);
    CHECK(hipStreamSynchronize(stream));
}

static void crash(void) {
    launch_many(3, NULL);
    CHECK(launch(fault, 64, NULL));
    if (hipDeviceSynchronize() != hipSuccess) exit(3);
}

static void count(void) { CHECK(hipGetDeviceCount(&(int){0})); }

static void cuda(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    CHECK(((hipError_t(*)(unsigned))dlsym(driver, "cuInit"))(0));
}

static void await_input(void) {
    puts("waiting");
    (void)getchar();
}

void play_scene(const char *name) {
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"calls", play_calls}, {"work", work},   {"graph", graph}, {"failures", failures}, {"stall", stall},
                  {"crash", crash},      {"count", count}, {"cuda", cuda},   {"wait", await_input}};
    size_t i = 0;
    while (strcmp(name, scenes[i].name) != 0) standin_require(++i < sizeof scenes / sizeof *scenes, "no such scene");
    scenes[i].play();
}
