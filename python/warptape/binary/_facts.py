"""The small objects of `warptape inspect --json`, which docs/inspect.md defines. What a file does not give is None."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_Record = TypeVar("_Record", bound="DataclassInstance")


def build(kind: type[_Record], data: dict[str, Any], **others: Any) -> _Record:
    """Fills each field from the key of its name. Lists become tuples."""
    values = {field.name: data.get(field.name) for field in fields(kind)} | others
    return kind(**{name: tuple(value) if isinstance(value, list) else value for name, value in values.items()})


def build_all(kind: type[_Record], data: dict[str, Any], key: str) -> tuple[_Record, ...]:
    return tuple(build(kind, row) for row in data.get(key, ()))


@dataclass(frozen=True, slots=True)
class KernelName:
    name: str
    symbol: str


@dataclass(frozen=True, slots=True)
class Parameter:
    offset: int
    bytes: int


@dataclass(frozen=True, slots=True)
class Attribute:
    """A raw record of a kernel's .nv.info."""

    code: int
    name: str | None
    format: int
    values: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Symbol:
    index: int
    name: str
    value: int
    bytes: int
    type: str
    binding: str
    visibility: str
    section: str | None


@dataclass(frozen=True, slots=True)
class Note:
    """A tool that had a hand in a cubin."""

    tool: str | None
    version: str | None
    branch: str | None
    options: str | None
    object: str | None


@dataclass(frozen=True, slots=True)
class Occupancy:
    gpu: str
    block_threads: int
    dynamic_shared_bytes: int
    blocks_per_sm: int
    share: float  # from 0 to 1
    limiter: str | None
    obstacle: str | None  # why such a launch would fail


@dataclass(frozen=True, slots=True)
class Compatibility:
    """True if every kernel runs on that GPU."""

    arch: str
    runs: Literal["native", "jit", "partly", "none"]
    native: int  # kernels, as the next two
    jit: int
    none: int
    ptx_version: str | None
    missing: tuple[KernelName, ...]

    def __bool__(self) -> bool:
        return self.runs in ("native", "jit")
