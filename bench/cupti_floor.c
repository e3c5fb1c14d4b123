/* The least that tracing through CUPTI can cost: switch records on, count them, keep nothing.
 *
 *   FLOOR=kernels,launches CUDA_INJECTION64_PATH=$PWD/build/bench/libcupti_floor.so PROGRAM
 *
 * FLOOR is a list of:
 *   kernels    kernel, memcpy and memset records
 *   no_copies  leave out the memcpy and memset records, which makes CUPTI 13.0 leak on graphs with such nodes
 *   graphs     one record per graph launch, in place of one per node
 *   launches   driver API records, for launch calls alone
 *   api        every runtime and driver API record
 *   callback   an empty callback on each launch
 *   zeroed     hand CUPTI buffers that are already zero
 *   off        switch everything off again after 200 ms
 */
#include <cupti.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUFFER_BYTES = 4 << 20 };

static const CUpti_CallbackId launch_calls[] = {
    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
    CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch,
};
static const CUpti_ActivityKind device_kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMSET,
};
static atomic_ulong kernels, others;

/* The driver calls this when CUDA starts. */
__attribute__((visibility("default"))) int InitializeInjection(void);

static int wants(const char *word) {
    const char *list = getenv("FLOOR");
    return list && strstr(list, word);
}

static void check(CUptiResult result) {
    if (result == CUPTI_SUCCESS) return;
    fprintf(stderr, "floor: CUPTI error %d\n", result);
    _exit(1);
}

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *max_records) {
    *buffer = calloc(1, BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *max_records = 0;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    (void)context, (void)stream, (void)size;
    CUpti_Activity *record = NULL;
    while (cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
        record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? kernels++ : others++;
    free(buffer);
}

static void CUPTIAPI on_launch(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    (void)user, (void)domain, (void)id, (void)data;
}

static void *switch_off(void *unused) {
    (void)unused;
    usleep(200 * 1000);
    for (int i = 0; i < 3; i++) check(cuptiActivityDisable(device_kinds[i]));
    return NULL;
}

static void finish(void) {
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    fprintf(stderr, "floor: %lu kernel records, %lu others\n", atomic_load(&kernels), atomic_load(&others));
}

int InitializeInjection(void) {
    if (wants("zeroed")) {
        uint8_t yes = 1;
        size_t size = sizeof yes;
        check(cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &yes));
    }
    check(cuptiActivityRegisterCallbacks(give_buffer, take_buffer));
    const int kinds = !wants("kernels") ? 0 : wants("no_copies") ? 1 : 3;
    for (int i = 0; i < kinds; i++) check(cuptiActivityEnable(device_kinds[i]));
    for (int i = 0; i < 3 && wants("launches"); i++) check(cuptiActivityEnableDriverApi(launch_calls[i], 1));
    if (wants("graphs")) check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE));
    if (wants("api")) {
        check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME));
        check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DRIVER));
    }
    if (wants("callback")) {
        CUpti_SubscriberHandle subscriber;
        check(cuptiSubscribe(&subscriber, on_launch, NULL));
        for (int i = 0; i < 3; i++)
            check(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, launch_calls[i]));
    }
    if (wants("off")) {
        pthread_t thread;
        pthread_create(&thread, NULL, switch_off, NULL);
        pthread_detach(thread);
    }
    atexit(finish);
    return 1;
}
