"""Loads the extension, and with it the process's one recorder."""

import atexit
import contextvars
import os

# More than a flat mapping holds, so that the trial also passes through the inner nodes of a tree.
_TRIAL_VARIABLES = 64


def _loaded_recorder() -> str | None:
    try:
        with open("/proc/self/maps", "rb") as maps:
            paths = [os.fsdecode(line.split(maxsplit=5)[-1].rstrip()) for line in maps]
    except OSError:
        return None
    return next((path for path in paths if os.path.basename(path).startswith("libwarptape.so")), None)


def _follow_tasks() -> None:
    entered = contextvars.Context()
    for _ in range(_TRIAL_VARIABLES):
        entered.run(contextvars.ContextVar[None]("trial").set, None)
    kinds = type.__subclasses__(object)
    node_types = tuple(kind for kind in kinds if kind.__name__.startswith("hamt") and kind.__module__ == "builtins")
    entered.run(recorder.follow_tasks, entered, contextvars.Context(), node_types)
    atexit.register(recorder.unfollow_tasks)


def _allow_async_with() -> None:
    """So that a scope can share a statement with a lock or a connection. Neither method suspends the task."""

    async def enter(scope: "recorder.Scope") -> None:
        scope.__enter__()

    async def leave(scope: "recorder.Scope", *exception: object) -> None:
        scope.__exit__(None, None, None)

    for name, method in (("__aenter__", enter), ("__aexit__", leave)):
        setattr(recorder.Scope, name, method)


try:
    from . import _recording as recorder
except ImportError as error:
    if "undefined symbol: wt_" not in str(error):
        raise
    raise ImportError(
        f"{_loaded_recorder() or 'the libwarptape.so that LD_LIBRARY_PATH leads to'} is older than this package, and a "
        "process can have only one recorder; launch the job with this package's own command, `python -m warptape`, "
        "or take that library out of CUDA_INJECTION64_PATH, LD_PRELOAD and LD_LIBRARY_PATH",
        name=error.name,
        path=error.path,
    ) from error

_follow_tasks()
_allow_async_with()

__all__ = ["recorder"]
