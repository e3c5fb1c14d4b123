// Subscribes to the CUDA runtime and the driver, and prints what comes. With an argument, only after CUDA has started.
#include <warptape/warptape.h>

#include "common.cuh"

__global__ void add(unsigned *counter) { atomicAdd(counter, 1); }

// As cudaMalloc_v3020_params, whose header nvcc may lack.
struct MallocParameters {
    void **pointer;
    size_t size;
};

static void must(wt_error *error) {
    if (!error) return;
    fprintf(stderr, "%s\n", error->message);
    exit(1);
}

static void on_call(void *slot, const wt_callback *call) {
    size_t bytes = 0;
    if (call->domain == WT_CALLBACK_RUNTIME && call->id == 20)
        bytes = static_cast<const MallocParameters *>(call->parameters)->size;
    printf("call%zu {\"domain\": %d, \"id\": %u, \"site\": %d, \"function\": \"%s\", \"correlation\": %lld, "
           "\"result\": %lld, \"name\": \"%s\", \"bytes\": %zu}\n",
           (size_t)slot, call->domain, call->id, call->site, call->function, (long long)call->correlation,
           (long long)call->result, call->name ? call->name : "", bytes);
}

static void receive(void *, const wt_activity *const *records, size_t count) {
    for (size_t i = 0; i < count; i++)
        printf("record0 {\"kind\": \"kernel\", \"name\": \"%s\", \"correlation\": %lld, \"occupancy\": %f}\n",
               records[i]->as.kernel.name, (long long)records[i]->correlation, records[i]->as.kernel.occupancy);
}

int main(int argc, char **) {
    if (argc > 1) new_counter();
    // A subscriber for each preset, under that preset's number.
    for (size_t preset = WT_PRESET_LAUNCHES; preset <= WT_PRESET_DRIVER; preset++) {
        const wt_subscriber_options options = {sizeof options, on_call, (void *)preset};
        wt_subscriber *subscriber;
        must(wt_subscriber_create(&options, &subscriber));
        must(wt_subscriber_select_preset(subscriber, (wt_callback_preset)preset, true));
        must(wt_subscriber_enable(subscriber));
    }
    const wt_listener_options options = {sizeof options, receive, nullptr, WT_ACTIVITY_KERNEL, 0, 0};
    wt_listener *listener;
    must(wt_listener_create(&options, &listener));

    unsigned *counter = new_counter();
    add<<<2, 96, 30000>>>(counter);
    read_counter(counter);
    void *vast;
    cudaGetErrorName(cudaMalloc(&vast, size_t{1} << 50));
    cudaGetLastError();
    CHECK(cudaFree(counter));

    int blocks, threads;
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 96, 30000));
    CHECK(cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerMultiProcessor, 0));
    printf("occupancy %f\n", blocks * 96.0 / threads);
}
