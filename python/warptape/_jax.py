"""Names the jitted function that is running. From Python 3.12 on; before that, calls go around `__call__`."""

import functools
import os
from typing import Any

from . import _origins


def follow(jax: Any, on: bool) -> None:
    function_type, theirs, ours = _prepare(jax)
    function_type.__call__ = ours if on else theirs


@functools.cache
def _prepare(jax: Any) -> tuple[Any, object, object]:
    _origins.hide(os.path.dirname(jax.__file__))
    function_type = type(jax.jit(lambda: None))
    return function_type, vars(function_type)["__call__"], _origins.wrap_jitted(function_type)
