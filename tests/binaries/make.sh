#!/usr/bin/env bash
# Builds the files in this folder, with CUDA 13.0 on the path. They are kept so that the tests need no toolkit.
#
#   make.sh PTXAS    that of the wheel nvidia-cuda-nvcc-cu12 12.8, for the older ABI
set -euo pipefail
cd "$(dirname "$0")"

nvcc -ptx -arch=compute_80 kernels.cu -o kernels.ptx
sed -i 's/^\.version .*/.version 8.7/' kernels.ptx
"$1" -arch sm_80 kernels.ptx -o abi7-sm_80.cubin
"$1" -arch sm_90a kernels.ptx -o abi7-sm_90a.cubin
"$1" -arch sm_100a kernels.ptx -o abi8-sm_100a.cubin
ptxas -arch sm_100f kernels.ptx -o abi8-sm_100f.cubin

fatbinary --64 --create=lz4.fatbin --compress-all --compress-mode=speed \
    --image3=kind=elf,sm=80,file=abi7-sm_80.cubin --image3=kind=ptx,sm=80,file=kernels.ptx
fatbinary --64 --create=zstd.fatbin --compress-all --compress-mode=size \
    --image3=kind=elf,sm=90a,file=abi7-sm_90a.cubin --image3=kind=elf,sm=100f,file=abi8-sm_100f.cubin

wrap() { printf '.section .nv_fatbin, "a"\n.incbin "%s"\n' "$1" | as -o "$2"; }
wrap lz4.fatbin short.o
wrap zstd.fatbin a_member_with_a_long_name.o
as /dev/null -o host.o
rm -f kernels.ar
ar rcD kernels.ar short.o host.o a_member_with_a_long_name.o
rm ./*.o

nvcc -cubin -arch=sm_90 builds.cu -o before.cubin
nvcc -cubin -arch=sm_90 -DWORSE builds.cu -o after.cubin

# A line table names its files by their whole paths, and the tests expect these. The last needs Triton 3.9.
mkdir -p /tmp/lines
cp lines.{cu,h,py} /tmp/lines
nvcc -cubin -arch=sm_90 -lineinfo /tmp/lines/lines.cu -o lines.cubin
nvcc -cubin -arch=sm_80 -G /tmp/lines/lines.cu -o lines-debug.cubin
python3 /tmp/lines/lines.py lines-triton.cubin
