"""Imports in any order: runs a function once the program has imported a module, or puts an import off."""

from __future__ import annotations

import _thread
import importlib
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Callback = Callable[[ModuleType], None]

_waiting: dict[str, list[Callback]] = {}


# Not threading.local: gevent has to patch that module before anyone imports it.
class _Finder(_thread._local):
    """Finds nothing itself. It stays on sys.meta_path, since to remove it could make another thread skip a finder."""

    busy = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _waiting or self.busy:
            return None
        self.busy = True
        try:
            spec = _ask_finders(name, path, target)
        finally:
            self.busy = False
        if spec is not None:
            _watch(spec)
        return spec


def _ask_finders(name: str, path: Sequence[str] | None, target: ModuleType | None) -> ModuleSpec | None:
    """importlib.util.find_spec would wait for the parent's import, while this thread has the lock that all need."""
    for finder in list(sys.meta_path):
        if hasattr(finder, "find_spec"):
            if (spec := finder.find_spec(name, path, target)) is not None:
                return spec
        elif hasattr(finder, "find_module") and finder.find_module(name, path):
            break  # A finder of the kind that Python 3.12 dropped keeps its module.
    return None


def _watch(spec: ModuleSpec) -> None:
    """The loader keeps its identity and type, which tools look at."""
    loader = spec.loader
    if loader is None or not hasattr(loader, "exec_module") or not hasattr(loader, "__dict__"):
        return
    execute = loader.exec_module

    def execute_and_call(module: ModuleType) -> None:
        execute(module)
        for callback in _waiting.pop(module.__name__, ()):
            callback(module)

    loader.exec_module = execute_and_call  # type: ignore[method-assign]


_finder = _Finder()


def after_import(name: str, callback: Callback) -> None:
    """Calls back now if the module is loaded, and else at the end of its import, which the callback must not fail."""
    if (module := sys.modules.get(name)) is not None:
        callback(module)
        return
    _waiting.setdefault(name, []).append(callback)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


class Deferred(ModuleType):
    """Stands for a submodule until its first use imports it, which also puts the real one in its place."""

    def __getattr__(self, name: str) -> Any:
        # Tools that search modules ask each for such names as __file__ and __wrapped__.
        if name.startswith("__") and name != "__all__":
            raise AttributeError(name)
        return getattr(importlib.import_module(self.__name__), name)

    def __dir__(self) -> list[str]:
        return dir(importlib.import_module(self.__name__))
