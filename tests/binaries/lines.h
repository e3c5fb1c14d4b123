__device__ __forceinline__ float twice(const float *p, int i) {
    return p[i] * 2.0f;
}

__device__ __forceinline__ float both(const float *p, int i) {
    float a = twice(p, i);
    return a + twice(p, i + 77);
}
