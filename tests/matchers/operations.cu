// One operation a kernel, for tests/test_matchers_compiled.py.
#include <cstdint>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void
#define COPY(name, From, To)                                                                                           \
    KERNEL name(To *to, const From *from) { to[threadIdx.x] = from[threadIdx.x]; }
#define BINARY(name, Type, result)                                                                                     \
    KERNEL name(Type *data) {                                                                                          \
        Type a = data[0], b = data[1];                                                                                 \
        data[2] = result;                                                                                              \
    }
#define UNUSED(name, Type, call)                                                                                       \
    KERNEL name(Type *data, Type value) { call(data + threadIdx.x, value); }
#define USED(name, Type, call)                                                                                         \
    KERNEL name(Type *data, Type value) { *data = call(data + threadIdx.x, value); }

typedef unsigned long long u64;
struct alignas(32) Wide {
    double parts[4];
};

COPY(copy_u8, uint8_t, uint8_t)
COPY(copy_s16, int16_t, int32_t)
COPY(copy_32, float, float)
COPY(copy_64, double, double)
COPY(copy_128, float4, float4)
COPY(copy_256, Wide, Wide)
KERNEL copy_read_only(float *to, const float *from) { *to = __ldg(from + threadIdx.x); }
KERNEL copy_volatile(float *to, volatile float *from) { *to = from[threadIdx.x]; }
KERNEL copy_generic(float *data, bool near) {
    __shared__ float tile[64];
    float *either = near ? tile : data;
    either[threadIdx.x] = either[threadIdx.y];
}
KERNEL copy_shared(float *data) {
    __shared__ float tile[64];
    tile[threadIdx.x] = *data;
    __syncthreads();
    *data = tile[threadIdx.y + 1];
}
KERNEL copy_local(int *data, int i) {
    volatile int table[2];
    table[i] = i;
    *data = table[threadIdx.x];
}
__constant__ double constants[8];
KERNEL copy_constant(double *to) { *to = constants[threadIdx.x]; }

UNUSED(reduce_s32, int, atomicAdd)
UNUSED(reduce_u32, unsigned, atomicAdd)
UNUSED(reduce_u64, u64, atomicAdd)
UNUSED(reduce_f32, float, atomicAdd)
UNUSED(reduce_f64, double, atomicAdd)
UNUSED(reduce_max_s32, int, atomicMax)
UNUSED(reduce_max_u32, unsigned, atomicMax)
UNUSED(reduce_min_s64, long long, atomicMin)
UNUSED(reduce_or, int, atomicOr)
UNUSED(reduce_block, int, atomicAdd_block)
UNUSED(reduce_system, int, atomicAdd_system)
USED(atomic_s32, int, atomicAdd)
USED(atomic_f32, float, atomicAdd)
USED(atomic_f16x2, __half2, atomicAdd)
USED(atomic_exchange, u64, atomicExch)
KERNEL atomic_cas(int *data, int value) { *data = atomicCAS(data + threadIdx.x, value, 7); }
KERNEL atomic_generic(int **data, int value) { **data = atomicMax(data[1], value); }
KERNEL atomic_shared(int *data, int value) {
    __shared__ int counts[64];
    *data = atomicAdd(counts + threadIdx.x, value);
}

BINARY(add_f32, float, a + b)
BINARY(add_f64, double, a + b)
BINARY(multiply_f32, float, a *b)
BINARY(fma_f64, double, a *b + a)
BINARY(max_f32, float, fmaxf(a, b))
BINARY(add_f16, __half, __hadd(a, b))
BINARY(add_f16x2, __half2, __hadd2(a, b))
BINARY(multiply_f16, __half, __hmul(a, b))
BINARY(multiply_f16x2, __half2, __hmul2(a, b))
BINARY(fma_f16, __half, __hfma(a, b, a))
BINARY(fma_f16x2, __half2, __hfma2(a, b, a))
BINARY(max_f16, __half, __hmax(a, b))
BINARY(min_f16x2, __half2, __hmin2(a, b))
BINARY(add_bf16x2, __nv_bfloat162, __hadd2(a, b))
KERNEL add_immediate(int *data) { data[1] = data[0] + 5; }
BINARY(add_32, int, a + b)
BINARY(subtract_32, int, a - b)
BINARY(add_three, int, a + b + data[3])
BINARY(add_64, int64_t, a + b)
BINARY(add_128, __int128, a + b)
BINARY(add_two_64, longlong2, make_longlong2(a.x + b.x, a.y + b.y))
BINARY(shift_add, int, (a << 3) + b)
KERNEL move_32(int *data) { *data = 42; }

COPY(f32_to_f16, float, __half)
COPY(f16_to_f32, __half, float)
COPY(f32_to_f64, float, double)
COPY(f64_to_f32, double, float)
COPY(f32_to_s32, float, int)
COPY(f32_to_u32, float, unsigned)
COPY(f32_to_s64, float, int64_t)
COPY(f64_to_s32, double, int)
COPY(f64_to_u64, double, uint64_t)
COPY(s32_to_f32, int, float)
COPY(u32_to_f32, unsigned, float)
COPY(s64_to_f32, int64_t, float)
COPY(s32_to_f64, int, double)
COPY(u64_to_f64, uint64_t, double)

template <class Word, class Change> __device__ void update(Word *place, Change change) {
    Word seen = *place, expected;
    do {
        expected = seen;
        seen = atomicCAS(place, expected, change(expected));
    } while (seen != expected);
}
KERNEL loop_f32(int *data, float value) {
    update(data + threadIdx.x, [=](int old) { return __float_as_int(__int_as_float(old) + value); });
}
KERNEL loop_uniform(int *data, float value) {
    update(data, [=](int old) { return __float_as_int(__int_as_float(old) + value); });
}
KERNEL loop_f64(u64 *data, double value) {
    update(data + threadIdx.x, [=](u64 old) { return __double_as_longlong(__longlong_as_double(old) + value); });
}
KERNEL loop_complex(u64 *data, float2 value) {
    update(data + threadIdx.x, [=](u64 old) {
        u64 low = __float_as_uint(__uint_as_float(old) + value.x);
        return (u64)__float_as_uint(__uint_as_float(old >> 32) + value.y) << 32 | low;
    });
}
#if __CUDA_ARCH__ >= 900
KERNEL loop_128(__int128 *data, const __int128 *values) {
    __int128 value = values[threadIdx.x];
    update(data + threadIdx.x, [=](__int128 old) { return old + value; });
}
#endif
// The sum is made in the loop, but is not what the loop swaps in.
KERNEL loop_lock(int *locks, volatile float *total) {
    int seen = locks[threadIdx.x];
    do *total += 1;
    while ((seen = atomicCAS(locks + threadIdx.x, seen, 1)));
}
