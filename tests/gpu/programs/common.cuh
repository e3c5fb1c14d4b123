// What the CUDA test programs share.
#pragma once

#include <cstdio>
#include <cstdlib>

#define CHECK(call) check((call), #call)

inline void check(cudaError_t status, const char *call) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(status));
    exit(1);
}

inline unsigned *new_counter() {
    unsigned *counter;
    CHECK(cudaMalloc(&counter, sizeof *counter));
    CHECK(cudaMemset(counter, 0, sizeof *counter));
    CHECK(cudaDeviceSynchronize());
    return counter;
}

inline unsigned read_counter(const unsigned *counter) {
    unsigned value;
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(&value, counter, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}
