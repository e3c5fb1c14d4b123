"""What the submodules of all frameworks share."""

import contextlib
import threading
from collections.abc import Iterator

from .. import origins
from . import _arguments
from ._scopes import Scope


class Attachment:
    """Counts one submodule's attachments, so that a `detach` too many cannot end somebody else's."""

    def __init__(self, *, torch: bool) -> None:
        self._torch, self._count, self._lock = torch, 0, threading.Lock()

    def attach(self, max_stack_depth: int = 16) -> None:
        """Attributes GPU work to the Python line that launched it, until as many calls of `detach`.

        `max_stack_depth` has no effect: the program's own line is found however deep it lies.
        """
        _arguments.count("max_stack_depth", max_stack_depth)
        with self._lock:
            origins.attach(torch=self._torch)
            self._count += 1

    def detach(self) -> None:
        """Undoes one `attach`, if there is one."""
        with self._lock:
            if self._count:
                self._count -= 1
                origins.detach()

    @contextlib.contextmanager
    def profile(self, name: str | None = None) -> Iterator[None]:
        """`attach` and `detach` around a block, and a Scope if there is a name."""
        with contextlib.ExitStack() as stack:
            self.attach()
            stack.callback(self.detach)
            if name is not None and _arguments.text("name", name):
                stack.enter_context(Scope(name))
            yield
