from collections.abc import Callable
from contextvars import Context
from types import TracebackType
from typing import Any, SupportsFloat, SupportsIndex, TypeVar, final, overload

_F = TypeVar("_F", bound=Callable[..., Any])
# struct wt_recording: path, start_ns, end_ns and joined.
_Facts = tuple[str, int, int, bool]

version: str

@final
class Scope:
    """What warptape.scope() returns. It can be used again, inside itself, and by several threads."""

    def __enter__(self) -> None: ...
    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None, /
    ) -> None: ...
    async def __aenter__(self) -> None: ...
    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None, /
    ) -> None: ...
    def __call__(self, function: _F) -> _F: ...

@overload
def scope(name: str, tag: str | SupportsIndex | None = None) -> Scope:
    """A context manager or decorator that names the GPU work launched inside it, by this thread or task.

    The tag, such as a request's id, is stored with the range and does not split the report's tree.
    """

@overload
def scope(name: _F) -> _F:
    """A decorator that names the scope after the function."""

def mark(name: str) -> None:
    """Puts a named instant on the tape."""

def step(name: str | None = None) -> None:
    """Ends one step of the program's main loop, and begins the next."""

def counter(name: str, value: SupportsFloat) -> None:
    """Records the value that a quantity has from now on, such as a loss.

    The value is converted to a float only while recording.
    """

def is_recording() -> bool:
    """Whether this process is being recorded, by record() or by a launcher."""

# The rest is for the package. `start` and `stop` append to `facts` if they took effect, also when they raise.
def start(facts: list[_Facts], output: bytes | None, settings: tuple[bytes, ...], traced: bool, /) -> None: ...
def stop(facts: list[_Facts], /) -> None: ...
def flush() -> None: ...
def check_gpu() -> None: ...
def trace_begin(duration_ns: int, launches: int, /) -> None: ...
def trace_end() -> None: ...
def option_kinds() -> dict[str, str]:
    """The flags of `warptape record`, each a switch, text, size, duration, count or path."""

def parse_option(flag: str, text: bytes, argument: str, /) -> int:
    """The value of a duration, count or size, and else 0. A wrong text raises an error that begins with `argument`."""

def follow_tasks(entered: Context, unused: Context, node_types: tuple[type, ...], /) -> bool: ...
def unfollow_tasks() -> None: ...
