"""A flight recorder and profiler for GPU programs."""

from typing import TYPE_CHECKING

from . import _dynamo, _library, errors
from ._control import Availability, Window, available, flush, trace
from ._record import Recording, record
from ._recording import Scope, counter, is_recording, mark, scope, step
from .errors import Error

__version__ = _library.recorder.version
_dynamo.register()

# `open` is left out, so that a star import does not hide the built-in one.
__all__ = [
    "Availability",
    "Error",
    "Recording",
    "Scope",
    "Window",
    "available",
    "counter",
    "errors",
    "flush",
    "is_recording",
    "mark",
    "record",
    "scope",
    "step",
    "trace",
]

# This module must have no __getattr__, which would keep CPython from specializing `warptape.scope`, and add a third to
# the cost of a scope.
if TYPE_CHECKING:
    from .tape import open as open
else:

    def open(path, **filters):
        """Opens a recording for reading. See warptape.tape.open, and the Tape that it returns."""
        from . import tape  # A job that only records has no need of the reading library.

        return tape.open(path, **filters)
