"""Keeps a scope from splitting the graphs of torch.compile, which drops it as it drops record_function."""

import contextlib
from types import ModuleType

from ._imports import after_import
from ._library import recorder


def _scope_when_compiled(name: object, tag: object = None) -> object:
    """Unlike a context manager of our own, this one lets PyTorch go on compiling after a graph break inside it."""
    return name if callable(name) else contextlib.nullcontext()


def _substitute(dynamo: ModuleType) -> None:
    # PyTorch has this from 2.5. Whatever goes wrong, the result is only a graph break, of which PyTorch warns.
    with contextlib.suppress(Exception):
        dynamo.substitute_in_graph(recorder.scope)(_scope_when_compiled)


def register() -> None:
    after_import("torch._dynamo", _substitute)
