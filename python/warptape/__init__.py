"""A flight recorder and profiler for GPU programs.

PYTEST_DONT_REWRITE: pytest would warn of a plugin's package that `warptape record --python` imported before it.
"""

from typing import TYPE_CHECKING

from . import _dynamo, _imports, _library, errors
from ._control import Availability, Window, available, flush, trace
from ._record import Recording, profile, record
from ._recording import Scope, counter, is_recording, mark, scope, step
from .errors import Error

__version__ = _library.recorder.version
_dynamo.register()

# `open` and `inspect` are left out, so that a star import does not hide Python's own.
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
    "profile",
    "record",
    "scope",
    "step",
    "trace",
]

# This module must have no __getattr__, which would keep CPython from specializing `warptape.scope`, and add a third to
# the cost of a scope.
if TYPE_CHECKING:
    from . import binary as binary
    from . import tape as tape
    from .binary import inspect as inspect
    from .tape import open as open
else:
    # A job that only records has no need of the reading library.
    tape = _imports.Deferred(f"{__name__}.tape")
    binary = _imports.Deferred(f"{__name__}.binary")

    def open(path, **filters):
        """Opens what `warptape report` can read, and gives a warptape.tape.Tape: its report, tables and plots.

        The filters are from_, to, start_ns, end_ns, run, process, rank, device, window, scope, name, module, operator
        and line. See warptape.tape.open.
        """
        return tape.open(path, **filters)

    def inspect(path, **options):
        """Reads the kernels of a CUDA binary or a saved listing, and gives a warptape.binary.Binary.

        The options are name, arch and nvdisasm. See warptape.binary.inspect.
        """
        return binary.inspect(path, **options)
