// Kernels with one fault each, and a healthy one. A comment with the finding's rule marks the line at fault.
//
// Usage: slow_kernels [fixed] [KERNEL...]. Each is launched once, and its results are checked. With `fixed`, the two
// kernels that are templates run without their fault.
#include "common.cuh"

#include <cstring>
#include <cuda_fp16.h>
#include <vector>

constexpr unsigned kBlock = 256, kWarp = 32;
constexpr unsigned kSide = 4096, kDepth = 1024;
constexpr unsigned kTileRounds = 128, kPathRounds = 512, kCells = 96, kCellRounds = 16, kLeaderRounds = 2048;
constexpr unsigned kRowsEach = 8, kPairsEach = 4;

__device__ static unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__host__ __device__ inline unsigned stir(unsigned x, unsigned factor, unsigned shift) {
    return (x ^ x >> shift) * factor;
}

template <unsigned kShift> __host__ __device__ inline unsigned walk(unsigned x, unsigned rounds) {
#pragma unroll 8
    for (unsigned i = 0; i < rounds; i++) x = stir(x, 2 * kShift + 1664525, kShift);
    return x;
}

// Neighbouring threads take neighbouring rows, where they should take neighbouring columns.
template <bool kFixed> __global__ void strided(const unsigned *in, unsigned *out) {
    const unsigned i = thread_index();
    const unsigned from = kFixed ? i : i % kSide * kSide + i / kSide;
    const unsigned value = in[from]; // uncoalesced_access
    out[i] = value;
}

// A column of a tile that is 32 words wide lies in one bank.
template <bool kFixed> __global__ void columns(const unsigned *in, unsigned *out, unsigned rounds) {
    __shared__ unsigned tile[kWarp][kWarp + kFixed];
    const unsigned lane = threadIdx.x % kWarp;
    for (unsigned row = threadIdx.x / kWarp; row < kWarp; row += kBlock / kWarp)
        tile[row][lane] = in[row * kWarp + lane];
    __syncthreads();
    unsigned sum = 0;
    for (unsigned i = 0; i < rounds; i++) {
        sum = sum * 3 + tile[lane][(i + blockIdx.x) % kWarp]; // bank_conflicts
    }
    out[thread_index()] = sum;
}

__host__ __device__ inline unsigned take_path(unsigned i, unsigned x, unsigned rounds) {
    switch (i % 4) { // divergence
    case 0: return walk<7>(x, rounds);
    case 1: return walk<11>(x, rounds);
    case 2: return walk<13>(x, rounds);
    default: return walk<17>(x, rounds);
    }
}

__global__ void forked(const unsigned *in, unsigned *out, unsigned rounds) {
    const unsigned i = thread_index();
    out[i] = take_path(i, in[i], rounds);
}

__host__ __device__ inline unsigned juggle(unsigned seed, unsigned rounds) {
    unsigned cells[kCells], sum = 0;
#pragma unroll
    for (unsigned k = 0; k < kCells; k++) cells[k] = seed + k;
#pragma unroll 1
    for (unsigned i = 0; i < rounds; i++) {
#pragma unroll
        for (unsigned k = 0; k < kCells; k++) cells[k] = cells[k] * cells[(k + 49) % kCells] + i; // register_spills
    }
#pragma unroll
    for (unsigned k = 0; k < kCells; k++) sum += cells[k];
    return sum;
}

// The bounds leave 64 registers for 96 live values.
__global__ void __launch_bounds__(kBlock, 4) crowded(const unsigned *in, unsigned *out, unsigned rounds) {
    const unsigned i = thread_index();
    out[i] = juggle(in[i], rounds);
}

// One warp of 32 works, and the others wait for it.
__global__ void lopsided(const unsigned *in, unsigned *out, unsigned rounds) {
    __shared__ unsigned keys[kWarp];
    const unsigned i = thread_index();
    if (threadIdx.x < kWarp) keys[threadIdx.x] = walk<15>(in[i], rounds);
    __syncthreads(); // barrier_waits
    out[i] = keys[threadIdx.x % kWarp] + i;
}

// A matrix product in half precision, on the ordinary cores. Rows of b and c are in pairs.
__global__ void by_hand(const half2 *a, const half2 *b, half2 *c) {
    const unsigned row = (blockIdx.y * blockDim.y + threadIdx.y) * kRowsEach;
    const unsigned pair = blockIdx.x * kWarp * kPairsEach + threadIdx.x;
    half2 sums[kRowsEach][kPairsEach] = {};
    for (unsigned k = 0; k < kDepth; k += 2) {
        half2 even[kPairsEach], odd[kPairsEach];
        for (unsigned p = 0; p < kPairsEach; p++) {
            even[p] = b[k * (kSide / 2) + pair + p * kWarp];
            odd[p] = b[(k + 1) * (kSide / 2) + pair + p * kWarp];
        }
        for (unsigned r = 0; r < kRowsEach; r++) {
            const half2 both = a[((row + r) * kDepth + k) / 2], low = __low2half2(both), high = __high2half2(both);
            for (unsigned p = 0; p < kPairsEach; p++)
                sums[r][p] = __hfma2(high, odd[p], __hfma2(low, even[p], sums[r][p])); // idle_tensor_cores
        }
    }
    for (unsigned r = 0; r < kRowsEach; r++)
        for (unsigned p = 0; p < kPairsEach; p++) c[(row + r) * (kSide / 2) + pair + p * kWarp] = sums[r][p];
}

// It is launched with four blocks.
__global__ void lonely(const unsigned *in, unsigned *out, unsigned count) {
    for (unsigned i = thread_index(); i < count; i += gridDim.x * blockDim.x) out[i] = in[i] + 1; // low_parallelism
}

__global__ void healthy(const uint4 *in, uint4 *out) {
    const unsigned i = thread_index();
    const uint4 x = in[i];
    out[i] = make_uint4(x.x + 1, x.y + 1, x.z + 1, x.w + 1);
}

template <typename T> struct Buffer {
    T *on_device;
    std::vector<T> on_host;

    template <typename Fill> Buffer(size_t count, Fill fill) : on_host(count) {
        for (size_t i = 0; i < count; i++) on_host[i] = fill(i);
        CHECK(cudaMalloc(&on_device, count * sizeof(T)));
        CHECK(cudaMemcpy(on_device, on_host.data(), count * sizeof(T), cudaMemcpyHostToDevice));
    }
    ~Buffer() { cudaFree(on_device); }

    // A prime step reaches every lane and block, and spares the host most of the work.
    template <typename Expected> bool holds(Expected expected) {
        CHECK(cudaGetLastError());
        CHECK(cudaMemcpy(on_host.data(), on_device, on_host.size() * sizeof(T), cudaMemcpyDeviceToHost));
        for (size_t i = 0; i < on_host.size(); i += 251)
            if (on_host[i] != expected(i)) return false;
        return true;
    }
};

static unsigned input(unsigned i) { return i * 2654435761u + 1; }

template <typename Launch, typename Expected> static bool maps(unsigned count, Launch launch, Expected expected) {
    Buffer<unsigned> in(count, input), out(count, [](size_t) { return 0u; });
    launch(in.on_device, out.on_device, count);
    return out.holds(expected);
}

#define LAUNCH(...) [=](const unsigned *in, unsigned *out, unsigned count) { __VA_ARGS__; }

static bool run_strided(bool fixed) {
    const auto kernel = fixed ? strided<true> : strided<false>;
    return maps(kSide * kSide, LAUNCH(kernel<<<count / kBlock, kBlock>>>(in, out)),
                [=](unsigned i) { return input(fixed ? i : i % kSide * kSide + i / kSide); });
}

static bool run_columns(bool fixed) {
    const auto kernel = fixed ? columns<true> : columns<false>;
    return maps(1 << 20, LAUNCH(kernel<<<count / kBlock, kBlock>>>(in, out, kTileRounds)), [](unsigned i) {
        unsigned sum = 0;
        for (unsigned k = 0; k < kTileRounds; k++) sum = sum * 3 + input(i % kWarp * kWarp + (k + i / kBlock) % kWarp);
        return sum;
    });
}

static bool run_forked(bool) {
    return maps(1 << 21, LAUNCH(forked<<<count / kBlock, kBlock>>>(in, out, kPathRounds)),
                [](unsigned i) { return take_path(i, input(i), kPathRounds); });
}

static bool run_crowded(bool) {
    return maps(1 << 20, LAUNCH(crowded<<<count / kBlock, kBlock>>>(in, out, kCellRounds)),
                [](unsigned i) { return juggle(input(i), kCellRounds); });
}

static bool run_lopsided(bool) {
    return maps(1 << 22, LAUNCH(lopsided<<<count / 1024, 1024>>>(in, out, kLeaderRounds)),
                [](unsigned i) { return walk<15>(input(i / 1024 * 1024 + i % kWarp), kLeaderRounds) + i; });
}

// Sums of up to 1024 zeros and ones are exact in half precision.
static bool run_by_hand(bool) {
    const auto bit = [](size_t i) { return input(i) >> 31; };
    const auto fill = [=](size_t i) { return half(float(bit(i))); };
    Buffer<half> a(kSide * kDepth, fill), b(kDepth * kSide, fill), c(kSide * kSide, [](size_t) { return half(); });
    const dim3 block(kWarp, kBlock / kWarp), grid(kSide / 2 / kPairsEach / block.x, kSide / kRowsEach / block.y);
    by_hand<<<grid, block>>>((half2 *)a.on_device, (half2 *)b.on_device, (half2 *)c.on_device);
    return c.holds([=](size_t i) {
        unsigned sum = 0;
        for (unsigned k = 0; k < kDepth; k++) sum += bit(i / kSide * kDepth + k) * bit(k * kSide + i % kSide);
        return half(float(sum));
    });
}

static bool run_lonely(bool) {
    return maps(1 << 21, LAUNCH(lonely<<<4, kBlock>>>(in, out, count)), [](unsigned i) { return input(i) + 1; });
}

static bool run_healthy(bool) {
    return maps(1 << 26, LAUNCH(healthy<<<count / 4 / kBlock, kBlock>>>((const uint4 *)in, (uint4 *)out)),
                [](unsigned i) { return input(i) + 1; });
}

static const struct {
    const char *name;
    bool (*run)(bool fixed);
} kKernels[] = {
    {"strided", run_strided},   {"columns", run_columns}, {"forked", run_forked}, {"crowded", run_crowded},
    {"lopsided", run_lopsided}, {"by_hand", run_by_hand}, {"lonely", run_lonely}, {"healthy", run_healthy},
};

int main(int argc, char **argv) {
    const bool fixed = argc > 1 && strcmp(argv[1], "fixed") == 0;
    const int first = 1 + fixed;
    int ran = 0;
    for (const auto &kernel : kKernels) {
        bool chosen = first == argc;
        for (int i = first; i < argc; i++) chosen |= strcmp(argv[i], kernel.name) == 0;
        if (!chosen) continue;
        if (!kernel.run(fixed)) {
            fprintf(stderr, "%s: wrong results\n", kernel.name);
            return 1;
        }
        printf("%s ok\n", kernel.name);
        ran++;
    }
    if (ran >= argc - first) return 0;
    fputs("usage: slow_kernels [fixed] [KERNEL...]\n", stderr);
    return 2;
}
