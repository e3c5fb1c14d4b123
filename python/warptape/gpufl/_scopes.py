"""Scopes, benchmark loops, and a bounded run of steps."""

import contextlib
from collections.abc import Iterable, Iterator
from threading import get_ident
from types import TracebackType
from typing import Any, TypeVar

from .. import scope as _scope
from . import _arguments, _lifecycle, _native
from ._options import ProfilingEngine

_Item = TypeVar("_Item")


class Scope:
    """`with Scope(name, tag):` names the GPU work launched inside. The tag is kept with that one range.

    `for i in Scope(name, repeat=10, warmup=3):` runs i from -3 to -1 inside "NAME_warmup", then 0 to 9 inside NAME.
    """

    __slots__ = ("_logged", "_name", "_plain", "_repeat", "_tag", "_warmup")

    def __init__(self, name: str, tag: str = "", *, repeat: int | None = None, warmup: int = 0) -> None:
        self._name, self._tag = _arguments.text("name", name), _arguments.text("tag", tag)
        self._repeat = None if repeat is None else _arguments.count("repeat", repeat)
        self._warmup = _arguments.count("warmup", warmup)
        self._plain = _scope(name, tag or None)
        # The scopes that gpufl's C side has begun for this object, by thread.
        self._logged: dict[int, list[int]] = {}

    def _begin(self, name: str, repeat: int = 0, warmup: int = 0) -> int:
        number: int = _native.function("scope_begin")(_native.encode(name), _native.encode(self._tag), repeat, warmup)
        return number

    def __enter__(self) -> "Scope":
        if _lifecycle.follows_scopes or self._repeat:
            self._logged.setdefault(get_ident(), []).append(self._begin(self._name, self._repeat or 0, self._warmup))
        else:
            self._plain.__enter__()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._logged and (numbers := self._logged.get(get_ident())):
            _native.function("scope_end")(numbers.pop())
        else:
            self._plain.__exit__(kind, error, trace)

    def __iter__(self) -> Iterator[int]:
        if self._repeat is None:
            raise TypeError("a Scope is iterable only with repeat=N; without it, use `with`")
        return self._benchmark(self._repeat)

    def _benchmark(self, repeat: int) -> Iterator[int]:
        if self._warmup:
            yield from self._rounds(f"{self._name}_warmup", range(-self._warmup, 0), 0)
        yield from self._rounds(self._name, range(repeat), self._warmup)

    def _rounds(self, name: str, indices: range, warmup: int) -> Iterator[int]:
        number = self._begin(name, len(indices), warmup)
        try:
            yield from indices
        finally:
            _native.function("scope_end")(number)


class TargetingRun:
    """What `targeting` gives. If no session started, it neither counts nor ends a loop."""

    def __init__(self, scope: str, tag: str, iters: int | None, warmup: int) -> None:
        self._name, self._tag = _arguments.text("scope", scope), _arguments.text("tag", tag)
        self._iters = None if iters is None else _arguments.count("iters", iters)
        self._warmup = _arguments.count("warmup", warmup)
        self._steps, self._started = 0, False

    @property
    def measured(self) -> int:
        """The steps that have ended, without those of the warm-up."""
        return max(self._steps - self._warmup, 0)

    @property
    def done(self) -> bool:
        """Whether all steps that were asked for have ended."""
        return self._started and self._iters is not None and self._steps >= self._warmup + self._iters

    @contextlib.contextmanager
    def step(self) -> Iterator["TargetingRun"]:
        """One step, in a scope until the run is done."""
        if self.done or not self._started:
            yield self
            return
        with Scope(f"{self._name}_warmup" if self._steps < self._warmup else self._name, self._tag):
            yield self
        self._steps += 1

    def steps(self, iterable: Iterable[_Item]) -> Iterator[_Item]:
        """Gives each item inside a `step`, and takes no more of them once the run is done."""
        for item in () if self.done else iterable:
            with self.step():
                yield item
            if self.done:
                break


@contextlib.contextmanager
def targeting(
    scope: str,
    *,
    iters: int | None = 20,
    warmup: int = 3,
    tag: str = "",
    engine: ProfilingEngine | str | None = None,
    **kwargs: Any,
) -> Iterator[TargetingRun]:
    """A session, with `kwargs` for `init`, of `warmup` steps under "SCOPE_warmup" and then `iters` under SCOPE."""
    run = TargetingRun(scope, tag, iters, warmup)
    if engine is not None:
        kwargs["profiling_engine"] = engine
    with _lifecycle.session(**kwargs) as run._started:
        yield run
