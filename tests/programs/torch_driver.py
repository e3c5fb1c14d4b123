"""Makes PyTorch on the CPU launch a kernel of `driver` in each aten::mm, and report memory as it does on a GPU."""

import ctypes

import driver
import torch


def _multiply(left, right):
    driver.launch()
    return (left[:, :, None] * right).sum(1)


_overrides = torch.library.Library("aten", "IMPL")
_overrides.impl("mm", _multiply, "CPU")
driver.init()


def linear():
    """A layer that is one aten::mm."""
    return torch.nn.Linear(2, 2, bias=False)


def report_memory(device, allocated, reserved):
    cuda = 1
    report = ctypes.CDLL("libc10.so")["_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"]
    report(None, *map(ctypes.c_int64, (0, allocated, reserved, device << 8 | cuda)))
