"""Launches kernels through the CUDA driver API, the same on a GPU and on the stand-ins. For scripts under test.

CUDA starts, on device 0, at the first call. Each call releases the GIL, as a framework's does.
"""

import ctypes
import functools
import threading
from ctypes import byref, c_size_t, c_uint64, c_void_p

KERNELS = ("empty", "other", "spin")
_PTX = b""".version 7.0
.target sm_75
.address_size 64
.visible .entry empty(.param .u64 argument) { ret; }
.visible .entry other(.param .u64 argument) { ret; }
.visible .entry spin(.param .u64 argument) {
    .reg .u64 now, end;
    .reg .pred early;
    ld.param.u64 end, [argument];
    mov.u64 now, %globaltimer;
    add.u64 end, end, now;
again:
    mov.u64 now, %globaltimer;
    setp.lt.u64 early, now, end;
    @early bra again;
    ret;
}
"""
_lock, _thread = threading.Lock(), threading.local()


@functools.cache
def _library():
    return ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    """Looks the function up each time, since `watch` can redirect it after CUDA has started."""
    if status := _library()[name](*arguments):
        raise RuntimeError(f"{name}: error {status}")


@functools.cache
def _start():
    context, module, kernels = c_void_p(), c_void_p(), {name: c_void_p() for name in KERNELS}
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", byref(module), _PTX)
    for name, function in kernels.items():
        call("cuModuleGetFunction", byref(function), module, name.encode())
    return context, kernels


def init():
    """Starts CUDA, and binds this thread to it."""
    if not hasattr(_thread, "kernels"):
        with _lock:
            context, _thread.kernels = _start()
        call("cuCtxSetCurrent", context)


def launch(kernel="empty", times=1, argument=0):
    init()
    value = c_uint64(argument)
    arguments = (c_void_p * 1)(ctypes.addressof(value))
    for _ in range(times):
        call("cuLaunchKernel", _thread.kernels[kernel], 1, 1, 1, 1, 1, 1, 0, None, arguments, None)


def spin(milliseconds):
    launch("spin", argument=int(milliseconds * 1e6))


def sync():
    init()
    call("cuCtxSynchronize")


def alloc(size):
    init()
    address = c_uint64()
    call("cuMemAlloc_v2", byref(address), c_size_t(size))
    return address.value


def free(address):
    init()
    call("cuMemFree_v2", c_uint64(address))


def upload(address, size):
    init()
    call("cuMemcpyHtoD_v2", c_uint64(address), bytes(size), c_size_t(size))
