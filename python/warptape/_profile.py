"""What the profiling engines measured. These are views of the report's JSON, which each has as `json`."""

from __future__ import annotations

import difflib
import json
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from . import _html_profile
from ._report_profile import Counts, Fault, Instruction, Judged, Measured, ProfiledKernel, Roofline, SourceLine
from ._status import counted, printable
from .errors import NotFoundError, UnavailableError, UsageError

if TYPE_CHECKING:
    from .tape import Tape

__tracebackhide__ = True

_LISTED = 8


def _listed(names: list[str]) -> str:
    return ", ".join(printable(name, 80) for name in names[:_LISTED]) + ", ..." * (len(names) > _LISTED)


class _Judged:
    """`self[name]` is a counter, by our key or NVIDIA's name."""

    json: Judged
    short_name: str
    _cause: str | None

    def __getitem__(self, name: str) -> float:
        if not isinstance(name, str):
            raise TypeError(f"a counter's name is a str such as 'ipc', not {type(name).__name__}")
        known = self.counters | self.metrics
        if name in known:
            return known[name]
        if not known:
            raise NotFoundError(f"{self.short_name} has no counters: {self._cause or 'add the counters engine'}")
        alike = "".join(f"did you mean {each!r}? If not, " for each in difflib.get_close_matches(name, known, 1, 0.8))
        raise NotFoundError(
            f"{self.short_name} has no {name!r}; {alike}add it to `metrics`, unless it is a ratio to something that "
            f"did not happen. It has {_listed(list(self.counters or known))}"
        )

    def __contains__(self, name: object) -> bool:
        return name in self.counters or name in self.metrics

    def __iter__(self) -> Iterator[str]:
        return iter(self.counters | self.metrics)

    @property
    def counters(self) -> dict[str, float]:
        """By our keys, with those that are worked out from others."""
        return self.json.get("counters", {})

    @property
    def metrics(self) -> dict[str, float]:
        """By NVIDIA's names."""
        return self.json.get("metrics", {})

    @property
    def counts(self) -> Counts:
        """The sass engine's sums over all instructions."""
        return self.json.get("counts", {})

    @property
    def bound(self) -> str | None:
        """What limits it, in a word such as "dram"."""
        return self.json.get("bound")

    @property
    def bottleneck(self) -> str | None:
        """The same in a sentence."""
        return self.json.get("bottleneck")

    @property
    def faults(self) -> list[Fault]:
        """What it does wrong, costliest first, with the line and the remedy."""
        return self.json.get("faults", [])

    @property
    def roofline(self) -> Roofline | None:
        return self.json.get("roofline")


class Measurement(_Judged):
    """Of one launch of `kernel`, or without that of one scope."""

    __module__ = "warptape.tape"
    json: Measured

    def __init__(self, found: Measured, kernel: Kernel | None) -> None:
        self.json, self.kernel, self._cause = found, kernel, found.get("no_counters") or found.get("reason")
        self.scope: str | None = found.get("scope")
        self.short_name = kernel.short_name if kernel else f"scope {self.scope}"
        self.grid: tuple[int, ...] | None = tuple(found.get("grid", ())) or None
        self.block: tuple[int, ...] | None = tuple(found.get("block", ())) or None

    def __repr__(self) -> str:
        launch = f"<<<{self.grid}, {self.block}>>>{f' in {self.scope}' * bool(self.scope)}" * bool(self.kernel)
        return f"<Measurement of {printable(self.short_name + launch, 200)}: {self.bottleneck or self.json['method']}>"

    def _repr_html_(self) -> str:
        return _html_profile.kernel_page(self.short_name, self.json, [], None)


class Kernel(_Judged):
    """One function of one cubin. Its counters are those of its first measurement, the launch with the most time."""

    __module__ = "warptape.tape"
    json: ProfiledKernel

    def __init__(self, tape: Tape, found: ProfiledKernel, short_name: str) -> None:
        self._tape, self.json, self._cause = tape, found, found.get("no_counters")
        self.name, self.symbol, self.short_name = found["name"], found["symbol"], short_name
        self.measurements = [Measurement(each, self) for each in found["measurements"]]

    @property
    def stalls(self) -> dict[str, int]:
        """PC samples by reason, most frequent first. `selected` means that the warp issued."""
        return self.json.get("stalls", {})

    @property
    def lines(self) -> list[SourceLine]:
        """Samples and counts by source line."""
        return self.json["lines"]

    @cached_property
    def _detailed(self) -> ProfiledKernel:
        kernels: list[ProfiledKernel] = json.loads(self._tape._instructions(self.symbol, True))["profile"]["kernels"]
        return next(k for k in kernels if (k["symbol"], k.get("cubin")) == (self.symbol, self.json.get("cubin")))

    @property
    def instructions(self) -> list[Instruction]:
        """The same by instruction. Without nvdisasm there is no `sass`, and only those that were seen are there."""
        return self._detailed["instructions"]

    @property
    def opcodes(self) -> Counter[str]:
        """Executions by warps for each opcode, such as "LDG". It needs the sass engine, and nvdisasm."""
        if not self.counts:
            raise NotFoundError(f"{self.short_name} has no instruction counts; add the sass engine")
        if cause := self._detailed.get("no_sass"):
            raise UnavailableError(f"{self.short_name} has no SASS: {cause}")
        executions: Counter[str] = Counter()
        for each in self.instructions:
            words = [word for word in each.get("sass", "?").split() if not word.startswith("@")]
            executions[words[0].partition(".")[0].rstrip(";")] += each.get("counts", {}).get("executions", 0)
        return +executions

    def text(self, *, width: int = 100, color: bool = False) -> str:
        """The page of `warptape report --kernel`: source beside SASS."""
        return self._tape._instructions(self.symbol, False, width, color)

    def __repr__(self) -> str:
        return f"<Kernel {printable(self.short_name, 200)}: {self.bottleneck or 'nothing to judge by'}>"

    def _repr_html_(self) -> str:
        return _html_profile.kernel_page(self.short_name, self.json, self.lines, self.json.get("no_lines"))


class Profile:
    """`profile[name]` is the one kernel with that name, or else with that in its name."""

    __module__ = "warptape.tape"

    def __init__(self, tape: Tape) -> None:
        self._tape, self.json = tape, tape.report["profile"]
        short = tape._short_names
        self.kernels = [Kernel(tape, each, short.get(each["symbol"], each["name"])) for each in self.json["kernels"]]
        """By GPU time."""
        self.scopes = [Measurement(each, None) for each in self.json["scopes"]]
        """What the scopes engine measured."""
        self.missing = self.json["missing"]
        """What an engine did not yield and why, in sentences."""

    def __iter__(self) -> Iterator[Kernel]:
        return iter(self.kernels)

    def __len__(self) -> int:
        return len(self.kernels)

    def matching(self, name: str) -> list[Kernel]:
        if not isinstance(name, str):
            raise TypeError(f"a kernel's name is a str, not {type(name).__name__}; `kernels` is a list")
        exact = [kernel for kernel in self if name in (kernel.short_name, kernel.name, kernel.symbol)]
        return exact or [kernel for kernel in self if name in kernel.name or name in kernel.symbol]

    def __contains__(self, name: str) -> bool:
        return bool(self.matching(name))

    def __getitem__(self, name: str) -> Kernel:
        found = self.matching(name)
        names = _listed([kernel.short_name for kernel in found or self])
        if len(found) > 1:
            raise UsageError(f"{name!r} fits {len(found)} kernels: {names}; say more, or use matching()")
        if not found:
            remedy = "; ".join([f"those are {names}"] * bool(names) + self.missing) or "none was"
            raise NotFoundError(f"no kernel with {name!r} in its name was measured or sampled; {remedy}")
        return found[0]

    def __repr__(self) -> str:
        engines = ", ".join(self.json["engines"])
        head = f"<Profile{' with ' * bool(engines)}{engines}: {counted(len(self), 'kernel')}"
        lines = [*map(repr, (self.kernels + self.scopes)[:_LISTED]), *self.missing]
        return "\n  ".join([head + f", {counted(len(self.scopes), 'scope')}" * bool(self.scopes), *lines]) + ">"

    def _repr_html_(self) -> str:
        return _html_profile.profile_page(self._tape.report, self._tape._short_names)
