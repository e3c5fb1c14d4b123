/* A program that records itself, with scopes, tags, steps, a counter and a trace window.
 *
 *   libraries=$(pkg-config --variable=libdir warptape)
 *   cc scopes.c -o scopes $(pkg-config --cflags --libs warptape) -ldl -Wl,-rpath,$libraries
 *   ./scopes run && warptape report run
 *
 * It looks up the CUDA driver when it runs, so it needs no toolkit, and without a GPU it records the rest.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warptape/warptape.h>

enum { STEPS = 20, FIRST_TRACED_STEP = 10, TRACED_STEPS = 5, SAMPLES = 100000 };

/* ---- The GPU: a kernel that runs for as many nanoseconds as it is told ---- */

static const char kernel_ptx[] = ".version 7.0\n.target sm_60\n.address_size 64\n"
                                 ".visible .entry spin(.param .u64 ns) {\n"
                                 "  .reg .u64 now, end;\n  .reg .pred early;\n"
                                 "  ld.param.u64 end, [ns];\n  mov.u64 now, %globaltimer;\n  add.u64 end, end, now;\n"
                                 "again:\n"
                                 "  mov.u64 now, %globaltimer;\n  setp.lt.u64 early, now, end;\n  @early bra again;\n"
                                 "  ret;\n}\n";

static struct {
    int (*cuInit)(unsigned flags);
    int (*cuDevicePrimaryCtxRetain)(void **context, int device);
    int (*cuCtxSetCurrent)(void *context);
    int (*cuModuleLoadData)(void **module, const void *image);
    int (*cuModuleGetFunction)(void **function, void *module, const char *name);
    int (*cuLaunchKernel)(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                          unsigned shared_bytes, void *stream, void **arguments, void **extra);
    int (*cuCtxSynchronize)(void);
    void *kernel; /* NULL without a GPU */
} gpu;

static bool look_up(void *driver, const char *name, void *function) {
    void *address = dlsym(driver, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

#define LOOK_UP(driver, name) look_up(driver, #name, &gpu.name)

static void open_gpu(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context, *module;
    if (!driver || !LOOK_UP(driver, cuInit) || gpu.cuInit(0) != 0) return;
    if (LOOK_UP(driver, cuDevicePrimaryCtxRetain) && LOOK_UP(driver, cuCtxSetCurrent) &&
        LOOK_UP(driver, cuModuleLoadData) && LOOK_UP(driver, cuModuleGetFunction) && LOOK_UP(driver, cuLaunchKernel) &&
        LOOK_UP(driver, cuCtxSynchronize) && gpu.cuDevicePrimaryCtxRetain(&context, 0) == 0 &&
        gpu.cuCtxSetCurrent(context) == 0 && gpu.cuModuleLoadData(&module, kernel_ptx) == 0)
        gpu.cuModuleGetFunction(&gpu.kernel, module, "spin");
}

static void launch(uint64_t ns) {
    void *arguments[] = {&ns};
    if (gpu.kernel) gpu.cuLaunchKernel(gpu.kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
}

/* ---- The program ---- */

static void check(struct wt_error *error) {
    if (!error) return;
    fprintf(stderr, "scopes: %s\n", error->message);
    wt_error_free(error);
    exit(1);
}

/* One more round of Leibniz's series for pi. */
static double refine(double sum, int step) {
    for (int i = step * SAMPLES; i < (step + 1) * SAMPLES; i++) sum += (i % 2 ? -4.0 : 4.0) / (2 * i + 1);
    return sum;
}

static double run_step(double sum, int step) {
    char tag[32];
    snprintf(tag, sizeof tag, "batch %d", step);
    const uint64_t whole = wt_scope_begin("step", tag);

    uint64_t part = wt_scope_begin("prepare", NULL);
    sum = refine(sum, step);
    wt_scope_end(part);

    part = wt_scope_begin("compute", NULL);
    for (int i = 0; i < 3; i++) launch(200000);
    if (gpu.kernel) gpu.cuCtxSynchronize();
    wt_scope_end(part);

    wt_scope_end(whole);
    return sum;
}

int main(int argc, char **argv) {
    struct wt_error *no_gpu = wt_gpu_check();
    if (no_gpu) printf("GPU work will not be traced: %s\n", no_gpu->message);

    /* Without the flag, all GPU work is traced. */
    const char *const settings[] = {"max-size=100M", NULL};
    const struct wt_start_options options = {
        .size = sizeof options, .output = argc > 1 ? argv[1] : NULL, .settings = settings, .flags = WT_START_UNTRACED};
    check(wt_start(&options));
    open_gpu();
    wt_mark("ready");

    double sum = 0;
    for (int step = 0; step < STEPS; step++) {
        /* Under `warptape record`, tracing is on already. */
        if (step == FIRST_TRACED_STEP && !no_gpu && gpu.kernel && !wt_is_tracing()) check(wt_trace_begin(0, 0));
        if (step == FIRST_TRACED_STEP + TRACED_STEPS) wt_trace_end();
        sum = run_step(sum, step);
        wt_counter_set("pi", sum);
        wt_step_end(NULL);
    }
    wt_error_free(no_gpu);

    struct wt_recording recording = {.size = sizeof recording};
    check(wt_stop(&recording));
    printf("recorded %s\n", recording.path);
    return 0;
}
