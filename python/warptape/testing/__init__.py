"""Assertions on what a CUDA program does, and on its code. They need no pytest; `pytest_warptape` is the plugin."""

from ._cache import Cache, CacheEntry
from ._cmake import CMakeBuild, Compiler, Target
from ._events import Event, Events
from ._fingerprint import fingerprint
from ._graphs import Graph
from ._machine import Gpu, Machine, machine
from ._measurements import Measurements
from ._patterns import Pattern, like
from ._runs import Run, run
from ._scopes import Scope

__all__ = [
    "CMakeBuild",
    "Cache",
    "CacheEntry",
    "Compiler",
    "Event",
    "Events",
    "Gpu",
    "Graph",
    "Machine",
    "Measurements",
    "Pattern",
    "Run",
    "Scope",
    "Target",
    "fingerprint",
    "like",
    "machine",
    "run",
]
