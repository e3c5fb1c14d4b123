#include "sources/nvidia/engines/compare.h"

enum { THREADS = 512 };

/* A block for each span: 16 bytes at a time if both sides are aligned, and the rest byte by byte. */
// clang-format off
static const char ptx[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".visible .entry " WT_COMPARE_KERNEL "(.param .u64 table, .param .u64 differs) {\n"
    "    .reg .u32 word, x, y;\n"
    "    .reg .u64 block, thread, threads, row, left, right, bytes, wide, at, step, p, q, a, b, c, d, seen;\n"
    "    .reg .pred yes;\n"
    "    mov.u32 word, %ctaid.x; cvt.u64.u32 block, word;\n"
    "    mov.u32 word, %tid.x; cvt.u64.u32 thread, word;\n"
    "    mov.u32 word, %ntid.x; cvt.u64.u32 threads, word;\n"
    "    ld.param.u64 row, [table]; mad.lo.u64 row, block, 24, row;\n"
    "    ld.global.u64 left, [row]; ld.global.u64 right, [row+8]; ld.global.u64 bytes, [row+16];\n"
    "    or.b64 p, left, right; and.b64 p, p, 15; setp.eq.u64 yes, p, 0;\n"
    "    and.b64 wide, bytes, 0xfffffffffffffff0; selp.b64 wide, wide, 0, yes;\n"
    "    mov.u64 seen, 0; shl.b64 at, thread, 4; shl.b64 step, threads, 4;\n"
    "vectors:\n"
    "    setp.ge.u64 yes, at, wide; @yes bra rest;\n"
    "    add.u64 p, left, at; add.u64 q, right, at;\n"
    "    ld.global.v2.u64 {a, b}, [p]; ld.global.v2.u64 {c, d}, [q];\n"
    "    xor.b64 a, a, c; xor.b64 b, b, d; or.b64 seen, seen, a; or.b64 seen, seen, b;\n"
    "    add.u64 at, at, step; bra vectors;\n"
    "rest:\n"
    "    add.u64 at, wide, thread;\n"
    "singles:\n"
    "    setp.ge.u64 yes, at, bytes; @yes bra done;\n"
    "    add.u64 p, left, at; add.u64 q, right, at;\n"
    "    ld.global.u8 x, [p]; ld.global.u8 y, [q];\n"
    "    xor.b32 x, x, y; cvt.u64.u32 a, x; or.b64 seen, seen, a;\n"
    "    add.u64 at, at, threads; bra singles;\n"
    "done:\n"
    "    setp.ne.u64 yes, seen, 0; barrier.red.or.pred yes, 0, yes; selp.u32 word, 1, 0, yes;\n"
    "    ld.param.u64 p, [differs]; mad.lo.u64 p, block, 4, p;\n"
    "    setp.eq.u64 yes, thread, 0; @yes st.global.u32 [p], word;\n"
    "    ret;\n"
    "}\n";
// clang-format on

bool wt_compare_spans(struct wt_engine_gpu *gpu, CUstream stream, CUdeviceptr table, size_t count,
                      CUdeviceptr differs) {
    CUmodule module;
    if (!gpu->compare && (wt_cuda.ModuleLoadData(&module, ptx) != CUDA_SUCCESS ||
                          wt_cuda.ModuleGetFunction(&gpu->compare, module, WT_COMPARE_KERNEL) != CUDA_SUCCESS))
        return false;
    return !count || wt_cuda.LaunchKernel(gpu->compare, (unsigned)count, 1, 1, THREADS, 1, 1, 0, stream,
                                          (void *[]){&table, &differs}, NULL) == CUDA_SUCCESS;
}
