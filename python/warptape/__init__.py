"""A flight recorder and profiler for GPU programs."""

import importlib
from typing import TYPE_CHECKING

from . import errors
from .errors import Error

# `open` is left out, so that a star import does not hide the built-in one.
__all__ = ["Error", "errors"]

if TYPE_CHECKING:
    from . import gpufl as gpufl
    from . import origins as origins
    from . import tape as tape
    from .tape import Tape as Tape
    from .tape import open as open
else:
    # Loaded at first use: a job that only records has no need of the reading library.
    _LAZY = {"gpufl": "gpufl", "origins": "origins", "tape": "tape", "Tape": "tape", "open": "tape"}

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = importlib.import_module(f".{_LAZY[name]}", __name__)
        globals()[name] = module if name == _LAZY[name] else getattr(module, name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *_LAZY})
