"""Gives GPU work its origin: the Python line, and PyTorch's operator and module or JAX's jitted function.

`warptape.record(torch=True)` and `warptape record --torch` do this for you.
"""

import _thread
import atexit
import importlib
import os
import sys
from types import ModuleType

from . import _origins
from ._imports import after_import

__all__ = ["attach", "detach"]

# The name under which a launcher loads its own copy of this module. See _boot/sitecustomize.py.
_LAUNCHERS_COPY = "_warptape_launcher.origins"

_lock = _thread.RLock()
# For each attach that is in force, whether it asked for PyTorch.
_attached: list[bool] = []
_imported: dict[str, ModuleType] = {}
_followed: set[str] = set()
_ready = False


def attach(torch: bool = False) -> None:
    """Starts to attribute the work of the running recording, with `torch` to operators and modules too.

    It imports no framework, and follows one that is imported later. What cannot be done becomes a note on the tape.
    """
    if not isinstance(torch, bool):
        raise TypeError(f"torch must be True or False, not {torch!r}")
    # Two copies would each report every range and step.
    if (other := sys.modules.get(_LAUNCHERS_COPY)) and __name__ != _LAUNCHERS_COPY:
        other.attach(torch)
        return
    _origins.expect_recording()
    _attach(torch)


def detach() -> None:
    """Undoes the last `attach`, if there is one."""
    if (other := sys.modules.get(_LAUNCHERS_COPY)) and __name__ != _LAUNCHERS_COPY:
        other.detach()
        return
    with _lock:
        del _attached[-1:]
        _update()


def _attach(torch: bool) -> None:
    if not _prepare(object()):
        version = sys.version.split()[0]
        _origins.note(f"kernels have no origins: they need the main interpreter of Python 3.10 to 3.14, not {version}")
        return
    with _lock:
        depth = len(_attached)
        try:
            _attached.append(torch)
            _update()
        except BaseException:  # Such as KeyboardInterrupt, after which nobody would detach.
            del _attached[depth:]
            _update()
            raise


def _prepare(marker: object) -> bool:
    global _ready
    if not _ready and _origins.init(_prepare.__code__, marker):
        _ready = True
        _origins.hide(os.path.dirname(__file__))
        if library := getattr(os, "__file__", None):
            _origins.hide(os.path.dirname(library))
        atexit.register(_close)
        os.register_at_fork(after_in_child=_renew_lock)
        for framework in ("torch", "jax"):
            if sys.modules.get(framework):
                __import__(framework)  # Waits, if another thread is in the middle of it.
            after_import(framework, _on_import)
    return _ready


def _on_import(framework: ModuleType) -> None:
    with _lock:
        _imported[framework.__name__] = framework
        _update()


def _renew_lock() -> None:
    global _lock
    _lock = _thread.RLock()


def _close() -> None:
    # The recorder goes on asking, or it would note that this process had not been reached.
    with _lock:
        for framework in _followed:
            _switch(framework, False)
        _followed.clear()
        _imported.clear()
    _origins.close()


def _update() -> None:
    """Brings what is followed into line with what is asked for and imported. The lock is held."""
    if not _ready:
        return
    _origins.follow(bool(_attached))
    for framework, asked in (("torch", any(_attached)), ("jax", bool(_attached))):
        on = asked and framework in _imported
        if on != (framework in _followed):
            _followed.symmetric_difference_update([framework])
            _switch(framework, on)


def _switch(framework: str, on: bool) -> None:
    try:
        importlib.import_module(f"._{framework}", __package__).follow(_imported[framework], on)
    except Exception as error:  # A release that we do not know must not fail the job's import.
        if on:
            _origins.note(f"{framework}'s kernels have only their Python lines: {error!r:.300}")
