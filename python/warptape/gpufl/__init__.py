"""gpufl's Python interface, on warptape: `from warptape import gpufl`. docs/gpufl.md says what differs."""

import importlib
from typing import TYPE_CHECKING

from .. import __version__ as __version__
from ._cleaning import clean_logs
from ._counters import Counter, counter, tick
from ._lifecycle import (
    deep_window,
    deep_window_active,
    deep_window_close,
    init,
    session,
    shutdown,
    system_start,
    system_stop,
)
from ._options import BackendKind, InitOptions, ProfilingEngine
from ._scopes import Scope, TargetingRun, targeting
from ._upload import UploadResult, upload_logs

# Without the submodules, so that a star import does not hide the real `torch`.
__all__ = [
    "BackendKind",
    "Counter",
    "InitOptions",
    "ProfilingEngine",
    "Scope",
    "TargetingRun",
    "UploadResult",
    "clean_logs",
    "counter",
    "deep_window",
    "deep_window_active",
    "deep_window_close",
    "init",
    "session",
    "shutdown",
    "system_start",
    "system_stop",
    "targeting",
    "tick",
    "upload_logs",
]

if TYPE_CHECKING:
    from . import analyzer as analyzer
    from . import cupy as cupy
    from . import jax as jax
    from . import numba as numba
    from . import report as report
    from . import torch as torch
    from . import triton as triton
    from . import viz as viz
else:
    _SUBMODULES = ("analyzer", "cupy", "jax", "numba", "report", "torch", "triton", "viz")

    def __getattr__(name):
        if name not in _SUBMODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return importlib.import_module(f".{name}", __name__)

    def __dir__():
        return sorted({*globals(), *_SUBMODULES})
