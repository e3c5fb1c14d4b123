from collections.abc import Callable
from types import CodeType

def init(code: CodeType, first_argument: object, /) -> bool:
    """Takes the caller's own. False if this interpreter's frames cannot be read, and then only `note` may be used."""

def close() -> None:
    """At exit. No thread reads a frame or takes the GIL afterwards."""

def hide(folder: str, /) -> None:
    """Leaves its files out of origins, except packages that are installed under it."""

def follow(on: bool, /) -> None: ...
def expect_recording() -> None:
    """Without this, scopes and steps are held back until the process has used a GPU."""

def note(message: str, /) -> None: ...
def load_torch() -> str | None:
    """Why it cannot be followed, if so. It must succeed before the functions below, and each `init` runs once."""

def init_nodes(node: Callable[[object], object], gradient: object, sequence_number: int, /) -> bool:
    """Runs the node, to learn where PyTorch's records keep its number and thread."""

def init_modules(call: CodeType, module: type, cell: type, wrappers: dict[str, str], /) -> None: ...
def init_steps(wrapper: CodeType, index_of_self: int, /) -> None: ...
def init_memory() -> bool: ...
def follow_torch(on: bool, /) -> None: ...
def set_memory(device: int, allocated_bytes: int, reserved_bytes: int, /) -> None: ...
def wrap_jitted(function_type: type, /) -> object:
    """A `__call__` for JAX's type of jitted functions. It needs no PyTorch."""
